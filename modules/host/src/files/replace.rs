//! `replace`: every match of a pattern in a text file.

use gatewright_api::{About, Context, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::disk::{Attributes, Edit, Safeguards, TextFile, expand};
use super::no_such_file;
use super::text::encoding::Encoding;
use super::text::substitute::Substitution;

pub(super) struct Replace;

/// Replaces every match of a regular expression in a file. For a second run to change nothing,
/// the expression must not match its own replacement.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file. A link is followed.
    #[schemars(extend("x-aliases" = ["dest", "destfile", "name"]))]
    path: String,
    /// The regular expression. `^` and `$` match at every line.
    regexp: String,
    /// The new text, with `\1` or `\g<name>` for groups. Empty text deletes the matches.
    #[schemars(extend("default" = ""))]
    replace: String,
    /// Work only after the first match of this regular expression.
    after: Option<String>,
    /// Work only before a match of this regular expression: the next one after `after`, or else
    /// the last.
    before: Option<String>,
    /// The file's character encoding.
    #[schemars(extend("default" = "utf-8"))]
    encoding: String,
    #[serde(flatten)]
    safeguards: Safeguards,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for Replace {
    type Args = Args;

    const ABOUT: About = About {
        name: "replace",
        summary: "Replace every match of a regular expression in a file",
        examples: r"
- name: Turn swap off at boot
  replace:
    path: /etc/fstab
    regexp: '^([^#\n].*\sswap\s.*)$'
    replace: '# \1'
",
        returns: &[
            ("msg", "How many replacements were made."),
            ("backup_file", "The backup's path, if one was made."),
        ],
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (after, before) = (args.after.as_deref(), args.before.as_deref());
        let substitution = Substitution::new(&args.regexp, &args.replace, after, before)?;
        let encoding = Encoding::named("encoding", &args.encoding)?;
        let path = expand(&args.path, context).await?;
        let edit = |old: Option<&[u8]>| {
            let old = old.ok_or_else(|| no_such_file(&path, "create it first"))?;
            let (text, encoding) = encoding.decode(old)?;
            let (content, message) = match substitution.apply(&text)? {
                None => {
                    let message = "Pattern for before/after params did not match the given file";
                    (old.to_vec(), message.to_owned())
                }
                Some((new, _)) if new == text => (old.to_vec(), String::new()),
                Some((new, count)) => {
                    (encoding.encode(&new)?, format!("{count} replacements made"))
                }
            };
            Ok(Edit::to(content).with("msg", message).with("rc", 0))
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
