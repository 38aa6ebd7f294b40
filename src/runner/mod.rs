//! Runs plays: batches, host selection, loops, retries, handlers and failure.

mod actions;
mod batch;
mod dispatch;
mod effects;
pub(crate) mod events;
mod handlers;
mod includes;
mod meta;
mod plan;
mod play;
mod preflight;
mod prompts;
mod run_once;
mod run_state;
mod shard;
mod stats;
mod task;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gatewright_api::Run;
use gatewright_data::Error;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use self::events::{Event, Reporter};
pub(crate) use self::plan::PlayPlan;
pub(crate) use self::run_once::{Exclusion, exclusion};
use self::run_state::RunState;
pub(crate) use self::task::{Destination, connection_keywords, loop_variables};
use crate::bridge::ModuleFolders;
use crate::config::Settings;
use crate::connection::Pool;
use crate::files::Files;
use crate::playbook::{Loader, Playbook, TagFilter};
use crate::template::Templar;
use crate::vars::Store;

/// Exit codes. They are Ansible's, except `Changed` and `Differs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Error = 1,
    Failed = 2,
    Changed = 3,
    /// Also a playbook that cannot be read.
    Unreachable = 4,
    /// The run would not do what its plan says.
    Differs = 5,
    Interrupted = 99,
}

/// An error that belongs to no host, and ends the run at once.
#[derive(Debug)]
pub(crate) struct FatalError {
    pub(crate) error: Error,
    pub(crate) exit: Exit,
}

impl FatalError {
    /// The playbook is invalid.
    fn unreadable(error: Error) -> Self {
        Self {
            error,
            exit: Exit::Unreachable,
        }
    }
}

impl From<Error> for FatalError {
    fn from(error: Error) -> Self {
        Self {
            error,
            exit: Exit::Error,
        }
    }
}

impl From<crate::playbook::LoadError> for FatalError {
    fn from(failure: crate::playbook::LoadError) -> Self {
        if failure.is_missing {
            failure.error.into()
        } else {
            Self::unreadable(failure.error)
        }
    }
}

/// Everything that is loaded before a run. Listing and `explain` use it too.
pub(crate) struct Workspace {
    pub(crate) settings: Arc<Settings>,
    pub(crate) files: Arc<Files>,
    pub(crate) templar: Arc<Templar>,
    pub(crate) loader: Loader,
    pub(crate) store: Arc<Store>,
    pub(crate) tags: TagFilter,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub(crate) check: bool,
    pub(crate) start_at_task: Option<String>,
    pub(crate) fail_on_change: bool,
}

pub(crate) struct Runner {
    workspace: Workspace,
    options: Options,
    reporter: Arc<dyn Reporter>,
    run: Arc<Run>,
    pool: Pool,
    forks: Semaphore,
    run_state: Mutex<RunState>,
    run_once_results: Mutex<run_once::Results>,
    tasks_started: AtomicU64,
}

impl Runner {
    pub(crate) fn new(
        workspace: Workspace,
        options: Options,
        run: Run,
        reporter: Arc<dyn Reporter>,
    ) -> Arc<Self> {
        Arc::new(Self {
            pool: Pool::new(run.secrets.clone()),
            forks: Semaphore::new(workspace.settings.forks.clamp(1, Semaphore::MAX_PERMITS)),
            run_state: Mutex::new(RunState::new(options.start_at_task.clone())),
            run_once_results: Mutex::default(),
            tasks_started: AtomicU64::new(0),
            run: Arc::new(run),
            workspace,
            options,
            reporter,
        })
    }

    /// Runs the playbooks in order, until one fails or a signal arrives. `conclude` may change the
    /// exit code, and runs while the connections are still open.
    pub(crate) async fn run(
        self: &Arc<Self>,
        playbooks: &[Playbook],
        conclude: impl AsyncFnOnce(Exit) -> Result<Exit, FatalError>,
    ) -> Exit {
        let work = async { conclude(self.run_playbooks(playbooks).await?).await };
        let notify = |notice: &str| self.warn(Error::new(notice));
        let ended = tokio::select! {
            ended = work => Ok(ended),
            interruption = self.run.interruption(notify) => Err(interruption),
        };
        let exit = match ended {
            Ok(Ok(exit)) => exit,
            Ok(Err(FatalError { error, exit })) => {
                self.flush_warnings();
                self.report(Event::Fatal(error));
                exit
            }
            Err(_) => {
                self.recap(true);
                Exit::Interrupted
            }
        };
        self.workspace.loader.plugins.stop();
        self.run.shared::<ModuleFolders>().remove_all().await;
        self.pool.close().await;
        exit
    }

    async fn run_playbooks(self: &Arc<Self>, playbooks: &[Playbook]) -> Result<Exit, FatalError> {
        preflight::check(&self.workspace, playbooks)?;
        let missing = preflight::MissingModules::of(&self.workspace, playbooks);
        self.flush_warnings();
        if let Some(warning) = missing.into_warning() {
            self.warn(warning);
        }
        for playbook in playbooks {
            for play in &playbook.plays {
                if self.run_play(play).await?.is_break() {
                    break;
                }
            }
            self.recap(false);
            let exit = self.run_state().exit();
            if exit != Exit::Success {
                return Ok(exit);
            }
        }
        let run_state = self.run_state();
        if let Some(name) = &run_state.start_at {
            let error = Error::new(format!("no task is named `{name}`, so nothing was run"));
            return Err(error
                .remedy("--list-tasks shows the names that --start-at-task can take")
                .into());
        }
        Ok(if self.options.fail_on_change && run_state.has_changes() {
            Exit::Changed
        } else {
            Exit::Success
        })
    }

    fn recap(&self, interrupted: bool) {
        self.flush_warnings();
        let recap = self
            .run_state()
            .recap(&self.workspace.store.inventory(), interrupted);
        self.report(Event::Finished(recap));
    }

    fn flush_warnings(&self) {
        let workspace = &self.workspace;
        let mut warnings = workspace.loader.take_warnings();
        warnings.extend(workspace.templar.take_warnings());
        warnings.extend(workspace.store.take_warning());
        for warning in warnings {
            self.warn(warning);
        }
    }

    fn report(&self, event: Event) {
        self.reporter.report(event);
    }

    fn warn(&self, warning: Error) {
        self.report(Event::Warning(warning));
    }

    /// Warns now, and again after the recap.
    fn warn_with_recap(&self, warning: Error) {
        self.run_state().remember(warning.clone());
        self.warn(warning);
    }

    fn run_state(&self) -> MutexGuard<'_, RunState> {
        self.run_state.lock()
    }

    fn run_once_results(&self) -> MutexGuard<'_, run_once::Results> {
        self.run_once_results.lock()
    }

    fn tasks_started(&self) -> u64 {
        self.tasks_started.load(Ordering::Relaxed)
    }

    fn next_task_id(&self) -> u64 {
        self.tasks_started.fetch_add(1, Ordering::Relaxed)
    }
}
