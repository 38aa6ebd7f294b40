//! Takes back a journal's changes, the last first. Each is decided from what the server holds now,
//! so an undo that was cut short can be run again.

use std::collections::{HashMap, HashSet};

use gatewright_api::record::Record;
use gatewright_api::store::{Change, Kind, Object, Operation, Query, Reconciler, Undo};
use gatewright_api::{Failure, Result};

use super::DIFFERS;
use super::ids::IdMap;
use super::journal::Journaled;
use super::recorder::is_masked;

pub(crate) struct Undoing {
    steps: Vec<Step>,
    /// The numbers of each object's steps, by its ID in the journal.
    by_object: HashMap<(&'static str, String), Vec<usize>>,
}

struct Step {
    record: Record,
    change: Change,
    is_confirmed: bool,
}

/// One pass over the steps.
#[derive(Default)]
struct Pass {
    ids: IdMap,
    /// What this pass has made, with what the server added to it.
    made: HashSet<String>,
    /// Deleted objects that stay deleted.
    lost: HashSet<String>,
    /// The changes that it has made, each under the label of what it undoes.
    done: Vec<Record>,
}

impl Undoing {
    pub(crate) fn new(journal: &Journaled, kinds: &[&'static Kind]) -> Result<Self> {
        let (mut steps, mut created) = (Vec::new(), HashSet::new());
        for (record, is_confirmed) in journal.changes() {
            for record in record.takes.iter().chain([record]) {
                let change = record.change(kinds)?;
                let mut owners = change.kind.fields.iter().filter(|it| it.names_owner());
                let is_in_new_object = owners.any(|it| created.contains(change.text(it.name)));
                // It would be made again only to be deleted with its owner.
                if change.after.is_none() && is_in_new_object {
                    continue;
                }
                if change.before.is_none() && !change.id().is_empty() {
                    created.insert(change.id().to_owned());
                }
                steps.push(Step {
                    record: record.clone(),
                    change,
                    is_confirmed,
                });
            }
        }
        let mut by_object = HashMap::<_, Vec<usize>>::new();
        for (number, Step { change, .. }) in steps.iter().enumerate() {
            by_object
                .entry((change.kind.name, change.id().to_owned()))
                .or_default()
                .push(number);
        }
        Ok(Self { steps, by_object })
    }

    /// What cannot be brought back, in words.
    pub(crate) fn losses(&self) -> Vec<String> {
        let is_lost = |step: &&Step| {
            matches!(step.change.kind.undo, Undo::Nothing(_)) || !self.is_created_by_run(step)
        };
        let loss = |step: &Step| Some(format!("{}: {}", step.record.label, step.loss()?));
        let mut losses = Vec::from_iter(self.steps.iter().filter(is_lost).filter_map(loss));
        let successors = self.steps.iter().filter(|step| self.replaces_a_loss(step));
        losses.extend(successors.map(|step| {
            format!(
                "the new {}: it replaces one that is gone",
                step.record.label
            )
        }));
        losses
    }

    /// Undoes every step through `connections`, which are by server. Gives what it did.
    pub(crate) async fn run(
        &self,
        connections: &HashMap<String, Reconciler>,
    ) -> Result<Vec<Record>> {
        let mut pass = Pass::default();
        for (number, step) in self.steps.iter().enumerate().rev() {
            let at = connections.get(&step.record.server);
            let at = at.ok_or_else(|| Failure::new("the journal has a change for no server"))?;
            let undone = self.undo(number, step, at, &mut pass).await;
            let partly =
                gatewright_api::Outcome::changed_if(!pass.done.is_empty() && !at.is_check());
            if undone.map_err(|failure| failure.during(&step.record.label).after(partly))? {
                pass.done.push(step.inverse());
            }
        }
        Ok(pass.done)
    }

    /// Whether it wrote anything.
    async fn undo(
        &self,
        number: usize,
        step: &Step,
        at: &Reconciler,
        pass: &mut Pass,
    ) -> Result<bool> {
        let (kind, id) = (step.change.kind, step.change.id());
        let mut owners = kind.fields.iter().filter(|field| field.names_owner());
        let is_lost = pass.lost.contains(id)
            || owners.any(|it| pass.lost.contains(step.change.text(it.name)));
        if is_lost || matches!(kind.undo, Undo::Nothing(_)) || self.replaces_a_loss(step) {
            return Ok(false);
        }
        if step.change.after.is_none() && matches!(kind.undo, Undo::NotDeletion(_)) {
            pass.lost.insert(id.to_owned());
            return Ok(false);
        }
        let change = pass.ids.change(&step.change);
        let current = find(&change, at).await?;
        // The states that the run passed the object through, up to this step and from it on.
        let was = |object: &Object, steps: &mut dyn Iterator<Item = &Step>, after: bool| {
            let state = |it: &Step| {
                if after {
                    it.change.after.clone()
                } else {
                    it.change.before.clone()
                }
            };
            let mut states = steps.filter_map(|it| Some((state(it)?, it.is_confirmed || !after)));
            states.any(|(state, is_whole)| {
                is_in_state(kind, object, &pass.ids.object(&state), is_whole)
            })
        };
        let earlier = || {
            self.steps_of(step)
                .filter(|(at, _)| *at <= number)
                .map(|(_, it)| it)
        };
        let later = || {
            self.steps_of(step)
                .filter(|(at, _)| *at >= number)
                .map(|(_, it)| it)
        };
        match (change.operation(), current) {
            (Operation::Create, None) => Ok(false),
            (Operation::Update, None) if self.is_created_by_run(step) => Ok(false),
            (Operation::Update, None) => Err(not_as_left("it has been deleted since")),
            (Operation::Delete, None) => restore(step, &change, at, pass).await,
            (Operation::Create, Some(now)) if was(&now, &mut later(), true) => {
                delete(step, &change, now, at, pass).await.map(|()| true)
            }
            (Operation::Update, Some(now)) if was(&now, &mut later(), true) => {
                revert(step, &change, now, at).await
            }
            (Operation::Update, Some(now)) if was(&now, &mut earlier(), false) => Ok(false),
            (Operation::Delete, Some(now)) if was(&now, &mut earlier(), false) => {
                pass.ids.bind(id, kind.id_of(&now));
                remove_newborn_children(step, &now, at, pass, false).await
            }
            (Operation::Delete, Some(_)) => Err(not_as_left("another has been made in its place")),
            (_, Some(_)) => Err(not_as_left("it has been changed since")),
        }
    }

    fn steps_of<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = (usize, &'a Step)> {
        let numbers = self
            .by_object
            .get(&(step.change.kind.name, step.change.id().to_owned()));
        let steps = numbers
            .into_iter()
            .flatten()
            .filter_map(|number| Some((*number, self.steps.get(*number)?)));
        // Creations that were not confirmed have no ID, and are different objects.
        steps.filter(move |(_, other)| !step.change.id().is_empty() || std::ptr::eq(*other, step))
    }

    /// Deleting a rotated token's successor would leave its holders with no token at all.
    fn replaces_a_loss(&self, Step { change, .. }: &Step) -> bool {
        let is_predecessor = |other: &Step| {
            let other_change = &other.change;
            other_change.after.is_none()
                && other_change.kind == change.kind
                && other_change.key() == change.key()
                && !self.is_created_by_run(other)
        };
        change.before.is_none()
            && matches!(change.kind.undo, Undo::NotDeletion(_))
            && self.steps.iter().any(is_predecessor)
    }

    fn is_created_by_run(&self, step: &Step) -> bool {
        let first = self.steps_of(step).next();
        first.is_some_and(|(_, first)| first.change.operation() == Operation::Create)
    }
}

impl Step {
    fn inverse(&self) -> Record {
        let inverse = self.change.inverse();
        Record {
            sets: inverse.differences(),
            before: inverse.before,
            after: inverse.after,
            takes: Vec::new(),
            ..self.record.clone()
        }
    }

