//! Types, comparisons and patterns.

use gatewright_data::Kind;

use super::Test;
use crate::PluginKind;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::{Term, calculate};
use crate::{filters, methods};

pub(super) const TESTS: Table<Test> = &[
    ("defined", |it, _| it.is_defined()),
    ("undefined", |it, _| Ok(!it.is_defined()?)),
    ("none", |it, _| Ok(it.is_null())),
    ("boolean", |it, _| {
        Ok(matches!(it.kind(), Some(Kind::Bool(_))))
    }),
    ("true", |it, _| Ok(it.kind() == Some(&Kind::Bool(true)))),
    ("false", |it, _| Ok(it.kind() == Some(&Kind::Bool(false)))),
    ("integer", |it, _| {
        Ok(matches!(it.kind(), Some(Kind::Int(_))))
    }),
    ("float", |it, _| {
        Ok(matches!(it.kind(), Some(Kind::Float(_))))
    }),
    ("number", |it, _| Ok(it.as_number().is_some())),
    ("string", |it, _| Ok(it.string().is_ok())),
    ("mapping", |it, _| Ok(it.dict().is_ok())),
    ("sequence", |it, _| Ok(it.len().is_ok())),
    ("iterable", |it, _| Ok(it.len().is_ok())),
    ("callable", |it, _| {
        Ok(matches!(it, Term::Callable(_) | Term::EngineObject(_)))
    }),
    ("escaped", |_, _| Ok(false)),
    ("filter", |it, args| {
        Ok(exists(PluginKind::Filter, it, args))
    }),
    ("test", |it, args| Ok(exists(PluginKind::Test, it, args))),
    ("nan", is_nan),
    ("isnan", is_nan),
    ("lower", |it, _| Ok(methods::text::is_lower(&it.text()?))),
    ("upper", |it, _| Ok(methods::text::is_upper(&it.text()?))),
    ("odd", |it, _| has_remainder(it, &2_i64.into(), 1)),
    ("even", |it, _| has_remainder(it, &2_i64.into(), 0)),
    ("divisibleby", |it, args| {
        has_remainder(it, &args.required("num")?, 0)
    }),
    ("truthy", is_truthy),
    ("falsy", |it, args| Ok(!is_truthy(it, args)?)),
    ("sameas", is_same),
    ("==", |it, args| compare(it, "==", args)),
    ("eq", |it, args| compare(it, "==", args)),
    ("equalto", |it, args| compare(it, "==", args)),
    ("!=", |it, args| compare(it, "!=", args)),
    ("ne", |it, args| compare(it, "!=", args)),
    ("<", |it, args| compare(it, "<", args)),
    ("lt", |it, args| compare(it, "<", args)),
    ("lessthan", |it, args| compare(it, "<", args)),
    ("<=", |it, args| compare(it, "<=", args)),
    ("le", |it, args| compare(it, "<=", args)),
    (">", |it, args| compare(it, ">", args)),
    ("gt", |it, args| compare(it, ">", args)),
    ("greaterthan", |it, args| compare(it, ">", args)),
    (">=", |it, args| compare(it, ">=", args)),
    ("ge", |it, args| compare(it, ">=", args)),
    ("in", |it, args| args.required("seq")?.contains(it)),
    ("contains", |it, args| it.contains(&args.required("value")?)),
    ("subset", is_subset),
    ("issubset", is_subset),
    ("superset", is_superset),
    ("issuperset", is_superset),
    ("any", |it, _| has_item(it, true)),
    ("all", |it, _| Ok(!has_item(it, false)?)),
    ("match", |it, args| matches_pattern(it, args, Some("match"))),
    ("search", |it, args| {
        matches_pattern(it, args, Some("search"))
    }),
    ("regex", |it, args| matches_pattern(it, args, None)),
    ("uri", |it, args| has_scheme(it, args, false)),
    ("url", |it, args| has_scheme(it, args, true)),
    ("urn", |it, _| {
        Ok(it.text()?.to_lowercase().starts_with("urn:"))
    }),
    ("vault_encrypted", |it, args| {
        let was_sealed = |text| args.scope.templar.envelope_of(text).is_some();
        Ok(it.as_str().is_some_and(was_sealed))
    }),
];

fn is_nan(subject: &Term, _: &mut Args) -> Result<bool> {
    Ok(subject.float().is_ok_and(f64::is_nan))
}

fn has_remainder(number: &Term, divisor: &Term, remainder: i64) -> Result<bool> {
    number.float()?;
    calculate(number, "%", divisor)?.equals(&remainder.into())
}

fn is_truthy(subject: &Term, args: &mut Args) -> Result<bool> {
    let converted = match (args.flag("convert_bool")?, subject) {
        (true, Term::Scalar(value)) => value.to_switch(),
        _ => None,
    };
    converted.map_or_else(|| subject.truth(), Ok)
}

fn is_same(subject: &Term, args: &mut Args) -> Result<bool> {
    Ok(match (subject, args.required("other")?.checked()?) {
        (Term::Scalar(first), Term::Scalar(second)) => first == second,
        (Term::List(first), Term::List(second)) => first.is(second),
        (Term::Dict(first), Term::Dict(second)) => first.is(second),
        _ => false,
    })
}

fn compare(subject: &Term, operator: &str, args: &mut Args) -> Result<bool> {
    subject.compare(operator, &args.required("other")?)
}

fn is_subset(subject: &Term, args: &mut Args) -> Result<bool> {
    methods::is_subset(subject, &args.required("b")?)?.truth()
}

fn is_superset(subject: &Term, args: &mut Args) -> Result<bool> {
    methods::is_subset(&args.required("b")?, subject)?.truth()
}

fn has_item(subject: &Term, truth: bool) -> Result<bool> {
    for item in subject.items()? {
        if item.truth()? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn matches_pattern(subject: &Term, args: &mut Args, how: Option<&str>) -> Result<bool> {
    let (pattern, flags) = (args.text_or("pattern", "")?, filters::flags(args)?);
    let how = how.map_or_else(|| args.text_or("match_type", "search"), |it| Ok(it.into()))?;
    let (templar, text) = (&args.scope.templar, subject.text()?);
    crate::limits::make_text(text.len())?;
    Ok(match &*how {
        "search" => templar.regex(&pattern, flags)?.search(&text)?,
        "match" => templar.regex(&pattern, flags)?.matches(&text)?,
        "fullmatch" => {
            let whole = format!(r"\A(?:{pattern})\Z");
            templar.regex(&whole, flags)?.search(&text)?
        }
        _ => return Err(EvalError::new("`match_type` is search, match or fullmatch")),
    })
}

fn has_scheme(subject: &Term, args: &mut Args, needs_host: bool) -> Result<bool> {
    let text = subject.text()?;
    let url = filters::Url::split(&text);
    let is_listed = match args.optional("schemes") {
        Some(schemes) => schemes.contains(&url.scheme.as_str().into())?,
        None => true,
    };
    let is_located = !needs_host || !url.netloc.is_empty() || url.scheme == "file";
    Ok(is_listed && is_located)
}

fn exists(kind: PluginKind, name: &Term, args: &Args) -> bool {
    name.as_str()
        .is_some_and(|name| args.scope.templar.runs_in_python(kind, name).is_ok())
}
