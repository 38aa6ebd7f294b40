//! One pass over the steps, dry or real: what undoing each takes, given what the server holds.

use std::collections::HashSet;

use gatewright_api::Failure;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Change, Kind, Object, Operation, Query, Reconciler, Undo};

use super::compare::{is_halfway, is_in_state};
use super::listed;
use super::steps::{UndoStep, UndoSteps, owners};
use crate::changes::DIFFERS;
use crate::changes::ids::IdMap;
use crate::changes::journal::NewIds;
use crate::changes::recorder::{NAMES, is_masked};

type Result<T> = std::result::Result<T, RequestError>;

pub(super) struct Pass<'a> {
    steps: &'a UndoSteps,
    is_resumed: bool,
    ids: IdMap,
    /// What this pass has made, with what the server added to it.
    made: HashSet<String>,
    /// Deleted objects that stay deleted.
    lost: HashSet<String>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(steps: &'a UndoSteps, is_resumed: bool) -> Self {
        Self {
            steps,
            is_resumed,
            ids: IdMap::default(),
            made: HashSet::new(),
            lost: HashSet::new(),
        }
    }

    pub(super) fn new_ids(&self) -> NewIds {
        self.ids.changed()
    }

    /// Whether it wrote anything.
    pub(super) async fn undo(&mut self, step: &UndoStep, at: &Reconciler) -> Result<bool> {
        if self.passes_over(step) {
            return Ok(false);
        }
        let change = self.ids.change(&step.change);
        let Some(now) = find(&change, at).await? else {
            let visible = at.require_visible(&change, &step.written_through).await;
            visible.map_err(|failure| failure.exit_code(DIFFERS))?;
            return match change.operation() {
                Operation::Delete => self.restore(step, &change, at).await,
                _ if self.steps.is_created_by_run(step) => {
                    self.require_gone(step, &change, at).await.map(|()| false)
                }
                _ => Err(not_as_left("it has been deleted since")),
            };
        };
        let is_as_left = self.is_as_left(step, &change, &now);
        match change.operation() {
            Operation::Create if is_as_left => self.delete(step, &change, now, at).await,
            Operation::Update if is_as_left => revert(step, &change, now, at).await,
            Operation::Update if self.is_undone(step, &now) => Ok(false),
            Operation::Delete => self.finish_restoring(step, &change, now, at).await,
            _ => Err(not_as_left("it has been changed since")),
        }
    }

    /// Nothing has the ID of what the run made. It may have been made again, under an ID that the
    /// history does not tell.
    async fn require_gone(&self, step: &UndoStep, change: &Change, at: &Reconciler) -> Result<()> {
        let (kind, reader) = (change.kind, at.reader());
        // No undo makes a token again, so one of the same name is another token.
        let can_return = !matches!(kind.undo, Undo::NotDeletion(_));
        let Some(object) = change.object().filter(|_| can_return && step.is_confirmed) else {
            return Ok(());
        };
        let is_nameless = kind
            .key
            .iter()
            .any(|it| NAMES.contains(it) && object.text(it).is_empty());
        let mut namesakes = reader.find(kind, &Query::by_key(kind, object)).await?;
        namesakes.retain(|it| !is_nameless || is_in_state(kind, it, object, false));
        if let Some(other) = namesakes.first().filter(|_| !self.steps.had_namesake(step)) {
            let id = kind.id_of(other);
            return Err(not_as_left(&format!(
                "it has been deleted since, and {id} made in its place"
            )));
        }
        for field in kind.fields.iter().filter(|it| it.names_owner()) {
            let (id, journaled) = (object.text(field.name), step.change.text(field.name));
            let is_older =
                |owner: &&Kind| !id.is_empty() && !self.steps.has_created(owner, journaled);
            if let Some(owner) = field.target().filter(is_older)
                && matches!(reader.get(owner, id).await, Ok(None))
            {
                return Err(not_as_left(&format!(
                    "its {} has been deleted since",
                    owner.noun()
                )));
            }
        }
        Ok(())
    }

    fn passes_over(&mut self, step: &UndoStep) -> bool {
        let UndoStep { change, .. } = step;
        if change.after.is_none() && matches!(change.kind.undo, Undo::NotDeletion(_)) {
            self.lost.insert(change.id().to_owned());
        }
        owners(change)
            .chain([change.id()])
            .any(|id| self.lost.contains(id))
            || matches!(change.kind.undo, Undo::Nothing(_))
            || self.steps.replaces_a_loss(step)
    }

    /// Whether it is as this step left it, or a later one that could not be undone.
    fn is_as_left(&self, step: &UndoStep, change: &Change, now: &Object) -> bool {
        let left_it_so = |it: &UndoStep| {
            let after = it.change.after.as_ref().map(|after| self.ids.object(after));
            it.number >= step.number
                && after.is_some_and(|after| is_in_state(change.kind, now, &after, it.is_confirmed))
        };
        let may_be_halfway = self.is_resumed || !step.is_confirmed;
        let after = change.after.as_ref().filter(|_| may_be_halfway);
        self.steps.of_object(step).into_iter().any(left_it_so)
            || after
                .is_some_and(|after| is_halfway(change.kind, now, change.before.as_ref(), after))
    }

    /// Whether it is as it was before this step, or before an earlier one.
    fn is_undone(&self, step: &UndoStep, now: &Object) -> bool {
        let earlier = self
            .steps
            .of_object(step)
            .into_iter()
            .filter(|it| it.number <= step.number);
        let mut states = earlier.filter_map(|it| it.change.before.as_ref());
        states.any(|state| is_in_state(step.change.kind, now, &self.ids.object(state), true))
    }

    async fn delete(
        &self,
        step: &UndoStep,
        change: &Change,
        now: Object,
        at: &Reconciler,
    ) -> Result<bool> {
        let kind = change.kind;
        if matches!(kind.undo, Undo::NotDeletion(_)) && !change.key().is_empty() {
            let namesakes = Query::by_key(kind, &now);
            if at.reader().find(kind, &namesakes).await?.len() > 1 {
                return Err(not_as_left(
                    "it succeeds another of that name, whose holders may be using it",
                ));
            }
        }
        let born_with = children(kind, change.after.as_ref());
        let born_with = Vec::from_iter(born_with.iter().map(|(kind, it)| kind.id_of(it)));
        let deletion = Change::delete(kind, now);
        for taken in at.takes(&deletion).await? {
            let (noun, id) = (taken.kind.noun(), taken.id());
            let may_be_born_with = !step.is_confirmed && taken.after.is_none();
            if !may_be_born_with && !born_with.contains(&id) && !self.made.contains(id) {
                return Err(not_as_left(&format!(
                    "the {noun} {id} has come to depend on it since"
                )));
            }
        }
        let leftovers = at.leftovers(&deletion).await?;
        if !leftovers.stranded.is_empty() {
            let stranded = listed(&leftovers.stranded);
            return Err(not_as_left(&format!("deleting it would strand {stranded}")));
        }
        for untouched in leftovers.untouched {
            at.write_one(untouched).await?;
        }
        at.write_one(deletion).await?;
        Ok(true)
    }

    async fn restore(&mut self, step: &UndoStep, change: &Change, at: &Reconciler) -> Result<bool> {
        let inverse = change.inverse();
        if inverse.differences().0.values().any(is_masked) {
            self.lost.insert(step.change.id().to_owned());
            return Ok(false);
        }
        let made = at.write_one(inverse).await?;
        self.ids.bind(step.change.id(), made.id());
        self.made.insert(made.id().to_owned());
        self.remove_new_children(step, made.after.as_ref(), at)
            .await?;
        Ok(true)
    }

    /// What was deleted is there: the deletion never happened, or has been undone at least in part.
    async fn finish_restoring(
        &mut self,
        step: &UndoStep,
        change: &Change,
        mut now: Object,
        at: &Reconciler,
    ) -> Result<bool> {
        let (kind, id) = (change.kind, change.kind.id_of(&now).to_owned());
        let is_from_earlier_undo = self.is_resumed && id != step.change.id();
        let mut has_written = false;
        if !self.is_undone(step, &now) {
            let before = change
                .before
                .as_ref()
                .filter(|it| is_from_earlier_undo && is_halfway(kind, &now, None, it));
            let before = before.ok_or_else(|| not_as_left("another has been made in its place"))?;
            let whole = Change::update(kind, before.clone(), now.clone()).inverse();
            now = at.write_one(whole).await?.after.unwrap_or(now);
            has_written = true;
        }
        self.ids.bind(step.change.id(), &id);
        if is_from_earlier_undo {
            has_written |= self.remove_new_children(step, Some(&now), at).await?;
        }
        Ok(has_written)
    }

    /// A new group gets default rules, which the deleted one may not have had.
    async fn remove_new_children(
        &mut self,
        step: &UndoStep,
        now: Option<&Object>,
        at: &Reconciler,
    ) -> Result<bool> {
        let kind = step.change.kind;
        let before = step.change.before.as_ref().map(|it| self.ids.object(it));
        let had = children(kind, before.as_ref());
        let had = HashSet::<String>::from_iter(had.iter().map(|(kind, it)| kind.key_of(it)));
        let mut has_removed = false;
        for (kind, child) in children(kind, now) {
            // A default rule names no other group. One that does is from an earlier undo.
            let targets = kind
                .fields
                .iter()
                .filter(|it| it.target().is_some() && kind.key.contains(&it.name));
            let names_others = targets.filter(|it| !child.text(it.name).is_empty()).count() > 1;
            if had.contains(&kind.key_of(&child)) {
                self.made.insert(kind.id_of(&child).to_owned());
            } else if !names_others {
                at.write_one(Change::delete(kind, child)).await?;
                has_removed = true;
            }
        }
        Ok(has_removed)
    }
}

