//! Masks secrets in the output of `explain`.
//!
//! A run detects a secret when it is passed to a secret parameter. `explain` runs no module, so it
//! also masks variables whose names suggest a secret.

use std::sync::Arc;

use gatewright_api::{MASK, Secrets, may_name_secret};
use gatewright_data::{Kind, Map, Value};

use super::View;
use crate::connection::{BASTION_VARIABLE, is_secret_variable};
use crate::report::Masker;
use crate::template::{Scope, Variables};

pub(super) struct Redactor {
    secrets: Secrets,
    masker: Masker,
    shows_all: bool,
    /// The explained variable holds a secret, so its overridden values may be old secrets.
    hides_overridden: bool,
}

impl Redactor {
    pub(super) fn new(secrets: Secrets, shows_all: bool) -> Self {
        Self {
            secrets,
            masker: Masker::default(),
            shows_all,
            hides_overridden: false,
        }
    }

    /// Registers the host's connection passwords and keys, to mask them under any other name too.
    pub(super) fn learn(&mut self, view: &View<'_>) {
        let scope = scope_of(view);
        let names = view.vars.names();
        let decides_login =
            |name: &&Arc<str>| is_secret_variable(name) || ***name == *BASTION_VARIABLE;
        for name in names.iter().filter(decides_login) {
            if let Ok(Some(value)) = scope.variable(name) {
                self.conceal(&value, is_secret_name(name), &scope);
            }
        }
        self.refresh();
    }

    /// Registers every secret that the value of `name`, or an `overridden` one, could reveal.
    pub(super) fn learn_overridden<'a>(
        &mut self,
        view: &View<'_>,
        name: &str,
        overridden: impl Iterator<Item = &'a Value>,
    ) {
        let scope = scope_of(view);
        let others = view.vars.names().into_iter();
        let others = others.filter_map(|other| Some((view.vars.get(&other)?, other)));
        let overridden = overridden.map(|value| (value.clone(), name.into()));
        for (value, name) in overridden.chain(others) {
            let is_secret = is_secret_name(&name) || value.is_from_vault();
            self.conceal(&value, is_secret, &scope);
        }
        self.refresh();
        let value = scope.variable(name).ok().flatten().unwrap_or_default();
        self.hides_overridden = self.masker.text(&value.to_string()) == MASK;
    }

    /// Templates are not rendered for this: a lookup in one may run a command or write a file.
    fn conceal(&self, value: &Value, is_secret: bool, scope: &Scope) {
        match value.kind() {
            Kind::List(items) => items
                .iter()
                .for_each(|it| self.conceal(it, is_secret, scope)),
            Kind::Map(map) => {
                for (key, item) in map.iter() {
                    self.conceal(item, is_secret || is_secret_name(&key.to_string()), scope);
                }
            }
            Kind::Sealed(_) => {
                let opened = scope.render(value);
                opened.iter().for_each(|it| self.conceal(it, true, scope));
            }
            _ if is_secret && can_be_secret(value) => self.secrets.conceal(&value.to_string()),
            _ => {}
        }
    }

    fn refresh(&mut self) {
        if !self.shows_all {
            self.masker = Masker::new(self.secrets.clone());
        }
    }

    /// A route, a path or a message.
    pub(super) fn name(&self, text: &str) -> String {
        self.masker.name(text).into_owned()
    }

    /// A value of the variable `name`, as one line of JSON.
    pub(super) fn value(&self, name: &str, value: &Value) -> String {
        let value = self.redacted(value, self.hides_overridden || is_secret_name(name));
        Value::from(self.masker.value(&value)).to_python_json()
    }

    fn redacted(&self, value: &Value, is_secret: bool) -> Value {
        match value.kind() {
            Kind::List(items) => items
                .iter()
                .map(|it| self.redacted(it, is_secret))
                .collect(),
            Kind::Map(map) => {
                let entry = |(key, item): (&Value, &Value)| {
                    let is_secret = is_secret || is_secret_name(&key.to_string());
                    (key.clone(), self.redacted(item, is_secret))
                };
                map.iter().map(entry).collect::<Map>().into()
            }
            Kind::Sealed(_) => "!vault".into(),
            _ if is_secret && !self.shows_all && can_be_secret(value) => MASK.into(),
            _ => value.clone(),
        }
    }
}

fn scope_of(view: &View<'_>) -> Scope {
    view.workspace.templar.scope(Arc::new(view.vars.clone()))
}

fn is_secret_name(name: &str) -> bool {
    is_secret_variable(&name.to_lowercase()) || may_name_secret(name)
}

/// Booleans, nulls and templates that only name another variable are never secrets.
fn can_be_secret(value: &Value) -> bool {
    !value.is_reference() && !matches!(value.kind(), Kind::Null | Kind::Bool(_) | Kind::Omit)
}
