//! SIGINT and SIGTERM wait until a bootstrap's exchange is whole.

use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};

use crate::cluster::{Cluster, SECRET};
use crate::support::eventually;
use crate::support::proxy::{Moment, Proxy};

/// Sends the signal while the answer to the one-time call is on its way.
fn interrupt_bootstrap(words: &[&str], signal: &'static str) {
    let mut cluster = Cluster::new(&[]);
    let (sender, process) = mpsc::channel::<u32>();
    let process = Mutex::new(process);
    let log = tempfile::NamedTempFile::new().unwrap();
    let path = log.path().to_owned();
    let stderr = move || std::fs::read_to_string(&path).unwrap();
    let proxy = Proxy::start(&cluster.address, move |_, call, moment| {
        if call.is("PUT /v1/acl/bootstrap") && moment == Moment::Reply {
            let id = process.lock().unwrap().recv().unwrap().to_string();
            let killed = Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, signal, &id])
                .status();
            assert!(killed.unwrap().success());
            eventually("the run has seen the signal", || {
                stderr().contains("interrupted")
            });
        }
        None
    });
    let scratch = cluster.scratch_through(&proxy.address);
    let scratch = scratch.env("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET", SECRET);
    let mut command = scratch.command(words);
    let mut run = command
        .stdout(Stdio::null())
        .stderr(log.reopen().unwrap())
        .spawn()
        .unwrap();
    sender.send(run.id()).unwrap();
    run.wait().unwrap();
    let stderr = std::fs::read_to_string(&log).unwrap();
    assert!(stderr.contains("interrupted"));
    cluster.token = SECRET.into();
    assert_eq!(cluster.management_accessors().len(), 1);
}

#[test]
fn a_command_finishes_the_exchange_before_sigterm_stops_it() {
    interrupt_bootstrap(&["consul", "acl-bootstrap"], "TERM");
}

#[test]
fn a_task_finishes_the_exchange_before_sigint_stops_it() {
    let arguments = format!("bootstrap_secret={SECRET}");
    interrupt_bootstrap(
        &[
            "run",
            "localhost",
            "-m",
            "consul_acl_bootstrap",
            "-a",
            &arguments,
        ],
        "INT",
    );
}
