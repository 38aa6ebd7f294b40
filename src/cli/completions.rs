//! `gatewright completions SHELL`.

use std::process::ExitCode;

use clap::builder::PossibleValuesParser;

use super::registry::documented;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell that is to read the script
    shell: clap_complete::Shell,
}

pub(super) fn main(args: Args) -> ExitCode {
    let modules = PossibleValuesParser::new(documented().map(|module| module.about.name));
    let mut tree = super::dispatch::tree().mut_subcommand("doc", |doc| {
        doc.mut_arg("module", |it| it.value_parser(modules))
    });
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut tree, "gatewright", &mut script);
    super::print(script)
}
