//! The change control flags, and their work before and after a run or a one-shot command.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PathBufValueParser, TypedValueParser};
use gatewright_api::record::{Meaning, Record, SavedPlan};
use gatewright_api::table::{aligned, printable};
use gatewright_api::{Failure, Result, Secrets, private_file};
use gatewright_data::{Error, text};

use super::output::writable;
use super::registry::kinds;
use crate::changes::{DIFFERS, Hold, Purpose, Start, Summary, Tracker, UndoRun};
use crate::files;
use crate::runner::Exit;
use crate::runner::events::{Event, Reporter};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Change control")]
pub(super) struct ControlOptions {
    /// With --check, save the OpenStack and Consul changes for review
    #[arg(id = "--save-plan", long = "save-plan", value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    save_plan: Option<PathBuf>,

    /// Make the changes of this saved plan, or else none and exit with 5
    #[arg(
        id = "--plan",
        long = "plan",
        value_name = "FILE",
        conflicts_with = "--save-plan"
    )]
    plan: Option<PathBuf>,

    /// With --check, exit with 3 if any access would be opened or granted
    #[arg(id = "--fail-on-new-access", long = "fail-on-new-access")]
    fail_on_new_access: bool,

    /// Keep the journal of changes here too
    #[arg(id = "--journal", long = "journal", value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    journal: Option<PathBuf>,
}

/// An `--own` scope: a part of a cloud that the playbook manages completely.
#[derive(Debug, Clone)]
pub(super) struct Owned {
    suite: String,
    scope: String,
}

impl std::str::FromStr for Owned {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (suite, scope) = text.split_once(':').unwrap_or((text, ""));
        match (suite, scope.is_empty()) {
            ("openstack", false) | ("consul", true) => Ok(Self {
                suite: suite.to_owned(),
                scope: scope.to_owned(),
            }),
            _ => Err("write `openstack:PROJECT` or `consul`"),
        }
    }
}

/// One of the passes of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// The silent check before a run with `--plan`.
    Precheck,
    Check,
    Real,
}

#[derive(Default)]
pub(super) struct Control {
    options: ControlOptions,
    plan: Option<SavedPlan>,
    is_check: bool,
    /// The command line, such as `play site.yml`.
    pub(super) command: String,
    pub(super) shows_diff: bool,
    pub(super) owned: Vec<Owned>,
    /// Whether unmanaged objects in `owned` make the exit code 3.
    pub(super) fails_on_change: bool,
    pub(super) undoes: Option<Arc<UndoRun>>,
}

impl ControlOptions {
    pub(super) fn with_journal(journal: Option<PathBuf>) -> Self {
        Self {
            journal,
            ..Self::default()
        }
    }

    pub(super) fn open(&self, command: String, is_check: bool) -> Result<Control, Error> {
        let for_checks = [
            ("--save-plan", self.save_plan.is_some()),
            ("--fail-on-new-access", self.fail_on_new_access),
        ];
        if let Some((flag, _)) = for_checks
            .iter()
            .find(|(_, is_given)| *is_given && !is_check)
        {
            return Err(Error::new(format!(
                "{flag} is for a check, and this run would make its changes"
            ))
            .remedy("add --check"));
        }
        Ok(Control {
            options: self.clone(),
            plan: self.plan.as_deref().map(read_plan).transpose()?,
            is_check,
            command,
            ..Control::default()
        })
    }
}

pub(super) fn read_plan(path: &Path) -> Result<SavedPlan, Error> {
    let text = text::decode(&files::read(path)?, path)?;
    let plan = SavedPlan::from_text(&text, &path.display().to_string());
    plan.map_err(|failure| failure.error().clone())
}

