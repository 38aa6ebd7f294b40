//! What `play` and `run` share: the flags of a run, its start and its end.

use std::process::ExitCode;
use std::sync::Arc;

use gatewright_api::{Failure, Run, Secrets};
use gatewright_data::Error;

use super::control::{Control, ControlOptions, Owned, Pass};
use super::coverage::Coverage;
use super::options::PasswordOptions;
use super::output::OutputOptions;
use super::workspace::WorkspaceOptions;
use crate::config::Settings;
use crate::inventory::Shard;
use crate::playbook::Playbook;
use crate::report::{Layout, Reports};
use crate::runner::events::{Event, Reporter};
use crate::runner::{Exit, FatalError, Options, Runner, Workspace};

#[derive(Debug, clap::Args)]
pub(super) struct SessionOptions {
    /// Change nothing, and say what would change
    #[arg(short = 'C', long)]
    check: bool,

    /// Show what changes
    #[arg(short = 'D', long)]
    diff: bool,

    /// Exit with 3 if anything changed or, with --check, would change
    #[arg(long)]
    fail_on_change: bool,

    /// How many hosts to work on at once [default: 50]
    #[arg(short, long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    forks: Option<u32>,

    /// Run on the Kth of N even shares of the hosts, for parallel jobs
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,

    /// Forget the cached facts of every host first
    #[arg(long)]
    flush_cache: bool,

    #[command(flatten)]
    workspace: WorkspaceOptions,

    #[command(flatten)]
    passwords: PasswordOptions,

    #[command(flatten)]
    output: OutputOptions,

    #[command(flatten)]
    control: ControlOptions,
}

pub(super) struct Session<'a> {
    options: &'a SessionOptions,
    reports: Arc<Reports>,
    secrets: Secrets,
    control: &'a Control,
    pass: Pass,
}

