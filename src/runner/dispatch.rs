//! Runs one task on the hosts that have reached it, and limits how many run at once.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use gatewright_api::Property;
use gatewright_data::Error;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::FatalError;
use super::batch::{Batch, Enclosing, Failures};
use super::effects::Round;
use super::events::{Event, TaskInfo};
use super::shard::cannot_hold;
use super::task::{Conclusion, Job};
use crate::inventory::HostId;
use crate::playbook::{Action, Control, Keyword, Task};

/// The most hosts that one spawned task takes through a built-in action, one after another.
const LARGEST_GROUP: usize = 8;

impl Batch<'_> {
    pub(super) async fn run_task(
        &self,
        task: &Arc<Task>,
        hosts: &[HostId],
        enclosing: Enclosing,
    ) -> Result<Failures, FatalError> {
        let Some(&first) = hosts.first() else {
            return Ok(Failures::default());
        };
        if !enclosing.is_handler && !self.runner.workspace.tags.selects(&task.keywords.tags) {
            return Ok(Failures::default());
        }
        let (own, foreign) = self.split(hosts);
        let leader = self.job(task, own.first().copied().unwrap_or(first));
        let info = Arc::new(TaskInfo {
            id: self.runner.next_task_id(),
            name: leader.heading(),
            action: task.written.clone(),
            properties: task.action.entry().map_or(&[], |it| it.about.properties),
            is_debug: task.action.control() == Some(Control::Debug),
            origin: task.origin.clone(),
            is_handler: enclosing.is_handler,
        });
        if self.is_before_start(task, &info) {
            return Ok(Failures::default());
        }
        if !own.is_empty()
            && let Some(error) = &self.runner.run_state().blocking_assert
        {
            return Err(error.clone().into());
        }
        let is_silent = self.policy.is_free && matches!(task.action, Action::Meta(_));
        if !is_silent && !own.is_empty() {
            self.runner.report(Event::TaskStarted(Arc::clone(&info)));
        }
        let mut round = Round::new(task, info, enclosing);
        if let Action::Meta(meta) = task.action {
            return self.run_meta(meta, round, hosts).await;
        }
        // Errors are ignored here: each host renders the keyword again and fails then.
        let switch = |keyword| leader.switch(keyword).ok().flatten();
        let once = switch(Keyword::RunOnce) == Some(true);
        round.is_fatal = switch(Keyword::AnyErrorsFatal)
            .unwrap_or(self.runner.workspace.settings.any_errors_fatal);
        if round.is_fatal && !self.policy.is_free && self.plan.may_be_spread(&self.runner.workspace)
        {
            return Err(cannot_hold("any_errors_fatal", None)
                .at(&task.origin)
                .into());
        }
        let throttle = leader.throttle().ok().flatten();
        drop(leader);
        if self.policy.is_free && own.is_empty() {
            self.pass_foreign(&mut round, hosts, None)?;
        } else if self.policy.is_free {
            self.run_with_free_strategy(&mut round, first, once, throttle)
                .await?;
        } else if once {
            self.run_once(&mut round, hosts).await?;
        } else if task.action.has(Property::RunsOnce) {
            round.is_fatal = true;
            // Every shard must wait at a `pause`, but only one may add a host.
            let adds_host = task.action.control() == Some(Control::AddHost);
            let chosen = own.first().filter(|_| !adds_host).unwrap_or(&first);
            let (own, foreign) = self.split(&[*chosen]);
            self.run_on_each(&mut round, &own, None).await?;
            self.pass_foreign(&mut round, &foreign, None)?;
        } else {
            self.run_on_each(&mut round, &own, throttle).await?;
            self.pass_foreign(&mut round, &foreign, None)?;
        }
        self.finish(round).await
    }

    pub(super) fn job(&self, task: &Arc<Task>, host: HostId) -> Job {
        Job::new(self.runner, task, host, &self.vars_for(host))
    }

    /// `--start-at-task` skips earlier tasks, except fact gathering in the play that has the task.
    fn is_before_start(&self, task: &Arc<Task>, info: &TaskInfo) -> bool {
        let mut run_state = self.runner.run_state();
        let Some(wanted) = &run_state.start_at else {
            return false;
        };
        let pattern = glob::Pattern::new(wanted).ok();
        let matches = |name: &str| name == wanted || pattern.iter().any(|it| it.matches(name));
        let is_wanted = |task: &Task| {
            let title = task.title().to_string();
            matches(&title) || matches(&task.heading(&title))
        };
        let play = &self.plan.vars.play;
        if Arc::ptr_eq(task, &play.gathering) {
            let mut may_start = false;
            play.walk(&mut |task, _| may_start |= is_wanted(task) || task.title().is_template());
            return !may_start;
        }
        if matches(&info.name) || is_wanted(task) {
            run_state.start_at = None;
        }
        run_state.start_at.is_some()
    }

    async fn run_on_each(
        &self,
        round: &mut Round,
        hosts: &[HostId],
        throttle: Option<usize>,
    ) -> Result<(), FatalError> {
        let width = self
            .runner
            .workspace
            .settings
            .forks
            .min(throttle.unwrap_or(usize::MAX))
            .max(1);
        let (task, info) = (Arc::clone(&round.task), Arc::clone(&round.info));
        // Check for withheld variables first, so that the play stops before any host makes a
        // change.
        let hosts_missing_variables = self
            .runner
            .run_once_results()
            .hosts_missing_variables(hosts);
        let mut jobs = hosts_missing_variables
            .into_iter()
            .map(|host| self.job(&task, host));
        if let Some(stop) = jobs.find_map(Job::dry_run) {
            return self.record_result(round, stop, None);
        }
        let is_built_in = matches!(task.action, Action::Control(..));
        // A built-in action costs less than handing it to a thread, so many hosts go in groups.
        let group_size = if is_built_in && throttle.is_none() && width > 1 {
            even_group_size(hosts.len(), width)
        } else {
            1
        };
        let start = |group: &[HostId]| {
            let jobs = group.iter().map(|host| self.job(&task, *host));
            spawn(jobs.collect(), &info)
        };
        let running = stream::iter(hosts.chunks(group_size).map(start)).boxed();
        // Built-in actions finish at once, so their results are reported in host order.
        let mut groups = if is_built_in {
            running.buffered(width).left_stream()
        } else {
            running.buffer_unordered(width).right_stream()
        };
        while let Some(conclusions) = groups.next().await {
            for conclusion in conclusions? {
                self.record_result(round, conclusion, None)?;
            }
        }
        Ok(())
    }

    async fn run_with_free_strategy(
        &self,
        round: &mut Round,
        host: HostId,
        once: bool,
        throttle: Option<usize>,
    ) -> Result<(), FatalError> {
        let task = Arc::clone(&round.task);
        if once || round.is_fatal {
            let keyword = if once { "run_once" } else { "any_errors_fatal" };
            let warning = Error::new(format!(
                "`{keyword}` has no effect under the free strategy, as in Ansible"
            ));
            self.runner.warn(
                warning
                    .remedy("use `strategy: linear` for this play")
                    .at(&task.origin),
            );
        }
        round.is_fatal = false;
        let gate = throttle.map(|width| {
            let fresh = || Arc::new(Semaphore::new(width.min(Semaphore::MAX_PERMITS)));
            Arc::clone(
                self.state()
                    .throttles
                    .entry(task.origin.clone())
                    .or_insert_with(fresh),
            )
        });
        let _turn =
            futures_util::future::OptionFuture::from(gate.map(Semaphore::acquire_owned)).await;
        let _fork = self.runner.forks.acquire().await;
        let conclusion = run_alone(self.job(&task, host), &round.info).await?;
        self.record_result(round, conclusion, None)
    }
}

