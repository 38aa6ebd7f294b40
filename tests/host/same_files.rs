//! Either program finds nothing to do on a host that the other one built.

use crate::site::{listing, path_on, playbook, site};
use crate::support::{Ran, Scratch, ansible_folder};

/// A site with the files that `build.yml` sends.
fn stocked_site() -> Scratch {
    let site = site();
    let mut command = site.program("sh");
    command.arg(playbook("../stock.sh"));
    site.finish(command, "").succeeds();
    site.write("play.yml", std::fs::read(playbook("build.yml")).unwrap());
    site
}

fn ansible(site: &Scratch, nodes: &str) -> Ran {
    let mut command = site.program(ansible_folder().join("ansible-playbook"));
    command.args(["-i", "hosts", "-l", nodes, "play.yml"]);
    command.env("ANSIBLE_PIPELINING", "true");
    site.finish(command, "").succeeds()
}

fn gatewright(site: &Scratch, node: &str, flags: &str) -> Ran {
    let line = format!("play -i hosts -l {node} play.yml {flags}");
    site.run_line(&line).succeeds()
}

#[test]
fn each_program_leaves_the_others_host_alone() {
    let site = stocked_site();
    let (theirs, ours) = ("node1", "node2");
    let built_by_us = gatewright(&site, ours, "");
    let by_ansible = ansible(&site, "node1,node2");
    assert_eq!(by_ansible.recap(ours, "changed"), 0, "{by_ansible}");
    let changes = built_by_us.recap(ours, "changed");
    assert_eq!(changes, built_by_us.recap(ours, "ok"), "{built_by_us}");
    assert_eq!(by_ansible.recap(theirs, "changed"), changes, "{by_ansible}");

    let taken_over = gatewright(&site, theirs, "");
    assert_eq!(taken_over.recap(theirs, "changed"), 0, "{taken_over}");
    assert_eq!(listing(theirs, "/srv/built"), listing(ours, "/srv/built"));
    for database in ["/etc/passwd", "/etc/group"] {
        let read = |node| std::fs::read_to_string(path_on(node, database)).unwrap();
        assert_eq!(read(theirs), read(ours));
    }
}

#[test]
fn busybox_builds_the_same_files_as_gnu() {
    let site = stocked_site();
    // The lab's busybox has no tools for accounts.
    let (nodes, flags) = ("node3,minimal", "--skip-tags accounts");
    gatewright(&site, nodes, flags);
    assert_eq!(
        listing("minimal", "/srv/built"),
        listing("node3", "/srv/built")
    );
    let again = gatewright(&site, "minimal", flags);
    assert_eq!(again.recap("minimal", "changed"), 0, "{again}");
}
