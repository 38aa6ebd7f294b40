//! JMESPath's functions. Those that cannot give a mapping back are left to the `jmespath` crate.

use gatewright_data::{Kind, Map, Value};
use jmespath::ast::Ast;
use jmespath::{Context, DEFAULT_RUNTIME, Variable};

use super::evaluate;
use crate::error::{EvalError, Result};
use crate::limits::walk_value;
use crate::term::{self, Term};

pub(super) fn call(name: &str, arguments: &[Ast], data: &Value) -> Result<Value> {
    if let ("map", [Ast::Expref { ast, .. }, list])
    | ("sort_by" | "min_by" | "max_by", [list, Ast::Expref { ast, .. }]) = (name, arguments)
    {
        return by_key(name, &evaluate(list, data)?, ast);
    }
    let values = arguments.iter().map(|argument| evaluate(argument, data));
    let values: Vec<_> = values.collect::<Result<_>>()?;
    let kinds: Vec<_> = values.iter().map(Value::kind).collect();
    Ok(match (name, kinds.as_slice(), values.first()) {
        ("keys", [Kind::Map(map)], _) => map.keys().map(|key| key.with_trust(false)).collect(),
        ("values", [Kind::Map(map)], _) => map.values().cloned().collect(),
        ("reverse", [Kind::List(items)], _) => items.iter().rev().cloned().collect(),
        ("to_array", [Kind::List(_)], Some(only)) | ("to_string", [Kind::Str(_)], Some(only)) => {
            only.clone()
        }
        ("to_array", [_], _) => values.into(),
        ("to_string", [_], Some(only)) => {
            walk_value(only).map(|_| only.to_json().to_string())?.into()
        }
        ("not_null", [_, ..], _) => values.into_iter().find(|it| !it.is_null()).into(),
        ("merge", [_, ..], _) if values.iter().all(|it| it.as_map().is_some()) => {
            let mut merged = Map::new();
            for map in values.iter().filter_map(Value::as_map) {
                merged.overlay(map);
            }
            merged.into()
        }
        ("sum", [Kind::List(items)], _) => {
            let add = |sum, item: &Value| term::add(&sum, &item.clone().into());
            items.iter().try_fold(Term::from(0_i64), add)?.value()?
        }
        ("abs", [Kind::Int(whole)], _) => Kind::Int(whole.saturating_abs()).into(),
        ("ceil" | "floor", ..) => {
            let whole = delegate(name, &values)?.to_integer();
            whole.map(Kind::Int).into()
        }
        _ => delegate(name, &values)?,
    })
}

fn by_key(name: &str, list: &Value, key: &Ast) -> Result<Value> {
    let items = list.as_list();
    let items = items.ok_or_else(|| EvalError::new(format!("`{name}()` needs a list")))?;
    let keys = items.iter().map(|item| evaluate(key, item));
    if name == "map" {
        return keys.collect();
    }
    let pairs = keys.zip(items).map(|(key, item)| Ok((key?.into(), item)));
    let ordered = term::sorted(pairs.collect::<Result<_>>()?, name == "max_by")?;
    let mut ordered = ordered.into_iter().map(|(_, item)| item.clone());
    Ok(match name {
        "sort_by" => ordered.collect(),
        _ => ordered.next().into(),
    })
}

fn delegate(name: &str, values: &[Value]) -> Result<Value> {
    let failed =
        |error: jmespath::JmespathError| EvalError::new(format!("`{name}()`: {}", error.reason));
    let function = DEFAULT_RUNTIME.get_function(name);
    let function = function.ok_or_else(|| EvalError::new(format!("there is no `{name}()`")))?;
    let mut arguments = Vec::new();
    for value in values {
        walk_value(value)?;
        arguments.push(Variable::try_from(value.to_json()).map_err(failed)?.into());
    }
    let found = function.evaluate(&arguments, &mut Context::new("", &DEFAULT_RUNTIME));
    Ok(from_variable(&*found.map_err(failed)?))
}

pub(super) fn from_variable(variable: &Variable) -> Value {
    serde_json::to_value(variable).ok().into()
}
