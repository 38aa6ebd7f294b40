//! A module's spec as a clap command.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Command, ValueHint};
use gatewright_api::spec::{Parameter, Shape, Spec};
use gatewright_api::{Entry, Shorthand};
use gatewright_data::Value;

const PARAMETERS: &str = "Parameters";
const PATH_ENDINGS: [&str; 5] = ["_file", "_path", "_dir", "_cert", "_key"];
const VALUES: &str = "Values:
  For a list, repeat the flag or use commas; '' is empty. Write a mapping as JSON or YAML.
  @FILE stands for a file's content, @- for stdin, and @@ for a leading @.";

pub(crate) fn command_name(suite: &str, entry: &Entry) -> String {
    let name = kebab(entry.about.name);
    match name.strip_prefix(&format!("{suite}-")) {
        Some(short) => short.to_owned(),
        None => name,
    }
}

pub(super) fn kebab(name: &str) -> String {
    name.replace('_', "-")
}

/// The flag that names a secret's file, unless the module has a parameter of that name itself.
pub(super) fn file_flag(spec: &Spec, parameter: &Parameter) -> Option<String> {
    let name = format!("{}_file", parameter.name);
    spec.parameter(&name).is_none().then(|| kebab(&name))
}

/// The environment variable that holds a secret.
pub(super) fn variable(suite: &str, parameter: &Parameter) -> String {
    format!("gatewright_{suite}_{}", parameter.name).to_uppercase()
}

pub(super) fn shorthand_id(shorthand: &Shorthand) -> String {
    format!("--{}", shorthand.flag)
}

pub(super) fn command<Switches: clap::Args>(suite: &str, entry: &Entry) -> Command {
    let (about, spec) = (&entry.about, entry.spec());
    let mut command =
        Command::new(command_name(suite, entry)).args(about.shorthands.iter().map(shorthand));
    for parameter in &spec.parameters {
        command = if parameter.shape.holds_secret() {
            command.args(secret(suite, spec, parameter))
        } else {
            // A shorthand can supply it, so the spec checks it instead of clap.
            let is_required = parameter.required && about.shorthands.is_empty();
            command.arg(plain(parameter).required(is_required))
        };
    }
    let examples = crate::cli::dispatch::example_section(about.command_examples.trim().lines());
    Switches::augment_args(command)
        .about(about.summary)
        .long_about(format!("{}\n\n{}", about.summary, spec.description))
        .after_help(examples.clone())
        .after_long_help(format!("{VALUES}\n\n{examples}"))
}

fn shorthand(shorthand: &Shorthand) -> Arg {
    Arg::new(shorthand_id(shorthand))
        .long(shorthand.flag)
        .value_name(shorthand.value_name)
        .help(shorthand.help)
        .help_heading(PARAMETERS)
        .action(ArgAction::Append)
}

/// A flag that also accepts the playbook spellings of the parameter's names.
fn named(parameter: &Parameter) -> Arg {
    let underscored = parameter.names().filter(|name| name.contains('_'));
    Arg::new(parameter.name.clone())
        .long(kebab(&parameter.name))
        .visible_aliases(parameter.aliases.iter().map(|alias| kebab(alias)))
        .aliases(underscored.map(str::to_owned))
}

fn plain(parameter: &Parameter) -> Arg {
    let default = parameter.default.clone().map(Value::from);
    let default = match default {
        Some(default) if default.as_str().is_some() => format!(" [default: {default}]"),
        Some(default) => format!(" [default: {}]", default.to_python_json()),
        None => String::new(),
    };
    let flag = described(named(parameter), &parameter.help, &default).allow_negative_numbers(true);
    match &parameter.shape {
        Shape::Switch => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .default_missing_value("true"),
        Shape::Choice(choices) => flag
            .value_name("CHOICE")
            .value_parser(PossibleValuesParser::new(choices)),
        Shape::List(inner) => flag.value_name(value_name(inner)).action(ArgAction::Append),
        Shape::Text if PATH_ENDINGS.iter().any(|it| parameter.name.ends_with(it)) => {
            flag.value_name("PATH").value_hint(ValueHint::AnyPath)
        }
        shape => flag.value_name(value_name(shape)),
    }
}

fn value_name(shape: &Shape) -> &'static str {
    match shape {
        Shape::Integer { .. } | Shape::Number => "N",
        Shape::List(_) | Shape::Mapping(_) | Shape::Nested(_) => "YAML",
        Shape::Any => "VALUE",
        _ => "TEXT",
    }
}

/// The plain flag is defined but hidden, so it can be refused without clap echoing the secret.
fn secret(suite: &str, spec: &Spec, parameter: &Parameter) -> Vec<Arg> {
    let refused = named(parameter).hide(true).allow_hyphen_values(true);
    let from_file = file_flag(spec, parameter).map(|name| {
        let source = format!(
            " [from a file, - for stdin, or ${}]",
            variable(suite, parameter)
        );
        let flag = Arg::new(format!("--{name}")).long(name);
        described(flag, &parameter.help, &source)
            .value_name("FILE")
            .value_hint(ValueHint::FilePath)
    });
    from_file.into_iter().chain([refused]).collect()
}

/// `-h` gets the first sentence, and `--help` all of them.
fn described(flag: Arg, help: &str, note: &str) -> Arg {
    let first = help.split("\n\n").next().unwrap_or_default();
    let first = first.split(". ").next().unwrap_or_default();
    flag.help(format!("{}{note}", first.trim_end_matches('.')))
        .long_help(format!("{help}{note}"))
        .help_heading(PARAMETERS)
}
