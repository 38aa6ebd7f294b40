//! What a rewritten template calls: the only filters and functions that minijinja is given.

use std::path::PathBuf;
use std::sync::Arc;

use gatewright_data::Value as Data;
use minijinja::value::{Kwargs, Rest, Value, ValueOrKwargs};
use minijinja::{Environment, Error, State};

use super::objects::{LiveIterator, Run, split_arguments, to_engine, to_term};
use super::{File, Form, Identity, Piece};
use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::file::Header;
use crate::term::{self, Dict, Term};
use crate::{filters, limits, methods, predicates, reads};

pub(super) type Answer = std::result::Result<Value, Error>;
pub(super) type Arguments = Rest<ValueOrKwargs>;

const FUNCTIONS: [&str; 7] = [
    "__emit", "__text", "__open", "__close", "__assign", "__check", "__blank",
];

pub(super) fn is_helper(name: &str) -> bool {
    FUNCTIONS.contains(&name)
}

pub(super) fn register(environment: &mut Environment<'static>) {
    environment.add_function("__emit", emit);
    environment.add_function("__text", text);
    environment.add_function("__open", open);
    environment.add_function("__close", close);
    environment.add_function("__assign", assign);
    environment.add_function("__check", check);
    environment.add_function("__blank", || to_engine(Term::Blank));

    environment.add_filter("check", check);
    environment.add_filter("whole", whole);
    environment.add_filter("is_missing", |value: &Value| value.is_undefined());
    environment.add_filter("truth", |value: &Value| truth(value, true));
    environment.add_filter("falsity", |value: &Value| truth(value, false));
    environment.add_filter("holds", holds);
    environment.add_filter("decides", |value: &Value| holds(value, true));
    environment.add_filter("negate", |value: &Value| answer(to_term(value).negated()));
    environment.add_filter("calculate", calculate);
    environment.add_filter("compare", compare);
    environment.add_filter("attribute", attribute);
    environment.add_filter("item", item);
    environment.add_filter("slice", slice);
    environment.add_filter("list", |items: &Value| answer(Ok(terms(items)?.into())));
    environment.add_filter("tuple", tuple);
    environment.add_filter("dict", dict);
    environment.add_filter("iterate", iterate);
    environment.add_filter("keywords", keywords);
    environment.add_filter("filter", filter);
    environment.add_filter("test", test);
    environment.add_filter("method", method);
    environment.add_filter("call", call);
    environment.add_filter("callee", callee);
    environment.add_filter("render", render);
    environment.add_filter("load", load);
}

fn answer(result: Result<Term>) -> Answer {
    limits::spend(1)?;
    Ok(to_engine(result?))
}

fn emit(state: &State, value: &Value) -> Answer {
    Run::of(state)?.emit(to_term(value))?;
    Ok(Value::UNDEFINED)
}

fn text(state: &State, text: &Value) -> Answer {
    Run::of(state)?.write(Piece::Text(text.to_str().unwrap_or_default()))?;
    Ok(Value::UNDEFINED)
}

fn open(state: &State) -> Answer {
    limits::check_stack()?;
    Run::of(state)?.open();
    Ok(Value::UNDEFINED)
}

/// Its arguments are there only to be run first.
fn close(state: &State, _: Rest<Value>) -> Answer {
    answer(Run::of(state)?.captured())
}

fn assign(holder: &Value, name: &str, value: &Value) -> Answer {
    match to_term(holder) {
        Term::Namespace(namespace) => namespace.insert(name, to_term(value)),
        other => return Err(other.wrong_type("a `namespace()` to assign to").into()),
    }
    answer(Ok(Term::NULL))
}

fn check(value: &Value) -> Answer {
    to_term(value).checked()?;
    Ok(value.clone())
}

/// The first member of a collection that has failed, or else the collection.
fn whole(value: &Value) -> Answer {
    let term = to_term(value);
    let members = match &term {
        Term::List(_) => term.items()?,
        Term::Dict(dict) => dict.entries().into_values().collect(),
        _ => Vec::new(),
    };
    let failed = members.into_iter().find(|it| it.checked().is_err());
    answer(Ok(failed.unwrap_or(term)))
}

fn truth(value: &Value, wanted: bool) -> Answer {
    answer(Ok((to_term(value).truth()? == wanted).into()))
}

