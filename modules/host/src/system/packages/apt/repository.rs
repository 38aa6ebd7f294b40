use std::path::Path;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Status};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::cache::{self, Retries};
use crate::files::disk::{Attributes, Mode, Safeguards, TextFile};
use crate::step::{read, step};
use crate::system::{Presence, edit_text, with_line};

const FOLDER: &str = "/etc/apt/sources.list.d";

pub(in crate::system::packages) struct AptRepository;

/// Adds or removes a line of apt's source lists. If the lists of packages then cannot be fetched,
/// the change is taken back.
#[derive(Deserialize, JsonSchema)]
pub(in crate::system::packages) struct Args {
    /// The line, starting with `deb` or `deb-src`.
    repo: String,
    /// Whether apt should use it.
    #[serde(default)]
    state: Presence,
    /// The file of /etc/apt/sources.list.d for a new line, without `.list`. The default is made
    /// from the URL.
    filename: Option<String>,
    /// The permissions of a file that is written. A new one gets `0644`.
    #[schemars(with = "Option<serde_json::Value>")]
    mode: Option<Mode>,
    /// Fetch the lists of packages after a change.
    #[schemars(extend("default" = true, "x-aliases" = ["update-cache"]))]
    update_cache: bool,
    #[serde(flatten)]
    retries: Retries,
    /// Has no effect: apt checks certificates as it is configured to.
    #[serde(rename = "validate_certs")]
    _validate_certs: Option<bool>,
    /// Has no effect: nothing needs installing for this module to run.
    #[serde(rename = "install_python_apt")]
    _install_python_apt: Option<bool>,
}

/// A file that has to change, and its text until now.
struct Change<'a> {
    path: String,
    old: Option<&'a str>,
}

impl Module for AptRepository {
    type Args = Args;

    const ABOUT: About = About {
        name: "apt_repository",
        summary: "Manage a source of apt's packages",
        examples: "\
- name: Add HashiCorp's repository
  apt_repository:
    repo: deb [signed-by=/etc/apt/keyrings/hc.asc] https://apt.releases.hashicorp.com bookworm main
    filename: hashicorp
",
        returns: &[
            ("repo", "The value of `repo`."),
            ("sources_added", "The files that were made."),
            ("sources_removed", "The files that were removed."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let source = args.source()?;
        let lists = read(step!("sources.sh"), "reading apt's sources", context).await?;
        let has_it = |text: &str| {
            text.lines()
                .any(|it| source_in(it).is_some_and(|it| it.0 == source))
        };
        let mut changes: Vec<_> = (lists.sections().filter(|(_, text)| has_it(text)))
            .map(|(path, text)| Change {
                path: path.to_owned(),
                old: Some(text),
            })
            .collect();
        if changes.is_empty() && args.state == Presence::Present {
            let path = args.file_for(&source);
            changes.push(Change {
                old: lists.get(&path),
                path,
            });
        }
        let edited = |old: Option<&str>| edited(old, &source, args.state);
        changes.retain(|change| edited(change.old).as_deref() != change.old);
        let mut outcome = Outcome::ok();
        for change in &changes {
            outcome
                .diffs
                .extend(args.write(change, edited, context).await?.diffs);
            outcome.status = Status::Changed;
        }
        let fetches = outcome.is_changed() && args.update_cache && !context.is_check();
        if fetches && let Err(failure) = cache::update(&args.retries, context).await {
            for change in &changes {
                args.write(change, |_| change.old.map(str::to_owned), context)
                    .await?;
            }
            return Err(failure);
        }
        let paths = |wanted: &dyn Fn(Option<&str>) -> bool| -> Vec<_> {
            changes
                .iter()
                .filter(|it| wanted(it.old))
                .map(|it| &it.path)
                .collect()
        };
        Ok(outcome.with_all(json!({
            "repo": args.repo,
            "state": args.state,
            "sources_added": paths(&|old| old.is_none()),
            "sources_removed": paths(&|old| edited(old).is_none()),
        })))
    }
}

impl Args {
    fn source(&self) -> Result<String> {
        let line = self.repo.trim();
        let (cause, remedy) = match source_in(line) {
            Some((source, true)) if !line.contains('\n') => return Ok(source),
            _ if line.starts_with("ppa:") => (
                "the `ppa:` shorthand is not supported",
                "download the PPA's key, and write its `deb [signed-by=KEY] ...` line",
            ),
            _ => (
                "invalid repository string",
                "write one line such as `deb URL SUITE COMPONENT`",
            ),
        };
        Err(Failure::new(cause).remedy(remedy).parameter("repo"))
    }

    fn file_for(&self, source: &str) -> String {
        let from_url = || {
            let after_options = source.rsplit(']').next().unwrap_or(source);
            let mut words = after_options
                .split(' ')
                .filter(|it| !matches!(*it, "" | "deb" | "deb-src"));
            let url = words.next().unwrap_or_default();
            let url = url.split_once("://").map_or(url, |(_, rest)| rest);
            let url = url.split_once('@').map_or(url, |(_, rest)| rest);
            let parts = url.split(|letter: char| !letter.is_ascii_alphanumeric());
            parts
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("_")
        };
        let name = self.filename.clone().unwrap_or_else(from_url);
        let path = Path::new(FOLDER).join(name + ".list");
        path.to_string_lossy().into_owned()
    }

    async fn write(
        &self,
        change: &Change<'_>,
        edit: impl Fn(Option<&str>) -> Option<String> + Sync,
        context: &Context,
    ) -> Result<Outcome> {
        let usual = change.old.is_none().then_some(Mode::Exact(0o644));
        let file = TextFile {
            path: Path::new(&change.path),
            attributes: &Attributes::default().with_mode(self.mode.clone().or(usual)),
            safeguards: &Safeguards::default(),
            follow: true,
        };
        file.converge(context, edit_text(edit)).await
    }
}

/// A line's source with single spaces and no comment, and whether it is turned on.
fn source_in(line: &str) -> Option<(String, bool)> {
    let line = line.trim();
    let body = line.strip_prefix('#').unwrap_or(line).split('#').next()?;
    let words: Vec<_> = body.split_whitespace().collect();
    matches!(words[..], ["deb" | "deb-src", _, _, ..])
        .then(|| (words.join(" "), !line.starts_with('#')))
}

/// The list with or without the source; `None` once nothing is left of it.
fn edited(old: Option<&str>, source: &str, state: Presence) -> Option<String> {
    let text = old.unwrap_or_default();
    let lines = || text.split_inclusive('\n');
    let is_it = |line: &str, is_on: bool| source_in(line) == Some((source.to_owned(), is_on));
    let is_on = lines().any(|line| is_it(line, true));
    match (state, is_on, lines().position(|line| is_it(line, false))) {
        (Presence::Present, true, _) | (Presence::Absent, false, _) => old.map(str::to_owned),
        (Presence::Present, _, None) => Some(with_line(text.to_owned(), format!("{source}\n"))),
        (Presence::Present, _, Some(off)) => {
            let turned_on = lines().enumerate().map(|(index, line)| {
                if index == off {
                    line.trim_start_matches(['#', ' ', '\t'])
                } else {
                    line
                }
            });
            Some(turned_on.collect())
        }
        (Presence::Absent, ..) => {
            let rest: String = lines().filter(|line| !is_it(line, true)).collect();
            Some(rest).filter(|rest| !rest.is_empty())
        }
    }
}
