use std::path::Path;

use gatewright_api::host::{Reader, Script};
use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;

use super::launch::{GuardResult, Guards, no_command, verbatim};

const UPLOAD_AND_RUN: &str = concat!(include_str!("guards.sh"), include_str!("script.sh"));

pub(super) struct RunScript;

/// Sends a file from the controller to the host, runs it there and removes it.
///
/// In check mode the task is skipped, unless `creates` or `removes` tells whether it would run.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file, looked for in `files/`, and its arguments, which the host's shell reads.
    cmd: String,
    /// The program that runs the file, in place of its `#!` line.
    executable: Option<String>,
    /// Open the file first if it is in a vault.
    #[schemars(extend("default" = true))]
    decrypt: bool,
    #[serde(flatten)]
    guards: Guards,
}

impl Module for RunScript {
    type Args = Args;

    const ABOUT: About = About {
        name: "script",
        summary: "Run a script from the controller on the host",
        examples: "\
- name: Prepare the data disk once
  script:
    cmd: prepare-disk.sh /dev/vdb
    creates: /var/lib/consul
",
        returns: &[
            ("rc", "The script's exit code."),
            ("stdout", "Its output."),
            ("stderr", "Its errors."),
        ],
        check_mode: CheckMode::Partial,
        free_form: Some("cmd"),
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (name, arguments) = first_word(args.cmd.trim())?;
        let path = context.files.find("files", &name)?;
        let guards = &args.guards;
        if context.is_check() && !guards.can_predict() {
            return Ok(Outcome::skipped(
                "check mode needs `creates` or `removes` to predict a script",
            ));
        }
        let (size, content) = open(&path, args.decrypt, context).await?;
        let executable = args.executable.unwrap_or_default();
        let script = Script::new(UPLOAD_AND_RUN)
            .args(guards.arguments(context).await?)
            .arg(path.file_name().unwrap_or_default().as_encoded_bytes())
            .arg(format!(r#"{executable} "$0"{arguments}"#))
            .arg(size.to_string())
            .stream(size, content);
        let mut output = context.host.command(script).await?;
        match GuardResult::take(&mut output)? {
            GuardResult::Ran => verbatim(&output),
            GuardResult::Predicted => Ok(Outcome::changed()),
            verdict @ (GuardResult::Created | GuardResult::Removed) => {
                let (path, does) = guards.blocking_path(verdict);
                Ok(Outcome::skipped(format!("{path} {does}")))
            }
            GuardResult::NoFolder => Err(guards.no_folder()),
            _ => Err(Failure::new(format!("cannot store {name} on the host"))
                .remedy("set TMPDIR to a folder with room, from which programs may run")),
        }
    }
}

/// The first word, unquoted, and the rest of the line as it is written.
fn first_word(line: &str) -> Result<(String, &str)> {
    let spaces = line.match_indices([' ', '\t', '\n']).map(|(at, _)| at);
    for end in spaces {
        let (first, rest) = line.split_at(end);
        if let Some(word) = shell::split(first).ok().and_then(|mut words| words.pop()) {
            return Ok((word, rest));
        }
    }
    Ok((shell::split(line)?.pop().ok_or_else(no_command)?, ""))
}

async fn open(path: &Path, decrypt: bool, context: &Context) -> Result<(u64, Reader)> {
    if decrypt && let Some(plain) = context.files.decrypted(path)? {
        return Ok((plain.len() as u64, Box::new(std::io::Cursor::new(plain))));
    }
    let unreadable = |error| Failure::new(format!("cannot read {}: {error}", path.display()));
    let file = tokio::fs::File::open(path).await.map_err(unreadable)?;
    let metadata = file.metadata().await.map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(unreadable(std::io::Error::other("it is not a file")));
    }
    Ok((metadata.len(), Box::new(file)))
}
