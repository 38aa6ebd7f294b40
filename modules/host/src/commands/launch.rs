//! Runs one command behind its guards, and turns its ending into a task's result.

use gatewright_api::host::{Output, Script};
use gatewright_api::{Context, Failure, Outcome, Result, Status};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::clock::clock;
use crate::step::expand::expand_or_empty;
use crate::step::flag;

pub(super) const EXECUTE: &str = concat!(include_str!("guards.sh"), include_str!("execute.sh"));

pub(super) const RETURNS: &[(&str, &str)] = &[
    ("cmd", "The command that was run."),
    ("rc", "Its exit code."),
    ("stdout", "Its output; `stdout_lines` has it as a list."),
    ("stderr", "Its errors; `stderr_lines` has them as a list."),
    ("start", "When it started."),
    ("end", "When it ended."),
    ("delta", "How long it took."),
];

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Guards {
    /// The folder to run in.
    chdir: Option<String>,
    /// A path or glob. If it matches something, nothing is run.
    creates: Option<String>,
    /// A path or glob. If it matches nothing, nothing is run.
    removes: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Streams {
    /// Text for the command's standard input.
    stdin: Option<String>,
    /// End `stdin` with a newline.
    #[schemars(extend("default" = true))]
    stdin_add_newline: bool,
    /// Drop the newlines at the end of `stdout` and `stderr`.
    #[schemars(extend("default" = true))]
    strip_empty_ends: bool,
}

/// The first line that a guarded step prints.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum GuardResult {
    Ran,
    Created,
    Removed,
    Predicted,
    NoFolder,
    NoProgram,
    NotExecutable,
    NoRoom,
}

impl GuardResult {
    /// Takes the verdict off the front of the output.
    pub(super) fn take(output: &mut Output) -> Result<Self> {
        let end = output.stdout.iter().position(|byte| *byte == b'\n');
        let rest = output.stdout.split_off(end.map_or(0, |end| end + 1));
        Ok(match &*std::mem::replace(&mut output.stdout, rest) {
            b"ran\n" => Self::Ran,
            b"created\n" => Self::Created,
            b"removed\n" => Self::Removed,
            b"predicted\n" => Self::Predicted,
            b"no-folder\n" => Self::NoFolder,
            b"no-program\n" => Self::NoProgram,
            b"not-executable\n" => Self::NotExecutable,
            b"no-room\n" => Self::NoRoom,
            _ => return Err(crate::step::refusal(output, "starting the command")),
        })
    }
}

impl Guards {
    /// The arguments of guards.sh.
    pub(super) async fn arguments(&self, context: &Context) -> Result<[String; 4]> {
        Ok([
            expand_or_empty(&self.chdir, context).await?,
            expand_or_empty(&self.creates, context).await?,
            expand_or_empty(&self.removes, context).await?,
            flag(context.is_check()).to_owned(),
        ])
    }

    /// Whether check mode can tell if the command would run.
    pub(super) fn can_predict(&self) -> bool {
        let mut paths = self.creates.iter().chain(&self.removes);
        paths.any(|path| !path.is_empty())
    }

    /// The path that held the command back, and what it does.
    pub(super) fn blocking_path(&self, verdict: GuardResult) -> (&str, &'static str) {
        match verdict {
            GuardResult::Created => (self.creates.as_deref().unwrap_or_default(), "exists"),
            _ => (
                self.removes.as_deref().unwrap_or_default(),
                "does not exist",
            ),
        }
    }

    pub(super) fn no_folder(&self) -> Failure {
        let folder = self.chdir.as_deref().unwrap_or_default();
        Failure::new(format!("unable to change directory to {folder}"))
            .remedy("create the folder first, or give the task's user the right to enter it")
            .parameter("chdir")
    }
}

pub(super) struct Launch {
    pub(super) words: Vec<String>,
    pub(super) input: Option<String>,
    pub(super) report: Report,
}

/// What it takes to report on a command once it has ended. A background job keeps it in its file.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    cmd: Json,
    guards: Guards,
    strip_empty_ends: bool,
}

impl Launch {
    /// `cmd` is the command as the result shows it.
    pub(super) fn new(words: Vec<String>, cmd: Json, guards: Guards, streams: Streams) -> Self {
        let end = if streams.stdin_add_newline { "\n" } else { "" };
        let stdin = streams.stdin.filter(|text| !text.is_empty());
        Self {
            words,
            input: stdin.map(|text| text + end),
            report: Report {
                cmd,
                guards,
                strip_empty_ends: streams.strip_empty_ends,
            },
        }
    }

    /// The arguments of [`EXECUTE`].
    pub(super) async fn arguments(&self, context: &Context) -> Result<Vec<String>> {
        if self.words.iter().any(|word| word.contains('\0')) {
            return Err(Failure::new("a command cannot hold a NUL character")
                .remedy("pass such data through `stdin`"));
        }
        let guards = self.report.guards.arguments(context).await?;
        Ok([&guards[..], &self.words].concat())
    }

