//! How a task names its object, and how that object is found.

use gatewright_api::http::Backoff;
use gatewright_api::store::{Kind, Object, Presence, Query, Reader, Wanted};
use gatewright_api::{Failure, Result, Secret};
use serde_json::json;

use crate::acl::{HIDDEN, is_duplicate, is_from_login, is_successor};
use crate::client::RIVAL_PATIENCE;
use crate::kinds::{OPTIONS, TOKEN};
use crate::store::{BEFORE_CREATION, LOCAL_ONLY};

pub(crate) enum Locator {
    Name(String),
    Accessor(String),
    Secret(Secret),
    Description(String),
    /// A token that nothing identifies.
    Nameless,
    /// A rule has no name on the server: its description starts with `NAME: `.
    RuleName(String),
    /// A rule that was made by other means. Where the ID is unknown, its exact like will do.
    RuleId(String),
    /// An intention, by its source and destination.
    Services,
}

#[derive(Clone)]
pub(super) struct Located {
    pub(super) object: Option<Object>,
    /// The tokens that a race left beside it.
    pub(super) duplicates: Vec<Object>,
    /// The token that it replaces in a rotation. While that works, it gets the same changes.
    pub(super) predecessor: Option<Object>,
    /// What the agent holds, if it was asked.
    pub(super) agent_tokens: Option<Vec<Object>>,
}

impl Locator {
    pub(super) fn label(&self, wanted: &Wanted) -> String {
        let noun = wanted.kind.noun();
        match (self, wanted.fields.text("Description")) {
            (Self::Name(name) | Self::RuleName(name) | Self::Description(name), _) => {
                format!("{noun} `{name}`")
            }
            (Self::Accessor(id) | Self::RuleId(id), _) => format!("{noun} {id}"),
            (Self::Nameless, _) => noun,
            (Self::Services, _) => {
                let [source, destination] =
                    ["SourceName", "DestinationName"].map(|it| wanted.fields.text(it));
                format!("{noun} `{source} => {destination}`")
            }
            (Self::Secret(_), "") => format!("{noun} with the given secret"),
            (Self::Secret(_), description) => format!("{noun} `{description}`"),
        }
    }

    pub(super) async fn find(
        &self,
        wanted: &Wanted,
        will_create: bool,
        reader: &Reader,
    ) -> Result<Located> {
        let mut query = Query::all();
        for (option, is_set) in [
            (BEFORE_CREATION, will_create),
            (LOCAL_ONLY, wanted.fields.get("Local") == true),
        ] {
            if is_set {
                query = query.option(option, "");
            }
        }
        // Controllers that race each make a token or a rule, and all but the first withdraw theirs.
        let mut backoff = Backoff::default();
        let mut candidates = self.candidates(wanted, query.clone(), reader).await?;
        while candidates.len() > 1
            && predecessor(&candidates).is_none()
            && backoff.elapsed() < RIVAL_PATIENCE
        {
            backoff.pause().await;
            candidates = self.candidates(wanted, query.clone(), reader).await?;
        }
        let predecessor = predecessor(&candidates).map(|place| candidates.remove(place));
        let oldest = candidates.iter().min_by_key(|it| it.number("CreateIndex"));
        let oldest = oldest.cloned().unwrap_or_default();
        let (duplicates, candidates) = candidates
            .into_iter()
            .partition(|it| is_duplicate(it, &oldest));
        let mut object = only(wanted.kind, candidates)?;
        // A caller who may not see secrets can still learn whether the given one is this token's.
        if let Some(token) = object.as_mut().filter(|it| it.text("SecretID") == HIDDEN)
            && let Some(given) = wanted.fields.get("SecretID").as_str()
            && let Some(owner) = reader
                .find(&TOKEN, &query.with("SecretID", given))
                .await?
                .pop()
            && TOKEN.id_of(&owner) == TOKEN.id_of(token)
        {
            token.set("SecretID", given);
        }
        Ok(Located {
            object,
            duplicates,
            predecessor,
            agent_tokens: None,
        })
    }

    async fn candidates(
        &self,
        wanted: &Wanted,
        query: Query,
        reader: &Reader,
    ) -> Result<Vec<Object>> {
        let (field, value) = match self {
            Self::Name(name) => ("Name", name.as_str()),
            Self::Accessor(accessor) => ("AccessorID", accessor.as_str()),
            Self::Secret(secret) => ("SecretID", secret.expose()),
            Self::Description(description) => ("Description", description.as_str()),
            Self::RuleName(_) | Self::RuleId(_) => ("AuthMethod", wanted.fields.text("AuthMethod")),
            Self::Services => {
                return Ok(reader
                    .find(wanted.kind, &Query::by_key(wanted.kind, &wanted.fields))
                    .await?);
            }
            Self::Nameless => return Ok(Vec::new()),
        };
        let mut found = reader.find(wanted.kind, &query.with(field, value)).await?;
        match self {
            Self::Description(_) => found.retain(|token| !is_from_login(token)),
            Self::RuleName(name) => {
                found.retain(|rule| rule.text("Description").starts_with(&prefix(name)))
            }
            Self::RuleId(id) if found.iter().any(|rule| rule.text("ID") == id) => {
                found.retain(|rule| rule.text("ID") == id)
            }
            Self::RuleId(_) => {
                let is_whole =
                    wanted.presence == Presence::Present && wanted.fields.has("BindName");
                found.retain(|rule| is_whole && wanted.differences(rule).next().is_none());
                found.sort_by_key(|rule| rule.number("CreateIndex"));
                found.truncate(1);
            }
            _ => {}
        }
        Ok(found)
    }

    /// Gives a new rule what it will be found by.
    pub(super) fn mark(&self, new: &mut Object) {
        if let Self::RuleName(name) = self {
            new.0.entry("Description").or_insert(prefix(name).into());
            new.set(OPTIONS, json!({ "prefix": prefix(name) }));
        }
    }
}

/// The place of a token whose successor is there too.
fn predecessor(tokens: &[Object]) -> Option<usize> {
    tokens
        .iter()
        .position(|old| tokens.iter().any(|new| is_successor(new, old)))
}

fn prefix(rule_name: &str) -> String {
    format!("{rule_name}: ")
}

fn only(kind: &Kind, mut candidates: Vec<Object>) -> Result<Option<Object>> {
    if candidates.len() < 2 {
        return Ok(candidates.pop());
    }
    let ids = Vec::from_iter(candidates.iter().map(|found| kind.id_of(found))).join(", ");
    let parameter = kind.field(kind.id).map_or("id", |field| field.parameter);
    Err(
        Failure::new(format!("several match ({ids}), so `{parameter}` is needed"))
            .remedy(format!("give the `{parameter}` of the one that you mean")),
    )
}