/// Groups of this size keep all of `width` busy to the end, which counts if a lookup is slow.
fn even_group_size(hosts: usize, width: usize) -> usize {
    let turns = hosts.div_ceil(width).max(1);
    turns.div_ceil(turns.div_ceil(LARGEST_GROUP))
}

/// Aborts the task when dropped, as on an interrupt.
struct Running(JoinHandle<Vec<Conclusion>>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(super) async fn run_alone(job: Job, info: &Arc<TaskInfo>) -> Result<Conclusion, FatalError> {
    spawn(vec![job], info)
        .await?
        .pop()
        .ok_or_else(internal_error)
}

fn spawn(
    jobs: Vec<Job>,
    info: &Arc<TaskInfo>,
) -> impl Future<Output = Result<Vec<Conclusion>, FatalError>> + use<> {
    let info = Arc::clone(info);
    let mut running = Running(tokio::spawn(async move {
        let mut conclusions = Vec::with_capacity(jobs.len());
        for job in jobs {
            // Boxed, as Tokio copies a future several times, and this one is large.
            conclusions.push(Box::pin(job.run(Arc::clone(&info))).await);
        }
        conclusions
    }));
    async move {
        let joined = (&mut running.0).await;
        drop(running);
        joined.map_err(|_| internal_error())
    }
}

fn internal_error() -> FatalError {
    let error = Error::new("a task ended in an internal error");
    error.remedy("please report this bug").into()
}
