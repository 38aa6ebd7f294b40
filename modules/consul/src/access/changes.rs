//! The access that is granted and revoked between two states. It compares what each token may do,
//! not its rules: a rule that another covers grants nothing, and a removed deny grants.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::Result;
use gatewright_api::snapshot::{AccessChange, Effect, Snapshot};

use super::cluster::{Cluster, Token};
use super::rights::{HeldRule, Rights};
use super::rule::{Level, Resource, Scope};

/// Stands for every datacenter that no policy of the token names.
const ELSEWHERE: &str = "other datacenters";

/// The changes, and the reasons why some could not be worked out.
pub(crate) fn between(
    before: &Snapshot,
    after: &Snapshot,
) -> Result<(Vec<AccessChange>, Vec<String>)> {
    let clusters = [Cluster::of(before)?, Cluster::of(after)?];
    let mut tokens: BTreeMap<&str, [Option<&Token>; 2]> = BTreeMap::new();
    for (side, cluster) in clusters.iter().enumerate() {
        for token in &cluster.tokens {
            tokens.entry(&token.accessor_id).or_default()[side] = Some(token);
        }
    }
    let (mut changes, mut unknown) = (Vec::new(), Vec::new());
    if clusters.iter().any(|it| it.allows_by_default.is_none()) {
        unknown.push("the agent did not show its default policy, which is taken as deny".into());
    }
    for pair in tokens.into_values() {
        let mut versions = pair.iter().flatten();
        match versions.find_map(|token| token.unknown.as_ref().zip(Some(&token.name))) {
            Some((reason, name)) => unknown.push(format!("token {name}: {reason}")),
            None => changes.extend(token_changes(clusters.each_ref(), pair)),
        }
    }
    changes.sort();
    Ok((changes, unknown))
}

/// A line for each right of each token.
pub(super) fn all_rights(snapshot: &Snapshot) -> Result<Vec<String>> {
    let cluster = Cluster::of(snapshot)?;
    let tokens = cluster.tokens.iter();
    let rights = tokens.flat_map(|token| token_changes([&cluster; 2], [None, Some(token)]));
    Ok(rights
        .map(|it| format!("{} {}", it.subject, it.access))
        .collect())
}

/// A change that does not hold in every datacenter says where it does.
fn token_changes(clusters: [&Cluster; 2], pair: [Option<&Token>; 2]) -> Vec<AccessChange> {
    let versions = || pair.into_iter().flatten();
    let mut datacenters = BTreeSet::from([clusters[1].datacenter.as_str()]);
    if versions().any(|token| !token.is_local) {
        datacenters.extend(versions().flat_map(Token::named_datacenters));
        datacenters.insert(ELSEWHERE);
    }
    let subject = versions().next_back().map_or("", |token| &token.name);
    let mut places: BTreeMap<AccessChange, Vec<&str>> = BTreeMap::new();
    for datacenter in &datacenters {
        let [before, after] = [0, 1].map(|at| Side::new(clusters[at], pair[at], datacenter));
        for change in compare(&before, &after, subject) {
            places.entry(change).or_default().push(datacenter);
        }
    }
    let qualify = |(mut change, places): (AccessChange, Vec<&str>)| {
        if places.len() < datacenters.len() {
            change.access = format!("{} in {}", change.access, places.join(", "));
        }
        change
    };
    places.into_iter().map(qualify).collect()
}

/// One token in one state and one datacenter.
struct Side<'a> {
    cluster: &'a Cluster,
    /// `None` if the token does not exist.
    rights: Option<Rights<'a>>,
}

impl<'a> Side<'a> {
    fn new(cluster: &'a Cluster, token: Option<&'a Token>, datacenter: &str) -> Self {
        let rights = token.map(|token| Rights::of(token, datacenter, |_| true));
        Self { cluster, rights }
    }

    fn scopes(&self) -> impl Iterator<Item = Scope<'a>> {
        self.rights.iter().flat_map(|it| it.merged.keys().copied())
    }

    fn rule(&self, scope: Scope<'a>) -> Option<HeldRule<'a>> {
        self.rights.as_ref()?.lookup(scope)
    }

    /// The most that the token may do to the names in `scope` that have no rule of their own.
    fn level(&self, scope: Scope<'a>) -> Option<Level> {
        let by_default = self.cluster.default_for(scope.resource) == Some(true);
        let level = self
            .rights
            .as_ref()?
            .lookup(scope)
            .map(|it| it.setting.level);
        level
            .or(by_default.then_some(Level::Write))
            .filter(|level| *level != Level::Deny)
    }

    fn has(&self, rule: &HeldRule<'a>) -> bool {
        let own = self
            .rights
            .as_ref()
            .and_then(|it| it.merged.get(&rule.scope));
        own.is_some_and(|own| own.setting == rule.setting)
    }
}

/// The scopes of both sides' rules cut all names into parts within which the answers are the same.
fn compare<'a>(before: &Side<'a>, after: &Side<'a>, token: &str) -> Vec<AccessChange> {
    let follows_operator = |it: &Resource| matches!(it, Resource::Mesh | Resource::Peering);
    let resources = Resource::ALL.into_iter().filter(|it| !follows_operator(it));
    let mut scopes: BTreeSet<_> = resources.map(Scope::all_of).collect();
    scopes.extend(before.scopes().chain(after.scopes()));

    let levels = |scope| (before.level(scope), after.level(scope));
    // Each changed part, with the parts within it that do not change with it.
    let mut changed: BTreeMap<Scope, Vec<String>> = BTreeMap::new();
    let mut outermost: BTreeMap<Scope, Scope> = BTreeMap::new();
    // Shorter names first, and a prefix before the exact name, so that a part follows its parent.
    let mut ordered: Vec<_> = scopes.into_iter().collect();
    ordered.sort_by_key(|scope| (scope.name.len(), !scope.is_prefix));
    for scope in ordered {
        let parent = scope.and_wider().find_map(|it| outermost.get(&it).copied());
        if let Some(parent) = parent.filter(|parent| levels(*parent) == levels(scope)) {
            outermost.insert(scope, parent);
            continue;
        }
        outermost.insert(scope, scope);
        if let Some(exceptions) = parent.and_then(|parent| changed.get_mut(&parent)) {
            exceptions.push(scope.to_string());
        }
        let (old, new) = levels(scope);
        if old != new {
            changed.insert(scope, Vec::new());
        }
    }
    let describe = |(scope, exceptions): (Scope<'a>, Vec<String>)| {
        let (old, new) = levels(scope);
        let mut access = format!("{} {scope}", old.max(new).map_or("", Level::word));
        if !exceptions.is_empty() {
            access = format!("{access} except {}", exceptions.join(", "));
        }
        let cause = cause(before, after, scope);
        let (effect, detail) = match new {
            _ if new > old => (Effect::Grants, cause),
            Some(kept) => (Effect::Revokes, format!("{cause}; keeps {}", kept.word())),
            None => (Effect::Revokes, cause),
        };
        AccessChange {
            effect,
            subject: format!("token {token}"),
            access,
            detail,
        }
    };
    changed.into_iter().map(describe).collect()
}

fn cause<'a>(before: &Side<'a>, after: &Side<'a>, scope: Scope<'a>) -> String {
    match (before.rule(scope), after.rule(scope)) {
        _ if after.rights.is_none() => "the token is gone".to_owned(),
        (_, Some(new)) if !before.has(&new) => format!("by {}", new.link.route()),
        (Some(old), _) => format!("no longer has {old}"),
        _ => "by the default policy".to_owned(),
    }
}
