//! How a template reads a host's variables: the special ones, the layers, and what a shard lacks.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gatewright_data::{Error, Kind, Map, Value};
use indexmap::IndexSet;

use super::{HostVars, OF_HOST, Subject};
use crate::inventory::HostId;
use crate::template::{Outside, Variables};
use crate::vars::foreign::Read;
use crate::vars::{Level, special};

/// In `hostvars`, these depend on the play that asks.
const OF_ASKING_PLAY: [&str; 2] = ["ansible_search_path", "playbook_dir"];

impl HostVars {
    /// Stops the run if only another shard knows a variable, for which `unknown` gives the error.
    fn check_known(&self, unknown: impl FnOnce() -> Option<Error>) {
        if !self.inventory.is_sharded() || self.is_files_only {
            return;
        }
        match (unknown(), &self.read_unknown) {
            (Some(_), Some(flag)) => flag.store(true, Ordering::Relaxed),
            (Some(error), None) => self.store.note_fault(error),
            (None, _) => {}
        }
    }

    /// A variable's mappings merged, from the winner down to the first definition that is none.
    fn merged(&self, name: &str) -> Value {
        let definitions = self.definitions(name);
        let mappings: Vec<_> = definitions
            .iter()
            .map_while(|(_, it)| it.as_map())
            .collect();
        let mut merged = Map::new();
        for mapping in mappings.into_iter().rev() {
            merged.merge(mapping);
        }
        merged.into()
    }

    fn name(&self) -> Option<&Arc<str>> {
        match &self.subject {
            Subject::Listed(host) => Some(self.inventory.name(*host)),
            Subject::Unlisted(name) => Some(name),
            Subject::NoHost => None,
        }
    }

    fn of_host(&self, name: &str) -> Option<Value> {
        // The implicit localhost has no source, and an added host's is null.
        let source = || {
            let host = self.host_id().filter(|_| !self.is_implicit_localhost())?;
            Some(self.inventory.source_of(host))
        };
        match name {
            "inventory_hostname" => Some(Arc::clone(self.name()?).into()),
            "inventory_hostname_short" => Some(short_name(self.name()?).into()),
            "group_names" => Some(self.inventory.group_names(self.host_id()?)),
            "inventory_file" => Some(source()?.into()),
            "inventory_dir" => Some(source()?.and_then(Path::parent).into()),
            "ansible_facts" => {
                Some(Kind::Map(self.learned.namespace.clone().unwrap_or_default()).into())
            }
            _ => None,
        }
    }

    /// The variables of the run, the play and the role, which nothing overrides.
    fn special(&self, name: &str) -> Option<Value> {
        match name {
            "groups" => Some(self.inventory.groups()),
            "environment" => Some(self.task.as_ref()?.keywords.environment.clone().into()),
            "ansible_search_path" => {
                Some(self.search_path().iter().map(PathBuf::as_path).collect())
            }
            _ if ["ansible_", "role_", "play", "gatewright_"]
                .iter()
                .any(|start| name.starts_with(start)) =>
            {
                let of_role = || special::of_role(self.task.as_ref()?.role()?, name);
                let play = self
                    .play
                    .as_ref()
                    .filter(|_| self.in_play || name == "playbook_dir");
                let known = play
                    .and_then(|play| play.special.get(name))
                    .or_else(|| self.store.special.get(name));
                known.cloned().or_else(of_role)
            }
            _ => None,
        }
    }

    /// People do name a variable so, and are then surprised to read the keyword's list.
    fn warn_of_hidden_environment(&self) {
        if let Some((_, hidden)) = self.definitions("environment").first() {
            let warning =
                "the `environment` keyword hides the variable of that name, as in Ansible";
            let warning = Error::new(warning).remedy("give the variable another name");
            self.store.warn(warning.at(hidden.origin()));
        }
    }

    fn note_read(&self, name: &str, settable_on: Option<HostId>) {
        for observer in &self.observers {
            observer.on_read(name, settable_on);
        }
    }
}

/// The name up to its first dot; an address stays whole.
fn short_name(name: &str) -> &str {
    match name.parse::<std::net::IpAddr>() {
        Ok(_) => name,
        Err(_) => name.split('.').next().unwrap_or(name),
    }
}

