//! `tempfile`: a new private file or folder.

use std::path::Path;

use gatewright_api::host::Script;
use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use super::disk::{Read, Stat, expand, observe, operand};

const RANDOM_LETTERS: usize = 8;

pub(super) struct Tempfile;

/// Makes a file or folder with a new name, that only its owner can use. It stays until a task
/// removes it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// What to make.
    #[schemars(extend("default" = "file"))]
    state: State,
    /// The folder to make it in. Unset means the host's `TMPDIR`, or `/tmp`.
    path: Option<String>,
    /// The start of the name.
    #[schemars(extend("default" = "ansible."))]
    prefix: String,
    /// The end of the name.
    #[schemars(extend("default" = ""))]
    suffix: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Directory,
    File,
}

impl Module for Tempfile {
    type Args = Args;

    const ABOUT: About = About {
        name: "tempfile",
        summary: "Make a temporary file or folder",
        examples: r"
- name: Make a place to unpack in
  tempfile:
    state: directory
    prefix: consul.
  register: staging
",
        returns: &[(
            "path",
            "What was made; its owner, group and mode are returned too.",
        )],
        check_mode: CheckMode::Skips,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        for (name, part) in [("prefix", &args.prefix), ("suffix", &args.suffix)] {
            if part.contains('/') {
                let failure = Failure::new(format!("`{name}` cannot hold a slash"));
                return Err(failure.remedy("name the folder in `path`").parameter(name));
            }
        }
        let folder = expand(&args.path.unwrap_or_default(), context).await?;
        let mut random = Uuid::new_v4().simple().to_string();
        random.truncate(RANDOM_LETTERS);
        let kind = match args.state {
            State::Directory => "directory",
            State::File => "file",
        };
        let script = Script::new(include_str!("create.sh"))
            .arg(kind)
            .arg(operand(&folder))
            .arg(format!("{}{random}{}", args.prefix, args.suffix));
        let output = context.host.script(script).await?;
        let output = output.or_fail(format_args!("cannot make a temporary {kind}"))?;
        let path = output.stdout_text();
        let seen = observe(&*context.host, Path::new(&path), Read::Nothing).await?;
        let summary = seen.stat.as_ref().map(Stat::summary).unwrap_or_default();
        Ok(Outcome::changed().with("path", path).with_all(summary))
    }
}
