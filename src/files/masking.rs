//! Which parts of a vault's content become secrets of the run.

use gatewright_data::{Kind, Value};

use super::Files;

/// Searching every report for more would take far more memory than the text. No diff shows so much.
const LONGEST_TEXT: usize = 1 << 20;
/// A shorter number or fragment would be found in most counts, ports and addresses.
const SHORTEST_PART: usize = 4;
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
    pub(crate) fn mask_text(&self, text: &str) {
        if text.len() <= LONGEST_TEXT {
            self.secrets.mask(text);
        }
    }

    /// Masks each text and number in a value. Keys are names, and stay.
    pub(crate) fn mask_value(&self, value: &Value) {
        self.mask_leaves(value, 1);
    }

    /// Masks what was made of a secret, such as its decoded form or one of its fields.
    pub(crate) fn mask_derived(&self, value: &Value) {
        self.mask_leaves(value, SHORTEST_PART);
    }

    pub(crate) fn is_secret(&self, text: &str) -> bool {
        (SHORTEST_PART..=LONGEST_TEXT).contains(&text.len()) && self.secrets.contains(text)
    }

    /// A list is one of plays or tasks, whose headings stay readable.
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
                if written.len() >= SHORTEST_PART {
                    self.mask_text(&written);
                }
            }
            _ => {}
        }
    }
}
