//! Which parts of a vault's content become secrets of the run.

use gatewright_data::{Kind, Value};

use super::Files;

/// Longer texts are not masked: the search would use far more memory than the text itself.
const MAX_SECRET_BYTES: usize = 1 << 20;
/// A shorter number or fragment would be found in most counts, ports and addresses.
const MIN_SUBSTRING_LENGTH: usize = 4;
/// The keys under which a play or a block has its tasks.
const TASK_LISTS: [&str; 7] = [
    "always",
    "block",
    "handlers",
    "post_tasks",
    "pre_tasks",
    "rescue",
    "tasks",
];

impl Files {
    pub fn mask_text(&self, text: &str) {
        if text.len() <= MAX_SECRET_BYTES {
            self.secrets.mask(text);
        }
    }

    /// Masks each text and number in a value. Keys are names, and stay.
    pub fn mask_value(&self, value: &Value) {
        self.mask_leaves(value, 1);
    }

    /// Masks a value derived from a secret, such as its decoded form or one of its fields.
    pub fn mask_derived(&self, value: &Value) {
        self.mask_leaves(value, MIN_SUBSTRING_LENGTH);
    }

    pub fn is_secret(&self, text: &str) -> bool {
        (MIN_SUBSTRING_LENGTH..=MAX_SECRET_BYTES).contains(&text.len())
            && self.secrets.contains(text)
    }

    /// A list holds plays or tasks. Their names and hosts are not masked.
    pub(super) fn mask_document(&self, document: &Value) {
        let Some(steps) = document.as_list() else {
            return self.mask_value(document);
        };
        for step in steps {
            let Some(keywords) = step.as_map() else {
                self.mask_value(step);
                continue;
            };
            for (key, value) in keywords {
                match key.as_str().unwrap_or_default() {
                    "name" | "hosts" => {}
                    key if TASK_LISTS.contains(&key) => self.mask_document(value),
                    _ => self.mask_value(value),
                }
            }
        }
    }

    fn mask_leaves(&self, value: &Value, shortest_text: usize) {
        let mask = |item| self.mask_leaves(item, shortest_text);
        match value.kind() {
            Kind::List(items) => items.iter().for_each(mask),
            Kind::Map(map) => map.values().for_each(mask),
            Kind::Str(text) if text.len() >= shortest_text && !value.is_reference() => {
                self.mask_text(text);
            }
            Kind::Int(_) | Kind::Float(_) | Kind::Date(_) => {
                let written = value.to_string();
                if written.len() >= MIN_SUBSTRING_LENGTH {
                    self.mask_text(&written);
                }
            }
            _ => {}
        }
    }
}
