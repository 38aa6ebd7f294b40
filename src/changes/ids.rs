//! From the IDs in a plan or a journal to those that the same objects have now.

use std::collections::HashMap;

use gatewright_api::store::{Change, Object};
use serde_json::Value as Json;

use super::journal::NewIds;

/// How a planned ID starts.
const PLANNED: &str = "00000000-";

#[derive(Default, Clone)]
pub(super) struct IdMap(HashMap<String, String>);

impl IdMap {
    pub(super) fn bind(&mut self, then: &str, now: &str) {
        if !then.is_empty() {
            self.0.insert(then.to_owned(), now.to_owned());
        }
    }

    pub(super) fn has(&self, then: &str) -> bool {
        self.0.contains_key(then)
    }

    /// Adds the bindings of a later undo, which may have moved an object once more.
    pub(super) fn follow(&mut self, later: NewIds) {
        for now in self.0.values_mut() {
            if let Some(newer) = later.get(now) {
                now.clone_from(newer);
            }
        }
        self.0.extend(later);
    }

    pub(super) fn changed(&self) -> NewIds {
        let all = self.0.clone().into_iter();
        all.filter(|(then, now)| then != now).collect()
    }

    pub(super) fn change(&self, change: &Change) -> Change {
        Change {
            kind: change.kind,
            before: change.before.as_ref().map(|it| self.object(it)),
            after: change.after.as_ref().map(|it| self.object(it)),
        }
    }

    pub(super) fn object(&self, object: &Object) -> Object {
        let mut object = object.clone();
        object.0.values_mut().for_each(|it| self.replace_in(it));
        object
    }

    fn replace_in(&self, value: &mut Json) {
        match value {
            Json::String(text) => *text = self.text(text),
            Json::Array(items) => items.iter_mut().for_each(|it| self.replace_in(it)),
            Json::Object(fields) => fields.values_mut().for_each(|it| self.replace_in(it)),
            _ => {}
        }
    }

    /// A task may have put a planned ID inside longer text.
    pub(super) fn text(&self, text: &str) -> String {
        if let Some(now) = self.0.get(text) {
            return now.clone();
        }
        let mut replaced = text.to_owned();
        for (start, _) in text.match_indices(PLANNED) {
            let id = text.get(start..start + uuid::fmt::Hyphenated::LENGTH);
            if let Some((then, now)) = id.and_then(|id| self.0.get_key_value(id)) {
                replaced = replaced.replace(then, now);
            }
        }
        replaced
    }
}