    /// Why it cannot be undone whole.
    fn loss(&self) -> Option<String> {
        let Change { kind, before, .. } = &self.change;
        let is_deletion = self.change.operation() == Operation::Delete;
        match kind.undo {
            Undo::Nothing(why) => return Some(why.to_owned()),
            Undo::NotDeletion(why) | Undo::AllBut(why) if is_deletion => {
                return Some(why.to_owned());
            }
            _ => {}
        }
        let before = before.as_ref()?;
        let restored = kind
            .fields
            .iter()
            .filter(|it| it.is_writable() && (is_deletion || self.record.sets.has(it.name)));
        let mut unknown =
            restored.filter(|it| is_masked(before.get(it.name)) || it.is_secret && !is_deletion);
        unknown
            .next()
            .map(|field| format!("no journal holds its old `{}`", field.parameter))
    }
}

fn not_as_left(cause: &str) -> Failure {
    Failure::new(cause)
        .remedy("undo the later runs first, or put it right by hand")
        .exit_code(DIFFERS)
}

/// The object that a change is about: by its ID, or by its key where it may have another by now.
async fn find(change: &Change, at: &Reconciler) -> Result<Option<Object>> {
    let (kind, reader) = (change.kind, at.reader());
    if !change.id().is_empty() {
        let found = reader.get(kind, change.id()).await?;
        if found.is_some() || change.operation() != Operation::Delete {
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

/// `is_whole` says that `state` is from the server, so that a field which it lacks was empty.
fn is_in_state(kind: &Kind, object: &Object, state: &Object, is_whole: bool) -> bool {
    let compared = kind.fields.iter().filter(|field| field.is_compared());
    let mut stated = compared.filter(|field| is_whole || state.has(field.name));
    stated.all(|field| {
        let (now, then) = (object.get(field.name), state.get(field.name));
        if !is_masked(then) {
            return kind.is_same(field.name, now, then);
        }
        let revision = kind.revision.filter(|name| is_whole && state.has(name));
        revision.is_none_or(|name| object.get(name) == state.get(name))
    })
}

async fn delete(
    step: &Step,
    change: &Change,
    now: Object,
    at: &Reconciler,
    pass: &Pass,
) -> Result<()> {
    if matches!(change.kind.undo, Undo::NotDeletion(_)) && !change.key().is_empty() {
        let namesakes = Query::by_key(change.kind, &now);
        if at.reader().find(change.kind, &namesakes).await?.len() > 1 {
            return Err(not_as_left(
                "it succeeds another of that name, whose holders may be using it",
            ));
        }
    }
    let deletion = Change::delete(change.kind, now);
    let born_with = HashSet::<String>::from_iter(
        children(change.kind, change.after.as_ref()).map(|(kind, it)| kind.id_of(&it).to_owned()),
    );
    for taken in at.takes(&deletion).await? {
        let may_be_born_with = !step.is_confirmed && taken.operation() == Operation::Delete;
        if !may_be_born_with && !born_with.contains(taken.id()) && !pass.made.contains(taken.id()) {
            let (noun, id) = (taken.kind.noun(), taken.id());
            return Err(not_as_left(&format!(
                "the {noun} {id} has come to depend on it since"
            )));
        }
    }
    at.write_one(deletion).await?;
    Ok(())
}

async fn revert(step: &Step, change: &Change, now: Object, at: &Reconciler) -> Result<bool> {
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
    let others = step
        .record
        .sets
        .0
        .keys()
        .filter(|name| kind.field(name).is_none() && now.has(name));
    for name in declared.chain(others.map(String::as_str)) {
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

async fn restore(step: &Step, change: &Change, at: &Reconciler, pass: &mut Pass) -> Result<bool> {
    let inverse = change.inverse();
    if inverse.differences().0.values().any(is_masked) {
        pass.lost.insert(step.change.id().to_owned());
        return Ok(false);
    }
    let made = at.write_one(inverse).await?;
    pass.ids.bind(step.change.id(), made.id());
    pass.made.insert(made.id().to_owned());
    if let Some(object) = &made.after {
        remove_newborn_children(step, object, at, pass, true).await?;
    }
    Ok(true)
}

/// A new group gets default rules, which the deleted one may not have had.
async fn remove_newborn_children(
    step: &Step,
    now: &Object,
    at: &Reconciler,
    pass: &mut Pass,
    is_new: bool,
) -> Result<bool> {
    let kind = step.change.kind;
    let before = step.change.before.as_ref().map(|it| pass.ids.object(it));
    let had = HashSet::<String>::from_iter(
        children(kind, before.as_ref()).map(|(kind, it)| kind.key_of(&it)),
    );
    let mut has_removed = false;
    for (child_kind, child) in children(kind, Some(now)).collect::<Vec<_>>() {
        // Of a group that an earlier undo made, only the rules that are as old as the group.
        let is_newborn = is_new
            || child.get("created_at") == now.get("created_at")
                && kind.id_of(now) != step.change.id();
        if had.contains(&child_kind.key_of(&child)) {
            pass.made.insert(child_kind.id_of(&child).to_owned());
        } else if is_newborn {
            at.write_one(Change::delete(child_kind, child)).await?;
            has_removed = true;
        }
    }
    Ok(has_removed)
}

/// The objects that the server lists whole inside this one.
fn children<'a>(
    kind: &'static Kind,
    object: Option<&'a Object>,
) -> impl Iterator<Item = (&'static Kind, Object)> + 'a {
    let lists = kind
        .fields
        .iter()
        .filter_map(move |field| Some((field.child_kind()?, object?.list(field.name))));
    lists.flat_map(|(kind, list)| list.iter().map(move |child| (kind, child.clone().into())))
}
