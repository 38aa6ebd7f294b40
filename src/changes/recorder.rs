//! Turns a change into its record: with names beside its IDs, and with no secret.

use std::collections::{BTreeMap, HashMap};

use gatewright_api::record::Record;
use gatewright_api::store::{Change, Kind, Object, Write, is_blank};
use gatewright_api::table::printable;
use gatewright_api::{MASK, Secrets};
use serde_json::Value as Json;

use crate::report::Masker;

/// The fields that may hold an object's name, the best first.
pub(super) const NAMES: [&str; 3] = ["name", "Name", "Description"];

pub(super) struct Recorder {
    masker: Masker,
    /// By ID: an object's own name, and the ID of what it is in.
    names: HashMap<String, (String, String)>,
}

impl Recorder {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self {
            masker: Masker::new(secrets),
            names: HashMap::new(),
        }
    }

    pub(super) fn note(&mut self, kind: &Kind, object: &Object) {
        let mut names = NAMES.iter().map(|field| object.text(field));
        let name = names.find(|name| !name.is_empty());
        if let Some(name) = name.filter(|_| !kind.id_of(object).is_empty()) {
            let named = (name.to_owned(), container(object).to_owned());
            self.names.insert(kind.id_of(object).to_owned(), named);
        }
    }

    pub(super) fn write(&mut self, server: &str, write: &Write) -> Record {
        let mut record = self.change(server, &write.change);
        if write.hides_data {
            drop_private(write.change.kind, &mut record.sets);
        }
        mask_unset_data(write.change.kind, &mut record);
        for taken in &write.takes {
            record.takes.push(self.change(server, taken));
        }
        record
    }

    pub(super) fn change(&mut self, server: &str, change: &Change) -> Record {
        let kind = change.kind;
        change
            .before
            .iter()
            .chain(&change.after)
            .for_each(|it| self.note(kind, it));
        let mut concealed = |object: &Object| self.concealed(kind, object);
        let (mut before, after) = (
            change.before.as_ref().map(&mut concealed),
            change.after.as_ref().map(&mut concealed),
        );
        let sets = concealed(&change.differences());
        // The run cannot know whether the data that it finds is a secret.
        before.iter_mut().for_each(|it| drop_private(kind, it));
        Record {
            server: server.to_owned(),
            service: kind.service.to_owned(),
            kind: kind.name.to_owned(),
            label: self.masker.name(&self.label(change)).into_owned(),
            before,
            after,
            sets,
            names: self.names_of(change),
            takes: Vec::new(),
            is_implied: false,
        }
    }

    /// Names what was not known by name when the record was made.
    pub(super) fn rename(&self, record: &mut Record, kinds: &[&'static Kind]) {
        if let Ok(change) = record.change(kinds) {
            record.label = self.masker.name(&self.label(&change)).into_owned();
            record.names = self.names_of(&change);
        }
        record
            .takes
            .iter_mut()
            .for_each(|it| self.rename(it, kinds));
    }

    fn names_of(&self, change: &Change) -> BTreeMap<String, String> {
        let mut names = BTreeMap::new();
        for object in change.before.iter().chain(&change.after) {
            let declared = change
                .kind
                .fields
                .iter()
                .filter(|field| field.is_writable());
            declared.for_each(|field| self.names_in(object.get(field.name), &mut names));
        }
        names
    }

    pub(super) fn concealed(&mut self, kind: &Kind, object: &Object) -> Object {
        self.masker.refresh();
        let mut object = object.clone();
        // Such a field says how to send the change.
        object.0.retain(|name, _| !name.starts_with('_'));
        for (name, value) in &mut object.0 {
            if kind.field(name).is_some_and(|field| field.is_secret) && !is_blank(value) {
                *value = MASK.into();
            }
            let is_data = kind.field(name).is_some_and(|field| field.is_private);
            self.conceal(value, is_data);
        }
        object
    }

    pub(super) fn conceal_text(&mut self, text: &mut String) {
        self.masker.refresh();
        *text = self.masker.name(text).into_owned();
    }

    /// Outside the user's own data, a password that is a common word is not sought: it would
    /// mangle the objects that have that word, and be given away by them.
    fn conceal(&self, value: &mut Json, is_data: bool) {
        match value {
            Json::String(text) if is_data => *text = self.masker.text(text).into_owned(),
            Json::String(text) => *text = self.masker.name(text).into_owned(),
            Json::Array(items) => items.iter_mut().for_each(|it| self.conceal(it, is_data)),
            Json::Object(fields) => fields.values_mut().for_each(|it| self.conceal(it, is_data)),
            _ => {}
        }
    }

    fn name_of(&self, id: &str) -> String {
        match self.names.get(id) {
            Some((name, container)) => self.qualified(name, container),
            None => printable(id),
        }
    }

    /// As in `shop/web`, or `acme/shop/web` outside the default domain.
    fn qualified(&self, name: &str, container: &str) -> String {
        let Some((parent, domain)) = self.names.get(container) else {
            return printable(name);
        };
        match self.names.get(domain) {
            Some((domain, _)) => printable(&format!("{domain}/{parent}/{name}")),
            None => printable(&format!("{parent}/{name}")),
        }
    }

    fn names_in(&self, value: &Json, names: &mut BTreeMap<String, String>) {
        match value {
            Json::String(id) if self.names.contains_key(id) => {
                names.insert(id.clone(), self.masker.name(&self.name_of(id)).into_owned());
            }
            Json::Array(items) => items.iter().for_each(|it| self.names_in(it, names)),
            Json::Object(fields) => fields.values().for_each(|it| self.names_in(it, names)),
            _ => {}
        }
    }

    fn label(&self, change: &Change) -> String {
        let (kind, name_of) = (change.kind, |id: &str| self.name_of(id));
        if let (Some(label), Some(object)) = (kind.label, change.object()) {
            return label(object, &name_of);
        }
        let mut names = NAMES.iter().map(|field| change.text(field));
        let words = match (
            names.find(|name| !name.is_empty()),
            change.object().map_or("", container),
        ) {
            (Some(name), "") => printable(name),
            (Some(name), container) => format!("{}/{}", name_of(container), printable(name)),
            (None, _) => {
                let parts = kind.key.iter().map(|field| change.text(field));
                let parts = parts.filter(|part| !part.is_empty());
                Vec::from_iter(parts.map(name_of)).join(" ")
            }
        };
        format!("{} {words}", kind.noun()).trim_end().to_owned()
    }
}

