//! `gatewright openstack MODULE` and `gatewright consul MODULE`, generated from the specs.

mod arguments;
mod execute;
mod flags;
mod verbs;

use std::process::ExitCode;
use std::rc::Rc;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use gatewright_api::{CheckMode, Context, Entry, Suite};

pub(super) use self::execute::{Switches, execute};
pub(super) use self::flags::command_name;
use super::cluster_bootstrap;
use super::control::ControlOptions;
use super::dispatch::{Subcommand, usage};

const FAILED: u8 = 2;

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
    let commands = entries(suite).map(|entry| {
        let verbs = verbs::of(suite, entry).into_iter();
        let verbs =
            verbs.map(|it| with_control(it.command::<Switches>(suite.name), it.only_reads()));
        with_control(
            flags::command::<Switches>(suite.name, entry),
            only_reads(suite, entry),
        )
        .subcommands(verbs)
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true)
        .disable_help_subcommand(true)
    });
    command
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands)
        .subcommands((suite.name == "consul").then(cluster_bootstrap::command))
}

fn with_control(command: Command, only_reads: bool) -> Command {
    if only_reads {
        return command;
    }
    // Adding a group of flags would replace the command's own description.
    let control = ControlOptions::augment_args(Command::new("control"));
    command.args(control.get_arguments())
}

fn main(suite: &Suite, matches: &ArgMatches) -> ExitCode {
    if let Some((cluster_bootstrap::NAME, matches)) = matches.subcommand() {
        return cluster_bootstrap::main(matches).unwrap_or_else(|error| usage(&error));
    }
    let chosen = entries(suite).find_map(|entry| {
        let matches = matches.subcommand_matches(&command_name(suite.name, entry))?;
        Some((entry, matches))
    });
    let Some((entry, matches)) = chosen else {
        return ExitCode::from(FAILED);
    };
    run(suite, entry, matches).unwrap_or_else(|error| usage(&error))
}

fn run(suite: &Suite, entry: &Entry, matches: &ArgMatches) -> Result<ExitCode, clap::Error> {
    let (word, matches) = matches.subcommand().unwrap_or(("", matches));
    let verb = verbs::of(suite, entry)
        .into_iter()
        .find(|it| it.word() == word);
    let switches = Switches::from_arg_matches(matches)?;
    let only_reads = verb.map_or(only_reads(suite, entry), |it| it.only_reads());
    let mut options = ControlOptions::default();
    if !only_reads {
        options = ControlOptions::from_arg_matches(matches)?;
    }
    let command = format!("{} {}", suite.name, command_name(suite.name, entry));
    let control = match options.open(command, switches.check) {
        Ok(control) => control,
        Err(error) => return Ok(super::fail(&error, FAILED)),
    };
    // Stdin can be read only once, and a run with a plan calls the module twice.
    let arguments = arguments::collect(suite.name, verb.map_or(entry, |it| it.entry()), matches);
    let call = async |context: &Context| match verb {
        Some(verb) => verb.call(&arguments.clone()?, matches, context).await,
        None => entry.call(&arguments.clone()?, context).await.result,
    };
    Ok(execute(&switches, control, only_reads, call))
}

fn only_reads(suite: &Suite, entry: &Entry) -> bool {
    let is_tool = suite.tools.iter().any(|tool| std::ptr::eq(tool, entry));
    is_tool || entry.about.check_mode == CheckMode::Reads
}
