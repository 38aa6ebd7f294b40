//! `blockinfile`: lines of a text file between two markers.

use gatewright_api::{About, Context, Failure, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::disk::{Attributes, Edit, Safeguards, TextFile, expand};
use super::text::Anchor;
use super::text::block::Block;
use super::{Presence, no_such_file};

pub(super) struct BlockInFile;

/// Keeps a block of lines in a file. A marker line above it and one below let later runs find it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file. A link is followed.
    #[schemars(extend("x-aliases" = ["dest", "destfile", "name"]))]
    path: String,
    /// Whether the block should be there.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// The lines between the markers. Empty text removes the block.
    #[schemars(extend("x-aliases" = ["content"], "default" = ""))]
    block: String,
    /// The marker line, in which `{mark}` stands for `marker_begin` or `marker_end`. Each block of
    /// a file needs its own.
    #[schemars(extend("default" = "# {mark} ANSIBLE MANAGED BLOCK"))]
    marker: String,
    /// The word in the upper marker.
    #[schemars(extend("default" = "BEGIN"))]
    marker_begin: String,
    /// The word in the lower marker.
    #[schemars(extend("default" = "END"))]
    marker_end: String,
    /// A new block goes after the last line that matches this regular expression. `EOF`, or no
    /// match, means the end. After `(?m)`, the expression may span lines.
    insertafter: Option<String>,
    /// A new block goes before the last line that matches this regular expression. `BOF` means
    /// the start, and no match the end.
    insertbefore: Option<String>,
    /// Keep a blank line above the block, unless it starts the file.
    #[serde(default)]
    prepend_newline: bool,
    /// Keep a blank line below the block, unless it ends the file.
    #[serde(default)]
    append_newline: bool,
    /// Create the file and its folders if they are missing.
    #[serde(default)]
    create: bool,
    #[serde(flatten)]
    safeguards: Safeguards,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for BlockInFile {
    type Args = Args;

    const ABOUT: About = About {
        name: "blockinfile",
        summary: "Keep a marked block of lines in a text file",
        examples: r##"
- name: Name the servers
  blockinfile:
    path: /etc/hosts
    marker: "# {mark} consul servers"
    block: |
      192.0.2.11 consul1
      192.0.2.12 consul2
"##,
        returns: &[
            ("msg", "What was done."),
            ("backup_file", "The backup's path, if one was made."),
        ],
        properties: &[Property::ListsDiffs, Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let [begin, end] =
            [&args.marker_begin, &args.marker_end].map(|mark| args.marker.replace("{mark}", mark));
        if begin.contains('\n') || end.contains('\n') {
            let failure = Failure::new("a marker of several lines is never found again");
            let remedy = "write it on one line; `prepend_newline` adds a blank line";
            return Err(failure.remedy(remedy).parameter("marker"));
        }
        let is_present = args.state == Presence::Present;
        let block = Block {
            begin: &begin,
            end: &end,
            body: if is_present { &args.block } else { "" },
            anchor: &Anchor::new(args.insertafter.as_deref(), args.insertbefore.as_deref())?,
            blank_line_before: args.prepend_newline,
            blank_line_after: args.append_newline,
        };
        let path = expand(&args.path, context).await?;
        let edit = |old: Option<&[u8]>| {
            if old.is_none() && !args.create {
                return Err(no_such_file(&path, "add `create: true` to make it"));
            }
            if old.is_none() && !is_present {
                return Ok(
                    Edit::to(None).with("msg", format!("File {} not present", path.display()))
                );
            }
            let content = block.apply(old.unwrap_or_default())?;
            let message = match old {
                None => "File created",
                Some(old) if old == content => "",
                Some(_) if block.body.is_empty() => "Block removed",
                Some(_) => "Block inserted",
            };
            Ok(Edit::to(content).with("msg", message))
        };
        let file = TextFile {
            path: &path,
            attributes: &args.attributes,
            safeguards: &args.safeguards,
            follow: true,
        };
        file.converge(context, edit).await
    }
}
