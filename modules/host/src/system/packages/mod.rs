//! Packages, and where they come from.

mod apt;
mod deb822_repository;
mod dnf;
mod facts;
mod package;
mod pip;

use gatewright_api::{Entry, Result};

use crate::step::plain_name;

pub(super) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<apt::Apt>(),
        Entry::of::<apt::AptKey>(),
        Entry::of::<apt::AptRepository>(),
        Entry::of::<deb822_repository::Deb822Repository>(),
        Entry::of::<dnf::Dnf>(),
        Entry::of::<dnf::YumRepository>(),
        Entry::of::<facts::PackageFacts>(),
        Entry::of::<package::Package>(),
        Entry::of::<pip::Pip>(),
    ]
}

/// The packages that `name` lists, also where one entry holds several with commas between.
fn names(listed: &[String]) -> Result<Vec<&str>> {
    let names = listed.iter().flat_map(|entry| entry.split(','));
    let names = names.map(str::trim).filter(|name| !name.is_empty());
    names
        .map(|name| plain_name(name, "name").map(|()| name))
        .collect()
}

/// Whether `text` is `pattern`, or matches it as a glob.
fn matches(pattern: &str, text: &str) -> bool {
    pattern == text
        || pattern.contains(['*', '?', '['])
            && glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(text))
}
