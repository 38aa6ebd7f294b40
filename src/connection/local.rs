//! Channels on the controller.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use gatewright_api::{Failure, Result};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use tokio::net::unix::pipe;

use super::channel::{Channel, Pipes, Purpose, Token, last_lines};
use super::process::{self, Supervisor};
use super::stream::Stream;

pub(super) const SHELL: &str = "/bin/sh";

pub(super) async fn open(
    folder: Option<&Path>,
    purpose: &Purpose,
    supervisor: &Supervisor,
) -> Result<Channel> {
    let cannot_start = |error: io::Error| Failure::new(format!("cannot start {SHELL}: {error}"));
    let token = Token::new();
    let (mut command, terminal_pipes) = if purpose.needs_terminal {
        let mut command = super::helper::in_new_session(SHELL)?;
        let pipes = attach_terminal(&mut command).map_err(cannot_start)?;
        (command, Some(pipes))
    } else {
        (process::piped(SHELL), None)
    };
    command.args(["-c", &purpose.starter(&token)]);
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    let mut child = command.spawn().map_err(cannot_start)?;
    // It holds the terminal's other end, whose closing is how we learn that the shell has ended.
    drop(command);

    let mut channel = Channel {
        pipes: terminal_pipes.map_or_else(|| Pipes::of(&mut child), Ok)?,
        process: Arc::new(supervisor.adopt(child, ())),
        is_terminal: purpose.needs_terminal,
        is_remote: false,
        slot: None,
    };
    if channel.begin(&token, &purpose.opening).await.is_none() {
        let said = last_lines(channel.remaining_output().await.lines());
        return Err(Failure::new(format!("{SHELL} ended at once: {said}")));
    }
    Ok(channel)
}

fn attach_terminal(command: &mut tokio::process::Command) -> io::Result<Pipes> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC)?;
    rustix::fs::fcntl_setfl(&ours, OFlags::NONBLOCK)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs: OwnedFd = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    command
        .stdin(theirs.try_clone()?)
        .stdout(theirs.try_clone()?)
        .stderr(theirs);
    Ok(Pipes {
        input: Box::new(pipe::Sender::from_owned_fd_unchecked(ours.try_clone()?)?),
        output: Stream::new(Box::new(pipe::Receiver::from_owned_fd_unchecked(ours)?)),
        errors: Stream::empty(),
    })
}
