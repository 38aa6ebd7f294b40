//! The variables that one host sees, in a task or through `hostvars`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_data::{Error, Kind, Map, Value};
use indexmap::IndexSet;

use super::foreign::Read;
use super::play::PlayVars;
use super::store::{Learned, Store};
use super::{Level, Observer, special};
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Loader, Task};
use crate::template::{Outside, Templar, Variables};

/// What the inventory and the facts say of a host. A playbook's own variables can override these.
pub(super) const OF_HOST: [&str; 6] = [
    "ansible_facts",
    "group_names",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
];
/// In `hostvars`, these depend on the play that asks.
const OF_ASKING_PLAY: [&str; 2] = ["ansible_search_path", "playbook_dir"];

/// Gives a variable that nothing defines a value all the same, as Ansible does for `ansible_host`.
type Fallback = Arc<dyn Fn(&str) -> Option<Value> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct HostVars {
    store: Arc<Store>,
    /// The version of the store, taken before `inventory` was.
    version: u64,
    inventory: Arc<Inventory>,
    subject: Subject,
    learned: Learned,
    play: Option<Arc<PlayVars>>,
    /// False in `hostvars`, which has no play, role or task variables.
    in_play: bool,
    files: Vec<Arc<Map>>,
    task: Option<Arc<Task>>,
    /// The loop's variables, and the result that `until` and `failed_when` read.
    local: Map,
    fallback: Option<Fallback>,
    observers: Vec<Arc<dyn Observer>>,
    /// Whether a variable that the run has set, on any host, counts as undefined.
    is_files_only: bool,
    /// For a task of another shard's host: is set, and nothing stops, if it reads what is unknown.
    read_unknown: Option<Arc<AtomicBool>>,
}

#[derive(Clone)]
enum Subject {
    /// A play's own keywords belong to no host.
    NoHost,
    Listed(HostId),
    /// A delegate that the inventory lacks.
    Unlisted(Arc<str>),
}

impl HostVars {
    pub(crate) fn new(
        store: &Arc<Store>,
        host: Option<HostId>,
        play: Option<&Arc<PlayVars>>,
    ) -> Self {
        Self {
            store: Arc::clone(store),
            version: store.versions.current(),
            inventory: store.inventory(),
            subject: host.map_or(Subject::NoHost, Subject::Listed),
            learned: host.map(|host| store.learned(host)).unwrap_or_default(),
            play: play.cloned(),
            in_play: true,
            files: Vec::new(),
            task: None,
            local: Map::new(),
            fallback: None,
            observers: Vec::new(),
            is_files_only: false,
            read_unknown: None,
        }
    }

    pub(crate) fn in_task(self, task: &Arc<Task>) -> Self {
        Self {
            task: Some(Arc::clone(task)),
            ..self
        }
    }

    /// The same task's variables as its delegate has them: none of the play host's own.
    pub(crate) fn as_delegate(&self, name: &str) -> Result<Self, Error> {
        let listed = self.inventory.find(name);
        listed
            .map(|host| self.inventory.try_layers(host))
            .transpose()?;
        Ok(Self {
            subject: listed.map_or_else(|| Subject::Unlisted(name.into()), Subject::Listed),
            learned: listed.map_or_else(
                || self.store.learned_of_unlisted(name),
                |host| self.store.learned(host),
            ),
            fallback: None,
            ..self.clone()
        })
    }

    pub(crate) fn with_fallback(&self, fallback: Fallback) -> Self {
        Self {
            fallback: Some(fallback),
            ..self.clone()
        }
    }

    pub(crate) fn observed(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observers.push(observer);
        self
    }

    pub(crate) fn for_probe(self) -> Self {
        Self {
            read_unknown: Some(Arc::default()),
            ..self
        }
    }

