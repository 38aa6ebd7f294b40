//! `apt_key`: the keys that apt trusts for every source.

use gatewright_api::host::Script;
use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Resource, Result, reconcile,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::files::disk::{self, Read, TEXT_LIMIT, observe};
use crate::network::fetch_bytes;
use crate::step::expand::expand_or_empty;
use crate::step::{perform, step};
use crate::system::{Presence, compared};

pub(in crate::system::packages) struct AptKey;

/// Adds or removes a signing key with the host's `apt-key`. Debian 13 no longer has that tool:
/// there, save the key with `get_url` and name it in the source's `signed-by`.
#[derive(Deserialize, JsonSchema)]
pub(in crate::system::packages) struct Args {
    /// The key's fingerprint, or its last 8 or 16 digits. If apt has it, nothing is fetched.
    id: Option<String>,
    /// Whether apt should trust the key.
    #[serde(default)]
    state: Presence,
    /// The key's URL.
    url: Option<String>,
    /// The key itself, in its text form.
    data: Option<String>,
    /// The key's file on the host.
    file: Option<String>,
    /// The key server to fetch `id` from.
    keyserver: Option<String>,
    /// The keyring to use, in place of /etc/apt/trusted.gpg.
    keyring: Option<String>,
    /// Check the certificate of the URL's server.
    #[schemars(extend("default" = true))]
    validate_certs: bool,
}

impl Module for AptKey {
    type Args = Args;

    const ABOUT: About = About {
        name: "apt_key",
        summary: "Manage a signing key that apt trusts",
        examples: "\
- name: Trust HashiCorp's packages
  apt_key:
    url: https://apt.releases.hashicorp.com/gpg
",
        returns: &[
            ("id", "The key's ID; `short_id` has its last 8 digits."),
            ("before", "The IDs of the keys that apt trusted."),
            ("after", "The IDs of those that it trusts after a change."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let sources = [&args.url, &args.data, &args.file, &args.keyserver];
        if sources.into_iter().flatten().count() > 1 {
            let message = "`url`, `data`, `file` and `keyserver` are mutually exclusive";
            return Err(Failure::new(message).remedy("keep one of them"));
        }
        let (id, content) = match &args.id {
            Some(id) => (normalised(id)?, None),
            None => {
                let content = args.content(context).await?;
                (id_of(&content, context).await?, Some(content))
            }
        };
        let keyring = expand_or_empty(&args.keyring, context).await?;
        reconcile(
            &Key {
                args,
                id,
                content,
                keyring,
            },
            context,
        )
        .await
    }
}

impl Args {
    async fn content(&self, context: &Context) -> Result<Vec<u8>> {
        match (&self.data, &self.url, &self.file) {
            (Some(data), ..) => Ok(data.clone().into()),
            (_, Some(url), _) => fetch_bytes(url, self.validate_certs, context).await,
            (.., Some(file)) => {
                let path = disk::expand(file, context).await?;
                let seen = observe(&*context.host, &path, Read::Content(TEXT_LIMIT)).await?;
                seen.readable_file()?;
                Ok(seen.content.as_deref().unwrap_or_default().to_vec())
            }
            _ => Err(Failure::new("the task does not say where the key is")
                .remedy("give `url`, `data` or `file`, or both `keyserver` and `id`")),
        }
    }
}

fn normalised(id: &str) -> Result<String> {
    let id = id.replace(' ', "").to_uppercase();
    let id = id.strip_prefix("0X").unwrap_or(&id);
    if matches!(id.len(), 8 | 16..) && id.chars().all(|digit| digit.is_ascii_hexdigit()) {
        return Ok(id.to_owned());
    }
    Err(Failure::new(format!("`{id}` is not the ID of a key"))
        .remedy("give 8, 16 or 40 hexadecimal digits")
        .parameter("id"))
}

async fn listing_of(content: &[u8], context: &Context) -> Result<String> {
    let script = step!("key.sh").args(["", "show"]).input(content);
    Ok(perform(script, "reading the key", context)
        .await?
        .stdout_text())
}

async fn id_of(content: &[u8], context: &Context) -> Result<String> {
    let first = ids_in(&listing_of(content, context).await?)
        .into_iter()
        .next();
    first.ok_or_else(|| Failure::new("there is no key in what was given, or it has expired"))
}

/// The IDs of the keys and subkeys in gpg's listing that have not expired.
fn ids_in(listing: &str) -> Vec<String> {
    let id = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
        ["pub" | "sub", validity, _, _, id, ..] if validity != "e" => Some(id.to_owned()),
        _ => None,
    };
    listing.lines().filter_map(id).collect()
}

struct Key {
    args: Args,
    id: String,
    /// The key itself, if it had to be read to learn its ID.
    content: Option<Vec<u8>>,
    keyring: String,
}

impl Key {
    fn last_digits(&self, count: usize) -> &str {
        let start = self.id.len().saturating_sub(count);
        self.id.get(start..).unwrap_or_default()
    }

