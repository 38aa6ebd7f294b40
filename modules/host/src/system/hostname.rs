use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Property, Resource, Result, reconcile,
};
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
        properties: &[Property::SetsFacts(&[
            "ansible_domain",
            "ansible_fqdn",
            "ansible_hostname",
            "ansible_nodename",
        ])],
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
        reconcile(&WantedName { name, keeper }, context).await
    }
}

struct WantedName<'a> {
    name: &'a str,
    /// As `hostname.sh` takes it.
    keeper: &'a str,
}

/// Replaces this name.
struct Rename(String);

impl Resource for WantedName<'_> {
    type State = Reply;
    type Step = Rename;

    async fn observe(&self, context: &Context) -> Result<Reply> {
        let script = step!("hostname.sh").arg(self.keeper);
        read(script, "reading the host's name", context).await
    }

    fn plan(&self, names: &Reply) -> Result<Vec<Rename>> {
        let present = ["running", "stored"].map(|part| names.text(part));
        let other = present.into_iter().find(|it| *it != self.name);
        Ok(Vec::from_iter(other.map(|it| Rename(it.to_owned()))))
    }

    async fn apply(&self, _: &Rename, _: Reply, context: &Context) -> Result<Applied<Reply>> {
        let script = step!("hostname.sh").args([self.keeper, self.name]);
        let output = perform(script, "setting the host's name", context).await?;
        Ok(Applied::Done(Reply::parse(output.stdout)))
    }

    fn describe(&self, _: &Reply, steps: &[Rename], after: &Reply) -> Outcome {
        let (name, full) = (self.name, after.text("full"));
        let old = steps.first().map_or(name, |Rename(old)| old);
        let [old, new] = [old, name].map(|it| format!("hostname = {it}\n"));
        let facts = json!({
            "ansible_hostname": name.split('.').next(),
            "ansible_nodename": name,
            "ansible_fqdn": full,
            "ansible_domain": full.split_once('.').map_or("", |(_, domain)| domain),
        });
        compared("", old, new)
            .with("name", name)
            .with("ansible_facts", facts)
    }
}
