//! `snapshot`: everything that decides access, as one file.

use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::QUESTION;
use crate::access::read;
use crate::config::Access;

pub(crate) struct TakeSnapshot;

/// Prints the groups, rules, ports, networks, routers and floating IPs that you can see, as JSON.
/// `reach`, `audit`, `graph` and `diff` read the file in place of the cloud. It holds no secret.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    #[serde(flatten)]
    access: Access,
}

impl Module for TakeSnapshot {
    type Args = Args;

    const ABOUT: About = About {
        name: "snapshot",
        summary: "Save everything that decides who can reach what",
        command_examples: "gatewright openstack snapshot --cloud admin >cloud.json",
        ..QUESTION
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        Ok(read::snapshot(&args.access, context).await?.into_outcome())
    }
}
