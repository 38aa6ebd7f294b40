//! Finds the user's ansible-core, and the Python that it is installed in.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gatewright_data::Error;
use serde::Deserialize;

use crate::config::Settings;
use crate::files;

const MIN_VERSION: (u32, u32) = (2, 15);

pub(super) struct Ansible {
    pub(super) python: PathBuf,
    /// That Python's `sys.path`, whose entries may hold collections.
    pub(super) path: Vec<PathBuf>,
    /// The folder of the `ansible` package.
    pub(super) package: PathBuf,
    pub(super) version: String,
    /// The 19 of 2.19.
    pub(super) minor: u32,
}

/// What `locate.py` prints.
#[derive(Deserialize)]
struct Located {
    python: PathBuf,
    path: Vec<PathBuf>,
    init: PathBuf,
}

/// A script on `PATH`. This excludes the gatewright binary installed under Ansible's name.
pub(super) struct Script {
    pub(super) path: PathBuf,
    /// The words of its `#!` line.
    interpreter: Vec<String>,
}

pub(super) fn scripts_named(name: &str) -> impl Iterator<Item = Script> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = std::env::split_paths(&search).collect();
    folders.into_iter().filter_map(move |folder| {
        let path = folder.join(name);
        let mut start = Vec::new();
        let file = File::open(&path).ok()?;
        file.take(512).read_to_end(&mut start).ok()?;
        let start = String::from_utf8_lossy(&start);
        let line = start.strip_prefix("#!")?.lines().next()?;
        let interpreter = line.split_whitespace().map(str::to_owned).collect();
        Some(Script { path, interpreter })
    })
}

impl Script {
    fn is_python(&self) -> bool {
        let is_python = |word: &String| {
            word.rsplit('/')
                .next()
                .is_some_and(|it| it.contains("python"))
        };
        self.interpreter.iter().any(is_python)
    }

    fn locate(&self) -> Result<Located, String> {
        let program = include_str!("python/locate.py");
        let printed = match self.interpreter.split_first() {
            Some((python, options)) if self.is_python() => {
                output_of(Command::new(python).args(options).args(["-c", program]))?
            }
            _ => {
                let report = output_of(Command::new(&self.path).arg("--version"))?;
                let ask = |python| output_of(Command::new(python).args(["-c", program]));
                match read_version_report(&report) {
                    Some((python, folder)) => {
                        output_of(Command::new(python).args(["-c", program]).arg(folder))?
                    }
                    // A wrapper of gatewright has taken the name. Ansible may still be installed.
                    None if report.contains("(gatewright ") => ask("python3")
                        .or_else(|_| ask("python"))
                        .map_err(|_| "it runs gatewright, and no Python on PATH has Ansible")?,
                    None => return Err("its `--version` names no Python".to_owned()),
                }
            }
        };
        let last_line = printed.lines().last().unwrap_or_default();
        serde_json::from_str(last_line).map_err(|error| error.to_string())
    }
}

/// The Python, and the folder that holds `ansible`, behind a shell wrapper such as pyenv's.
fn read_version_report(report: &str) -> Option<(&str, &Path)> {
    let value_of = |key: &str| {
        report
            .lines()
            .find_map(|line| line.trim().strip_prefix(key))
    };
    let (_, python) = value_of("python version = ")?.rsplit_once(" (")?;
    let package = Path::new(value_of("ansible python module location = ")?);
    Some((python.strip_suffix(')')?, package.parent()?))
}

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output
        .map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let stderr_text = String::from_utf8_lossy(&output.stderr);
    Err(stderr_text
        .trim()
        .lines()
        .last()
        .unwrap_or("it failed")
        .to_owned())
}

impl Ansible {
    pub(super) fn find() -> Result<Self, Error> {
        let mut first_error = None;
        for script in scripts_named("ansible-playbook") {
            match script.locate().and_then(Self::read) {
                Ok(ansible) => return Ok(ansible),
                Err(cause) => {
                    let path = script.path.display();
                    first_error
                        .get_or_insert(format!("the ansible-core of {path} is unusable: {cause}"));
                }
            }
        }
        Err(first_error.map_or_else(not_installed, |error| {
            Error::new(error).remedy("reinstall ansible-core, or put another one first on PATH")
        }))
    }

    fn read(located: Located) -> Result<Self, String> {
        let package = located.init.parent().unwrap_or(&located.init).to_owned();
        let release = files::read(&package.join("release.py")).map_err(|error| error.message)?;
        let release = String::from_utf8_lossy(&release);
        let line = release.lines().find(|line| line.starts_with("__version__"));
        let version = line.and_then(|line| line.split(['\'', '"']).nth(1));
        let version = version.ok_or("its release.py has no version")?.to_owned();
        let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
        let (major, minor) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        if (major, minor) < MIN_VERSION {
            return Err(format!(
                "{version} is older than {}.{}",
                MIN_VERSION.0, MIN_VERSION.1
            ));
        }
        Ok(Self {
            python: located.python,
            path: located.path,
            package,
            version,
            minor,
        })
    }

    /// The oldest Python 3 that its modules, and our launcher, run on: 8 for 3.8.
    pub(super) fn oldest_host_python(&self) -> u32 {
        match self.minor {
            ..=16 => 6,
            17 => 7,
            18 | 19 => 8,
            _ => 9,
        }
    }
}

pub(super) fn not_installed() -> Error {
    Error::new("no ansible-core is on PATH")
        .remedy("install it (`pipx install ansible-core`), so that `ansible-playbook` is on PATH")
}

pub(super) fn check_enabled(settings: &Settings) -> Result<(), Error> {
    if settings.python.is_enabled {
        return Ok(());
    }
    Err(Error::new("Python content is turned off")
        .remedy("remove `python = false` from [gatewright] in ansible.cfg, and unset ANSIBLE_GATEWRIGHT_PYTHON"))
}

/// Prefixes the error about a missing Ansible with what needs it.
pub(super) fn needed_for(what: std::fmt::Arguments<'_>, cause: Error) -> Error {
    Error {
        message: format!("{what} is written in Python, but {}", cause.message),
        ..cause
    }
}

/// The `ansible_playbook_python` variable, read from a `#!` line without starting a process.
pub(crate) fn playbook_python() -> &'static str {
    static PYTHON: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let script = scripts_named("ansible-playbook").next();
        let first_word = script.and_then(|script| script.interpreter.into_iter().next());
        let python = first_word.filter(|word| word.contains("python"));
        python.unwrap_or_else(|| "python3".to_owned())
    });
    &PYTHON
}
