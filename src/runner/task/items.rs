//! A loop's items, and the variables that each one gets.

use std::sync::Arc;
use std::time::Duration;

use gatewright_data::{Error, Kind, List, Map, Source, Value, yaml};

use super::keywords::{as_switch, render_number, seconds};
use crate::playbook::{Loop, variable_name};
use crate::template::{Scope, TemplateError};

/// Each item's result is kept until the loop ends.
const MAX_ITEMS: usize = 1_000_000;

pub(super) struct Items {
    all: Arc<List>,
    pub(super) name: Value,
    index_name: Option<Value>,
    is_extended: bool,
    lists_all: bool,
    pub(super) pause: Duration,
}

/// The variables of each item of a loop.
pub(crate) fn loop_variables(looping: &Loop, scope: &Scope) -> Result<Vec<Map>, TemplateError> {
    let items = Items::expand(looping, scope)?;
    Ok((0..items.len()).map(|at| items.variables(at)).collect())
}

impl Items {
    pub(super) fn expand(looping: &Loop, scope: &Scope) -> Result<Self, TemplateError> {
        let all = match &looping.lookup {
            Some(lookup) => Arc::new(scope.query(lookup, &looping.source)?.into()),
            None => as_list(&scope.render(&looping.source)?, &looping.source)?,
        };
        if all.len() > MAX_ITEMS {
            let message = format!("the loop is past the limit of {MAX_ITEMS} items");
            let error = Error::new(message).remedy("give the whole list to one task or template");
            return Err(error.at(looping.source.origin()).into());
        }
        let control = |name| -> Result<_, TemplateError> {
            let rendered = looping
                .control
                .get(name)
                .map(|value| scope.render(value))
                .transpose()?;
            Ok(rendered.filter(|value| !value.is_null() && !value.is_omit()))
        };
        let switch = |name| -> Result<_, TemplateError> {
            Ok(control(name)?
                .map(|value| as_switch(&value, name))
                .transpose()?)
        };
        Ok(Self {
            all,
            name: control("loop_var")?
                .map(variable_name)
                .transpose()?
                .unwrap_or_else(|| "item".into()),
            index_name: control("index_var")?.map(variable_name).transpose()?,
            is_extended: switch("extended")?.unwrap_or(false),
            lists_all: switch("extended_allitems")?.unwrap_or(true),
            pause: seconds(
                render_number(looping.control.get("pause"), scope, "pause")?.unwrap_or(0.0),
            ),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn variables(&self, index: usize) -> Map {
        let mut variables = Map::new();
        variables.insert(self.name.clone(), self.all.get(index).cloned());
        variables.insert("ansible_loop_var", self.name.clone());
        if let Some(name) = &self.index_name {
            variables.insert(name.clone(), index);
            variables.insert("ansible_index_var", name.clone());
        }
        if self.is_extended {
            variables.insert("ansible_loop", self.position(index));
        }
        variables
    }

    fn position(&self, index: usize) -> Map {
        let left = self.len().saturating_sub(index + 1);
        let mut position = Map::from_iter([
            ("index", Value::from(index + 1)),
            ("index0", index.into()),
            ("first", (index == 0).into()),
            ("last", (left == 0).into()),
            ("length", self.len().into()),
            ("revindex", (left + 1).into()),
            ("revindex0", left.into()),
        ]);
        let neighbours = [
            ("nextitem", Some(index + 1)),
            ("previtem", index.checked_sub(1)),
        ];
        position.extend(
            neighbours
                .into_iter()
                .filter_map(|(name, at)| Some((name, self.all.get(at?)?.clone()))),
        );
        position.extend(
            self.lists_all
                .then(|| ("allitems", Kind::List(Arc::clone(&self.all)))),
        );
        position
    }
}

fn as_list(rendered: &Value, written: &Value) -> Result<Arc<List>, Error> {
    // Older playbooks build a list as text, which Ansible used to parse.
    let as_text = rendered
        .as_str()
        .filter(|text| text.trim_start().starts_with('['));
    let parsed = as_text
        .and_then(|text| yaml::parse(text, &Source::new("loop")).ok())
        .map(|list| list.with_trust(false));
    match parsed.as_ref().unwrap_or(rendered).kind() {
        Kind::List(items) => Ok(Arc::clone(items)),
        _ => Err(Error::new(format!("`loop` needs a list, not {}", rendered.type_name()))
            .remedy("use `dict2items` for a mapping, `query` in place of `lookup`, and `{{ }}` around a name")
            .at(written.origin())),
    }
}
