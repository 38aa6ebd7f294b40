//! The `jsonfile` fact cache: one JSON object for each host, in a file named after it.

use std::io::ErrorKind;
use std::path::PathBuf;

use gatewright_api::private_file;
use gatewright_data::{Error, Map, Origin, Value};
use serde_json::Value as Json;

use crate::config::FactCache;

/// Where the facts may be: our name, which is also Ansible's up to 2.18, then 2.19's.
fn files(cache: &FactCache, host: &str) -> [PathBuf; 2] {
    let host = host.replace('/', "%2F");
    ["", "s1_"].map(|version| {
        cache
            .folder
            .join(format!("{}{version}{host}", cache.prefix))
    })
}

pub(super) fn read(cache: &FactCache, host: &str) -> Result<Option<Map>, Error> {
    let dated = files(cache, host)
        .into_iter()
        .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)));
    let Some((written, file)) = dated.max() else {
        return Ok(None);
    };
    if cache
        .lifetime
        .is_some_and(|lifetime| written.elapsed().is_ok_and(|age| age > lifetime))
    {
        return Ok(None);
    }
    let facts = parse(&gatewright_data::text::decode(
        &crate::files::read(&file)?,
        &file,
    )?);
    facts.map(Some).ok_or_else(|| {
        Error::new("this file of the fact cache is not a JSON object")
            .remedy("delete it, or run with --flush-cache")
            .at(&Origin::file(file))
    })
}

fn parse(text: &str) -> Option<Map> {
    let mut json: Json = serde_json::from_str(text).ok()?;
    if let Some(payload) = json.get("__payload__").and_then(Json::as_str) {
        json = untagged(serde_json::from_str(payload).ok()?);
    }
    Value::from(json).as_map().cloned()
}

/// Ansible 2.19 wraps a value that has an origin in an object that says so.
fn untagged(json: Json) -> Json {
    match json {
        Json::Object(mut fields) if fields.contains_key("__ansible_type") => {
            let inner = fields.remove("value").or_else(|| fields.remove("iso8601"));
            untagged(inner.unwrap_or_default())
        }
        Json::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, untagged(value)))
            .collect(),
        Json::Array(items) => items.into_iter().map(untagged).collect(),
        scalar => scalar,
    }
}

pub(super) fn write(cache: &FactCache, host: &str, facts: Map) -> Result<(), Error> {
    let [file, _] = files(cache, host);
    let text = format!("{:#}\n", Value::from(facts).to_json());
    let written = std::fs::create_dir_all(&cache.folder)
        .and_then(|()| private_file::write(&file, text.as_bytes()));
    written.map_err(|error| unusable(cache, &error))
}

pub(super) fn forget(cache: &FactCache, host: &str) -> Result<(), Error> {
    files(cache, host)
        .iter()
        .try_for_each(|file| match std::fs::remove_file(file) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unusable(cache, &error)),
            _ => Ok(()),
        })
}

fn unusable(cache: &FactCache, error: &std::io::Error) -> Error {
    Error::new(format!(
        "cannot write to the fact cache {}: {error}",
        cache.folder.display()
    ))
    .remedy("set `fact_caching_connection` to a folder that you can write")
}
