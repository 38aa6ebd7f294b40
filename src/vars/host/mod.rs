//! The variables that one host sees, in a task or through `hostvars`.

mod read;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_data::{Error, Map, Value};

use super::play::PlayVars;
use super::store::{Learned, Store};
use super::{Level, Observer};
use crate::inventory::{HostId, Inventory};
use crate::playbook::{Loader, Task};
use crate::template::Templar;

/// What the inventory and the facts say of a host. A playbook's own variables can override these.
pub(super) const OF_HOST: [&str; 6] = [
    "ansible_facts",
    "group_names",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
];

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
}
