//! A user's command on the controller, as a child of our own.
//!
//! Here we see the command end, so it needs neither a lasting shell nor that shell's relays. The
//! benchmark's start-up row depends on this.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use gatewright_api::host::{Environment, Input, Output, Script};
use gatewright_api::{Failure, Result};
use gatewright_data::shell::quote_bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};

use super::buffer::{OutputBuffer, output_failure};
use super::helper;
use super::local::SHELL;
use super::process::{self, Supervised, Supervisor};
use super::shell::{self, Frame};

/// The step travels in this variable, since any user may read an argument list.
const STEP_VARIABLE: &str = "GATEWRIGHT_STEP";
/// Linux takes 128 KiB in one variable.
const LONGEST_STEP: usize = 100 * 1024;
/// A command that ends sooner is not worth the process that would stop it after our death.
const UNWATCHED_TIME: Duration = Duration::from_millis(20);
const CHUNK: usize = 64 * 1024;

pub(super) struct LocalCommand<'a> {
    command: Command,
    input: &'a [u8],
}

pub(super) struct Started<'a> {
    child: Child,
    input: &'a [u8],
}

impl<'a> LocalCommand<'a> {
    /// `None` for a step that only a lasting shell can take.
    pub(super) fn new(script: &'a Script, environment: &Environment) -> Option<Self> {
        let input = match &script.input {
            Input::None => &[][..],
            Input::Bytes(bytes) => bytes,
            Input::Stream { .. } => return None,
        };
        let setup = shell::setup(environment, Frame::Relayed);
        let body = [shell::FINALLY, script.text].concat();
        let mut text =
            format!("unset {STEP_VARIABLE};{setup} gw_step() {{\n{body}\n}}; gw_step").into_bytes();
        for argument in &script.arguments {
            text.push(b' ');
            text.extend_from_slice(&quote_bytes(argument));
        }
        if text.len() > LONGEST_STEP {
            return None;
        }
        let mut command = process::piped(SHELL);
        command
            .args(["-c", &format!(r#"eval "${STEP_VARIABLE}""#)])
            .env(STEP_VARIABLE, OsStr::from_bytes(&text));
        Some(Self { command, input })
    }

    /// `None` under a terminal, where a helper starts the program and hides whether it could.
    pub(super) fn program(words: &[String], input: &'a [u8]) -> Option<Self> {
        let (program, arguments) = words.split_first().filter(|_| !helper::has_terminal())?;
        let mut command = process::piped(program);
        command.args(arguments);
        Some(Self { command, input })
    }

    pub(super) fn start(self, folder: Option<&Path>) -> Result<Started<'a>> {
        let Self { mut command, input } = self;
        if input.is_empty() {
            command.stdin(Stdio::null());
        }
        if let Some(folder) = folder {
            // As a shell would set it.
            let real = folder.canonicalize().ok();
            command.current_dir(folder).envs(real.map(|it| ("PWD", it)));
        }
        let cannot_start = |error| Failure::new(format!("cannot start the command: {error}"));
        let child = command.spawn().map_err(cannot_start)?;
        Ok(Started { child, input })
    }
}

impl Started<'_> {
    pub(super) async fn finish(self, supervisor: &Supervisor) -> Result<Output> {
        let Self { mut child, input } = self;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let mut watch = KillGuard {
            supervisor,
            running: child.id(),
            watcher: None,
        };
        let process = supervisor.adopt(child, ());

        let ending = async {
            let streams = tokio::try_join!(collect(stdout, &process), collect(stderr, &process));
            let (stdout, stderr) = streams.map_err(|error| output_failure(&error))?;
            let code = process.exit_code().await;
            Ok::<_, Failure>(Output {
                code,
                stdout,
                stderr,
            })
        };
        let beside = async {
            tokio::join!(feed(stdin, input), watch.start_soon());
            std::future::pending().await
        };
        let output = tokio::select! {
            output = ending => output?,
            never = beside => never,
        };
        watch.dismiss().await;
        Ok(output)
    }
}

async fn feed(stdin: Option<ChildStdin>, input: &[u8]) {
    if let Some(mut stdin) = stdin {
        let _left_unread = stdin.write_all(input).await;
    }
}

/// What a pipe carries until the command ends. A child that it leaves behind loses its reader.
async fn collect(
    pipe: Option<impl AsyncRead + AsFd + Unpin>,
    process: &Supervised,
) -> io::Result<Vec<u8>> {
    let (mut kept, mut chunk) = (OutputBuffer::default(), Vec::with_capacity(CHUNK));
    let Some(mut pipe) = pipe else {
        return Ok(Vec::new());
    };
    loop {
        chunk.clear();
        tokio::select! {
            biased;
            _ = process.exit_code() => break,
            count = pipe.read_buf(&mut chunk) => if count? == 0 { return Ok(kept.0) },
        }
        kept.add(&chunk)?;
    }
    let waiting = rustix::io::ioctl_fionread(&pipe)?;
    pipe.take(waiting).read_to_end(&mut chunk).await?;
    kept.add(&chunk)?;
    Ok(kept.0)
}

/// Stops a command and its descendants when this is dropped, or when gatewright is killed.
struct KillGuard<'a> {
    supervisor: &'a Supervisor,
    running: Option<u32>,
    /// The input of a shell that stops the command unless it gets a line.
    watcher: Option<(ChildStdin, Supervised)>,
}

impl KillGuard<'_> {
    async fn start_soon(&mut self) {
        tokio::time::sleep(UNWATCHED_TIME).await;
        self.start();
    }

    fn start(&mut self) -> Option<()> {
        let pid = self.running.take()?;
        tokio::runtime::Handle::try_current().ok()?;
        let mut watcher = Command::new(SHELL)
            .args([
                "-c",
                r#"TMOUT=0 read -r _ || eval "$3""#,
                "gatewright-watch",
            ])
            .args([&pid.to_string(), "itself", shell::STOP])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .ok()?;
        self.watcher = Some((watcher.stdin.take()?, self.supervisor.adopt(watcher, ())));
        Some(())
    }

    async fn dismiss(mut self) {
        self.running = None;
        if let Some((input, _)) = &mut self.watcher {
            let _gone = input.write_all(b"\n").await;
        }
    }
}

impl Drop for KillGuard<'_> {
    fn drop(&mut self) {
        self.start();
    }
}
