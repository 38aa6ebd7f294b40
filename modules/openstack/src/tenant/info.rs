//! The `_info` module for any kind.

use std::marker::PhantomData;

use gatewright_api::store::{Kind, Object, Query};
use gatewright_api::table::aligned;
use gatewright_api::{About, CheckMode, Context, Fields, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::result::{api_name, returned};
use crate::config::Access;
use crate::lookup::{Lookup, LookupError, owner_field};
use crate::model::looks_like_id;
use crate::modules::with_notices;
use crate::store::connect;

/// Neutron's filters that are no test of one field's value.
const SERVER_FILTERS: [&str; 9] = [
    "tags",
    "tags-any",
    "not-tags",
    "not-tags-any",
    "fixed_ips",
    "changed_since",
    "sort_key",
    "sort_dir",
    "fields",
];

pub(crate) trait Listed: 'static {
    const KIND: &'static Kind;
    /// The result has the list under each of `returns`.
    const ABOUT: About;
    type Filters: Filters;
}

/// The parameters of an `_info` module.
pub(crate) trait Filters: DeserializeOwned + JsonSchema + Send + Sync {
    fn search(&self, lookup: &Lookup) -> impl Future<Output = Result<Search, LookupError>> + Send;
}

/// Lists all that you can see and that matches every parameter given.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Search {
    /// A name, an ID, or a shell pattern for names.
    #[schemars(extend("x-aliases" = ["port", "subnet"]))]
    pub(crate) name: Option<String>,
    /// Fields and the values that they must have, under the API's names or the result's.
    #[serde(default)]
    pub(crate) filters: Fields,
}

impl Filters for Search {
    async fn search(&self, _: &Lookup) -> Result<Search, LookupError> {
        Ok(self.clone())
    }
}

/// Lists all that you can see and that matches every parameter given.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct InDomain {
    #[serde(flatten)]
    search: Search,
    /// The name or ID of the domain to search. Left out, it is every domain.
    #[schemars(extend("x-aliases" = ["domain_id"]))]
    domain: Option<String>,
}

impl Filters for InDomain {
    async fn search(&self, lookup: &Lookup) -> Result<Search, LookupError> {
        let domain = lookup.given_domain("domain", &self.domain).await?;
        Ok(self.search.clone().with("domain_id", domain))
    }
}

/// `Entry::of::<Info<Network>>()` is the module.
pub(crate) struct Info<L>(PhantomData<L>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args<F> {
    #[serde(flatten)]
    own: F,
    #[serde(flatten)]
    access: Access,
}

impl<L: Listed> Module for Info<L> {
    type Args = Args<L::Filters>;

    const ABOUT: About = About {
        check_mode: CheckMode::Reads,
        ..L::ABOUT
    };

    async fn run(args: Self::Args, context: &Context) -> Result<Outcome> {
        let (_, lookup) = connect(&args.access, context).await?;
        let mut outcome = Outcome::ok();
        let mut found = Vec::new();
        match args.own.search(&lookup).await {
            Err(LookupError::Missing(why)) => outcome = outcome.warn(why.to_string()),
            search => found = search?.find(L::KIND, &lookup).await?,
        }
        if context.is_command() {
            outcome = outcome.summary(table(L::KIND, &found, &lookup).await?);
        }
        let results = Vec::from_iter(found.iter().map(|it| returned(L::KIND, it)));
        for (key, _) in L::ABOUT.returns {
            outcome = outcome.with(key, results.clone());
        }
        Ok(with_notices(outcome, &args.access))
    }
}

impl Search {
    pub(crate) fn with(mut self, field: &str, value: Option<String>) -> Self {
        self.filters
            .extend(value.map(|it| (field.into(), it.into())));
        self
    }

    async fn find(&self, kind: &'static Kind, lookup: &Lookup) -> Result<Vec<Object>> {
        let (query, reader) = (self.query(), &lookup.reader);
        let name = self.name.as_deref().filter(|name| !name.is_empty());
        let pattern = name.filter(|name| name.contains(['*', '?', '[']));
        let mut found = Vec::new();
        if let Some(id) = name.filter(|name| looks_like_id(name) || *name == "default") {
            found = reader.find(kind, &query.clone().with("id", id)).await?;
        }
        if found.is_empty() {
            let exact = name.filter(|_| pattern.is_none());
            found = reader.find(kind, &query.with_some("name", exact)).await?;
        }
        if let Some(text) = pattern {
            let pattern = glob::Pattern::new(text).ok();
            let matches = |name: &str| pattern.as_ref().is_some_and(|it| it.matches(name));
            found.retain(|it| it.text("name") == text || matches(it.text("name")));
        }
        for (field, wanted) in self.filters.iter().filter(|(_, it)| it.is_object()) {
            found.retain(|it| contains(it.get(api_name(field)), wanted));
        }
        Ok(found)
    }

    fn query(&self) -> Query {
        let mut query = Query::all();
        for (field, wanted) in self.filters.iter().filter(|(_, it)| !it.is_object()) {
            let values = wanted.as_array().map(Vec::as_slice);
            let values = values.unwrap_or(std::slice::from_ref(wanted)).iter();
            let values = values.map(|value| match value {
                Json::String(text) if ["True", "False"].contains(&&**text) => text.to_lowercase(),
                Json::String(text) => text.clone(),
                Json::Null => String::new(),
                other => other.to_string(),
            });
            query = if SERVER_FILTERS.contains(&field.as_str()) {
                values.fold(query, |query, value| query.option(field, value))
            } else {
                query.with_any(api_name(field), values)
            };
        }
        query
    }
}

/// Whether `held` has all that the mapping `wanted` has.
fn contains(held: &Json, wanted: &Json) -> bool {
    match wanted {
        Json::Object(fields) => fields.iter().all(|(name, it)| contains(&held[name], it)),
        value => held == value,
    }
}

/// The fields that tell one object from another, with names for IDs.
pub(super) async fn table(
    kind: &'static Kind,
    found: &[Object],
    lookup: &Lookup,
) -> Result<String> {
    if found.is_empty() {
        return Ok(format!("no {} matches", kind.noun()));
    }
    for field in kind.key.iter().filter_map(|name| kind.field(name)) {
        if let Some(target) = field.target() {
            let ids = found.iter().map(|it| it.text(field.name).to_owned());
            lookup.learn(target, ids.collect()).await?;
        }
    }
    let row = |object: &Object| {
        let mut parts = Vec::new();
        for &field in kind.key {
            let is_in_label = field == "name" || Some(field) == owner_field(kind);
            if !is_in_label && !object.text(field).is_empty() {
                parts.push(lookup.name_or_id(object.text(field)));
            }
        }
        if kind.key.contains(&"name") {
            parts.insert(0, lookup.label(object));
        }
        let [id, description] = [kind.id, "description"].map(|it| object.text(it).to_owned());
        [parts.join(" "), id, description]
    };
    let mut rows = Vec::from_iter(found.iter().map(row));
    rows.sort();
    rows.insert(
        0,
        [
            kind.noun().to_uppercase(),
            "ID".into(),
            "DESCRIPTION".into(),
        ],
    );
    Ok(aligned(rows).join("\n"))
}
