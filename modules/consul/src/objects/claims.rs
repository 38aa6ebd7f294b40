//! Two hosts that ask for different rights under one description would share one token, and one
//! would silently get the other's rights. So they take turns, and the second is refused.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use gatewright_api::store::{Object, Presence};
use gatewright_api::{Context, Failure, Mode, Result, Secret};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::{Locator, Task};
use crate::acl::{HIDDEN, grants};

#[derive(Default)]
pub(super) struct Claims {
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// The tokens whose rights this run has set through a description. Secrets, because two
    /// clusters may have the same accessor.
    secrets: Mutex<HashSet<Secret>>,
}

impl Claims {
    /// In check mode every kind takes turns, as no server keeps two hosts' creations apart.
    pub(super) async fn take_turns<'a>(
        tasks: impl IntoIterator<Item = &'a Task>,
        context: &Context,
    ) -> Vec<OwnedMutexGuard<()>> {
        // In one order, so that two loops cannot wait for each other.
        let mut names = BTreeSet::new();
        for task in tasks {
            if is_by_description(task) || context.is_check() {
                names.insert(task.label().to_lowercase());
            }
        }
        let claims = context.run.shared::<Self>();
        let mut turns = Vec::new();
        for name in names {
            let turn = Arc::clone(claims.turns.lock().entry(name).or_default());
            turns.push(turn.lock_owned().await);
        }
        turns
    }

    pub(super) fn make(task: &Task, token: &Object, context: &Context) {
        let secret = token.text("SecretID");
        if is_by_description(task)
            && grants::gives_rights(&task.wanted.fields)
            && context.mode != Mode::CheckTask
            && secret != HIDDEN
        {
            context
                .run
                .shared::<Self>()
                .secrets
                .lock()
                .insert(Secret::new(secret));
        }
    }

    pub(super) fn respect(task: &Task, token: &Object, context: &Context) -> Result<()> {
        let mut differences = task.wanted.differences(token);
        if is_by_description(task)
            && task.wanted.presence == Presence::Present
            && differences.any(|(field, _)| grants::FIELDS.contains(&field.as_str()))
            && context
                .run
                .shared::<Self>()
                .secrets
                .lock()
                .contains(&Secret::new(token.text("SecretID")))
        {
            return Err(Failure::new(
                "this run has already given other rights to the token with this description",
            )
            .remedy("give each holder a `description` or an `accessor_id` of its own")
            .parameter("description"));
        }
        Ok(())
    }
}

fn is_by_description(task: &Task) -> bool {
    matches!(task.locator, Locator::Description(_))
}
