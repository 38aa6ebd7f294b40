//! The bootstrap's rules for its files, its rivals and its reset.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;

use crate::cluster::{Cluster, SECRET, files};
use crate::support::proxy::{Fault, Moment, Proxy};

const BOOTSTRAP: &str = "consul acl-bootstrap --token-file root.token";
const STRANGER: &str = "0b7e44c1-2f6a-4d39-b8c5-91a3e6d2f074";

#[test]
fn eight_jobs_at_once_share_one_token_and_print_it_only_when_asked() {
    let mut cluster = Cluster::new(&["--no-wait"]);
    let scratch = cluster.scratch();
    let line = "consul acl-bootstrap --token-file new/folder/root.token --json";
    let runs = thread::scope(|scope| {
        let jobs = [(); 8].map(|()| scope.spawn(|| scratch.run_line(line).succeeds()));
        jobs.map(|job| job.join().unwrap())
    });
    cluster.take_token(&scratch, "new/folder/root.token");
    let changed = runs.iter().filter(|ran| ran.json()["changed"] == true);
    assert_eq!(changed.count(), 1);
    assert_eq!(cluster.management_accessors().len(), 1);
    assert!(runs.iter().all(|ran| !ran.has(&cluster.token)));
    let folder = scratch.path("new/folder").metadata().unwrap();
    assert_eq!(folder.permissions().mode() & 0o777, 0o700);
    let shown = scratch.run_line(&format!("{line} --show-secrets"));
    assert_eq!(shown.json()["result"]["SecretID"], cluster.token);
}

#[test]
fn a_token_file_reads_the_same_however_an_editor_saved_it() {
    let cluster = Cluster::shared();
    let (scratch, secret) = (cluster.scratch(), &cluster.token);
    let utf16 = format!("\u{feff}{secret}\r\n");
    let utf16 = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        secret.clone().into_bytes(),
        format!("\u{feff} {secret} \r\n\r\n").into_bytes(),
        utf16,
    ] {
        scratch.write("root.token", &content);
        let ran = scratch.run_line(&format!("{BOOTSTRAP} --json")).succeeds();
        assert_eq!(ran.json()["changed"], false);
        assert_eq!(fs::read(scratch.path("root.token")).unwrap(), content);
    }
}

