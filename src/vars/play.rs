//! The layers that a play gives each of its hosts.

use std::collections::HashSet;
use std::sync::Arc;

use gatewright_data::{Map, Value};
use indexmap::IndexSet;

use crate::inventory::HostId;
use crate::playbook::{Loader, Play, RoleUse, VarsFile};

#[derive(Clone)]
pub(crate) struct PlayVars {
    pub(crate) play: Arc<Play>,
    pub(super) role_defaults: Vec<Arc<Map>>,
    pub(super) vars: Vec<Arc<Map>>,
    /// For each entry of `vars_files`, its content if that is the same for every host.
    pub(super) files: Vec<Option<Arc<Map>>>,
    pub(super) role_vars: Vec<Arc<Map>>,
    pub(super) special: Map,
    pub(super) members: Arc<HashSet<HostId>>,
}

/// The names of a play's hosts, as the special variables give them.
pub(crate) struct PlayHosts {
    pub(crate) all: Value,
    pub(crate) live: Value,
    pub(crate) batch: Value,
}

impl PlayVars {
    pub(crate) fn new(play: &Arc<Play>) -> Self {
        let special = Map::from_iter([("playbook_dir", play.site.playbook_folder())]);
        let mut vars = Self {
            play: Arc::clone(play),
            role_defaults: Vec::new(),
            vars: play.vars.clone(),
            files: Vec::new(),
            role_vars: Vec::new(),
            special,
            members: Arc::default(),
        };
        vars.expose(&play.roles);
        vars.set_role_names(&[]);
        vars
    }

    /// Names the play's own roles, and those that it has `included` so far.
    pub(crate) fn set_role_names(&mut self, included: &[Arc<RoleUse>]) {
        let names = |wanted: fn(&RoleUse) -> bool| {
            let roles = self.play.roles.iter().chain(included);
            let roles = roles.filter(move |role| wanted(role));
            roles.map(|role| role.name.as_str())
        };
        let distinct = |wanted| Value::from_iter(IndexSet::<&str>::from_iter(names(wanted)));
        let listed: Value = names(|role| !role.is_dependency).collect();
        self.special.extend([
            ("ansible_play_role_names", listed.clone()),
            (
                "ansible_dependent_role_names",
                distinct(|role| role.is_dependency),
            ),
            ("ansible_role_names", distinct(|_| true)),
            ("role_names", listed),
        ]);
    }

    /// Shows the defaults and variables of the public ones among `roles` to every task.
    pub(crate) fn expose(&mut self, roles: &[Arc<RoleUse>]) {
        for role in roles.iter().filter(|role| role.is_public) {
            self.role_defaults.extend_from_slice(&role.own_defaults);
            self.role_vars.extend_from_slice(&role.own_vars);
        }
    }

    /// Reads the files that all hosts share again, as an earlier play may have written them.
    /// One that fails is left to each host, which then reports it.
    pub(crate) fn read_shared_files(&mut self, loader: &Loader) {
        let read = |entry: &VarsFile| loader.variables_file(&entry.fixed.as_ref()?.0).ok();
        self.files = self.play.vars_files.iter().map(read).collect();
    }

    /// Adds the answers to `vars_prompt`.
    pub(crate) fn add(&mut self, vars: Map) {
        self.vars.push(Arc::new(vars));
    }

    pub(crate) fn set_identity(&mut self, name: &str, members: &[HostId]) {
        self.members = Arc::new(members.iter().copied().collect());
        self.special.insert("ansible_play_name", name);
    }

    pub(crate) fn set_hosts(&mut self, hosts: PlayHosts) {
        self.special.insert("ansible_play_hosts_all", hosts.all);
        self.special.insert("ansible_play_hosts", hosts.live);
        self.special
            .insert("ansible_play_batch", hosts.batch.clone());
        self.special.insert("play_hosts", hosts.batch);
    }
}
