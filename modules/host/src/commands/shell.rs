use std::time::Duration;

use gatewright_api::{About, CheckMode, Context, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::job;
use super::launch::{Guards, Launch, RETURNS, Streams, no_command};
use crate::step::expand::expand_or_empty;

pub(super) struct Shell;

/// Hands a command line, or several, to a shell on the host.
///
/// In check mode the task is skipped, unless `creates` or `removes` tells whether it would run.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The text for the shell.
    cmd: Option<String>,
    /// Words that are quoted and joined, in place of `cmd`.
    argv: Option<Vec<String>>,
    /// The shell to use in place of `/bin/sh`.
    executable: Option<String>,
    #[serde(flatten)]
    guards: Guards,
    #[serde(flatten)]
    streams: Streams,
}

impl Module for Shell {
    type Args = Args;

    const ABOUT: About = About {
        name: "shell",
        summary: "Run a command line in a shell",
        examples: "\
- name: Count the live members
  shell:
    cmd: set -o pipefail; consul members | grep -c alive
    executable: /bin/bash
  changed_when: false
",
        returns: RETURNS,
        check_mode: CheckMode::Partial,
        free_form: Some("cmd"),
        properties: &[Property::RunsCommand],
        ..About::BUILTIN
    };
    const STARTS: bool = true;

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        launch(args, context).await?.run(context).await
    }

    async fn start(args: Args, limit: Duration, context: &Context) -> Result<Outcome> {
        job::start(launch(args, context).await?, limit, context).await
    }
}

async fn launch(args: Args, context: &Context) -> Result<Launch> {
    let line = args.cmd.or(args.argv.map(gatewright_data::shell::join));
    let line = line
        .filter(|line| !line.trim().is_empty())
        .ok_or_else(no_command)?;
    let mut shell = expand_or_empty(&args.executable, context).await?;
    if shell.is_empty() {
        shell.push_str("/bin/sh");
    }
    let words = vec![shell, "-c".into(), line.clone()];
    Ok(Launch::new(words, line.into(), args.guards, args.streams))
}
