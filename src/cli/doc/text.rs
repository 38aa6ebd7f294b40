//! The documentation on a terminal.

use gatewright_api::Entry;

use super::words;

const WIDTH: usize = 96;

pub(super) fn list() -> String {
    let mut sections = Vec::new();
    for (collection, modules) in words::collections() {
        let line = |it: &&Entry| format!("  {:<25} {}\n", it.about.name, it.about.summary);
        sections.push(format!(
            "{collection}\n{}",
            modules.iter().map(line).collect::<String>()
        ));
    }
    sections.join("\n") + "\n`gatewright doc MODULE` describes one.\n"
}

pub(super) fn module(module: &Entry) -> String {
    let (about, spec) = (&module.about, module.spec());
    let mut text = format!("{}: {}\n\n", about.name, about.summary);
    for paragraph in spec.description.split_terminator("\n\n") {
        text += &(wrap(paragraph, 0) + "\n");
    }
    text += &wrap(&words::facts(about).join(" "), 0);

    let parameters = words::flatten(spec).into_iter().map(|(path, parameter)| {
        let help = [vec![parameter.help.clone()], words::notes(parameter)].concat();
        format!(
            "  {path} ({})\n{}",
            words::kind(parameter),
            wrap(&help.join(" "), 6)
        )
    });
    let returns = about.returns.iter();
    let returns = returns.map(|(name, meaning)| format!("  {name}\n{}", wrap(meaning, 6)));
    for (title, body) in [
        ("PARAMETERS", parameters.collect()),
        ("RETURNS", returns.collect()),
        ("EXAMPLES", indent(about.examples)),
        ("AS A COMMAND", indent(about.command_examples)),
    ] {
        if !body.is_empty() {
            text += &format!("\n{title}\n{body}");
        }
    }
    text
}

fn indent(text: &str) -> String {
    let indented = |line| format!("  {line}").trim_end().to_owned() + "\n";
    text.trim().lines().map(indented).collect()
}

pub(super) fn wrap(text: &str, margin: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(" ".repeat(margin) + word),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
