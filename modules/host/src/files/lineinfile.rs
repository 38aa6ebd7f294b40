//! `lineinfile`: one line of a text file.

use std::path::Path;

use gatewright_api::{About, Context, Failure, Module, Outcome, Property, Result};
use gatewright_data::regex::Flags;
use schemars::JsonSchema;
use serde::Deserialize;

use super::disk::{Attributes, Edit, Safeguards, TextFile, expand};
use super::text::line::{Present, Search, remove};
use super::text::{Anchor, pattern};
use super::{Presence, exclusive, no_such_file, with_backup_as};

pub(super) struct LineInFile;

/// Makes sure that a file has a line, or that it has no line of some kind. The other lines stay
/// as they are, byte for byte.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file. A link is followed.
    #[schemars(extend("x-aliases" = ["dest", "destfile", "name"]))]
    path: String,
    /// Whether the line should be there.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// The line, without its ending.
    #[schemars(extend("x-aliases" = ["value"]))]
    line: Option<String>,
    /// A regular expression. The last line that it matches is replaced; with `state: absent`, all
    /// such lines go.
    #[schemars(extend("x-aliases" = ["regex"]))]
    regexp: Option<String>,
    /// Plain text to look for in each line, in place of `regexp`.
    search_string: Option<String>,
    /// Let `line` use the groups of `regexp`, as `\1` or `\g<name>`. No line is then added.
    #[serde(default)]
    backrefs: bool,
    /// A new line goes after the last one that matches this regular expression. `EOF`, or no
    /// match, means the end.
    insertafter: Option<String>,
    /// A new line goes before the last one that matches this regular expression. `BOF` means the
    /// start, and no match the end.
    insertbefore: Option<String>,
    /// Take the first line that matches, not the last.
    #[serde(default)]
    firstmatch: bool,
    /// Create the file and its folders if they are missing.
    #[serde(default)]
    create: bool,
    #[serde(flatten)]
    safeguards: Safeguards,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for LineInFile {
    type Args = Args;

    const ABOUT: About = About {
        name: "lineinfile",
        summary: "Add, replace or remove a line of a text file",
        examples: r"
- name: Forbid password logins
  lineinfile:
    path: /etc/ssh/sshd_config
    regexp: ^#?PasswordAuthentication\s
    line: PasswordAuthentication no
    validate: sshd -t -f %s
",
        returns: &[
            ("msg", "What was done."),
            (
                "found",
                "With `state: absent`, the number of lines removed.",
            ),
            ("backup", "The backup's path, or empty text."),
        ],
        properties: &[Property::ListsDiffs, Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let search = args.search()?;
        let anchor = Anchor::new(args.insertafter.as_deref(), args.insertbefore.as_deref())?;
        let present = args.present(search.as_ref(), &anchor)?;
        let path = expand(&args.path, context).await?;
        let file = TextFile {
            path: &path,
            attributes: &args.attributes,
            safeguards: &args.safeguards,
            follow: true,
        };
        let edit = |old: Option<&[u8]>| match &present {
            Some(present) => args.add(present, old, &path),
            None => args.remove(search.as_ref(), old),
        };
        let outcome = with_backup_as("backup", file.converge(context, edit).await?);
        Ok(match args.regexp.as_ref().or(args.search_string.as_ref()) {
            Some(text) if text.is_empty() => outcome.warn("an empty search matches every line"),
            _ => outcome,
        })
    }
}

impl Args {
    fn search(&self) -> Result<Option<Search>> {
        Ok(match (&self.regexp, &self.search_string) {
            (Some(_), Some(_)) => return Err(exclusive("regexp", "search_string")),
            (Some(regexp), _) => {
                let regex = pattern("regexp", regexp, Flags::default())?;
                Some(Search::Pattern(regex.into()))
            }
            (None, text) => text.clone().map(Search::Text),
        })
    }

    /// The line to have, or `None` for `state: absent`.
    fn present<'a>(
        &'a self,
        search: Option<&'a Search>,
        anchor: &'a Anchor,
    ) -> Result<Option<Present<'a>>> {
        let missing = match (self.state, &self.line) {
            (Presence::Absent, None) if search.is_none() => {
                "one of line, search_string, or regexp is required with state=absent"
            }
            (Presence::Absent, _) => return Ok(None),
            _ if self.backrefs && self.regexp.is_none() => "regexp is required with backrefs=true",
            (Presence::Present, None) => "line is required with state=present",
            (Presence::Present, Some(line)) => {
                return Ok(Some(Present {
                    line,
                    search,
                    anchor,
                    backrefs: self.backrefs,
                    first_match: self.firstmatch,
                }));
            }
        };
        Err(Failure::new(missing).remedy("add it to the task"))
    }

    fn add(&self, present: &Present<'_>, old: Option<&[u8]>, path: &Path) -> Result<Edit> {
        if old.is_none() && !self.create {
            return Err(no_such_file(path, "add `create: true` to make it"));
        }
        let (content, message) = present.apply(old.unwrap_or_default())?;
        let exists = old.is_some() || !content.is_empty();
        Ok(Edit::to(exists.then_some(content)).with("msg", message))
    }

    fn remove(&self, search: Option<&Search>, old: Option<&[u8]>) -> Result<Edit> {
        let Some(old) = old else {
            return Ok(Edit::to(None).with("msg", "file not present"));
        };
        let (content, found) = remove(old, search, self.line.as_deref())?;
        let message = match found {
            0 => String::new(),
            _ => format!("{found} line(s) removed"),
        };
        Ok(Edit::to(content).with("found", found).with("msg", message))
    }
}
