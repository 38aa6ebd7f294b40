//! `diff`: what has changed since a snapshot, and the access that this opened and closed.

use gatewright_api::snapshot::{Compared, DiffOptions, Snapshot, changed_objects};
use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{QUESTION, Source};
use crate::access::cloud::Cloud;
use crate::access::links;
use crate::access::read::SYSTEM;
use crate::model::{Names, StoredRule, owner, text};
use crate::tenant::rbac_policy::share_target;

const RULES: &str = "security_group_rules";
const POLICIES: &str = "rbac_policies";

const COMPARED: [Compared; 10] = [
    compared("security_groups", "group"),
    compared(RULES, "rule"),
    compared("address_groups", "address group"),
    compared(POLICIES, "share"),
    compared("networks", "network"),
    compared("subnets", "subnet"),
    compared("routers", "router"),
    compared("floatingips", "floating IP"),
    compared("ports", "port"),
    compared("firewall_groups", "firewall group"),
];

const fn compared(collection: &'static str, noun: &'static str) -> Compared {
    Compared {
        collection,
        noun,
        id: "id",
        // What changes when a server is started or moved, or another object changes.
        ignored: &[
            "revision_number",
            "updated_at",
            "status",
            "subnets",
            "port_details",
            "binding:host_id",
            "binding:vif_details",
            "binding:vif_type",
        ],
    }
}

pub(crate) struct Diff;

/// Lists the objects that were added, changed and removed since a snapshot, and then the access
/// that was opened and closed. A new rule that another one covers opens nothing.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    #[serde(flatten)]
    options: DiffOptions,
    #[serde(flatten)]
    source: Source,
}

impl Module for Diff {
    type Args = Args;

    const ABOUT: About = About {
        name: "diff",
        summary: "Show what has changed since a snapshot, and what that opened and closed",
        command_examples: "\
gatewright openstack diff --cloud admin --since cloud.json --fail-on-change
gatewright openstack diff --since monday.json --snapshot friday.json --json",
        ..QUESTION
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let earlier = Snapshot::load(&args.options.since, SYSTEM, context)?;
        let before = Cloud::new(&earlier, args.source.backend)?;
        let (later, after) = args.source.read(context).await?;
        let mut names = before.names.clone();
        names.projects.extend(after.names.projects.clone());
        names.labels.extend(after.names.labels.clone());
        let name = |kind: &Compared, object: &Json| describe(kind, object, &names);
        let objects = changed_objects(&earlier, &later, &COMPARED, name)?;
        let (access, unknown) = links::changes(&before, &after);
        args.options
            .report(&earlier, &later, objects, access, unknown)
    }
}

fn describe(kind: &Compared, object: &Json, names: &Names) -> String {
    let field = |name| text(object, name);
    let named = |id: Option<&str>| {
        let id = id.unwrap_or_default();
        names
            .labels
            .get(id)
            .map_or(id.to_owned(), |it| names.group(it))
    };
    if kind.collection == RULES
        && let Ok(stored) = StoredRule::read(object.clone(), "")
    {
        return format!(
            "{}: {}",
            named(field("security_group_id")),
            names.rule(&stored.rule)
        );
    }
    if kind.collection == POLICIES
        && let Some(target) = share_target(object)
    {
        return format!(
            "{} with {}",
            named(field("object_id")),
            names.project(target)
        );
    }
    let name = ["floating_ip_address", "name", "cidr", "id"]
        .into_iter()
        .find_map(field);
    let project = names.project(owner(object).unwrap_or_default());
    format!("{project}/{}", name.unwrap_or_default())
}