impl Control {
    /// Each pass runs only if the previous one succeeded.
    pub(super) fn passes(&self) -> &'static [Pass] {
        match (self.is_check, &self.plan) {
            (true, _) => &[Pass::Check],
            (false, Some(_)) => &[Pass::Precheck, Pass::Real],
            (false, None) => &[Pass::Real],
        }
    }

    fn summarises(&self, pass: Pass) -> bool {
        let ControlOptions {
            save_plan,
            fail_on_new_access,
            ..
        } = &self.options;
        pass == Pass::Check && (self.shows_diff || save_plan.is_some() || *fail_on_new_access)
    }

    /// Whether this pass must record the changes that it would make.
    pub(super) fn records_planned_changes(&self, pass: Pass) -> bool {
        self.summarises(pass) || !self.owned.is_empty() || self.plan.is_some() && pass != Pass::Real
    }

    pub(super) fn tracker(
        &self,
        pass: Pass,
        secrets: &Secrets,
        reporter: Option<Arc<dyn Reporter>>,
    ) -> Result<Arc<Tracker>> {
        let hold = self.plan.as_ref().map(|plan| Hold::new(plan, kinds()));
        let purpose = Purpose {
            command: self.command.clone(),
            journal: self.options.journal.clone(),
            undoes: self.undoes.clone().filter(|_| pass == Pass::Real),
            hold: hold.transpose()?,
            is_precheck: pass == Pass::Precheck,
            keeps_connections: self.records_planned_changes(pass),
        };
        Ok(Tracker::new(purpose, secrets, reporter))
    }

    /// Fails if a real run departed from its plan, even if the task's failure was ignored.
    pub(super) fn require_plan_held(
        &self,
        pass: Pass,
        tracker: &Tracker,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        let unplanned = tracker.unplanned();
        if pass != Pass::Real || unplanned.is_empty() {
            return Ok(());
        }
        report_difference(unplanned, Vec::new(), reporter);
        Err(differs(
            "the cloud changed during the run, which made no change from there on",
        ))
    }

    /// Runs after a successful pass, while its connections are still open.
    pub(super) async fn conclude(
        &self,
        pass: Pass,
        tracker: &Tracker,
        not_covered: Vec<String>,
        reporter: &dyn Reporter,
    ) -> Result<()> {
        if let Some(plan) = self.plan.as_ref().filter(|_| pass != Pass::Real) {
            let (unplanned, missing) = (tracker.unplanned(), tracker.missing(&plan.servers).await?);
            if !unplanned.is_empty() || !missing.is_empty() {
                report_difference(unplanned, missing, reporter);
                return Err(differs(
                    "the run would not do what its plan says, so nothing was written",
                ));
            }
        }
        let mut summary = Summary::default();
        if self.summarises(pass) {
            let is_saved = self.options.save_plan.is_some();
            let start = if is_saved {
                Start::AtReview
            } else {
                Start::Now
            };
            summary = tracker.summary(start).await?;
            summary.plan.not_covered = not_covered;
        }
        if let Some(plan) = self.plan.as_ref().filter(|_| pass != Pass::Real) {
            let meaning = if self.summarises(pass) {
                summary.plan.meaning.clone()
            } else {
                tracker.meaning(Start::Now).await?
            };
            let unreviewed = tracker.unreviewed(&meaning, &plan.meaning).await?;
            if !unreviewed.is_empty() {
                report_access(&unreviewed, reporter);
                return Err(differs(
                    "the plan's changes would now give other access, so nothing was written",
                ));
            }
        }
        for Owned { suite, scope } in self.owned.iter().filter(|_| pass != Pass::Precheck) {
            summary
                .unmanaged
                .extend(tracker.unmanaged(suite, scope).await?);
        }
        let destination = self.options.save_plan.as_ref();
        if summary.has_changes() || !summary.unmanaged.is_empty() || destination.is_some() {
            reporter.report(Event::Changes {
                lines: summary.closing(),
                fields: summary.json(),
            });
        }
        if let Some(path) = destination {
            let saved = private_file::write(path, summary.plan.to_text().as_bytes());
            saved.map_err(|error| files::unwritable(path, &error))?;
        }
        let new_access = summary.plan.meaning.beyond(&Meaning::default());
        if self.options.fail_on_new_access && !new_access.is_empty() {
            let failure =
                Failure::new("the changes open or grant access, or cannot be shown not to");
            return Err(failure.exit_code(Exit::Changed as u8));
        }
        if self.fails_on_change && !summary.unmanaged.is_empty() {
            return Err(Failure::new("there are objects that no task names")
                .remedy("add a task for each, with `state: absent` if it is to go")
                .exit_code(Exit::Changed as u8));
        }
        Ok(())
    }
}

fn report_access(unreviewed: &Meaning, reporter: &dyn Reporter) {
    let Meaning {
        access, unknown, ..
    } = unreviewed;
    let mut lines = vec!["In the run, and not in the plan:".to_owned()];
    lines.extend(aligned(access.iter().map(|it| it.row())));
    lines.extend(
        unknown
            .iter()
            .map(|it| format!("unknown: {}", printable(it))),
    );
    let fields =
        serde_json::json!({ "unplanned": [], "missing": [], "access": access, "unknown": unknown });
    reporter.report(Event::Changes { lines, fields });
}

fn differs(message: &str) -> Failure {
    let failure = Failure::new(message).exit_code(DIFFERS);
    failure.remedy("make a new plan with --check --save-plan, and have it reviewed")
}

fn report_difference(unplanned: Vec<Record>, missing: Vec<Record>, reporter: &dyn Reporter) {
    let (unplanned, missing) = (Summary::of_records(unplanned), Summary::of_records(missing));
    let mut lines = Vec::new();
    for (heading, summary) in [
        ("In the run, and not in the plan:", &unplanned),
        ("In the plan, and not in the run:", &missing),
    ] {
        if summary.has_changes() {
            lines.push(heading.to_owned());
            lines.extend(summary.details(kinds()));
        }
    }
    let fields = serde_json::json!({ "unplanned": unplanned.json()["changes"], "missing": missing.json()["changes"] });
    reporter.report(Event::Changes { lines, fields });
}
