//! A snapshot as the evaluator needs it: each token with every policy that it holds, by any route.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_api::snapshot::Snapshot;
use gatewright_api::{Failure, Result};
use jiff::Timestamp;

use super::policy_text::{Dialect, Rules};
use super::records::{self, Grants, Records};
use super::rule::{Level, Resource, Rule, Scope};
use crate::acl::GLOBAL_MANAGEMENT;

pub(super) struct Cluster {
    /// Those that had not expired when the snapshot was taken, sorted by name.
    pub(super) tokens: Vec<Token>,
    pub(super) policies: Vec<Arc<Policy>>,
    /// The IDs of the policies that any role links.
    pub(super) policies_of_roles: Vec<String>,
    pub(super) dialect: Dialect,
    /// The agent's.
    pub(super) datacenter: String,
    /// `None` if the agent's `default_policy` is not known.
    pub(super) allows_by_default: Option<bool>,
}

pub(super) struct Token {
    pub(super) accessor_id: String,
    pub(super) description: String,
    /// The description, and the accessor too where that is needed to tell it from others.
    pub(super) name: String,
    pub(super) is_local: bool,
    pub(super) create_index: u64,
    /// In the order in which Consul merges them.
    pub(super) links: Vec<Link>,
    /// Why some of its rules are not known.
    pub(super) unknown: Option<String>,
}

/// A stored policy, or one that stands for an identity, a template or a legacy token's rules.
pub(super) struct Policy {
    /// Only a stored policy has one.
    pub(super) id: Option<String>,
    /// `policy`, `service identity`, and so on.
    noun: &'static str,
    pub(super) name: String,
    /// Empty for all.
    datacenters: Vec<String>,
    pub(super) text: Rules,
}

pub(super) struct Link {
    role: Option<String>,
    pub(super) policy: Arc<Policy>,
}

impl Link {
    /// `role deployer > policy kv-app`.
    pub(super) fn route(&self) -> String {
        let Policy { noun, name, .. } = &*self.policy;
        match &self.role {
            Some(role) => format!("role {role} > {noun} {name}"),
            None => format!("{noun} {name}"),
        }
    }

    pub(super) fn holds_in(&self, datacenter: &str) -> bool {
        let listed = &self.policy.datacenters;
        listed.is_empty() || listed.iter().any(|it| it == datacenter)
    }
}

impl Token {
    /// The datacenters that its policies and identities are limited to.
    pub(super) fn named_datacenters(&self) -> impl Iterator<Item = &str> {
        let policies = self.links.iter().map(|link| &link.policy);
        policies.flat_map(|it| &it.datacenters).map(String::as_str)
    }
}

impl Cluster {
    pub(super) fn of(snapshot: &Snapshot) -> Result<Self> {
        if let Some(reason) = snapshot.unreadable.get("tokens") {
            let message = format!("the tokens of {} are not known: {reason}", snapshot.server);
            return Err(Failure::new(message).remedy("run `gatewright consul acl-bootstrap`"));
        }
        let records: Records = snapshot.parse()?;
        let Some(agent) = records.agent.first() else {
            return Err(Failure::new("the snapshot is damaged: `agent` is empty"));
        };
        let dialect = dialect(&records.policies)?;
        let policies = records.policies.iter().map(|it| stored_policy(it, dialect));
        let policies: Vec<_> = policies.collect::<Result<_>>()?;
        let index = Index::new(&records, &policies, dialect)?;
        let taken_at = time(&snapshot.taken_at)?;
        let mut tokens = Vec::new();
        for token in &records.tokens {
            let expiry = token.expiration_time.as_deref().map(time).transpose()?;
            if expiry.is_none_or(|expiry| expiry > taken_at) {
                tokens.push(index.token(token)?);
            }
        }
        sort_and_name(&mut tokens);
        let role_links = records.roles.iter().flat_map(|role| &role.grants.policies);
        Ok(Self {
            allows_by_default: allows_by_default(agent, &tokens),
            datacenter: agent.datacenter.clone(),
            policies_of_roles: role_links.flatten().map(|link| link.id.clone()).collect(),
            tokens,
            policies,
            dialect,
        })
    }
}

