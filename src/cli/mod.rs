//! The commands. Each is a file with `Args` and `main`, and one line in [`commands`].

mod cluster_bootstrap;
mod collection;
mod completions;
mod control;
mod coverage;
mod direct;
mod dispatch;
mod doc;
mod drafts;
mod explain;
mod galaxy;
mod generated;
mod inventory;
mod lint;
mod listing;
mod man;
mod oneshot;
mod options;
mod output;
mod play;
mod reference;
mod registry;
mod run;
mod session;
mod show;
mod threads;
mod undo;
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
        subcommand("play", "Run playbooks", play::main)
            .also_as("ansible-playbook")
            .examples(&[
                "-i hosts site.yml --check --diff",
                "-i hosts site.yml --limit web -e version=1.2",
            ]),
        subcommand("run", "Run one module on hosts", run::main)
            .also_as("ansible")
            .examples(&["all -i hosts -m ping", "web -i hosts -a uptime"]),
        subcommand("vault", "Encrypt and decrypt files and values", vault::main)
            .also_as("ansible-vault")
            .details(include_str!("help/vault.md"))
            .examples(&[
                "encrypt secrets.yml",
                "view secrets.yml --vault-password-file password",
            ]),
        subcommand(
            "inventory",
            "Show the hosts, groups and variables",
            inventory::main,
        )
        .also_as("ansible-inventory")
        .details(include_str!("help/inventory.md"))
        .examples(&["-i hosts --graph", "-i hosts --host web1"]),
        subcommand("galaxy", "Install roles and collections", galaxy::main)
            .also_as("ansible-galaxy")
            .details(include_str!("help/galaxy.md"))
            .examples(&[
                "install -r requirements.yml",
                "collection install 'openstack.cloud:>=2.2.0'",
            ]),
        subcommand("show", "Print a saved plan or a journal", show::main)
            .examples(&["change.plan", "change.plan --format markdown"]),
        subcommand(
            "history",
            "List the recent runs that changed a cloud",
            show::list_runs,
        )
        .examples(&["--limit 5"]),
        subcommand("undo", "Take back what a run did to a cloud", undo::main)
            .examples(&["--check --diff", "deploy.journal --partial"]),
        subcommand("lint", "Check playbooks without running them", lint::main)
            .details(include_str!("help/lint.md"))
            .examples(&["-i hosts site.yml", "-i hosts site.yml --json"]),
        subcommand(
            "explain",
            "Show how a host is reached, or where a variable comes from",
            explain::main,
        )
        .details(include_str!("help/explain.md"))
        .examples(&["web1 -i hosts", "web1 version -i hosts --playbook site.yml"]),
        subcommand("doc", "Describe the modules", doc::main)
            .examples(&["consul_policy", "--schema"]),
        subcommand(
            "collection",
            "Write an Ansible collection of the cloud modules",
            collection::main,
        )
        .examples(&["collections"]),
        subcommand(
            "completions",
            "Print a shell's completion script",
            completions::main,
        )
        .examples(&["bash > ~/.local/share/bash-completion/completions/gatewright"]),
        subcommand("man", "Print or write the man pages", man::main)
            .examples(&["~/.local/share/man/man1"]),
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
