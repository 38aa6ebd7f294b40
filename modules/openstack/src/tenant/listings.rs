//! `list`, `show` and `delete` for each kind.

use gatewright_api::store::{Kind, Object, Query, is_blank};
use gatewright_api::table::aligned;
use gatewright_api::{About, CheckMode, Context, Entry, Failure, Listing, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::info::{self, Info};
use super::result::returned;
use super::{
    address_group, application_credential, domain, group, group_assignment, network, port, project,
    rbac_policy, role, role_assignment, router, subnet, user,
};
use crate::config::Access;
use crate::lookup::{Lookup, LookupError, owner_field, require_text};
use crate::model::StoredRule;
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::modules::{self, OPENSTACK, with_notices};
use crate::store::connect;

const READS: About = About {
    check_mode: CheckMode::Reads,
    ..OPENSTACK
};

#[rustfmt::skip]
pub(crate) fn all() -> Vec<Listing> {
    let of = |module, kind, list| Listing { module, kind, list, show: Entry::of::<Show>(), has_value: false };
    vec![
        of("security_group", &SECURITY_GROUP, Entry::of::<modules::SecurityGroupInfo>()),
        of("security_group_rule", &SECURITY_GROUP_RULE, Entry::of::<modules::SecurityGroupRuleInfo>()),
        of("address_group", &address_group::ADDRESS_GROUP, Entry::of::<List>()),
        of("application_credential", &application_credential::APPLICATION_CREDENTIAL, Entry::of::<List>()),
        of("group_assignment", &group_assignment::GROUP_ASSIGNMENT, Entry::of::<List>()),
        of("identity_domain", &domain::DOMAIN, Entry::of::<Info<domain::Domain>>()),
        of("identity_group", &group::GROUP, Entry::of::<Info<group::Group>>()),
        of("identity_role", &role::ROLE, Entry::of::<Info<role::Role>>()),
        of("identity_user", &user::USER, Entry::of::<Info<user::User>>()),
        of("network", &network::NETWORK, Entry::of::<Info<network::Network>>()),
        of("neutron_rbac_policy", &rbac_policy::RBAC_POLICY, Entry::of::<Info<rbac_policy::RbacPolicy>>()),
        of("port", &port::PORT, Entry::of::<Info<port::Port>>()),
        of("project", &project::PROJECT, Entry::of::<Info<project::Project>>()),
        of("role_assignment", &role_assignment::ROLE_ASSIGNMENT, Entry::of::<List>()),
        of("router", &router::ROUTER, Entry::of::<Info<router::Router>>()),
        of("subnet", &subnet::SUBNET, Entry::of::<Info<subnet::Subnet>>()),
    ]
}

fn kind_named(name: &str) -> Result<&'static Kind> {
    let mut kinds = all().into_iter().map(|listing| listing.kind);
    let unknown = || Failure::new(format!("there is no kind `{name}`"));
    kinds.find(|kind| kind.name == name).ok_or_else(unknown)
}

/// Lists a kind that has no `_info` module.
#[derive(Deserialize, JsonSchema)]
struct List {
    kind: String,
    #[serde(flatten)]
    access: Access,
}

impl Module for List {
    type Args = Self;

    const ABOUT: About = About {
        name: "list",
        ..READS
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let kind = kind_named(&args.kind)?;
        let (_, lookup) = connect(&args.access, context).await?;
        let found = lookup.reader.find(kind, &Query::all()).await?;
        let results = Json::from_iter(found.iter().map(|it| returned(kind, it)));
        let outcome = Outcome::ok().with(&format!("{}s", kind.name), results);
        let outcome = outcome.summary(info::table(kind, &found, &lookup).await?);
        Ok(with_notices(outcome, &args.access))
    }
}

/// Shows one object.
#[derive(Deserialize, JsonSchema)]
struct Show {
    kind: String,
    /// Its name, PROJECT/NAME or DOMAIN/NAME, or its ID.
    name: String,
    #[serde(flatten)]
    access: Access,
}

impl Module for Show {
    type Args = Self;

