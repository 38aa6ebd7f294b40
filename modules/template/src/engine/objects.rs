//! Terms, errors and the state of a run, as objects of minijinja.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use gatewright_data::Kind;
use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, Value, ValueKind};
use minijinja::{Error, ErrorKind, State};
use parking_lot::Mutex;

use super::{File, Output, Piece};
use crate::Scope;
use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::term::{List, Term};

/// One execution of a template. It is also the context, in which variables are looked up.
pub(super) struct Run {
    pub(super) scope: Scope,
    pub(super) file: Option<File>,
    /// A variable is rendered once in a run, and a change to it lasts until the run ends.
    variables: Mutex<HashMap<Box<str>, Value>>,
    /// The output being written, under those of the macros and blocks that are running.
    outputs: Mutex<Vec<Output>>,
}

impl Run {
    const NAME: &str = "__run";

    pub(super) fn new(scope: &Scope, file: Option<File>, output: Output) -> Self {
        Self {
            scope: scope.clone(),
            file,
            variables: Mutex::default(),
            outputs: Mutex::new(vec![output]),
        }
    }

    pub(super) fn of(state: &State) -> Result<Arc<Self>> {
        let run = state.lookup(Self::NAME).and_then(|it| it.downcast_object());
        run.ok_or_else(|| EvalError::new(format!("the name `{}` is reserved", Self::NAME)))
    }

    pub(super) fn write(&self, piece: Piece) -> Result<()> {
        let mut outputs = self.outputs.lock();
        outputs.last_mut().map_or(Ok(()), |last| last.push(piece))
    }

    pub(super) fn emit(&self, term: Term) -> Result<()> {
        let mut outputs = self.outputs.lock();
        outputs.last_mut().map_or(Ok(()), |last| last.emit(term))
    }

    pub(super) fn open(&self) {
        self.outputs.lock().push(Output::default());
    }

    pub(super) fn close(&self) -> Output {
        self.outputs.lock().pop().unwrap_or_default()
    }

    /// Ends a macro or a block, and gives what it wrote.
    pub(super) fn captured(&self) -> Result<Term> {
        let output = self.close();
        match output.pieces() {
            [] => Ok("".into()),
            _ => Ok(output.into_value()?.into()),
        }
    }

    pub(super) fn arguments(&self, values: &[Value]) -> Args<'_> {
        let (positional, named) = split_arguments(values);
        Args::new(&self.scope, positional.iter().map(to_term).collect(), named)
    }
}

/// Those given by position, and those given by name.
pub(super) fn split_arguments(values: &[Value]) -> (&[Value], Vec<(Arc<str>, Term)>) {
    match values.split_last() {
        Some((last, others)) if last.is_kwargs() => (others, keywords(last)),
        _ => (values, Vec::new()),
    }
}

fn keywords(last: &Value) -> Vec<(Arc<str>, Term)> {
    let Ok(keywords) = Kwargs::try_from(last.clone()) else {
        return Vec::new();
    };
    let entry = |name: &str| Some((name.into(), to_term(keywords.peek(name).ok()?)));
    keywords.args().filter_map(entry).collect()
}

impl Object for Run {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if name == Self::NAME {
            return Some(Value::from_dyn_object(Arc::clone(self)));
        }
        if super::helpers::is_helper(name) {
            return None;
        }
        if let Some(known) = self.variables.lock().get(name) {
            return Some(known.clone());
        }
        let value = to_engine(self.scope.resolve(name));
        self.variables.lock().insert(name.into(), value.clone());
        Some(value)
    }
}

/// A term inside minijinja, which itself only ever tests or unpacks it.
struct TermObject(Term);

impl Object for TermObject {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0.truth().unwrap_or(false)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(match self.0.items() {
            Ok(items) => items.into_iter().map(to_engine).collect(),
            Err(error) => vec![Error::from(error).into()],
        })
    }
}

/// Goes through a list as Python does: the loop sees what its body adds or removes.
pub(super) struct LiveIterator {
    pub(super) list: List,
    pub(super) next: usize,
}

impl Iterator for LiveIterator {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.next += 1;
        self.list.get(self.next - 1).map(to_engine)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.list.len().saturating_sub(self.next);
        (left, Some(left))
    }
}

// Neither shows its content, which may be secret.
impl fmt::Debug for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the variables")
    }
}

impl fmt::Debug for TermObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.type_name())
    }
}

/// One of minijinja's own objects.
#[derive(Clone)]
pub(crate) struct EngineObject(pub(super) Value);

impl EngineObject {
    pub(crate) fn attribute(&self, name: &str) -> Option<Term> {
        let found = self.0.get_attr(name).ok().filter(|it| !it.is_undefined());
        found.as_ref().map(to_term)
    }
}

impl fmt::Display for EngineObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

pub(super) fn to_engine(term: Term) -> Value {
    match (&term, term.kind()) {
        (_, Some(Kind::Null)) => Value::from(()),
        (_, Some(Kind::Bool(flag))) => Value::from(*flag),
        (_, Some(Kind::Int(whole))) if i64::try_from(*whole).is_ok() => Value::from(*whole as i64),
        (Term::EngineObject(object), _) => object.0.clone(),
        _ => Value::from_object(TermObject(term)),
    }
}

pub(super) fn to_term(value: &Value) -> Term {
    if let Some(TermObject(term)) = value.downcast_object_ref() {
        return term.clone();
    }
    match value.kind() {
        ValueKind::None => Term::NULL,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.to_str().into(),
        ValueKind::Number if value.is_integer() => match i128::try_from(value.clone()) {
            Ok(whole) => whole.into(),
            Err(_) => Term::Failed(EvalError::new("the number passes the limit of 128 bits")),
        },
        ValueKind::Number => f64::try_from(value.clone()).ok().into(),
        ValueKind::Undefined => Term::Failed(EvalError::undefined(
            "a macro's argument or an imported name is undefined",
        )),
        _ => Term::EngineObject(EngineObject(value.clone())),
    }
}

impl From<EvalError> for Error {
    fn from(error: EvalError) -> Self {
        Self::from(ErrorKind::InvalidOperation).with_source(error)
    }
}
