//! Attributes, items, slices and iteration.

use gatewright_data::{Kind, Value};

use super::{Callable, Moment, Term};
use crate::error::{EvalError, Result};
use crate::{functions, limits, methods};

impl Term {
    /// `term.name`: a method comes before a key of the same name. `written` is for the error.
    pub(crate) fn attribute(&self, name: &str, written: &str) -> Self {
        let method = || self.method(name);
        let found = method().or_else(|| self.entry(&name.into()));
        found.unwrap_or_else(|| self.missing_entry(&name.into(), written))
    }

    /// `term[key]`: a key comes before a method of the same name.
    pub(crate) fn item(&self, key: &Self, written: &str) -> Self {
        let key = match key.value() {
            Ok(key) => key,
            Err(_) if matches!(self, Self::Failed(_)) => return self.clone(),
            Err(error) => return Self::Failed(error),
        };
        let found = self.entry(&key).or_else(|| self.method(key.as_str()?));
        found.unwrap_or_else(|| self.missing_entry(&key, written))
    }

    /// What an `attribute=` argument names: keys and indexes, joined by dots.
    pub(crate) fn get_path(&self, path: &Self) -> Self {
        let Some(path) = path.as_str() else {
            return self.item(path, "");
        };
        path.split('.').fold(self.clone(), |holder, part| {
            let index = part.parse::<usize>().ok();
            holder.item(&index.map_or_else(|| part.into(), Self::from), path)
        })
    }

    fn method(&self, name: &str) -> Option<Self> {
        methods::exists(self, name).then(|| {
            let (receiver, method) = (self.clone(), name.to_owned());
            Callable::term(name, move |args| methods::call(&receiver, &method, args))
        })
    }

    pub(crate) fn entry(&self, key: &Value) -> Option<Self> {
        match (self, self.kind(), key.kind()) {
            (Self::Failed(_), ..) => Some(self.clone()),
            (Self::Dict(dict) | Self::Namespace(dict), ..) => dict.get(key),
            (Self::List(list), _, Kind::Bool(flag)) => list.get((*flag).into()),
            (Self::List(list), _, Kind::Int(index)) => list.get(position(*index, list.len())?),
            (Self::List(list), _, Kind::Str(name)) if list.is_tuple() && list.len() == 2 => {
                // The pairs that `groupby` gives.
                list.get(["grouper", "list"].iter().position(|it| **it == **name)?)
            }
            (_, Some(Kind::Str(text)), Kind::Int(index)) => {
                let at = position(*index, text.chars().count())?;
                text.chars().nth(at).map(|it| it.to_string().into())
            }
            (_, Some(Kind::Date(date)), Kind::Str(name)) => Moment::parse(date).ok()?.field(name),
            (Self::Span(span), _, Kind::Str(name)) => span.field(name),
            (Self::EngineObject(object), _, Kind::Str(name)) => object.attribute(name),
            _ => None,
        }
    }

    fn missing_entry(&self, key: &Value, written: &str) -> Self {
        let cause = match (self, key.kind()) {
            (Self::Dict(_), Kind::Str(_)) => format!("the mapping has no key `{key}`"),
            (Self::Dict(_), _) => format!("the mapping has no key {}", key.repr()),
            (Self::List(list), Kind::Int(_)) => {
                format!("a list of length {} has no element {key}", list.len())
            }
            _ => format!("{} has no attribute `{key}`", self.type_name()),
        };
        let error = EvalError::undefined(match written {
            "" => format!("an item is undefined: {cause}"),
            _ => format!("`{written}` is undefined: {cause}"),
        });
        Self::Failed(match self {
            Self::Dict(dict) => error.with_missing_key(key.to_string(), dict.clone()),
            _ => error,
        })
    }

    /// `term[start:stop:step]`.
    pub(crate) fn slice(&self, bounds: [Option<i128>; 3]) -> Result<Self> {
        match (self, self.as_str()) {
            (_, Some(text)) => {
                let letters: Vec<_> = text.chars().collect();
                let kept = positions(bounds, letters.len())?.filter_map(|at| letters.get(at));
                Ok(kept.collect::<String>().into())
            }
            (Self::List(list), _) => {
                let kept = positions(bounds, list.len())?.filter_map(|at| list.get(at));
                Ok(if list.is_tuple() {
                    Self::tuple(kept)
                } else {
                    kept.collect()
                })
            }
            _ => Err(self.wrong_type("a list or text to slice")),
        }
    }

    /// What `for` goes through: items, keys or characters.
    pub(crate) fn items(&self) -> Result<Vec<Self>> {
        let length = self.len()?;
        limits::check_items(length)?;
        limits::spend(length)?;
        Ok(match (self, self.kind()) {
            (Self::List(list), _) => list.to_vec(),
            (Self::Dict(dict), _) => dict.keys().into_iter().map(Self::from).collect(),
            (_, Some(Kind::Str(text))) => text.chars().map(|it| it.to_string().into()).collect(),
            (_, Some(Kind::Bytes(bytes))) => bytes.iter().map(|it| i64::from(*it).into()).collect(),
            _ => Vec::new(),
        })
    }

    pub(crate) fn len(&self) -> Result<usize> {
        match (self, self.kind()) {
            (Self::List(list), _) => Ok(list.len()),
            (Self::Dict(dict), _) => Ok(dict.len()),
            (Self::Blank, _) => Ok(0),
            (_, Some(Kind::Str(text))) => Ok(text.chars().count()),
            (_, Some(Kind::Bytes(bytes))) => Ok(bytes.len()),
            _ => Err(self.wrong_type("a list, a mapping or text")),
        }
    }

    /// `wanted in term`.
    pub(crate) fn contains(&self, wanted: &Self) -> Result<bool> {
        match self {
            Self::Dict(dict) => Ok(dict.contains(&wanted.value()?)),
            Self::List(list) => list.contains(wanted),
            Self::Blank => Ok(false),
            _ => {
                let wrong_type = |_| self.wrong_type("a list, a mapping or text to look in");
                Ok(self
                    .string()
                    .map_err(wrong_type)?
                    .contains(&*wanted.string()?))
            }
        }
    }
}

/// Where an index falls. One below zero counts from the end.
pub(crate) fn position(index: i128, length: usize) -> Option<usize> {
    let from_start = index + if index < 0 { length as i128 } else { 0 };
    usize::try_from(from_start).ok().filter(|at| *at < length)
}

fn positions(
    [start, stop, step]: [Option<i128>; 3],
    length: usize,
) -> Result<impl Iterator<Item = usize>> {
    let (length, step) = (length as i128, step.unwrap_or(1));
    let (first, last) = if step < 0 {
        (length - 1, -1)
    } else {
        (0, length)
    };
    let clamped = |bound: i128| {
        let from_start = bound + if bound < 0 { length } else { 0 };
        from_start.clamp(first.min(last), first.max(last))
    };
    let (start, stop) = (start.map_or(first, clamped), stop.map_or(last, clamped));
    Ok(functions::steps(start, stop, step)?.filter_map(|at| at.try_into().ok()))
}
