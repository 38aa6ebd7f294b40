//! `setup`: one step reads the host's tables, and the controller turns them into facts.

mod distribution;
mod hardware;
mod local;
mod network;
mod platform;
mod readings;
mod subset;
mod virtualization;

use gatewright_api::{
    About, CheckMode, Context, Failure, Fields, Module, Outcome, Property, Result,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::readings::Readings;
use crate::step::expand::expand;
use crate::step::{reply_of, step};

pub(super) struct Setup;

/// Gathers facts about the host: its system, distribution, user, hardware and network.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The groups to gather, such as `network`, `hardware` or `virtual`. `!NAME` leaves one out.
    /// `min` is always gathered, unless `!min` is listed.
    #[schemars(extend("default" = ["all"]))]
    gather_subset: Vec<String>,
    /// Globs. Only the facts whose names match one are returned.
    #[serde(default)]
    filter: Vec<String>,
    /// The folder on the host whose `*.fact` files (JSON, INI or programs) make `ansible_local`.
    #[schemars(extend("default" = "/etc/ansible/facts.d"))]
    fact_path: String,
    /// The seconds that each program in `fact_path` may take.
    #[schemars(extend("default" = 10))]
    gather_timeout: u32,
}

impl Module for Setup {
    type Args = Args;

    const ABOUT: About = About {
        name: "setup",
        aliases: &["gather_facts"],
        summary: "Gather facts about a host",
        examples: "\
- name: Learn the addresses, and nothing else
  setup:
    gather_subset: ['!all', '!min', network]
",
        returns: &[(
            "ansible_facts",
            "The facts, each with the prefix `ansible_`.",
        )],
        check_mode: CheckMode::Reads,
        properties: &[Property::GathersFacts],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let filter = patterns(&args.filter)?;
        let groups = subset::select(&args.gather_subset)?;
        let fact_path = expand(&args.fact_path, context).await?;
        let readings = gather(&groups, &fact_path, args.gather_timeout, context).await?;
        let mut outcome = Outcome::ok();
        let mut facts = Fields::new();
        for group in groups {
            let found = match group {
                "env" => json!({ "env": *context.host.environment().await? }),
                "local" => local::facts(&readings, &fact_path, &mut outcome.warnings),
                _ => derive(group, &readings),
            };
            if let Json::Object(found) = found {
                let prefixed = |(name, value): (String, Json)| {
                    (format!("ansible_{}", name.replace('-', "_")), value)
                };
                facts.extend(found.into_iter().map(prefixed));
            }
        }
        facts.insert("gather_subset".into(), args.gather_subset.into());
        facts.insert("module_setup".into(), true.into());
        if !filter.is_empty() {
            facts.retain(|name, _| filter.iter().any(|pattern| pattern.matches(name)));
        }
        facts.sort_keys();
        Ok(outcome.with("ansible_facts", facts))
    }
}

/// `pkg_mgr` or `service_mgr`: the gathered fact, or else what the host says now.
pub(super) async fn manager(fact: &str, context: &Context) -> Result<String> {
    let known = context.variables.fact(fact);
    if let Some(known) = known.as_ref().and_then(|known| known.as_str()) {
        return Ok(known.to_owned());
    }
    let readings = gather(&[fact], "", 0, context).await?;
    let facts = derive(fact, &readings);
    Ok(facts[fact].as_str().unwrap_or_default().to_owned())
}

/// The Python that the inventory names for the task's host, if it names one.
pub(super) fn interpreter(context: &Context) -> Option<String> {
    // A delegated task's variables are those of another host.
    if context.play_host.is_some() {
        return None;
    }
    let named = context
        .variables
        .variable("ansible_python_interpreter")
        .ok()??;
    Some(named.to_string()).filter(|name| !name.starts_with("auto"))
}

async fn gather(
    groups: &[&str],
    fact_path: &str,
    limit: u32,
    context: &Context,
) -> Result<Readings> {
    let script = step!("gather.sh")
        .arg(format!(" {} ", groups.join(" ")))
        .arg(fact_path)
        .arg(limit.to_string())
        .arg(interpreter(context).unwrap_or_default());
    let output = if groups.contains(&"env") {
        context.host.script_and_environment(script).await?
    } else {
        context.host.script(script).await?
    };
    Ok(Readings::new(reply_of(output, "gathering facts")?))
}

fn derive(group: &str, readings: &Readings) -> Json {
    let derive: fn(&Readings) -> Json = match group {
        "apparmor" => platform::apparmor,
        "caps" => platform::capabilities,
        "chroot" => platform::chroot,
        "cmdline" => platform::cmdline,
        "date_time" => platform::date_time,
        "distribution" => distribution::facts,
        "dns" => network::dns,
        "fips" => platform::fips,
        "hardware" => hardware::facts,
        "loadavg" => hardware::loadavg,
        "lsb" => distribution::lsb,
        "network" => network::facts,
        "pkg_mgr" => distribution::pkg_mgr,
        "platform" => platform::facts,
        "python" => platform::python,
        "selinux" => platform::selinux,
        "service_mgr" => distribution::service_mgr,
        "ssh_pub_keys" => platform::ssh_pub_keys,
        "systemd" => distribution::systemd,
        "user" => platform::user,
        "virtual" => virtualization::facts,
        _ => return Json::Null,
    };
    derive(readings)
}

/// A filter may leave out the `ansible_` prefix.
fn patterns(filter: &[String]) -> Result<Vec<glob::Pattern>> {
    let written = filter.iter().map(|glob| glob.trim());
    written
        .filter(|glob| !glob.is_empty())
        .flat_map(|glob| [glob.to_owned(), format!("ansible_{glob}")])
        .map(|glob| {
            glob::Pattern::new(&glob).map_err(|error| {
                Failure::new(format!("`{glob}` is not a glob: {}", error.msg)).parameter("filter")
            })
        })
        .collect()
}
