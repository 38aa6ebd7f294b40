//! The `consul_kv` lookup, which has the module `consul_kv_info` read the keys.

use gatewright_data::{Map, Value};
use reqwest::Url;

use super::{blocking, each_with_options};
use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::term::Term;

/// The options that may also follow the key within a term.
const IN_TERM: [&str; 3] = ["recurse", "token", "datacenter"];
const CONNECTION: [&str; 7] = [
    "host",
    "port",
    "scheme",
    "validate_certs",
    "ca_path",
    "client_cert",
    "client_key",
];

pub(super) fn consul_kv(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    each_with_options(&terms, &IN_TERM, options, values)
}

fn values(key: &str, options: &mut Args) -> Result<Vec<Term>> {
    let templar = &options.scope.templar;
    let mut arguments = templar.settings.consul_lookup.clone();
    for name in IN_TERM.into_iter().chain(CONNECTION).chain(["url"]) {
        if let Some(given) = options.optional(name) {
            arguments.insert(name, given.value()?);
        }
    }
    // As in Ansible, the URL wins over `scheme`, `host` and `port`.
    if let Some(url) = arguments.remove("url") {
        arguments.overlay(&parts(&url.to_string())?);
    }
    arguments.insert("key", key);
    let result = blocking(|| templar.run_module("consul_kv_info", &arguments))?;
    let entries = result
        .get("data")
        .and_then(Value::as_list)
        .unwrap_or_default();
    let value = |entry: &Value| {
        let text = entry.get("Value").and_then(Value::as_str);
        Term::from(text.unwrap_or_default())
    };
    Ok(entries.iter().map(value).collect())
}

fn parts(text: &str) -> Result<Map> {
    let url = Url::parse(text).ok().filter(Url::has_host);
    let url = url.ok_or_else(|| EvalError::new("`url` must be SCHEME://HOST[:PORT]"))?;
    let mut parts = Map::from_iter([
        ("scheme", url.scheme()),
        ("host", url.host_str().unwrap_or_default()),
    ]);
    // `Url::port` hides the scheme's own port even where it is written.
    let port = url.port_or_known_default();
    let written = port.filter(|port| text.contains(&format!(":{port}")));
    parts.extend(written.map(|port| ("port", i64::from(port))));
    Ok(parts)
}
