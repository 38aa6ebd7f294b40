use gatewright_api::{About, CheckMode, Context, Fields, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::step::{Reply, read, step};

pub(super) struct ServiceFacts;

/// Lists the host's services in the fact `services`. Each has a `name`, a `source`, a `state` such
/// as `running` or `stopped`, and under systemd a `status` such as `enabled`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {}

impl Module for ServiceFacts {
    type Args = Args;

    const ABOUT: About = About {
        name: "service_facts",
        summary: "Gather the state of every service",
        examples: "- name: List the services\n  service_facts:\n",
        returns: &[("ansible_facts", "The fact `services`.")],
        check_mode: CheckMode::Reads,
        properties: &[Property::SetsFacts(&["services"])],
        ..About::BUILTIN
    };

    async fn run(_: Args, context: &Context) -> Result<Outcome> {
        let reply = read(step!("facts.sh"), "listing the services", context).await?;
        let mut services = Fields::new();
        add_scripts(&reply, &mut services);
        add_units(&reply, &mut services);
        if services.is_empty() {
            return Ok(Outcome::skipped(
                "found no services: the host has no known manager, or the user may not ask it",
            ));
        }
        Ok(Outcome::ok().with("ansible_facts", json!({ "services": services })))
    }
}

fn rows<'a>(reply: &'a Reply, section: &str) -> impl Iterator<Item = Vec<&'a str>> {
    let lines = reply.text(section).lines();
    lines.map(|line| line.split_whitespace().collect())
}

fn add_scripts(reply: &Reply, services: &mut Fields) {
    let mut add = |name: &str, state: &str, source: &str| {
        let service = json!({ "name": name, "state": state, "source": source });
        services.insert(name.to_owned(), service);
    };
    for row in rows(reply, "sysv") {
        if let ["[", mark, "]", name] = row[..] {
            add(
                name,
                if mark == "+" { "running" } else { "stopped" },
                "sysv",
            );
        }
    }
    for row in rows(reply, "openrc") {
        if let [name, "[", state, ..] = row[..] {
            add(name, state, "openrc");
        }
    }
}

fn unit(name: &str, state: &str, status: &str) -> Json {
    json!({ "name": name, "state": state, "status": status, "source": "systemd" })
}

fn add_units(reply: &Reply, services: &mut Fields) {
    let is_bad = |word: &str| matches!(word, "not-found" | "masked" | "failed");

    for row in rows(reply, "units") {
        if let [name, load, active, sub, ..] = row[..] {
            let state = if sub == "running" { sub } else { "stopped" };
            let status = if is_bad(load) { load } else { active };
            services.insert(name.to_owned(), unit(name, state, status));
        }
    }
    for row in rows(reply, "unit_files") {
        if let [name, status, ..] = row[..] {
            // systemd lists every unit that is not at rest; a template has no state of its own.
            let state = if name.contains("@.") {
                "unknown"
            } else {
                "inactive"
            };
            let service = services.entry(name).or_insert(unit(name, state, status));
            if !service["status"].as_str().is_some_and(is_bad) {
                service["status"] = status.into();
            }
        }
    }
}