impl SessionOptions {
    /// Opens the reports and the workspace, runs `work`, and reports whatever stops it.
    pub(super) fn execute(
        &self,
        layout: Layout,
        (command, owned): (String, &[Owned]),
        adjust: impl FnOnce(&mut Settings),
        work: impl Fn(&Session<'_>, Workspace) -> Result<Exit, FatalError>,
    ) -> ExitCode {
        let mut settings = match Settings::load() {
            Ok(settings) => settings,
            Err(error) => return super::fail(&error, Exit::Error as u8),
        };
        settings.diff_always |= self.diff;
        settings.verbosity = settings.verbosity.max(self.output.verbose);
        settings.forks = self.forks.map_or(settings.forks, |forks| forks as usize);
        adjust(&mut settings);
        let secrets = Secrets::default();
        let reports = self.output.reports(layout, &settings, secrets.clone());
        let exit = self
            .control(command, owned, &settings)
            .map_err(FatalError::from);
        let exit =
            exit.and_then(|control| self.run_passes(&control, settings, &reports, &secrets, work));
        let exit = exit.unwrap_or_else(|FatalError { error, exit }| {
            reports.report(Event::Fatal(error));
            exit
        });
        match (reports.finish(), exit) {
            (Ok(()), exit) => ExitCode::from(exit as u8),
            (Err(error), Exit::Success) => super::fail(&error, Exit::Error as u8),
            (Err(error), exit) => super::fail(&error, exit as u8),
        }
    }

    fn control(
        &self,
        command: String,
        owned: &[Owned],
        settings: &Settings,
    ) -> Result<Control, Error> {
        let has_tags =
            settings.tags_run.iter().any(|tag| tag != "all") || !settings.tags_skip.is_empty();
        if !owned.is_empty() && (has_tags || self.workspace.is_limited() || self.shard.is_some()) {
            return Err(Error::new(
                "--own needs the whole playbook, and tags, a limit or a shard run only part of it",
            )
            .remedy("leave out --own, or --tags, --skip-tags, --limit and --shard"));
        }
        let mut control = self.control.open(command, self.check)?;
        control.shows_diff = settings.diff_always;
        control.owned = owned.to_vec();
        control.fails_on_change = self.fail_on_change;
        Ok(control)
    }

    /// Each pass has a workspace of its own: a check leaves facts, variables and hosts behind.
    fn run_passes(
        &self,
        control: &Control,
        mut settings: Settings,
        reports: &Arc<Reports>,
        secrets: &Secrets,
        work: impl Fn(&Session<'_>, Workspace) -> Result<Exit, FatalError>,
    ) -> Result<Exit, FatalError> {
        self.passwords.apply(&mut settings, secrets)?;
        let reporter = Arc::clone(reports);
        let warn = move |warning| reporter.report(Event::Warning(warning));
        let files = self.workspace.files(&settings, secrets, warn.clone())?;
        for &pass in control.passes() {
            let (files, is_check) = (Arc::clone(&files), pass != Pass::Real);
            let workspace =
                self.workspace
                    .open_with(files, settings.clone(), is_check, warn.clone())?;
            if let Some(shard) = self.shard {
                workspace
                    .store
                    .change_inventory(|inventory| inventory.set_shard(shard))?;
            }
            let session = Session {
                options: self,
                reports: Arc::clone(reports),
                secrets: secrets.clone(),
                control,
                pass,
            };
            session.flush_cache(&workspace)?;
            match work(&session, workspace)? {
                Exit::Success => {}
                exit => return Ok(exit),
            }
        }
        Ok(Exit::Success)
    }
}

impl Session<'_> {
    fn flush_cache(&self, workspace: &Workspace) -> Result<(), Error> {
        if self.options.flush_cache {
            let inventory = workspace.store.inventory();
            let mut hosts = inventory
                .hosts()
                .iter()
                .copied()
                .chain(inventory.find("localhost"));
            hosts.try_for_each(|host| workspace.store.clear_facts(host))?;
        }
        Ok(())
    }

    pub(super) fn run(
        &self,
        workspace: Workspace,
        playbooks: &[Playbook],
        start_at_task: Option<String>,
    ) -> Result<Exit, FatalError> {
        let (control, pass) = (self.control, self.pass);
        let options = Options {
            check: pass != Pass::Real,
            fail_on_change: self.options.fail_on_change && pass != Pass::Precheck,
            start_at_task,
        };
        let coverage = Coverage::new(self.reports.clone(), pass == Pass::Precheck);
        let reporter: Arc<dyn Reporter> = if control.records_planned_changes(pass) {
            coverage.clone()
        } else {
            self.reports.clone()
        };
        let tracker = control
            .tracker(pass, &self.secrets, Some(self.reports.clone()))
            .map_err(to_fatal)?;
        let run = Run::new(self.secrets.clone()).with_journal(tracker.clone());
        let runner = Runner::new(workspace, options, run, reporter);
        let conclude = async |exit| {
            control
                .require_plan_held(pass, &tracker, &*self.reports)
                .map_err(to_fatal)?;
            if matches!(exit, Exit::Success | Exit::Changed) {
                let concluded =
                    control.conclude(pass, &tracker, coverage.not_covered(), &*self.reports);
                concluded.await.map_err(to_fatal)?;
            } else if pass == Pass::Precheck {
                let error = Error::new("the check before the run failed, so nothing was written");
                return Err(FatalError {
                    error: error.remedy("run it with --check to see why"),
                    exit,
                });
            }
            Ok(exit)
        };
        let runtime = super::runtime()?;
        let exit = runtime.block_on(runner.run(playbooks, conclude));
        tracker.finish(matches!(exit, Exit::Success | Exit::Changed));
        // An interrupted prompt or lookup must not delay the exit.
        runtime.shutdown_background();
        Ok(exit)
    }
}

fn to_fatal(failure: Failure) -> FatalError {
    let mut exits = [Exit::Changed, Exit::Differs].into_iter();
    let exit = exits.find(|exit| failure.code() == Some(*exit as u8));
    FatalError {
        error: failure.error().clone(),
        exit: exit.unwrap_or(Exit::Error),
    }
}
