use std::time::Duration;

use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Property, Result};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;

use super::job;
use super::launch::{Guards, Launch, RETURNS, Streams, no_command};
use crate::step::expand::expand;

pub(super) struct Command;

/// Runs a program with no shell in between, so `|`, `>` and `*` are plain arguments.
///
/// In check mode the task is skipped, unless `creates` or `removes` tells whether it would run.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The command line. It is split into words at spaces, as far as quotes allow.
    cmd: Option<String>,
    /// The program and its arguments as a list, in place of `cmd`.
    argv: Option<Vec<String>>,
    /// Replace `$NAME` and a leading `~` in each argument with the host's values.
    #[schemars(extend("default" = true))]
    expand_argument_vars: bool,
    /// Has no effect but a warning; `shell` is the module that takes one.
    executable: Option<String>,
    #[serde(flatten)]
    guards: Guards,
    #[serde(flatten)]
    streams: Streams,
}

impl Module for Command {
    type Args = Args;

    const ABOUT: About = About {
        name: "command",
        summary: "Run a program",
        examples: "\
- name: Make the gossip key once
  command:
    cmd: consul tls ca create
    chdir: /etc/consul.d
    creates: consul-agent-ca.pem
",
        returns: RETURNS,
        check_mode: CheckMode::Partial,
        free_form: Some("cmd"),
        properties: &[Property::RunsCommand],
        ..About::BUILTIN
    };
    const STARTS: bool = true;

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let names_a_shell = args.executable.is_some();
        let outcome = launch(args, context).await?.run(context).await?;
        Ok(if names_a_shell {
            outcome.warn("`command` does not use `executable`; the `shell` module does")
        } else {
            outcome
        })
    }

    async fn start(args: Args, limit: Duration, context: &Context) -> Result<Outcome> {
        job::start(launch(args, context).await?, limit, context).await
    }
}

async fn launch(args: Args, context: &Context) -> Result<Launch> {
    let line = args.cmd.filter(|line| !line.trim().is_empty());
    let written = match (line, args.argv.filter(|argv| !argv.is_empty())) {
        (Some(line), None) => {
            shell::split(&line).map_err(|error| Failure::from(error).parameter("cmd"))?
        }
        (None, Some(argv)) => argv,
        (None, None) => return Err(no_command()),
        (Some(_), Some(_)) => return Err(crate::exclusive("argv", "cmd")),
    };
    let mut words = written.clone();
    if args.expand_argument_vars {
        for word in &mut words {
            *word = expand(word, context).await?;
        }
    }
    Ok(Launch::new(
        words,
        written.into(),
        args.guards,
        args.streams,
    ))
}
