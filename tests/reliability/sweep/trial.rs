//! One fault at one request, and what must hold after it.

use std::process::Command;
use std::thread;

use super::Servers;
use super::network::{Network, RequestKey, Scenario};
use crate::support::{Ran, Scratch, project_path};

/// Seconds for one request: short where the run must sit out a stall, and else generous.
const STALL_LIMIT: u32 = 3;
const USUAL_LIMIT: u32 = 60;

/// What an undisturbed run asks, and what it leaves.
pub(super) struct Baseline {
    pub(super) steps: Vec<RequestKey>,
    state: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    pub(super) scenario: Scenario,
    /// An index into the baseline's steps.
    pub(super) step: usize,
    /// How many run at once. They share a folder and its token file, but no TMPDIR.
    pub(super) runs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Succeeded,
    FailedWithTheCause,
    /// An old Consul's answer to the bootstrap was lost.
    NeededReset,
    /// This time the run did without that request.
    NotReached,
}

impl Baseline {
    pub(super) fn record(servers: &dyn Servers) -> Self {
        servers.reset();
        let before = sorted_state(servers);
        let network = Network::start(&servers.addresses());
        let site = servers.site(&network.addresses, USUAL_LIMIT);
        site.finish(demo(servers, &site, &site), "").succeeds();
        let state = sorted_state(servers);
        assert!(state.len() >= before.len() + 9, "{state:#?}");
        servers.reset();
        assert_eq!(sorted_state(servers), before);
        Self {
            steps: network.steps(),
            state,
        }
    }
}

impl Trial {
    /// The error says which promise was broken.
    pub(super) fn run(self, servers: &dyn Servers, baseline: &Baseline) -> Result<Ending, String> {
        let network = Network::start(&servers.addresses());
        let is_stall = self.scenario == Scenario::Stall;
        let limit = if is_stall { STALL_LIMIT } else { USUAL_LIMIT };
        let site = servers.site(&network.addresses, limit);
        network.plan(self.scenario, &baseline.steps[..=self.step]);
        let runs = thread::scope(|scope| {
            let site = &site;
            let start = |mut command: Command| {
                scope.spawn(move || {
                    let temporary = tempfile::tempdir().unwrap();
                    command.env("TMPDIR", temporary.path());
                    site.finish(command, "")
                })
            };
            let jobs = Vec::from_iter((0..self.runs).map(|_| start(demo(servers, site, site))));
            Vec::from_iter(jobs.into_iter().map(|job| job.join().unwrap()))
        });
        let was_reached = network.restore();
        let ending = self.check(servers, baseline, &runs).and_then(|ending| {
            if ending == Ending::NeededReset {
                servers.recover_lost_bootstrap(&site);
            }
            finish_cleanly(servers, baseline, &network, &site)?;
            Ok(if was_reached {
                ending
            } else {
                Ending::NotReached
            })
        });
        servers.reset();
        ending
    }

    fn check(
        self,
        servers: &dyn Servers,
        baseline: &Baseline,
        runs: &[Ran],
    ) -> Result<Ending, String> {
        let state = sorted_state(servers);
        if let Some(line) = state.iter().find(|line| !baseline.state.contains(line)) {
            return Err(format!("nobody asked for {line}"));
        }
        let failed = Vec::from_iter(runs.iter().filter(|ran| ran.code != 0));
        if failed.len() < runs.len() && state != baseline.state {
            return Err(format!("a run succeeded, and left {state:#?}"));
        }
        let may_lose_bootstrap = baseline.steps[self.step].call == "PUT /v1/acl/bootstrap"
            && self.scenario >= Scenario::ResetAfter;
        let asks_for_reset = |ran: &&Ran| ran.code == 2 && ran.has("reset: true");
        if may_lose_bootstrap && failed.len() == runs.len() && failed.iter().all(asks_for_reset) {
            return Ok(Ending::NeededReset);
        }
        match failed.iter().find(|ran| !self.is_explained_by(ran)) {
            Some(ran) => Err(format!("a run failed without the cause:\n{ran}")),
            None if failed.is_empty() => Ok(Ending::Succeeded),
            None => Ok(Ending::FailedWithTheCause),
        }
    }

    fn is_explained_by(self, ran: &Ran) -> bool {
        let causes: &[&str] = match self.scenario {
            // A port that closes resets the connections that wait at it.
            Scenario::Refused | Scenario::Outage => &["Connection refused", "broke"],
            Scenario::ResetBefore | Scenario::ResetAfter | Scenario::CutBody => &["broke"],
            Scenario::Error500 => &["injected fault"],
            Scenario::Stall => &["timed out"],
        };
        ran.code == 2 && causes.iter().any(|cause| ran.has(cause))
    }
}

/// One run without a fault must end where an undisturbed run does.
fn finish_cleanly(
    servers: &dyn Servers,
    baseline: &Baseline,
    network: &Network,
    earlier: &Scratch,
) -> Result<(), String> {
    let patient = servers.site(&network.addresses, USUAL_LIMIT);
    let ran = patient.finish(demo(servers, &patient, earlier), "");
    match sorted_state(servers) {
        _ if ran.code != 0 => Err(format!("the clean run failed:\n{ran}")),
        state if state != baseline.state => Err(format!("the clean run left {state:#?}")),
        _ => Ok(()),
    }
}

/// The play, run in `site` with the token file of `keeper`.
fn demo(servers: &dyn Servers, site: &Scratch, keeper: &Scratch) -> Command {
    let mut command = site.command(&["play", "-i", "hosts", "--limit", servers.hosts(), "-e"]);
    command.arg(format!(
        "token_file={}",
        keeper.path("root.token").display()
    ));
    command.arg(project_path(servers.playbook()));
    command.env("ANSIBLE_CONFIG", project_path("fixtures/demo/ansible.cfg"));
    command
}

fn sorted_state(servers: &dyn Servers) -> Vec<String> {
    let mut state = servers.state();
    state.sort();
    state
}
