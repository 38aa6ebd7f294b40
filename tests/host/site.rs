//! A scratch folder from which playbooks reach the lab's nodes as root.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::support::{Lab, Ran, Scratch, project_path};

static LAB: LazyLock<Lab> = LazyLock::new(|| Lab::ssh(&[]));

/// A node with GNU's utilities and one with busybox alone. Tests share them, each in its folder.
pub(crate) const BOTH_KINDS: [&str; 2] = ["node3", "minimal"];

pub(crate) fn site() -> Scratch {
    let scratch = Scratch::new();
    let inventory = std::fs::read_to_string(LAB.variable("SSH_LAB_HOSTS")).unwrap();
    // ssh finds the user's own files through passwd, whatever HOME is; `-F` keeps them out.
    let configuration = scratch.path("ssh_config");
    let options = "-o ControlMaster=auto -o ControlPersist=20";
    scratch
        .write("hosts", inventory.replace("=deploy", "=root"))
        .write("ssh_config", "KexAlgorithms curve25519-sha256\n");
    let arguments = format!("-F {} {options}", configuration.display());
    scratch.env("ANSIBLE_SSH_ARGS", arguments)
}

pub(crate) fn sudo_password() -> &'static str {
    LAB.variable("SUDO_PASSWORD")
}

pub(crate) fn playbook(name: &str) -> String {
    let path = project_path("tests/host/playbooks").join(name);
    path.to_str().unwrap().to_owned()
}

pub(crate) fn play_of(tasks: &Json) -> String {
    json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]).to_string()
}

pub(crate) fn play(site: &Scratch, node: &str, tasks: &Json) -> Ran {
    site.play(&play_of(tasks), &format!("-i hosts -l {node}"))
}

/// Where the controller sees a path of a node.
pub(crate) fn path_on(node: &str, path: &str) -> PathBuf {
    let jail = if node == "minimal" { "/jail" } else { "" };
    LAB.folder().join(format!("{node}/fs{jail}{path}"))
}

/// Each name, kind, mode, owner, link and checksum under a node's folder.
pub(crate) fn listing(node: &str, folder: &str) -> String {
    let scratch = Scratch::new();
    let mut command = scratch.program("sh");
    command.arg(project_path("tests/host/list.sh"));
    command.arg(path_on(node, folder));
    scratch.finish(command, "").succeeds().stdout
}