#[test]
fn a_failure_leaves_the_file_as_it_was_found() {
    let cluster = Cluster::shared();
    let limited = cluster.token_that_may("reader", r#"acl = "read""#);
    let scratch = cluster.scratch();
    for (content, cause) in [
        ("", "holds no secret"),
        (STRANGER, "does not know the secret in `token_file`"),
        (&limited, "without `acl:write`"),
        ("correct-horse", "not a UUID"),
        ("AccessorID: 1\nSecretID: 2\n", "other than one secret"),
    ] {
        scratch.write("root.token", content);
        scratch.run_line(BOOTSTRAP).exits(2).says(cause);
        assert_eq!(scratch.read("root.token"), content);
        assert_eq!(files(&scratch), ["root.token"]);
    }
}

#[test]
fn no_secret_that_was_found_is_destroyed() {
    let mut cluster = Cluster::new(&[]);
    let scratch = cluster.scratch();
    let scratch = scratch.env("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET", SECRET);
    let side = "9a3f0c55-71d2-4b68-a0e4-3c8d5b1f6e27";
    scratch.write("root.token", STRANGER);
    scratch.write("root.token.pending", side);
    scratch
        .run_line(BOOTSTRAP)
        .succeeds()
        .says("root.token.old.2");
    assert_eq!(scratch.read("root.token"), format!("{SECRET}\n"));
    assert_eq!(scratch.read("root.token.old"), format!("{side}\n"));
    assert_eq!(scratch.read("root.token.old.2"), format!("{STRANGER}\n"));
    cluster.take_token(&scratch, "root.token");
    assert_eq!(cluster.management_accessors().len(), 1);
}

#[test]
fn a_linked_files_secret_serves_a_new_cluster_with_a_warning() {
    let mut cluster = Cluster::new(&[]);
    let scratch = cluster.scratch();
    scratch.write("store/secret", SECRET);
    symlink("store/secret", scratch.path("root.token")).unwrap();
    scratch
        .run_line(BOOTSTRAP)
        .succeeds()
        .says("another cluster");
    assert!(scratch.path("root.token").is_symlink());
    cluster.token = SECRET.into();
    assert_eq!(cluster.management_accessors().len(), 1);
}

#[test]
fn a_reset_in_another_folder_than_the_leaders_is_taken_back() {
    let cluster = Cluster::shared();
    let scratch = cluster.scratch();
    scratch.write("root.token", STRANGER);
    scratch
        .run_line(&format!("{BOOTSTRAP} --reset --data-dir ."))
        .exits(2)
        .says("not the leader's");
    assert_eq!(files(&scratch), ["root.token"]);
    assert_eq!(scratch.read("root.token"), STRANGER);
}

#[test]
fn a_reset_overcomes_a_stale_reset_file() {
    let mut cluster = Cluster::bootstrapped();
    let (scratch, data_dir) = (cluster.scratch(), cluster.data_dir("consul1"));
    // It is a link, whose target is not ours to write.
    scratch.write("stale", "3");
    symlink(
        scratch.path("stale"),
        format!("{data_dir}/acl-bootstrap-reset"),
    )
    .unwrap();
    let line = format!("{BOOTSTRAP} --reset --data-dir {data_dir}");
    scratch.run_line(&line).succeeds();
    cluster.take_token(&scratch, "root.token");
    assert_eq!(cluster.management_accessors().len(), 2);
    assert_eq!(scratch.read("stale"), "3");
}

#[test]
fn a_lost_answer_is_never_taken_for_an_earlier_bootstrap() {
    let cluster = Cluster::new(&[]);
    let proxy = Proxy::breaking(&cluster.address, 3, (Fault::Reset, Moment::Reply));
    let scratch = cluster.scratch_through(&proxy.address);
    let ran = scratch
        .run_line("consul acl-bootstrap --show-secrets")
        .exits(2);
    ran.says("was lost").says("reset");
}

#[test]
fn disabled_acls_fail_at_once() {
    let cluster = Cluster::new(&["--no-acl"]);
    let scratch = cluster.scratch();
    let ran = scratch.run_line(&format!("{BOOTSTRAP} --wait-timeout 900"));
    ran.exits(2).says("ACL support disabled");
    assert_eq!(files(&scratch), [""; 0]);
}

#[test]
fn a_token_that_nothing_would_keep_is_not_asked_for() {
    let cluster = Cluster::shared();
    let proxy = Proxy::recording(&cluster.address);
    let scratch = cluster.scratch_through(&proxy.address);
    let task = "[{hosts: localhost, gather_facts: false, tasks: [consul_acl_bootstrap: {}]}]";
    scratch.play(task, "").exits(2).says("`register`");
    scratch
        .run_line("run localhost -m consul_acl_bootstrap")
        .exits(2)
        .says("`token_file`");
    scratch
        .run_line("consul acl-bootstrap --json")
        .exits(2)
        .says("--show-secrets");
    assert_eq!(proxy.calls().len(), 0);
}

#[test]
fn an_exchange_that_an_outage_outlasts_is_finished_by_the_next_run_without_a_token_file() {
    let mut cluster = Cluster::new(&[]);
    let proxy = Proxy::start(&cluster.address, |_, call, _| {
        call.is("PUT /v1/acl/token").then_some(Fault::Error500)
    });
    let scratch = cluster.scratch_through(&proxy.address);
    let scratch = scratch.env("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET", SECRET);
    let ran = scratch.run_line("consul acl-bootstrap --wait-timeout 5");
    // A release that takes the secret makes no exchange.
    assert!(ran.code == 0 || ran.has(".pending"), "{ran}");
    let scratch = scratch.env("CONSUL_HTTP_ADDR", &cluster.address);
    scratch.run_line("consul acl-bootstrap").succeeds();
    cluster.token = SECRET.into();
    assert_eq!(cluster.management_accessors().len(), 1);
    let left = fs::read_dir(scratch.home().join(".local/state/gatewright"));
    let is_pending =
        |entry: &fs::DirEntry| entry.path().extension().is_some_and(|it| it == "pending");
    assert!(
        !left
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| is_pending(&entry))
    );
}
