//! The bootstrap under SIGKILL, a leader that dies, and a full disk.

use std::os::unix::fs::PermissionsExt;

use std::sync::mpsc;

use crate::cluster::{Cluster, files, text};
use crate::support::http::Message;
use crate::support::proxy::{Fault, Injection, Moment, Proxy};
use crate::support::{BINARY, Scratch, project_path};

const BOOTSTRAP: &str = "consul acl-bootstrap --token-file root.token";

/// Runs the command, and kills it while the proxy holds that request or its reply.
/// `None` if the run ends before that request.
pub(crate) fn kill_at(
    cluster: &Cluster,
    scratch: &Scratch,
    line: &str,
    (request, moment): (usize, Moment),
) -> Option<Message> {
    let proxy = Proxy::recording(&cluster.address);
    let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
    command.env("CONSUL_HTTP_ADDR", &proxy.address);
    let fault = Fault::Kill;
    let run = proxy.run(
        command,
        Some(Injection {
            request,
            moment,
            fault,
        }),
    );
    assert!(run.succeeded || run.broken.is_some());
    run.broken
}

/// Asserts that the file has the one management token that is new, and removes the older ones.
#[track_caller]
fn assert_one_new_token(cluster: &mut Cluster, scratch: &Scratch, older: &[String], when: &str) {
    cluster.take_token(scratch, "root.token");
    let ours = text(&cluster.get("acl/token/self")["AccessorID"]);
    for accessor in older {
        cluster.delete(&format!("acl/token/{accessor}"));
    }
    assert_eq!(cluster.management_accessors(), [ours], "{when}");
    assert_eq!(files(scratch), ["root.token"], "{when}");
    let file = scratch.path("root.token").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600, "{when}");
}

pub(crate) fn moments() -> impl Iterator<Item = (usize, Moment)> {
    (0..).flat_map(|number| [(number, Moment::Request), (number, Moment::Reply)])
}

#[test]
fn a_bootstrap_killed_at_any_request_ends_with_one_token_in_the_file() {
    let mut cluster = Cluster::new(&[]);
    let is_old_server = !cluster.takes_bootstrap_secret();
    let mut killed_at = Vec::new();
    for moment in moments() {
        let scratch = cluster.scratch();
        let mut older = cluster.management_accessors();
        cluster.reopen_bootstrap();
        let Some(call) = kill_at(&cluster, &scratch, BOOTSTRAP, moment) else {
            assert_one_new_token(&mut cluster, &scratch, &older, "undisturbed");
            break;
        };
        let when = format!("{:?} of {}", moment.1, call.call());
        if is_old_server && call.is("PUT /v1/acl/bootstrap") && moment.1 == Moment::Reply {
            scratch.run_line(BOOTSTRAP).exits(2).says("reset: true");
            older = cluster.management_accessors();
            let data_dir = cluster.data_dir("consul1");
            let reset = format!("{BOOTSTRAP} --reset --data-dir {data_dir}");
            scratch.run_line(&reset).succeeds().says("root.token.old");
            std::fs::remove_file(scratch.path("root.token.old")).unwrap();
        }
        scratch.run_line(BOOTSTRAP).succeeds();
        assert_one_new_token(&mut cluster, &scratch, &older, &when);
        killed_at.push(call);
    }
    println!("killed at {} moments", killed_at.len());
    let writes = killed_at
        .iter()
        .filter(|call| call.method() != "GET")
        .count();
    assert_eq!(writes, if is_old_server { 6 } else { 2 });
}

#[test]
fn a_resumed_bootstrap_may_be_killed_again() {
    let mut cluster = Cluster::bootstrapped();
    for moment in moments() {
        // What a run leaves when it is killed just after an old server's answer.
        let older = cluster.management_accessors();
        cluster.reopen_bootstrap();
        let issued = text(&cluster.put("acl/bootstrap", serde_json::json!({}))["SecretID"]);
        let scratch = cluster.scratch();
        let write = |name, secret: String| {
            gatewright_api::private_file::write(&scratch.path(name), secret.as_bytes()).unwrap();
        };
        write("root.token", format!("{}\n", uuid::Uuid::new_v4()));
        write("root.token.pending", format!("{issued}\n"));
        let killed_at = kill_at(&cluster, &scratch, BOOTSTRAP, moment);
        scratch.run_line(BOOTSTRAP).succeeds().hides(&issued);
        assert_one_new_token(&mut cluster, &scratch, &older, &format!("{moment:?}"));
        if killed_at.is_none() {
            assert!(moment.0 > 4);
            break;
        }
    }
}

