//! Runs the user's inventory scripts and password scripts.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use gatewright_data::Error;

const TIME_LIMIT: Duration = Duration::from_secs(600);
const EXIT_POLL: Duration = Duration::from_millis(1);

/// Whether a file can be run. Some file systems mark every file executable, so its header is
/// checked too.
pub fn is_program(path: &Path) -> bool {
    let is_executable =
        |about: std::fs::Metadata| about.is_file() && about.permissions().mode() & 0o111 != 0;
    let mut start = [0; 4];
    path.metadata().is_ok_and(is_executable)
        && std::fs::File::open(path)
            .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
            .is_ok()
        && matches!(&start, [b'#', b'!', ..] | b"\x7fELF" | b"\xcf\xfa\xed\xfe")
}

/// Runs a program and returns its stdout. It inherits stdin and stderr, for prompts and errors.
pub fn output_of(path: &Path, arguments: &[&str]) -> Result<Vec<u8>, Error> {
    let failure = |cause: String| {
        Error::new(format!("the script {} failed: {cause}", path.display()))
            .remedy("run it by hand to see why")
    };
    let mut command = Command::new(path);
    let started = command.args(arguments).stdout(Stdio::piped()).spawn();
    let mut child = started.map_err(|error| {
        failure(error.to_string())
            .remedy("check that its `#!` line names an installed program, and ends in LF, not CRLF")
    })?;
    match finish(&mut child) {
        Ok((status, output)) if status.success() => Ok(output),
        Ok((status, _)) => Err(failure(status.to_string())),
        Err(error) => {
            let _ = child.kill().and_then(|()| child.wait());
            Err(failure(error.to_string()))
        }
    }
}

fn finish(child: &mut Child) -> io::Result<(ExitStatus, Vec<u8>)> {
    let started = Instant::now();
    let too_slow = || {
        let seconds = TIME_LIMIT.as_secs();
        io::Error::other(format!("it ran past the limit of {seconds} s"))
    };
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(super::read_all(stdout)))?;
    let output = receiver
        .recv_timeout(TIME_LIMIT)
        .map_err(|_| too_slow())??;
    while started.elapsed() < TIME_LIMIT {
        if let Some(status) = child.try_wait()? {
            return Ok((status, output));
        }
        thread::sleep(EXIT_POLL);
    }
    Err(too_slow())
}
