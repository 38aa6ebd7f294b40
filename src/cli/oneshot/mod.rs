//! `gatewright openstack MODULE` and `gatewright consul MODULE`, generated from the specs.

mod arguments;
mod flags;

use std::process::ExitCode;
use std::rc::Rc;

use clap::{ArgMatches, Command, FromArgMatches};
use gatewright_api::{CheckMode, Entry, Secrets, Suite};

pub(super) use self::flags::command_name;
use super::direct::Call;
use super::dispatch::{Subcommand, usage};
use crate::config::Settings;
use crate::report::{Answer, Format, Layout, Options, Reports};

const FAILED: u8 = 2;

#[derive(clap::Args)]
struct Switches {
    /// Say what would change, and change nothing
    #[arg(short = 'C', id = "--check", long = "check")]
    check: bool,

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

pub(super) fn suite(suite: Suite) -> Subcommand {
    let suite = Rc::new(suite);
    let defined = Rc::clone(&suite);
    Subcommand::new(
        suite.name,
        suite.summary,
        move |command| define(&defined, command),
        move |matches| main(&suite, matches),
    )
}

fn entries(suite: &Suite) -> impl Iterator<Item = &Entry> {
    suite.modules.iter().chain(&suite.tools)
}

fn define(suite: &Suite, command: Command) -> Command {
    let commands = entries(suite).map(|entry| flags::command::<Switches>(suite.name, entry));
    command
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands)
}

fn main(suite: &Suite, matches: &ArgMatches) -> ExitCode {
    let chosen = entries(suite).find_map(|entry| {
        let matches = matches.subcommand_matches(&command_name(suite.name, entry))?;
        Some((entry, matches))
    });
    let Some((entry, matches)) = chosen else {
        return ExitCode::from(FAILED);
    };
    match Switches::from_arg_matches(matches) {
        Ok(switches) => run(suite, entry, matches, &switches),
        Err(error) => usage(&error),
    }
}

fn run(suite: &Suite, entry: &Entry, matches: &ArgMatches, switches: &Switches) -> ExitCode {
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
    let call = Call {
        is_check: switches.check,
        shows_diff: switches.diff,
        secrets,
        watcher: Some(reports.clone()),
        is_command: true,
        keeps_result: switches.show_secrets,
    };
    let result = arguments::collect(suite.name, entry, matches)
        .and_then(|arguments| call.run(entry, &arguments));
    let is_tool = suite.tools.iter().any(|tool| std::ptr::eq(tool, entry));
    reports.answer(&Answer {
        result: &result,
        only_reads: is_tool || entry.about.check_mode == CheckMode::Reads,
        is_check: switches.check,
        shows_diff: switches.diff,
    });
    match (reports.finish(), result) {
        (Err(error), _) => super::fail(&error, FAILED),
        (Ok(()), Err(failure)) => ExitCode::from(failure.code().unwrap_or(FAILED)),
        (Ok(()), Ok(_)) => ExitCode::SUCCESS,
    }
}
