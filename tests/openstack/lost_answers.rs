//! Whatever happens to a request, nothing is made twice and the next run finishes the job.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, thread};

use serde_json::{Value as Json, json};

use crate::fake::Fake;
use crate::real::{self, CLOUD};
use crate::saboteur::Damage::{self, *};
use crate::saboteur::Saboteur;
use crate::support::Ran;
use crate::{group_task, playbook, rule_task, tcp, with};

/// Every kind of write: a group, a bulk, one rule and a removal.
fn tasks(name: &str) -> Vec<Json> {
    let rule = |more| with(json!({ "security_group": name, "protocol": "tcp" }), more);
    let ports = json!({ "port_range_min": "{{ item }}", "port_range_max": "{{ item }}" });
    vec![
        group_task(json!({ "name": name, "security_group_rules": [tcp(1), tcp(2)] })),
        with(rule_task(rule(ports)), json!({ "loop": [3, 4] })),
        rule_task(rule(tcp(5))),
        rule_task(with(rule(tcp(1)), json!({ "state": "absent" }))),
    ]
}

/// Plays the tasks with one request damaged, and gives the number of requests too.
fn disturbed(cloud: &Fake, at: usize, damage: Damage) -> (Ran, usize) {
    let proxy = Saboteur::start(&cloud.url, move |number, _| {
        (number == at).then_some(damage)
    });
    cloud.state().neutron_url.clone_from(&proxy.url);
    let auth = json!({ "auth_url": proxy.url, "user_id": "ann", "password": "open-sesame" });
    let limit = matches!(damage, StallBefore | StallAfter).then_some(3);
    let clouds = json!({ "clouds": { "fake": { "auth": auth, "api_timeout": limit } } });
    let scratch = cloud.scratch();
    scratch.write("clouds.yaml", clouds.to_string());
    let ran = scratch.play(&playbook("fake", tasks("web")), "");
    (ran, proxy.requests())
}

fn survives(at: usize, damage: Damage) {
    let cloud = Fake::start();
    let (ran, _) = disturbed(&cloud, at, damage);
    let story = format!("{damage:?} at request {at}:\n{ran}");
    // Only a creation of which nothing is ever seen or heard cannot be settled.
    let is_unsettled = matches!(damage, ResetBefore | StallBefore) && ran.has("may yet carry");
    assert!(ran.code == 0 || is_unsettled, "{story}");
    if is_unsettled {
        disturbed(&cloud, usize::MAX, ResetAfter).0.succeeds();
    }
    assert_eq!(cloud.ports(), [("web".into(), vec![2, 3, 4, 5])], "{story}");
}

#[test]
fn each_request_in_turn_may_suffer_each_damage() {
    let (_, requests) = disturbed(&Fake::start(), usize::MAX, ResetAfter);
    assert!(requests > 10);
    let quick = [ResetBefore, ResetAfter, ErrorBefore, ErrorAfter, CutBody];
    for damages in [&quick[..], &[StallBefore, StallAfter]] {
        thread::scope(|scope| {
            for (at, damage) in (0..requests).flat_map(|at| iter::repeat(at).zip(damages)) {
                scope.spawn(move || survives(at, *damage));
            }
        });
    }
}

#[test]
fn the_real_neutron_makes_nothing_twice_though_every_creation_loses_its_answer() {
    let creations = AtomicUsize::new(0);
    let proxy = Saboteur::start(CLOUD.variable("LAB_NEUTRON_URL"), move |_, request| {
        let next = || creations.fetch_add(1, Ordering::SeqCst) % 3;
        let is_creation = request.starts_with("POST");
        is_creation.then(|| [ResetAfter, CutBody, ErrorAfter][next()])
    });
    let scratch = real::scratch();
    let secure = json!({ "clouds": { "alpha": { "network_endpoint_override": proxy.url } } });
    scratch.write("secure.yaml", secure.to_string());
    let ran = scratch.play(&playbook("alpha", tasks("lost-web")), "");
    assert_eq!(ran.succeeds().recap("localhost", "changed"), 4);
    let expected = [2, 3, 4, 5].map(|port| format!("ingress IPv4 tcp {port} from anywhere"));
    assert_eq!(real::rules("lost-web"), expected);
    assert!(proxy.requests() > 10);
}

#[test]
fn eight_runs_at_once_make_one_group_and_one_of_each_rule() {
    let scratch = real::scratch();
    let mut tasks = tasks("crowd-web");
    tasks[0] = group_task(json!({ "name": "crowd-web" }));
    scratch.write("play.yml", playbook("alpha", tasks));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| scratch.run_line("play play.yml").succeeds());
        }
    });
    let mut rules = real::rules("crowd-web");
    rules.retain(|line| line.starts_with("ingress"));
    let expected = [3, 4, 5].map(|port| format!("ingress IPv4 tcp {port} from anywhere"));
    assert_eq!(rules, expected);
}
