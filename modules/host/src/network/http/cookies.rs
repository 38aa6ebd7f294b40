//! Cookies, which last for one task's redirects.

use std::collections::BTreeMap;

use reqwest::header::{self, HeaderMap, HeaderValue};

pub(super) fn set_cookies(headers: &HeaderMap) -> BTreeMap<String, String> {
    let cookie = |value: &HeaderValue| {
        let (name, value) = value.to_str().ok()?.split(';').next()?.split_once('=')?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    };
    let given = headers.get_all(header::SET_COOKIE);
    given.iter().filter_map(cookie).collect()
}

pub(super) fn add_cookies(headers: &mut HeaderMap, fresh: &BTreeMap<String, String>) {
    let earlier = headers.get(header::COOKIE).and_then(|it| it.to_str().ok());
    let pairs = (earlier.unwrap_or_default().split(';')).filter_map(|it| it.trim().split_once('='));
    let mut cookies: BTreeMap<_, _> = pairs.map(|(a, b)| (a.to_owned(), b.to_owned())).collect();
    cookies.extend(fresh.clone());
    if let (false, Ok(line)) = (fresh.is_empty(), cookie_line(&cookies).try_into()) {
        headers.insert(header::COOKIE, line);
    }
}

pub(in crate::network) fn cookie_line(cookies: &BTreeMap<String, String>) -> String {
    let pairs = cookies.iter().map(|(name, it)| format!("{name}={it}"));
    pairs.collect::<Vec<_>>().join("; ")
}
