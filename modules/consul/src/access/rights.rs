//! One token's rules, merged as Consul merges them, and the answers that follow.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::cluster::{Cluster, Link, Token};
use super::rule::{Level, Resource, Scope, Setting};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Action {
    Read,
    List,
    Write,
    WritePrefix,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Question<'a> {
    pub(super) action: Action,
    pub(super) resource: Resource,
    /// Empty for a resource without names.
    pub(super) name: &'a str,
}

/// A rule, and the link by which a token holds it.
#[derive(Clone, Copy)]
pub(super) struct HeldRule<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) setting: Setting,
    pub(super) link: &'a Link,
}

#[derive(Default)]
pub(super) struct Rights<'a> {
    pub(super) merged: BTreeMap<Scope<'a>, HeldRule<'a>>,
}

pub(super) struct Answer {
    /// `None` if it cannot be known.
    pub(super) is_allowed: Option<bool>,
    /// The rule that decides, or why none does.
    pub(super) via: String,
}

impl fmt::Display for HeldRule<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (route, level) = (self.link.route(), self.setting.level.word());
        write!(out, "{route}: {} {level}", self.scope)
    }
}

impl fmt::Display for Question<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            Action::WritePrefix => "write-prefix",
            _ => self.level().word(),
        };
        write!(out, "{action} {}", self.resource.word())?;
        if self.resource.has_names() {
            write!(out, " {:?}", self.name)?;
        }
        Ok(())
    }
}

impl Question<'_> {
    fn level(&self) -> Level {
        match self.action {
            Action::Read => Level::Read,
            Action::List => Level::List,
            Action::Write | Action::WritePrefix => Level::Write,
        }
    }

    /// The names that it is about, if it is about many.
    fn range(&self) -> Option<Scope<'_>> {
        match (self.action, self.resource, self.name) {
            (Action::WritePrefix, ..) => Some(Scope::prefix(self.resource, self.name)),
            (_, Resource::Intention, "*") => Some(Scope::all_of(self.resource)),
            _ => None,
        }
    }

    /// Whether a written rule can bear on the answer.
    pub(super) fn concerns(&self, mut scope: Scope) -> bool {
        match (self.resource, scope.resource) {
            (Resource::Mesh | Resource::Peering, Resource::Operator) => return true,
            (Resource::Intention, Resource::Service) => scope.resource = Resource::Intention,
            (asked, written) if asked != written => return false,
            _ => {}
        }
        scope.covers(Scope::exact(self.resource, self.name))
            || self.range().is_some_and(|range| range.covers(scope))
    }
}

impl<'a> Rights<'a> {
    /// Merges the token's rules that hold in the datacenter and are `wanted`.
    pub(super) fn of(token: &'a Token, datacenter: &str, wanted: impl Fn(Scope) -> bool) -> Self {
        let mut rights = Self::default();
        // A service's `intentions` merges by itself. Leaving it out is a value, which ties with a
        // capitalised one.
        let mut intentions: BTreeMap<Scope, Option<(Setting, &Link)>> = BTreeMap::new();
        for link in token.links.iter().filter(|it| it.holds_in(datacenter)) {
            let rules = link.policy.text.rules.iter();
            for rule in rules.filter(|rule| wanted(rule.scope())) {
                let (scope, setting) = (rule.scope(), rule.policy);
                let earlier = rights.merged.get(&scope);
                if earlier.is_none_or(|earlier| setting.wins_over(earlier.setting)) {
                    rights.insert(scope, setting, link);
                }
                if scope.resource == Resource::Service {
                    let written = rule.intentions.map(|setting| (setting, link));
                    let kept = intentions.entry(scope).or_insert(written);
                    let wins = |later: Setting| match kept {
                        Some((earlier, _)) => later.wins_over(*earlier),
                        None => later.is_lower_case,
                    };
                    if rule.intentions.is_some_and(wins) {
                        *kept = written;
                    }
                }
            }
        }
        for (scope, written) in intentions {
            let implied = || rights.merged.get(&scope).map(implied_intentions);
            if let Some((setting, link)) = written.or_else(implied) {
                let resource = Resource::Intention;
                rights.insert(Scope { resource, ..scope }, setting, link);
            }
        }
        rights
    }

