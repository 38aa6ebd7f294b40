//! Keys, locks and sessions.

use serde_json::{Value as Json, json};

use crate::cluster::{Cluster, text};
use crate::support::Scratch;

#[track_caller]
fn run(scratch: &Scratch, command: &str) -> Json {
    let ran = scratch.run_line(&format!("consul {command} --json"));
    ran.succeeds().json()
}

#[test]
fn flags_count_as_a_change_and_are_kept_when_left_out() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    let most = u64::MAX;
    for (words, changed, flags) in [
        ("--value ''", true, 0),
        ("--value ''", false, 0),
        (&format!("--value '' --flags {most}"), true, most),
        ("--value new", true, most),
    ] {
        let result = run(&scratch, &format!("kv --key 'a b/ü?%#+' {words}"));
        assert_eq!(result["changed"], changed, "{words}");
        let stored = &cluster.get("kv/a%20b?recurse")[0];
        assert_eq!(stored["Key"], "a b/ü?%#+");
        assert_eq!(stored["Flags"], flags, "{words}");
    }
}

#[test]
fn a_lock_has_one_holder() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    cluster.put("kv/lock", json!(7));
    // The longest delay that Consul keeps, so that a slow machine does not outlast it.
    let open = |()| text(&run(&scratch, "session --ttl 3600 --delay 60")["session_id"]);
    let [first, second] = [(); 2].map(open);
    assert_eq!(
        run(&scratch, "session --state list")["sessions"][1]["TTL"],
        "3600s"
    );
    let as_task =
        |words: String| scratch.run(&["run", "localhost", "-m", "consul_kv", "-a", &words]);
    for (state, session, changed, holder) in [
        ("acquire", &first, true, Some(&first)),
        ("acquire", &first, false, Some(&first)),
        ("release", &first, true, None),
        ("acquire", &second, true, Some(&second)),
    ] {
        let command = format!("kv --key lock --state {state} --session {session}");
        assert_eq!(run(&scratch, &command)["changed"], changed, "{command}");
        let outsider = if session == &first { &second } else { &first };
        for state in ["acquire", "release"].iter().filter(|_| holder.is_some()) {
            let line = format!("consul kv --key lock --state {state} --session {outsider}");
            scratch.run_line(&line).exits(2).says("lock");
            as_task(format!("key=lock state={state} session={outsider}")).succeeds();
        }
        assert_eq!(cluster.get("kv/lock")[0]["Session"], json!(holder));
        assert_eq!(cluster.get("kv/lock?raw"), 7);
    }

    // Nobody holds it now, but the ended session's lock delay does not show in any read.
    run(&scratch, &format!("session --state absent --id {second}"));
    let info = run(&scratch, &format!("session --state info --id {second}"));
    assert_eq!(info["sessions"], json!([]));
    let line = format!("consul kv --key lock --state acquire --session {first}");
    scratch.run_line(&line).exits(2).says("not acquired");
    as_task(format!("key=lock state=acquire session={first}"))
        .succeeds()
        .says("not acquired");
}

#[test]
fn keys_that_the_caller_cannot_see_are_not_reported_as_removed() {
    let cluster = Cluster::shared();
    cluster.put("kv/app/a", json!(1));
    let outsider = cluster.token_that_may("outsider", r#"keyring = "read""#);
    let scratch = cluster.scratch().env("CONSUL_HTTP_TOKEN", outsider);
    let ran = scratch.run_line("consul kv --key app/ --recurse --state absent");
    ran.exits(2).says("Permission denied");
}

#[test]
fn of_two_commands_that_create_a_key_only_the_first_succeeds() {
    let scratch = Cluster::shared().scratch();
    let line = "consul kv --key claim --value mine --cas 0";
    scratch.run_line(line).succeeds();
    scratch.run_line(line).exits(2).says("`cas` does not hold");
    scratch
        .run_line("consul kv --key claim --state absent --cas 1")
        .exits(2)
        .says("`cas` does not hold");
}
