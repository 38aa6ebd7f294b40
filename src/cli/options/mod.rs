//! Flags that several commands share.

mod password;
mod vault;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Error, Map, Origin, Source, Value, key_value};

pub(crate) use self::password::{PasswordOptions, ask_password};
pub(crate) use self::vault::{Purpose, VaultOptions, read_identity};
use crate::config::{Settings, expand_path};
use crate::files::Files;
use crate::inventory::Inventory;

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct InventoryOptions {
    /// An inventory file, folder or script, or hosts with commas (`web1,`); may be repeated
    #[arg(short, long, alias = "inventory-file", value_name = "SOURCE")]
    pub(crate) inventory: Vec<String>,

    /// Use only the hosts of this pattern, or those listed in `@FILE`
    #[arg(short, long, value_name = "PATTERN")]
    pub(crate) limit: Option<String>,
}

impl InventoryOptions {
    /// Puts `-i` in the settings, where a refresh finds it, and reads the inventory with its limit.
    pub(crate) fn load(&self, settings: &mut Settings, files: &Files) -> Result<Inventory, Error> {
        let source = |written: &String| {
            let path = expand_path(written, Path::new(""));
            let is_host_list = written.contains(',') && !path.exists();
            if is_host_list {
                PathBuf::from(written)
            } else {
                path
            }
        };
        if !self.inventory.is_empty() {
            settings.inventory = self.inventory.iter().map(source).collect();
            settings.inventory_rules.missing_is_error = true;
        }
        let mut inventory = Inventory::load(settings, files)?;
        if let Some(limit) = &self.limit {
            inventory.set_limit(limit)?;
        }
        Ok(inventory)
    }
}

/// The variables of each `-e`, in order: `@FILE`, JSON or YAML, or `name=value` words.
pub(crate) fn extra_vars(arguments: &[String], files: &Files) -> Result<Vec<Arc<Map>>, Error> {
    let read = |argument: &str| match argument.strip_prefix('@') {
        Some(path) => files.mapping(&expand_path(path, Path::new(""))),
        None => inline_vars(argument, files).map(Arc::new),
    };
    let arguments = arguments.iter().map(|argument| argument.trim_start());
    arguments
        .filter(|argument| !argument.is_empty())
        .map(read)
        .collect()
}

fn inline_vars(argument: &str, files: &Files) -> Result<Map, Error> {
    let origin = Origin::file("-e");
    // The argument is not quoted in the error: it may be a password.
    let invalid = || {
        let remedy = if Path::new(argument).is_file() {
            "put `@` before the name of a file"
        } else {
            "quote a value that holds spaces, as in -e 'name=\"two words\"'"
        };
        Error::new("extra variables must be `name=value` words, a mapping or `@FILE`")
            .remedy(remedy)
            .at(&origin)
    };
    if argument.starts_with(['{', '[']) {
        let value = files.parse_yaml(argument, &Source::new("-e"))?;
        return value.as_map().cloned().ok_or_else(invalid);
    }
    let split = key_value::split(&Value::authored(argument).at(origin.clone()), |_| true)?;
    match split.rest {
        None => Ok(split.pairs),
        Some(_) => Err(invalid()),
    }
}
