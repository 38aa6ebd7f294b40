//! gatewright: OpenStack security groups and Consul ACLs from Ansible playbooks.

mod bridge;
mod changes;
mod cli;
mod connection;
mod galaxy;
mod inventory;
mod lint;
mod playbook;
mod report;
mod runner;
mod vars;

use gatewright_project::{config, files, vault};
use gatewright_template as template;

fn main() -> std::process::ExitCode {
    connection::run_helper().unwrap_or_else(cli::main)
}
