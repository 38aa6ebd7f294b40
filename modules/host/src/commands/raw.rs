use gatewright_api::host::Script;
use gatewright_api::{About, CheckMode, Context, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::launch::verbatim;

pub(super) struct Raw;

/// Runs a command line as `ssh HOST COMMAND` would, and returns its output untrimmed.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The text for the shell.
    cmd: String,
    /// The shell to use. Without it: the login's over SSH, and `/bin/sh` locally or with `become`.
    executable: Option<String>,
}

impl Module for Raw {
    type Args = Args;

    const ABOUT: About = About {
        name: "raw",
        summary: "Run a command line in the login's shell",
        examples: "\
- name: Read the kernel's version
  raw: uname -r
  changed_when: false
",
        returns: &[
            ("rc", "The exit code."),
            ("stdout", "The output."),
            ("stderr", "The errors."),
        ],
        check_mode: CheckMode::Skips,
        free_form: Some("cmd"),
        properties: &[Property::RunsCommand],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let host = &context.host;
        let script = match args.executable.filter(|shell| !shell.is_empty()) {
            Some(shell) => Script::program([shell.as_str(), "-c"]),
            None if host.is_local() || host.is_escalated() => Script::program(["/bin/sh", "-c"]),
            None => Script::new(r#"exec "${SHELL:-/bin/sh}" -c "$1""#),
        };
        verbatim(&host.command(script.arg(args.cmd)).await?)
    }
}
