//! Creations that Consul does not keep apart by itself.
//!
//! It takes any number of tokens under one description, and of rules that are alike. So a run looks
//! again after it has made one, and withdraws its own if another is older.

use std::sync::Arc;

use gatewright_api::{Context, Result};
use uuid::Uuid;

use super::locator::{by_id, rules_of};
use super::token_lock::TokenLock;
use super::{Locator, Managed};
use crate::acl::{Change, Kind, Object};
use crate::client::{Reader, Request};

impl Managed {
    /// Makes the creation of a token safe. With a secret of our own, a request that is sent twice
    /// writes one token. Under an accessor that the task gives, runs take turns.
    pub(super) async fn guard_token_creation(
        &self,
        change: &mut Change,
        context: &Context,
    ) -> Result<Option<Arc<TokenLock>>> {
        let (Kind::Token, Change::Create(token)) = (self.wanted.kind, change) else {
            return Ok(None);
        };
        if token.has("SecretID") {
            return Ok(None);
        }
        let secret = Uuid::new_v4().to_string();
        context.run.secrets.conceal(&secret);
        token.set("SecretID", secret);
        let Locator::Id(accessor) = &self.locator else {
            return Ok(None);
        };
        TokenLock::acquire(accessor, &self.view.reader, context)
            .await
            .map(Some)
    }

    /// Whether what we have just made stands, or another controller's does.
    pub(super) async fn won_race(
        &self,
        ours: &Object,
        home: &Reader,
        context: &Context,
    ) -> Result<bool> {
        let rivals = match &self.locator {
            Locator::Id(accessor) if self.wanted.fields.has("SecretID") => {
                let filed = by_id(Kind::Token, accessor, &self.view).await?;
                return Ok(filed.is_none_or(|filed| filed.get("SecretID") == ours.get("SecretID")));
            }
            Locator::Description(description) => self.namesakes(description, ours, home).await?,
            Locator::RuleName { method, .. } | Locator::RuleId { method, .. } => {
                let rules = rules_of(method, &self.view).await?;
                self.locator.matching_rules(&self.wanted, rules)
            }
            _ => return Ok(true),
        };
        let is_older = |rival: &Object| rival.number("CreateIndex") < ours.number("CreateIndex");
        if !rivals.iter().any(is_older) {
            return Ok(true);
        }
        let kind = self.wanted.kind;
        let request = Request::below(kind.path(), ours.text(kind.id_field()))?;
        let reply = home.writer(context)?.delete_freely(&request).await?;
        if !reply.says("annot find") {
            reply.success()?;
        }
        Ok(false)
    }

    /// The other tokens that had this description when ours was made.
    async fn namesakes(
        &self,
        description: &str,
        ours: &Object,
        home: &Reader,
    ) -> Result<Vec<Object>> {
        let directory = self.directories.of(home);
        let mut accessors = directory
            .accessors(description, ours.number("CreateIndex"), home)
            .await?;
        accessors.remove(ours.text("AccessorID"));
        let mut tokens = Vec::new();
        for accessor in accessors {
            tokens.extend(by_id(Kind::Token, &accessor, &self.view).await?);
        }
        tokens.retain(|token| token.text("Description") == description);
        Ok(tokens)
    }
}