/// Truth in a condition, where text that spells false is false: `set_fact: wipe=false` gives text.
pub(super) fn holds(value: &Value, wanted: bool) -> Answer {
    let term = to_term(value);
    let spells_false = matches!(&term, Term::Scalar(value) if value.to_switch() == Some(false));
    let is_true = term.truth()? && !spells_false;
    answer(Ok((is_true == wanted).into()))
}

fn calculate(left: &Value, operator: &str, right: &Value) -> Answer {
    answer(term::calculate(&to_term(left), operator, &to_term(right)))
}

/// `links` is operators and operands in turn, as in `0 < n <= 9`.
pub(super) fn compare(first: &Value, links: &[Value]) -> Answer {
    let mut left = to_term(first);
    for [operator, right] in links.as_chunks().0 {
        let right = to_term(right);
        if !left.compare(operator.as_str().unwrap_or_default(), &right)? {
            return answer(Ok(false.into()));
        }
        left = right;
    }
    answer(Ok(true.into()))
}

fn attribute(holder: &Value, name: &str, written: &str) -> Answer {
    answer(Ok(to_term(holder).attribute(name, written)))
}

/// An undefined key is an error that `default` does not catch: it would hide a misspelt name.
fn item(holder: &Value, key: &Value, written: &str) -> Answer {
    let (holder, key) = (to_term(holder), to_term(key));
    if holder.checked().is_ok() {
        key.checked()?;
    }
    answer(Ok(holder.item(&key, written)))
}

fn slice(state: &State, whole: &Value, bounds: &[Value]) -> Answer {
    if to_term(whole).checked().is_ok() {
        bounds.iter().try_for_each(|bound| check(bound).map(drop))?;
    }
    let sliced = |args: &mut Args| {
        let (start, stop) = (args.integer("start")?, args.integer("stop")?);
        to_term(whole).slice([start, stop, args.integer("step")?])
    };
    answer(Term::caught(sliced(&mut Run::of(state)?.arguments(bounds))))
}

fn terms(items: &Value) -> std::result::Result<Vec<Term>, Error> {
    let terms: Vec<_> = items.try_iter()?.map(|item| to_term(&item)).collect();
    limits::spend(terms.len())?;
    Ok(terms)
}

fn tuple(items: &Value) -> Answer {
    answer(Ok(Term::tuple(terms(items)?)))
}

/// `parts` is keys and values in turn.
fn dict(parts: &Value) -> Answer {
    let entry = |[key, value]: &[Term; 2]| Ok((key.measured_value()?, value.clone()));
    let entries: Result<_> = terms(parts)?.as_chunks().0.iter().map(entry).collect();
    answer(entries.map(Dict::literal).map(Term::from))
}

fn iterate(value: &Value) -> Answer {
    limits::spend(1)?;
    let term = to_term(value);
    let Term::List(list) = term else {
        return Ok(term.items()?.into_iter().map(to_engine).collect());
    };
    limits::spend(list.len())?;
    Ok(Value::make_iterable(move || LiveIterator {
        list: list.clone(),
        next: 0,
    }))
}

fn keywords(value: &Value) -> Answer {
    let entries = to_term(value).dict()?.entries().into_iter();
    let named = entries.map(|(key, term)| (key.to_string(), to_engine(term)));
    Ok(Value::from_pairs(named))
}

pub(super) fn filter(state: &State, input: &Value, name: &str, arguments: Arguments) -> Answer {
    let run = Run::of(state)?;
    let arguments = run.arguments(&arguments.into_values());
    answer(filters::apply(name, to_term(input), arguments))
}

pub(super) fn test(state: &State, input: &Value, name: &str, arguments: Arguments) -> Answer {
    let run = Run::of(state)?;
    let arguments = run.arguments(&arguments.into_values());
    let verdict = predicates::apply(name, &to_term(input), arguments);
    answer(Term::caught(verdict.map(Term::from)))
}

pub(super) fn method(
    state: &mut State,
    receiver: &Value,
    name: &str,
    arguments: Arguments,
) -> Answer {
    let (term, arguments) = (to_term(receiver), &arguments.into_values());
    if methods::exists(&term, name) {
        let run = Run::of(state)?;
        let call = |args: &mut Args| methods::call(&term, name, args);
        let result = run.arguments(arguments).pass_to(call);
        let result = result.map_err(|error| error.in_plugin("method", name));
        return answer(Term::caught(result));
    }
    match (&term, name, term.entry(&name.into())) {
        (.., Some(function)) => invoke(state, &to_engine(function), arguments),
        (Term::EngineObject(_), "changed", _) => {
            // The loop remembers what it was given, and must be able to compare it.
            let shown = |value| Ok(Value::from(to_term(value).repr()?));
            let shown: Result<Vec<_>> = arguments.iter().map(shown).collect();
            receiver.call_method(state, name, &shown?)
        }
        (Term::EngineObject(_), ..) => receiver.call_method(state, name, arguments),
        _ => {
            let cause = format!("{} has no method `{name}`", term.type_name());
            answer(Ok(Term::Failed(EvalError::undefined(cause))))
        }
    }
}

