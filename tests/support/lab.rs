//! Guards for the real servers of `fixtures/lab`. Each script's header describes its lab.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{BINARY, Ran, project_path};

/// A running lab. It stops when it is dropped or the process ends, so tests may share one
/// through `static CLOUD: LazyLock<Lab> = LazyLock::new(Lab::openstack)`.
pub struct Lab {
    script: PathBuf,
    folder: PathBuf,
    variables: BTreeMap<String, String>,
    watcher: Child,
}

impl Lab {
    pub fn openstack() -> Self {
        Self::start("openstack", &[])
    }

    /// `options` follow `consul up DIR`, as in `&["3", "--tls"]`. ACLs are not bootstrapped.
    pub fn consul(options: &[&str]) -> Self {
        Self::start("consul", options)
    }

    /// `options` follow `ssh up DIR`. It needs root.
    pub fn ssh(options: &[&str]) -> Self {
        Self::start("ssh", options)
    }

    /// The servers that the manual's examples run on. Their `env` is for a shell to read.
    pub fn demo() -> Self {
        Self::start("demo", &[BINARY])
    }

    fn start(name: &str, options: &[&str]) -> Self {
        let script = project_path("fixtures/lab").join(name);
        let folder = tempfile::Builder::new().prefix("lab-").tempdir();
        let folder = folder.unwrap().keep();
        let watcher = Command::new("sh")
            .args([&project_path("tests/support/watch.sh"), &script, &folder])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let mut lab = Self {
            script,
            folder,
            variables: BTreeMap::new(),
            watcher,
        };
        lab.act("up", options);
        let lines = std::fs::read_to_string(lab.folder.join("env")).unwrap();
        let pairs = lines.lines().filter_map(|line| line.split_once('='));
        lab.variables = pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        lab
    }

    /// The folder with its `env`, `hosts`, keys and logs.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn variable(&self, name: &str) -> &str {
        let value = self.variables.get(name);
        value.unwrap_or_else(|| panic!("the lab has no {name}"))
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables
            .iter()
            .map(|(name, value)| (&**name, &**value))
    }

    /// The lab's script with its variables set, and no arguments yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.script);
        command.envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// The output of `SCRIPT WORDS...`, which must succeed: `cloud.ask(&["rules", "web"])`.
    #[track_caller]
    pub fn ask(&self, words: &[&str]) -> String {
        let output = self.command().args(words).output().unwrap();
        Ran::new(&output, &self.folder).succeeds().stdout
    }

    /// [`Lab::ask`] for `SCRIPT VERB DIR WORDS...`: `consul.act("show", &["policies"])`.
    #[track_caller]
    pub fn act(&self, verb: &str, words: &[&str]) -> String {
        self.ask(&[&[verb, self.folder.to_str().unwrap()], words].concat())
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // Waiting closes the watcher's stdin.
        let _ = self.watcher.wait();
    }
}

/// The folder with the real Ansible's commands, installed at first use.
pub fn ansible_folder() -> PathBuf {
    let output = Command::new(project_path("fixtures/lab/ansible")).output();
    let ran = Ran::new(&output.unwrap(), Path::new(".")).succeeds();
    ran.stdout.trim().into()
}
