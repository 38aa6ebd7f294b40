//! The progress line at the bottom of a terminal: which hosts are running, and what they wait for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Masker;
use super::text::one_line;
use crate::runner::events::Event;

/// The line appears only after this delay, so quick tasks do not flicker.
const DELAY: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(120);
const SPINNER: [char; 4] = ['|', '/', '-', '\\'];
const HOSTS_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Progress {
    /// The running hosts, each with what it waits for, if known.
    working: BTreeMap<Arc<str>, Option<String>>,
    finished: usize,
    since: Option<Instant>,
}

impl Progress {
    pub(super) fn record(&mut self, event: &Event, masker: &Masker) {
        match event {
            Event::TaskStarted(_) => (self.finished, self.since) = (0, None),
            Event::HostStarted { host } => self.work(host, None),
            Event::Waiting { host, reason } => {
                self.work(host, reason.as_ref().map(|it| masker.text(it).into_owned()));
            }
            Event::Retrying {
                host, retries_left, ..
            } => self.work(host, Some(format!("retrying, {retries_left} left"))),
            Event::HostFinished(result) => {
                self.working.remove(&result.host);
                self.finished += 1;
            }
            Event::Fatal(_) | Event::Finished(_) | Event::PlayStarted { .. } => {
                *self = Self::default();
            }
            _ => {}
        }
    }

    fn work(&mut self, host: &Arc<str>, reason: Option<String>) {
        self.since.get_or_insert_with(Instant::now);
        self.working.insert(Arc::clone(host), reason);
    }

    pub(super) fn line(&self) -> Option<String> {
        let elapsed = self.since?.elapsed();
        (elapsed >= DELAY && !self.working.is_empty()).then(|| self.describe(elapsed))
    }

    fn describe(&self, elapsed: Duration) -> String {
        let frame = elapsed.div_duration_f32(FRAME) as usize % SPINNER.len();
        let mut parts = vec![format!("{} {}s", SPINNER[frame], elapsed.as_secs())];
        if self.finished > 0 {
            parts.push(format!("{} done", self.finished));
        }
        // A one-shot command has a single host with an empty name.
        let names = self.working.keys().filter(|host| !host.is_empty());
        let names: Vec<&str> = names.take(HOSTS_NAMED).map(|host| &**host).collect();
        match self.working.len() - names.len() {
            _ if names.is_empty() => {}
            0 => parts.push(format!("at work: {}", names.join(", "))),
            more => parts.push(format!("at work: {} and {more} more", names.join(", "))),
        }
        let mut reasons = self.working.iter();
        match reasons.find_map(|(host, reason)| Some((host, reason.as_ref()?))) {
            Some((host, reason)) if self.working.len() > 1 => {
                parts.push(format!("{host}: {reason}"))
            }
            Some((_, reason)) => parts.push(reason.clone()),
            None => {}
        }
        one_line(&parts.join("  ")).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_names_a_few_hosts_and_one_reason() {
        let mut progress = Progress::default();
        for host in ["a", "b", "c", "d", "e", "f", "g"] {
            progress.work(&host.into(), None);
        }
        progress.work(&"g".into(), Some("waiting for a leader".into()));
        progress.finished = 3;
        assert_eq!(
            progress.describe(FRAME * 16 + FRAME / 2),
            "| 1s  3 done  at work: a, b, c, d, e and 2 more  g: waiting for a leader"
        );
    }
}
