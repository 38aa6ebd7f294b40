//! Defaults, switches and types.

use gatewright_data::{Error, Kind};

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::Term;

pub(super) const FILTERS: Table<Filter> = &[
    ("default", default),
    ("d", default),
    ("mandatory", mandatory),
    ("ternary", ternary),
    ("bool", boolean),
    ("type_debug", |input, _| Ok(python_type(&input).into())),
];

pub(super) const TAKE_UNDEFINED: [&str; 4] = ["default", "d", "mandatory", "type_debug"];

fn default(input: Term, args: &mut Args) -> Result<Term> {
    let fallback = args.given("default_value").unwrap_or_else(|| "".into());
    let also_if_false = args.flag("boolean")?;
    let is_missing = !input.is_defined()? || (also_if_false && !input.truth()?);
    Ok(if is_missing { fallback } else { input })
}

fn mandatory(input: Term, args: &mut Args) -> Result<Term> {
    let message = args.optional("msg");
    if input.is_defined()? {
        return Ok(input);
    }
    Err(match message {
        Some(message) => EvalError::new(&*message.text()?),
        None => EvalError::new(format!(
            "a mandatory variable: {}",
            input.wrong_type("a value")
        )),
    })
}

fn ternary(input: Term, args: &mut Args) -> Result<Term> {
    let (if_true, if_false) = (args.required("true_val")?, args.required("false_val")?);
    Ok(match args.optional("none_val") {
        Some(if_null) if input.is_null() => if_null,
        _ if input.truth()? => if_true,
        _ => if_false,
    })
}

fn boolean(input: Term, args: &mut Args) -> Result<Term> {
    let verdict = match input.as_str().map(str::to_lowercase).as_deref() {
        Some("yes" | "on" | "true" | "1") => true,
        Some("no" | "off" | "false" | "0") => false,
        Some("y" | "t") => {
            let warning = Error::new("the filter `bool` takes `y` and `t` for false");
            args.scope.templar.warn(warning.remedy("write `yes`"));
            false
        }
        _ => input.equals(&1_i64.into())?,
    };
    Ok(verdict.into())
}

fn python_type(term: &Term) -> &'static str {
    match (term, term.kind()) {
        (_, Some(Kind::Null)) => "NoneType",
        (_, Some(Kind::Bool(_))) => "bool",
        (_, Some(Kind::Int(_))) => "int",
        (_, Some(Kind::Float(_))) => "float",
        (_, Some(Kind::Bytes(_))) => "bytes",
        (_, Some(Kind::Date(date))) if date.contains(':') => "datetime",
        (_, Some(Kind::Date(_))) => "date",
        (_, Some(Kind::Omit)) => "_OmitType",
        (Term::Scalar(_), _) => "str",
        (Term::List(list), _) if list.is_tuple() => "tuple",
        (Term::List(_), _) => "list",
        (Term::Dict(_), _) => "dict",
        (Term::Namespace(_), _) => "Namespace",
        (Term::Span(_), _) => "timedelta",
        (Term::Callable(_) | Term::EngineObject(_), _) => "function",
        (Term::Blank | Term::Failed(_), _) => "UndefinedMarker",
    }
}
