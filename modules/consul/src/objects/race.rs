//! Two creations that Consul does not keep apart by itself.
//!
//! It takes the same binding rule twice. And it checks that an accessor is free before the write
//! enters its log, but files tokens by secret: two creations in the same moment leave two tokens
//! with one accessor, of which only the later can ever be read or removed.

use std::sync::atomic::Ordering;

use gatewright_api::{Context, Lock, Result};
use uuid::Uuid;

use super::locator::{by_id, rules_of};
use super::{Locator, Managed};
use crate::acl::{Change, Kind, Object};
use crate::client::Request;

pub(super) const DOUBLED: &str = "another controller made this token in the same moment, and \
                                  Consul kept both under one accessor; the other's is returned, \
                                  and the secret of ours, which cannot be removed, is discarded";

impl Managed {
    /// Makes the creation of a token safe: with a secret of our own, a request that is sent twice
    /// writes one token, and with the lock, this controller's runs take turns.
    pub(super) async fn guard_token_creation(
        &self,
        change: &mut Change,
        context: &Context,
    ) -> Result<Option<Lock>> {
        let (Kind::Token, Change::Create(token)) = (self.wanted.kind, change) else {
            return Ok(None);
        };
        if !token.has("SecretID") {
            let secret = Uuid::new_v4().to_string();
            context.run.secrets.conceal(&secret);
            token.set("SecretID", secret);
        }
        // By its first digits, as each name leaves a lock file behind.
        let digits = token.text("AccessorID").get(..2).unwrap_or_default();
        let name = format!("Consul's tokens that start with {}", digits.to_lowercase());
        context.run.lock(&name).await.map(Some)
    }

    /// Whether what we have just made stands, or another controller's does.
    pub(super) async fn won_race(&self, ours: &Object, context: &Context) -> Result<bool> {
        match (self.wanted.kind, &self.locator) {
            (Kind::Token, _) => {
                let filed = by_id(Kind::Token, ours.text("AccessorID"), &self.view).await?;
                let is_doubled =
                    filed.is_some_and(|filed| filed.get("SecretID") != ours.get("SecretID"));
                self.is_doubled.fetch_or(is_doubled, Ordering::Relaxed);
                Ok(!is_doubled)
            }
            (_, Locator::RuleName { method, .. } | Locator::RuleId { method, .. }) => {
                self.keep_rule_if_first(method, ours, context).await
            }
            _ => Ok(true),
        }
    }

    async fn keep_rule_if_first(
        &self,
        method: &str,
        ours: &Object,
        context: &Context,
    ) -> Result<bool> {
        let rules = rules_of(method, &self.view).await?;
        let twins = self.locator.matching_rules(&self.wanted, rules);
        let is_older = |rule: &Object| rule.number("CreateIndex") < ours.number("CreateIndex");
        if !twins.iter().any(is_older) {
            return Ok(true);
        }
        let request = Request::below(Kind::BindingRule.path(), ours.text("ID"))?;
        let writer = self.view.reader.writer(context)?;
        writer.delete(&request).await?.success().map(|_| false)
    }
}
