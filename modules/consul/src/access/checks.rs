//! What the audit finds.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use gatewright_api::audit::{Check, Finding, Severity};

use super::cluster::{Cluster, Token, token_name};
use super::records::{BindingRule, Surroundings};
use super::rights::{Question, Rights};
use super::rule::{Level, Resource};
use crate::acl::{ANONYMOUS, GLOBAL_MANAGEMENT, is_built_in};

const MANAGEMENT_TOKEN: Check = Check {
    name: "management-token",
    summary: "A token that can read every secret and make any token",
};
const ANONYMOUS_WRITE: Check = Check {
    name: "anonymous-write",
    summary: "A caller with no token can write",
};
const DEFAULT_ALLOW: Check = Check {
    name: "default-allow",
    summary: "Whatever no rule covers is allowed",
};
const BOOTSTRAP_UNCLAIMED: Check = Check {
    name: "bootstrap-unclaimed",
    summary: "Nobody has asked for the first management token",
};
const IGNORED_RULE: Check = Check {
    name: "ignored-rule",
    summary: "Rule text that Consul accepts and does not honour",
};
const UNUSED_POLICY: Check = Check {
    name: "unused-policy",
    summary: "A policy that nothing links",
};
const EMPTY_TOKEN: Check = Check {
    name: "empty-token",
    summary: "A token that holds no policy or identity",
};
const AGENT_NOT_REGISTERED: Check = Check {
    name: "agent-not-registered",
    summary: "An agent that cannot update its own node in the catalog",
};

pub(super) const ALL: [Check; 8] = [
    MANAGEMENT_TOKEN,
    ANONYMOUS_WRITE,
    DEFAULT_ALLOW,
    BOOTSTRAP_UNCLAIMED,
    IGNORED_RULE,
    UNUSED_POLICY,
    EMPTY_TOKEN,
    AGENT_NOT_REGISTERED,
];

pub(super) fn bootstrap_unclaimed(datacenter: &str) -> Finding {
    BOOTSTRAP_UNCLAIMED.finding(
        Severity::High,
        datacenter,
        "no token has been made: unless the servers' configuration names a management token, \
         anybody who reaches an agent can take the first",
        "run `gatewright consul acl-bootstrap`, or audit with the configured token",
    )
}

pub(super) fn default_allow(datacenter: &str) -> Finding {
    DEFAULT_ALLOW.finding(
        Severity::High,
        datacenter,
        "the agent allows whatever no rule covers, even with no token",
        "give every client a token, then set `acl.default_policy` to deny",
    )
}

pub(super) fn findings(cluster: &Cluster, surroundings: &Surroundings) -> Vec<Finding> {
    let mut findings = management_tokens(cluster);
    findings.extend(anonymous_write(cluster));
    findings.extend(ignored_rules(cluster));
    findings.extend(unused_policies(cluster, &surroundings.binding_rules));
    if cluster.allows_by_default == Some(true) {
        findings.push(default_allow(&cluster.datacenter));
    }
    for token in &cluster.tokens {
        if token.links.is_empty() && token.unknown.is_none() && token.accessor_id != ANONYMOUS {
            let message = "it holds no policy or identity, directly or through a role";
            let remedy = "link a policy, or remove the token";
            findings.push(about(token, &EMPTY_TOKEN, Severity::Low, message, remedy));
        }
    }
    // The servers list every member in the catalog, but only the agent itself adds its addresses.
    let nodes = surroundings.nodes.iter();
    for node in nodes.filter(|node| node.tagged_addresses.is_none()) {
        findings.push(AGENT_NOT_REGISTERED.finding(
            Severity::Medium,
            &node.node,
            "the agent has not written its node to the catalog",
            "give it an `agent` token that may write its node, with `consul_agent_token`",
        ));
    }
    findings
}

fn about(token: &Token, check: &Check, severity: Severity, message: &str, remedy: &str) -> Finding {
    let name = token_name(&token.description, &token.accessor_id);
    let finding = check.finding(severity, name, message, remedy);
    finding.with_id(&token.accessor_id)
}

/// The agent's datacenter, and each other one in which the token has rules of its own.
fn datacenters<'a>(token: &'a Token, cluster: &'a Cluster) -> BTreeSet<&'a str> {
    let named = token.named_datacenters();
    named.chain([cluster.datacenter.as_str()]).collect()
}

