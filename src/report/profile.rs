//! `--profile`: the tasks that took longest.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::page::Page;
use super::streams::Stream;
use super::text::{Tone, one_line};
use crate::runner::events::{Event, TaskInfo};

const TASKS_LISTED: usize = 20;

#[derive(Default)]
pub(super) struct Profile(IndexMap<u64, Timing>);

struct Timing {
    task: Arc<TaskInfo>,
    start: Instant,
    /// From the task's start until its last host finished.
    elapsed: Duration,
}

impl Profile {
    pub(super) fn record(&mut self, event: &Event) {
        match event {
            Event::TaskStarted(task) => {
                self.0.entry(task.id).or_insert_with(|| Timing {
                    task: Arc::clone(task),
                    start: Instant::now(),
                    elapsed: Duration::ZERO,
                });
            }
            Event::HostFinished(result) => {
                if let Some(timing) = self.0.get_mut(&result.task.id) {
                    timing.elapsed = timing.start.elapsed();
                }
            }
            _ => {}
        }
    }

    pub(super) fn show(&self, stream: Stream, page: &mut Page) {
        let mut timings: Vec<_> = self.0.values().collect();
        timings.sort_by_key(|timing| Reverse(timing.elapsed));
        page.heading(stream, "SLOWEST TASKS");
        for Timing { task, elapsed, .. } in timings.into_iter().take(TASKS_LISTED) {
            let mut line = format!("{:>8.2}s  {}", elapsed.as_secs_f64(), task.name.trim());
            if let Some(origin) = &task.origin {
                line += &format!("  ({}:{})", origin.path().display(), origin.line());
            }
            let line = page.masker.name(&line);
            page.streams.lines(stream, Tone::Plain, &one_line(&line));
        }
    }
}
