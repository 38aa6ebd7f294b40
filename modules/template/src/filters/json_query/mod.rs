//! `json_query`. The `jmespath` crate parses a query, but would sort the keys of every mapping,
//! which changes rendered files. So the tree is walked here.

mod functions;

use gatewright_data::{Kind, Map, Value};
use jmespath::ast::{Ast, Comparator};

use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::term::Term;

/// The parser recurses once for each.
const MAX_OPERATORS: usize = 250;

pub(super) fn json_query(input: Term, args: &mut Args) -> Result<Term> {
    let query = args.text("expr")?;
    if query
        .matches(['.', '|', '&', '!', '=', '<', '>', '*', '(', '[', '{'])
        .count()
        > MAX_OPERATORS
    {
        let limit = format!("the query passes the limit of {MAX_OPERATORS} operators");
        return Err(EvalError::new(limit));
    }
    let tree = jmespath::parse(&with_quoted_literals(&query)).map_err(|error| {
        EvalError::new(format!(
            "`{query}` is not a JMESPath query: {}",
            error.reason
        ))
    })?;
    Ok(evaluate(&tree, &input.value()?)?.into())
}

/// Python's library reads `` `word` `` as text, though it is no JSON.
fn with_quoted_literals(query: &str) -> String {
    let mut out = String::new();
    let mut letters = query.chars();
    while let Some(opening) = letters.next() {
        out.push(opening);
        if !"`'\"".contains(opening) {
            continue;
        }
        let mut inside = String::new();
        let mut is_closed = false;
        while !is_closed && let Some(letter) = letters.next() {
            is_closed = letter == opening;
            inside.extend((!is_closed).then_some(letter));
            inside.extend((letter == '\\').then(|| letters.next()).flatten());
        }
        let json = serde_json::from_str::<serde_json::Value>(&inside.replace("\\`", "`"));
        if opening == '`' && json.is_err() {
            out.extend(["\"", inside.trim_start(), "\""])
        } else {
            out.push_str(&inside)
        }
        out.extend(is_closed.then_some(opening));
    }
    out
}

/// Unlike in Python, zero is true.
fn is_true(value: &Value) -> bool {
    value.is_truthy() || matches!(value.kind(), Kind::Int(_) | Kind::Float(_))
}

fn evaluate(tree: &Ast, data: &Value) -> Result<Value> {
    limits::spend(1)?;
    Ok(match tree {
        Ast::Identity { .. } => data.clone(),
        Ast::Field { name, .. } => data.get(name).cloned().into(),
        Ast::Literal { value, .. } => functions::from_variable(value),
        Ast::Subexpr { lhs, rhs, .. } => evaluate(rhs, &evaluate(lhs, data)?)?,
        Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => {
            let left = evaluate(lhs, data)?;
            if is_true(&left) == matches!(tree, Ast::Or { .. }) {
                left
            } else {
                evaluate(rhs, data)?
            }
        }
        Ast::Not { node, .. } => (!is_true(&evaluate(node, data)?)).into(),
        Ast::Condition {
            predicate, then, ..
        } if is_true(&evaluate(predicate, data)?) => evaluate(then, data)?,
        Ast::Comparison {
            comparator,
            lhs,
            rhs,
            ..
        } => compare(evaluate(lhs, data)?, comparator, evaluate(rhs, data)?)?,
        Ast::MultiList { elements, .. } if !data.is_null() => {
            let items = elements.iter().map(|element| evaluate(element, data));
            items.collect::<Result<_>>()?
        }
        Ast::MultiHash { elements, .. } if !data.is_null() => {
            let mut map = Map::new();
            for pair in elements {
                map.insert(pair.key.as_str(), evaluate(&pair.value, data)?);
            }
            map.into()
        }
        Ast::ObjectValues { node, .. } => {
            let values = |map: &Map| map.values().cloned().collect::<Value>();
            evaluate(node, data)?.as_map().map(values).into()
        }
        Ast::Function { name, args, .. } => functions::call(name, args, data)?,
        Ast::Flatten { node, .. } | Ast::Projection { lhs: node, .. } => {
            on_list(tree, &evaluate(node, data)?)?
        }
        _ => on_list(tree, data)?,
    })
}

/// What gives null for anything but a list.
fn on_list(tree: &Ast, list: &Value) -> Result<Value> {
    let Some(items) = list.as_list() else {
        return Ok(Value::NULL);
    };
    Ok(match tree {
        Ast::Index { idx, .. } => {
            let at = crate::term::position((*idx).into(), items.len());
            at.and_then(|at| items.get(at)).cloned().into()
        }
        Ast::Slice {
            start, stop, step, ..
        } => {
            let bounds = [*start, *stop, Some(*step)].map(|bound| bound.map(i128::from));
            Term::from(list.clone()).slice(bounds)?.value()?
        }
        Ast::Flatten { .. } => {
            let parts = items
                .iter()
                .map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
            limits::make_items(parts.clone().map(<[_]>::len).sum())?;
            parts.flatten().cloned().collect()
        }
        Ast::Projection { rhs, .. } => {
            let found = items.iter().map(|item| evaluate(rhs, item));
            let is_kept = |found: &Result<Value>| !found.as_ref().is_ok_and(Value::is_null);
            found.filter(is_kept).collect::<Result<_>>()?
        }
        _ => Value::NULL,
    })
}

fn compare(left: Value, comparator: &Comparator, right: Value) -> Result<Value> {
    let is_flag = |value: &Value| matches!(value.kind(), Kind::Bool(_));
    let is_ordered = |it: &Value| matches!(it.kind(), Kind::Int(_) | Kind::Float(_) | Kind::Str(_));
    let operator = match comparator {
        Comparator::Equal | Comparator::NotEqual if is_flag(&left) != is_flag(&right) => {
            return Ok((*comparator == Comparator::NotEqual).into());
        }
        Comparator::Equal => "==",
        Comparator::NotEqual => "!=",
        _ if !is_ordered(&left) || !is_ordered(&right) => return Ok(Value::NULL),
        Comparator::LessThan => "<",
        Comparator::LessThanEqual => "<=",
        Comparator::GreaterThan => ">",
        Comparator::GreaterThanEqual => ">=",
    };
    Ok(Term::from(left).compare(operator, &right.into())?.into())
}