fn time(text: &str) -> Result<Timestamp> {
    let damaged = |_| Failure::new(format!("the snapshot is damaged: {text:?} is not a time"));
    text.parse().map_err(damaged)
}

/// The server keeps `global-management` up to date with every resource that it knows.
fn dialect(policies: &[records::Policy]) -> Result<Dialect> {
    let management = policies.iter().find(|it| it.id == GLOBAL_MANAGEMENT);
    let text = management.map_or("", |policy| &policy.rules);
    if text.contains("namespace_prefix") {
        return Err(Failure::new(
            "this is Consul Enterprise, whose namespaces and partitions gatewright cannot evaluate",
        ));
    }
    Ok(Dialect {
        has_mesh: text.contains("mesh"),
        has_peering: text.contains("peering"),
        is_legacy: false,
    })
}

/// An agent that refuses to describe itself to a token with no `agent` rule denies by default.
fn allows_by_default(agent: &records::Agent, tokens: &[Token]) -> Option<bool> {
    if let Some(policy) = &agent.default_policy {
        return Some(policy == "allow");
    }
    let refused = agent.refused_token.as_ref()?;
    let token = tokens.iter().find(|it| it.accessor_id == *refused)?;
    let mut rules = token.links.iter().flat_map(|link| &link.policy.text.rules);
    let may_be_denied = rules
        .any(|rule| rule.scope().resource == Resource::Agent && rule.policy.level == Level::Deny);
    (!may_be_denied && token.unknown.is_none()).then_some(false)
}

fn sort_and_name(tokens: &mut [Token]) {
    tokens.sort_by(|a, b| (&a.name, &a.accessor_id).cmp(&(&b.name, &b.accessor_id)));
    let namesakes = tokens.chunk_by_mut(|a, b| a.name == b.name);
    for token in namesakes.filter(|it| it.len() > 1).flatten() {
        token.name = format!("{} ({})", token.name, token.accessor_id);
    }
}

impl Policy {
    fn parse(noun: &'static str, name: &str, text: &str, dialect: Dialect) -> Result<Self> {
        let text = Rules::parse(text, dialect).map_err(|fault| {
            let place = format!("{noun} {name}, line {}", fault.line);
            Failure::new(format!("cannot read {place}: {}", fault.message))
                .remedy("correct its rules: no answer can be given without them")
        })?;
        Ok(Self::new(noun, name, text))
    }

    fn new(noun: &'static str, name: &str, text: Rules) -> Self {
        Self {
            id: None,
            noun,
            name: name.to_owned(),
            datacenters: Vec::new(),
            text,
        }
    }

    fn identity(noun: &'static str, name: &str, writes: &[Scope], reads: &[Resource]) -> Self {
        let writes = writes.iter().map(|scope| Rule::new(*scope, Level::Write));
        let reads = reads
            .iter()
            .map(|it| Rule::new(Scope::all_of(*it), Level::Read));
        let text = Rules {
            rules: writes.chain(reads).collect(),
            ignored: Vec::new(),
        };
        Self::new(noun, name, text)
    }

    fn within(mut self, datacenters: Option<&[String]>) -> Arc<Self> {
        self.datacenters = datacenters.unwrap_or_default().to_vec();
        Arc::new(self)
    }
}

fn stored_policy(record: &records::Policy, dialect: Dialect) -> Result<Arc<Policy>> {
    let mut policy = Policy::parse("policy", &record.name, &record.rules, dialect)?;
    policy.id = Some(record.id.clone());
    Ok(policy.within(record.datacenters.as_deref()))
}

fn service_identity(identity: &records::ServiceIdentity) -> Arc<Policy> {
    let name = &identity.service_name;
    let proxy = format!("{name}-sidecar-proxy");
    let writes = [name, &proxy].map(|name| Scope::exact(Resource::Service, name));
    let reads = [Resource::Service, Resource::Node];
    Policy::identity("service identity", name, &writes, &reads)
        .within(identity.datacenters.as_deref())
}

