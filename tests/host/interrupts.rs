//! A run that ends in the middle of a write leaves the old file, and nothing beside it.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value as Json, json};

use crate::site::{BOTH_KINDS, path_on, play_of, site};
use crate::support::eventually;

/// Whether one of the folder's subfolders holds a file.
fn has_draft(folder: &Path) -> bool {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    entries(folder.into()).any(|entry| entries(entry.path()).next().is_some())
}

/// Ends the run once `task`, which writes `file` in `folder`, has a draft there.
fn interrupt(node: &str, folder: &str, task: Json, signal: Signal) {
    let (site, folder) = (site(), path_on(node, folder));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("file"), "old").unwrap();
    site.write("play.yml", play_of(&json!([task])));
    let mut command = site.command(&["play", "-i", "hosts", "-l", node, "play.yml"]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut run = command.process_group(0).spawn().unwrap();
    eventually("a draft is there", || has_draft(&folder));

    kill_process_group(Pid::from_child(&run), signal).unwrap();
    assert!(!run.wait().unwrap().success());
    eventually("the draft is gone", || {
        fs::read_dir(&folder).unwrap().count() == 1
    });
    assert_eq!(fs::read(folder.join("file")).unwrap(), b"old");
}

/// SIGKILL also ends `ssh`, so to the host it is a lost connection.
const SIGNALS: [(&str, Signal); 2] = [("interrupted", Signal::INT), ("killed", Signal::KILL)];

#[test]
fn a_new_version_that_is_not_yet_accepted_is_removed() {
    for node in BOTH_KINDS {
        for (name, signal) in SIGNALS {
            let folder = format!("/srv/{name}-copy");
            let task = json!({"copy": {
                "dest": format!("{folder}/file"),
                "content": "secret",
                "validate": "sh -c 'sleep 600' %s",
            }});
            interrupt(node, &folder, task, signal);
        }
    }
}

#[test]
fn half_a_download_is_removed() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/file", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut client in server.incoming().flatten() {
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf");
            stalled.push(client);
        }
    });
    for (name, signal) in SIGNALS {
        let folder = format!("/srv/{name}-download");
        let dest = format!("{folder}/file");
        let task =
            json!({"get_url": {"url": url, "dest": dest, "tmp_dest": folder, "timeout": 600}});
        interrupt("node3", &folder, task, signal);
    }
}
