//! `openstack_audit`: what is wrong with a cloud's groups and ports.

use gatewright_api::audit::{self, Options};
use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{QUESTION, Source};
use crate::access::audit::{CHECKS, matrix, run};

pub(crate) struct Audit;

/// Finds sensitive ports that are open to the world, rules and groups that have no effect, and
/// ports that escape their groups. Under `--check` it sees what earlier tasks would have done.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    #[serde(flatten)]
    options: Options,
    #[serde(flatten)]
    source: Source,
}

impl Module for Audit {
    type Args = Args;

    const ABOUT: About = About {
        name: "openstack_audit",
        summary: "Find what is wrong with the security groups and ports",
        examples: "\
- name: Nothing sensitive is open to the world
  gatewright.cloud.openstack_audit:
    cloud: admin
    fail_on: high
",
        command_examples: "\
gatewright openstack audit --cloud admin --fail-on high
gatewright openstack audit --snapshot cloud.json --waivers waivers.yml --html audit.html",
        returns: audit::RETURNS,
        ..QUESTION
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (snapshot, cloud) = args.source.read(context).await?;
        let (findings, unknown) = run(&cloud, &snapshot);
        let audit = audit::Audit {
            snapshot: &snapshot,
            checks: &CHECKS,
            findings,
            unknown,
        };
        args.options.report(audit, || matrix(&cloud), context)
    }
}
