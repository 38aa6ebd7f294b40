//! When a credential stops working. Keystone takes and gives UTC, with no offset.

use gatewright_api::{Failure, Result};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value as Json;

fn parse(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    let without_offset = || {
        Offset::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    text.parse().ok().or_else(without_offset)
}

pub(super) fn same(have: &Json, want: &Json) -> bool {
    have.as_str().and_then(parse) == want.as_str().and_then(parse)
}

pub(super) fn in_utc(text: &str) -> Result<String> {
    let time = parse(text).ok_or_else(|| {
        Failure::new(format!("`{text}` is not a time"))
            .remedy("write it as 2030-01-31T12:00:00")
            .parameter("expires_at")
    })?;
    Ok(time.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string())
}

pub(super) fn require_future(text: &str) -> Result<()> {
    if parse(text).is_some_and(|time| time <= Timestamp::now()) {
        let failure = Failure::new(format!("its successor would have expired at {text}"));
        return Err(failure
            .remedy("give a later `expires_at`")
            .parameter("expires_at"));
    }
    Ok(())
}
