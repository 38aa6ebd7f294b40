//! Under `--shard`, the variables that only another shard knows. To read one stops the run,
//! where a default or an older value would silently give another result than a whole run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use gatewright_data::{Error, Map};

use super::host::OF_HOST;
use super::store::Learned;
use super::{Level, Owner, Store};
use crate::inventory::HostId;

/// A task that another shard runs, as words for a message.
pub(crate) type ForeignTask = Arc<str>;

/// The fact that `setup` always gives. As an unknown fact, it stands for all that `setup` gives.
pub(crate) const GATHERED: &str = "module_setup";

/// No variable has this name, so it is unknown only on a host whose tasks this shard could not read.
const ANY_VARIABLE: &str = "any variable";

#[derive(Default)]
pub(crate) struct Unknown {
    /// By name, the hosts on which a task of another shard may have set a variable.
    variables: HashMap<String, HashMap<HostId, ForeignTask>>,
    /// The hosts whose facts another shard has gathered, with the test for a fact's name.
    gathered: HashMap<HostId, fn(&str) -> bool>,
    /// The facts that a task of another shard may have set or replaced, so that no cache has them.
    /// A name that ends in `_` stands for all that start so.
    facts: HashMap<HostId, BTreeMap<&'static str, ForeignTask>>,
    /// The hosts that may have run tasks which this shard could not read.
    everything: HashSet<HostId>,
    /// The `add_host` or `group_by` with which another shard has changed its groups.
    groups: Option<ForeignTask>,
    /// The same, if it may have changed the hosts of the current play.
    pub(crate) play_hosts: Option<ForeignTask>,
}

impl Unknown {
    pub(crate) fn add_variable(&mut self, name: &str, hosts: &[HostId], cause: &ForeignTask) {
        let causes = self.variables.entry(name.to_owned()).or_default();
        causes.extend(hosts.iter().map(|host| (*host, Arc::clone(cause))));
    }

    pub(crate) fn add_gathered(&mut self, hosts: &[HostId], may_be_fact: fn(&str) -> bool) {
        self.gathered
            .extend(hosts.iter().map(|host| (*host, may_be_fact)));
    }

    pub(crate) fn add_fact(&mut self, name: &'static str, host: HostId, cause: &ForeignTask) {
        let causes = self.facts.entry(host).or_default();
        causes.insert(name, Arc::clone(cause));
    }

    /// This shard has set these facts itself.
    pub(super) fn remove_facts(&mut self, host: HostId, facts: &Map) {
        if let Some(causes) = self.facts.get_mut(&host) {
            causes.retain(|name, _| !facts.contains(name));
        }
    }

    fn may_be_gathered(&self, host: HostId, name: &str) -> bool {
        let test = self.gathered.get(&host);
        test.is_some_and(|may_be_fact| may_be_fact(name))
    }

    fn cause_of(&self, read: &Read<'_>) -> Option<&ForeignTask> {
        let Read { host, name, .. } = *read;
        if let Some(cause) = self.variables.get(name).and_then(|it| it.get(&host)) {
            return Some(cause);
        }
        let covers = |fact: &str| {
            name == fact
                || name == "ansible_facts"
                || (fact.ends_with('_') && name.starts_with(fact))
                || (fact == GATHERED && self.may_be_gathered(host, name))
        };
        let facts = self
            .facts
            .get(&host)
            .filter(|_| read.level <= Some(Level::Facts))?;
        facts
            .iter()
            .find(|(fact, _)| covers(fact))
            .map(|(_, cause)| cause)
    }

    pub(crate) fn add_everything(&mut self, hosts: &[HostId]) {
        self.everything.extend(hosts);
    }

    pub(crate) fn add_groups(&mut self, cause: &ForeignTask) {
        self.groups = Some(Arc::clone(cause));
    }

    pub(crate) fn groups(&self) -> Option<ForeignTask> {
        self.groups.clone()
    }

    /// This shard has set these variables itself.
    pub(super) fn remove<'a>(&mut self, owner: &Owner, names: impl Iterator<Item = &'a str>) {
        let Owner::Listed(host) = owner else {
            return;
        };
        for name in names {
            if let Some(causes) = self.variables.get_mut(name) {
                causes.remove(host);
            }
        }
    }
}

/// One variable that a template reads.
pub(super) struct Read<'a> {
    pub(super) host: HostId,
    pub(super) name: &'a str,
    pub(super) learned: &'a Learned,
    /// Where it is defined, if it is.
    pub(super) level: Option<Level>,
    /// False for a task's own host and its delegate, of which the runner asks many optional names.
    pub(super) is_of_another_host: bool,
}

impl Store {
    /// The names that a host may have in a whole run and lack here.
    pub(super) fn names_set_elsewhere(&self) -> Vec<String> {
        let mut names = self.learned_names();
        names.sort();
        names.extend(["ansible_facts", ANY_VARIABLE].map(String::from));
        names
    }

    /// The error for a read that a whole run might answer differently.
    pub(super) fn unknown_variable(&self, read: &Read<'_>) -> Option<Error> {
        let Read { host, name, .. } = *read;
        let inventory = self.inventory();
        let unknown = self.unknown();
        if let Some(cause) = unknown.cause_of(read) {
            return Some(needs(
                &format!("`{name}` of {}", inventory.name(host)),
                cause,
            ));
        }
        if !read.is_of_another_host || read.learned.has(name) {
            return None;
        }
        if read.level.is_none() && unknown.may_be_gathered(host, name) {
            // A fact that the cache lacks is one that the host lacks.
            return (!read.learned.has(GATHERED)).then(|| {
                let owner = inventory.name(host);
                Error::new(format!(
                    "this shard needs `{name}` of {owner}, whose facts another shard gathers"
                ))
                .remedy("gather them into a fact cache first, or run this playbook without --shard")
            });
        }
        // What has been set on this shard's hosts is likely set on the others too.
        let is_set_by_tasks = name != "ansible_facts" && self.is_learned(name);
        let is_missing = read.level.is_none() && !OF_HOST.contains(&name);
        let may_be_set = is_set_by_tasks || (is_missing && unknown.everything.contains(&host));
        let shard = inventory.other_shard(host).filter(|_| may_be_set)?;
        let variable = format!("`{name}` of {}", inventory.name(host));
        Some(needs(&variable, &format!("a task in shard {shard}")))
    }

    /// The same for a variable of the run or the play.
    pub(super) fn unknown_special(&self, name: &str) -> Option<Error> {
        let cause = match name {
            "groups" => self.unknown().groups(),
            "ansible_play_batch"
            | "ansible_play_hosts"
            | "ansible_play_hosts_all"
            | "play_hosts" => self.unknown().play_hosts.clone(),
            _ => None,
        };
        Some(needs(&format!("`{name}`"), &cause?))
    }
}

fn needs(variable: &str, cause: &str) -> Error {
    Error::new(format!(
        "this shard needs {variable}, which is set by {cause}"
    ))
    .remedy("run that part in an earlier job without --shard, and hand its result on in a file")
}
