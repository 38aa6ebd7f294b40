use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::client::Cloud;
use crate::config::Access;
use crate::modules::{OPENSTACK, with_notices};

/// Gives the run's Keystone token, for tasks that call an API themselves. Reports mask it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Auth {
    #[serde(flatten)]
    access: Access,
}

impl Module for Auth {
    type Args = Self;

    const ABOUT: About = About {
        name: "auth",
        aliases: &["os_auth", "openstack.cloud.os_auth"],
        summary: "Get a Keystone token",
        examples: "- openstack.cloud.auth: {cloud: alpha}\n  register: login",
        command_examples: "gatewright openstack auth --cloud alpha --show-secrets",
        returns: &[("auth_token", "The token.")],
        check_mode: CheckMode::Reads,
        ..OPENSTACK
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let cloud = Cloud::connect(&args.access, context).await?;
        let token = cloud.valid_token().await?;
        let secret = token.secret.expose();
        let outcome = Outcome::ok().with("auth_token", secret).summary(secret);
        Ok(with_notices(outcome, &args.access))
    }
}
