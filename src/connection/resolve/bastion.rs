//! The variable `gatewright_bastion`: one mapping, or a list with the nearest hop first.

use gatewright_data::{Error, Value};

use super::value::{SettingValue, optional};
use crate::connection::endpoint::{Hop, Key};

pub(crate) const VARIABLE: &str = "gatewright_bastion";
/// Each hop quotes those before it once more, so the command grows fast.
const LONGEST_CHAIN: usize = 6;
const KEYS: [&str; 7] = [
    "host",
    "port",
    "user",
    "private_key_file",
    "private_key",
    "password",
    "agent",
];

pub(super) fn entries<'a>(chain: &'a SettingValue<'_>) -> &'a [Value] {
    (chain.value.as_list()).unwrap_or(std::slice::from_ref(&chain.value))
}

pub(super) fn read(chain: &SettingValue<'_>) -> Result<Vec<Hop>, Error> {
    let hops = entries(chain);
    if hops.len() > LONGEST_CHAIN {
        return Err(chain.error(format_args!("has more than {LONGEST_CHAIN} hops")));
    }
    let in_context = |number: usize, error: Error| Error {
        message: format!("`{VARIABLE}`, hop {number}: {}", error.message),
        ..error.at(chain.value.origin())
    };
    (1..)
        .zip(hops)
        .map(|(number, hop)| read_hop(hop).map_err(|error| in_context(number, error)))
        .collect()
}

fn read_hop(hop: &Value) -> Result<Hop, Error> {
    let Some(map) = hop.as_map() else {
        let error = Error::new(format!("it must be a mapping, and is {}", hop.type_name()));
        return Err(error
            .remedy("write it as {host: NAME, user: USER}")
            .at(hop.origin()));
    };
    let is_known = |key: &&Value| key.as_str().is_some_and(|name| KEYS.contains(&name));
    if let Some(key) = map.keys().find(|key| !is_known(key)) {
        let error = Error::new(format!("there is no key `{key}`")).at(key.origin());
        let error = error.remedy(format!("use {}", KEYS.join(", ")));
        return Err(error.suggest(&key.to_string(), KEYS));
    }
    let field = |name| SettingValue::new(name, map.get(name)?.clone());
    let host = field("host").ok_or_else(|| Error::new("`host` is missing").at(hop.origin()))?;
    let key = match (field("private_key"), field("private_key_file")) {
        (Some(text), Some(_)) => return Err(text.error("and `private_key_file` are both set")),
        (Some(text), None) => Some(text.key_text()?),
        (None, file) => optional(file, SettingValue::key_file)?,
    };
    Ok(Hop {
        address: host.address()?,
        port: optional(field("port"), |port| port.number(1))?,
        user: optional(field("user"), SettingValue::user)?,
        key,
        passphrase: None,
        password: optional(field("password"), SettingValue::password)?,
        shuns_agent: optional(field("agent"), SettingValue::switch)? == Some(false),
    })
}

/// A hop and how it is entered, with no secret.
pub(super) fn describe(hop: &Hop) -> String {
    let key = match &hop.key {
        Some(Key::File(path)) => format!("the key {}", path.display()),
        Some(Key::Text(_)) => "key text".to_owned(),
        None if hop.shuns_agent => "ssh's default keys".to_owned(),
        None => "the agent and ssh's default keys".to_owned(),
    };
    match (&hop.password, &hop.key) {
        (Some(_), None) => format!("{hop} with a password"),
        (Some(_), Some(_)) => format!("{hop} with {key} and a password"),
        (None, _) => format!("{hop} with {key}"),
    }
}
