//! Removes a temporary folder on the controller, even if gatewright is killed.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// A process that removes `folder` when its input closes, which happens however we end. Before
/// that, it ends the processes whose IDs are in the folder's files with `pid_ending`.
pub fn cleanup_command(folder: &Path, pid_ending: Option<&str>) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", include_str!("cleanup.sh"), "gatewright-cleanup"])
        .arg(folder)
        .args(pid_ending)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // In a process group of its own, it survives a signal to ours.
        .process_group(0);
    command
}
