//! Python's `datetime` and `timedelta`. A date travels as its ISO 8601 text.

use std::cmp::Ordering;
use std::fmt;

use gatewright_api::local_zone;
use gatewright_data::{Kind, Value};
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, Zoned};

use super::Term;
use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::reads;

const DAY_MICROSECONDS: i128 = 86_400_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    clock: DateTime,
    has_time: bool,
    offset: Option<Offset>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Span(SignedDuration);

fn time_error(error: jiff::Error) -> EvalError {
    EvalError::new(error.to_string())
}

/// A time as the controller's clock shows it, or else in UTC.
pub(crate) fn to_zoned(time: Timestamp, in_utc: bool) -> Zoned {
    time.to_zoned(if in_utc { TimeZone::UTC } else { local_zone() })
}

impl Moment {
    pub(crate) const METHODS: &str = "strftime isoformat timestamp weekday isoweekday date replace";

    pub(crate) fn now(in_utc: bool) -> Self {
        reads::note_unrepeatable();
        Self::local(&to_zoned(Timestamp::now(), in_utc))
    }

    pub(crate) fn local(time: &Zoned) -> Self {
        Self {
            clock: time.datetime(),
            has_time: true,
            offset: None,
        }
    }

    pub(crate) fn parse(iso: &str) -> Result<Self> {
        let pieces = Pieces::parse(iso).map_err(time_error)?;
        Ok(Self {
            clock: pieces
                .date()
                .to_datetime(pieces.time().unwrap_or(Time::MIN)),
            has_time: pieces.time().is_some(),
            offset: pieces.to_numeric_offset(),
        })
    }

    /// `strptime`.
    pub(crate) fn read(text: &str, format: &str) -> Result<Self> {
        let attempt = |text: &str, offset: &str| {
            let format = format.replace("%z", offset).replace("%Z", "");
            strtime::parse(format.trim_end(), text.trim_end())
        };
        let zoneless = ["UTC", "GMT"].iter().filter(|_| format.contains("%Z"));
        let text = zoneless.fold(text.to_owned(), |text, zone| text.replace(zone, ""));
        let mut parts = attempt(&text, "%z")
            .or_else(|_| attempt(&text, "%:z"))
            .or_else(|_| attempt(&text.replace('Z', "+0000"), "%z"))
            .map_err(|_| EvalError::new(format!("`{text}` does not fit the format `{format}`")))?;
        let clock = with_defaults(&mut parts).map_err(time_error)?;
        Ok(Self {
            clock,
            has_time: true,
            offset: parts.offset(),
        })
    }

    pub(crate) fn format(&self, format: &str) -> Result<String> {
        let format = match self.offset {
            Some(_) => format.into(),
            None => format.replace("%z", "").replace("%Z", ""),
        };
        Ok(strftime(&format, &self.zoned()?))
    }

    fn zoned(&self) -> Result<Zoned> {
        let zone = self.offset.map_or_else(local_zone, TimeZone::fixed);
        self.clock.to_zoned(zone).map_err(time_error)
    }

    pub(super) fn since(&self, earlier: &Self) -> Result<Span> {
        let shift = match (self.offset, earlier.offset) {
            (Some(later), Some(earlier)) => earlier.duration_since(later),
            (None, None) => SignedDuration::ZERO,
            _ => return Err(EvalError::new("only one of the two times has a time zone")),
        };
        Ok(Span(self.clock.duration_since(earlier.clock) + shift))
    }

    pub(super) fn field(&self, name: &str) -> Option<Term> {
        let number: i64 = match name {
            "year" => self.clock.year().into(),
            "month" => self.clock.month().into(),
            "day" => self.clock.day().into(),
            "hour" => self.clock.hour().into(),
            "minute" => self.clock.minute().into(),
            "second" => self.clock.second().into(),
            "microsecond" => (self.clock.subsec_nanosecond() / 1000).into(),
            _ => return None,
        };
        Some(number.into())
    }

    /// One of [`Self::METHODS`].
    pub(crate) fn call(mut self, method: &str, args: &mut Args) -> Result<Term> {
        let weekday = i64::from(self.clock.weekday().to_monday_zero_offset());
        match method {
            "strftime" => return Ok(self.format(&args.text("format")?)?.into()),
            "weekday" => return Ok(weekday.into()),
            "isoweekday" => return Ok((weekday + 1).into()),
            "isoformat" => {
                let separator = args.text_or("sep", "T")?;
                let text = self.to_precision(&args.text_or("timespec", "auto")?)?;
                return Ok(text.replacen('T', &separator, 1).into());
            }
            "timestamp" => {
                let since_epoch = self.zoned()?.timestamp().as_duration();
                return Ok(since_epoch.as_secs_f64().into());
            }
            "date" => {
                self.clock = self.clock.start_of_day();
                (self.has_time, self.offset) = (false, None);
            }
            _ => self.replace(args)?,
        }
        Ok(Term::Scalar(self.into()))
    }

    fn to_precision(self, timespec: &str) -> Result<String> {
        let time = match timespec {
            "auto" => return Ok(self.to_string()),
            "hours" => "%H",
            "minutes" => "%H:%M",
            "seconds" => "%H:%M:%S",
            "milliseconds" => "%H:%M:%S.%3f",
            "microseconds" => "%H:%M:%S.%6f",
            _ => {
                let error = EvalError::new(format!("`{timespec}` is no `timespec`"));
                return Err(
                    error.remedy("use hours, minutes, seconds, milliseconds or microseconds")
                );
            }
        };
        let offset = self.offset.map_or("", |_| "%:z");
        strtime::format(format!("%FT{time}{offset}"), &self.zoned()?).map_err(time_error)
    }

