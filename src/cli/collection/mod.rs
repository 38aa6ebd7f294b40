//! `gatewright collection DIR`: our OpenStack and Consul modules as an Ansible collection.

pub(super) mod module;
mod sidecar;

use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_api::Suite;
use gatewright_data::{Error, shell, yaml};
use serde_json::{Value as Json, json};

use super::generated::{self, File};
use super::registry::suites;
use crate::files::built_in;

const NAMESPACE: &str = "gatewright";
const NAME: &str = "cloud";
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub(super) struct Args {
    /// A folder of Ansible's collections path, such as ./collections beside a playbook
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(super) fn main(args: Args) -> ExitCode {
    let folder = args
        .folder
        .join(format!("ansible_collections/{NAMESPACE}/{NAME}"));
    match files().and_then(|files| generated::write(&folder, files)) {
        Ok(()) => super::print(format!(
            "wrote {NAMESPACE}.{NAME} to {}\n",
            folder.display()
        )),
        Err(error) => super::fail(&error, 1),
    }
}

fn files() -> Result<Vec<File>, Error> {
    let program = std::env::current_exe()
        .map_err(|error| Error::new(format!("cannot find this program's own path: {error}")))?;
    let program = shell::quote(&program.to_string_lossy()).to_string();
    let suites = suites();
    let document = |path: &str, json: Json| {
        File::new(path, yaml::write(&json.into(), &yaml::Style::default()))
    };
    let mut files = vec![
        document("galaxy.yml", galaxy()),
        document("meta/runtime.yml", runtime(&suites)),
        File::new(
            "README.md",
            "Written by `gatewright collection`. Do not edit it.\n",
        ),
    ];
    files.extend(built_in::FILES.map(|(path, text)| File::new(path, text)));
    for module in suites.iter().flat_map(|suite| &suite.modules) {
        let name = module.about.name;
        let script = include_str!("module.sh").replace("@MODULE@", name);
        let path = format!("plugins/modules/{name}");
        files.push(File::new(
            format!("{path}.sh"),
            script.replace("@PROGRAM@", &program),
        ));
        files.push(document(
            &format!("{path}.yml"),
            sidecar::documentation(module),
        ));
    }
    Ok(files)
}

fn galaxy() -> Json {
    json!({
        "namespace": NAMESPACE,
        "name": NAME,
        "version": VERSION,
        "readme": "README.md",
        "authors": ["gatewright"],
        "description": "gatewright's OpenStack security group and Consul ACL modules",
        "license": Json::from_iter(env!("CARGO_PKG_LICENSE").split(" OR ")),
    })
}

/// A `module_defaults` group for each suite: `group/gatewright.cloud.consul`.
fn runtime(suites: &[Suite]) -> Json {
    let members = |suite: &Suite| Json::from_iter(suite.modules.iter().map(|it| it.about.name));
    let groups = suites.iter().map(|suite| (suite.name, members(suite)));
    json!({ "requires_ansible": ">=2.14", "action_groups": Json::from_iter(groups) })
}
