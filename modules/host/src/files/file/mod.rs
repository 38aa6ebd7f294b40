//! `file`: what kind of thing is at a path, and its attributes.

mod links;
mod plan;
mod recurse;
mod times;

use gatewright_api::{About, Context, Failure, Module, Outcome, Property, Result, reconcile};
use schemars::JsonSchema;
use serde::Deserialize;

use self::plan::ManagedPath;
use self::times::Times;
use super::disk::{Attributes, expand};

pub(super) struct File;

/// Makes a folder, a link or an empty file, removes a path, or sets the owner, mode and times of
/// what is there.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The path.
    #[schemars(extend("x-aliases" = ["dest", "name"]))]
    path: String,
    /// What should be there. `directory` makes missing parents too, `absent` removes a whole tree,
    /// `touch` makes a file and sets its times, and `file` creates nothing. Unset means whatever
    /// is there.
    state: Option<State>,
    /// What a link leads to. For a symbolic link, a relative path starts at the link's folder.
    src: Option<String>,
    /// Give the attributes to everything in a directory too.
    #[serde(default)]
    recurse: bool,
    /// Let a link replace a file or an empty directory, or lead to something that is missing.
    #[serde(default)]
    force: bool,
    /// Give the attributes to what a link leads to, not to the link.
    #[schemars(extend("default" = true))]
    follow: bool,
    /// `now`, `preserve` or a time in the host's zone. The default is `now` for `touch`, and
    /// otherwise `preserve`.
    modification_time: Option<String>,
    /// The `strptime` format of `modification_time`.
    #[schemars(extend("default" = "%Y%m%d%H%M.%S"))]
    modification_time_format: String,
    /// Like `modification_time`, for the time of the last access.
    access_time: Option<String>,
    /// The `strptime` format of `access_time`.
    #[schemars(extend("default" = "%Y%m%d%H%M.%S"))]
    access_time_format: String,
    #[serde(flatten)]
    attributes: Attributes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Absent,
    Directory,
    File,
    Hard,
    Link,
    Touch,
}

impl Module for File {
    type Args = Args;

    const ABOUT: About = About {
        name: "file",
        summary: "Manage a directory, a link, or a file's attributes",
        examples: r#"
- name: Make the data directory
  file:
    path: /var/lib/consul
    state: directory
    owner: consul
    mode: "0750"

- name: Point at the current release
  file:
    src: /opt/consul/1.20/consul
    dest: /usr/local/bin/consul
    state: link
"#,
        returns: &[
            ("path", "The path, for `file`, `directory` and `absent`."),
            ("dest", "The path, for `link`, `hard` and `touch`."),
            ("src", "What the link leads to."),
            (
                "state",
                "What is there now; its owner, group, mode and size are returned too.",
            ),
        ],
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let src = match args.src.as_deref().filter(|src| !src.is_empty()) {
            Some(src) => Some(expand(src, context).await?),
            None => None,
        };
        let managed = ManagedPath {
            path: expand(&args.path, context).await?,
            src,
            times: Times::of(&args, context).await?,
            shows_diff: context.diff,
            is_check: context.is_check(),
            args,
        };
        let with_path = |failure: Failure| failure.with("path", super::disk::shown(&managed.path));
        reconcile(&managed, context).await.map_err(with_path)
    }
}
