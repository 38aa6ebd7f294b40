use std::time::Duration;

use gatewright_api::host::Script;
use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

pub(super) struct WaitForConnection;

/// Logs in again and again until the host can run a command, as after a boot.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The seconds after which to give up, not counting `delay`.
    #[schemars(extend("default" = 600))]
    timeout: u32,
    /// The seconds to wait before the first try.
    #[serde(default)]
    delay: u32,
    /// The seconds between two tries.
    #[schemars(extend("default" = 1))]
    sleep: u32,
    /// The seconds that the first try may take. A try that runs out doubles the next one's.
    #[schemars(extend("default" = 5))]
    connect_timeout: u32,
}

impl Module for WaitForConnection {
    type Args = Args;

    const ABOUT: About = About {
        name: "wait_for_connection",
        summary: "Wait until a host can be logged in to",
        examples: "- name: Wait for the new server\n  wait_for_connection:\n    timeout: 300\n",
        returns: &[("elapsed", "The seconds that it took.")],
        check_mode: CheckMode::Skips,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let seconds = |count: u32| Duration::from_secs(count.into());
        let _waiting = context.waiting("waiting for a connection");
        let start = Instant::now();
        sleep(seconds(args.delay)).await;
        let deadline = Instant::now() + seconds(args.timeout);
        let mut connect_limit = seconds(args.connect_timeout.max(1));
        loop {
            // The connection of earlier tasks may be to the machine as it was before a reboot.
            context.host.reset().await;
            let left = deadline.saturating_duration_since(Instant::now());
            let limit = connect_limit.min(left).max(seconds(1));
            let cause = match timeout(limit, context.host.script(Script::new(":"))).await {
                Ok(Ok(_)) => return Ok(Outcome::ok().with("elapsed", start.elapsed().as_secs())),
                Ok(Err(failure)) => failure.to_string(),
                Err(_) => {
                    connect_limit = limit * 2;
                    "no answer".to_owned()
                }
            };
            if Instant::now() >= deadline {
                let message = format!("timed out waiting for a connection: {cause}");
                return Err(Failure::new(message).with("elapsed", start.elapsed().as_secs()));
            }
            sleep(super::between_tries(args.sleep, deadline)).await;
        }
    }
}
