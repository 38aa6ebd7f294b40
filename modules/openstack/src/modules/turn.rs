//! Keeps other hosts and runs off a group's name: Neutron lets them all make it, and its rules.

use std::pin::pin;

use futures_util::FutureExt;
use gatewright_api::{Context, Lock, Mode, Result};

/// Taken only once a read has shown that there is work, so hosts that find none do not queue.
pub(super) struct Turn {
    lock: Option<Lock>,
    is_first: bool,
}

impl Turn {
    pub(super) async fn take(project: &str, name: &str, context: &Context) -> Result<Self> {
        if context.mode == Mode::CheckTask {
            return Ok(Self {
                lock: None,
                is_first: false,
            });
        }
        let name = format!("security group {project}/{name}");
        let mut waiting = pin!(context.run.lock(&name));
        let at_once = waiting.as_mut().now_or_never();
        Ok(Self {
            is_first: at_once.is_some() && !context.is_check(),
            lock: Some(match at_once {
                Some(lock) => lock?,
                None => waiting.await?,
            }),
        })
    }

    /// Whether to read again what was read before the turn. One who did not have to wait and only
    /// adds rules need not: should the read be stale after all, Neutron refuses a rule that it has.
    pub(super) fn needs_new_read(&self, only_adds_rules: bool) -> bool {
        self.lock.is_some() && !(self.is_first && only_adds_rules)
    }
}
