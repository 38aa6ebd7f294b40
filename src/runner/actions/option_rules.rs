//! Argument spec rules that relate suboptions to each other, such as `required_if`.

use gatewright_data::{Kind, Map, Value};

use crate::playbook::one_or_many;

pub(super) const KEYS: [&str; 5] = [
    "mutually_exclusive",
    "required_by",
    "required_if",
    "required_one_of",
    "required_together",
];

/// Adds a message for each rule that `given` breaks, at any depth. Messages never quote values.
pub(super) fn check(options: &Value, given: &Map, prefix: &str, errors: &mut Vec<String>) {
    for (name, option) in options.as_map().into_iter().flatten() {
        let Some((value, inner)) = find(name, option, given).zip(option.get("options")) else {
            continue;
        };
        for given in one_or_many(value).iter().filter_map(Value::as_map) {
            let path = format!("{prefix}{name}");
            let entry = Entry { option, given };
            let broken = [
                entry.group_errors(),
                entry.required_if_errors(),
                entry.required_by_errors(),
            ]
            .concat();
            errors.extend(broken.iter().map(|rule| format!("in `{path}`, {rule}")));
            check(inner, given, &format!("{path}."), errors);
        }
    }
}

/// An option's value, under its name or an alias.
pub(super) fn find<'a>(name: &Value, option: &Value, given: &'a Map) -> Option<&'a Value> {
    let aliases = option.get("aliases").map(one_or_many).unwrap_or_default();
    aliases
        .iter()
        .chain([name])
        .find_map(|name| given.lookup(name))
}

/// The value given for an option that has suboptions.
struct Entry<'a> {
    option: &'a Value,
    given: &'a Map,
}

impl Entry<'_> {
    fn rules(&self, key: &str) -> impl Iterator<Item = &[Value]> {
        let rules = self.option.get(key).map(one_or_many).unwrap_or_default();
        rules.iter().map(one_or_many)
    }

    fn declared(&self, name: &Value) -> Option<&Value> {
        self.option.get("options")?.as_map()?.lookup(name)
    }

    fn written(&self, name: &Value) -> Option<&Value> {
        find(name, self.declared(name)?, self.given)
    }

    /// The value that was written, or else the default.
    fn value(&self, name: &Value) -> Option<&Value> {
        let default = || self.declared(name)?.get("default");
        self.written(name)
            .or_else(|| default().filter(|default| !default.is_null()))
    }

    fn count(&self, names: &[Value]) -> usize {
        names.iter().filter_map(|name| self.value(name)).count()
    }

    fn group_errors(&self) -> Vec<String> {
        let mut broken = Vec::new();
        for names in self.rules("mutually_exclusive") {
            if names.iter().filter_map(|name| self.written(name)).count() > 1 {
                broken.push(format!("these exclude each other: {}", listed(names)));
            }
        }
        for names in self.rules("required_together") {
            if (1..names.len()).contains(&self.count(names)) {
                broken.push(format!("these are required together: {}", listed(names)));
            }
        }
        for names in self.rules("required_one_of") {
            if self.count(names) == 0 {
                broken.push(format!("one of these is required: {}", listed(names)));
            }
        }
        broken
    }

    fn required_if_errors(&self) -> Vec<String> {
        let mut broken = Vec::new();
        for rule in self.rules("required_if") {
            let [name, wanted, needed, needs_only_one @ ..] = rule else {
                broken.push("a `required_if` lacks its option, value or list of options".into());
                continue;
            };
            let needed = one_or_many(needed);
            let (least, which) = if needs_only_one.iter().any(Value::is_truthy) {
                (1, "one of")
            } else {
                (needed.len(), "all of")
            };
            let applies = self
                .value(name)
                .is_some_and(|value| equals_as_typed(value, wanted));
            if applies && self.count(needed) < least {
                let needed = listed(needed);
                broken.push(format!(
                    "`{name}` with this value requires {which}: {needed}"
                ));
            }
        }
        broken
    }

    /// `required_by` is the only rule that treats null as unset.
    fn required_by_errors(&self) -> Vec<String> {
        let is_set = |name: &Value| self.value(name).is_some_and(|value| !value.is_null());
        let rules = self.option.get("required_by").and_then(Value::as_map);
        let mut broken = Vec::new();
        for (name, needed) in rules.into_iter().flatten() {
            let needed = one_or_many(needed);
            if is_set(name) && !needed.iter().all(is_set) {
                broken.push(format!("`{name}` requires all of: {}", listed(needed)));
            }
        }
        broken
    }
}

/// Whether a value equals `wanted` after conversion to the option's type.
fn equals_as_typed(value: &Value, wanted: &Value) -> bool {
    match wanted.kind() {
        Kind::Bool(flag) => value.to_switch() == Some(*flag),
        _ => value.to_string() == wanted.to_string(),
    }
}

fn listed(names: &[Value]) -> String {
    let names: Vec<_> = names.iter().map(Value::to_string).collect();
    names.join(", ")
}
