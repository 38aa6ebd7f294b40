//! The ACL bootstrap, as a state machine.
//!
//! No step is recorded. All that a later run needs is in the token file, its side file and the
//! cluster, and each of them is written before the step that depends on it. So a run may be killed
//! anywhere, and the next starts at the top and arrives where the last one stopped.

mod cluster;
mod ending;
mod reset;
mod steps;

use std::time::{Duration, Instant};

use gatewright_api::store::Object;
use gatewright_api::{Context, Lock, Outcome, Result, Secret, SignalHold};

use crate::client::Agent;
use crate::token_file::{SideFiles, TokenFile};
use cluster::Cluster;

pub(crate) struct Goal {
    pub(crate) agent: Agent,
    pub(crate) secret: Option<Secret>,
    pub(crate) token_file: Option<String>,
    /// How long to wait for a leader.
    pub(crate) patience: Duration,
    /// The leader's data directory, if a spent bootstrap may be reset.
    pub(crate) reset_in: Option<String>,
}

/// The "candidate" is the secret that the token is to have: the given one, or the token file's.
enum BootstrapStep {
    /// Wait until the cluster answers ACL calls.
    AwaitLeader,
    /// Take up the exchange that a side file shows to be unfinished.
    Resume,
    /// Ask whether the candidate is a management token already.
    Verify,
    /// Make sure that there is a candidate, and that it is on disk.
    WriteAhead,
    /// Make the one-time call.
    Call,
    /// An old server chose this token's secret. Replace it with one that has the candidate.
    Exchange(Object),
    /// The call was refused, with this reset index. Give a rival run time to finish its exchange.
    AwaitRival(Option<u64>),
    /// Have the leader allow one more call.
    Reset(Option<u64>),
    /// The end, with the token if it is known.
    Done(Option<Object>),
}

struct Machine<'a> {
    goal: &'a Goal,
    context: &'a Context,
    cluster: Cluster<'a>,
    file: Option<TokenFile>,
    side_files: Option<SideFiles>,
    /// Guards the side files of a run that has no token file, and so no lock on its folder.
    turn: Option<Lock>,
    /// Held from a call that may be granted until the token is safe.
    signals: Option<SignalHold>,
    candidate: Option<Secret>,
    started: Instant,
    /// How many calls may have been granted without our hearing of it.
    lost_answers: usize,
    /// How many refusals lacked the reset index.
    missing_indexes: usize,
    has_reset: bool,
    /// `changed` once the cluster is, and the warnings so far.
    outcome: Outcome,
}

pub(crate) async fn bootstrap(goal: &Goal, context: &Context) -> Result<Outcome> {
    let mut machine = Machine::start(goal, context).await?;
    let mut step = BootstrapStep::AwaitLeader;
    loop {
        let next = match step {
            BootstrapStep::AwaitLeader => machine.await_leader().await,
            BootstrapStep::Resume => machine.resume().await,
            BootstrapStep::Verify => machine.verify().await,
            BootstrapStep::WriteAhead => machine.write_ahead().await,
            BootstrapStep::Call => machine.call().await,
            BootstrapStep::Exchange(issued) => machine.exchange(&issued).await,
            BootstrapStep::AwaitRival(index) => machine.await_rival(index).await,
            BootstrapStep::Reset(index) => machine.reset(index).await,
            BootstrapStep::Done(token) => return machine.succeed(token).await,
        };
        step = match next {
            Ok(step) => step,
            Err(failure) => return Err(machine.fail(failure).await),
        };
    }
}
