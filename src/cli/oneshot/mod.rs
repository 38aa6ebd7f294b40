//! `gatewright openstack MODULE` and `gatewright consul MODULE`, generated from the specs.

mod arguments;
mod conduct;
mod flags;

use std::process::ExitCode;
use std::rc::Rc;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use gatewright_api::{CheckMode, Context, Entry, Suite};

pub(super) use self::conduct::{Switches, conduct};
pub(super) use self::flags::command_name;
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
        let command = flags::command::<Switches>(suite.name, entry);
        if only_reads(suite, entry) {
            return command;
        }
        // Adding a group of flags would replace the command's own description.
        let control = ControlOptions::augment_args(Command::new("control"));
        command.args(control.get_arguments())
    });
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
    run(suite, entry, matches).unwrap_or_else(|error| usage(&error))
}

fn run(suite: &Suite, entry: &Entry, matches: &ArgMatches) -> Result<ExitCode, clap::Error> {
    let switches = Switches::from_arg_matches(matches)?;
    let only_reads = only_reads(suite, entry);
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
    let arguments = arguments::collect(suite.name, entry, matches);
    let call = async |context: &Context| entry.call(&arguments.clone()?, context).await.result;
    Ok(conduct(&switches, control, only_reads, call))
}

fn only_reads(suite: &Suite, entry: &Entry) -> bool {
    let is_tool = suite.tools.iter().any(|tool| std::ptr::eq(tool, entry));
    is_tool || entry.about.check_mode == CheckMode::Reads
}
