//! A server's objects at one moment, as versioned JSON. Questions about access read nothing else,
//! so a live server and a saved file give the same answers.

mod checksum;
mod diff;
mod planned;

use std::collections::BTreeMap;
use std::io::IsTerminal;

use gatewright_data::{Error, Origin, Source};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;
use serde_json::{Value as Json, json};

use checksum::Checksum;
pub use diff::{AccessChange, Compared, DiffOptions, Effect, ObjectChange, changed_objects};
pub use planned::{Comparison, Layout};

use crate::{Context, Failure, Outcome, Result, Waiting, controller_file};

const FORMAT: &str = "gatewright-snapshot";
const VERSION: u64 = 1;

/// Objects as the API gives them, by the name of their collection.
pub type Collections = BTreeMap<String, Vec<Json>>;

#[derive(Debug, Clone)]
pub struct Snapshot {
    /// The suite: `openstack` or `consul`.
    pub system: &'static str,
    pub server: String,
    pub taken_at: String,
    /// What could not be read, by collection, with the reason.
    pub unreadable: BTreeMap<String, String>,
    /// The file that it came from, as the user wrote it.
    pub path: Option<String>,
    /// Kept as text: parsing straight into a suite's types is much faster than by way of a tree.
    text: String,
}

/// Loosely typed, so that a foreign or newer file is recognised before its shape is judged.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    format: Json,
    version: Json,
    system: Json,
    server: Json,
    taken_at: Json,
    unreadable: Json,
    sha256: Json,
    collections: Checksum,
}

impl Header {
    fn checksum(&self) -> String {
        let rest = json!([self.system, self.server, self.taken_at, self.unreadable]);
        self.collections.finish_with(&rest)
    }
}

impl Snapshot {
    /// A snapshot taken now. The caller has removed every secret from the objects.
    pub fn new(
        system: &'static str,
        server: String,
        collections: &Collections,
        unreadable: BTreeMap<String, String>,
    ) -> Self {
        let taken_at = format!("{:.0}", jiff::Timestamp::now());
        let header = [
            ("format", json!(FORMAT)),
            ("version", json!(VERSION)),
            ("system", json!(system)),
            ("server", json!(server)),
            ("taken_at", json!(taken_at)),
            ("unreadable", json!(unreadable)),
            ("sha256", json!("")),
        ];
        let header = header.map(|(key, value)| format!("  \"{key}\": {value},\n"));
        let lists: Vec<_> = collections.iter().map(collection_text).collect();
        let (header, lists) = (header.concat(), lists.join(",\n"));
        let text = format!("{{\n{header}  \"collections\": {{\n{lists}\n  }}\n}}\n");
        Self {
            system,
            server,
            taken_at,
            unreadable,
            path: None,
            text: with_checksum(text),
        }
    }

    /// Reads a file on the controller.
    pub fn load(path: &str, system: &'static str, context: &Context) -> Result<Self> {
        Self::from_text(controller_file::read_text(path, context)?, path, system)
    }

    pub fn from_text(text: String, path: &str, system: &'static str) -> Result<Self> {
        let refusal = |cause: &str| Failure::new(format!("{path} {cause}")).remedy(retake(system));
        if text.trim().is_empty() {
            return Err(refusal("is empty"));
        }
        if !text.trim_start().starts_with('{') {
            return Err(refusal("is not a gatewright snapshot"));
        }
        let header: Header = serde_json::from_str(&text).map_err(|error| {
            // The checksum's reader does not pass on what kind of error it met.
            let plain = serde_json::from_str::<IgnoredAny>(&text).err();
            damaged(&plain.unwrap_or(error), path, system)
        })?;
        if header.format != FORMAT {
            return Err(refusal("is not a gatewright snapshot"));
        }
        match header.version.as_u64() {
            Some(VERSION) => {}
            Some(newer) if newer > VERSION => {
                let cause = format!(
                    "is a snapshot of version {newer}, and this gatewright reads version {VERSION}"
                );
                return Err(refusal(&cause).remedy("upgrade gatewright"));
            }
            _ => return Err(refusal("is damaged: it has no valid `version`")),
        }
        if header.system != system {
            let cause = format!("is a snapshot of {}, not of \"{system}\"", header.system);
            return Err(refusal(&cause));
        }
        if !header.sha256.is_null() && header.sha256 != header.checksum() {
            let remedy = format!(
                "{}; if the edit is meant, remove its `sha256`",
                retake(system)
            );
            return Err(refusal("has been edited since it was taken").remedy(remedy));
        }
        let rest = json!([header.server, header.taken_at, header.unreadable]);
        let (server, taken_at, unreadable) = serde_json::from_value(rest)
            .map_err(|_| refusal("is damaged: it lacks `server`, `taken_at` or `unreadable`"))?;
        Ok(Self {
            system,
            server,
            taken_at,
            unreadable,
            path: Some(path.to_owned()),
            text,
        })
    }

