//! A journal's changes in order, and which of them cannot be undone.

use std::collections::{HashMap, HashSet};

use gatewright_api::record::Record;
use gatewright_api::store::{Change, Field, Kind, Operation, Reconciler, Undo};
use gatewright_api::{Failure, Fields, Result};

use crate::changes::ids::IdMap;
use crate::changes::journal::Journaled;
use crate::changes::recorder::is_masked;

pub(super) struct UndoSteps {
    in_order: Vec<UndoStep>,
    /// The numbers of each object's steps, by its kind and its ID in the journal.
    by_object: HashMap<(&'static str, String), Vec<usize>>,
}

pub(super) struct UndoStep {
    pub(super) number: usize,
    pub(super) record: Record,
    pub(super) change: Change,
    pub(super) is_confirmed: bool,
    /// The place, among the journal's servers, of the login that made it.
    server: usize,
    /// The arguments of that login.
    pub(super) written_through: Fields,
}

impl UndoSteps {
    /// `new_ids` leads to the objects that other undos have made again since.
    pub(super) fn new(
        journal: &Journaled,
        kinds: &[&'static Kind],
        new_ids: &IdMap,
    ) -> Result<Self> {
        let (mut in_order, mut created) = (Vec::new(), HashSet::new());
        let mut by_object = HashMap::<_, Vec<usize>>::new();
        for written in journal.sent() {
            let mut whole = written.record.clone();
            let takes = std::mem::take(&mut whole.takes);
            // A domain is disabled to be deleted, and takes no project back while it is disabled.
            let id = new_ids.change(&whole.change(kinds)?).id().to_owned();
            let is_deleted = whole.after.is_none() && written.is_confirmed();
            let prepares = |last: &mut UndoStep| {
                is_deleted && last.record.kind == whole.kind && last.is_confirmed_update_of(&id)
            };
            if let Some(update) = in_order.pop_if(prepares) {
                whole.before = update.record.before;
                by_object
                    .entry((update.change.kind.name, id))
                    .or_default()
                    .pop();
            }
            for record in takes.iter().chain([&whole]) {
                let (change, number) = (new_ids.change(&record.change(kinds)?), in_order.len());
                // It would be made again only to be deleted with its owner.
                if change.after.is_none() && owners(&change).any(|id| created.contains(id)) {
                    continue;
                }
                // A creation that was not confirmed has no ID.
                if !change.id().is_empty() {
                    let id = change.id().to_owned();
                    created.extend(change.before.is_none().then(|| id.clone()));
                    by_object
                        .entry((change.kind.name, id))
                        .or_default()
                        .push(number);
                }
                in_order.push(UndoStep {
                    number,
                    record: record.clone(),
                    change,
                    is_confirmed: written.is_confirmed(),
                    server: written.server,
                    written_through: journal.servers[written.server].arguments.clone(),
                });
            }
        }
        Ok(Self {
            in_order,
            by_object,
        })
    }

    pub(super) fn all(&self) -> impl DoubleEndedIterator<Item = &UndoStep> {
        self.in_order.iter()
    }

    /// The steps of the same object as this one, itself included.
    pub(super) fn of_object<'a>(&'a self, step: &'a UndoStep) -> Vec<&'a UndoStep> {
        let key = (step.change.kind.name, step.change.id().to_owned());
        match self.by_object.get(&key) {
            Some(numbers) => numbers
                .iter()
                .filter_map(|it| self.in_order.get(*it))
                .collect(),
            None => vec![step],
        }
    }

    pub(super) fn is_created_by_run(&self, step: &UndoStep) -> bool {
        let steps = self.of_object(step);
        steps
            .first()
            .is_some_and(|first| first.change.before.is_none())
    }

    /// Whether an object with this step's key was there before the run changed or deleted it.
    pub(super) fn had_namesake(&self, UndoStep { change, .. }: &UndoStep) -> bool {
        let of_kind = self.all().filter(|it| it.change.kind == change.kind);
        let others = of_kind.filter(|it| it.change.id() != change.id());
        let mut earlier = others.filter_map(|it| it.change.before.as_ref());
        earlier.any(|it| change.kind.key_of(it) == change.key())
    }

    /// Whether the run made the object with this ID.
    pub(super) fn has_created(&self, kind: &Kind, id: &str) -> bool {
        let numbers = self.by_object.get(&(kind.name, id.to_owned()));
        let first = numbers.and_then(|it| self.in_order.get(*it.first()?));
        first.is_some_and(|it| it.change.before.is_none())
    }

    /// Deleting a rotated token's successor would leave its holders with no token at all.
    pub(super) fn replaces_a_loss(&self, UndoStep { change, .. }: &UndoStep) -> bool {
        if change.before.is_some() || !matches!(change.kind.undo, Undo::NotDeletion(_)) {
            return false;
        }
        let deletions = self.all().filter(|it| it.change.after.is_none());
        let mut of_kind = deletions.filter(|it| it.change.kind == change.kind);
        of_kind.any(|it| it.change.key() == change.key() && !self.is_created_by_run(it))
    }

    /// Why a step cannot be undone whole.
    pub(super) fn loss(&self, step: &UndoStep) -> Option<String> {
        let Change {
            kind,
            before,
            after,
        } = &step.change;
        let is_deletion = after.is_none();
        match kind.undo {
            Undo::Nothing(why) => return Some(why.to_owned()),
            _ if self.replaces_a_loss(step) => {
                return Some("it replaces one that is gone".to_owned());
            }
            _ if self.is_created_by_run(step) => return None,
            Undo::NotDeletion(why) | Undo::AllBut(why) if is_deletion => {
                return Some(why.to_owned());
            }
            _ => {}
        }
        let before = before.as_ref()?;
        let is_restored =
            |it: &&Field| it.is_writable() && (is_deletion || step.record.sets.has(it.name));
        let is_unknown =
            |it: &&Field| is_masked(before.get(it.name)) || it.is_secret && !is_deletion;
        let field = kind.fields.iter().filter(is_restored).find(is_unknown)?;
        Some(format!("no journal holds its old `{}`", field.parameter))
    }
}

impl UndoStep {
    fn is_confirmed_update_of(&self, id: &str) -> bool {
        self.is_confirmed && self.change.operation() == Operation::Update && self.change.id() == id
    }

    pub(super) fn connection<'a>(&self, all: &'a [Reconciler]) -> Result<&'a Reconciler> {
        all.get(self.server)
            .ok_or_else(|| Failure::new("the journal has a change for no server"))
    }

    pub(super) fn inverse(&self) -> Record {
        let inverse = self.change.inverse();
        Record {
            sets: inverse.differences(),
            before: inverse.before,
            after: inverse.after,
            takes: Vec::new(),
            ..self.record.clone()
        }
    }
}

/// The IDs of the objects whose deletion would delete this one.
pub(super) fn owners(change: &Change) -> impl Iterator<Item = &str> {
    let fields = change.kind.fields.iter().filter(|it| it.names_owner());
    fields.map(|field| change.text(field.name))
}
