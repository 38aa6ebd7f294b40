//! `gatewright doc` for an installed module: its path and its own documentation.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::Entry;
use gatewright_data::{Error, Source, Value, text, yaml};
use serde_json::{Value as Json, json};

use super::text::wrap;
use crate::bridge::Content;
use crate::config::Settings;
use crate::files;
use crate::playbook::{Action, Catalog, absolute, one_or_many};

pub(super) enum DocumentedModule {
    /// The name is an old one, which redirects to a native module.
    Native(&'static Entry),
    Installed(Installed),
}

pub(super) struct Installed {
    name: String,
    path: PathBuf,
    is_python: bool,
    /// The YAML in the file's `DOCUMENTATION`; null if it has none.
    about: Value,
}

/// Finds a module as a playbook in the working folder would.
pub(super) fn find(name: &str) -> Result<DocumentedModule, Error> {
    let settings = Arc::new(Settings::load()?);
    let (content, here) = (
        Content::new(Arc::clone(&settings)),
        absolute(Path::new(".")),
    );
    content.add_playbook_folder(&here);
    content.add_plugin_root(&here);
    let catalog = Catalog::new(crate::cli::registry(), content);
    catalog.add_configured_libraries(&settings.library);
    catalog.add_library(&here.join("library"));
    let (name, path, is_python) = match catalog.resolve(&name.into()) {
        Action::Module(entry) | Action::Control(_, entry) => {
            return Ok(DocumentedModule::Native(entry));
        }
        Action::Python(module) => (module.shown_name().to_owned(), module.path.clone(), true),
        Action::Library(path) => (name.to_owned(), path, false),
        Action::Missing(error) => return Err(error),
        Action::Meta(_) | Action::Templated(_) => {
            return Err(Error::new(format!("there is no module `{name}`")));
        }
    };
    let about = documentation(&path).unwrap_or_default();
    Ok(DocumentedModule::Installed(Installed {
        name,
        path,
        is_python,
        about,
    }))
}

fn documentation(path: &Path) -> Option<Value> {
    let program = text::decode(&files::read(path).ok()?, path).ok()?;
    let (_, rest) = program.split_once("DOCUMENTATION =")?;
    let (quotes, rest) = rest
        .trim_start_matches([' ', 'r', 'u'])
        .split_at_checked(3)?;
    yaml::parse(rest.split_once(quotes)?.0, &Source::new(path)).ok()
}

impl Installed {
    fn summary(&self) -> String {
        self.about
            .get("short_description")
            .map(Value::to_string)
            .unwrap_or_default()
    }

    pub(super) fn to_json(&self) -> Json {
        json!({
            "name": self.name.rsplit('.').next(),
            "full_name": self.name,
            "summary": self.summary(),
            "python": self.is_python,
            "path": self.path.to_string_lossy(),
        })
    }

    pub(super) fn to_text(&self) -> String {
        let kind = if self.is_python {
            "in Python"
        } else {
            "as a program"
        };
        let mut text = format!("{}: {}", self.name, self.summary())
            .trim_end_matches([':', ' '])
            .to_owned();
        text += &format!(
            "\n\nNot native: it runs {kind} on the task's host, and a plan does not cover it.\n"
        );
        text += &format!("Its file is {}\n", self.path.display());
        let options = self.about.get("options").and_then(Value::as_map);
        if let Some(options) = options.filter(|options| !options.is_empty()) {
            text += "\nPARAMETERS\n";
            for (name, option) in options {
                let help = option
                    .get("description")
                    .map(one_or_many)
                    .unwrap_or_default();
                let help: Vec<_> = help.iter().map(Value::to_string).collect();
                text += &format!("  {name}\n{}", wrap(&help.join(" "), 6));
            }
            text += &format!(
                "\n`ansible-doc {}` has those that it shares with other modules too.\n",
                self.name
            );
        }
        text
    }
}
