//! What a server said, apart from the body.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, HeaderMap, HeaderName};
use reqwest::{StatusCode, Url};

pub(in crate::network) struct Answer {
    pub(in crate::network) status: StatusCode,
    pub(in crate::network) headers: HeaderMap,
    /// Where the last redirect led.
    pub(in crate::network) url: Url,
    pub(in crate::network) is_redirected: bool,
    pub(in crate::network) cookies: BTreeMap<String, String>,
}

impl Answer {
    pub(in crate::network) fn header(&self, name: &HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A parameter of a header, such as the `charset` of `Content-Type`.
    pub(in crate::network) fn parameter(&self, header: &HeaderName, name: &str) -> Option<&str> {
        self.header(header)?.split(';').find_map(|part| {
            let (found, value) = part.trim().split_once('=')?;
            (found.eq_ignore_ascii_case(name)).then(|| value.trim_matches('"'))
        })
    }

    /// The status in the words of Ansible's `msg`.
    pub(in crate::network) fn message(&self) -> String {
        if self.status.is_success() {
            let length = self.header(&CONTENT_LENGTH).unwrap_or("unknown");
            return format!("OK ({length} bytes)");
        }
        let reason = self.status.canonical_reason().unwrap_or_default();
        format!("HTTP Error {}: {reason}", self.status.as_u16())
    }

    /// The name to save the body under. The server chooses it, so it can hold no folder.
    pub(in crate::network) fn file_name(&self) -> String {
        let offered = self.parameter(&CONTENT_DISPOSITION, "filename");
        last_part(offered.map_or_else(|| decoded_path(&self.url), str::to_owned))
    }
}

pub(in crate::network) fn file_name_in(url: &Url) -> String {
    last_part(decoded_path(url))
}

fn decoded_path(url: &Url) -> String {
    percent_decode_str(url.path()).decode_utf8_lossy().into()
}

fn last_part(path: String) -> String {
    let name = path.rsplit('/').next();
    let name = name.filter(|name| !matches!(*name, "" | "." | "..") && !name.contains('\0'));
    name.unwrap_or("index.html").to_owned()
}