fn not_as_left(cause: &str) -> RequestError {
    Failure::new(cause)
        .remedy("undo the later runs first, or put it right by hand")
        .exit_code(DIFFERS)
        .into()
}

/// The object that a change is about: by its ID, or by its key where it may have another by now.
async fn find(change: &Change, at: &Reconciler) -> Result<Option<Object>> {
    let (kind, reader) = (change.kind, at.reader());
    if !change.id().is_empty() {
        let mut by_id = Query::all().with(kind.id, change.id());
        if let Some(field) = kind.found_within.filter(|it| !change.text(it).is_empty()) {
            by_id = by_id.with(field, change.text(field));
        }
        let found = reader.find(kind, &by_id).await?.pop();
        if found.is_some() || change.after.is_some() {
            return Ok(found);
        }
    }
    let Some(object) = change.object() else {
        return Ok(None);
    };
    let mut found = reader.find(kind, &Query::by_key(kind, object)).await?;
    // Of several of one name, the one that is as this one was.
    found.sort_by_key(|it| is_in_state(kind, it, object, false));
    Ok(found.pop())
}

async fn revert(step: &UndoStep, change: &Change, now: Object, at: &Reconciler) -> Result<bool> {
    let (kind, mut restored) = (change.kind, now.clone());
    let (Some(before), Some(after)) = (&change.before, &change.after) else {
        return Ok(false);
    };
    // One field may have changed another, and a task may have set fields that no kind declares.
    let declared = kind
        .fields
        .iter()
        .filter(|it| it.is_compared())
        .map(|it| it.name);
    let set = step.record.sets.0.keys().map(String::as_str);
    for name in declared.chain(set.filter(|name| kind.field(name).is_none() && now.has(name))) {
        let old = before.get(name);
        let differs = |new| !kind.is_same(name, new, old) || !kind.is_same(name, old, new);
        if differs(after.get(name)) && differs(now.get(name)) && !is_masked(old) {
            restored.set(name, old.clone());
        }
    }
    if restored == now {
        return Ok(false);
    }
    at.write_one(Change::update(kind, now, restored)).await?;
    Ok(true)
}

/// The objects that the server lists whole inside this one.
fn children(kind: &'static Kind, object: Option<&Object>) -> Vec<(&'static Kind, Object)> {
    let mut children = Vec::new();
    for field in kind.fields {
        if let (Some(child_kind), Some(object)) = (field.child_kind(), object) {
            children.extend(
                object
                    .list(field.name)
                    .iter()
                    .map(|it| (child_kind, it.clone().into())),
            );
        }
    }
    children
}
