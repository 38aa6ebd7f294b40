//! Finds out whether a loop's item reads something that an earlier item could have changed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_api::Property;
use gatewright_data::{Kind, Value};

use crate::inventory::HostId;
use crate::playbook::Task;
use crate::template::{Outside, Syntax, Templar, inspect, is_global};
use crate::vars::{HostVars, Observer};

pub(super) struct ItemDependency {
    registered_name: Option<String>,
    /// The controller may see a host's files, even under other paths.
    writes_files: bool,
    writes_playbook_files: AtomicBool,
    is_found: AtomicBool,
}

impl ItemDependency {
    pub(super) fn of(task: &Task) -> Self {
        Self {
            registered_name: task.register.as_ref().map(Value::to_string),
            writes_files: task.action.has(Property::Pipelined),
            writes_playbook_files: AtomicBool::new(false),
            is_found: AtomicBool::new(false),
        }
    }

    pub(super) fn is_found(&self) -> bool {
        self.is_found.load(Ordering::Relaxed)
    }

    pub(super) fn note_write_to_playbook_files(&self) {
        self.writes_playbook_files.store(true, Ordering::Relaxed);
    }
}

impl Observer for ItemDependency {
    fn on_read(&self, name: &str, _: Option<HostId>) {
        if self.registered_name.as_deref() == Some(name) {
            self.is_found.store(true, Ordering::Relaxed);
        }
    }

    fn on_outside_read(&self, outside: Outside) {
        let may_change = match outside {
            Outside::PlaybookFile => self.writes_playbook_files.load(Ordering::Relaxed),
            Outside::File => self.writes_files,
            Outside::Anything => true,
        };
        self.is_found.fetch_or(may_change, Ordering::Relaxed);
    }
}

/// Whether a keyword that is evaluated after an item has run may read a file or a server, directly
/// or through variables. In a batch it would see what later items did.
pub(super) fn reads_outside_after_item(task: &Task, vars: &HostVars, templar: &Templar) -> bool {
    let mut texts = Vec::new();
    for condition in task.changed_when.iter().chain(&task.failed_when) {
        texts.push((condition.to_string(), Syntax::Expression));
        add_templates(condition, &mut texts);
    }
    if let Some(label) = task.looping.as_ref().and_then(|it| it.control.get("label")) {
        add_templates(label, &mut texts);
    }
    let mut seen = HashSet::new();
    while let Some((text, syntax)) = texts.pop() {
        let Ok(uses) = inspect(&text, syntax) else {
            return true;
        };
        if templar.may_read_outside(&uses) {
            return true;
        }
        // `uses` leaves out a variable that hides a function, such as `now`.
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        let variables = uses.variables.iter().map(|it| it.name.as_str());
        for name in variables.chain(words.filter(|word| is_global(word))) {
            // These lead to variables that the text does not name.
            if matches!(name, "vars" | "hostvars") {
                return true;
            }
            if seen.insert(name.to_owned()) {
                for (_, value) in vars.definitions(name) {
                    add_templates(&value, &mut texts);
                }
            }
        }
    }
    false
}

fn add_templates(value: &Value, texts: &mut Vec<(String, Syntax)>) {
    match value.kind() {
        Kind::List(items) => items.iter().for_each(|it| add_templates(it, texts)),
        Kind::Map(map) => map.values().for_each(|it| add_templates(it, texts)),
        _ if value.is_template() => texts.push((value.to_string(), Syntax::Inline)),
        _ => {}
    }
}
