//! A fault or a kill at any request of a run with a plan, or of an undo, makes no change outside
//! them, and the same command again finishes the work. `make sweep` runs the ignored tests.

use std::collections::BTreeSet;

use crate::servers::{Servers, playbook, tasks};
use crate::support::Scratch;
use crate::support::proxy::{Fault, InjectedRun, Injection, Moment, Proxy, QUICK_FAULTS};

const APPLY: &str = "play play.yml --plan change.plan";

struct Bench<'a> {
    servers: &'a Servers,
    scratch: Scratch,
    proxy: Proxy,
}

impl<'a> Bench<'a> {
    fn new(servers: &'a Servers) -> Self {
        let proxy = Proxy::recording(&servers.address);
        let scratch = servers.scratch(&proxy.address);
        scratch
            .play(&playbook(&tasks(servers.suite, "base"), false), "")
            .succeeds();
        scratch.write(
            "play.yml",
            playbook(&tasks(servers.suite, "reviewed"), false),
        );
        Self {
            servers,
            scratch,
            proxy,
        }
    }

    fn run(&self, line: &str, injection: Option<Injection>) -> InjectedRun {
        let command = self.scratch.command(&Vec::from_iter(line.split(' ')));
        self.proxy.run(command, injection)
    }

    fn plan(&self) {
        self.scratch
            .run_line("play play.yml --check --save-plan change.plan")
            .succeeds();
    }

    /// Runs `line` with a fault. It must reach `end`, and create nothing outside `allowed`.
    fn injection(
        &self,
        line: &str,
        injection: Injection,
        allowed: &BTreeSet<String>,
        end: &BTreeSet<String>,
    ) {
        let has_succeeded = self.run(line, Some(injection)).succeeded;
        let mut state = self.servers.state();
        assert_eq!(
            Vec::from_iter(state.difference(allowed)),
            [""; 0],
            "{line}: {injection:?}"
        );
        if !has_succeeded {
            println!("{line}: {injection:?} stopped it");
            self.scratch.run_line(line).succeeds();
            state = self.servers.state();
        }
        assert_eq!(
            Vec::from_iter(state.symmetric_difference(end)),
            [""; 0],
            "{line}: {injection:?}"
        );
    }
}

/// Takes every `stride`th trial.
fn sweep(servers: &Servers, stride: usize) {
    let bench = Bench::new(servers);
    let before = servers.state();
    bench.plan();
    let to_apply = bench.run(APPLY, None).requests;
    let after = servers.state();
    let to_undo = bench.run("undo", None).requests;
    assert!(after != before && servers.state() == before);
    // On the way there are also the rules that Neutron gives to each new group.
    let is_default_rule = |line: &String| line.contains(r#""direction":"egress""#);
    let mut allowed = &before | &after;
    for rule in before
        .iter()
        .filter(|line| is_default_rule(line) && line.contains(r#""db""#))
    {
        let in_group = |name| rule.replace(r#""db""#, name);
        allowed.extend([
            in_group(r#""cache""#),
            in_group(r#""probes""#).replace("alpha", "beta"),
        ]);
    }

    // Neutron takes a new group's tags only in a second request.
    let without_tags = |line: &String| line.replace(r#""tags":["watch"],"#, "");
    allowed.extend(before.iter().map(without_tags));

    let kills = [Moment::Request, Moment::Reply].map(|moment| (Fault::Kill, moment));
    let mut trials = Vec::new();
    for request in 0..to_apply.max(to_undo) {
        let injection = |&(fault, moment)| Injection {
            request,
            moment,
            fault,
        };
        trials.extend(kills.iter().chain(&QUICK_FAULTS).map(injection));
    }
    let trials = Vec::from_iter(trials.into_iter().rev().step_by(stride));
    for (number, &injection) in trials.iter().enumerate() {
        bench.plan();
        // One journal, so that the undo is of the broken run and of the one that finished it.
        let journal = format!("trial-{number}.journal");
        bench.injection(
            &format!("{APPLY} --journal {journal}"),
            injection,
            &allowed,
            &after,
        );
        bench.injection(&format!("undo {journal}"), injection, &allowed, &before);
    }
    println!(
        "{}: {to_apply} and {to_undo} requests, {} trials of each",
        servers.suite,
        trials.len()
    );
}

#[test]
fn a_plan_and_its_undo_survive_a_sample_of_faults_in_a_cloud() {
    sweep(&Servers::openstack(), 43);
}

#[test]
fn a_plan_and_its_undo_survive_a_sample_of_faults_in_a_cluster() {
    sweep(&Servers::consul(), 19);
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn a_plan_and_its_undo_survive_every_fault_in_a_cloud() {
    sweep(&Servers::openstack(), 1);
}

#[test]
#[ignore = "slow: `make sweep` runs it"]
fn a_plan_and_its_undo_survive_every_fault_in_a_cluster() {
    sweep(&Servers::consul(), 1);
}
