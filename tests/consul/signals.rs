//! SIGINT and SIGTERM wait until a bootstrap's exchange is whole.

use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use crate::cluster::{Cluster, SECRET};
use crate::support::proxy::{Moment, Proxy};

/// Sends the signal while the answer to the one-time call is on its way.
fn interrupt_bootstrap(words: &[&str], signal: &'static str) {
    let mut cluster = Cluster::new(&[]);
    let (sender, process) = mpsc::channel::<u32>();
    let process = Mutex::new(process);
    let proxy = Proxy::start(&cluster.address, move |_, call, moment| {
        if call.is("PUT /v1/acl/bootstrap") && moment == Moment::Reply {
            let id = process.lock().unwrap().recv().unwrap().to_string();
            let killed = Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, signal, &id])
                .status();
            assert!(killed.unwrap().success());
            std::thread::sleep(Duration::from_millis(500));
        }
        None
    });
    let scratch = cluster.scratch_through(&proxy.address);
    let scratch = scratch.env("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET", SECRET);
    let mut command = scratch.command(words);
    let run = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    sender.send(run.id()).unwrap();
    let output = run.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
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
