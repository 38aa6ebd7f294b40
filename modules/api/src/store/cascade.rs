//! What a deletion takes with it, read before it is made.

use futures_util::future::BoxFuture;
use serde_json::Value as Json;

use super::kind::Relation;
use super::overlay::id_in;
use super::{Change, Kind, Object, Operation, Query, Reconciler};
use crate::Result;
use crate::http::{RequestError, RequestErrorKind};

impl Reconciler {
    /// The objects that the server deletes with this one, and those that lose a link to it.
    pub fn takes<'a>(
        &'a self,
        change: &'a Change,
    ) -> BoxFuture<'a, Result<Vec<Change>, RequestError>> {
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
                            taken.extend(self.takes(&deletion).await?);
                            taken.push(deletion);
                        }
                    } else if matches!(field.relation, Relation::Links(to) if to == change.kind) {
                        let holders = self.readable(kind, &Query::all()).await?.into_iter();
                        taken.extend(
                            holders.filter_map(|it| unlinked(kind, it, field.name, change)),
                        );
                    }
                }
            }
            // A rule may be in a group and point to it too.
            let mut met = std::collections::HashSet::new();
            taken.retain(|it| met.insert((it.kind.name, it.id().to_owned())));
            taken.retain(|it| !self.store().is_part_of_owner(it));
            Ok(taken)
        })
    }

    /// A caller may delete an object without the right to read all that is related to it.
    async fn readable(
        &self,
        kind: &'static Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        match self.reader().find(kind, query).await {
            Err(fault) if matches!(fault.kind, RequestErrorKind::Refused(_)) => Ok(Vec::new()),
            found => found,
        }
    }
}

fn unlinked(kind: &'static Kind, holder: Object, field: &str, deleted: &Change) -> Option<Change> {
    let links = holder.list(field).iter();
    let kept = links.filter(|link| id_in(deleted.kind, link) != deleted.id());
    let kept: Vec<Json> = kept.cloned().collect();
    if kept.len() == holder.list(field).len() {
        return None;
    }
    let after = holder.clone().with(field, Some(kept));
    Some(Change::update(kind, holder, after))
}
