//! What `play` and `run` share: the flags of a run, its start and its end.

use std::process::ExitCode;
use std::sync::Arc;

use gatewright_api::{Run, Secrets};

use super::options::PasswordOptions;
use super::output::OutputOptions;
use super::workspace::WorkspaceOptions;
use crate::config::Settings;
use crate::playbook::Playbook;
use crate::report::{Layout, Reports};
use crate::runner::events::{Event, Reporter};
use crate::runner::{Exit, Halt, Options, Runner, Workspace};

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

    /// Forget the cached facts of every host first
    #[arg(long)]
    flush_cache: bool,

    #[command(flatten)]
    workspace: WorkspaceOptions,

    #[command(flatten)]
    passwords: PasswordOptions,

    #[command(flatten)]
    output: OutputOptions,
}

pub(super) struct Session<'a> {
    options: &'a SessionOptions,
    reports: Arc<Reports>,
    secrets: Secrets,
}

impl SessionOptions {
    /// Opens the reports and the workspace, runs `work`, and reports whatever stops it.
    pub(super) fn conduct(
        &self,
        layout: Layout,
        adjust: impl FnOnce(&mut Settings),
        work: impl FnOnce(&Session<'_>, Workspace) -> Result<Exit, Halt>,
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
        let session = Session {
            options: self,
            reports,
            secrets,
        };
        let exit = session
            .open(settings)
            .and_then(|workspace| work(&session, workspace));
        let exit = exit.unwrap_or_else(|Halt { error, exit }| {
            session.reports.report(Event::Fatal(error));
            exit
        });
        match (session.reports.finish(), exit) {
            (Ok(()), exit) => ExitCode::from(exit as u8),
            (Err(error), Exit::Success) => super::fail(&error, Exit::Error as u8),
            (Err(error), exit) => super::fail(&error, exit as u8),
        }
    }
}

impl Session<'_> {
    fn open(&self, mut settings: Settings) -> Result<Workspace, Halt> {
        let options = self.options;
        options.passwords.apply(&mut settings, &self.secrets)?;
        let reports = Arc::clone(&self.reports);
        let warn = move |warning| reports.report(Event::Warning(warning));
        let workspace = options
            .workspace
            .open(settings, options.check, &self.secrets, warn)?;
        if options.flush_cache {
            let inventory = workspace.store.inventory();
            let mut hosts = inventory
                .hosts()
                .iter()
                .copied()
                .chain(inventory.find("localhost"));
            hosts.try_for_each(|host| workspace.store.clear_facts(host))?;
        }
        Ok(workspace)
    }

    pub(super) fn run(
        &self,
        workspace: Workspace,
        playbooks: &[Playbook],
        start_at_task: Option<String>,
    ) -> Result<Exit, Halt> {
        let options = Options {
            check: self.options.check,
            fail_on_change: self.options.fail_on_change,
            start_at_task,
        };
        let runner = Runner::new(
            workspace,
            options,
            Run::new(self.secrets.clone()),
            self.reports.clone(),
        );
        let runtime = super::runtime()?;
        let exit = runtime.block_on(runner.run(playbooks));
        // A prompt or a lookup that an interrupt overtook must not hold up the exit.
        runtime.shutdown_background();
        Ok(exit)
    }
}
