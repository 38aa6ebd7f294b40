//! How a task names its object, and how that object is found.

use gatewright_api::{Failure, Result, Secret};
use serde_json::Value as Json;

use super::Directory;
use crate::acl::{HIDDEN, Kind, Object, Presence, Wanted};
use crate::client::{Backoff, RIVAL_PATIENCE, Request};
use crate::rehearsal::View;

pub(crate) enum Locator {
    Name(String),
    Id(String),
    /// A token that nothing identifies, with the accessor that this task has chosen for it.
    Nameless(String),
    Secret(Secret),
    Description(String, Directory),
    /// A rule has no name on the server: its description starts with `NAME: `.
    RuleName {
        method: String,
        name: String,
    },
    /// A rule that was made by other means. Where the ID is unknown, its exact like will do.
    RuleId {
        method: String,
        id: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Found {
    pub(super) object: Option<Object>,
    /// The accessor to give a new token.
    pub(super) free_accessor: Option<String>,
}

impl Locator {
    pub(super) fn label(&self, wanted: &Wanted) -> String {
        let noun = wanted.kind.noun();
        match (self, wanted.fields.text("Description")) {
            (Self::Name(name) | Self::RuleName { name, .. } | Self::Description(name, _), _) => {
                format!("{noun} `{name}`")
            }
            (Self::Id(id) | Self::Nameless(id) | Self::RuleId { id, .. }, _) => {
                format!("{noun} {id}")
            }
            (Self::Secret(_), "") => format!("{noun} with the given secret"),
            (Self::Secret(_), description) => format!("{noun} `{description}`"),
        }
    }

    /// "Not found" may also mean that the caller is unknown.
    pub(super) async fn find(&self, wanted: &Wanted, view: &View) -> Result<Found> {
        let mut free_accessor = None;
        let candidates = match self {
            Self::Name(name) => Vec::from_iter(by_name(wanted.kind, name, view).await?),
            Self::Id(id) | Self::Nameless(id) => {
                Vec::from_iter(by_id(wanted.kind, id, view).await?)
            }
            Self::Secret(secret) => Vec::from_iter(by_secret(secret, view).await?),
            Self::Description(description, directory) => {
                let is_local = wanted.fields.get("Local") == true;
                let (tokens, free) = directory.search(description, is_local, view).await?;
                free_accessor = Some(free);
                tokens
            }
            Self::RuleName { method, .. } | Self::RuleId { method, .. } => {
                self.settled_rules(method, wanted, view).await?
            }
        };
        let mut object = only(wanted.kind, candidates)?;
        if let Some(token) = &mut object {
            reveal_given_secret(token, wanted, view).await?;
        }
        Ok(Found {
            object,
            free_accessor,
        })
    }

    /// Gives a new object what it will be found by.
    pub(super) fn mark(&self, new: &mut Object, found: &Found) {
        if let Some(accessor) = &found.free_accessor {
            new.set("AccessorID", accessor.as_str());
        }
        if let Self::RuleName { name, .. } = self
            && !new.has("Description")
        {
            new.set("Description", format!("{name}: "));
        }
    }

    /// Controllers that race each make the rule, and all but the first then withdraw theirs.
    async fn settled_rules(
        &self,
        method: &str,
        wanted: &Wanted,
        view: &View,
    ) -> Result<Vec<Object>> {
        let mut backoff = Backoff::new();
        loop {
            let rules = self.matching_rules(wanted, rules_of(method, view).await?);
            if rules.len() < 2 || backoff.elapsed() > RIVAL_PATIENCE {
                return Ok(rules);
            }
            backoff.pause().await;
        }
    }

    pub(super) fn matching_rules(&self, wanted: &Wanted, mut rules: Vec<Object>) -> Vec<Object> {
        match self {
            Self::RuleName { name, .. } => {
                let prefix = format!("{name}: ");
                rules.retain(|rule| rule.text("Description").starts_with(&prefix));
            }
            Self::RuleId { id, .. } if rules.iter().any(|rule| rule.text("ID") == id) => {
                rules.retain(|rule| rule.text("ID") == id);
            }
            _ => {
                let is_whole =
                    wanted.presence == Presence::Present && wanted.fields.has("BindName");
                rules.retain(|rule| is_whole && wanted.plan(Some(rule)) == Ok(None));
                rules.sort_by_key(|rule| rule.number("CreateIndex"));
                rules.truncate(1);
            }
        }
        rules
    }
}

fn only(kind: Kind, mut candidates: Vec<Object>) -> Result<Option<Object>> {
    if candidates.len() < 2 {
        return Ok(candidates.pop());
    }
    let ids = candidates.iter().map(|found| found.text(kind.id_field()));
    let ids = ids.collect::<Vec<_>>().join(", ");
    let parameter = match kind {
        Kind::Token => "accessor_id",
        _ => "id",
    };
    Err(
        Failure::new(format!("several match ({ids}), so `{parameter}` is needed"))
            .remedy(format!("give the `{parameter}` of the one that you mean")),
    )
}

async fn read(request: &Request, view: &View) -> Result<Vec<Object>> {
    if view.is_blind {
        return Ok(Vec::new());
    }
    let reply = view.reader.get(request).await?;
    Ok(Vec::from_iter(view.reader.found(&reply)?))
}

pub(super) async fn by_name(kind: Kind, name: &str, view: &View) -> Result<Option<Object>> {
    let path = match kind {
        Kind::Policy => "acl/policy/name",
        Kind::Role => "acl/role/name",
        _ => kind.path(),
    };
    let real = read(&Request::below(path, name)?, view).await?;
    Ok(view.planned().over(kind, name, real).pop())
}

pub(super) async fn by_id(kind: Kind, id: &str, view: &View) -> Result<Option<Object>> {
    let real = read(&Request::below(kind.path(), id)?, view).await?;
    let mut objects = view.planned().over(kind, id, real).into_iter();
    Ok(objects.find(|object| object.text(kind.id_field()).eq_ignore_ascii_case(id)))
}

async fn by_secret(secret: &Secret, view: &View) -> Result<Option<Object>> {
    let planned = view
        .planned()
        .over(Kind::Token, secret.expose(), Vec::new());
    let has_secret = |token: &Object| token.text("SecretID") == secret.expose();
    if let Some(token) = planned.into_iter().find(has_secret) {
        return Ok(Some(token));
    }
    // Read again as the task's caller, whose own token must be good too.
    match view.reader.token_with(secret).await? {
        Some(token) => by_id(Kind::Token, token.text("AccessorID"), view).await,
        None => Ok(None),
    }
}

pub(super) async fn rules_of(method: &str, view: &View) -> Result<Vec<Object>> {
    let request = Request::to(Kind::BindingRule.list_path()).query("authmethod", Some(method));
    let real = match view.is_blind {
        true => Vec::new(),
        false => view.reader.list(&request).await?,
    };
    Ok(view.planned().over(Kind::BindingRule, method, real))
}

/// A caller who may not see secrets can still learn whether the given one is this token's.
async fn reveal_given_secret(token: &mut Object, wanted: &Wanted, view: &View) -> Result<()> {
    if let Json::String(given) = wanted.fields.get("SecretID")
        && token.text("SecretID") == HIDDEN
        && let Some(owner) = view.reader.token_with(&Secret::new(given)).await?
        && owner.get("AccessorID") == token.get("AccessorID")
    {
        token.set("SecretID", given.as_str());
    }
    Ok(())
}
