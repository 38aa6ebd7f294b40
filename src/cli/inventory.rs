//! `gatewright inventory`: shows the hosts, groups and variables that a run would see.

use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_api::Secrets;
use gatewright_data::{Error, Kind, Map, Value, yaml};
use serde::Serialize;
use serde_json::ser::PrettyFormatter;

use super::drafts;
use super::options::{InventoryOptions, VaultOptions, extra_vars};
use crate::config::Settings;
use crate::files::Files;
use crate::report;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    action: Action,

    /// The group that --graph starts from, or whose hosts --list shows
    #[arg(default_value = "all")]
    group: String,

    /// With --list or --host, print YAML and not JSON
    #[arg(short, long, conflicts_with = "graph")]
    yaml: bool,

    /// With --graph, show variables too
    #[arg(long)]
    vars: bool,

    /// Leave each group's variables with the group, for a tool that imports the inventory
    #[arg(long)]
    export: bool,

    /// Write to this file, with mode 0600, and not to stdout
    #[arg(
        long,
        value_name = "FILE",
        default_value = "-",
        hide_default_value = true
    )]
    output: PathBuf,

    /// Also read the group_vars and host_vars of this folder
    #[arg(long, value_name = "DIR")]
    playbook_dir: Option<PathBuf>,

    /// Variables as `name=value`, JSON, YAML or `@FILE`; may be repeated
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,

    #[command(flatten)]
    inventory: InventoryOptions,

    #[command(flatten)]
    vault: VaultOptions,

    /// Accepted for the scripts that pass it to Ansible
    #[arg(short, long, action = clap::ArgAction::Count, hide = true)]
    verbose: u8,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
struct Action {
    /// Print every group and host, as an inventory script does
    #[arg(long)]
    list: bool,

    /// Print one host's variables
    #[arg(long, value_name = "HOST")]
    host: Option<String>,

    /// Draw the groups and hosts as a tree
    #[arg(long)]
    graph: bool,
}

pub(super) fn main(args: Args) -> ExitCode {
    match answer(&args).and_then(|answer| drafts::write(&args.output, answer.as_bytes())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => super::fail(&error, 1),
    }
}

fn answer(args: &Args) -> Result<String, Error> {
    let mut settings = Settings::load()?;
    settings.inventory_rules.limit_may_match_nothing = true;
    settings.python.playbook_folder = args.playbook_dir.clone();
    settings.warnings.iter().for_each(report::print_warning);
    let files = Files::new(args.vault.keyring(&settings, &Secrets::default())?)
        .on_duplicate_keys(settings.duplicate_keys, |warning| {
            report::print_warning(&warning)
        });
    let mut inventory = args.inventory.load(&mut settings, &files)?;
    if let Some(folder) = &args.playbook_dir {
        inventory.use_playbook_folder(folder, &files)?;
    }
    inventory
        .take_warnings()
        .iter()
        .for_each(report::print_warning);
    let mut extra = Map::new();
    for vars in extra_vars(&args.extra_vars, &files)? {
        extra.overlay(&vars);
    }
    let export = inventory.export(
        if args.action.list { &args.group } else { "all" },
        extra,
        args.export,
    )?;
    let data = match &args.action.host {
        Some(host) => export.host(host)?,
        None if args.action.graph => return export.tree(&args.group, args.vars),
        None if args.yaml => export.nested()?,
        None => export.flat()?,
    };
    if args.yaml {
        let style = yaml::Style {
            sort_keys: true,
            mark_unsafe: true,
            ..yaml::Style::default()
        };
        return Ok(yaml::write(&data, &style));
    }
    json(&data).map_err(|error| Error::new(format!("cannot write JSON: {error}")))
}

fn json(data: &Value) -> serde_json::Result<String> {
    let mut json = with_unsafe_marked(data).to_json();
    json.sort_all_objects();
    let mut text = Vec::new();
    let formatter = PrettyFormatter::with_indent(b"    ");
    json.serialize(&mut serde_json::Serializer::with_formatter(
        &mut text, formatter,
    ))?;
    Ok(format!("{}\n", String::from_utf8_lossy(&text)))
}

/// The output may be read as an inventory again, and `!unsafe` text must not then be a template.
fn with_unsafe_marked(value: &Value) -> Value {
    match value.kind() {
        Kind::List(items) => items.iter().map(with_unsafe_marked).collect(),
        Kind::Map(map) => {
            let marked = |(key, item): (&Value, &Value)| (key.clone(), with_unsafe_marked(item));
            map.iter().map(marked).collect::<Map>().into()
        }
        _ if !value.is_trusted() && value.with_trust(true).is_template() => {
            Map::from_iter([("__ansible_unsafe", value.clone())]).into()
        }
        _ => value.clone(),
    }
}
