//! Whatever happens to a request, nothing is made twice and the next run finishes the job.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value as Json, json};

use crate::fake::Fake;
use crate::real::{self, CLOUD};
use crate::support::Ran;
use crate::support::http::address_of;
use crate::support::proxy::{Fault, Moment, Proxy, QUICK_FAULTS};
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

/// Plays the tasks through `proxy`, with a limit in seconds for each request.
fn play_through(cloud: &Fake, proxy: &Proxy, limit: Option<u32>) -> Ran {
    cloud.state().neutron_url = proxy.url();
    let auth = json!({ "auth_url": proxy.url(), "user_id": "ann", "password": "open-sesame" });
    let clouds = json!({ "clouds": { "fake": { "auth": auth, "api_timeout": limit } } });
    let scratch = cloud.scratch();
    scratch.write("clouds.yaml", clouds.to_string());
    scratch.play(&playbook("fake", tasks("web")), "")
}

/// Gives the number of requests.
fn play_undisturbed(cloud: &Fake) -> usize {
    let proxy = Proxy::recording(&address_of(&cloud.url));
    play_through(cloud, &proxy, None).succeeds();
    proxy.calls().len()
}

fn survives(at: usize, (fault, moment): (Fault, Moment)) {
    let cloud = Fake::start();
    let proxy = Proxy::breaking(&address_of(&cloud.url), at, (fault, moment));
    let ran = play_through(&cloud, &proxy, (fault == Fault::Stall).then_some(3));
    let story = format!("{fault:?} at {moment:?} {at}:\n{ran}");
    if ran.code != 0 {
        // Only a creation of which nothing is ever seen or heard cannot be settled.
        let is_unsettled = moment == Moment::Request && fault != Fault::Error500;
        // On a busy machine, other requests than the stalled one may run out of time too.
        let is_slow = fault == Fault::Stall && ran.has("timed out");
        assert!(
            is_unsettled && ran.has("may yet carry") || is_slow,
            "{story}"
        );
        let calls = proxy.calls().len();
        assert_ne!(calls, at + 1, "it gave up at once: {story}");
        play_undisturbed(&cloud);
    }
    assert_eq!(cloud.ports(), [("web".into(), vec![2, 3, 4, 5])], "{story}");
}

#[test]
fn each_request_in_turn_may_suffer_each_fault() {
    let requests = play_undisturbed(&Fake::start());
    assert!(requests > 10);
    let stalls = [Moment::Request, Moment::Reply].map(|moment| (Fault::Stall, moment));
    for faults in [&QUICK_FAULTS[..], &stalls] {
        thread::scope(|scope| {
            for at in 0..requests {
                for fault in faults {
                    scope.spawn(move || survives(at, *fault));
                }
            }
        });
    }
}

#[test]
fn the_real_neutron_makes_nothing_twice_though_every_creation_loses_its_answer() {
    let neutron = address_of(CLOUD.variable("LAB_NEUTRON_URL"));
    let creations = AtomicUsize::new(0);
    let proxy = Proxy::start(&neutron, move |_, request, moment| {
        let next = || creations.fetch_add(1, Ordering::SeqCst) % 3;
        let is_due = request.method() == "POST" && moment == Moment::Reply;
        is_due.then(|| [Fault::Reset, Fault::CutBody, Fault::Error500][next()])
    });
    let scratch = real::scratch();
    let secure = json!({ "clouds": { "alpha": { "network_endpoint_override": proxy.url() } } });
    scratch.write("secure.yaml", secure.to_string());
    let ran = scratch.play(&playbook("alpha", tasks("lost-web")), "");
    assert_eq!(ran.succeeds().recap("localhost", "changed"), 4);
    let expected = [2, 3, 4, 5].map(|port| format!("ingress IPv4 tcp {port} from anywhere"));
    assert_eq!(real::rules("lost-web"), expected);
    assert!(proxy.calls().len() > 10);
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
