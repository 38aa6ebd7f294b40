//! A value while a template is using it: rendered only as far as it has been read, changeable in
//! place, and behaving as in Python.

mod access;
mod arithmetic;
mod compare;
mod dict;
mod list;
mod release;
mod search;
mod snapshot;
mod time;

use std::borrow::Cow;
use std::sync::Arc;

use gatewright_data::{Kind, Value};

pub(super) use self::access::position;
pub(super) use self::arithmetic::{Number, add, calculate};
pub(super) use self::compare::{Key, sorted};
pub(super) use self::dict::Dict;
pub(super) use self::list::List;
pub(super) use self::time::{Moment, Span, strftime, to_zoned};
use super::arguments::Args;
use super::engine::EngineObject;
use super::error::{EvalError, Result};
use super::{Scope, limits};

#[derive(Clone)]
pub(super) enum Term {
    /// Never a list, a mapping, a template or a sealed value.
    Scalar(Value),
    List(List),
    Dict(Dict),
    /// A mapping that has no methods, and whose entries `set` can assign.
    Namespace(Dict),
    Span(Span),
    Callable(Callable),
    /// A macro, a loop or an imported template.
    EngineObject(EngineObject),
    /// What an `if` with no `else` gives: undefined, yet it prints as nothing.
    Blank,
    /// Something undefined, or a variable whose template failed. It fails whatever uses it.
    Failed(EvalError),
}

type Body = dyn Fn(&mut Args) -> Result<Term> + Send + Sync;

#[derive(Clone)]
pub(super) struct Callable {
    pub(super) name: Arc<str>,
    body: Arc<Body>,
}

impl Callable {
    pub(super) fn term(
        name: &str,
        body: impl Fn(&mut Args) -> Result<Term> + Send + Sync + 'static,
    ) -> Term {
        Term::Callable(Self {
            name: name.into(),
            body: Arc::new(body),
        })
    }
}

impl Term {
    pub(super) const NULL: Self = Self::Scalar(Value::NULL);

    /// Wraps a value without walking it. With no scope, it is taken to be rendered already.
    pub(super) fn lazy(value: &Value, scope: Option<&Scope>) -> Self {
        match (value.kind(), scope) {
            (Kind::List(items), _) => Self::List(List::shared(items, scope)),
            (Kind::Map(map), _) => Self::Dict(Dict::shared(map, scope)),
            (_, Some(scope)) if needs_rendering(value) => {
                scope.read(value).unwrap_or_else(Self::Failed)
            }
            _ => Self::Scalar(value.clone()),
        }
    }

    pub(super) fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(List::tuple(items.into_iter().collect()))
    }

    /// A collection, unless it was computed with a member that failed, which makes it fail too.
    pub(super) fn can_stay_lazy(&self) -> bool {
        match self {
            // As a finished value, a list of plain items is quicker to search and to copy.
            Self::List(list) => !(list.holds_a_failure() || list.is_built_of_scalars()),
            Self::Dict(dict) => !dict.holds_a_failure(),
            _ => false,
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    /// Something undefined is a value that `default` can still catch; other failures are not.
    pub(super) fn caught(result: Result<Self>) -> Result<Self> {
        match result {
            Err(error) if error.is_undefined() => Ok(Self::Failed(error)),
            other => other,
        }
    }

    /// This term, unless it is a failure.
    pub(super) fn checked(&self) -> Result<&Self> {
        match self {
            Self::Failed(error) => Err(error.clone()),
            _ => Ok(self),
        }
    }

    pub(super) fn is_defined(&self) -> Result<bool> {
        match self {
            Self::Blank => Ok(false),
            Self::Failed(error) if error.is_undefined() => Ok(false),
            _ => self.checked().map(|_| true),
        }
    }

    /// The finished value: rendered throughout, and without nested `omit`.
    pub(super) fn value(&self) -> Result<Value> {
        match self {
            Self::Scalar(value) => Ok(value.clone()),
            Self::List(list) => finished(|| list.value()),
            Self::Dict(dict) | Self::Namespace(dict) => finished(|| dict.value()),
            Self::Span(span) => Ok(span.to_string().into()),
            Self::Blank => Ok("".into()),
            Self::EngineObject(object) => Ok(object.to_string().into()),
            Self::Failed(error) => Err(error.clone()),
            Self::Callable(Callable { name, .. }) => {
                let remedy = format!("call it with `{name}()`, or read a key with `['{name}']`");
                Err(EvalError::new(format!("`{name}` is a function, not a value")).remedy(remedy))
            }
        }
    }

    /// Python's `str()`.
    pub(super) fn text(&self) -> Result<Arc<str>> {
        let text: Arc<str> = match (self, self.kind()) {
            (_, Some(Kind::Str(text))) => return Ok(Arc::clone(text)),
            (Self::List(_) | Self::Dict(_), _) => self.repr()?.into(),
            _ => printed(&self.value()?)?.into(),
        };
        limits::make_text(text.len())?;
        Ok(text)
    }

    /// Python's `repr()`.
    pub(super) fn repr(&self) -> Result<String> {
        let Self::List(list) = self else {
            return Ok(self.measured_value()?.repr());
        };
        self.measured_value()?;
        let items = list.to_vec().into_iter().filter(|item| !item.is_omit());
        let items = items.map(|item| item.repr()).collect::<Result<Vec<_>>>()?;
        Ok(match (list.is_tuple(), items.as_slice()) {
            (true, [only]) => format!("({only},)"),
            (true, _) => format!("({})", items.join(", ")),
            (false, _) => format!("[{}]", items.join(", ")),
        })
    }

    /// The finished value, if writing it out keeps to the limits.
    pub(super) fn measured_value(&self) -> Result<Value> {
        let value = self.value()?;
        limits::walk_value(&value)?;
        Ok(value)
    }

    /// Text, where Python would refuse anything else.
    pub(super) fn string(&self) -> Result<Arc<str>> {
        match self.kind() {
            Some(Kind::Str(_) | Kind::Bytes(_)) => self.text(),
            _ => Err(self.wrong_type("text")),
        }
    }

    pub(super) fn bytes(&self) -> Result<Vec<u8>> {
        match self.kind() {
            Some(Kind::Bytes(bytes)) => Ok(bytes.to_vec()),
            _ => Ok(self.text()?.as_bytes().into()),
        }
    }

    pub(super) fn integer(&self) -> Result<i128> {
        match self.as_number() {
            Some(Number::Int(whole)) => Ok(whole),
            _ => Err(self.wrong_type("a whole number")),
        }
    }

    pub(super) fn float(&self) -> Result<f64> {
        let number = self
            .as_number()
            .ok_or_else(|| self.wrong_type("a number"))?;
        Ok(number.float())
    }

    pub(super) fn dict(&self) -> Result<&Dict> {
        match self {
            Self::Dict(dict) => Ok(dict),
            _ => Err(self.wrong_type("a mapping")),
        }
    }

    pub(super) fn list(&self) -> Result<&List> {
        match self {
            Self::List(list) => Ok(list),
            _ => Err(self.wrong_type("a list")),
        }
    }

    pub(super) fn kind(&self) -> Option<&Kind> {
        match self {
            Self::Scalar(value) => Some(value.kind()),
            _ => None,
        }
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        self.kind() == Some(&Kind::Null)
    }

    pub(super) fn is_omit(&self) -> bool {
        self.kind() == Some(&Kind::Omit)
    }

    pub(super) fn truth(&self) -> Result<bool> {
        Ok(match self.checked()? {
            Self::Scalar(value) => value.is_truthy() || value.is_omit(),
            Self::List(list) => list.len() > 0,
            Self::Dict(dict) => dict.len() > 0,
            Self::Span(span) => !span.is_zero(),
            Self::Blank => false,
            _ => true,
        })
    }

    pub(super) fn call(&self, args: Args) -> Result<Self> {
        match self {
            Self::Callable(callable) => args.pass_to(&*callable.body),
            _ => Err(self.wrong_type("a function")),
        }
    }

    /// What to call this term in an error, without showing it.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Scalar(value) => value.type_name(),
            Self::List(_) => "a list",
            Self::Dict(_) => "a mapping",
            Self::Namespace(_) => "a namespace",
            Self::Span(_) => "a span of time",
            Self::Callable(_) => "a function",
            Self::EngineObject(_) => "a macro or loop",
            Self::Blank | Self::Failed(_) => "nothing",
        }
    }

    /// The error for a term of the wrong type. A failure speaks for itself.
    pub(super) fn wrong_type(&self, wanted: &str) -> EvalError {
        match self {
            Self::Failed(error) => error.clone(),
            _ => EvalError::new(format!("expected {wanted}, not {}", self.type_name())),
        }
    }
}

