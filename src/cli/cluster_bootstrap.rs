//! `gatewright consul cluster-bootstrap`: the role `consul_acl`, with no playbook or inventory.

use std::path::Path;
use std::process::ExitCode;

use clap::{ArgMatches, Args as _, Command, FromArgMatches};
use gatewright_data::{Error, Source, Value, yaml};
use serde_json::{Value as Json, json};

use super::session::SessionOptions;
use crate::report::Layout;

pub(super) const NAME: &str = "cluster-bootstrap";
const EXAMPLE: &str =
    "gatewright consul cluster-bootstrap --agents 10.0.0.1,10.0.0.2 --token-file root.token";

const PLAY: &str = r#"
name: Consul ACLs
hosts: all
connection: local
become: false
gather_facts: false
environment:
  CONSUL_HTTP_ADDR: "{{ consul_acl_agents[inventory_hostname] }}"
roles: [gatewright.cloud.consul_acl]
"#;

#[derive(clap::Args)]
struct Args {
    /// Every agent's HTTP API, as [SCHEME://]HOST[:PORT]. With neither, the port is 8500
    #[arg(
        long,
        value_name = "ADDRESS,...",
        value_delimiter = ',',
        required = true
    )]
    agents: Vec<String>,

    /// The file that keeps the management token's secret
    #[arg(long, value_name = "FILE")]
    token_file: String,

    /// Do not let callers with no token read nodes and services
    #[arg(long)]
    no_dns: bool,

    /// Make a token for this service, and save its secret if a file is named
    #[arg(
        long,
        visible_alias = "service",
        value_name = "NAME[=FILE],...",
        value_delimiter = ','
    )]
    services: Vec<String>,

    /// Say what would change, and change nothing
    #[arg(short = 'C', long)]
    check: bool,

    /// Show each change
    #[arg(short = 'D', long)]
    diff: bool,

    /// Exit with 3 if anything changed or, with --check, would change
    #[arg(long)]
    fail_on_change: bool,

    /// Print the run's events as JSON lines
    #[arg(long)]
    json: bool,

    /// With --check, save the changes to this file for review
    #[arg(long, value_name = "FILE")]
    save_plan: Option<String>,

    /// Make only the changes in this file, or else exit with 5
    #[arg(long, value_name = "FILE")]
    plan: Option<String>,
}

pub(super) fn command() -> Command {
    Args::augment_args(Command::new(NAME))
        .about("Take a new cluster to default deny: the bootstrap, and a token on each agent")
        .after_help(super::dispatch::example_section(EXAMPLE.lines()))
}

pub(super) fn main(matches: &ArgMatches) -> Result<ExitCode, clap::Error> {
    let args = Args::from_arg_matches(matches)?;
    let hosts = Vec::from_iter((1..=args.agents.len()).map(|number| format!("agent{number}")));
    let inventory = format!("--inventory={},", hosts.join(","));
    let switches = [
        (args.check, "--check"),
        (args.diff, "--diff"),
        (args.fail_on_change, "--fail-on-change"),
        (args.json, "--output=json"),
    ];
    let given = switches.into_iter().filter(|(is_set, _)| *is_set);
    let mut words = vec![NAME.to_owned(), inventory];
    words.extend(given.map(|(_, flag)| flag.to_owned()));
    words.extend(args.save_plan.iter().map(|it| format!("--save-plan={it}")));
    words.extend(args.plan.iter().map(|it| format!("--plan={it}")));
    let matches = SessionOptions::augment_args(Command::new(NAME)).try_get_matches_from(words)?;
    Ok(SessionOptions::from_arg_matches(&matches)?.execute(
        Layout::Playbook,
        (format!("consul {NAME}"), &[]),
        |_| {},
        |session, workspace| {
            let playbook = workspace
                .loader
                .single_play(&args.play(&hosts)?, Path::new("."))?;
            session.run(workspace, &[playbook], None)
        },
    ))
}

impl Args {
    fn play(&self, hosts: &[String]) -> Result<Value, Error> {
        let addresses = self.agents.iter().map(|agent| address(agent.trim()));
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        let service = |text: &String| match text.split_once('=') {
            Some((name, file)) => json!({ "name": name, "save_to": file }),
            None => json!(text),
        };
        // Values made from JSON are never treated as templates.
        let variables = json!({
            "consul_acl_agents": Json::from_iter(hosts.iter().zip(addresses)),
            "consul_acl_token_file": self.token_file,
            "consul_acl_dns": !self.no_dns,
            "consul_acl_services": Json::from_iter(self.services.iter().map(service)),
        });
        let play = yaml::parse(PLAY, &Source::new(NAME))?;
        let mut play = play.as_map().cloned().unwrap_or_default();
        play.insert("vars", variables);
        Ok(play.into())
    }
}

fn address(agent: &str) -> Result<String, Error> {
    if agent.is_empty() {
        // An empty address would mean localhost.
        return Err(Error::new("--agents has an empty address").remedy("remove the extra comma"));
    }
    let is_bare = !agent.contains(':') || agent.starts_with('[') && agent.ends_with(']');
    Ok(format!("{agent}{}", if is_bare { ":8500" } else { "" }))
}
