//! Numbers and sizes.

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::{Number, Term};

pub(super) const FILTERS: Table<Filter> = &[
    ("int", int),
    ("float", |input, args| {
        let fallback = args.given("default").unwrap_or_else(|| 0.0.into());
        Ok(lenient_float(&input).map_or(fallback, Term::from))
    }),
    ("abs", |input, _| {
        if input.float()?.is_sign_negative() {
            input.negated()
        } else {
            Ok(input)
        }
    }),
    ("round", round),
    ("log", log),
    ("pow", |input, args| {
        real(input.float()?.powf(args.required("y")?.float()?))
    }),
    ("root", |input, args| {
        let degree = args.given("base").map_or(Ok(2.0), |base| float(&base))?;
        real(input.float()?.powf(1.0 / degree))
    }),
    ("filesizeformat", file_size),
    ("human_readable", human_readable),
    ("human_to_bytes", human_to_bytes),
];

/// The prefixes of sizes, from 1024 up.
const PREFIXES: &str = "KMGTPEZY";

/// Python's `float()`.
fn lenient_float(term: &Term) -> Option<f64> {
    match term.as_str() {
        Some(text) => without_separators(text.trim())?.parse().ok(),
        None => term.as_number().map(Number::float),
    }
}

fn float(term: &Term) -> Result<f64> {
    lenient_float(term).ok_or_else(|| term.wrong_type("a number"))
}

/// An underscore may stand between two digits.
fn without_separators(digits: &str) -> Option<String> {
    let is_sound = !digits.split('_').any(str::is_empty);
    is_sound.then(|| digits.replace('_', ""))
}

pub(crate) fn parse_integer(text: &str, base: i128) -> Option<i128> {
    let text = text.trim().to_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter();
    let mut prefixed = prefixed.filter(|(_, radix)| base == 0 || base == *radix);
    let prefixed =
        prefixed.find_map(|(prefix, radix)| unsigned.strip_prefix(prefix).zip(Some(radix)));
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let radix = u32::try_from(radix)
        .ok()
        .filter(|it| (2..=36).contains(it))?;
    let digits = without_separators(digits).filter(|it| !it.starts_with(['+', '-']))?;
    let size = i128::from_str_radix(&digits, radix).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

fn int(input: Term, args: &mut Args) -> Result<Term> {
    let fallback = args.given("default").unwrap_or_else(|| 0_i64.into());
    let base = args.integer("base")?.unwrap_or(10);
    let exact = match input.as_str() {
        Some(text) => parse_integer(text, base),
        None => input.integer().ok(),
    };
    match (exact, lenient_float(&input).filter(|it| it.is_finite())) {
        (Some(whole), _) => Ok(whole.into()),
        (None, Some(float)) => whole(float.trunc()),
        (None, None) => Ok(fallback),
    }
}

fn whole(float: f64) -> Result<Term> {
    let too_large = || EvalError::new("the number passes the limit of 128 bits");
    let whole = Number::Float(float).whole();
    whole.map(Term::from).ok_or_else(too_large)
}

fn round(input: Term, args: &mut Args) -> Result<Term> {
    let places = args.integer("precision")?.unwrap_or(0).clamp(-300, 300) as i32;
    let (number, scale) = (input.float()?, 10_f64.powi(places));
    let coarse = || {
        let step = 10_f64.powi(-places);
        (number / step).round_ties_even() * step
    };
    match (&*args.text_or("method", "common")?, input.integer()) {
        ("ceil", _) => Ok(((number * scale).ceil() / scale + 0.0).into()),
        ("floor", _) => Ok(((number * scale).floor() / scale).into()),
        ("common", Ok(whole)) if places >= 0 => Ok(whole.into()),
        ("common", Ok(_)) => whole(coarse()),
        ("common", _) if places < 0 => Ok(coarse().into()),
        // Printing rounds the exact value, as Python does, where scaling would round twice.
        ("common", _) => {
            let printed = format!("{number:.*}", places.unsigned_abs() as usize);
            Ok(printed.parse().unwrap_or(number).into())
        }
        _ => Err(EvalError::new("`method` is `common`, `ceil` or `floor`")),
    }
}

fn real(number: f64) -> Result<Term> {
    if number.is_finite() {
        Ok(number.into())
    } else {
        Err(EvalError::new("the result is not a real, finite number"))
    }
}

fn log(input: Term, args: &mut Args) -> Result<Term> {
    let number = input.float()?;
    match args.optional("base").map(|base| base.float()).transpose()? {
        None => real(number.ln()),
        Some(10.0) => real(number.log10()),
        Some(base) => real(number.ln() / base.ln()),
    }
}

fn file_size(input: Term, args: &mut Args) -> Result<Term> {
    let (size, is_binary) = (float(&input)?, args.flag("binary")?);
    let base: f64 = if is_binary { 1024.0 } else { 1000.0 };
    let units = PREFIXES.chars().zip(1..).map(|(it, n)| (it, base.powi(n)));
    let text = match units.take_while(|(_, unit)| size >= *unit).last() {
        None if size == 1.0 => "1 Byte".into(),
        None => format!("{} Bytes", size.trunc()),
        Some((prefix, unit)) if is_binary => format!("{:.1} {prefix}iB", size / unit),
        Some(('K', unit)) => format!("{:.1} kB", size / unit),
        Some((prefix, unit)) => format!("{:.1} {prefix}B", size / unit),
    };
    Ok(text.into())
}

fn binary_units() -> impl Iterator<Item = (char, f64)> {
    let letters = ['B'].into_iter().chain(PREFIXES.chars());
    letters.zip(0..).map(|(it, n)| (it, 1024_f64.powi(n)))
}

fn human_readable(input: Term, args: &mut Args) -> Result<Term> {
    let size = input.float()?;
    let name = if args.flag("isbits")? {
        "bits"
    } else {
        "Bytes"
    };
    let unit = match args.optional_text("unit")? {
        Some(wanted) => binary_units().find(|(it, _)| wanted.to_uppercase() == it.to_string()),
        None => binary_units().filter(|(_, unit)| size >= *unit).last(),
    };
    Ok(Term::from(match unit {
        None | Some(('B', _)) => format!("{size:.2} {name}"),
        Some((prefix, unit)) => format!("{:.2} {prefix}{name:.1}", size / unit),
    }))
}

fn human_to_bytes(input: Term, args: &mut Args) -> Result<Term> {
    let text = input.text()?;
    let default_unit = args.text_or("default_unit", "")?;
    let (mark, word) = if args.flag("isbits")? {
        ("b", "bit")
    } else {
        ("B", "byte")
    };
    let unreadable = || {
        EvalError::new(format!("`{text}` is not a size in {word}s"))
            .remedy(format!("write it as `10 M{mark}` or `1.5G`"))
    };
    let digits = text.trim_end().trim_end_matches(char::is_alphabetic);
    let unit = text
        .trim_end()
        .strip_prefix(digits)
        .filter(|it| !it.is_empty());
    let is_plain = digits.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    let number: Option<f64> = digits.trim_end().parse().ok().filter(|_| is_plain);
    let unit = unit.unwrap_or(&default_unit);
    let mut letters = unit.chars();
    let prefix = letters.next().unwrap_or('B').to_ascii_uppercase();
    let is_sound = ["", mark].contains(&letters.as_str()) || unit.to_lowercase().ends_with(word);
    let scale = binary_units().find(|(known, _)| *known == prefix && is_sound);
    let (number, (_, scale)) = number.zip(scale).ok_or_else(unreadable)?;
    whole((number * scale).round_ties_even())
}
