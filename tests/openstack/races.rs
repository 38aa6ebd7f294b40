//! Controllers that share no lock, as CI jobs do not, and a signal in the middle of a change.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;

use serde_json::{Value as Json, json};

use crate::fake::Fake;
use crate::real::{self, CLOUD, lab, rules};
use crate::support::http::address_of;
use crate::support::proxy::{Moment, Proxy};
use crate::support::{Ran, Scratch, eventually};
use crate::{group_task, playbook, tcp, with};

/// A folder whose cloud `alpha` reaches Neutron through `proxy`.
fn scratch_through(proxy: &Proxy) -> Scratch {
    let secure = json!({ "clouds": { "alpha": { "network_endpoint_override": proxy.url() } } });
    let scratch = real::scratch();
    scratch.write("secure.yaml", secure.to_string());
    scratch
}

/// Plays each task on a controller of its own. Their first `call`s reach Neutron together, and
/// are answered together.
fn race(tasks: &[Json], call: &'static str) -> Vec<Ran> {
    let (count, neutron) = (tasks.len(), CLOUD.variable("LAB_NEUTRON_URL"));
    let (barrier, arrivals) = (Barrier::new(count), AtomicUsize::new(0));
    let proxy = Proxy::start(&address_of(neutron), move |_, request, _| {
        if request.call().starts_with(call) && arrivals.fetch_add(1, Ordering::SeqCst) < 2 * count {
            barrier.wait();
        }
        None
    });
    let play = |task: &Json| scratch_through(&proxy).play(&playbook("alpha", [task.clone()]), "");
    thread::scope(|scope| {
        let jobs = Vec::from_iter(tasks.iter().map(|task| scope.spawn(|| play(task))));
        Vec::from_iter(jobs.into_iter().map(|job| job.join().unwrap().succeeds()))
    })
}

#[test]
fn controllers_that_make_one_group_at_once_leave_one() {
    let task = group_task(json!({ "name": "twin-web", "security_group_rules": [tcp(22)] }));
    race(&vec![task; 3], "POST /v2.0/security-groups");
    assert_eq!(lab("groups twin-").matches("alpha/twin-web").count(), 1);
    assert_eq!(rules("twin-web"), ["ingress IPv4 tcp 22 from anywhere"]);
}

#[test]
fn of_two_lists_that_are_set_at_once_one_ends_up_in_place() {
    lab("add-group alpha/rival-web");
    let list = |port| json!({ "name": "rival-web", "security_group_rules": [tcp(port)] });
    let tasks = [21, 22].map(|port| {
        let returned = "it.security_group.security_group_rules | map(attribute='port_range_min')";
        let is_false = format!("{returned} | list != [{port}]");
        let claim = json!({ "register": "it", "failed_when": is_false });
        with(group_task(list(port)), claim)
    });
    race(&tasks, "POST /v2.0/security-group-rules");
    assert_eq!(rules("rival-web").len(), 1);
}

#[test]
fn a_signal_waits_until_a_replaced_rule_is_back() {
    let cloud = Fake::start().with_group("web");
    let described = |text| {
        let rule = with(tcp(22), json!({ "description": text }));
        let task = group_task(json!({ "name": "web", "security_group_rules": [rule] }));
        playbook("fake", [task])
    };
    let scratch = cloud.scratch();
    scratch.play(&described("old"), "").succeeds();
    let (sender, receiver) = mpsc::channel::<u32>();
    let receiver = Mutex::new(receiver);
    let log = scratch.path("stderr");
    let stderr = move || std::fs::read_to_string(&log).unwrap();
    let proxy = Proxy::start(&address_of(&cloud.url), move |_, request, moment| {
        if request.method() == "DELETE" && moment == Moment::Reply {
            let run = receiver.lock().unwrap().recv().unwrap().to_string();
            Command::new("kill").arg(run).status().unwrap();
            eventually("the run has seen the signal", || {
                stderr().contains("interrupted")
            });
        }
        None
    });
    cloud.state().neutron_url = proxy.url();
    scratch.write("play.yml", described("new"));
    let mut command = scratch.command(&["play", "play.yml"]);
    let mut run = command
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(scratch.path("stderr")).unwrap())
        .spawn()
        .unwrap();
    sender.send(run.id()).unwrap();
    assert!(!run.wait().unwrap().success());
    let rules = cloud.state().groups[0]["security_group_rules"].clone();
    assert_eq!(rules[0]["description"], "new");
}

#[test]
fn a_router_that_is_withdrawn_before_it_joins_a_subnet_is_sought_again() {
    let additions = AtomicUsize::new(0);
    let neutron = address_of(CLOUD.variable("LAB_NEUTRON_URL"));
    let proxy = Proxy::start(&neutron, move |_, request, moment| {
        if let Some(router) = request.path().strip_suffix("/add_router_interface")
            && moment == Moment::Request
            && additions.fetch_add(1, Ordering::SeqCst) == 0
        {
            lab(&format!("api alpha DELETE {router}"));
        }
        None
    });
    let scratch = scratch_through(&proxy);
    let name = "withdrawn";
    let tasks = [
        json!({ "openstack.cloud.network": { "name": name } }),
        json!({ "openstack.cloud.subnet": { "name": name, "network": name, "cidr": "10.93.0.0/24" } }),
        json!({ "openstack.cloud.router": { "name": name, "interfaces": [name] } }),
    ];
    scratch.play(&playbook("alpha", tasks), "").succeeds();
    let calls = proxy.calls();
    let creations = calls.iter().filter(|it| it.call() == "POST /v2.0/routers");
    assert_eq!(creations.count(), 2);
    let shown = lab("show routers withdrawn interfaces");
    assert!(shown.contains("10.93.0.1"), "{shown}");
}

#[test]
fn a_network_that_is_replaced_before_it_gets_a_subnet_or_a_port_is_sought_again() {
    let neutron = address_of(CLOUD.variable("LAB_NEUTRON_URL"));
    for (module, fields) in [
        ("subnet", json!({ "cidr": "10.94.0.0/24" })),
        ("port", json!({})),
    ] {
        let name = format!("replaced-{module}");
        let network = json!({ "openstack.cloud.network": { "name": name } });
        let rival = real::scratch();
        rival
            .play(&playbook("alpha", [network.clone()]), "")
            .succeeds();
        let absent = json!({ "openstack.cloud.network": { "name": name, "state": "absent" } });
        let replacement = playbook("alpha", [absent, network]);
        let (call, creations) = (format!("POST /v2.0/{module}s"), AtomicUsize::new(0));
        let proxy = Proxy::start(&neutron, move |_, request, moment| {
            if request.call() == call
                && moment == Moment::Request
                && creations.fetch_add(1, Ordering::SeqCst) == 0
            {
                rival.play(&replacement, "").succeeds();
            }
            None
        });
        let scratch = scratch_through(&proxy);
        let arguments = with(json!({ "name": name, "network": name }), fields);
        let tasks = playbook(
            "alpha",
            [json!({ format!("openstack.cloud.{module}"): arguments })],
        );
        scratch.play(&tasks, "").succeeds().says("changed=1");
        scratch.play(&tasks, "").succeeds().says("changed=0");
    }
}
