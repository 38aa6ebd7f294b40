use std::borrow::Cow;
use std::collections::BTreeSet;

use gatewright_api::spec::Parameter;
use gatewright_api::{About, Context, Entry, Failure, Fields, Module, Outcome, Result};
use gatewright_data::{Map, Value};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{apt, dnf};
use crate::system::setup;

pub(super) struct Package;

/// Installs or removes packages with the host's own manager: apt, dnf or yum.
///
/// Every parameter but `use` is handed to that manager's module, which refuses those it lacks.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The packages.
    #[schemars(extend("x-aliases" = ["pkg"]))]
    name: Option<Vec<String>>,
    /// `present`, `absent` or `latest`.
    state: Option<String>,
    /// The manager. `auto` takes the variable `ansible_package_use`, or else the host's own.
    #[serde(rename = "use")]
    #[schemars(extend("default" = "auto"))]
    manager: String,
    #[serde(flatten)]
    others: Others,
}

/// The other parameters of `apt` and `dnf`. The chosen module checks and converts their values.
#[derive(Serialize, Deserialize)]
struct Others(Fields);

impl JsonSchema for Others {
    fn schema_name() -> Cow<'static, str> {
        "Others".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (apt, dnf) = (Entry::of::<apt::Apt>(), Entry::of::<dnf::Dnf>());
        let (apt, dnf) = (apt.spec(), dnf.spec());
        let mut properties = Fields::new();
        for Parameter { name, .. } in apt.parameters.iter().chain(&dnf.parameters) {
            let found = [apt, dnf].map(|spec| spec.parameter(name));
            let help = match found {
                _ if name == "name" || name == "state" => continue,
                [Some(_), Some(_)] => "As in `apt` and `dnf`.",
                [Some(_), None] => "As in `apt`.",
                [None, _] => "As in `dnf`.",
            };
            let aliases = found.into_iter().flatten().flat_map(|it| &it.aliases);
            let aliases = BTreeSet::from_iter(aliases);
            let schema = json!({ "description": help, "x-aliases": aliases });
            properties.insert(name.clone(), schema);
        }
        json_schema!({ "type": "object", "properties": properties })
    }
}

impl Module for Package {
    type Args = Args;

    const ABOUT: About = About {
        name: "package",
        summary: "Manage packages, whichever manager the host has",
        examples: "- name: Install unzip\n  package:\n    name: unzip\n    state: present\n",
        returns: &[("stdout", "What the manager printed, if it had work to do.")],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let manager = match args.manager.as_str() {
            "auto" => match context.variables.variable("ansible_package_use")? {
                Some(named) => named.to_string(),
                None => setup::manager("pkg_mgr", context).await?,
            },
            named => named.to_owned(),
        };
        let module = match manager.rsplit('.').next() {
            Some("apt") => Entry::of::<apt::Apt>(),
            Some("dnf" | "dnf5" | "yum") => Entry::of::<dnf::Dnf>(),
            _ => {
                let message = format!("the package manager `{manager}` is not supported");
                return Err(Failure::new(message).remedy("run it with `command`"));
            }
        };
        let mut arguments: Map = Value::from(json!(args))
            .as_map()
            .cloned()
            .unwrap_or_default();
        arguments.retain(|name, value| !value.is_null() && name.as_str() != Some("use"));
        module.call(&arguments, context).await.result
    }
}