fn node_identity(identity: &records::NodeIdentity) -> Arc<Policy> {
    let name = &identity.node_name;
    let writes = [Scope::exact(Resource::Node, name)];
    Policy::identity("node identity", name, &writes, &[Resource::Service])
        .within(Some(std::slice::from_ref(&identity.datacenter)))
}

/// What tokens and roles refer to.
struct Index<'a> {
    policies: HashMap<&'a str, &'a Arc<Policy>>,
    roles: HashMap<&'a str, &'a records::Role>,
    /// By [`records::Template::label`].
    templates: HashMap<String, Rules>,
    dialect: Dialect,
}

impl<'a> Index<'a> {
    fn new(records: &'a Records, policies: &'a [Arc<Policy>], dialect: Dialect) -> Result<Self> {
        let mut templates = HashMap::new();
        for template in &records.templated_policies {
            let rules = template.rules.as_deref().unwrap_or_default();
            let policy = Policy::parse("template", &template.label(), rules, dialect)?;
            templates.insert(policy.name, policy.text);
        }
        let ids = records.policies.iter().map(|policy| policy.id.as_str());
        Ok(Self {
            policies: ids.zip(policies).collect(),
            roles: records.roles.iter().map(|it| (&*it.id, it)).collect(),
            templates,
            dialect,
        })
    }

    fn token(&self, record: &records::Token) -> Result<Token> {
        let description = record.description.clone().unwrap_or_default();
        let mut token = Token {
            name: token_name(&description, &record.accessor_id).to_owned(),
            accessor_id: record.accessor_id.clone(),
            description,
            is_local: record.local,
            create_index: record.create_index,
            links: Vec::new(),
            unknown: None,
        };
        self.link(&record.grants, None, &mut token);
        // Consul skips a link whose role or policy has been deleted.
        let roles = record.roles.iter().flatten();
        for role in roles.filter_map(|link| target(link, &self.roles, |it| &it.name)) {
            self.link(&role.grants, Some(&role.name), &mut token);
        }
        if let Some(rules) = record.rules.as_deref().filter(|it| !it.is_empty()) {
            let dialect = Dialect {
                is_legacy: true,
                ..self.dialect
            };
            let policy = Policy::parse("legacy token", &token.name, rules, dialect)?.within(None);
            token.links.push(Link { role: None, policy });
        }
        let links = &mut token.links;
        links.sort_by(|a, b| merge_order(&a.policy).cmp(&merge_order(&b.policy)));
        Ok(token)
    }

    fn link(&self, grants: &Grants, role: Option<&str>, token: &mut Token) {
        let linked = grants.policies.iter().flatten();
        let stored = linked.filter_map(|link| target(link, &self.policies, |it| &it.name));
        let mut policies: Vec<_> = stored.map(Arc::clone).collect();
        policies.extend(
            grants
                .service_identities
                .iter()
                .flatten()
                .map(service_identity),
        );
        policies.extend(grants.node_identities.iter().flatten().map(node_identity));
        for template in grants.templated_policies.iter().flatten() {
            let label = template.label();
            match self.templates.get(&label) {
                Some(rules) => {
                    let policy = Policy::new("template", &label, rules.clone());
                    policies.push(policy.within(template.datacenters.as_deref()));
                }
                None => token.unknown = Some(format!("the server did not show template {label}")),
            }
        }
        token.links.extend(policies.into_iter().map(|policy| Link {
            role: role.map(str::to_owned),
            policy,
        }));
    }
}

fn target<'a, T>(
    link: &records::Link,
    by_id: &HashMap<&str, &'a T>,
    name: impl Fn(&T) -> &String,
) -> Option<&'a T> {
    if link.id.is_empty() {
        let mut all = by_id.values().copied();
        return all.find(|it| name(it).eq_ignore_ascii_case(&link.name));
    }
    by_id.get(&*link.id).copied()
}

/// Stored policies by ID, and then the others.
fn merge_order(policy: &Policy) -> (bool, Option<&str>) {
    (policy.id.is_none(), policy.id.as_deref())
}

pub(super) fn token_name<'a>(description: &'a str, accessor_id: &'a str) -> &'a str {
    if description.is_empty() {
        accessor_id
    } else {
        description
    }
}
