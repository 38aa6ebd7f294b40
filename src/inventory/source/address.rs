//! A host as an inventory writes it: perhaps with a port, perhaps with ranges.

use gatewright_data::{Error, Value};

const MAX_EXPANSION: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Takes the port off `name:22` or `[::1]:22`. A bare IPv6 address has none.
pub(crate) fn split_port(entry: &str) -> Result<(&str, Option<Value>), Error> {
    let is_number = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let Some((host, port)) = entry.rsplit_once(':').filter(|(_, port)| is_number(port)) else {
        return Ok((unbracketed(entry).unwrap_or(entry), None));
    };
    let host = match unbracketed(host) {
        Some(address) => address,
        None if outside_ranges(host).contains(':') => return Ok((entry, None)),
        None => host,
    };
    let port = port.parse::<u16>().map_err(|_| {
        Error::new(format!("the port of `{entry}` is too large")).remedy("give one up to 65535")
    })?;
    Ok((host, Some(i64::from(port).into())))
}

/// The address inside `[...]`, unless the brackets are a range's.
fn unbracketed(host: &str) -> Option<&str> {
    let inside = host.strip_prefix('[')?.strip_suffix(']')?;
    let colons = outside_ranges(inside).matches(':').count();
    let is_ipv6 = inside.contains("::") || colons > 2;
    (is_ipv6 || !inside.contains(':')).then_some(inside)
}

fn outside_ranges(host: &str) -> String {
    host.split(['[', ']']).step_by(2).collect()
}

/// Every name that a pattern such as `rack[a:c]-[01:20]` stands for.
pub(super) fn expand(pattern: &str) -> Result<Vec<String>, Error> {
    if pattern.len() > MAX_NAME_BYTES {
        let message = format!("a host's name is past the limit of {MAX_NAME_BYTES} bytes");
        return Err(Error::new(message).remedy("check that this file is an inventory"));
    }
    let invalid = |cause: &str| {
        Error::new(format!("the range in `{pattern}` {cause}"))
            .remedy("write it as [1:20], [01:20], [a:f], or with a step as [0:20:2]")
    };
    let mut pieces = pattern.split('[');
    let mut names = vec![pieces.next().unwrap_or_default().to_owned()];
    for piece in pieces {
        let (range, tail) = piece
            .split_once(']')
            .ok_or_else(|| invalid("is not closed"))?;
        let items = items(range).map_err(invalid)?;
        if names.len() * items.len() > MAX_EXPANSION {
            let message = format!("`{pattern}` is past the limit of {MAX_EXPANSION} hosts");
            return Err(Error::new(message).remedy("narrow the range"));
        }
        let longer = |name| items.iter().map(move |item| format!("{name}{item}{tail}"));
        names = names.iter().flat_map(longer).collect();
    }
    Ok(names)
}

/// At most one item more than the limit.
fn items(range: &str) -> Result<Vec<String>, &'static str> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>().as_slice() {
        [first, last] => (*first, *last, 1),
        [first, last, step] => (*first, *last, step.parse().unwrap_or(0)),
        _ => return Err("needs a start and an end"),
    };
    if step == 0 {
        return Err("needs a step of 1 or more");
    }
    let character = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let items: Vec<_> = if let Some((first, last)) = character(first).zip(character(last)) {
        let characters = LETTERS.chars().take(last + 1).skip(first);
        characters.step_by(step).map(String::from).collect()
    } else {
        let width = if first.starts_with('0') {
            first.len()
        } else {
            0
        };
        if width > 1 && last.len() != width {
            return Err("has a padded start and an end of another length");
        }
        let number = |text: &str| {
            text.parse::<u64>()
                .or(Err("is not of numbers or of letters"))
        };
        let first = if first.is_empty() { 0 } else { number(first)? };
        let numbers = (first..=number(last)?)
            .step_by(step)
            .take(MAX_EXPANSION + 1);
        numbers.map(|number| format!("{number:0width$}")).collect()
    };
    if items.is_empty() {
        return Err("ends before it starts");
    }
    Ok(items)
}