    fn is_it(&self, id: &str) -> bool {
        id.ends_with(self.last_digits(16))
    }

    fn apt_key<const N: usize>(&self, words: [&str; N]) -> Script {
        step!("key.sh").arg(&self.keyring).args(words)
    }

    /// The key, checked against `id` before apt comes to trust it.
    async fn vouched_content(&self, context: &Context) -> Result<Vec<u8>> {
        let content = self.args.content(context).await?;
        let listing = listing_of(&content, context).await?;
        let mut fingerprints = listing.lines().filter(|line| line.starts_with("fpr:"));
        if fingerprints.any(|line| line.trim_end_matches(':').ends_with(&self.id)) {
            return Ok(content);
        }
        Err(
            Failure::new(format!("the key that was given is not {}", self.id))
                .remedy("check `id` and the key's source; nothing was added")
                .parameter("id"),
        )
    }
}

impl Resource for Key {
    /// The IDs that apt trusts.
    type State = Vec<String>;
    type Step = Presence;

    async fn observe(&self, context: &Context) -> Result<Vec<String>> {
        // Listing a keyring that is missing would make it.
        if !self.keyring.is_empty() {
            let seen = observe(&*context.host, self.keyring.as_ref(), Read::Nothing).await?;
            if seen.target().is_none() {
                return Ok(Vec::new());
            }
        }
        let script = self.apt_key(["adv", "--list-public-keys", "--with-colons"]);
        let listing = perform(script, "listing apt's keys", context).await?;
        Ok(ids_in(&listing.stdout_text()))
    }

    fn plan(&self, trusted: &Vec<String>) -> Result<Vec<Presence>> {
        let is_trusted = trusted.iter().any(|id| self.is_it(id));
        let differs = is_trusted != (self.args.state == Presence::Present);
        Ok(Vec::from_iter(differs.then_some(self.args.state)))
    }

    async fn apply(
        &self,
        goal: &Presence,
        _: Vec<String>,
        context: &Context,
    ) -> Result<Applied<Vec<String>>> {
        let script = match (goal, &self.args.keyserver, &self.content) {
            (Presence::Absent, ..) => self.apt_key(["del", self.last_digits(16)]),
            (_, Some(server), _) => {
                self.apt_key(["adv", "--no-tty", "--keyserver", server, "--recv", &self.id])
            }
            (.., Some(content)) => self.apt_key(["add", "-"]).input(content.clone()),
            _ => self
                .apt_key(["add", "-"])
                .input(self.vouched_content(context).await?),
        };
        perform(script, "changing apt's keys", context).await?;
        let trusted = self.observe(context).await?;
        if !self.plan(&trusted)?.is_empty() {
            let message = format!("apt-key succeeded, but did not change the key {}", self.id);
            return Err(Failure::new(message).remedy("check `id`, which cannot be a subkey's"));
        }
        Ok(Applied::Done(trusted))
    }

    fn pretend(&self, goal: &Presence, mut trusted: Vec<String>) -> Vec<String> {
        match goal {
            Presence::Present => trusted.push(self.last_digits(16).to_owned()),
            Presence::Absent => trusted.retain(|id| !self.is_it(id)),
        }
        trusted
    }

    fn describe(&self, before: &Vec<String>, steps: &[Presence], after: &Vec<String>) -> Outcome {
        let lines = |ids: &[String]| ids.iter().map(|id| format!("{id}\n")).collect();
        let outcome = compared("apt's keys", lines(before), lines(after)).with_all(json!({
            "id": self.id, "key_id": self.id, "before": before,
            "fp": self.last_digits(16), "short_id": self.last_digits(8),
        }));
        match steps {
            [] => outcome,
            _ => outcome.with("after", after.clone()),
        }
    }
}
