//! `consul_audit`: what is wrong with a cluster's ACLs.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::audit::{self, Cell, Matrix, Options, Tone};
use gatewright_api::snapshot::Snapshot;
use gatewright_api::{About, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cluster::Cluster;
use super::read::NOT_BOOTSTRAPPED;
use super::records::Surroundings;
use super::rights::Rights;
use super::rule::{Level, Resource};
use super::{Source, checks};
use crate::acl::{ANONYMOUS, is_built_in};

/// Finds tokens with full power, writes that need no token, rule text that Consul ignores, and
/// objects that nothing uses. It needs `acl = "read"`, and `node` read to check the agents. In a
/// check run it sees what earlier tasks would have changed.
///
/// `management-token` (high): a token has `acl = "write"`, by any route. The oldest holder of
/// `global-management` is low, as a cluster needs one.
///
/// `anonymous-write` (high): a rule lets a caller with no token write.
///
/// `default-allow` (high): the agent's `default_policy` is `allow`.
///
/// `bootstrap-unclaimed` (high): no token has been made yet. This check needs no token, and
/// does not use the bootstrap up.
///
/// `ignored-rule` (medium; high if a deny is lost): Consul accepts some text of a policy and does
/// not honour it. That is an unknown block or attribute, a capitalised `"Deny"`, a block with no
/// name, an attribute that is set twice, or JSON after a missing comma.
///
/// `agent-not-registered` (medium): a live agent has not written its node to the catalog. It covers
/// the nodes that your token may read.
///
/// `unused-policy` (low): no token, role or binding rule links the policy.
///
/// `empty-token` (low): a token holds no policy or identity, directly or through a role.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Audit {
    #[serde(flatten)]
    options: Options,
    #[serde(flatten)]
    source: Source,
}

impl Module for Audit {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_audit",
        summary: "Find what is wrong with a cluster's ACLs",
        examples: "- gatewright.cloud.consul_audit:
    fail_on: high
    waivers: consul-waivers.yml
",
        command_examples: "gatewright consul audit --fail-on high
gatewright consul audit --snapshot acls.json --html audit.html --sarif audit.sarif",
        returns: audit::RETURNS,
        ..crate::modules::READING
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let snapshot = args.source.snapshot(context).await?;
        let (audit, cluster) = examine(&snapshot)?;
        args.options
            .report(audit, || matrix(cluster.as_ref()), context)
    }
}

/// There is no cluster before the bootstrap, as no ACL object can be read.
pub(super) fn examine(snapshot: &Snapshot) -> Result<(audit::Audit<'_>, Option<Cluster>)> {
    let surroundings: Surroundings = snapshot.parse()?;
    let mut audit = audit::Audit {
        snapshot,
        checks: &checks::ALL,
        findings: Vec::new(),
        unknown: Vec::new(),
    };
    if let Some(agent) = surroundings.agent.first()
        && snapshot
            .unreadable
            .get("tokens")
            .is_some_and(|it| it == NOT_BOOTSTRAPPED)
    {
        audit
            .findings
            .push(checks::bootstrap_unclaimed(&agent.datacenter));
        if agent.default_policy.as_deref() == Some("allow") {
            audit
                .findings
                .push(checks::default_allow(&agent.datacenter));
        }
        return Ok((audit, None));
    }
    let cluster = Cluster::of(snapshot)?;
    audit.findings = checks::findings(&cluster, &surroundings);
    if let Some(reason) = snapshot.unreadable.get("nodes") {
        audit
            .unknown
            .push(format!("whether the agents are registered: {reason}"));
    }
    if cluster.allows_by_default.is_none() {
        audit
            .unknown
            .push("the default policy: the token may not read the agent".into());
    }
    for token in &cluster.tokens {
        let reason = token.unknown.as_ref();
        audit
            .unknown
            .extend(reason.map(|it| format!("token {}: {it}", token.name)));
    }
    Ok((audit, Some(cluster)))
}

/// Each token's merged rules in the agent's datacenter. A cell also shows the rules that lost.
fn matrix(cluster: Option<&Cluster>) -> Matrix {
    let mut matrix = Matrix::new("Who can do what", "token", "resource");
    let Some(cluster) = cluster else {
        return matrix;
    };
    // Each service's rule implies one for its intentions, which doubles the columns.
    let mut policies = cluster
        .policies
        .iter()
        .filter(|it| !is_built_in(it.id.as_deref().unwrap_or_default()));
    let with_intentions =
        policies.any(|it| it.text.rules.iter().any(|rule| rule.intentions.is_some()));
    let mut scopes = BTreeSet::new();
    for token in &cluster.tokens {
        let mut written: BTreeMap<_, Vec<String>> = BTreeMap::new();
        let rules = token.written_rules();
        for rule in rules.filter(|rule| rule.link.holds_in(&cluster.datacenter)) {
            written
                .entry(rule.scope)
                .or_default()
                .push(rule.to_string());
        }
        for (scope, rule) in Rights::of(token, &cluster.datacenter, |_| true).merged {
            let level = rule.setting.level;
            if scope.resource == Resource::Intention && !with_intentions {
                continue;
            }
            let is_sensitive = scope.resource == Resource::Acl || token.accessor_id == ANONYMOUS;
            let tone = match level {
                Level::Write if is_sensitive => Tone::Alert,
                Level::Deny => Tone::Denied,
                _ => Tone::Plain,
            };
            let rules = written
                .remove(&scope)
                .unwrap_or_else(|| vec![rule.to_string()]);
            scopes.insert(scope);
            let label = level.word().to_owned();
            matrix.add(&token.name, &scope.to_string(), Cell { label, tone, rules });
        }
    }
    for scope in &scopes {
        if let Some(wider) = scope.and_wider().skip(1).find(|it| scopes.contains(it)) {
            matrix.fall_back(&scope.to_string(), &wider.to_string());
        }
    }
    matrix
}
