//! `gatewright undo`: reverts a run's changes to OpenStack and Consul.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use gatewright_api::store::{Reconciler, Server, is_same_server};
use gatewright_api::table::counted;
use gatewright_api::{Context, Diff, Failure, Outcome, Result};
use gatewright_data::{Error, Value};

use super::control::ControlOptions;
use super::oneshot::{Switches, execute};
use super::registry::{kinds, suites};
use crate::changes::journal::{Journaled, lock};
use crate::changes::{DIFFERS, Summary, UndoRun, Undoing, history};
use crate::files;

const FAILED: u8 = 2;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run that `history` lists, or a journal's file. Left out, it is the last run
    #[arg(value_name = "RUN")]
    run: Option<PathBuf>,

    /// Go on although some of it cannot be brought back
    #[arg(long)]
    partial: bool,

    /// The cloud of clouds.yaml to work through, in place of the one that the run used
    #[arg(long, value_name = "NAME")]
    cloud: Option<String>,

    /// Keep the journal of the undo here too
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,

    #[command(flatten)]
    switches: Switches,
}

struct Target {
    path: PathBuf,
    journal: Journaled,
    run: Arc<UndoRun>,
}

pub(super) fn main(args: Args) -> ExitCode {
    let opened = Target::find(args.run.as_ref()).and_then(|target| {
        let options = ControlOptions::with_journal(args.journal.clone());
        let mut control = options.open(
            format!("undo {}", history::run_name(&target.path)),
            args.switches.check,
        )?;
        control.undoes = Some(Arc::clone(&target.run));
        Ok((target, control))
    });
    match opened {
        Ok((target, control)) => execute(&args.switches, control, false, async |context| {
            target.undo(&args, context).await
        }),
        Err(error) => super::fail(&error, FAILED),
    }
}

impl Target {
    fn find(given: Option<&PathBuf>) -> Result<Self, Error> {
        let last = last_run();
        let unfinished = last.as_ref().ok().and_then(|last| {
            let (path, journal) = last.as_ref()?;
            let undone = journal
                .header
                .undoes
                .clone()
                .filter(|_| journal.succeeded != Some(true))?;
            Some((path.clone(), undone))
        });
        let path = match (given, &unfinished) {
            (Some(given), _) => history::find(given)?,
            (None, Some((_, undone))) => undone.clone(),
            (None, None) => last?.map(|(path, _)| path).ok_or_else(|| {
                Error::new("no run has changed a cloud")
                    .remedy("name a journal's file, or set XDG_STATE_HOME as the run had it")
            })?,
        };
        let file = std::fs::File::open(&path).map_err(|error| files::unreadable(&path, &error))?;
        lock(&file, &path)?;
        let absolute =
            std::path::absolute(&path).map_err(|error| files::unreadable(&path, &error))?;
        let resumes = unfinished.filter(|(_, undone)| *undone == absolute);
        Ok(Self {
            journal: Journaled::read(&path)?,
            run: Arc::new(UndoRun::new(absolute, resumes.map(|(own, _)| own))),
            path,
        })
    }

    async fn undo(&self, args: &Args, context: &Context) -> Result<Outcome> {
        let undoing = Undoing::new(&self.journal, kinds(), &self.run)?;
        let connections = self.connect(args, context).await?;
        let mut outcome = Outcome::ok();
        let losses = undoing.losses(&connections).await?;
        outcome
            .warnings
            .extend(losses.iter().map(|loss| format!("cannot undo {loss}")));
        if !losses.is_empty() && !args.partial {
            let failure = Failure::new(format!(
                "{} cannot be undone, so nothing was written",
                counted(losses.len(), "change")
            ));
            return Err(failure
                .remedy("add --partial to undo the rest")
                .after(outcome));
        }
        let checked = undoing.run(&Reconciler::dry_run(&connections), false).await;
        let undone = if context.is_check() {
            checked?
        } else {
            checked.map_err(|failure| failure.during("nothing was written"))?;
            let undone = undoing.run(&connections, args.partial).await;
            undone.map_err(|failure| failure.after(outcome.clone()))?
        };
        let name = history::run_name(&self.path);
        if undone.is_empty() {
            return Ok(outcome.summary(format!("nothing is left to undo of {name}")));
        }
        let (count, command) = (
            counted(undone.len(), "change"),
            &self.journal.header.command,
        );
        let lines = Summary::of_records(undone).details(kinds());
        outcome.status = gatewright_api::Status::Changed;
        let outcome = outcome.diff(Diff::Lines {
            subject: String::new(),
            lines,
        });
        Ok(outcome.summary(format!("undo of {name} ({command}), {count}")))
    }

    /// A connection for each server and login of the run.
    async fn connect(&self, args: &Args, context: &Context) -> Result<Vec<Reconciler>> {
        let mut connections = Vec::new();
        for Server {
            suite,
            identity,
            arguments,
        } in &self.journal.servers
        {
            let mut arguments = arguments.clone();
            if let Some(cloud) = args.cloud.as_ref().filter(|_| suite == "openstack") {
                arguments.insert("cloud".to_owned(), cloud.as_str().into());
            }
            let arguments = Value::from(serde_json::Value::from(arguments));
            let connect = suites()
                .into_iter()
                .find(|it| it.name == suite)
                .map(|it| it.connect);
            let connect =
                connect.ok_or_else(|| Failure::new(format!("this gatewright has no `{suite}`")))?;
            let at = connect(&arguments.as_map().cloned().unwrap_or_default(), context).await?;
            let found = at.identity().await?;
            if !is_same_server(&found, identity) {
                let message = format!(
                    "the journal is for another server: {suite} at {identity}, not at {found}"
                );
                let remedy = "give the credentials and the address of that one";
                return Err(Failure::new(message).remedy(remedy).exit_code(DIFFERS));
            }
            connections.push(at);
        }
        Ok(connections)
    }
}

/// The newest journal that has a change. An unreadable one is an error, not skipped.
fn last_run() -> Result<Option<(PathBuf, Journaled)>, Error> {
    for path in history::journals()? {
        // The run may have been killed before it wrote the first line.
        if path.metadata().is_ok_and(|about| about.len() == 0) {
            continue;
        }
        let journal = Journaled::read(&path)?;
        if journal.changes().next().is_some() {
            return Ok(Some((path, journal)));
        }
    }
    Ok(None)
}
