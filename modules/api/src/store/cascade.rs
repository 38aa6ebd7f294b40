//! What a deletion takes with it, read before it is made.

use std::collections::{HashMap, HashSet};

use futures_util::future::BoxFuture;
use serde_json::Value as Json;

use super::kind::Relation;
use super::overlay::id_in;
use super::{Change, Kind, Object, Operation, Query, Reconciler};
use crate::Result;
use crate::http::{RequestError, RequestErrorKind};

/// All the objects of each kind that has links, as the deletions so far leave them.
type Holders = HashMap<&'static str, Vec<Object>>;

impl Reconciler {
    /// The objects that the server deletes with this one, and those that lose a link to it.
    pub async fn takes(&self, change: &Change) -> Result<Vec<Change>, RequestError> {
        let taken = self.takes_of_each(std::slice::from_ref(change)).await?;
        Ok(taken.concat())
    }

    /// [`Reconciler::takes`] for each of the changes, as if they were made in order.
    pub(super) async fn takes_of_each(
        &self,
        changes: &[Change],
    ) -> Result<Vec<Vec<Change>>, RequestError> {
        let reads = Vec::from_iter(changes.iter().map(|change| self.owned(change)));
        let (mut all, mut holders, mut deleted) = (Vec::new(), Holders::new(), HashSet::new());
        for (change, owned) in changes.iter().zip(self.in_parallel(reads).await) {
            let mut taken = owned?;
            // A rule may be in a group and point to it too.
            taken.retain(|it| deleted.insert((it.kind.name, it.id().to_owned())));
            taken.retain(|it| !self.store().is_part_of_owner(it));
            let mut updates = Vec::new();
            if change.operation() == Operation::Delete {
                for deletion in Vec::from_iter(taken.iter().chain([change])) {
                    updates.extend(self.lost_links(deletion, &mut holders).await?);
                }
                updates.retain(|it| !deleted.contains(&(it.kind.name, it.id().to_owned())));
            }
            // An undo goes backwards, and must restore a link after its target.
            all.push([updates, taken].concat());
        }
        Ok(all)
    }

    /// The deletions that follow from a change. Each comes before that of its owner.
    fn owned<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<Vec<Change>, RequestError>> {
        Box::pin(async move {
            let mut taken = Vec::new();
            if change.operation() != Operation::Delete {
                return Ok(taken);
            }
            for &kind in self.store().kinds() {
                for field in kind.fields {
                    if field.relation.owners().contains(&change.kind) {
                        let owned = Query::all().with(field.name, change.id());
                        for object in self.readable(kind, &owned).await? {
                            let deletion = Change::delete(kind, object);
                            taken.extend(self.owned(&deletion).await?);
                            taken.push(deletion);
                        }
                    }
                }
            }
            Ok(taken)
        })
    }

    async fn lost_links(
        &self,
        deletion: &Change,
        holders: &mut Holders,
    ) -> Result<Vec<Change>, RequestError> {
        let mut updates = Vec::new();
        for &kind in self.store().kinds() {
            for field in kind.fields {
                if !matches!(field.relation, Relation::Links(to) if to == deletion.kind) {
                    continue;
                }
                if !holders.contains_key(kind.name) {
                    holders.insert(kind.name, self.readable(kind, &Query::all()).await?);
                }
                for holder in holders.entry(kind.name).or_default() {
                    updates.extend(unlink(kind, holder, field.name, deletion));
                }
            }
        }
        Ok(updates)
    }

    /// A caller may delete an object without the right to read all that is related to it.
    async fn readable(
        &self,
        kind: &'static Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        match self.reader().find(kind, query).await {
            Err(error) if matches!(error.kind, RequestErrorKind::Refused(_)) => Ok(Vec::new()),
            found => found,
        }
    }
}

/// Takes the link to a deleted object off `holder`, and gives that change if it had one.
fn unlink(
    kind: &'static Kind,
    holder: &mut Object,
    field: &str,
    deletion: &Change,
) -> Option<Change> {
    if holder.get(field) == deletion.id() {
        let before = holder.clone();
        holder.set(field, Json::Null);
        return Some(Change::update(kind, before, holder.clone()));
    }
    let stays = |link: &&Json| id_in(deletion.kind, link) != deletion.id();
    let kept = Vec::from_iter(holder.list(field).iter().filter(stays).cloned());
    if kept.len() == holder.list(field).len() {
        return None;
    }
    let before = holder.clone();
    holder.set(field, kept);
    Some(Change::update(kind, before, holder.clone()))
}