    pub(crate) fn has_read_unknown(&self) -> bool {
        let flag = self.read_unknown.as_ref();
        flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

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

    /// Only what the inventory and the variable files say, and no task has changed on any host.
    pub(crate) fn files_only(&self) -> Self {
        Self {
            learned: Learned::default(),
            observers: Vec::new(),
            is_files_only: true,
            ..self.clone()
        }
    }

    pub(crate) fn with_local(&self, values: &Map) -> Self {
        let mut vars = self.clone();
        vars.local.overlay(values);
        vars
    }

    /// What one item of a loop sets is seen by the next, before the store has it.
    pub(crate) fn set(&mut self, values: &Map) {
        self.learned.set(values);
    }

    pub(crate) fn add_facts(&mut self, facts: &Map) {
        self.learned.add_facts(facts);
    }

    pub(crate) fn include(&mut self, values: &Map) {
        self.learned.include(values);
    }

    pub(crate) fn host_id(&self) -> Option<HostId> {
        match self.subject {
            Subject::Listed(host) => Some(host),
            Subject::NoHost | Subject::Unlisted(_) => None,
        }
    }

    pub(crate) fn is_implicit_localhost(&self) -> bool {
        self.host_id()
            .is_some_and(|host| self.inventory.is_implicit(host))
    }

    pub(crate) fn is_in_play(&self) -> bool {
        self.host_id()
            .zip(self.play.as_ref())
            .is_some_and(|(host, play)| play.members.contains(&host))
    }

    /// Whether the task is the one with which its play gathers facts.
    pub(crate) fn is_gathering(&self) -> bool {
        let both = self.task.as_ref().zip(self.play.as_ref());
        both.is_some_and(|(task, play)| Arc::ptr_eq(task, &play.play.gathering))
    }

    pub(crate) fn fact(&self, name: &str) -> Option<Value> {
        self.learned.namespace.as_ref()?.get(name).cloned()
    }

    /// Reads the play's `vars_files`, whose names may differ by host. Gives the warnings.
    pub(crate) fn read_files(
        &mut self,
        templar: &Arc<Templar>,
        loader: &Loader,
    ) -> Result<Vec<Error>, Error> {
        let Some(play) = self.play.clone() else {
            return Ok(Vec::new());
        };
        let mut skipped = Vec::new();
        for (index, entry) in play.play.vars_files.iter().enumerate() {
            if let Some(Some(known)) = play.files.get(index) {
                self.files.push(Arc::clone(known));
                continue;
            }
            match self.find_file(&entry.names, templar, &play.play.site.search_path()) {
                Ok(file) => self.files.push(
                    loader
                        .variables_file(&file)
                        .map_err(|failure| failure.error)?,
                ),
                Err(error) => skipped.push(error),
            }
        }
        Ok(skipped)
    }

    fn find_file(
        &self,
        names: &[Value],
        templar: &Arc<Templar>,
        search: &[PathBuf],
    ) -> Result<PathBuf, Error> {
        let scope = templar.scope(Arc::new(self.clone()));
        let mut cause = "it is empty".to_owned();
        for name in names {
            let name = scope.render(name).map_err(Error::from);
            match name.and_then(|name| crate::files::find(search, "vars", &name.to_string())) {
                Ok(file) => return Ok(file),
                Err(error) => cause = error.message,
            }
        }
        Err(
            Error::new(format!("an entry of `vars_files` is skipped: {cause}"))
                .remedy("correct its name, or remove it")
                .at(names.first().and_then(Value::origin)),
        )
    }

    /// Visits the layers from highest to lowest. This is the order of precedence.
    fn each_layer<T>(
        &self,
        mut visit: impl FnMut(Level, &Map) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let mut level = |level, layers: &[Arc<Map>]| {
            layers
                .iter()
                .rev()
                .try_for_each(|layer| visit(level, layer))
        };
        let play = self.play.as_deref().filter(|_| self.in_play);
        let keywords = self.task.as_ref().map(|task| &task.keywords);
        let role = self.task.as_ref().and_then(|task| task.role());
        level(Level::Extra, &self.store.extra)?;
        level(
            Level::IncludeParameters,
            keywords.map_or(&[], |keywords| &keywords.include_vars),
        )?;
        level(
            Level::RoleParameters,
            role.map_or(&[], |role| &role.parameters),
        )?;
        level(Level::SetFact, self.learned.set.as_slice())?;
        level(Level::IncludeVars, self.learned.included.as_slice())?;
        level(
            Level::TaskVars,
            keywords.map_or(&[], |keywords| &keywords.vars),
        )?;
        level(Level::RoleVars, role.map_or(&[], |role| &role.vars))?;
        level(Level::RoleVars, play.map_or(&[], |play| &play.role_vars))?;
        level(Level::VarsFiles, &self.files)?;
        level(Level::PlayVars, play.map_or(&[], |play| &play.vars))?;
        if self.store.injects_facts() {
            level(Level::Facts, self.learned.facts.as_slice())?;
        }
        match self.subject {
            Subject::Listed(host) => level(Level::Inventory, self.inventory.layers(host))?,
            Subject::Unlisted(_) => level(Level::Inventory, self.inventory.layers_of_unlisted())?,
            Subject::NoHost => {}
        }
        level(Level::RoleDefaults, role.map_or(&[], |role| &role.defaults))?;
        level(
            Level::RoleDefaults,
            play.map_or(&[], |play| &play.role_defaults),
        )
    }

    /// Every definition of a variable, the winner first.
    pub(crate) fn definitions(&self, name: &str) -> Vec<(Level, Value)> {
        let mut found = Vec::new();
        let _ = self.each_layer(|level, layer| {
            found.extend(layer.get(name).map(|value| (level, value.clone())));
            ControlFlow::<()>::Continue(())
        });
        found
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
