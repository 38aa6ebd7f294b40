//! The commands. Each is a file with `Args` and `main`, and one line in [`commands`].

mod collection;
mod completions;
mod direct;
mod dispatch;
mod doc;
mod drafts;
mod explain;
mod generated;
mod inventory;
mod listing;
mod man;
mod oneshot;
mod options;
mod output;
mod play;
mod registry;
mod run;
mod session;
mod threads;
mod vault;
mod workspace;

use std::process::ExitCode;

use gatewright_data::Error;

use self::dispatch::{Subcommand, subcommand};
pub(crate) use self::registry::registry;
pub(crate) use self::threads::runtime;
use crate::report;

/// In the order that `--help` lists them. The suites' one-shot commands come from the registry.
fn commands() -> Vec<Subcommand> {
    vec![
        subcommand("play", "Run playbooks", play::main).also_as("ansible-playbook"),
        subcommand("run", "Run one module on hosts", run::main).also_as("ansible"),
        subcommand("vault", "Encrypt and decrypt", vault::main).also_as("ansible-vault"),
        subcommand("inventory", "Show the inventory", inventory::main).also_as("ansible-inventory"),
        subcommand(
            "explain",
            "Show how a host is reached, or where a variable comes from",
            explain::main,
        ),
        subcommand("doc", "Describe the modules", doc::main),
        subcommand(
            "collection",
            "Write an Ansible collection of our cloud modules",
            collection::main,
        ),
        subcommand(
            "completions",
            "Print a shell's completion script",
            completions::main,
        ),
        subcommand("man", "Print or write the man pages", man::main),
        subcommand(
            "ansible-module",
            "Run a task for the collection",
            collection::module::main,
        )
        .hidden(),
    ]
}

pub(crate) fn main() -> ExitCode {
    threads::with_large_stack(|| dispatch::run(std::env::args_os().collect()))
}

/// Prints an error that ends the command.
pub(crate) fn fail(error: &Error, exit_code: u8) -> ExitCode {
    report::print_error(error);
    ExitCode::from(exit_code)
}

/// Prints a command's whole answer. A closed pipe is no failure, but a full disk is.
pub(crate) fn print(text: impl AsRef<[u8]>) -> ExitCode {
    match report::print_answer(text.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(&error, 1),
    }
}
