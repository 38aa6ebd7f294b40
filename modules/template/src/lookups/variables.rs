//! Variables by computed name, and hosts by pattern.

use gatewright_data::regex::Flags;

use super::Lookup;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::Result;
use crate::term::Term;
use crate::{filters, limits};

pub(super) const LOOKUPS: Table<Lookup> = &[
    ("vars", vars),
    ("varnames", names),
    ("inventory_hostnames", host_names),
];

fn vars(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let default = options.named("default").filter(|it| !it.is_null());
    // Ansible takes this for an option, and not for a variable to look up.
    if terms.is_empty() {
        options.named("name");
    }
    let variable = |name: &Term| {
        let found = options.scope.resolve(&name.string()?);
        match &default {
            Some(default) if !found.is_defined()? => Ok(default.clone()),
            _ => found.checked().cloned(),
        }
    };
    terms.iter().map(variable).collect()
}

fn names(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let (scope, mut found) = (options.scope, Vec::new());
    for pattern in terms {
        let regex = scope.templar.regex(&pattern.string()?, Flags::default())?;
        for name in scope.names() {
            found.extend(regex.search(&name)?.then(|| name.into()));
        }
    }
    Ok(found)
}

fn host_names(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let patterns = filters::flattened(&terms.into(), usize::MAX, true)?;
    let patterns: Vec<_> = patterns.iter().map(Term::string).collect::<Result<_>>()?;
    let hosts = options
        .scope
        .variables
        .hosts_matching(&patterns.join(","))?;
    limits::make_items(hosts.len())?;
    Ok(hosts.into_iter().map(Term::from).collect())
}