    const ABOUT: About = About {
        name: "show",
        ..READS
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let (kind, name) = (kind_named(&args.kind)?, args.name.as_str());
        require_text("name", name)?;
        let (_, lookup) = connect(&args.access, context).await?;
        let found = candidates(kind, name, &lookup).await?;
        let object = lookup
            .at_most_one(kind, name, found)
            .await?
            .ok_or_else(|| {
                Failure::new(format!("{} `{name}` was not found", kind.noun()))
                    .remedy("`list` shows all that you may see")
            })?;
        lookup.learn_references(kind, &object).await?;
        lookup.learn_owners(std::slice::from_ref(&object)).await?;
        let selector = if object.text("name") == name && !is_own(kind, &object, &lookup) {
            let (noun, label) = (kind.noun(), lookup.label(&object));
            format!("a name alone deletes only your own {noun}: write `{label}`").into()
        } else {
            selector(kind, &object)
        };
        let outcome = Outcome::ok()
            .with(kind.name, returned(kind, &object))
            .with(Listing::SELECTOR, selector)
            .summary(details(kind, object, &lookup).await?);
        Ok(with_notices(outcome, &args.access))
    }
}

async fn candidates(kind: &'static Kind, name: &str, lookup: &Lookup) -> Result<Vec<Object>> {
    let find = async |query: Query| lookup.reader.find(kind, &query).await;
    let mut found = Vec::new();
    if kind.key.contains(&"name") {
        found = find(Query::all().with("name", name)).await?;
    }
    if found.iter().any(|it| is_own(kind, it, lookup)) {
        found.retain(|it| is_own(kind, it, lookup));
    }
    if found.is_empty()
        && let Some(field) = owner_field(kind)
        && let Some((owner, name)) = name.rsplit_once('/')
    {
        let owner = match field {
            "project_id" => lookup.project_id("name", owner, None).await,
            _ => lookup.domain_id("name", owner).await,
        };
        return match owner {
            Err(LookupError::Missing(failure) | LookupError::Failed(failure)) => Err(failure),
            Ok(id) => Ok(find(Query::all().with(field, id).with("name", name)).await?),
        };
    }
    if found.is_empty() {
        found.extend(lookup.reader.get(kind, name).await?);
    }
    Ok(found)
}

/// Whether it is in the token's project or in the default domain, or has no owner.
fn is_own(kind: &Kind, object: &Object, lookup: &Lookup) -> bool {
    match owner_field(kind) {
        Some(field @ "project_id") => lookup.home().is_ok_and(|id| id == object.text(field)),
        Some(field) => ["", lookup.default_domain()].contains(&object.text(field)),
        None => true,
    }
}

fn selector(kind: &Kind, object: &Object) -> Json {
    if kind.key.contains(&"name") {
        return json!({ "name": kind.id_of(object) });
    }
    if kind.service == "network" {
        return json!({ "id": kind.id_of(object) });
    }
    // A link in Keystone is named by what it links.
    let fields = kind.key.iter().filter_map(|name| kind.field(name));
    let pairs = fields.map(|field| (field.parameter, object.get(field.name).clone()));
    pairs.filter(|(_, value)| !is_blank(value)).collect()
}

async fn details(kind: &Kind, mut object: Object, lookup: &Lookup) -> Result<String> {
    if *kind == SECURITY_GROUP {
        let query = Query::all().with("id", kind.id_of(&object));
        let groups = lookup.groups(query).await?;
        let rules = || groups.iter().flat_map(|group| group.rules.iter());
        lookup
            .learn_remotes(rules().map(|it| &it.rule).collect())
            .await?;
        let names = lookup.rule_names();
        let row = |stored: &StoredRule| {
            let (rule, id) = (&stored.rule, stored.id.clone());
            [
                rule.direction.to_string(),
                rule.traffic(),
                names.remote(&rule.remote),
                id,
            ]
        };
        let mut lines = aligned(rules().map(row));
        lines.sort();
        object.set("security_group_rules", lines);
    }
    // The name `default` is also the ID of a domain.
    let own = [kind.id_of(&object), object.text("name")];
    let name_of = |id: &str| lookup.name(id).filter(|_| !own.contains(&id));
    Ok(Listing::details(&object, name_of).join("\n"))
}
