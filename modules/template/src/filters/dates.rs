//! Dates from text and text from dates.

use jiff::{SignedDuration, Timestamp};

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::reads;
use crate::term::{self, Moment, Term};

pub(super) const FILTERS: Table<Filter> = &[
    ("to_datetime", |input, args| {
        let format = args.text_or("format", "%Y-%m-%d %H:%M:%S")?;
        Ok(Term::Scalar(
            Moment::read(&input.string()?, &format)?.into(),
        ))
    }),
    ("strftime", strftime),
];

fn strftime(format: Term, args: &mut Args) -> Result<Term> {
    let time = match args.optional("second") {
        Some(given) => since_epoch(&given)?,
        None => {
            reads::note_unrepeatable();
            Timestamp::now()
        }
    };
    let time = term::to_zoned(time, args.flag("utc")?);
    Ok(term::strftime(&format.string()?, &time).into())
}

fn since_epoch(seconds: &Term) -> Result<Timestamp> {
    let seconds = seconds.value()?.to_number();
    let span = seconds.and_then(|it| SignedDuration::try_from_secs_f64(it).ok());
    let time = span.and_then(|span| Timestamp::from_duration(span).ok());
    time.ok_or_else(|| EvalError::new("`second` is no number of seconds since 1970"))
}
