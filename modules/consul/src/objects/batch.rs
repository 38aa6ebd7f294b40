//! A loop's items side by side, so that they share the server's commits and the network's delay.
//!
//! Only items that create an object or leave one alone run together: no other item can tell that
//! from a plain loop. An update or a removal may change the caller's own rights, so from the first
//! of those the items go one by one.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use gatewright_api::{Context, Outcome, Result};
use tokio::sync::Semaphore;

use super::{Declared, Directories, Managed};
use crate::acl::{Change, Kind};
use crate::locked;

/// How many items are on their way to one agent, which allows a client 200 connections.
const WINDOW: u8 = 32;

/// By agent, as the hosts of a run may all loop through the same one.
#[derive(Default)]
struct Windows(Mutex<HashMap<String, Arc<Semaphore>>>);

pub(crate) async fn manage_all(
    items: Vec<impl Declared>,
    context: &Context,
) -> Vec<Result<Outcome>> {
    let directories = Arc::new(Directories::for_loop());
    let mut results = Vec::with_capacity(items.len());
    let mut items = items.into_iter();
    // In check mode, an item may build on what the one before it planned.
    let mut is_together = !context.is_check();
    while items.len() > 0 {
        let size = if is_together { WINDOW } else { 1 };
        let mut window = Vec::new();
        for item in items.by_ref().take(size.into()) {
            window.push(item.managed(&directories, context).await);
        }
        if is_together {
            results.extend(run_leading(&mut window, context).await);
            is_together = window.is_empty();
        }
        for item in window {
            results.push(run(item, context).await);
        }
    }
    results
}

/// Runs the leading items that are independent of each other, and leaves the rest in `window`.
async fn run_leading(window: &mut Vec<Result<Managed>>, context: &Context) -> Vec<Result<Outcome>> {
    let caller = |item: &Managed| {
        let reader = &item.view.reader;
        (reader.key(), reader.token().cloned())
    };
    let first = window.iter().flatten().next().map(caller);
    let is_alike = |item: &&Result<Managed>| item.iter().all(|item| Some(caller(item)) == first);
    let alike = window.iter().take_while(is_alike).count();

    let agent = first.map(|(agent, _)| agent).unwrap_or_default();
    let room = Arc::clone(
        locked(&context.run.shared::<Windows>().0)
            .entry(agent)
            .or_insert_with(|| Arc::new(Semaphore::new(WINDOW.into()))),
    );
    let _room = room.acquire_many(alike as u32).await;

    let reads = window.iter_mut().take(alike).flatten();
    join_all(reads.map(|item| item.read_ahead(context))).await;
    let mut taken = HashSet::new();
    let can_join = |item: &&Result<Managed>| item.iter().all(|item| item.can_join(&mut taken));
    let together = window.iter().take(alike).take_while(can_join).count();
    for item in window.iter_mut().skip(together).flatten() {
        *locked(&item.read_ahead) = None;
    }
    join_all(window.drain(..together).map(|item| run(item, context))).await
}

async fn run(item: Result<Managed>, context: &Context) -> Result<Outcome> {
    item?.run(context).await
}

impl Managed {
    async fn read_ahead(&mut self, context: &Context) {
        let found = self.read(context).await;
        *locked(&self.read_ahead) = Some(found);
    }

    /// Whether this at most creates an object, and shares no name with the items in `taken`.
    fn can_join(&self, taken: &mut HashSet<String>) -> bool {
        let read = locked(&self.read_ahead);
        let found = read.as_ref().and_then(|found| found.as_ref().ok());
        let change = found.map(|found| self.wanted.plan(found.object.as_ref()));
        let alters = matches!(
            change,
            Some(Ok(Some(Change::Update { .. } | Change::Remove { .. })))
        );
        !alters && self.names().into_iter().all(|name| taken.insert(name))
    }

    /// All that another item could find this one's object by.
    fn names(&self) -> HashSet<String> {
        let fields: &[_] = match self.wanted.kind {
            Kind::Token => &["AccessorID", "SecretID", "Description"],
            _ => &["Name"],
        };
        let given = fields.iter().map(|field| self.wanted.fields.text(field));
        let names = given.filter(|name| !name.is_empty());
        names.map(str::to_lowercase).collect()
    }
}