    fn insert(&mut self, scope: Scope<'a>, setting: Setting, link: &'a Link) {
        let held = HeldRule {
            scope,
            setting,
            link,
        };
        self.merged.insert(scope, held);
    }

    /// The most specific rule that covers all of `scope`. No other counts.
    pub(super) fn lookup(&self, scope: Scope<'a>) -> Option<HeldRule<'a>> {
        let found = scope.and_wider().find_map(|it| self.merged.get(&it));
        found.copied().or_else(|| match scope.resource {
            Resource::Mesh | Resource::Peering => self.lookup(Scope::all_of(Resource::Operator)),
            _ => None,
        })
    }

    /// The rule that decides, or `None` if the default policy does.
    pub(super) fn deciding_rule(&self, question: &'a Question) -> Option<HeldRule<'a>> {
        let Some(range) = question.range() else {
            return self.lookup(Scope::exact(question.resource, question.name));
        };
        // Of many names, reading needs one to be readable, and writing needs all to be writable.
        let settles = |held: &HeldRule| {
            held.setting.level.permits(question.level()) == (question.action == Action::Read)
        };
        let within = self.merged.values().filter(|it| range.covers(it.scope));
        let whole = self.lookup(range);
        let mut rules = whole.into_iter().chain(within.copied());
        rules.find(settles).or(whole)
    }
}

/// What a service's rule gives when it has no `intentions`.
fn implied_intentions<'a>(service: &HeldRule<'a>) -> (Setting, &'a Link) {
    let mut setting = service.setting;
    setting.level = if setting.is_lower_case && setting.level != Level::Deny {
        Level::Read
    } else {
        Level::Deny
    };
    (setting, service.link)
}

impl Token {
    /// Every rule of its policies, before the merge.
    pub(super) fn written_rules(&self) -> impl Iterator<Item = HeldRule<'_>> {
        self.links.iter().flat_map(|link| {
            link.policy.text.rules.iter().map(move |rule| HeldRule {
                scope: rule.scope(),
                setting: rule.policy,
                link,
            })
        })
    }
}

impl Cluster {
    pub(super) fn answer(&self, token: &Token, question: &Question, datacenter: &str) -> Answer {
        let answer = |is_allowed, via: String| Answer { is_allowed, via };
        if token.is_local && datacenter != self.datacenter {
            return answer(Some(false), format!("it is local to {}", self.datacenter));
        }
        if let Some(reason) = &token.unknown {
            return answer(None, reason.clone());
        }
        let rights = Rights::of(token, datacenter, |scope| question.concerns(scope));
        if let Some(rule) = rights.deciding_rule(question) {
            let is_allowed = rule.setting.level.permits(question.level());
            return answer(Some(is_allowed), rule.to_string());
        }
        let is_allowed = self.default_for(question.resource);
        let via = match is_allowed {
            Some(true) => "no rule, and the default policy is allow",
            Some(false) => "no rule allows it",
            None => "no rule, and the agent did not show its default policy",
        };
        answer(is_allowed, via.to_owned())
    }

    /// The token's written rules that cover the question, whether or not they decide it.
    pub(super) fn relevant_rules(
        &self,
        token: &Token,
        question: &Question,
        datacenter: &str,
    ) -> Vec<String> {
        let relevant = token
            .written_rules()
            .filter(|it| question.concerns(it.scope));
        let describe = |rule: HeldRule| {
            if rule.link.holds_in(datacenter) {
                rule.to_string()
            } else {
                format!("{rule}, which does not hold in {datacenter}")
            }
        };
        relevant.map(describe).collect()
    }

    /// The rule by which a token can give itself any right: `acl = "write"`.
    pub(super) fn management_rule(&self, token: &Token, datacenter: &str) -> Option<String> {
        let acl = Scope::all_of(Resource::Acl);
        let rule = Rights::of(token, datacenter, |scope| scope == acl).lookup(acl)?;
        let is_valid = !token.is_local || datacenter == self.datacenter;
        (is_valid && rule.setting.level == Level::Write).then(|| rule.to_string())
    }

    /// Whether a token with no rule for it has full access to a resource.
    pub(super) fn default_for(&self, resource: Resource) -> Option<bool> {
        match resource {
            Resource::Acl => Some(false),
            _ => self.allows_by_default,
        }
    }
}