fn management_tokens(cluster: &Cluster) -> Vec<Finding> {
    let with_rule = |token| {
        let mut datacenters = datacenters(token, cluster).into_iter();
        Some((
            token,
            datacenters.find_map(|it| cluster.management_rule(token, it))?,
        ))
    };
    let found: Vec<(&Token, String)> = cluster.tokens.iter().filter_map(with_rule).collect();
    // A cluster needs one, so the oldest that plainly is one has a low severity.
    let is_plain = |token: &&Token| {
        let mut ids = token.links.iter().map(|link| link.policy.id.as_deref());
        token.accessor_id != ANONYMOUS && ids.any(|id| id == Some(GLOBAL_MANAGEMENT))
    };
    let plain = found.iter().map(|(token, _)| *token).filter(is_plain);
    let first = plain.min_by_key(|token| token.create_index);
    let finding = |(token, rule): &(&Token, String)| {
        let (severity, remedy) = if first.is_some_and(|first| std::ptr::eq(first, *token)) {
            (Severity::Low, "keep its secret out of daily use")
        } else {
            (Severity::High, "give it only the rules that it needs")
        };
        let message = format!("it can grant itself anything, by {rule}");
        about(token, &MANAGEMENT_TOKEN, severity, &message, remedy)
    };
    found.iter().map(finding).collect()
}

fn anonymous_write(cluster: &Cluster) -> Vec<Finding> {
    let Some(token) = cluster.tokens.iter().find(|it| it.accessor_id == ANONYMOUS) else {
        return Vec::new();
    };
    let mut messages = BTreeSet::new();
    for datacenter in datacenters(token, cluster) {
        let rules = Rights::of(token, datacenter, |_| true).merged.into_values();
        let writes = rules.filter(|rule| rule.setting.level == Level::Write);
        messages.extend(writes.map(|rule| format!("a caller with no token can write, by {rule}")));
    }
    let remedy = "move the rule to a token of its own";
    let finding =
        |message: &String| about(token, &ANONYMOUS_WRITE, Severity::High, message, remedy);
    messages.iter().map(finding).collect()
}

fn ignored_rules(cluster: &Cluster) -> Vec<Finding> {
    let mut findings = Vec::new();
    for policy in &cluster.policies {
        let Some(id) = policy.id.as_deref().filter(|id| !is_built_in(id)) else {
            continue;
        };
        for ignored in &policy.text.ignored {
            let (severity, loss) = if ignored.denies {
                (Severity::High, ", so a deny can be lost")
            } else {
                (Severity::Medium, "")
            };
            let message = format!("line {}: {}{loss}", ignored.line, ignored.message);
            let finding = IGNORED_RULE.finding(severity, &policy.name, message, &ignored.remedy);
            findings.push(finding.with_id(id));
        }
    }
    findings
}

fn unused_policies(cluster: &Cluster, binding_rules: &[BindingRule]) -> Vec<Finding> {
    let links = cluster.tokens.iter().flat_map(|token| &token.links);
    let mut used: HashSet<_> = links.filter_map(|link| link.policy.id.as_ref()).collect();
    used.extend(&cluster.policies_of_roles);
    // A login may fill in any text for `${...}`.
    let may_bind = |rule: &BindingRule, name: &str| {
        let start = rule.bind_name.split_once("${").map(|(start, _)| start);
        rule.bind_type == "policy"
            && start.map_or(rule.bind_name == name, |it| name.starts_with(it))
    };
    let mut findings = Vec::new();
    for policy in &cluster.policies {
        if let Some(id) = &policy.id
            && !is_built_in(id)
            && !used.contains(id)
            && !binding_rules
                .iter()
                .any(|rule| may_bind(rule, &policy.name))
        {
            let message = format!(
                "no token, role or binding rule in {} links it",
                cluster.datacenter
            );
            let finding = UNUSED_POLICY.finding(Severity::Low, &policy.name, message, "remove it");
            findings.push(finding.with_id(id));
        }
    }
    findings
}

/// When a token merges two rules for one service, Consul writes the result into its cached copy of
/// the first rule's policy, and other holders of that policy may get it until the cache drops it.
pub(super) fn shared_rule_warnings(
    cluster: &Cluster,
    question: &Question,
    datacenter: &str,
) -> Vec<String> {
    if !matches!(question.resource, Resource::Service | Resource::Intention) {
        return Vec::new();
    }
    // For each first rule, the levels that it ends up with in the tokens that hold it.
    let mut results: BTreeMap<_, BTreeSet<Level>> = BTreeMap::new();
    for token in &cluster.tokens {
        let rights = Rights::of(token, datacenter, |scope| question.concerns(scope));
        let Some(decided) = rights.deciding_rule(question) else {
            continue;
        };
        let mut scope = decided.scope;
        scope.resource = Resource::Service;
        let mut written = token.written_rules();
        let first = written.find(|it| it.scope == scope && it.link.holds_in(datacenter));
        if let Some(first) = first.filter(|first| first.link.policy.id.is_some()) {
            let key = (&first.link.policy.name, first.scope);
            results
                .entry(key)
                .or_default()
                .insert(decided.setting.level);
        }
    }
    results.retain(|_, levels| levels.len() > 1);
    let warning = |(policy, scope)| {
        format!(
            "some holders of policy {policy} have a second rule for {scope}. A fault in Consul's \
             cache can apply that rule to the other holders too: keep the rule in one policy"
        )
    };
    results.into_keys().map(warning).collect()
}