fn needs_rendering(value: &Value) -> bool {
    value.is_template() || matches!(value.kind(), Kind::Sealed(_))
}

/// Whether reading this twice must give the same term: it is costly, or can be changed.
fn is_worth_keeping(value: &Value) -> bool {
    needs_rendering(value) || matches!(value.kind(), Kind::List(_) | Kind::Map(_))
}

/// Python's `str()` of a finished value.
pub(super) fn printed(value: &Value) -> Result<Cow<'_, str>> {
    Ok(match value.kind() {
        Kind::Str(text) => Cow::Borrowed(text),
        Kind::Bytes(bytes) => Cow::Borrowed(str::from_utf8(bytes).map_err(|_| {
            EvalError::new("data that is not UTF-8 cannot be used as text")
                .remedy("save it as UTF-8; binary data can be a whole `content`, or go through `b64encode`")
                .at(value.origin())
        })?),
        Kind::Date(date) => date.replacen('T', " ", 1).into(),
        _ => value.to_string().into(),
    })
}

/// Each collection is checked as it is finished, so none gets far past the limits.
fn finished(collection: impl FnOnce() -> Result<Value>) -> Result<Value> {
    let value = limits::in_value(collection)?;
    limits::check_shape(&value).map(|()| value)
}

/// Whether both are the very same list or mapping, and not merely equal ones.
pub(super) fn is_same_collection(left: &Value, right: &Value) -> bool {
    match (left.kind(), right.kind()) {
        (Kind::List(left), Kind::List(right)) => Arc::ptr_eq(left, right),
        (Kind::Map(left), Kind::Map(right)) => Arc::ptr_eq(left, right),
        _ => false,
    }
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        match value.kind() {
            Kind::List(_) | Kind::Map(_) => Self::lazy(&value, None),
            _ => Self::Scalar(value),
        }
    }
}

macro_rules! from_scalar {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for Term {
            fn from(scalar: $scalar) -> Self {
                Self::Scalar(scalar.into())
            }
        }
    )*};
}
from_scalar!(bool, i64, usize, f64, &str, String, Arc<str>);

impl From<i128> for Term {
    fn from(number: i128) -> Self {
        Self::Scalar(Kind::Int(number).into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Term {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::NULL, Into::into)
    }
}

impl From<Vec<Self>> for Term {
    fn from(items: Vec<Self>) -> Self {
        Self::List(items.into())
    }
}

impl From<Dict> for Term {
    fn from(dict: Dict) -> Self {
        Self::Dict(dict)
    }
}

impl<T: Into<Self>> FromIterator<T> for Term {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect::<Vec<_>>().into())
    }
}
