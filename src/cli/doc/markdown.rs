//! The reference under docs/modules.

use gatewright_api::Entry;

use super::words;
use crate::cli::generated::{File, cell};

const NOTICE: &str = "<!-- Generated from the modules' specs: see README.md in this folder. -->\n";
const INTRODUCTION: &str = "\
# Modules

`gatewright doc MODULE` prints the same text as these pages. To generate them again:

    rm -r docs/modules && cargo run -- doc --markdown docs/modules
";

pub(super) fn pages() -> Vec<File> {
    let mut index = INTRODUCTION.to_owned();
    let mut pages = Vec::new();
    for (collection, modules) in words::collections() {
        index += &format!("\n## {collection}\n\n| module | what it does |\n| --- | --- |\n");
        for module in modules {
            let name = module.about.name;
            index += &format!("| [{name}]({name}.md) | {} |\n", cell(module.about.summary));
            pages.push(File::new(format!("{name}.md"), page(module)));
        }
    }
    pages.push(File::new("README.md", index));
    pages
}

fn page(module: &Entry) -> String {
    let (about, spec) = (&module.about, module.spec());
    let mut blocks = vec![format!("{NOTICE}# {}\n\n{}.", about.name, about.summary)];
    blocks.extend(spec.description.split_terminator("\n\n").map(str::to_owned));
    blocks.push(words::facts(about).join(" "));

    let parameters = words::flatten(spec).into_iter().map(|(path, parameter)| {
        let help = [vec![parameter.help.clone()], words::notes(parameter)].concat();
        format!(
            "\n| `{path}` | {} | {} |",
            words::kind(parameter),
            cell(&help.join(" "))
        )
    });
    let returns = about.returns.iter();
    let returns = returns.map(|(name, meaning)| format!("\n| `{name}` | {} |", cell(meaning)));
    let (examples, commands) = (about.examples.trim(), about.command_examples.trim());
    for (title, opening, body, closing) in [
        (
            "Parameters",
            "| name | type | meaning |\n| --- | --- | --- |",
            parameters.collect(),
            "",
        ),
        (
            "Returns",
            "| name | meaning |\n| --- | --- |",
            returns.collect(),
            "",
        ),
        ("Examples", "```yaml\n", examples.to_owned(), "\n```"),
        ("As a command", "```sh\n", commands.to_owned(), "\n```"),
    ] {
        if !body.is_empty() {
            blocks.push(format!("## {title}\n\n{opening}{body}{closing}"));
        }
    }
    blocks.join("\n\n") + "\n"
}
