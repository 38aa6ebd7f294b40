//! Go's durations, such as `1h30m` and `1.5h`.

use std::time::Duration;

const NANOSECONDS: [(&str, f64); 7] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("m", 60e9),
    ("h", 3600e9),
];

/// Empty text is no time at all, as it is in Consul's JSON.
pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = if text == "0" { "" } else { text };
    let mut total = 0.0;
    while !rest.is_empty() {
        let (number, after) = rest.split_at_checked(rest.find(|next| !is_numeric(next))?)?;
        let (unit, after) =
            after.split_at_checked(after.find(is_numeric).unwrap_or(after.len()))?;
        let (_, size) = NANOSECONDS.iter().find(|(name, _)| *name == unit)?;
        total += number.parse::<f64>().ok()? * size;
        rest = after;
    }
    Duration::try_from_secs_f64(total.round() / 1e9).ok()
}