fn call(state: &mut State, function: &Value, arguments: Arguments) -> Answer {
    invoke(state, function, &arguments.into_values())
}

fn invoke(state: &mut State, function: &Value, arguments: &[Value]) -> Answer {
    let run = Run::of(state)?;
    match to_term(function) {
        Term::EngineObject(_) => {
            open(state)?;
            function.call(state, &with_varargs(function, arguments))?;
            answer(run.captured())
        }
        other => answer(Term::caught(other.call(run.arguments(arguments)))),
    }
}

/// Puts the arguments that a macro does not name into its `varargs` and `kwargs`, if it has them.
fn with_varargs(function: &Value, arguments: &[Value]) -> Vec<Value> {
    let parameters = function.get_attr("arguments").and_then(|it| it.try_iter());
    let parameters: Vec<_> = parameters.into_iter().flatten().collect();
    let has = |name: &str| parameters.iter().any(|it| it.as_str() == Some(name));
    let own = parameters.len() - usize::from(has("varargs")) - usize::from(has("kwargs"));
    if own == parameters.len() {
        return arguments.to_vec();
    }
    let (positional, mut named) = split_arguments(arguments);
    let mut positional = positional.to_vec();
    if has("kwargs") {
        let surplus: Dict = named.extract_if(.., |(name, _)| !has(name)).collect();
        named.push(("kwargs".into(), surplus.into()));
    }
    if has("varargs") {
        let surplus = positional.split_off(own.min(positional.len()));
        named.push(("varargs".into(), Term::tuple(surplus.iter().map(to_term))));
    }
    let named = named
        .into_iter()
        .map(|(name, it)| (name.to_string(), to_engine(it)));
    positional.push(named.collect::<Kwargs>().into());
    positional
}

/// The macro of a `{% call %}` block.
fn callee(function: &Value) -> Answer {
    limits::check_stack()?;
    match to_term(function) {
        Term::EngineObject(_) => Ok(function.clone()),
        other => Err(other.wrong_type("a macro").into()),
    }
}

/// A quoted string with braces in it. It stays text, whatever they give.
fn render(state: &State, text: &str) -> Answer {
    let output = Run::of(state)?.scope.run(&text.into(), Form::Inline);
    let rendered = output.and_then(|output| output.text());
    answer(Term::caught(rendered.map(Term::from)))
}

/// Compiles the first of these files that exists, and gives its name in the environment.
fn load(state: &State, names: &Value, may_be_missing: Option<bool>) -> Answer {
    limits::check_stack()?;
    // Reading a file costs far more than a step.
    limits::spend(100)?;
    reads::note_unrepeatable();
    let run = Run::of(state)?;
    let names = match to_term(names) {
        Term::List(names) => names.to_vec(),
        name => vec![name],
    };
    let names: Vec<_> = names.iter().map(Term::string).collect::<Result<_>>()?;
    let folders = run.scope.variables.include_path();
    let find = |name: &Arc<str>| gatewright_project::files::find(&folders, "templates", name).ok();
    match names.iter().find_map(find) {
        Some(path) => Ok(compile(&run, path)?.into()),
        None if may_be_missing == Some(true) => Ok(Vec::<Value>::new().into()),
        None => {
            let names: Data = names.into_iter().collect();
            let error = EvalError::new(format!("no template was found for {names}"));
            let remedy = "put it in a `templates` folder, or beside the file that includes it";
            Err(error.remedy(remedy).into())
        }
    }
}

/// An included file has the settings of the one that was rendered.
fn compile(run: &Run, path: PathBuf) -> Result<Arc<str>> {
    let templar = &run.scope.templar;
    let text = templar.files.text(&path)?;
    let options = run.file.as_ref().map(|file| Arc::clone(&file.options));
    let header = run
        .file
        .as_ref()
        .map(|file| file.header)
        .unwrap_or_default();
    let file = File {
        path,
        header: Header { lines: 0, ..header },
        options: options.unwrap_or_default(),
    };
    templar.engine().compile(Identity::of_file(&text, file))
}
