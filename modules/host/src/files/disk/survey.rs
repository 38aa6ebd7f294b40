//! Looks at many files at once, in few round trips.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gatewright_api::host::Script;
use gatewright_api::{Failure, Host, Result};

use super::{Algorithm, Stat, operand};
use crate::step::Reply;

/// How many bytes of arguments one request carries.
pub(super) const ARGUMENT_BYTES: usize = 96 << 10;

const LIST: &str = concat!(include_str!("format.sh"), include_str!("list.sh"));
const STAT_ALL: &str = concat!(include_str!("format.sh"), r#"stat -c "$FORMAT" "$@""#);
pub(super) const LOOK_UP: &str = concat!(
    include_str!("../../step/section.sh"),
    include_str!("ids.sh"),
    include_str!("look_up.sh")
);
const NOT_FOUND: i32 = 127;

#[derive(Debug, Clone, Default)]
pub(crate) struct Listing {
    /// Sorted by path, so that a folder comes before what it holds.
    pub files: Vec<Stat>,
    /// What `find` said of the parts that it could not read.
    pub complaint: Option<String>,
}

impl Listing {
    /// The files, provided that none is missing.
    pub(crate) fn complete(self, folder: &Path) -> Result<Vec<Stat>> {
        match self.complaint {
            Some(said) => {
                Err(Failure::new(said).during(format!("cannot list {}", folder.display())))
            }
            None => Ok(self.files),
        }
    }
}

/// Everything under `folder`, down to `depth` levels. `follow` enters links to folders, and still
/// describes each link as a link.
pub(crate) async fn list(
    host: &dyn Host,
    folder: &Path,
    depth: Option<u32>,
    follow: bool,
) -> Result<Listing> {
    let script = Script::new(LIST)
        .arg(operand(folder))
        .arg(depth.map(|depth| depth.to_string()).unwrap_or_default())
        .arg(if follow { "follow" } else { "" });
    let mut output = host.script(script).await?;
    if output.code == NOT_FOUND {
        output = output.or_fail(format_args!("cannot list {}", folder.display()))?;
    }
    let mut files = Stat::parse_all(&output.stdout)?;
    for file in &mut files {
        file.path = folder.join(file.path.strip_prefix(".").unwrap_or(&file.path));
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    let complaint = (!output.succeeded()).then(|| output.stderr_text().trim().to_owned());
    Ok(Listing { files, complaint })
}

/// Describes those of `paths` that exist.
pub(crate) async fn stat_all(
    host: &dyn Host,
    paths: &[&Path],
    follow: bool,
) -> Result<HashMap<PathBuf, Stat>> {
    let tidy = |path: &Path| Path::new(".").join(path).components().collect::<PathBuf>();
    let mut found = HashMap::new();
    for batch in batches(paths) {
        let asked: BTreeMap<_, _> = batch.iter().map(|path| (tidy(path), *path)).collect();
        let script = Script::new(STAT_ALL).args(follow.then_some("-L"));
        let names = asked.keys().map(|path| operand(path));
        let mut output = host.script(script.args(names)).await?;
        if output.code == NOT_FOUND {
            output = output.or_fail("cannot look at files")?;
        }
        for stat in Stat::parse_all(&output.stdout)? {
            if let Some(path) = asked.get(&stat.path) {
                found.insert(path.to_path_buf(), stat.at(path));
            }
        }
    }
    Ok(found)
}

/// The checksum of each of `paths` that can be read.
pub(crate) async fn checksums(
    host: &dyn Host,
    paths: &[&Path],
    algorithm: Algorithm,
) -> Result<HashMap<PathBuf, String>> {
    let mut found = HashMap::new();
    for batch in batches(paths) {
        let script = Script::new(include_str!("checksums.sh")).arg(algorithm.tool());
        let output = host.script(script.args(batch.iter().map(|path| operand(path))));
        let lines = output
            .await?
            .or_fail("cannot take checksums")?
            .stdout_text();
        for (path, line) in batch.iter().zip(lines.split('\n')) {
            if let Some((sum, _)) = line.trim_start_matches('\\').split_once(' ') {
                found.insert(path.to_path_buf(), sum.to_owned());
            }
        }
    }
    Ok(found)
}

/// Asks `look_up.sh` one question, such as `link` or `real`, about each of `paths`.
pub(crate) async fn look_up(
    host: &dyn Host,
    question: &str,
    paths: &[&Path],
) -> Result<HashMap<PathBuf, PathBuf>> {
    let mut answers = HashMap::new();
    for batch in batches(paths) {
        let script = Script::new(LOOK_UP).arg(question);
        let output = host.script(script.args(batch.iter().map(|path| operand(path))));
        let output = (output.await?).or_fail(format_args!("cannot look up a file's {question}"))?;
        for (path, answer) in batch.iter().zip(Reply::parse(output.stdout).all("answer")) {
            let answer = OsStr::from_bytes(answer.strip_suffix(b"\n").unwrap_or(answer));
            answers.insert(path.to_path_buf(), answer.into());
        }
    }
    Ok(answers)
}

/// The contents of regular files, in order. The caller bounds their total size.
pub(crate) async fn read_all(host: &dyn Host, files: &[&Stat]) -> Result<Vec<Vec<u8>>> {
    let paths: Vec<_> = files.iter().map(|file| file.path.as_path()).collect();
    let mut joined = Vec::new();
    for batch in batches(&paths) {
        let script = Script::program(["cat"]).args(batch.iter().map(|path| operand(path)));
        let output = host.script(script).await?;
        joined.extend(output.or_fail("cannot read files")?.stdout);
    }
    let mut rest = joined.as_slice();
    let take = |file: &&Stat| Some(rest.split_off(..usize::try_from(file.size).ok()?)?.to_vec());
    let contents = files.iter().map(take).collect::<Option<Vec<_>>>();
    contents.filter(|_| rest.is_empty()).ok_or_else(|| {
        Failure::new("a file changed its size while it was read").remedy("run the task again")
    })
}

/// Runs of `paths` that each fit in one request.
fn batches<'a>(mut paths: &'a [&'a Path]) -> Vec<&'a [&'a Path]> {
    let mut batches = Vec::new();
    while !paths.is_empty() {
        let mut bytes = 0;
        let fitting = paths.iter().take_while(|path| {
            bytes += path.as_os_str().len() + 8;
            bytes <= ARGUMENT_BYTES
        });
        let (batch, rest) = paths.split_at(fitting.count().max(1));
        batches.push(batch);
        paths = rest;
    }
    batches
}
