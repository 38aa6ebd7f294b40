//! The projects, domains and roles that a run has looked up. Nearly every task names one.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_api::http::RequestError;
use gatewright_api::store::{Change, Kind, Object, Query};
use gatewright_api::{Result, Secret};
use parking_lot::{Mutex, MutexGuard};
use reqwest::StatusCode;

use super::{Api, REMEMBER};

type Reply = Result<Vec<Object>, RequestError>;
/// One lock for each lookup: concurrent callers share its result and do not block other lookups.
type Slot = Arc<tokio::sync::Mutex<Option<Reply>>>;

/// By token, kind and query.
#[derive(Default)]
struct Cache(Mutex<HashMap<(Secret, &'static str, Query), Slot>>);

impl Cache {
    fn slots(&self) -> MutexGuard<'_, HashMap<(Secret, &'static str, Query), Slot>> {
        self.0.lock()
    }
}

impl Api {
    pub(super) async fn remembering(
        &self,
        kind: &'static Kind,
        query: &Query,
        find: impl Future<Output = Reply>,
    ) -> Reply {
        let slot = self.slot(kind, query.clone());
        let mut known = slot.lock().await;
        if let Some(found) = &*known {
            return found.clone();
        }
        let found = find.await;
        // What is missing now may be there for a later task.
        let lasts = match &found {
            Ok(objects) => !objects.is_empty(),
            Err(fault) => fault.is(StatusCode::FORBIDDEN),
        };
        if lasts {
            *known = Some(found.clone());
        }
        for object in found.iter().flatten() {
            let by_id = Query::all().with(kind.id, kind.id_of(object));
            if let Ok(mut known) = self.slot(kind, by_id.option(REMEMBER, "")).try_lock() {
                *known = Some(Ok(vec![object.clone()]));
            }
        }
        found
    }

    pub(super) fn forget_after(&self, changes: &[Change]) {
        let is_remembered =
            |change: &Change| ["project", "domain", "role"].contains(&change.kind.name);
        if changes.iter().any(is_remembered) {
            self.context.run.shared::<Cache>().slots().clear();
        }
    }

    fn slot(&self, kind: &'static Kind, query: Query) -> Slot {
        let key = (self.cloud.token.secret.clone(), kind.name, query);
        let cache = self.context.run.shared::<Cache>();
        Arc::clone(cache.slots().entry(key).or_default())
    }
}
