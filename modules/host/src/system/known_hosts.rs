use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::Deserialize;
use sha1::{Digest, Sha1};

use super::{Presence, converge_text, with_line};
use crate::files::disk::{self, shown};

/// Adds a host's key to an SSH `known_hosts` file, or removes it. A key of the same type that the
/// host had is replaced.
#[derive(Deserialize, JsonSchema)]
pub(super) struct KnownHosts {
    /// The host as ssh looks it up: a name, an address, or `[NAME]:PORT`.
    #[schemars(extend("x-aliases" = ["host"]))]
    name: String,
    /// The line for the file, `HOST TYPE KEY`, or several as `ssh-keyscan` prints them.
    /// With `state: absent` and no key, all of the host's keys are removed.
    key: Option<String>,
    /// The file.
    #[schemars(extend("default" = "~/.ssh/known_hosts"))]
    path: String,
    /// Write the name as a hash.
    #[serde(default)]
    hash_host: bool,
    /// Whether the file should have the key.
    #[serde(default)]
    state: Presence,
}

/// A line of the file.
struct Entry<'a> {
    line: &'a str,
    /// `@cert-authority`, `@revoked` or nothing.
    marker: &'a str,
    hosts: &'a str,
    kind: &'a str,
    key: &'a str,
}

impl Module for KnownHosts {
    type Args = Self;

    const ABOUT: About = About {
        name: "known_hosts",
        summary: "Manage a host's key in a known_hosts file",
        examples: "\
- known_hosts:
    name: git.example.org
    key: git.example.org ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFv0tTfA
",
        returns: &[("name", "The host."), ("path", "The file.")],
        ..About::BUILTIN
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let name = args.name.trim().to_lowercase();
        let lines = args
            .key
            .as_deref()
            .unwrap_or_default()
            .lines()
            .map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let given = lines.map(|line| Entry::read(line).filter(|entry| entry.is_for(&name)));
        let Some(given) = given.collect::<Option<Vec<_>>>() else {
            return Err(
                Failure::new(format!("`key` is not a key of the host `{name}`"))
                    .remedy("write it as `HOST TYPE KEY`, and give one of its hosts as `name`")
                    .parameter("key"),
            );
        };
        if given.is_empty() && args.state == Presence::Present {
            return Err(Failure::new("`state: present` needs a `key`")
                .remedy("give the line that `ssh-keyscan` prints"));
        }
        let path = disk::expand(&args.path, context).await?;
        let edit = |text: Option<&str>| match args.state {
            Presence::Present => Some(args.with_keys(text.unwrap_or_default(), &name, &given)),
            Presence::Absent => text.map(|text| {
                without(text, &name, |old| match given.as_slice() {
                    [] => old.marker.is_empty(),
                    given => given.iter().any(|it| it.takes_the_place_of(old)),
                })
            }),
        };
        let outcome = converge_text(&path, false, edit, context).await?;
        Ok(outcome
            .with("name", args.name.as_str())
            .with("path", shown(&path)))
    }
}

impl KnownHosts {
    fn with_keys(&self, text: &str, name: &str, given: &[Entry<'_>]) -> String {
        let is_current = |old: &Entry<'_>, new: &Entry<'_>| {
            let has_same_hosts = if self.hash_host || new.is_hashed() {
                old.is_hashed()
            } else {
                old.hosts == new.hosts
            };
            has_same_hosts && (old.marker, old.kind, old.key) == (new.marker, new.kind, new.key)
        };
        let is_in = |text: &str, new: &Entry<'_>| {
            (text.lines().filter_map(Entry::read))
                .any(|old| old.is_for(name) && is_current(&old, new))
        };
        let missing: Vec<_> = given.iter().filter(|new| !is_in(text, new)).collect();
        let kept = without(text, name, |old| {
            missing.iter().any(|new| new.takes_the_place_of(old))
                && !given.iter().any(|new| is_current(old, new))
        });
        missing.iter().fold(kept, |text, new| {
            let hosts = if self.hash_host {
                hashed(name, &Sha1::digest(uuid::Uuid::new_v4()))
            } else {
                new.hosts.to_owned()
            };
            let after_marker = new.line.get(new.marker.len()..).unwrap_or_default();
            with_line(
                text,
                format!(
                    "{}{}\n",
                    new.marker,
                    after_marker.replacen(new.hosts, &hosts, 1)
                ),
            )
        })
    }
}

/// The text without those lines of the host `name` that are `unwanted`.
fn without(text: &str, name: &str, unwanted: impl Fn(&Entry<'_>) -> bool) -> String {
    let stays =
        |line: &&str| !Entry::read(line).is_some_and(|old| old.is_for(name) && unwanted(&old));
    text.split_inclusive('\n').filter(stays).collect()
}

impl<'a> Entry<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = words
            .next_if(|word| word.starts_with('@'))
            .unwrap_or_default();
        let hosts = words.next().filter(|word| !word.starts_with('#'))?;
        Some(Self {
            line,
            marker,
            hosts,
            kind: words.next()?,
            key: words.next()?,
        })
    }

    fn is_hashed(&self) -> bool {
        self.hosts.starts_with("|1|")
    }

    fn is_for(&self, name: &str) -> bool {
        if self.is_hashed() {
            let salt = self
                .hosts
                .split('|')
                .nth(2)
                .and_then(|salt| BASE64.decode(salt).ok());
            return salt.is_some_and(|salt| hashed(name, &salt) == self.hosts);
        }
        let matches = |pattern: &str| {
            // Brackets stand for themselves, as in `[host]:2222`.
            let pattern = glob::Pattern::new(&pattern.to_lowercase().replace('[', "[[]"));
            pattern.is_ok_and(|pattern| pattern.matches(name))
        };
        let patterns = || self.hosts.split(',');
        patterns().any(matches)
            && !patterns()
                .filter_map(|it| it.strip_prefix('!'))
                .any(matches)
    }

    /// A host has one plain key of each type, but may have many authorities and revoked keys.
    fn takes_the_place_of(&self, old: &Self) -> bool {
        (self.marker, self.kind) == (old.marker, old.kind)
            && (self.marker.is_empty() || self.key == old.key)
    }
}

fn hashed(name: &str, salt: &[u8]) -> String {
    let digest = Hmac::<Sha1>::new_from_slice(salt).map(|mac| mac.chain_update(name).finalize());
    let digest = digest.map(|digest| BASE64.encode(digest.into_bytes()));
    format!("|1|{}|{}", BASE64.encode(salt), digest.unwrap_or_default())
}