    fn replace(&mut self, args: &mut Args) -> Result<()> {
        let mut clock = self.clock.with();
        for (name, term) in args.rest_named() {
            if &*name == "tzinfo" && term.is_null() {
                self.offset = None;
                continue;
            }
            // Out of range stays out of range, for `build` to refuse.
            let number = term.integer()?.clamp(-1, 1_000_000) as i32;
            let small = i8::try_from(number).unwrap_or(i8::MAX);
            clock = match &*name {
                "year" => clock.year(number.try_into().unwrap_or(i16::MAX)),
                "month" => clock.month(small),
                "day" => clock.day(small),
                "hour" => clock.hour(small),
                "minute" => clock.minute(small),
                "second" => clock.second(small),
                "microsecond" => clock.subsec_nanosecond(number * 1000),
                _ => return Err(EvalError::new(format!("a date has no part `{name}`"))),
            };
        }
        self.clock = clock.build().map_err(time_error)?;
        Ok(())
    }
}

/// Python takes what a format leaves out from the first moment of 1900.
fn with_defaults(parts: &mut BrokenDownTime) -> std::result::Result<DateTime, jiff::Error> {
    if parts.to_date().is_err() {
        parts.set_year(parts.year().or(Some(1900)))?;
        parts.set_month(parts.month().or(Some(1)))?;
        parts.set_day(parts.day().or(Some(1)))?;
    }
    parts.to_datetime()
}

/// C's `strftime`, with Python's `%f`. What is no directive stays as it is.
pub(crate) fn strftime(format: &str, time: &Zoned) -> String {
    let mut out = String::new();
    let mut rest = format;
    while let Some((text, after)) = rest.split_once('%') {
        let mut letters = after.trim_start_matches(['-', '_', '0', '^', ':']).chars();
        letters.next();
        rest = letters.as_str();
        let written = format!("%{}", after.strip_suffix(rest).unwrap_or(after));
        let directive = match written.as_str() {
            "%f" => "%6f",
            "%c" => "%a %b %e %H:%M:%S %Y",
            "%x" => "%m/%d/%y",
            "%X" => "%H:%M:%S",
            "%r" => "%I:%M:%S %p",
            other => other,
        };
        out.push_str(text);
        out.push_str(&strtime::format(directive, time).unwrap_or_else(|_| written.clone()));
    }
    out + rest
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.clock.subsec_nanosecond() / 1000 {
            _ if !self.has_time => write!(out, "{}", self.clock.date())?,
            0 => write!(out, "{:.0}", self.clock)?,
            _ => write!(out, "{:.6}", self.clock)?,
        }
        self.offset.map_or(Ok(()), |offset| {
            let sign = if offset.is_negative() { '-' } else { '+' };
            let minutes = offset.seconds().abs() / 60;
            write!(out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        })
    }
}

impl From<Moment> for Value {
    fn from(moment: Moment) -> Self {
        Kind::Date(moment.to_string().into()).into()
    }
}

impl Span {
    pub(super) fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    pub(super) fn sign(self) -> Ordering {
        self.0.cmp(&SignedDuration::ZERO)
    }

    pub(crate) fn total_seconds(self) -> f64 {
        self.0.as_secs_f64()
    }

    /// Days, seconds and microseconds, of which only the days can be negative.
    fn parts(self) -> [i128; 3] {
        let total = self.0.as_micros();
        let rest = total.rem_euclid(DAY_MICROSECONDS);
        let days = total.div_euclid(DAY_MICROSECONDS);
        [days, rest / 1_000_000, rest % 1_000_000]
    }

    pub(super) fn field(self, name: &str) -> Option<Term> {
        let mut named = ["days", "seconds", "microseconds"].iter().zip(self.parts());
        named.find_map(|(known, number)| (*known == name).then(|| number.into()))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [days, seconds, microseconds] = self.parts();
        match days {
            0 => {}
            1 | -1 => write!(out, "{days} day, ")?,
            _ => write!(out, "{days} days, ")?,
        }
        let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
        write!(out, "{hours}:{minutes:02}:{:02}", seconds % 60)?;
        match microseconds {
            0 => Ok(()),
            _ => write!(out, ".{microseconds:06}"),
        }
    }
}

/// Adds or subtracts dates and spans. `None` for any other operation.
pub(super) fn calculate(left: &Term, operator: &str, right: &Term) -> Result<Option<Term>> {
    let too_long = || EvalError::new("the span of time is too long");
    let signed = |span: &Span| match operator {
        "-" => span.0.checked_neg().ok_or_else(too_long),
        _ => Ok(span.0),
    };
    Ok(Some(match (left, left.kind(), right, right.kind()) {
        (_, Some(Kind::Date(later)), _, Some(Kind::Date(earlier))) if operator == "-" => {
            Term::Span(Moment::parse(later)?.since(&Moment::parse(earlier)?)?)
        }
        _ if !matches!(operator, "+" | "-") => return Ok(None),
        (_, Some(Kind::Date(date)), Term::Span(span), _) => {
            let mut moment = Moment::parse(date)?;
            moment.clock = moment
                .clock
                .checked_add(signed(span)?)
                .map_err(time_error)?;
            Term::Scalar(moment.into())
        }
        (Term::Span(first), _, Term::Span(second), _) => {
            let sum = first.0.checked_add(signed(second)?);
            Term::Span(Span(sum.ok_or_else(too_long)?))
        }
        _ => return Ok(None),
    }))
}
