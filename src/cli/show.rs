//! `gatewright show` and `gatewright history`: saved plans, and the journals of past runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gatewright_api::table::aligned;
use gatewright_data::Error;
use serde_json::{Value as Json, json};

use super::control::read_plan;
use super::registry::kinds;
use crate::changes::journal::Journaled;
use crate::changes::{Summary, history};
use crate::files;

const FAILED: u8 = 2;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A plan, a journal, or a run that `history` lists
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// How to print it
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

pub(super) fn main(args: Args) -> ExitCode {
    let summary = match read(&args.file) {
        Ok(summary) => summary,
        Err(error) => return super::fail(&error, FAILED),
    };
    super::print(match if args.json { Format::Json } else { args.format } {
        Format::Text => summary.text(kinds()),
        Format::Markdown => summary.markdown(kinds()),
        Format::Json => format!("{:#}\n", summary.json()),
    })
}

fn read(given: &Path) -> Result<Summary, Error> {
    let path = history::find(given)?;
    let content = files::read(&path)?;
    if Journaled::is_journal(&content) {
        return Ok(Summary::of_journal(&Journaled::parse(&content, &path)?));
    }
    read_plan(&path).map(Summary::of_plan)
}

#[derive(Debug, clap::Args)]
pub(super) struct HistoryArgs {
    /// How many runs to list
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 20)]
    limit: usize,

    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn list_runs(args: HistoryArgs) -> ExitCode {
    let paths = match history::journals() {
        Ok(paths) => paths,
        Err(error) => return super::fail(&error, FAILED),
    };
    let runs = Vec::from_iter(paths.iter().filter_map(|path| run(path)).take(args.limit));
    if args.json {
        return super::print(format!("{:#}\n", Json::from(runs)));
    }
    if runs.is_empty() {
        return super::print("no run has changed a cloud\n");
    }
    let columns = ["run", "command", "changes", "result"];
    let row = |run: &Json| columns.map(|name| run[name].as_str().unwrap_or_default().to_owned());
    let rows = [columns.map(str::to_uppercase)]
        .into_iter()
        .chain(runs.iter().map(row));
    super::print(aligned(rows).join("\n") + "\n")
}

/// `None` if the server refused all that the run tried.
fn run(path: &Path) -> Option<Json> {
    let mut run = json!({ "run": history::run_name(path), "file": path });
    let journal = match Journaled::read(path) {
        Ok(journal) => journal,
        Err(error) => {
            run["result"] = error.message.into();
            return Some(run);
        }
    };
    journal.changes().next()?;
    run["time"] = journal.header.started_at.as_str().into();
    run["command"] = journal.header.command.as_str().into();
    run["changes"] = Summary::of_journal(&journal).counts_line().into();
    run["result"] = match journal.succeeded {
        Some(true) => "ok",
        Some(false) => "failed",
        None => "unfinished",
    }
    .into();
    Some(run)
}
