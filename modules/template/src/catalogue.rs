//! Finds a filter, test or lookup by its short or full name.

use std::collections::HashMap;
use std::sync::OnceLock;

use gatewright_data::Error;

use super::error::Result;

pub(super) type Table<F> = &'static [(&'static str, F)];

const BUILTIN: &str = "ansible.builtin";

/// Tables of plug-ins, each with the collection that Ansible keeps them in.
pub(super) struct Catalogue<F: 'static> {
    kind: &'static str,
    builtin: &'static [Table<F>],
    collections: &'static [(&'static str, Table<F>)],
    index: OnceLock<HashMap<&'static str, (&'static str, F)>>,
}

impl<F: Copy> Catalogue<F> {
    pub(super) const fn new(
        kind: &'static str,
        builtin: &'static [Table<F>],
        collections: &'static [(&'static str, Table<F>)],
    ) -> Self {
        Self {
            kind,
            builtin,
            collections,
            index: OnceLock::new(),
        }
    }

    /// The plug-in's short name, and the plug-in.
    pub(super) fn find(&self, name: &str) -> Result<(&'static str, F)> {
        self.get(name).ok_or_else(|| {
            let short = name.rsplit('.').next().unwrap_or(name);
            let error = Error::new(format!("there is no {} named `{name}`", self.kind))
                .remedy("docs/templating.md lists the native ones; others need ansible-core, and their collection");
            match self.get(short) {
                Some(_) => error.remedy(format!("did you mean `{short}`?")).into(),
                None => error.suggest(short, self.names()).into(),
            }
        })
    }

    /// The short names, sorted.
    pub(super) fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.index().keys().copied().collect();
        names.sort_unstable();
        names
    }

    fn get(&self, name: &str) -> Option<(&'static str, F)> {
        let (prefix, short) = name.rsplit_once('.').unwrap_or(("", name));
        let (short, (collection, plugin)) = self.index().get_key_value(short)?;
        let is_in_collection = match prefix {
            "" | "ansible.legacy" | BUILTIN => true,
            "ansible.netcommon" => *collection == "ansible.utils",
            _ => prefix == *collection,
        };
        is_in_collection.then_some((*short, *plugin))
    }

    fn index(&self) -> &HashMap<&'static str, (&'static str, F)> {
        self.index.get_or_init(|| {
            let builtin = self.builtin.iter().map(|table| (BUILTIN, *table));
            let mut index = HashMap::new();
            for (collection, table) in builtin.chain(self.collections.iter().copied()) {
                for (name, plugin) in table {
                    index.insert(*name, (collection, *plugin));
                }
            }
            index
        })
    }
}
