use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Status};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{compared, one_word};
use crate::step::{Reply, perform, plain_name, read, step};

/// Linux takes no longer name.
const LONGEST: usize = 64;

/// Sets the name that the host has now, and after a reboot. `/etc/hosts` is left alone.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Hostname {
    /// The name, short or with its domain.
    name: String,
    /// Where the name is kept. Unset, by `hostnamectl` if systemd runs, and else in `/etc/hostname`.
    #[serde(rename = "use")]
    keeper: Option<Keeper>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Keeper {
    Alpine,
    Debian,
    Sles,
    Systemd,
}

impl Module for Hostname {
    type Args = Self;

    const ABOUT: About = About {
        name: "hostname",
        summary: "Set the host's name",
        examples: "- hostname: {name: consul-1.example.org}",
        returns: &[
            ("name", "The name."),
            (
                "ansible_facts",
                "The new `hostname`, `nodename`, `fqdn` and `domain`.",
            ),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let name = args.name.trim();
        plain_name(name, "name").and(one_word(name, "name"))?;
        if name.len() > LONGEST {
            let failure = Failure::new(format!("a host's name has at most {LONGEST} characters"));
            return Err(failure.remedy("leave out the domain").parameter("name"));
        }
        let keeper = match args.keeper {
            None => "",
            Some(Keeper::Alpine) => "/etc/hostname",
            Some(Keeper::Sles) => "/etc/HOSTNAME",
            Some(Keeper::Debian | Keeper::Systemd) => "systemd",
        };
        let script = || step!("hostname.sh").arg(keeper);
        let mut names = read(script(), "reading the host's name", context).await?;
        let other = ["running", "stored"]
            .map(|part| names.text(part))
            .into_iter()
            .find(|it| *it != name);
        let mut outcome = Outcome::ok();
        if let Some(other) = other {
            outcome = compared(
                "",
                format!("hostname = {other}\n"),
                format!("hostname = {name}\n"),
            );
            outcome.status = Status::Changed;
            if !context.is_check() {
                let output =
                    perform(script().arg(name), "setting the host's name", context).await?;
                names = Reply::parse(output.stdout);
            }
        }
        let full = names.text("full");
        let facts = json!({
            "ansible_hostname": name.split('.').next(),
            "ansible_nodename": name,
            "ansible_fqdn": full,
            "ansible_domain": full.split_once('.').map_or("", |(_, domain)| domain),
        });
        Ok(outcome.with("name", name).with("ansible_facts", facts))
    }
}
