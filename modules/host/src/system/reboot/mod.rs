//! `reboot`: restarts a host, and waits until it is back.

use std::time::Duration;

use gatewright_api::host::Script;
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use crate::step::{perform, step};

const BETWEEN_TRIES: Duration = Duration::from_secs(1);

pub(super) struct Reboot;

/// Restarts the host, and waits until it has booted anew and runs commands. It refuses to restart
/// the controller through a local connection.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The message for those who are logged in.
    #[schemars(extend("default" = "Reboot initiated by Ansible"))]
    msg: String,
    /// The seconds for `shutdown` to wait, rounded down to whole minutes.
    #[serde(default)]
    pre_reboot_delay: u32,
    /// The seconds to wait before the first try to log in again.
    #[serde(default)]
    post_reboot_delay: u32,
    /// The seconds to wait for the new boot, and again for `test_command`.
    #[schemars(extend("default" = 600))]
    reboot_timeout: u32,
    /// The seconds that one try to log in and run a command may take.
    #[schemars(extend("default" = 60))]
    connect_timeout: u32,
    /// A command line that succeeds once the host is ready.
    #[schemars(extend("default" = "whoami"))]
    test_command: String,
    /// A command line whose output differs after each boot.
    #[schemars(extend("default" = "cat /proc/sys/kernel/random/boot_id"))]
    boot_time_command: String,
    /// The program and arguments to run in place of `shutdown`. No shell reads them.
    reboot_command: Option<String>,
    /// The folders in which the program is looked for.
    #[schemars(extend("default" = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"]))]
    search_paths: Vec<String>,
}

impl Module for Reboot {
    type Args = Args;

    const ABOUT: About = About {
        name: "reboot",
        summary: "Restart a host and wait for it",
        examples: "- name: Start the new kernel\n  reboot:\n    reboot_timeout: 300\n",
        returns: &[
            ("rebooted", "Whether the host was told to restart."),
            ("elapsed", "The seconds until it was back."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        if context.host.is_local() {
            return Err(Failure::new("refusing to reboot the controller")
                .remedy("run the task on a host that is reached over SSH")
                .with("rebooted", false));
        }
        let rebooted = Outcome::changed().with("rebooted", true);
        if context.is_check() {
            return Ok(rebooted.with("elapsed", 0));
        }
        let old_boot = output_of(&args.boot_time_command, context).await?;
        let start = Instant::now();
        match perform(args.shutdown()?, "rebooting", context).await {
            // The host may go down before it can answer.
            Err(failure) if !failure.is_unreachable() || failure.nothing_was_sent() => {
                return Err(failure.with("rebooted", false));
            }
            _ => {}
        }
        let result = args.await_return(&old_boot, context).await;
        let rebooted = rebooted.with("elapsed", start.elapsed().as_secs());
        match result {
            Ok(()) => Ok(rebooted),
            Err(failure) => Err(failure.after(rebooted)),
        }
    }
}

impl Args {
    fn shutdown(&self) -> Result<Script> {
        let command = shell::split(self.reboot_command.as_deref().unwrap_or_default());
        let command = command.map_err(|error| Failure::from(error).parameter("reboot_command"))?;
        Ok(step!("reboot.sh")
            .arg(self.search_paths.join(":"))
            .arg((self.pre_reboot_delay / 60).to_string())
            .arg(&self.msg)
            .args(command))
    }

    async fn await_return(&self, old_boot: &str, context: &Context) -> Result<()> {
        let _waiting = context.waiting("waiting for the host to reboot");
        sleep(Duration::from_secs(self.post_reboot_delay.into())).await;
        let is_new = |boot: &str| !boot.is_empty() && boot != old_boot;
        self.repeat(&self.boot_time_command, is_new, context)
            .await?;
        self.repeat(&self.test_command, |_| true, context).await
    }

    /// Logs in and runs `line` until it succeeds with output that `is_good`.
    async fn repeat(
        &self,
        line: &str,
        is_good: impl Fn(&str) -> bool,
        context: &Context,
    ) -> Result<()> {
        let seconds = |count: u32| Duration::from_secs(count.max(1).into());
        let deadline = Instant::now() + seconds(self.reboot_timeout);
        let patience = seconds(self.connect_timeout.min(self.reboot_timeout));
        loop {
            context.host.reset().await;
            let cause = match timeout(patience, output_of(line, context)).await {
                Ok(Ok(output)) if is_good(&output) => return Ok(()),
                Ok(Ok(_)) => "it has not booted anew".to_owned(),
                Ok(Err(failure)) => failure.to_string(),
                Err(_) => "no answer".to_owned(),
            };
            if Instant::now() >= deadline {
                let message = format!("timed out waiting for the host to come back: {cause}");
                return Err(Failure::new(message).remedy("raise `reboot_timeout`"));
            }
            sleep(BETWEEN_TRIES).await;
        }
    }
}

async fn output_of(line: &str, context: &Context) -> Result<String> {
    let script = Script::program(["/bin/sh", "-c", line]);
    let output = perform(script, &format!("running `{line}`"), context).await?;
    Ok(output.stdout_text().trim().to_owned())
}
