//! `gatewright consul snapshot` and `gatewright consul diff`.

use gatewright_api::snapshot::{Compared, DiffOptions, Snapshot, changed_objects};
use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{SYSTEM, Source, changes, read};
use crate::client::Access;

/// Prints the cluster's ACL objects as versioned JSON, with no secret. `who-can`, `audit` and
/// `diff` read it in place of a server. The token needs `acl = "read"`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct TakeSnapshot {
    #[serde(flatten)]
    access: Access,
}

impl Module for TakeSnapshot {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_snapshot",
        summary: "Print the ACL objects that exist as a snapshot",
        command_examples: "gatewright consul snapshot >acls.json",
        ..crate::modules::READING
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        Ok(read::snapshot(&args.access, context).await?.into_outcome())
    }
}

/// Lists the ACL objects that were added, modified and removed since a snapshot, and the access
/// that each token has gained and lost.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Diff {
    #[serde(flatten)]
    options: DiffOptions,
    #[serde(flatten)]
    source: Source,
}

impl Module for Diff {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_diff",
        summary: "Show what has changed since a snapshot",
        command_examples: "gatewright consul diff --since acls.json --fail-on-change
gatewright consul diff --since monday.json --snapshot friday.json",
        ..crate::modules::READING
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let before = Snapshot::load(&args.options.since, SYSTEM, context)?;
        let after = args.source.snapshot(context).await?;
        let kinds = read::COLLECTIONS.map(|(kind, collection)| Compared {
            collection,
            noun: match kind.name {
                "auth_method" => "auth method",
                "binding_rule" => "binding rule",
                word => word,
            },
            id: kind.id,
            ignored: &[
                "Hash",
                "CreateIndex",
                "ModifyIndex",
                "CreateTime",
                "CreatedAt",
                "UpdatedAt",
            ],
        });
        let objects = changed_objects(&before, &after, &kinds, name)?;
        let (access, unknown) = changes::between(&before, &after)?;
        args.options
            .report(&before, &after, objects, access, unknown)
    }
}

fn name(kind: &Compared, object: &Json) -> String {
    let fields = ["Name", "Services", "Description", kind.id].into_iter();
    let mut names = fields.filter_map(|field| object[field].as_str());
    names.find(|it| !it.is_empty()).unwrap_or_default().into()
}
