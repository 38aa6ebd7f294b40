//! A play's own keywords, rendered: its name, its hosts in order, and its batches.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use gatewright_data::{Error, Value};
use indexmap::IndexSet;

use super::Workspace;
use super::task::{as_number, as_switch};
use crate::inventory::{HostId, stable_hash};
use crate::playbook::{Play, one_or_many};
use crate::template::Scope;
use crate::vars::{HostVars, PlayVars};

pub(crate) struct PlayPlan {
    pub(crate) name: String,
    pub(crate) patterns: Vec<String>,
    /// In the play's `order`.
    pub(crate) hosts: Vec<HostId>,
    /// In the inventory's order, which the special variables keep.
    pub(super) members: Vec<HostId>,
    pub(crate) vars: PlayVars,
    pub(crate) warnings: Vec<Error>,
    scope: Scope,
}

/// How a play treats its hosts.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) is_free: bool,
    pub(super) gathers: Option<bool>,
    pub(super) forces_handlers: bool,
    pub(super) max_fail_percentage: Option<f64>,
}

impl PlayPlan {
    pub(crate) fn new(workspace: &Workspace, play: &Arc<Play>) -> Result<Self, Error> {
        Self::with_vars(workspace, PlayVars::new(play))
    }

    pub(super) fn with_vars(workspace: &Workspace, mut vars: PlayVars) -> Result<Self, Error> {
        vars.read_shared_files(&workspace.loader);
        let folder = vars.play.site.playbook_folder();
        workspace.store.change_inventory(|inventory| {
            inventory.use_playbook_folder(folder, &workspace.files)
        })?;
        let scope = scope_of(workspace, &vars)?;
        let mut plan = Self {
            name: String::new(),
            patterns: Vec::new(),
            hosts: Vec::new(),
            members: Vec::new(),
            warnings: Vec::new(),
            vars,
            scope,
        };
        let hosts = plan.keyword("hosts")?.unwrap_or_default();
        plan.patterns = one_or_many(&hosts).iter().map(Value::to_string).collect();
        let pattern = plan.patterns.join(",");
        let selection = workspace
            .store
            .inventory()
            .select(&pattern)
            .map_err(|error| error.at(hosts.origin()))?;
        (plan.hosts, plan.warnings) = (selection.hosts, selection.warnings);
        let name = plan
            .keyword("name")
            .unwrap_or_else(|_| plan.vars.play.keyword("name").cloned());
        plan.name = name
            .filter(Value::is_truthy)
            .map_or_else(|| plan.title_of(&hosts), |name| name.to_string());
        plan.vars.set_identity(&plan.name, &plan.hosts);
        plan.members.clone_from(&plan.hosts);
        plan.put_in_order(workspace)?;
        Ok(plan)
    }

    /// The heading of a play with no name. A list that a template gave is shown as a list.
    fn title_of(&self, hosts: &Value) -> String {
        if self
            .vars
            .play
            .keyword("hosts")
            .is_some_and(Value::is_template)
        {
            hosts.to_string()
        } else {
            self.patterns.join(",")
        }
    }

    fn keyword(&self, name: &str) -> Result<Option<Value>, Error> {
        let rendered = self
            .vars
            .play
            .keyword(name)
            .map(|value| self.scope.render(value))
            .transpose()?;
        Ok(rendered.filter(|value| !value.is_omit() && !value.is_null()))
    }