/// The ID of an object's project, or else of its domain, unless that is the default one.
fn container(object: &Object) -> &str {
    let ids = ["project_id", "domain_id"].map(|field| object.text(field));
    let found = ids.into_iter().find(|id| !id.is_empty());
    found.filter(|id| *id != "default").unwrap_or_default()
}

/// Leaves in `after` only such data as the record shows being set.
pub(super) fn mask_unset_data(kind: &Kind, record: &mut Record) {
    let Some(after) = &mut record.after else {
        return;
    };
    for field in kind.fields.iter().filter(|field| field.is_private) {
        let value = after.get(field.name);
        if !is_blank(value) && value != record.sets.get(field.name) {
            after.set(field.name, MASK);
        }
    }
}

/// Whether a record has lost some of this value, as a secret or as private.
pub(super) fn is_masked(value: &Json) -> bool {
    match value {
        Json::String(text) => text.contains(MASK),
        Json::Array(items) => items.iter().any(is_masked),
        Json::Object(fields) => fields.values().any(is_masked),
        _ => false,
    }
}

/// An object as a journal keeps it.
pub(super) fn drop_private(kind: &Kind, object: &mut Object) {
    for field in kind.fields.iter().filter(|field| field.is_private) {
        if !is_blank(object.get(field.name)) {
            object.set(field.name, MASK);
        }
    }
}
