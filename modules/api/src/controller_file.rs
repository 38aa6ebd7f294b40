//! A file on the controller that a parameter names. Relative paths start at the playbook's folder.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::{Context, Failure, Result};

const MOST_BYTES: u64 = 1 << 30;

fn locate(path: &str, context: &Context) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => context.files.base_folder().join(path),
    }
}

pub(crate) fn read_text(path: &str, context: &Context) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(locate(path, context))
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Failure::new(format!("cannot read {path}: {error}")).remedy("check the path")
        })?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(Failure::new(format!("{path} is over the limit of 1 GiB")));
    }
    Ok(gatewright_data::text::decode(&bytes, Path::new(path))?)
}

pub(crate) fn write_text(path: &str, text: &str, context: &Context) -> Result<()> {
    std::fs::write(locate(path, context), text).map_err(|error| {
        Failure::new(format!("cannot write {path}: {error}"))
            .remedy("name a file in a folder that exists and that you can write")
    })
}
