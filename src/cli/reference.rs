//! The command reference under docs/commands, written from the same definitions as `--help`.

use clap::{Arg, Command};
use indexmap::IndexMap;

use super::generated::{File, cell};

const NOTICE: &str = "<!-- Generated from the commands' help: see README.md in this folder. -->\n";
const INTRODUCTION: &str = "\
# Commands

`gatewright COMMAND --help` prints the same text as these pages. To generate them again:

    rm -r docs/commands && cargo run -- man --markdown docs/commands

| command | what it does |
| --- | --- |
";
const FLAG_HEADINGS: &str = "| flag | meaning |\n| --- | --- |\n";
/// A flag that so many commands of one page have is described once, at the page's end.
const SHARED_FROM: usize = 5;

pub(super) fn pages(mut tree: Command) -> Vec<File> {
    tree.build();
    let mut index = INTRODUCTION.to_owned();
    let mut pages = Vec::new();
    for command in tree.get_subcommands() {
        let name = command.get_name();
        index += &format!("| [{name}]({name}.md) | {} |\n", summary(command));
        pages.push(File::new(format!("{name}.md"), page(command)));
    }
    pages.push(File::new("README.md", index));
    pages
}

fn page(command: &Command) -> String {
    let commands = with_descendants(command, 1);
    let mut uses = IndexMap::<String, usize>::new();
    for flag in commands.iter().flat_map(|(command, _)| flags(command)) {
        *uses.entry(row(flag)).or_default() += 1;
    }
    uses.retain(|_, count| *count >= SHARED_FROM);
    let shared: Vec<String> = uses.into_keys().collect();

    let mut blocks = Vec::new();
    for (command, depth) in commands {
        blocks.extend(section(command, depth, &shared));
    }
    if !shared.is_empty() {
        let rows = shared.join("\n");
        blocks.push(format!("## Shared flags\n\n{FLAG_HEADINGS}{rows}"));
    }
    format!("{NOTICE}{}\n", blocks.join("\n\n"))
}

/// A command and all those below it, each with the level of its heading.
fn with_descendants(command: &Command, depth: usize) -> Vec<(&Command, usize)> {
    let below = command.get_subcommands().filter(|it| !it.is_hide_set());
    let below = below.flat_map(|it| with_descendants(it, depth + 1));
    [(command, depth)].into_iter().chain(below).collect()
}

fn section(command: &Command, depth: usize, shared: &[String]) -> Vec<String> {
    let name = command.get_bin_name().unwrap_or(command.get_name());
    let description = command.get_long_about().map(ToString::to_string);
    let usage = command.clone().render_usage().to_string();
    let mut blocks = vec![
        format!("{} {name}", "#".repeat(depth)),
        description.map_or_else(|| summary(command), |text| text.trim().to_owned()),
        format!("```text\n{}\n```", usage.trim()),
    ];
    let (common, own): (Vec<_>, Vec<_>) = flags(command).partition(|it| shared.contains(&row(it)));
    if !own.is_empty() {
        let rows: Vec<_> = own.into_iter().map(row).collect();
        blocks.push(format!("{FLAG_HEADINGS}{}", rows.join("\n")));
    }
    if !common.is_empty() {
        let names: Vec<_> = common.into_iter().map(|it| format!("`{it}`")).collect();
        let names = names.join(", ");
        blocks.push(format!("[Shared flags](#shared-flags): {names}."));
    }
    let examples = command.get_after_help().map(ToString::to_string);
    blocks.extend(examples.map(|text| format!("```text\n{}\n```", text.trim())));
    blocks
}

fn summary(command: &Command) -> String {
    let about = command.get_about();
    about.map(ToString::to_string).unwrap_or_default()
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    let all = command.get_arguments();
    all.filter(|flag| !flag.is_hide_set() && flag.get_id() != "help")
}

fn row(flag: &Arg) -> String {
    let short = flag.get_short().filter(|_| flag.get_long().is_some());
    let aliases = flag.get_visible_aliases().unwrap_or_default();
    let mut names = Vec::from_iter(short.map(|letter| format!("`-{letter}`")));
    names.push(format!("`{flag}`"));
    names.extend(aliases.iter().map(|alias| format!("`--{alias}`")));

    let help = flag.get_long_help().or(flag.get_help());
    let mut meaning = help.map(ToString::to_string).unwrap_or_default();
    if flag.get_action().takes_values() {
        let choices = flag.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|it| it.get_name()).collect();
        if !choices.is_empty() {
            meaning += &format!(" [one of: {}]", choices.join(", "));
        }
        if let Some(default) = flag.get_default_values().iter().find(|it| !it.is_empty()) {
            meaning += &format!(" [default: {}]", default.to_string_lossy());
        }
    }
    format!("| {} | {} |", cell(&names.join(", ")), cell(&meaning))
}