impl Variables for HostVars {
    fn get(&self, name: &str) -> Option<Value> {
        if let Some(value) = self.local.get(name) {
            self.note_read(name, None);
            return Some(value.clone());
        }
        if self.is_files_only && self.store.is_learned(name) {
            return None;
        }
        if let Some(value) = self.special(name) {
            self.note_read(name, None);
            if name == "environment" {
                self.warn_of_hidden_environment();
            }
            // `hostvars` has `groups` too, and is often read whole.
            if self.in_play {
                self.check_known(|| self.store.unknown_special(name));
            }
            return Some(value);
        }
        let layered = self.each_layer(|level, layer| match layer.get(name) {
            Some(value) => ControlFlow::Break((level, value.clone())),
            None => ControlFlow::Continue(()),
        });
        let layered = match layered.break_value() {
            Some((level, value)) if self.store.merges_hashes() && value.as_map().is_some() => {
                Some((level, self.merged(name).at(value.origin().cloned())))
            }
            winner => winner,
        };
        let level = layered.as_ref().map(|(level, _)| *level);
        let settable_on = self.host_id().filter(|_| level <= Some(Level::SetFact));
        self.note_read(name, settable_on);
        if let Some(host) = settable_on {
            self.check_known(|| {
                self.store.unknown_variable(&Read {
                    host,
                    name,
                    learned: &self.learned,
                    level,
                    is_of_another_host: !self.in_play || self.read_unknown.is_some(),
                })
            });
        }
        match layered {
            Some((level, value)) if level > Level::Facts => Some(value),
            lower => self
                .of_host(name)
                .or(lower.map(|(_, value)| value))
                .or_else(|| self.fallback.as_ref()?(name)),
        }
    }

    fn names(&self) -> Vec<Arc<str>> {
        let mut names: IndexSet<Arc<str>> = self.local.names().map(Arc::from).collect();
        let _ = self.each_layer(|_, layer| {
            names.extend(layer.names().map(Arc::from));
            ControlFlow::<()>::Continue(())
        });
        let of_play = self.play.iter().flat_map(|play| play.special.names());
        let of_host = OF_HOST
            .into_iter()
            .filter(|name| self.of_host(name).is_some());
        names.extend(of_host.map(Arc::from));
        let special = ["environment", "groups"]
            .into_iter()
            .chain(special::OF_ROLE)
            .chain(of_play)
            .chain(self.store.special.names());
        names.extend(
            special
                .filter(|name| self.special(name).is_some())
                .map(Arc::from),
        );
        names.into_iter().collect()
    }

    fn host(&self, name: &str) -> Option<Arc<dyn Variables>> {
        let host = self.inventory.find(name)?;
        if let Err(error) = self.inventory.try_layers(host) {
            self.store.note_fault(error);
        }
        let vars = Self {
            in_play: false,
            observers: self.observers.clone(),
            read_unknown: self.read_unknown.clone(),
            ..Self::new(&self.store, Some(host), self.play.as_ref())
        };
        if self.is_files_only {
            return Some(Arc::new(vars.files_only()));
        }
        Some(Arc::new(vars))
    }

    fn host_names(&self) -> Value {
        self.inventory
            .groups()
            .get("all")
            .cloned()
            .unwrap_or_else(|| Vec::new().into())
    }

    fn hostvars_version(&self) -> u64 {
        self.version
    }

    fn is_hostvars_unchanged(&self, version: u64, names: &[&str]) -> bool {
        let is_observed = self.inventory.is_sharded()
            || self.observers.iter().any(|it| it.needs_hostvars_reads());
        let depends_on_play = names.iter().any(|name| OF_ASKING_PLAY.contains(name));
        let versions = &self.store.versions;
        let has_changed = versions.is_any_changed(version.min(self.version), names);
        !(self.is_files_only || is_observed || depends_on_play || has_changed)
    }

    fn hosts_matching(&self, pattern: &str) -> Result<Vec<Value>, Error> {
        let hosts = self.inventory.select_unlimited(pattern)?.into_iter();
        Ok(hosts
            .map(|host| Arc::clone(self.inventory.name(host)).into())
            .collect())
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let site = self
            .task
            .as_ref()
            .map(|task| &task.site)
            .or(self.play.as_ref().map(|play| &play.play.site));
        site.map_or_else(
            || Vec::from_iter(std::env::current_dir()),
            |site| site.search_path(),
        )
    }

    fn file_folder(&self) -> &'static str {
        match self.task.as_ref().map(|task| task.written.as_str()) {
            Some(action) if action.contains("template") => "templates",
            Some(action) if action.contains("var") => "vars",
            _ => "files",
        }
    }

    fn allows_lookup(&self, name: &str) -> bool {
        // Which files exist is something that a run can change.
        let lists_files = matches!(name, "fileglob" | "first_found");
        let is_allowed = self.observers.iter().all(|it| it.allows_lookup(name));
        is_allowed && !(self.is_files_only && lists_files)
    }

    fn on_outside_read(&self, outside: Outside) {
        for observer in &self.observers {
            observer.on_outside_read(outside);
        }
    }

    fn on_listing(&self) {
        if self.inventory.is_sharded() {
            // To read a variable that only another shard knows stops the run.
            for name in self.store.names_set_elsewhere() {
                self.get(&name);
            }
        }
    }

    fn on_missing_key(&self, mapping: &Arc<Map>) {
        for observer in &self.observers {
            observer.on_missing_key(mapping);
        }
    }
}
