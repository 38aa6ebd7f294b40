//! Two hosts that ask for different rights under one description would share one token, and one
//! would silently get the other's rights. So they take turns, and the second is refused.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use gatewright_api::{Context, Failure, Mode, Outcome, Result};
use serde_json::Value as Json;

use super::Managed;
use crate::acl::{HIDDEN, Object, Presence};
use crate::locked;

/// For each description, the secrets of the tokens whose rights this run has set through it.
/// Secrets, because two clusters give one description the same accessor.
#[derive(Default)]
struct Claims(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Vec<Json>>>>>);

impl Managed {
    pub(super) async fn converge_and_claim(&mut self, context: &Context) -> Result<Outcome> {
        let claims = context.run.shared::<Claims>();
        let description = self.wanted.fields.text("Description").to_owned();
        let claimed = Arc::clone(locked(&claims.0).entry(description).or_default());
        let mut claimed = claimed.lock().await;
        if self.wanted.presence == Presence::Present && !claimed.is_empty() {
            self.spoken_for = claimed.clone();
            // The other host may have written while we waited for our turn.
            *locked(&self.read_ahead) = None;
        }
        let outcome = self.converge(context).await?;
        let token = outcome.fields.get("token");
        if let Some(secret) = token.and_then(|token| token.get("SecretID"))
            && self.wanted.gives_rights()
            && context.mode != Mode::CheckTask
            && secret != HIDDEN
            && !claimed.contains(secret)
        {
            claimed.push(secret.clone());
        }
        Ok(outcome)
    }

    pub(super) fn respect_claims(&self, token: &Object) -> Result<()> {
        if self.spoken_for.contains(token.get("SecretID")) && self.wanted.changes_rights_of(token) {
            return Err(Failure::new(
                "this run has already given other rights to the token with this description",
            )
            .remedy("give each holder a `description` or an `accessor_id` of its own")
            .parameter("description"));
        }
        Ok(())
    }
}
