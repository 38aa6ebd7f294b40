//! A scratch folder whose inventory points into the lab.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::support::eventually;
use crate::support::{Lab, Ran, Scratch};

pub(crate) static LAB: LazyLock<Lab> = LazyLock::new(|| Lab::ssh(&[]));

pub(crate) struct Site {
    pub(crate) scratch: Scratch,
}

impl Site {
    /// `hosts` maps each name to its variables.
    pub(crate) fn new(hosts: Json) -> Self {
        Self::in_lab(&LAB, hosts)
    }

    pub(crate) fn in_lab(lab: &Lab, hosts: Json) -> Self {
        let scratch = Scratch::new();
        // ssh finds the user's own files through passwd, whatever HOME is; `-F` keeps them out.
        let configuration = [
            &format!(
                "UserKnownHostsFile {}",
                scratch.path("known_hosts").display()
            ),
            "GlobalKnownHostsFile /dev/null",
            &format!("IdentityFile {}", lab.variable("STRANGER_KEY")),
            "KexAlgorithms curve25519-sha256\n",
        ];
        let shared = json!({
            "ansible_host": "127.0.0.1",
            "ansible_ssh_args": format!("-F {}", scratch.path("ssh_config").display()),
        });
        let inventory = json!({"all": {"hosts": hosts, "vars": shared}});
        scratch
            .write("known_hosts", read(lab.variable("KNOWN_HOSTS")))
            .write("ssh_config", configuration.join("\n"))
            .write("hosts.yml", inventory.to_string());
        Self { scratch }
    }

    pub(crate) fn append(&self, file: &str, text: &str) {
        self.scratch.write(file, self.scratch.read(file) + text);
    }

    pub(crate) fn write_play(&self, tasks: Json) {
        let play = json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]);
        self.scratch.write("play.yml", play.to_string());
    }

    pub(crate) fn play(&self, tasks: Json, flags: &str) -> Ran {
        self.write_play(tasks);
        let line = format!("play -i hosts.yml play.yml {flags}");
        self.scratch.run_line(&line)
    }

    /// The command lines of the processes that a run in this folder started and that still exist.
    pub(crate) fn processes(&self) -> Vec<String> {
        let own = format!("TMPDIR={}\0", self.temporary_folder().display());
        let text = |path: PathBuf| {
            String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
        };
        let all = std::fs::read_dir("/proc").unwrap().flatten();
        all.filter(|process| text(process.path().join("environ")).contains(&own))
            .map(|process| text(process.path().join("cmdline")).replace('\0', " "))
            .collect()
    }

    pub(crate) fn temporary_folder(&self) -> PathBuf {
        self.scratch.folder().with_file_name("tmp")
    }

    #[track_caller]
    pub(crate) fn assert_nothing_is_left(&self) {
        eventually("every process has ended", || self.processes().is_empty());
        let files: Vec<_> = std::fs::read_dir(self.temporary_folder())
            .unwrap()
            .collect();
        assert!(files.is_empty(), "{files:?}");
    }
}

/// The variables of a login with the usual key.
pub(crate) fn login(node: &str, user: &str) -> Json {
    json!({
        "ansible_port": port(node),
        "ansible_user": user,
        "ansible_private_key_file": LAB.variable("TARGET_KEY"),
    })
}

pub(crate) fn with(mut variables: Json, more: Json) -> Json {
    let more = more.as_object().unwrap().clone();
    variables.as_object_mut().unwrap().extend(more);
    variables
}

pub(crate) fn port(node: &str) -> &'static str {
    LAB.variable(&format!("{}_PORT", node.to_uppercase()))
}

/// Runs a shell command on a node, as root and without SSH.
#[track_caller]
pub(crate) fn on(node: &str, command: &str) -> String {
    LAB.act("on", &[node, "sh", "-c", command])
}

/// Where the controller sees a node's file.
pub(crate) fn file_of(node: &str, path: &str) -> PathBuf {
    LAB.folder().join(format!("{node}/fs{path}"))
}

pub(crate) fn read(path: impl Into<PathBuf>) -> String {
    std::fs::read_to_string(path.into()).unwrap()
}

/// A task that fails unless `command` prints `expected`.
pub(crate) fn prints(command: &str, expected: &str) -> Json {
    json!({
        "shell": command,
        "vars": {"expected": expected},
        "register": "said",
        "failed_when": "said.stdout != expected",
    })
}
