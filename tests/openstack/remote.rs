//! Over real SSH, on a host that alone has the credentials and the private CA.

use std::fs;

use serde_json::json;

use crate::real::{self, CLOUD};
use crate::support::{Lab, Scratch};
use crate::{group_task, tcp};

#[test]
fn a_remote_host_uses_its_own_clouds_file_and_certificates() {
    let lab = Lab::ssh(&["1"]);
    let home = lab.folder().join("fleet/fs/home/host0001");
    let cloud = json!({
        "interface": "internal",
        "cacert": "~/ca.pem",
        "auth": {
            "auth_url": CLOUD.variable("LAB_KEYSTONE_TLS_URL"),
            "username": "beta",
            "password": "beta-secret",
            "project_name": "beta",
            "domain_name": "Default",
        },
    });
    let clouds = json!({ "clouds": { "there": cloud } }).to_string();
    fs::write(home.join("clouds.yaml"), clouds).unwrap();
    fs::copy(CLOUD.variable("LAB_OPENSTACK_CA"), home.join("ca.pem")).unwrap();

    let task = group_task(json!({ "name": "far-web", "security_group_rules": [tcp(22)] }));
    let play = json!([{ "hosts": "host0001", "gather_facts": false, "tasks": [task, task] }]);
    // The controller's own choice of a cloud must not count.
    let scratch = Scratch::new().env("OS_CLOUD", "here");
    let flags = format!("-i {} -vvv", lab.variable("SSH_LAB_HOSTS"));
    let ran = scratch.play(&play.to_string(), &flags).succeeds();
    assert_eq!(ran.hides("beta-secret").recap("host0001", "changed"), 1);
    let rules = real::rules("beta/far-web");
    assert_eq!(rules, ["ingress IPv4 tcp 22 from anywhere"]);
}
