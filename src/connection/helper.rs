//! The hidden roles in which gatewright starts itself.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use gatewright_api::{Failure, Result};
use tokio::process::Command;

use super::ssh::credentials;

/// Runs a program in a session of its own.
const NEW_SESSION: &str = "--internal-new-session";

/// Set where the running program is known to answer to these roles.
static ANSWERS: OnceLock<()> = OnceLock::new();

/// Plays a hidden role if the program was started for one.
pub(crate) fn run_helper() -> Option<ExitCode> {
    ANSWERS.get_or_init(|| ());
    let mut words = std::env::args_os();
    let (program, first) = (words.next()?, words.next()?);
    if Path::new(&program).ends_with(credentials::ASKPASS) {
        return Some(credentials::answer(&first.to_string_lossy()));
    }
    (first == NEW_SESSION).then(|| run_in_new_session(words))
}

fn run_in_new_session(mut words: impl Iterator<Item = OsString>) -> ExitCode {
    use std::io::{IsTerminal, Write};
    let _already_a_leader = rustix::process::setsid();
    if std::io::stdin().is_terminal() {
        let _taken = rustix::process::ioctl_tiocsctty(std::io::stdin());
    }
    let program = words.next().unwrap_or_default();
    let error = std::process::Command::new(&program).args(words).exec();
    let _closed = writeln!(std::io::stderr(), "{}: {error}", program.display());
    ExitCode::from(127)
}

pub(super) fn own_program() -> Result<PathBuf> {
    let unknown = |cause: &dyn std::fmt::Display| {
        Failure::new(format!("cannot find gatewright's own program: {cause}"))
    };
    ANSWERS
        .get()
        .ok_or_else(|| unknown(&"another is running"))?;
    std::env::current_exe().map_err(|error| unknown(&error))
}

/// A command in a session of its own. A terminal on its input becomes that session's.
pub(super) fn in_new_session(program: &str) -> Result<Command> {
    let mut command = Command::new(own_program()?);
    command.args([NEW_SESSION, program]);
    Ok(command)
}

pub(super) fn has_terminal() -> bool {
    static HAS_TERMINAL: OnceLock<bool> = OnceLock::new();
    *HAS_TERMINAL.get_or_init(|| std::fs::File::open(Path::new("/dev/tty")).is_ok())
}

/// A command that Ctrl-C does not reach, so that the run decides what to stop.
pub(super) fn detached(program: &str) -> Command {
    // In a background group, a program that prompts would be stopped for ever. With no terminal
    // at all it fails and says why.
    if has_terminal()
        && let Ok(command) = in_new_session(program)
    {
        return command;
    }
    let mut command = Command::new(program);
    command.process_group(0);
    command
}
