//! Runs one command, under change control, and prints its answer.

use std::process::ExitCode;
use std::sync::Arc;

use gatewright_api::{Caller, Context, Mode, Outcome, Result, Secrets};
use parking_lot::Mutex;

use super::FAILED;
use crate::cli::control::{Control, Pass};
use crate::cli::direct::Call;
use crate::config::Settings;
use crate::report::{Answer, Format, Layout, Options, Reports};
use crate::runner::events::{Event, Reporter};

#[derive(clap::Args)]
pub(in crate::cli) struct Switches {
    /// Say what would change, and change nothing
    #[arg(short = 'C', id = "--check", long = "check")]
    pub(in crate::cli) check: bool,

    /// Show each change
    #[arg(short = 'D', id = "--diff", long = "diff")]
    diff: bool,

    /// Print the result as JSON
    #[arg(id = "--json", long = "json")]
    json: bool,

    /// Print passwords and tokens, unmasked
    #[arg(id = "--show-secrets", long = "show-secrets")]
    show_secrets: bool,

    /// With -vvv, show each request's method, path, status and time
    #[arg(short = 'v', id = "--verbose", long = "verbose", action = clap::ArgAction::Count)]
    verbosity: u8,
}

/// Buffers the summary of changes until the result has been printed.
#[derive(Default)]
struct ChangeSummary(Mutex<Vec<Event>>);

impl Reporter for ChangeSummary {
    fn report(&self, event: Event) {
        self.0.lock().push(event);
    }

    fn ask(&self, _: &str, _: bool) -> Option<String> {
        None
    }
}

pub(in crate::cli) fn execute(
    switches: &Switches,
    mut control: Control,
    only_reads: bool,
    work: impl AsyncFn(&Context) -> Result<Outcome>,
) -> ExitCode {
    let secrets = Secrets::default();
    let options = Options {
        layout: Layout::OneShot,
        format: if switches.json {
            Format::Json
        } else {
            Format::Console
        },
        show_secrets: switches.show_secrets,
        verbosity: switches.verbosity,
        ..Options::default()
    };
    let reports = Reports::new(options, &Settings::default(), secrets.clone());
    control.shows_diff = switches.diff;
    let change_summary = ChangeSummary::default();
    let run = |pass| {
        let tracker = control.tracker(pass, &secrets, Some(reports.clone()))?;
        let call = Call {
            mode: match pass {
                Pass::Real => Mode::Apply,
                _ if control.records_planned_changes(pass) => Mode::CheckRun,
                _ => Mode::CheckTask,
            },
            tracker: Arc::clone(&tracker),
            shows_diff: switches.diff,
            secrets: secrets.clone(),
            reporter: Some(reports.clone()),
            caller: Caller::Command,
            keeps_result: switches.show_secrets,
        };
        call.run(async |context| {
            let result = work(context).await;
            let held = control.require_plan_held(pass, &tracker, &change_summary);
            let outcome = result.and_then(|outcome| held.map(|()| outcome))?;
            match control
                .conclude(pass, &tracker, Vec::new(), &change_summary)
                .await
            {
                Err(failure) if pass == Pass::Precheck => Err(failure),
                Err(failure) => Err(failure.after(outcome)),
                Ok(()) => Ok(outcome),
            }
        })
    };
    let mut result = Ok(Outcome::ok());
    for &pass in control.passes() {
        result = result.and_then(|_| run(pass));
    }
    let events = change_summary.0.into_inner();
    reports.answer(&Answer {
        result: &result,
        only_reads,
        is_check: switches.check,
        shows_diff: switches.diff,
        change_summary: &events,
    });
    match (reports.finish(), result) {
        (Err(error), _) => crate::cli::fail(&error, FAILED),
        (Ok(()), Err(failure)) => ExitCode::from(failure.code().unwrap_or(FAILED)),
        (Ok(()), Ok(_)) => ExitCode::SUCCESS,
    }
}
