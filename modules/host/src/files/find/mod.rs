//! `find`: the files in folders that meet conditions.

mod filter;

use std::path::Path;

use gatewright_api::host::Script;
use gatewright_api::{About, CheckMode, Context, Failure, Fields, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use self::filter::Filter;
use super::disk::{
    Algorithm, FileKind, Read, Stat, TEXT_LIMIT, checksums, expand, list, look_up, observe, shown,
};
use super::stat::facts;
use crate::selection::Selection;

pub(super) struct Find;

/// Lists the files in folders that meet every condition given.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The folders to look in.
    #[schemars(extend("x-aliases" = ["name", "path"]))]
    paths: Vec<String>,
    /// A list of shell patterns, of which a file's name must match one.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["pattern"]))]
    patterns: Selection,
    /// Shell patterns, of which a file's name must match none.
    #[schemars(extend("x-aliases" = ["exclude"]))]
    excludes: Option<Vec<String>>,
    /// `patterns` and `excludes` are regular expressions, matched at the start of the name.
    #[serde(default)]
    use_regex: bool,
    /// The kind of thing to find.
    #[schemars(extend("default" = "file"))]
    file_type: FileType,
    /// Include names that start with a dot.
    #[serde(default)]
    hidden: bool,
    /// Look in subfolders too.
    #[serde(default)]
    recurse: bool,
    /// With `recurse`, how many levels to look at.
    depth: Option<u32>,
    /// Enter links to folders.
    #[serde(default)]
    follow: bool,
    /// At least this old or, if negative, at most: a number with `s`, `m`, `h`, `d` or `w`.
    age: Option<String>,
    /// The time that `age` is measured from.
    #[schemars(extend("default" = "mtime"))]
    age_stamp: Stamp,
    /// At least this large or, if negative, at most: a number with `b`, `k`, `m`, `g` or `t`.
    size: Option<String>,
    /// The permissions to have, as octal or symbolic text.
    mode: Option<Json>,
    /// The permissions must equal `mode`. Otherwise one of its bits is enough.
    #[schemars(extend("default" = true))]
    exact_mode: bool,
    /// A regular expression that must match at the start of one of the file's lines.
    contains: Option<String>,
    /// `contains` may match anywhere, and across lines.
    #[serde(default)]
    read_whole_file: bool,
    /// The character encoding of the files, for `contains`.
    encoding: Option<String>,
    /// Return each regular file's checksum.
    #[serde(default)]
    get_checksum: bool,
    /// The kind of checksum.
    #[schemars(extend("default" = "sha1", "x-aliases" = ["checksum", "checksum_algo"]))]
    checksum_algorithm: Algorithm,
    /// Stop after this many matches.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum FileType {
    Any,
    Directory,
    File,
    Link,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Stamp {
    Atime,
    Ctime,
    Mtime,
}

impl Module for Find {
    type Args = Args;

    const ABOUT: About = About {
        name: "find",
        summary: "List the files that meet conditions",
        examples: r#"
- name: Find snapshots older than a month
  find:
    paths: /var/backups/consul
    patterns: "*.snap"
    age: 30d
  register: old
"#,
        returns: &[
            ("files", "Each match, described as `stat` describes a file."),
            ("matched", "The number of matches."),
            ("examined", "The number of files looked at."),
            (
                "skipped_paths",
                "The paths that could not be searched, each with the cause.",
            ),
        ],
        check_mode: CheckMode::Reads,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let now = match args.age {
            Some(_) => time_on_host(context).await?,
            None => 0,
        };
        let filter = Filter::new(&args, now)?;
        let Walk {
            candidates,
            examined,
            mut skipped,
        } = args.walk(context).await?;
        let mut matches = Vec::new();
        for file in &candidates {
            if Some(matches.len()) == args.limit {
                break;
            }
            if filter.admits(file)? && has_content(&filter, file, &mut skipped, context).await? {
                matches.push(file);
            }
        }
        let mut outcome = Outcome::ok();
        for (path, cause) in &skipped {
            let cause = cause.as_str().unwrap_or_default();
            outcome = outcome.warn(format!("Skipped '{path}' path: {cause}"));
        }
        let message = if Some(matches.len()) == args.limit {
            "Limit of matches reached"
        } else if skipped.is_empty() {
            "All paths examined"
        } else {
            "Not all paths examined, check warnings for details"
        };
        Ok(outcome
            .with("files", args.describe(&matches, context).await?)
            .with("matched", matches.len())
            .with("examined", examined)
            .with("skipped_paths", skipped)
            .with("msg", message))
    }
}

#[derive(Default)]
struct Walk {
    /// Each folder's own files come before its subfolders'.
    candidates: Vec<Stat>,
    examined: usize,
    /// What could not be read, with the cause.
    skipped: Fields,
}

impl Args {
    async fn walk(&self, context: &Context) -> Result<Walk> {
        let depth = self.depth.filter(|depth| *depth > 0);
        // Ansible's `examined` also counts the first level that is too deep.
        let listed_depth = if self.recurse {
            depth.map(|depth| depth.saturating_add(1))
        } else {
            Some(1)
        };
        let mut walk = Walk::default();
        for path in &self.paths {
            let folder = expand(path, context).await?;
            let listing = list(&*context.host, &folder, listed_depth, self.follow).await?;
            let mut files = listing.files;
            walk.examined += files.len();
            if let Some(depth) = depth {
                let deepest = folder.components().count() + depth as usize;
                files.retain(|file| file.path.components().count() <= deepest);
            }
            let order = |file: &Stat| (file.path.parent().map(Path::to_owned), file.is_folder());
            files.sort_by_cached_key(order);
            if let Some(said) = listing.complaint {
                let closed = closed_folders(&files, context).await?;
                if closed.is_empty() {
                    walk.skipped.insert(shown(&folder), said.into());
                }
                let denied = |path: String| (path, "Permission denied".into());
                walk.skipped.extend(closed.into_iter().map(denied));
            }
            walk.candidates.extend(files);
        }
        Ok(walk)
    }

    async fn describe(&self, matches: &[&Stat], context: &Context) -> Result<Vec<Fields>> {
        let regular = matches
            .iter()
            .filter(|file| self.get_checksum && file.kind == FileKind::File);
        let paths: Vec<_> = regular.map(|file| file.path.as_path()).collect();
        let sums = checksums(&*context.host, &paths, self.checksum_algorithm).await?;
        let describe = |file: &&Stat| {
            let mut facts = facts(file);
            for name in ["pw_name", "gr_name"] {
                facts.entry(name).or_insert_with(|| "".into());
            }
            facts
                .extend((sums.get(&file.path)).map(|sum| ("checksum".into(), sum.as_str().into())));
            facts
        };
        Ok(matches.iter().map(describe).collect())
    }
}

/// The folders among `files` that the task's user may not look into.
async fn closed_folders(files: &[Stat], context: &Context) -> Result<Vec<String>> {
    let folders = files.iter().filter(|file| file.is_folder());
    let mut folders = Vec::from_iter(folders.map(|folder| folder.path.as_path()));
    let answers = look_up(&*context.host, "closed", &folders).await?;
    folders.retain(|path| {
        answers
            .get(*path)
            .is_some_and(|it| it.as_os_str() == "closed")
    });
    Ok(folders.into_iter().map(shown).collect())
}

/// A file that cannot be searched does not match, and is added to `skipped`.
async fn has_content(
    filter: &Filter<'_>,
    file: &Stat,
    skipped: &mut Fields,
    context: &Context,
) -> Result<bool> {
    if !filter.needs_content() {
        return Ok(true);
    }
    let seen = observe(&*context.host, &file.path, Read::Content(TEXT_LIMIT)).await?;
    let cause = match &seen.content {
        Some(content) => match filter.admits_content(content)? {
            Some(is_match) => return Ok(is_match),
            None => "it is not in the encoding that was named",
        },
        None if file.kind == FileKind::File && seen.target().is_some() => "it cannot be read",
        None => return Ok(false),
    };
    skipped.insert(shown(&file.path), cause.into());
    Ok(false)
}

async fn time_on_host(context: &Context) -> Result<i64> {
    let output = context
        .host
        .script(Script::program(["date", "+%s"]))
        .await?;
    let printed = output
        .or_fail("cannot read the host's clock")?
        .stdout_text();
    (printed.trim().parse()).map_err(|_| Failure::new(format!("`date` printed {printed:?}")))
}
