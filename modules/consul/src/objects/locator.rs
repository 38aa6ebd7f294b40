//! How a task names its object, and how that object is found.

use gatewright_api::{Failure, Result, Secret};
use serde_json::Value as Json;

use super::Directories;
use crate::acl::{HIDDEN, Kind, Object, Presence, Wanted, grants, is_duplicate};
use crate::client::{Backoff, RIVAL_PATIENCE, Request};
use crate::rehearsal::View;

pub(crate) enum Locator {
    Name(String),
    Id(String),
    /// A token that nothing identifies, with the accessor that this task has chosen for it.
    Nameless(String),
    Secret(Secret),
    Description(String),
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
    /// The tokens that a race left beside it.
    pub(super) duplicates: Vec<Object>,
}

impl Locator {
    pub(super) fn label(&self, wanted: &Wanted) -> String {
        let noun = wanted.kind.noun();
        match (self, wanted.fields.text("Description")) {
            (Self::Name(name) | Self::RuleName { name, .. } | Self::Description(name), _) => {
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
    pub(super) async fn find(
        &self,
        wanted: &Wanted,
        directories: &Directories,
        view: &View,
    ) -> Result<Found> {
        // Controllers that race each make a token or a rule, and all but the first withdraw theirs.
        let mut backoff = Backoff::new();
        let mut candidates = self.candidates(wanted, directories, view).await?;
        while candidates.len() > 1 && backoff.elapsed() < RIVAL_PATIENCE {
            backoff.pause().await;
            candidates = self.candidates(wanted, directories, view).await?;
        }
        let oldest = candidates.iter().min_by_key(|it| it.number("CreateIndex"));
        let oldest = oldest.cloned().unwrap_or_default();
        let (duplicates, candidates) = candidates
            .into_iter()
            .partition(|it| is_duplicate(it, &oldest));
        let mut object = only(wanted.kind, candidates)?;
        if let Some(token) = &mut object {
            reveal_given_secret(token, wanted, view).await?;
        }
        Ok(Found { object, duplicates })
    }

    async fn candidates(
        &self,
        wanted: &Wanted,
        directories: &Directories,
        view: &View,
    ) -> Result<Vec<Object>> {
        Ok(match self {
            Self::Name(name) => Vec::from_iter(by_name(wanted.kind, name, view).await?),
            Self::Id(id) | Self::Nameless(id) => {
                Vec::from_iter(by_id(wanted.kind, id, view).await?)
            }
            Self::Secret(secret) => Vec::from_iter(by_secret(secret, view).await?),
            Self::Description(description) => {
                by_description(description, wanted.presence, directories, view).await?
            }
            Self::RuleName { method, .. } | Self::RuleId { method, .. } => {
                self.matching_rules(wanted, rules_of(method, view).await?)
            }
        })
    }

    /// Gives a new rule what it will be found by.
    pub(super) fn mark(&self, new: &mut Object) {
        if let Self::RuleName { name, .. } = self
            && !new.has("Description")
        {
            new.set("Description", format!("{name}: "));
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

async fn read(kind: Kind, request: &Request, view: &View) -> Result<Vec<Object>> {
    if view.is_blind {
        return Ok(Vec::new());
    }
    Ok(Vec::from_iter(view.reader.find(kind, request).await?))
}

pub(super) async fn by_name(kind: Kind, name: &str, view: &View) -> Result<Option<Object>> {
    let path = match kind {
        Kind::Policy => "acl/policy/name",
        Kind::Role => "acl/role/name",
        _ => kind.path(),
    };
    let real = read(kind, &Request::below(path, name)?, view).await?;
    Ok(view.planned().over(kind, name, real).pop())
}

pub(super) async fn by_id(kind: Kind, id: &str, view: &View) -> Result<Option<Object>> {
    let real = read(kind, &Request::below(kind.path(), id)?, view).await?;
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
    match view.reader.token_anywhere(secret).await? {
        Some(token) => by_id(Kind::Token, token.text("AccessorID"), view).await,
        None => Ok(None),
    }
}

async fn by_description(
    description: &str,
    presence: Presence,
    directories: &Directories,
    view: &View,
) -> Result<Vec<Object>> {
    let is_match =
        |token: &Object| token.text("Description") == description && !token.is_from_login();
    let mut real = Vec::new();
    if !view.is_blind {
        for home in view.reader.homes(Kind::Token).await? {
            let (tokens, has_unreadable) = directories.of(&home).search(description, &home).await?;
            if has_unreadable && presence == Presence::Absent {
                let listed = home.list(&Request::to(Kind::Token.list_path())).await?;
                for token in listed
                    .iter()
                    .filter(|token| is_match(token) && home.holds(token))
                {
                    require_revocable(token, view).await?;
                }
            }
            real.extend(tokens);
        }
    }
    let mut tokens = view.planned().over(Kind::Token, description, real);
    tokens.retain(is_match);
    Ok(tokens)
}

/// After two creations under one accessor and one removal, the other token is listed and works,
/// but no call reaches it.
async fn require_revocable(token: &Object, view: &View) -> Result<()> {
    let accessor = token.text("AccessorID");
    let request = Request::below(Kind::Token.path(), accessor)?;
    let has_rights = grants::FIELDS
        .iter()
        .any(|field| !token.list(field).is_empty());
    if !has_rights || view.reader.find(Kind::Token, &request).await?.is_some() {
        return Ok(());
    }
    Err(Failure::new(format!(
        "Consul lists token {accessor} and cannot remove it, as two were made under that accessor"
    ))
    .remedy(
        "take its rights away: remove the policies and roles that it links, and make them anew",
    ))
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
        && let Some(owner) = view.reader.token_anywhere(&Secret::new(given)).await?
        && owner.get("AccessorID") == token.get("AccessorID")
    {
        token.set("SecretID", given.as_str());
    }
    Ok(())
}
