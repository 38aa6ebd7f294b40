//! Finds the command that was asked for, building no more of the clap tree than it needs.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{ArgMatches, Command};

type Main = Box<dyn Fn(&ArgMatches) -> ExitCode>;

pub(super) struct Subcommand {
    name: &'static str,
    summary: &'static str,
    /// What `--help` and the reference say after the summary.
    details: Option<&'static str>,
    /// When the binary is called by this name, it runs only this command.
    program: Option<&'static str>,
    is_hidden: bool,
    examples: &'static [&'static str],
    define: Box<dyn Fn(Command) -> Command>,
    main: Main,
}

pub(super) fn subcommand<Args: clap::Args + 'static>(
    name: &'static str,
    summary: &'static str,
    main: fn(Args) -> ExitCode,
) -> Subcommand {
    let parse_and_run = move |matches: &ArgMatches| match Args::from_arg_matches(matches) {
        Ok(args) => main(args),
        Err(error) => usage(&error),
    };
    let define = |command| as_lenient_as_ansible(Args::augment_args(command));
    Subcommand::new(name, summary, define, parse_and_run)
}

impl Subcommand {
    pub(super) fn new(
        name: &'static str,
        summary: &'static str,
        define: impl Fn(Command) -> Command + 'static,
        main: impl Fn(&ArgMatches) -> ExitCode + 'static,
    ) -> Self {
        Self {
            name,
            summary,
            details: None,
            program: None,
            is_hidden: false,
            examples: &[],
            define: Box::new(define),
            main: Box::new(main),
        }
    }

    pub(super) fn also_as(mut self, program: &'static str) -> Self {
        self.program = Some(program);
        self
    }

    pub(super) fn details(mut self, details: &'static str) -> Self {
        self.details = Some(details);
        self
    }

    /// Each example is the text after the command's name.
    pub(super) fn examples(mut self, examples: &'static [&'static str]) -> Self {
        self.examples = examples;
        self
    }

    /// For a command that only other programs call.
    pub(super) fn hidden(mut self) -> Self {
        self.is_hidden = true;
        self
    }

    fn whole(&self, name: &'static str) -> Command {
        // A flattened group's doc comment would otherwise become the command's description.
        let mut command = (self.define)(Command::new(name))
            .about(self.summary)
            .long_about(None)
            .max_term_width(HELP_WIDTH);
        if let Some(details) = self.details {
            command = command.long_about(format!("{}\n\n{}", self.summary, details.trim_end()));
        }
        if self.program.is_some() {
            command = with_version(command);
        }
        if self.examples.is_empty() {
            return command;
        }
        let program = if name == self.name { "gatewright " } else { "" };
        let line = |words| format!("{program}{name} {words}");
        let examples = example_section(self.examples.iter().map(line));
        let notes = command.get_after_help().map(|notes| format!("{notes}\n\n"));
        command.after_help(format!("{}{examples}", notes.unwrap_or_default()))
    }

    fn run(&self, command: Command, words: impl IntoIterator<Item = OsString>) -> ExitCode {
        match command.try_get_matches_from(words) {
            Ok(matches) => (self.main)(&matches),
            Err(error) => usage(&error),
        }
    }
}

const FIRST_STEPS: &str = "\
With a playbook that you have:
  gatewright lint -i hosts site.yml                  Can it run?
  gatewright play -i hosts site.yml --check --diff   What would it change?
  gatewright play -i hosts site.yml                  Run it";
const HELP_WIDTH: usize = 100;
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Long commands wrap with backslashes, so that they can be pasted.
pub(super) fn example_section(commands: impl Iterator<Item = impl AsRef<str>>) -> String {
    const WIDTH: usize = 76;
    let mut text = "Examples:".to_owned();
    for command in commands {
        let mut flags = command.as_ref().split(" --");
        let mut line = format!("  {}", flags.next().unwrap_or_default());
        for flag in flags {
            if line.len() + " --".len() + flag.len() > WIDTH {
                text += &format!("\n{line} \\");
                line = "   ".to_owned();
            }
            line += &format!(" --{flag}");
        }
        text += &format!("\n{line}");
    }
    text
}

/// The suites come after the commands that run playbooks, and before the rest.
fn all() -> Vec<Subcommand> {
    let mut commands = super::commands();
    let place = commands
        .iter()
        .take_while(|it| it.program.is_some())
        .count();
    let suites = super::registry::suites().map(super::oneshot::suite);
    commands.splice(place..place, suites);
    commands
}

/// Every command with all its flags, for `--help`, completions and the man page.
pub(super) fn tree() -> Command {
    let commands = all().into_iter().filter(|command| !command.is_hidden);
    Command::new("gatewright")
        .version(VERSION)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .max_term_width(HELP_WIDTH)
        .after_help(FIRST_STEPS)
        .arg_required_else_help(true)
        .subcommand_required(true)
        .subcommands(commands.map(|command| command.whole(command.name)))
}

pub(super) fn run(words: Vec<OsString>) -> ExitCode {
    let commands = all();
    let program = words.first().and_then(|path| Path::new(path).file_name());
    for command in &commands {
        if let Some(name) = command.program
            && program.is_some_and(|program| program == name)
        {
            return command.run(command.whole(name), words);
        }
    }
    let named = |name: &OsString| commands.iter().find(|command| name == command.name);
    if let Some(command) = words.get(1).and_then(named) {
        let alone = command.whole(command.name);
        let alone = alone.bin_name(format!("gatewright {}", command.name));
        return command.run(alone, words.into_iter().skip(1));
    }
    match tree().try_get_matches_from(words) {
        Ok(_) => usage(&tree().error(clap::error::ErrorKind::MissingSubcommand, "name a command")),
        Err(error) => usage(&error),
    }
}

/// Ansible accepts a repeated flag (the last wins) and unambiguous abbreviations such as `--tag`.
/// Scripts rely on both.
fn as_lenient_as_ansible(command: Command) -> Command {
    command.args_override_self(true).infer_long_args(true)
}

/// Packer and Vagrant parse an Ansible version from this output.
fn with_version(command: Command) -> Command {
    let flag = clap::Arg::new("version")
        .long("version")
        .action(clap::ArgAction::Version)
        .help("Print the version");
    command
        .version(format!("[core 2.19.0] (gatewright {VERSION})"))
        .disable_version_flag(true)
        .arg(flag)
}

/// Prints help, the version or a usage error.
pub(super) fn usage(error: &clap::Error) -> ExitCode {
    match error.print() {
        _ if error.use_stderr() => ExitCode::from(2),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => super::fail(&crate::files::unwritable(Path::new("stdout"), &error), 1),
    }
}
