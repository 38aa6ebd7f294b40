//! `list`, `show` and `delete` for each kind.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gatewright_api::store::{Kind, Object, Query};
use gatewright_api::{About, Context, Entry, Failure, Listing, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::client::Access;
use crate::kinds::{
    AUTH_METHOD, BINDING_RULE, CHECK, INTENTION, KEY, POLICY, ROLE, SERVICE, SESSION, TOKEN,
};
use crate::modules::READING;
use crate::modules::info::{self, Info};
use crate::store::{Connection, PREFIX};

#[rustfmt::skip]
pub(crate) fn all() -> Vec<Listing> {
    let of = |module, kind, list| Listing { module, kind, list, show: Entry::of::<Show>(), has_value: *kind == KEY };
    vec![
        of("consul_agent_check", &CHECK, Entry::of::<List>()),
        of("consul_agent_service", &SERVICE, Entry::of::<List>()),
        of("consul_auth_method", &AUTH_METHOD, Entry::of::<Info<info::AuthMethods>>()),
        of("consul_binding_rule", &BINDING_RULE, Entry::of::<Info<info::BindingRules>>()),
        of("consul_intention", &INTENTION, Entry::of::<List>()),
        of("consul_kv", &KEY, Entry::of::<List>()),
        of("consul_policy", &POLICY, Entry::of::<Info<info::Policies>>()),
        of("consul_role", &ROLE, Entry::of::<Info<info::Roles>>()),
        of("consul_session", &SESSION, Entry::of::<List>()),
        of("consul_token", &TOKEN, Entry::of::<Info<info::Tokens>>()),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Place {
    kind: String,
    /// For keys and sessions: the datacenter. Default: the agent's.
    datacenter: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Place {
    /// The kind, and the query for all of its objects.
    fn everything(&self) -> Result<(&'static Kind, Query)> {
        let mut kinds = crate::kinds::ALL.into_iter();
        let kind = kinds.find(|kind| kind.name == self.kind);
        let kind = kind.ok_or_else(|| Failure::new(format!("there is no kind `{}`", self.kind)))?;
        if self.datacenter.is_some() && kind.field("Datacenter").is_none() {
            let failure = Failure::new("`datacenter` is only for keys and sessions");
            return Err(failure.remedy("ask an agent of that datacenter"));
        }
        Ok((
            kind,
            Query::all().with_some("Datacenter", self.datacenter.clone()),
        ))
    }
}

/// Lists a kind whose `_info` module, if it has one, cannot list it whole.
#[derive(Deserialize, JsonSchema)]
struct List {
    /// Only those whose name starts with this text.
    prefix: Option<String>,
    #[serde(flatten)]
    place: Place,
}

impl Module for List {
    type Args = Self;

    const ABOUT: About = About {
        name: "list",
        ..READING
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let ((kind, query), prefix) = (args.place.everything()?, args.prefix.unwrap_or_default());
        let connection = Connection::open(&args.place.access, context).await?;
        let query = query.option(PREFIX, &prefix);
        let mut found = connection.reading.reader.find(kind, &query).await?;
        found.retain(|object| info::name_of(kind, object).starts_with(&prefix));
        let outcome = Outcome::ok().summary(info::table(kind, &found));
        Ok(outcome.with(&format!("{}s", kind.name), found))
    }
}

/// Shows one object.
#[derive(Deserialize, JsonSchema)]
struct Show {
    /// Its name or ID; for a token, its description or accessor.
    name: String,
    #[serde(flatten)]
    place: Place,
}

impl Module for Show {
    type Args = Self;

    const ABOUT: About = About {
        name: "show",
        ..READING
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let (kind, query) = args.place.everything()?;
        if args.name.is_empty() {
            return Err(Failure::new("the name is empty"));
        }
        let connection = Connection::open(&args.place.access, context).await?;
        let found = info::named(kind, &args.name, query, &connection.reading.reader).await?;
        let object = exactly_one(kind, &args.name, found)?;
        let mut outcome = Outcome::ok()
            .with(Listing::SELECTOR, selector(kind, &object))
            .summary(Listing::details(&object, |_| None).join("\n"));
        if *kind == KEY {
            let encoded = object.get("Base64").as_str().map(str::to_owned);
            let encoded = encoded.unwrap_or_else(|| STANDARD.encode(object.text("Value")));
            outcome = outcome.with("base64", encoded);
        }
        Ok(outcome.with(kind.name, object))
    }
}

fn exactly_one(kind: &Kind, name: &str, mut found: Vec<Object>) -> Result<Object> {
    let noun = kind.noun();
    if found.len() > 1 {
        let ids = Vec::from_iter(found.iter().map(|it| kind.id_of(it))).join(", ");
        let message = format!("more than one {noun} is named `{name}`: {ids}");
        return Err(Failure::new(message).remedy("give the ID of the one that you mean"));
    }
    found.pop().ok_or_else(|| {
        // A token's secret may have been given for its accessor.
        let is_secret = *kind == TOKEN && crate::acl::is_uuid(name);
        let name = if is_secret {
            "with that accessor".into()
        } else {
            format!("`{name}`")
        };
        Failure::new(format!("there is no {noun} {name}"))
            .remedy("`list` shows all that you may see")
    })
}

fn selector(kind: &Kind, object: &Object) -> Json {
    match kind.name {
        "token" => json!({ "accessor_id": object.get("AccessorID") }),
        "intention" => {
            json!({ "source": object.get("SourceName"), "destination": object.get("DestinationName") })
        }
        "key" => json!({ "key": object.get("Key") }),
        "policy" | "role" | "auth_method" => json!({ "name": object.get("Name") }),
        "binding_rule" => {
            json!({ "id": object.get("ID"), "auth_method": object.get("AuthMethod") })
        }
        _ => json!({ "id": kind.id_of(object) }),
    }
}
