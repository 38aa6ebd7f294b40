use gatewright_api::{
    About, CheckMode, Context, Failure, Fields, Module, Outcome, Property, Result,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::step::{read, step};

pub(super) struct PackageFacts;

/// Lists the installed packages in the fact `packages`, which maps each name to its versions.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The managers to ask. `auto` tries them all; `dnf`, `dnf5`, `yum` and `zypper` mean `rpm`.
    #[schemars(extend("default" = ["auto"]))]
    manager: Vec<Manager>,
    /// Stop at the `first` manager that has packages, or ask them `all`.
    #[schemars(extend("default" = "first"))]
    strategy: Strategy,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Manager {
    Auto,
    Apk,
    Apt,
    Dnf,
    Dnf5,
    Rpm,
    Yum,
    Zypper,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    First,
    All,
}

impl Module for PackageFacts {
    type Args = Args;

    const ABOUT: About = About {
        name: "package_facts",
        summary: "Gather the installed packages",
        examples: "- name: List the packages\n  package_facts:\n    manager: auto\n",
        returns: &[("ansible_facts", "The fact `packages`.")],
        check_mode: CheckMode::Reads,
        properties: &[Property::SetsFacts(&["packages"])],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let mut databases = Vec::new();
        for database in args.manager.iter().flat_map(Manager::databases) {
            if !databases.contains(database) {
                databases.push(*database);
            }
        }
        let script = step!("facts.sh").args(&databases);
        let reply = read(script, "listing the packages", context).await?;
        let mut packages = Fields::new();
        for (source, listed) in reply.sections() {
            for (name, package) in listed.lines().filter_map(|line| package(source, line)) {
                if let Json::Array(versions) = packages.entry(name).or_insert(json!([])) {
                    versions.push(package);
                }
            }
            if args.strategy == Strategy::First && !packages.is_empty() {
                break;
            }
        }
        if packages.is_empty() {
            let tried = databases.join(", ");
            return Err(Failure::new(format!(
                "could not detect a supported package manager among {tried}"
            )));
        }
        Ok(Outcome::ok().with("ansible_facts", json!({ "packages": packages })))
    }
}

impl Manager {
    fn databases(&self) -> &'static [&'static str] {
        match self {
            Self::Auto => &["rpm", "apt", "apk"],
            Self::Apk => &["apk"],
            Self::Apt => &["apt"],
            Self::Dnf | Self::Dnf5 | Self::Rpm | Self::Yum | Self::Zypper => &["rpm"],
        }
    }
}

fn package<'a>(source: &str, line: &'a str) -> Option<(&'a str, Json)> {
    let fields: Vec<_> = line.split('\t').collect();
    let (name, mut package) = match (source, &fields[..]) {
        ("apt", [status, name, version, arch, category]) if super::apt::is_unpacked(status) => (
            *name,
            json!({ "version": version, "arch": arch, "category": category }),
        ),
        ("rpm", [name, version, release, epoch, arch]) => {
            let epoch = epoch.parse::<u32>().ok();
            let package =
                json!({ "version": version, "release": release, "epoch": epoch, "arch": arch });
            (*name, package)
        }
        ("apk", [whole]) => {
            let (rest, release) = whole.rsplit_once('-')?;
            let (name, version) = rest.rsplit_once('-')?;
            (name, json!({ "version": version, "release": release }))
        }
        _ => return None,
    };
    package["name"] = name.into();
    package["source"] = source.into();
    Some((name, package))
}
