//! What an unquoted scalar means in YAML 1.1, as PyYAML types it.

use crate::Kind;

/// The value of an unquoted scalar, unless it is text.
pub(super) fn typed(text: &str) -> Option<Kind> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Kind::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(Kind::Bool(true))
        }
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Kind::Bool(false))
        }
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            integer(text)
                .map(Kind::Int)
                .or_else(|| float(text).map(Kind::Float))
                .or_else(|| timestamp(text).map(|iso| Kind::Date(iso.into())))
        }
        _ => None,
    }
}

/// Whether the number is negative, and its text without the sign.
fn unsigned(text: &str) -> (bool, &str) {
    let rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    (text.starts_with('-'), rest)
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars()
        .all(|letter| letter == '_' || letter.is_digit(radix))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

fn in_radix(digits: &str, radix: u32) -> Option<i128> {
    if !is_digits(digits, radix) {
        return None;
    }
    i128::from_str_radix(&digits.replace('_', ""), radix).ok()
}

/// A decimal number, or one in base 60 such as `1:30`.
fn in_sixties(text: &str) -> Option<i128> {
    let mut places = text.split(':');
    let first = places.next().filter(|first| starts_with_digit(first))?;
    places.try_fold(in_radix(first, 10)?, |total, place| {
        let place = field(place, 1..=2).filter(|place| *place < 60)?;
        total.checked_mul(60)?.checked_add(place.into())
    })
}

/// A number past 128 bits stays text, which keeps its digits.
pub(super) fn integer(text: &str) -> Option<i128> {
    let (negative, digits) = unsigned(text);
    let size = if let Some(bits) = digits.strip_prefix("0b") {
        in_radix(bits, 2)?
    } else if let Some(hex) = digits.strip_prefix("0x") {
        in_radix(hex, 16)?
    } else if digits.starts_with('0') {
        in_radix(digits, 8)?
    } else {
        in_sixties(digits)?
    };
    Some(if negative { -size } else { size })
}

fn float(text: &str) -> Option<f64> {
    let (negative, digits) = unsigned(text);
    let is_signed = digits.len() != text.len();
    let size = match digits.split_once('.')? {
        ("", "inf" | "Inf" | "INF") => f64::INFINITY,
        ("", "nan" | "NaN" | "NAN") if !is_signed => f64::NAN,
        ("", fraction) if !is_signed && starts_with_digit(fraction) => decimal("0", fraction)?,
        (whole, fraction) if whole.contains(':') && is_digits(fraction, 10) => {
            in_sixties(whole)? as f64 + decimal("0", fraction)?
        }
        (whole, fraction) if starts_with_digit(whole) => decimal(whole, fraction)?,
        _ => return None,
    };
    Some(if negative { -size } else { size })
}

fn decimal(whole: &str, rest: &str) -> Option<f64> {
    let (fraction, power) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let is_number = is_digits(whole, 10)
        && is_digits(fraction, 10)
        && power.starts_with(['+', '-'])
        && !power.contains('_');
    let plain = is_number.then(|| format!("{whole}.{fraction}0e{power}").replace('_', ""))?;
    plain.parse().ok()
}

fn field(text: &str, width: std::ops::RangeInclusive<usize>) -> Option<u32> {
    let fits = width.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| fits)
}

/// A date or a date and time, as Python's `isoformat` spells it.
pub(super) fn timestamp(text: &str) -> Option<String> {
    let Some((day, clock)) = text.split_once(['T', 't', ' ', '\t']) else {
        return date(text).filter(|iso| iso == text);
    };
    let clock = clock.trim_start();
    let zone_start = clock.find(['Z', '+', '-']).unwrap_or(clock.len());
    let (time_text, zone_text) = clock.split_at_checked(zone_start)?;
    let (day, time) = (date(day)?, time(time_text.trim_end())?);
    Some(format!("{day}T{time}{}", zone(zone_text)?))
}

fn date(text: &str) -> Option<String> {
    let mut parts = text.splitn(3, '-');
    let year = field(parts.next()?, 4..=4).filter(|year| *year > 0)?;
    let month = field(parts.next()?, 1..=2)?;
    let last_day = match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    let day = field(parts.next()?, 1..=2).filter(|day| (1..=last_day).contains(day))?;
    Some(format!("{year:04}-{month:02}-{day:02}"))
}

fn time(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = whole.splitn(3, ':');
    let hour = field(parts.next()?, 1..=2).filter(|hour| *hour < 24)?;
    let minute = field(parts.next()?, 2..=2).filter(|minute| *minute < 60)?;
    let second = field(parts.next()?, 2..=2).filter(|second| *second < 60)?;
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let clock = format!("{hour:02}:{minute:02}:{second:02}");
    Some(match format!("{fraction:0<6.6}").as_str() {
        "000000" => clock,
        microseconds => format!("{clock}.{microseconds}"),
    })
}

fn zone(text: &str) -> Option<String> {
    match text {
        "" => return Some(String::new()),
        "Z" => return Some("+00:00".into()),
        _ => {}
    }
    let (negative, offset) = unsigned(text);
    let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
    let (hours, minutes) = (field(hours, 1..=2)?, field(minutes, 2..=2)?);
    let is_behind = negative && hours + minutes > 0;
    let sign = if is_behind { '-' } else { '+' };
    Some(format!("{sign}{hours:02}:{minutes:02}"))
}
