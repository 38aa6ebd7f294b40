//! Services that are scripts in /etc/init.d.

use gatewright_api::host::Script;
use gatewright_api::{Context, Fields, Result};

use super::unit::{Activity, Manager, State, Verb};
use crate::step::{read, step};

pub(super) struct InitScripts {
    pub(super) runlevel: String,
    pub(super) sleep: Option<u32>,
    pub(super) pattern: Option<String>,
    pub(super) arguments: Vec<String>,
}

impl InitScripts {
    fn step(&self, verb: &str, name: &str) -> Script {
        step!("init.sh")
            .args([verb, name, &self.runlevel])
            .arg(self.sleep.map(|it| it.to_string()).unwrap_or_default())
            .args(&self.arguments)
    }
}

impl Manager for InitScripts {
    async fn observe(&self, name: &str, context: &Context) -> Result<State> {
        let reply = read(self.step("observe", name), "asking the service", context).await?;
        let status = reply.text("status");
        let (code, said) = status.split_once(' ').unwrap_or((status, ""));
        let is_running = match &self.pattern {
            Some(pattern) => reply.text("processes").contains(pattern),
            // Not every script says by its exit code that the service is down.
            None => code == "0" && !said.contains("not running") && !said.contains("stopped"),
        };
        Ok(State {
            exists: reply.has("status"),
            activity: Ok(if is_running {
                Activity::Running
            } else {
                Activity::Stopped
            }),
            is_enabled: reply.has("enabled"),
            is_masked: false,
            status: Fields::new(),
        })
    }

    fn script(&self, verb: Verb, name: &str) -> Script {
        self.step(verb.word(), name)
    }
}
