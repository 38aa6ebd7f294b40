//! Prompts the user on the terminal.

use std::io::{self, BufRead, Read, Write};

use super::text::escape_controls;

const MAX_ANSWER_BYTES: u64 = 64 << 10;

/// Whether this process may use the terminal on `stream`: a background job would be stopped.
pub(super) fn is_foreground(stream: impl std::os::fd::AsFd) -> bool {
    rustix::termios::tcgetpgrp(stream).is_ok_and(|group| group == rustix::process::getpgrp())
}

pub(super) fn ask(prompt: &str, echo: bool) -> Option<String> {
    let prompt = escape_controls(prompt);
    if !echo {
        return rpassword::prompt_password(prompt).ok();
    }
    // stdout and stderr may be going to a log.
    let mut terminal = std::fs::File::options().write(true).open("/dev/tty").ok()?;
    terminal.write_all(prompt.as_bytes()).ok()?;
    let mut answer = String::new();
    let mut input = io::stdin().lock().take(MAX_ANSWER_BYTES);
    let length = input.read_line(&mut answer).ok()?;
    (length > 0).then(|| answer.trim_end_matches(['\r', '\n']).to_owned())
}