    /// The collections, as a struct with a list for each one that is needed, or as [`Collections`].
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        #[derive(Deserialize)]
        struct Document<T> {
            collections: T,
        }
        match (serde_json::from_str::<Document<T>>(&self.text), &self.path) {
            (Ok(document), _) => Ok(document.collections),
            (Err(error), Some(path)) => Err(damaged(&error, path, self.system)),
            (Err(error), None) => Err(Failure::new(format!(
                "{} sent an object that gatewright cannot read: {error}",
                self.server
            ))
            .remedy(format!(
                "`gatewright {} snapshot` prints the object on that line",
                self.system
            ))),
        }
    }

    /// The result of a `snapshot` command, which prints the file.
    pub fn into_outcome(self) -> Outcome {
        let mut outcome = Outcome::ok();
        for (collection, reason) in &self.unreadable {
            outcome = outcome.warn(format!("the snapshot has no {collection}: {reason}"));
        }
        outcome.summary(self.text)
    }
}

/// A snapshot's text with its `sha256` brought up to date, as after a secret in it was masked.
/// Any other text stays as it is.
pub fn with_checksum(text: String) -> String {
    match serde_json::from_str::<Header>(&text) {
        Ok(header) if header.format == FORMAT => {
            let field = |value: &Json| format!("\"sha256\": {value}");
            text.replacen(&field(&header.sha256), &field(&header.checksum().into()), 1)
        }
        _ => text,
    }
}

/// Shows on a terminal what is being read, until the guard is dropped. A log needs no such lines.
pub fn reading(collection: &str, context: &Context) -> Option<Waiting> {
    let show = || context.waiting(format!("reading the {}", collection.replace('_', " ")));
    std::io::stderr().is_terminal().then(show)
}

/// One object on each line, so that version control and error messages can point at it.
fn collection_text((name, objects): (&String, &Vec<Json>)) -> String {
    let lines: Vec<_> = objects.iter().map(|it| format!("\n      {it}")).collect();
    format!("    {}: [{}\n    ]", json!(name), lines.join(","))
}

fn retake(system: &str) -> String {
    format!("take one with `gatewright {system} snapshot >FILE`")
}

fn damaged(error: &serde_json::Error, path: &str, system: &str) -> Failure {
    let message = match error.classify() {
        Category::Eof => format!("{path} is cut short"),
        _ => format!("{path} is damaged: {error}"),
    };
    let place = Origin::new(&Source::new(path), error.line(), error.column());
    Error::new(message).remedy(retake(system)).at(&place).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved() -> (Collections, String) {
        let tokens = vec![json!({"ID": "a\n\"é"}), json!({"ID": "b"})];
        let collections = Collections::from([("tokens".into(), tokens), ("roles".into(), vec![])]);
        let unreadable = BTreeMap::from([("roles".into(), "403".into())]);
        let snapshot = Snapshot::new("consul", "http://a".into(), &collections, unreadable);
        (collections, snapshot.text)
    }

    fn refusal(text: &str) -> String {
        let read = Snapshot::from_text(text.to_owned(), "f", "consul");
        let parsed = read.and_then(|snapshot| snapshot.parse::<Collections>());
        parsed.unwrap_err().to_string()
    }

    #[test]
    fn a_snapshot_reads_back_whole() {
        let (collections, text) = saved();
        let snapshot = Snapshot::from_text(text, "f", "consul").unwrap();
        assert_eq!(snapshot.parse::<Collections>().unwrap(), collections);
        assert_eq!(snapshot.server, "http://a");
        assert_eq!(snapshot.unreadable["roles"], "403");
    }

    #[test]
    fn the_checksum_survives_other_layouts_and_follows_masking() {
        let (_, text) = saved();
        let tree: Json = serde_json::from_str(&text).unwrap();
        for text in [
            tree.to_string().replace('é', "\\u00e9"),
            format!("{tree:#}").replace('\n', "\r\n"),
            with_checksum(text.replace("\"b\"", "\"********\"")),
        ] {
            Snapshot::from_text(text, "f", "consul").unwrap();
        }
    }

    #[test]
    fn a_file_cut_at_any_place_is_refused() {
        let (_, text) = saved();
        for (end, _) in text.trim_end().char_indices().skip(1) {
            assert_eq!(refusal(&text[..end]), "f is cut short");
        }
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let (_, text) = saved();
        let unchecked = text.replace("sha256", "was");
        for (text, cause) in [
            ("\n".to_owned(), "f is empty"),
            ("- hosts: all".to_owned(), "f is not a gatewright snapshot"),
            (r#"{"version": 4}"#.to_owned(), "f is not a gatewright"),
            (text.replace(": 1,", ": 2,"), "f is a snapshot of version 2"),
            (
                text.replace("consul", "other"),
                "f is a snapshot of \"other",
            ),
            (text.replace("\"b\"", "\"c\""), "f has been edited"),
            (text.replace("403", "404"), "f has been edited"),
            (
                unchecked.replace("collections", "c"),
                "f is damaged: missing",
            ),
            (unchecked.replace("server", "s"), "f is damaged: it lacks"),
            (text.repeat(2), "f is damaged: trailing"),
        ] {
            assert!(refusal(&text).starts_with(cause), "{}", refusal(&text));
        }
    }
}
