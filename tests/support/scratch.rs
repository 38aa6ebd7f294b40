//! A scratch folder in which the binary runs with a clean environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::{BINARY, Lab, Ran};

const PATIENCE: Duration = Duration::from_secs(240);

pub struct Scratch {
    /// Holds `work`, and beside it `home` and `tmp`.
    _root: TempDir,
    work: PathBuf,
    variables: BTreeMap<OsString, OsString>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = |name| {
            let path = root.path().canonicalize().unwrap().join(name);
            fs::create_dir(&path).unwrap();
            path
        };
        let (work, home, temporary) = (folder("work"), folder("home"), folder("tmp"));
        // An empty configuration, so that the machine's /etc/ansible/ansible.cfg is never read.
        fs::write(home.join(".ansible.cfg"), "").unwrap();
        let scratch = Self {
            _root: root,
            work,
            variables: BTreeMap::new(),
        };
        scratch
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", home)
            .env("TMPDIR", temporary)
            .env("LC_ALL", "C.UTF-8")
    }

    /// Sets a variable for every later command.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Sets all of a lab's variables.
    pub fn with(self, lab: &Lab) -> Self {
        let variables = lab.variables();
        variables.fold(self, |scratch, (name, value)| scratch.env(name, value))
    }

    /// The folder that commands run in.
    pub fn folder(&self) -> &Path {
        &self.work
    }

    pub fn home(&self) -> PathBuf {
        self.work.with_file_name("home")
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.work.join(relative)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn write_executable(&self, relative: &str, content: &str) -> &Self {
        self.write(relative, content);
        fs::set_permissions(self.path(relative), Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Any program, set to run here with nothing on stdin.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.work).stdin(Stdio::null());
        command.env_clear().envs(&self.variables);
        command
    }

    /// gatewright, for a test that needs to spawn it or to change how it starts.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(words);
        command
    }

    /// Runs gatewright to its end.
    pub fn run(&self, words: &[&str]) -> Ran {
        self.finish(self.command(words), "")
    }

    /// [`Scratch::run`] with the words of `line`, split as a shell would.
    pub fn run_line(&self, line: &str) -> Ran {
        let words = gatewright_data::shell::split(line).unwrap();
        self.run(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Writes `play.yml` and runs it with further flags, such as `-i hosts --check`.
    pub fn play(&self, playbook: &str, flags: &str) -> Ran {
        self.write("play.yml", playbook)
            .run_line(&format!("play play.yml {flags}"))
    }

    /// Runs a command from [`Scratch::command`] or [`Scratch::program`], with `input` on stdin.
    pub fn finish(&self, command: Command, input: impl Into<Vec<u8>>) -> Ran {
        let mut command = assert_cmd::Command::from_std(command);
        let output = command.write_stdin(input).timeout(PATIENCE).output();
        Ran::new(&output.unwrap(), &self.work)
    }
}
