//! A kind of object, declared as a few constants, and the change that brings one to a wanted state.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::object::plain;
use super::{Change, Object, is_blank};
use crate::{Failure, Result};

pub struct Kind {
    /// One object, as in `security_group`. No two kinds of a service share it.
    pub name: &'static str,
    /// The API that has it, as in `network`.
    pub service: &'static str,
    /// Its collection in that API, as in `security-groups`.
    pub path: &'static str,
    /// The field that holds its ID.
    pub id: &'static str,
    /// The fields that tell one from another before it has an ID.
    pub key: &'static [&'static str],
    /// The fields that a change can set, in the order of a diff. The others are the server's own.
    pub fields: &'static [Field],
    /// What the server puts in a new object that does not say otherwise.
    pub defaults: fn() -> Json,
    /// One in words, given a way from an ID to a name. `None` gives its noun and key.
    pub label: Option<Label>,
    pub undo: Undo,
    /// A field that the server changes with every write. It stands in for a value that no journal
    /// holds, to tell whether the object has changed since.
    pub revision: Option<&'static str>,
    /// Whether one gives somebody rights that no evaluator of access follows.
    pub is_grant: bool,
    /// A field without which the server does not find one by its ID.
    pub found_within: Option<&'static str>,
    /// Whether a new one takes the next free address or range, so that the order of creations counts.
    pub takes_addresses: bool,
}

type Label = fn(&Object, &dyn Fn(&str) -> String) -> String;

