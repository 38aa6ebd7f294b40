//! Host patterns: `web:&prod:!web3`, globs, `~regex` and subscripts.

use std::net::Ipv6Addr;

use gatewright_data::Error;
use gatewright_data::regex::{Flags, Regex};
use indexmap::IndexSet;

use super::graph::{Graph, HostId};

#[derive(Debug, Default)]
pub(super) struct Matched {
    pub(super) hosts: IndexSet<HostId>,
    /// The terms that name no host and no group.
    pub(super) unknown: Vec<String>,
}

/// A pattern's terms. A colon separates, except in brackets, in an IPv6 address, in a name that
/// the inventory has, and in a regular expression that commas set apart.
pub(super) fn split(pattern: &str, graph: &Graph) -> Vec<String> {
    let mut terms = Vec::new();
    for piece in pattern.split(',').map(str::trim) {
        let name = piece.trim_start_matches(['!', '&']);
        if name.parse::<Ipv6Addr>().is_ok()
            || graph.find_listed(name).is_some()
            || graph.find_group(name).is_some()
            || name.starts_with('~') && pattern.contains(',')
        {
            terms.push(piece.to_owned());
            continue;
        }
        let mut in_brackets = false;
        let parts = piece.split(|character: char| {
            in_brackets = character == '[' || in_brackets && character != ']';
            !in_brackets && (character == ':' || character.is_whitespace())
        });
        terms.extend(parts.filter(|part| !part.is_empty()).map(str::to_owned));
    }
    // As in Ansible, commas alone stand for every host.
    if terms.is_empty() && pattern.contains(',') {
        terms.push("all".to_owned());
    }
    terms
}

/// Unions apply first, then `&`, then `!`, wherever they are written.
pub(super) fn evaluate(terms: &[String], graph: &Graph) -> Result<Matched, Error> {
    let mut matched = Matched::default();
    let mut unknown = Vec::new();
    let mut hosts_of = |term: &str| -> Result<IndexSet<HostId>, Error> {
        if term.is_empty() {
            return Err(
                Error::new("a host pattern has a `!` or `&` with no name after it")
                    .remedy("write the name right after it, as in `all:!db`"),
            );
        }
        let hosts = term_hosts(term, graph)?;
        unknown.extend(hosts.is_none().then(|| term.to_owned()));
        Ok(hosts.unwrap_or_default())
    };
    let is_filter = |term: &&String| term.starts_with(['!', '&']);
    if !terms.is_empty() && terms.iter().all(|term| is_filter(&term)) {
        matched.hosts = hosts_of("all")?;
    }
    for term in terms.iter().filter(|term| !is_filter(term)) {
        match graph.find_listed(term) {
            Some(host) => matched.hosts.extend([host]),
            None => matched.hosts.extend(hosts_of(term)?),
        }
    }
    for (sign, is_kept) in [('&', true), ('!', false)] {
        for term in terms.iter().filter_map(|term| term.strip_prefix(sign)) {
            let named = hosts_of(term)?;
            matched.hosts.retain(|host| named.contains(host) == is_kept);
        }
    }
    matched.unknown = unknown;
    Ok(matched)
}

/// `None` when the term names no host and no group, not even an empty one.
fn term_hosts(term: &str, graph: &Graph) -> Result<Option<IndexSet<HostId>>, Error> {
    if let Some(regex) = term.strip_prefix('~') {
        let regex = Regex::new(regex, Flags::default())?;
        return hosts_where(|name| regex.matches(name), graph);
    }
    let Some((name, subscript)) = Subscript::split_off(term) else {
        return named_hosts(term, graph);
    };
    let pick = |hosts: IndexSet<HostId>| {
        subscript.pick(&hosts).ok_or_else(|| {
            Error::new(format!("the pattern `{term}` is past the end of `{name}`"))
                .remedy(format!("count from 0: it has {} hosts", hosts.len()))
        })
    };
    named_hosts(name, graph)?.map(pick).transpose()
}

fn named_hosts(name: &str, graph: &Graph) -> Result<Option<IndexSet<HostId>>, Error> {
    if name.contains(['*', '?', '[']) {
        let glob = glob(name)?;
        return hosts_where(|name| Ok(glob.matches(name)), graph);
    }
    let host = || graph.find_listed(name).or_else(|| graph.find_local(name));
    let members = graph.find_group(name).map(|group| graph.members(group));
    Ok(members.or_else(|| Some(IndexSet::from([host()?]))))
}

fn glob(pattern: &str) -> Result<glob::Pattern, Error> {
    // To the crate `**` is about folders; in a host pattern it is `*`.
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|next, previous| *next == '*' && *previous == '*');
    glob::Pattern::new(&String::from_iter(characters)).map_err(|error| {
        Error::new(format!(
            "the host pattern `{pattern}` is invalid: {}",
            error.msg
        ))
        .remedy("close each `[`")
    })
}

fn hosts_where(
    fits: impl Fn(&str) -> Result<bool, Error>,
    graph: &Graph,
) -> Result<Option<IndexSet<HostId>>, Error> {
    let mut hosts: Option<IndexSet<HostId>> = None;
    for group in graph.groups() {
        if fits(&graph.group(group).name)? {
            hosts.get_or_insert_default().extend(graph.members(group));
        }
    }
    for host in graph.listed() {
        if fits(&graph.host(*host).name)? {
            hosts.get_or_insert_default().insert(*host);
        }
    }
    Ok(hosts)
}

enum Subscript {
    One(isize),
    /// Both ends are included.
    Slice(usize, usize),
}

impl Subscript {
    fn split_off(term: &str) -> Option<(&str, Self)> {
        let (name, inside) = term.strip_suffix(']')?.rsplit_once('[')?;
        let subscript = match inside.parse() {
            Ok(index) => Self::One(index),
            Err(_) => match inside.split_once([':', '-'])? {
                (first, "") => Self::Slice(first.parse().ok()?, usize::MAX),
                ("", last) => Self::Slice(0, last.parse().ok()?),
                (first, last) => Self::Slice(first.parse().ok()?, last.parse().ok()?),
            },
        };
        (!name.is_empty()).then_some((name, subscript))
    }

    fn pick(&self, hosts: &IndexSet<HostId>) -> Option<IndexSet<HostId>> {
        match *self {
            _ if hosts.is_empty() => Some(IndexSet::new()),
            Self::One(index) => {
                let from_end = || hosts.len().checked_add_signed(index);
                let index = usize::try_from(index).ok().or_else(from_end)?;
                Some(IndexSet::from([*hosts.get_index(index)?]))
            }
            Self::Slice(first, last) => {
                let slice = hosts.iter().take(last.saturating_add(1)).skip(first);
                Some(slice.copied().collect())
            }
        }
    }
}
