//! gatewright: OpenStack security groups and Consul ACLs from Ansible playbooks.

mod bridge;
mod changes;
mod cli;
mod config;
mod connection;
mod files;
mod galaxy;
mod inventory;
mod lint;
mod playbook;
mod report;
mod runner;
mod template;
mod vars;
mod vault;

fn main() -> std::process::ExitCode {
    connection::run_helper().unwrap_or_else(cli::main)
}