/// What can be taken back. Each reason completes "cannot be brought back: ".
#[derive(Clone, Copy)]
pub enum Undo {
    All,
    /// A deleted one is made again, without something that the server never tells.
    AllBut(&'static str),
    NotDeletion(&'static str),
    Nothing(&'static str),
}

/// One field of a kind: `Field::new("router:external").parameter("external")`.
#[derive(Clone, Copy)]
pub struct Field {
    /// Its name in the API.
    pub name: &'static str,
    /// Its name in tasks, errors and diffs.
    pub parameter: &'static str,
    pub is_secret: bool,
    /// Whether it holds the user's own data. A journal leaves it out, and a plan its old value.
    pub is_private: bool,
    /// Whether a server may leave it out of its answers, whatever its value.
    pub may_be_unreported: bool,
    /// A flag of the task that empties it, if it is a plain value or a list of IDs.
    pub emptied_by: Option<&'static str>,
    pub(super) null_counts: bool,
    pub(super) write: Write,
    pub(super) relation: Relation,
    pub(super) ignores_case: bool,
    is_required: bool,
    same: fn(&Json, &Json) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Write {
    Update,
    Fixed,
    AtCreation,
    Never,
}

#[derive(Clone, Copy)]
pub(super) enum Relation {
    None,
    /// An ID or a list of IDs.
    RefersTo(&'static Kind),
    /// An ID or a list. A link is dropped when its target is deleted.
    Links(&'static Kind),
    /// An ID. This object is deleted with its target.
    BelongsTo(&'static Kind),
    BelongsToOneOf(&'static [&'static Kind]),
    /// The objects of a kind whose field `parent` has this object's ID, whole or as IDs.
    Children {
        kind: &'static Kind,
        parent: &'static str,
        are_whole: bool,
    },
}

impl Relation {
    /// The kinds whose deletion deletes an object that names them in this field.
    pub(super) fn owners(&self) -> &[&'static Kind] {
        match self {
            Self::BelongsTo(kind) => std::slice::from_ref(kind),
            Self::BelongsToOneOf(kinds) => kinds,
            _ => &[],
        }
    }
}

impl Field {
    /// A field that can be updated, and is compared exactly.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            parameter: name,
            is_secret: false,
            is_private: false,
            may_be_unreported: false,
            emptied_by: None,
            null_counts: false,
            write: Write::Update,
            relation: Relation::None,
            ignores_case: false,
            is_required: false,
            same: same::exact,
        }
    }

    pub const fn parameter(self, parameter: &'static str) -> Self {
        Self { parameter, ..self }
    }

    /// It cannot change: a task that wants another value fails.
    pub const fn fixed(mut self) -> Self {
        self.write = Write::Fixed;
        self
    }

    /// Only a new object takes it, and it is not compared afterwards.
    pub const fn at_creation(mut self) -> Self {
        self.write = Write::AtCreation;
        self
    }

    /// No object can be made without it.
    pub const fn required(mut self) -> Self {
        self.is_required = true;
        self
    }

    /// No diff or journal shows it.
    pub const fn secret(mut self) -> Self {
        self.is_secret = true;
        self
    }

    /// A diff and a plan show it, and a journal does not keep it.
    pub const fn private(mut self) -> Self {
        self.is_private = true;
        self
    }

    pub const fn unreported(mut self) -> Self {
        self.may_be_unreported = true;
        self
    }

    /// A new object that is given null differs from one that is given nothing.
    pub const fn null_counts(mut self) -> Self {
        self.null_counts = true;
        self
    }

    pub const fn emptied_by(mut self, flag: &'static str) -> Self {
        self.emptied_by = Some(flag);
        self
    }

    pub const fn ignoring_case(mut self) -> Self {
        self.ignores_case = true;
        self.compared_by(same::ignoring_case)
    }

    /// `same` takes the server's value and then the wanted one.
    pub const fn compared_by(self, same: fn(&Json, &Json) -> bool) -> Self {
        Self { same, ..self }
    }

    /// An ID, or a list of IDs.
    pub const fn refers_to(mut self, kind: &'static Kind) -> Self {
        self.relation = Relation::RefersTo(kind);
        self
    }

    /// An ID, or a list of IDs or of mappings that have one. Deleting a target drops its link.
    pub const fn links(mut self, kind: &'static Kind) -> Self {
        self.relation = Relation::Links(kind);
        self
    }

    /// As [`Field::belongs_to`], where the owner may be of several kinds.
    pub const fn belongs_to_one_of(mut self, kinds: &'static [&'static Kind]) -> Self {
        self.relation = Relation::BelongsToOneOf(kinds);
        self.fixed()
    }

    /// The ID of an object whose deletion deletes this one too.
    pub const fn belongs_to(mut self, kind: &'static Kind) -> Self {
        self.relation = Relation::BelongsTo(kind);
        self.fixed()
    }

    /// The server lists here the objects of `kind` that name this one in their field `parent`.
    pub const fn children(self, kind: &'static Kind, parent: &'static str) -> Self {
        self.listing(kind, parent, true)
    }

    /// As [`Field::children`], where the server lists their IDs.
    pub const fn child_ids(self, kind: &'static Kind, parent: &'static str) -> Self {
        self.listing(kind, parent, false)
    }

    const fn listing(mut self, kind: &'static Kind, parent: &'static str, are_whole: bool) -> Self {
        self.write = Write::Never;
        self.relation = Relation::Children {
            kind,
            parent,
            are_whole,
        };
        self
    }

    /// The kind whose IDs it holds.
    pub fn target(&self) -> Option<&'static Kind> {
        match self.relation {
            Relation::RefersTo(kind) | Relation::Links(kind) | Relation::BelongsTo(kind) => {
                Some(kind)
            }
            Relation::None | Relation::BelongsToOneOf(_) | Relation::Children { .. } => None,
        }
    }

    /// Whether the object is deleted with the one whose ID is in this field.
    pub fn names_owner(&self) -> bool {
        !self.relation.owners().is_empty()
    }

    /// The kind of the whole objects that the server lists here.
    pub fn child_kind(&self) -> Option<&'static Kind> {
        match self.relation {
            Relation::Children {
                kind,
                are_whole: true,
                ..
            } => Some(kind),
            _ => None,
        }
    }

    /// Whether the server keeps the value that it is given, so that it can be compared later.
    pub fn is_compared(&self) -> bool {
        matches!(self.write, Write::Update | Write::Fixed) && !self.is_secret
    }

    pub fn is_writable(&self) -> bool {
        self.write != Write::Never
    }
}

/// Ways to compare a field, for [`Field::compared_by`].
pub mod same {
    use serde_json::Value as Json;

    use super::is_blank;

    /// Null, missing and empty are one value.
    pub fn exact(have: &Json, want: &Json) -> bool {
        have == want || is_blank(have) && is_blank(want)
    }

    pub fn ignoring_case(have: &Json, want: &Json) -> bool {
        let lower = |value: &Json| value.as_str().map(str::to_lowercase);
        exact(have, want) || lower(have).is_some() && lower(have) == lower(want)
    }

