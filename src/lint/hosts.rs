//! A play's hosts, or a placeholder host when they are unknown.

use std::sync::Arc;

use gatewright_data::Value;

use super::Linter;
use super::finding::{FindingKind, Reach, Reachability};
use super::view::View;
use super::visit::LintHost;
use crate::inventory::HostId;
use crate::playbook::Play;
use crate::runner::PlayPlan;
use crate::vars::{HostVars, PlayHosts, PlayVars};

/// The placeholder host's name.
const PLACEHOLDER_HOST: &str = "any-host";
/// The keywords that are rendered when a play starts.
const OWN_KEYWORDS: [&str; 7] = [
    "force_handlers",
    "gather_facts",
    "hosts",
    "max_fail_percentage",
    "order",
    "serial",
    "strategy",
];

impl Linter<'_> {
    pub(super) fn lint_hosts(&mut self, play: &Arc<Play>) -> Vec<LintHost> {
        let (mut vars, hosts) = self.plan(play);
        let inventory = self.workspace.store.inventory();
        let hosts = hosts.filter(|hosts| !hosts.is_empty() || !inventory.hosts().is_empty());
        let Some(hosts) = hosts.as_ref().filter(|hosts| !hosts.is_empty()) else {
            let pattern = play.keyword("hosts").unwrap_or(&Value::NULL);
            // A task may still add a host, but a run skips a play with no hosts without checking
            // it.
            let reachability = if hosts.is_some() {
                Reachability::Maybe
            } else {
                Reachability::Sure
            };
            let reach = Reach::SURE.then(reachability, format_args!("a host matches `{pattern}`"));
            return Vec::from_iter(self.lint_host(None, &Arc::new(vars), &reach));
        };
        if play.keyword("serial").is_none() {
            let names: Value = hosts
                .iter()
                .map(|it| Arc::clone(inventory.name(*it)))
                .collect();
            let [all, live, batch] = [names.clone(), names.clone(), names];
            vars.set_hosts(PlayHosts { all, live, batch });
        }
        let vars = Arc::new(vars);
        let for_host = |host: &HostId| self.lint_host(Some(*host), &vars, &Reach::SURE);
        hosts.iter().filter_map(for_host).collect()
    }

    /// The play's variables, and its hosts if they can be known.
    fn plan(&mut self, play: &Arc<Play>) -> (PlayVars, Option<Vec<HostId>>) {
        let (workspace, mut vars) = (self.workspace, PlayVars::new(play));
        let view_without_host = self.view(None, &Arc::new(vars.clone()));
        let has_unknown = self.check_own_keywords(play, &view_without_host);
        let known = |name| view_without_host.render(play.keyword(name).unwrap_or(&Value::NULL));
        let keeps_order = known("order").is_ok_and(|order| order.as_str() != Some("shuffle"));
        self.first_host_is_known = keeps_order && play.keyword("serial").is_none();
        let (errors, hosts) = match PlayPlan::new(workspace, play) {
            Ok(plan) => {
                let errors = plan.errors(workspace).collect();
                vars = plan.vars;
                (errors, Some(plan.hosts))
            }
            Err(error) => {
                let select =
                    |pattern: Value| workspace.store.inventory().select(pattern.as_str()?).ok();
                let hosts = known("hosts")
                    .ok()
                    .and_then(select)
                    .map(|found| found.hosts);
                vars.set_identity("", hosts.as_deref().unwrap_or_default());
                (vec![error], hosts)
            }
        };
        for error in errors.into_iter().filter(|_| !has_unknown) {
            self.findings
                .add(FindingKind::Playbook, error.at(&play.origin), &Reach::SURE);
        }
        (vars, hosts)
    }

    /// Checks the play's keywords. Returns whether one needs a variable from `-e` or an earlier
    /// play.
    fn check_own_keywords(&mut self, play: &Play, view_without_host: &View) -> bool {
        let scope = view_without_host
            .templar
            .scope(Arc::new(view_without_host.vars.clone()));
        let mut has_unknown = false;
        for name in OWN_KEYWORDS {
            let value = play.keyword(name).unwrap_or(&Value::NULL);
            self.check_value(value, view_without_host, &Reach::SURE);
            if scope.render(value).is_err_and(|error| error.undefined) {
                self.findings
                    .unchecked(&format!("`{name}`"), value.origin(), &Reach::SURE);
                has_unknown = true;
            }
        }
        has_unknown
    }

    fn view(&mut self, host: Option<HostId>, play: &Arc<PlayVars>) -> View {
        let workspace = self.workspace;
        let mut vars = HostVars::new(&workspace.store, host, Some(play));
        if let Err(error) = vars.read_files(&workspace.templar, &workspace.loader) {
            self.findings
                .add(FindingKind::Playbook, error, &Reach::SURE);
        }
        View {
            templar: Arc::clone(&workspace.templar),
            unknowns: self.unknowns.clone(),
            is_placeholder: false,
            vars,
        }
    }

    fn lint_host(
        &mut self,
        host: Option<HostId>,
        play: &Arc<PlayVars>,
        reach: &Reach,
    ) -> Option<LintHost> {
        let inventory = self.workspace.store.inventory();
        let name = host.map_or_else(
            || PLACEHOLDER_HOST.into(),
            |host| Arc::clone(inventory.name(host)),
        );
        let view = self.view(host, play);
        // This reads the host's variable files, or those of `all` for a host outside the inventory.
        let refuse = |error| self.findings.add(FindingKind::Playbook, error, reach);
        let vars = view.vars.as_delegate(&name).map_err(refuse).ok()?;
        self.define(host.map_or(inventory.layers_of_unlisted(), |host| {
            inventory.layers(host)
        }));
        Some(LintHost {
            view: View {
                vars,
                is_placeholder: host.is_none(),
                ..view
            },
            reach: reach.clone(),
            name,
        })
    }
}