    fn put_in_order(&mut self, workspace: &Workspace) -> Result<(), Error> {
        let Some(order) = self.keyword("order")? else {
            return Ok(());
        };
        let inventory = workspace.store.inventory();
        let name = order.to_string();
        match name.as_str() {
            "inventory" | "reverse_inventory" => {}
            "sorted" | "reverse_sorted" => self.hosts.sort_by_key(|host| inventory.name(*host)),
            // The shards must agree on who comes first.
            "shuffle" if inventory.is_sharded() => {
                self.hosts
                    .sort_by_cached_key(|host| stable_hash(inventory.name(*host)).swap_bytes());
            }
            "shuffle" => {
                let random = RandomState::new();
                self.hosts.sort_by_cached_key(|host| random.hash_one(host));
            }
            _ => {
                return Err(Error::new(format!("`{name}` is no order of hosts"))
                    .remedy("use inventory, reverse_inventory, sorted, reverse_sorted or shuffle")
                    .at(order.origin()));
            }
        }
        if name.starts_with("reverse_") {
            self.hosts.reverse();
        }
        Ok(())
    }

    /// Errors in the keywords that are rendered only when the play starts.
    pub(crate) fn errors(&self, workspace: &Workspace) -> impl Iterator<Item = Error> {
        [self.policy(workspace).err(), self.batches().err()]
            .into_iter()
            .flatten()
    }

    pub(super) fn policy(&self, workspace: &Workspace) -> Result<Policy, Error> {
        let switch = |name| {
            self.keyword(name)?
                .map(|value| as_switch(&value, name))
                .transpose()
        };
        let strategy = self
            .keyword("strategy")?
            .unwrap_or_else(|| workspace.settings.strategy.as_str().into());
        let share = self
            .keyword("max_fail_percentage")?
            .map(|share| percentage(&share).unwrap_or(share));
        Ok(Policy {
            is_free: is_free(&strategy)?,
            gathers: switch("gather_facts")?,
            forces_handlers: switch("force_handlers")?.unwrap_or(workspace.settings.force_handlers),
            max_fail_percentage: share
                .map(|share| as_number(&share, "max_fail_percentage"))
                .transpose()?,
        })
    }

    /// The hosts, split into batches by `serial`. The last size repeats.
    pub(super) fn batches(&self) -> Result<Vec<IndexSet<HostId>>, Error> {
        let serial = self.keyword("serial")?.unwrap_or_default();
        let sizes = one_or_many(&serial)
            .iter()
            .map(|size| batch_size(size, self.hosts.len()));
        let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
        let last = sizes.last().copied().unwrap_or(usize::MAX);
        let mut hosts = self.hosts.iter().copied();
        let batches = sizes
            .into_iter()
            .chain(std::iter::repeat(last))
            .map(|size| hosts.by_ref().take(size).collect());
        Ok(batches
            .take_while(|batch: &IndexSet<HostId>| !batch.is_empty())
            .collect())
    }
}

/// The scope for a play's own keywords, which has no host.
pub(super) fn scope_of(workspace: &Workspace, vars: &PlayVars) -> Result<Scope, Error> {
    let mut vars_without_host =
        HostVars::new(&workspace.store, None, Some(&Arc::new(vars.clone())));
    vars_without_host.read_files(&workspace.templar, &workspace.loader)?;
    Ok(workspace.templar.scope(Arc::new(vars_without_host)))
}

pub(super) fn is_free(strategy: &Value) -> Result<bool, Error> {
    let written = strategy.to_string();
    match written.rsplit('.').next().unwrap_or_default() {
        "linear" | "mitogen_linear" => Ok(false),
        "free" | "host_pinned" | "mitogen_free" => Ok(true),
        _ => Err(
            Error::new(format!("the strategy `{written}` is not supported"))
                .remedy("use `linear` or `free`")
                .at(strategy.origin()),
        ),
    }
}

fn percentage(value: &Value) -> Option<Value> {
    Some(Value::from(value.as_str()?.trim().strip_suffix('%')?).at(value.origin().cloned()))
}

fn batch_size(size: &Value, hosts: usize) -> Result<usize, Error> {
    Ok(match percentage(size) {
        Some(share) => ((as_number(&share, "serial")? / 100.0 * hosts as f64) as usize).max(1),
        None => match as_number(size, "serial")? as usize {
            0 => usize::MAX,
            count => count,
        },
    })
}