#[test]
fn a_reset_killed_with_its_file_in_place_is_finished_by_the_next_run() {
    let mut cluster = Cluster::bootstrapped();
    let (scratch, older) = (cluster.scratch(), cluster.management_accessors());
    let data_dir = cluster.data_dir("consul1");
    let reset_file = std::path::PathBuf::from(format!("{data_dir}/acl-bootstrap-reset"));
    let (sender, held) = mpsc::channel();
    let watched = reset_file.clone();
    let proxy = Proxy::start(&cluster.address, move |_, _, _| {
        let is_due = watched.exists() && sender.send(()).is_ok();
        is_due.then_some(Fault::Stall)
    });
    let line = format!("{BOOTSTRAP} --reset --data-dir {data_dir}");
    let mut command = scratch.command(&Vec::from_iter(line.split(' ')));
    let mut run = command
        .env("CONSUL_HTTP_ADDR", &proxy.address)
        .spawn()
        .unwrap();
    held.recv_timeout(std::time::Duration::from_secs(60))
        .unwrap();
    run.kill().unwrap();
    run.wait().unwrap();

    scratch.run_line(&line).succeeds();
    assert!(!reset_file.exists());
    assert_one_new_token(&mut cluster, &scratch, &older, "after the reset");
}

/// Stops the leader at the first request for which `is_due` holds. The run goes through a client.
fn bootstrap_while_the_leader_dies(is_due: fn(&Message, Moment) -> bool) {
    let mut cluster = Cluster::new(&["3", "1"]);
    cluster.address = cluster.address_of("consul4");
    let leader = cluster.lab.act("show", &["leader"]);
    let mut stop = cluster.lab.command();
    stop.arg("stop")
        .arg(cluster.lab.folder())
        .arg(leader.trim());
    let stop = std::sync::Mutex::new(Some(stop));
    let proxy = Proxy::start(&cluster.address, move |_, call, moment| {
        if let Some(mut stop) = stop.lock().unwrap().take_if(|_| is_due(call, moment)) {
            assert!(stop.status().unwrap().success());
        }
        None
    });
    let scratch = cluster.scratch_through(&proxy.address);
    scratch.run_line(BOOTSTRAP).succeeds();
    assert!(
        !cluster
            .lab
            .folder()
            .join(leader.trim())
            .join("pid")
            .exists()
    );
    // A release that takes the secret is done before it notices.
    scratch.run_line(BOOTSTRAP).succeeds();
    assert_one_new_token(&mut cluster, &scratch, &[], "with a new leader");
}

#[test]
fn the_leader_may_die_just_before_the_call() {
    bootstrap_while_the_leader_dies(|call, _| call.is("PUT /v1/acl/bootstrap"));
}

#[test]
fn the_leader_may_die_just_after_the_call() {
    bootstrap_while_the_leader_dies(|call, moment| {
        call.is("PUT /v1/acl/bootstrap") && moment == Moment::Reply
    });
}

fn bootstrap_with_free_pages(scratch: &Scratch, pages: &str) -> crate::support::Ran {
    let mut command = scratch.program("unshare");
    command.args(["--map-root-user", "--mount", "sh"]);
    command.arg(project_path("tests/consul/on_full_disk.sh"));
    command.args([pages, BINARY, "consul", "acl-bootstrap"]);
    command.args(["--token-file", "disk/root.token"]);
    scratch.finish(command, "")
}

#[test]
fn a_full_disk_spends_nothing_and_room_for_the_secret_alone_is_enough() {
    let mut cluster = Cluster::new(&[]);
    let proxy = Proxy::recording(&cluster.address);
    let scratch = cluster.scratch_through(&proxy.address);
    bootstrap_with_free_pages(&scratch, "0")
        .exits(2)
        .says("disk/root.token: No space left");
    assert_eq!(proxy.calls().len(), 0);
    assert_eq!(files(&scratch), [""; 0]);

    bootstrap_with_free_pages(&scratch, "1").succeeds();
    assert_one_new_token(&mut cluster, &scratch, &[], "with no room for a side file");
}
