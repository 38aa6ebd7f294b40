//! Runs a loop's items on a remote host through a [`pipeline`].

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use gatewright_api::{Host, Property, accounts, pipeline};

use super::item_dependency::ItemDependency;
use super::looping::PreparedItem;
use super::{Job, Prepared, TaskOutcome};
use crate::playbook::Task;

/// The names under which file modules take the path that they write.
const DESTINATION_PARAMETERS: [&str; 4] = ["dest", "destfile", "name", "path"];

/// What a loop's items write so far. The host may be the controller itself, where a later item
/// must not read its source before an earlier one has written it.
#[derive(Default)]
pub(super) struct Destinations(BTreeSet<PathBuf>);

impl Destinations {
    /// False if the item may read one of them.
    pub(super) fn add(
        &mut self,
        task: &Task,
        item: &Prepared,
        dependency: &ItemDependency,
    ) -> bool {
        if !task.action.has(Property::Pipelined) {
            return true;
        }
        let path = |name| item.arguments.get(name)?.as_str();
        let folders = task.site.search_path();
        let is_written = |source: PathBuf| {
            let next = self.0.range(source.clone()..).next();
            next.is_some_and(|it| it.starts_with(&source))
                || source.ancestors().any(|it| self.0.contains(it))
        };
        let reads_one = path("src")
            .is_some_and(|source| folders.iter().map(|it| it.join(source)).any(is_written));
        for written in DESTINATION_PARAMETERS.into_iter().filter_map(path) {
            let written = PathBuf::from(accounts::expand_user(written));
            let overlaps = |it: &PathBuf| written.starts_with(it) || it.starts_with(&written);
            if written.is_relative() || folders.iter().any(overlaps) {
                dependency.note_write_to_playbook_files();
            }
            self.0.insert(written);
        }
        !reads_one
    }
}

impl Job {
    /// Records the outcomes of the leading items, up to one whose template file turns out to depend
    /// on earlier items.
    pub(super) async fn run_pipelined(
        &self,
        items: Vec<PreparedItem>,
        dependency: &ItemDependency,
        mut record: impl FnMut(TaskOutcome),
    ) {
        let mut placements = items.iter().enumerate().filter_map(|(index, item)| {
            let placement = item.as_ref().ok()?.placement.as_ref()?;
            Some((index, placement))
        });
        let Some((leader, placement)) = placements.next() else {
            let decided = items.into_iter().filter_map(Result::err);
            return decided.for_each(|outcome| record(*outcome));
        };
        let environment = placement.environment.clone();
        let host = self.runner.pool.host(&placement.endpoint, environment);

        let mut items = items.into_iter().enumerate();
        let start = |host| {
            let (index, item) = items.next().filter(|_| !dependency.is_found())?;
            let is_in_turn = index == leader && self.ignores_skipped_items(index);
            let running = async move {
                let mut running = pin!(self.run_item(item, host));
                // A module renders its template before it first waits, and so before any step.
                let first_poll =
                    std::future::poll_fn(|context| Poll::Ready(running.poll_unpin(context)));
                match first_poll.await {
                    _ if dependency.is_found() && !is_in_turn => None,
                    Poll::Ready(outcome) => Some(outcome),
                    Poll::Pending => Some(running.await),
                }
            };
            Some(running.boxed())
        };
        pipeline::run(&host, start, |outcome| {
            outcome.into_iter().for_each(&mut record)
        })
        .await;
    }

    async fn run_item(&self, item: PreparedItem, host: Arc<dyn Host>) -> TaskOutcome {
        let prepared = match item {
            Ok(prepared) => prepared,
            Err(outcome) => return *outcome,
        };
        let outcome = match &prepared.placement {
            Some(placement) => self.call(&prepared, placement, Some(host)).await,
            None => self.execute(&prepared).await,
        };
        self.finish_outcome(self.apply_overrides(outcome, &prepared), &prepared)
    }
}