    /// Lists in which order and repetition do not count.
    pub fn set(have: &Json, want: &Json) -> bool {
        set_by(have, want, |held, wanted| held == wanted)
    }

    /// As [`set`], where `matches` compares one of the server's entries with a wanted one.
    pub fn set_by(have: &Json, want: &Json, matches: impl Fn(&Json, &Json) -> bool) -> bool {
        let [have, want] = [have, want].map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
        let is_wanted = |held| want.iter().any(|wanted| matches(held, wanted));
        let is_held = |wanted| have.iter().any(|held| matches(held, wanted));
        have.iter().all(is_wanted) && want.iter().all(is_held)
    }
}

impl Kind {
    /// The base for `..Kind::NAMED`.
    pub const NAMED: Self = Self {
        name: "",
        service: "",
        path: "",
        id: "id",
        key: &["name"],
        fields: &[],
        defaults: || Json::Null,
        label: None,
        undo: Undo::All,
        revision: None,
        is_grant: false,
        found_within: None,
        takes_addresses: false,
    };

    /// Its name in a sentence.
    pub fn noun(&self) -> String {
        self.name.replace('_', " ")
    }

    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn id_of<'a>(&self, object: &'a Object) -> &'a str {
        object.text(self.id)
    }

    pub fn key_of(&self, object: &Object) -> String {
        let part = |name: &&str| self.folded(name, plain(object.get(name)));
        Vec::from_iter(self.key.iter().map(part)).join("/")
    }

    /// Whether two values of a field mean the same to the server.
    pub fn is_same(&self, name: &str, have: &Json, want: &Json) -> bool {
        let same = self.field(name).map(|field| field.same);
        same.unwrap_or(same::exact)(have, want)
    }

    /// A field's text in lower case, if its case does not count.
    pub(super) fn folded(&self, name: &str, text: String) -> String {
        if self.field(name).is_some_and(|field| field.ignores_case) {
            return text.to_lowercase();
        }
        text
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        (self.service, self.name) == (other.service, other.name)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    #[default]
    Present,
    Absent,
}

/// What a task asks of one object.
#[derive(Debug, Clone)]
pub struct Wanted {
    pub kind: &'static Kind,
    pub presence: Presence,
    /// Only those that the task gives. The others are left as they are.
    pub fields: Object,
}

impl Wanted {
    /// The one change that is needed, if any.
    pub fn change(&self, existing: Option<&Object>) -> Result<Option<Change>> {
        match (self.presence, existing) {
            (Presence::Absent, None) => Ok(None),
            (Presence::Absent, Some(object)) => Ok(Some(Change::delete(self.kind, object.clone()))),
            (Presence::Present, None) => self.creation().map(Some),
            (Presence::Present, Some(object)) => self.update(object),
        }
    }

    /// The wanted fields that `existing` does not have yet.
    pub fn differences<'a>(
        &'a self,
        existing: &'a Object,
    ) -> impl Iterator<Item = (&'a String, &'a Json)> {
        self.fields.0.iter().filter(|(name, wanted)| {
            let write = self.kind.field(name).map(|field| field.write);
            write != Some(Write::AtCreation) && !self.kind.is_same(name, existing.get(name), wanted)
        })
    }

    fn creation(&self) -> Result<Change> {
        let is_lacking =
            |field: &&Field| field.is_required && is_blank(self.fields.get(field.name));
        if let Some(Field { parameter, .. }) = self.kind.fields.iter().find(is_lacking) {
            let message = format!("it does not exist, and cannot be made without `{parameter}`");
            return Err(Failure::new(message).remedy(format!("add `{parameter}`")));
        }
        Ok(Change::create(self.kind, self.fields.clone()))
    }

    fn update(&self, existing: &Object) -> Result<Option<Change>> {
        let mut after = existing.clone();
        for (name, value) in self.differences(existing) {
            let field = self.kind.field(name);
            if let Some(field) = field.filter(|field| field.write != Write::Update) {
                let (noun, parameter) = (self.kind.noun(), field.parameter);
                let message = format!("it exists with another `{parameter}`, which cannot change");
                let remedy = format!("remove the {noun} first, or leave `{parameter}` out");
                return Err(Failure::new(message).remedy(remedy).parameter(parameter));
            }
            after.set(name, value.clone());
        }
        Ok((after != *existing).then(|| Change::update(self.kind, existing.clone(), after)))
    }
}
