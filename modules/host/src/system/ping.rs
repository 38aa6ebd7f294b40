use gatewright_api::host::Script;
use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub(super) struct Ping;

/// Logs in and runs an empty command, to show that tasks can run on the host. It sends no ICMP.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The text to return. `crash` fails the task.
    #[schemars(extend("default" = "pong"))]
    data: String,
}

impl Module for Ping {
    type Args = Args;

    const ABOUT: About = About {
        name: "ping",
        summary: "Check that a host can run tasks",
        examples: "- name: Try the login\n  ping:\n",
        returns: &[("ping", "The value of `data`.")],
        check_mode: CheckMode::Reads,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let output = context.host.script(Script::new(":")).await?;
        output.or_fail("running a shell")?;
        if args.data == "crash" {
            return Err(Failure::new("boom"));
        }
        Ok(Outcome::ok().with("ping", args.data))
    }
}
