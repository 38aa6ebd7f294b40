//! Child processes that never outlive the run.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::timeout;

/// How long a released process may take to stop its command and end, before it is signalled.
const GRACE: Duration = Duration::from_secs(4);
const SIGNAL_GRACE: Duration = Duration::from_secs(1);

/// Watches over processes, and knows when the last has ended.
#[derive(Default)]
pub(super) struct Supervisor {
    /// Each process holds a receiver until it has ended.
    processes: watch::Sender<()>,
    cleanups: watch::Sender<()>,
}

/// A process that is ended when this is dropped, unless it ends by itself.
pub(super) struct Supervised {
    grace: watch::Sender<Duration>,
    code: watch::Receiver<Option<i32>>,
}

impl Supervisor {
    /// Takes over `child`, and drops `companion` when it has ended.
    pub(super) fn adopt(&self, mut child: Child, companion: impl Send + 'static) -> Supervised {
        let (grace, mut wanted_grace) = watch::channel(GRACE);
        let (report, code) = watch::channel(None);
        let presence = self.processes.subscribe();
        tokio::spawn(async move {
            let released = async {
                while wanted_grace.changed().await.is_ok() {}
                *wanted_grace.borrow()
            };
            let status = tokio::select! {
                status = child.wait() => status.ok(),
                grace = released => end(&mut child, grace).await,
            };
            report.send_replace(Some(status.map_or(-1, shell_code)));
            drop((companion, presence));
        });
        Supervised { grace, code }
    }

    /// Runs clean-up that a `drop` cannot wait for.
    pub(super) fn spawn_cleanup(&self, cleanup: impl Future<Output = ()> + Send + 'static) {
        let presence = self.cleanups.subscribe();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                cleanup.await;
                drop(presence);
            });
        }
    }

    pub(super) async fn finish_cleanups(&self) {
        let _stuck = timeout(GRACE, self.cleanups.closed()).await;
    }

    pub(super) fn running(&self) -> usize {
        self.processes.receiver_count()
    }

    /// Waits for the released processes. One that is still in use is not waited for long.
    pub(super) async fn settle(&self) {
        let _still_in_use = timeout(GRACE + 2 * SIGNAL_GRACE, self.processes.closed()).await;
    }
}

impl Supervised {
    /// Without grace, the process is signalled as soon as it is released.
    pub(super) fn allow_grace(&self, is_allowed: bool) {
        let grace = if is_allowed { GRACE } else { Duration::ZERO };
        self.grace.send_replace(grace);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.code.borrow().is_some()
    }

    pub(super) async fn exit_code(&self) -> i32 {
        let mut code = self.code.clone();
        let ended = code.wait_for(Option::is_some).await;
        ended.ok().and_then(|code| *code).unwrap_or(-1)
    }
}

async fn end(child: &mut Child, grace: Duration) -> Option<ExitStatus> {
    if !grace.is_zero()
        && let Ok(status) = timeout(grace, child.wait()).await
    {
        return status.ok();
    }
    for signal in [Signal::TERM, Signal::KILL] {
        let pid = child.id().and_then(|id| i32::try_from(id).ok());
        if let Some(pid) = pid.and_then(Pid::from_raw) {
            // A child that became another user may refuse; its closed input ends it.
            let _refused = kill_process(pid, signal);
        }
        if let Ok(status) = timeout(SIGNAL_GRACE, child.wait()).await {
            return status.ok();
        }
    }
    None
}

fn shell_code(status: ExitStatus) -> i32 {
    use std::os::unix::process::ExitStatusExt;
    let signalled = || status.signal().map(|signal| 128 + signal);
    status.code().or_else(signalled).unwrap_or(-1)
}

/// A command with three pipes, which the user's terminal can neither signal nor stop.
pub(super) fn piped(program: &str) -> Command {
    let mut command = super::helper::detached(program);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Raises the limit of open files, and says how many processes fit under it.
pub(super) fn capacity() -> usize {
    use rustix::process::{Resource, getrlimit, setrlimit};
    // Children inherit the limit, and old programs close every number below it.
    const ENOUGH: u64 = 65_536;
    // Three pipes and a process handle, and as much again for whatever else the run opens.
    const FILES_PER_PROCESS: u64 = 8;

    let mut limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(ENOUGH);
    let wanted = limit.maximum.unwrap_or(ENOUGH).min(ENOUGH);
    limit.current = Some(wanted);
    let raised = wanted > current && setrlimit(Resource::Nofile, limit).is_ok();
    let files = if raised { wanted } else { current };
    usize::try_from((files / FILES_PER_PROCESS).max(files.saturating_sub(1024) / 4))
        .unwrap_or(usize::MAX)
}
