//! Intentions on a real server.

use crate::cluster::Cluster;

#[test]
fn the_check_names_the_deciding_intention_and_agrees_with_the_server() {
    let cluster = Cluster::bootstrapped();
    let scratch = cluster.scratch();
    let set = |source: &str, destination: &str, rest: &str| {
        let line = format!(
            "consul intention --source '{source}' --destination '{destination}' {rest} --json"
        );
        scratch.run_line(&line).succeeds().json()["changed"] == true
    };
    let check = |reason: &str| {
        let allowed =
            cluster.get("connect/intentions/check?source=web&destination=db")["Allowed"] == true;
        let ran = scratch.run_line("consul intention-check --source web --destination db");
        ran.exits(if allowed { 0 } else { 2 }).says(reason);
    };
    check("by default");
    for (source, destination, action) in [
        ("*", "*", "allow"),
        ("web", "*", "deny"),
        ("*", "db", "allow"),
        ("web", "db", "deny"),
    ] {
        assert!(set(source, destination, &format!("--action {action}")));
        assert!(!set(source, destination, &format!("--action {action}")));
        check(&format!("`{source} => {destination}`"));
    }

    let playbook = scratch.run_line("consul export").succeeds().stdout;
    scratch.write(
        "before.json",
        scratch.run_line("consul snapshot").succeeds().stdout,
    );
    assert!(set("web", "db", "--action allow --description opened"));
    assert!(set("*", "*", "--state absent"));
    scratch
        .run_line("consul diff --since before.json")
        .succeeds()
        .says("web => db");
    assert_eq!(
        scratch
            .play(&playbook, "")
            .succeeds()
            .recap("localhost", "changed"),
        2
    );
    assert_eq!(scratch.run_line("consul export").stdout, playbook);
}

#[test]
fn an_intention_that_the_caller_cannot_see_is_not_reported_absent() {
    let cluster = Cluster::shared();
    let line = "consul intention --source web --destination hidden";
    cluster
        .scratch()
        .run_line(line)
        .exits(2)
        .says("without `action`");
    cluster
        .scratch()
        .run_line(&format!("{line} --action allow"))
        .succeeds();
    let outsider = cluster.token_that_may("no-services", r#"keyring = "read""#);
    let scratch = cluster.scratch().env("CONSUL_HTTP_TOKEN", outsider);
    scratch
        .run_line(&format!("{line} --state absent"))
        .exits(2)
        .says("Permission denied");
}