    pub(super) async fn run(self, context: &Context) -> Result<Outcome> {
        let guards = &self.report.guards;
        if context.is_check() && !guards.can_predict() && guards.chdir.is_none() {
            return Ok(self.report.predicted());
        }
        let arguments = self.arguments(context).await?;
        let (start, input) = (Timestamp::now(), self.input.unwrap_or_default());
        if guards.chdir.is_none()
            && !guards.can_predict()
            && let Some(output) = context
                .host
                .try_program(&self.words, input.as_bytes())
                .await
        {
            return self.report.ran(&output?, (start, Timestamp::now()));
        }
        let mut script = Script::new(EXECUTE).args(arguments);
        if !input.is_empty() {
            script = script.input(input);
        }
        let output = context.host.command(script).await?;
        self.report
            .conclude(output, (start, Timestamp::now()), context)
    }
}

impl Report {
    pub(super) fn conclude(
        &self,
        mut output: Output,
        times: (Timestamp, Timestamp),
        context: &Context,
    ) -> Result<Outcome> {
        match GuardResult::take(&mut output)? {
            GuardResult::Ran => self.ran(&output, times),
            GuardResult::Predicted => Ok(self.predicted()),
            verdict @ (GuardResult::Created | GuardResult::Removed) => {
                let (path, does) = self.guards.blocking_path(verdict);
                let did = if context.is_check() { "Would" } else { "Did" };
                Ok(self.not_run().with_all(json!({
                    "stdout": format!("skipped, since {path} {does}"),
                    "msg": format!("{did} not run command since '{path}' {does}"),
                })))
            }
            GuardResult::NoFolder => {
                let failure = self.guards.no_folder().with("rc", Json::Null);
                Err(failure.after(self.not_run()))
            }
            GuardResult::NotExecutable => Err(self.cannot_start(13, "Permission denied")),
            GuardResult::NoProgram | GuardResult::NoRoom => {
                Err(self.cannot_start(2, "No such file or directory"))
            }
        }
    }

    fn ran(&self, output: &Output, (start, end): (Timestamp, Timestamp)) -> Result<Outcome> {
        let outcome = self.not_run().with_all(json!({
            "stdout": self.text(&output.stdout),
            "stderr": self.text(&output.stderr),
            "start": clock(start),
            "end": clock(end),
            "delta": delta(start, end),
        }));
        by_exit_code(outcome, output.code)
    }

    fn not_run(&self) -> Outcome {
        Outcome::ok().with_all(json!({
            "cmd": self.cmd, "rc": 0, "stdout": "", "stderr": "",
            "start": null, "end": null, "delta": null, "msg": "",
        }))
    }

    fn predicted(&self) -> Outcome {
        let mut outcome = self.not_run();
        outcome.status = if self.guards.can_predict() {
            Status::Changed
        } else {
            Status::Skipped
        };
        outcome.with("msg", "Command would have run if not in check mode")
    }

    /// `errno` is what Ansible gives as `rc`.
    fn cannot_start(&self, errno: i32, cause: &str) -> Failure {
        let program = self.cmd[0]
            .as_str()
            .map_or_else(|| "the shell".to_owned(), |name| format!("`{name}`"));
        Failure::new(format!("cannot run {program}: {cause}"))
            .remedy("install it on the host, or give its full path; shell syntax needs `shell`")
            .with("rc", errno)
            .after(self.not_run())
    }

    fn text(&self, bytes: &[u8]) -> String {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        if self.strip_empty_ends {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
        text
    }
}

/// A command that ran has changed something, for all we know, and has failed unless it says 0.
pub(super) fn by_exit_code(mut outcome: Outcome, code: i32) -> Result<Outcome> {
    outcome.status = Status::Changed;
    outcome = outcome.with("rc", code);
    if code == 0 {
        return Ok(outcome);
    }
    outcome.fields.shift_remove("msg");
    Err(Failure::new("non-zero return code").after(outcome))
}

/// The result of `raw` and `script`, which keep the output whole.
pub(super) fn verbatim(output: &Output) -> Result<Outcome> {
    let outcome = Outcome::ok()
        .with("stdout", output.stdout_text())
        .with("stderr", output.stderr_text());
    by_exit_code(outcome, output.code)
}

fn delta(start: Timestamp, end: Timestamp) -> String {
    let taken = end.duration_since(start).unsigned_abs();
    let seconds = taken.as_secs();
    let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
    let micros = taken.subsec_micros();
    format!("{hours}:{minutes:02}:{:02}.{micros:06}", seconds % 60)
}

pub(super) fn no_command() -> Failure {
    Failure::new("no command given")
        .remedy("write it after the module's name, or as `cmd`")
        .with("rc", 256)
}
