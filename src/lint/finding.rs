//! What lint finds, and how surely a run would meet it.

use std::sync::Arc;

use gatewright_data::{Error, Origin};
use indexmap::IndexMap;
use indexmap::map::Entry;

/// In the order of the report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    WillRun,
    Conditional,
    Forgiven,
    Hazard,
    /// No fault: it runs through the user's Ansible.
    Python,
    Unchecked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// A keyword, file or role that the loader refuses.
    Playbook,
    Module,
    Parameter,
    Filter,
    Test,
    Lookup,
    Template,
    Connection,
    PluginFolder,
    RunOnce,
    Delegate,
    OpenRule,
    LostToken,
    Python,
    Unknown,
}

/// What the findings add up to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    CanRun,
    /// No host is sure to fail, but a task that one may reach lacks its module.
    LacksModule,
    /// As above, but for a fault of another kind.
    MayFail,
    CannotRun,
}

impl Verdict {
    pub(crate) fn of(findings: &[Finding]) -> Self {
        let at = |level| findings.iter().filter(move |it| it.level() == level);
        if at(Level::WillRun).next().is_some() {
            Self::CannotRun
        } else if at(Level::Conditional).any(|finding| finding.kind == Kind::Module) {
            Self::LacksModule
        } else if at(Level::Conditional).next().is_some() {
            Self::MayFail
        } else {
            Self::CanRun
        }
    }
}

pub(crate) struct Finding {
    pub(crate) kind: Kind,
    pub(crate) error: Error,
    reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reachability {
    /// With these hosts and variables. Others may get there.
    Never,
    Maybe,
    Sure,
}

/// Whether a run gets to a place, and what that depends on.
#[derive(Debug, Clone)]
pub(super) struct Reach {
    pub(super) reachability: Reachability,
    /// Those that are not known to hold, the outermost first, up to one that is known not to.
    pub(super) conditions: Vec<Arc<str>>,
    /// A failure here goes to a `rescue` that lets the host go on.
    is_rescued: bool,
    /// The task has `ignore_errors`.
    is_ignored: bool,
}

impl Reach {
    pub(super) const SURE: Self = Self {
        reachability: Reachability::Sure,
        conditions: Vec::new(),
        is_rescued: false,
        is_ignored: false,
    };

    /// This place, and then a further condition.
    pub(super) fn then(
        &self,
        reachability: Reachability,
        condition: impl std::fmt::Display,
    ) -> Self {
        let mut reach = self.clone();
        if reachability < Reachability::Sure && self.reachability > Reachability::Never {
            reach.reachability = reachability;
            reach.conditions.push(condition.to_string().trim().into());
        }
        reach
    }

    pub(super) fn rescued(&self, is_rescued: bool) -> Self {
        Self {
            is_rescued,
            ..self.clone()
        }
    }

    pub(super) fn ignored(&self, is_ignored: bool) -> Self {
        Self {
            is_ignored,
            ..self.clone()
        }
    }

    /// For a fault that ends the whole run, and does not merely fail a task.
    pub(super) fn unforgiven(&self) -> Self {
        self.rescued(false).ignored(false)
    }

    fn is_forgiven(&self) -> bool {
        self.is_rescued || self.is_ignored
    }

    /// Of several ways to one fault, the gravest is reported.
    fn gravity(&self) -> (bool, Reachability) {
        (
            self.reachability > Reachability::Never && !self.is_forgiven(),
            self.reachability,
        )
    }
}

impl Finding {
    pub(crate) fn level(&self) -> Level {
        match self.kind {
            Kind::Unknown => Level::Unchecked,
            Kind::Python => Level::Python,
            Kind::PluginFolder | Kind::RunOnce | Kind::Delegate => Level::Hazard,
            Kind::OpenRule | Kind::LostToken => Level::Hazard,
            _ if self.reach.reachability < Reachability::Sure => Level::Conditional,
            _ if self.reach.is_forgiven() => Level::Forgiven,
            _ => Level::WillRun,
        }
    }

    pub(crate) fn conditions(&self) -> Vec<&str> {
        self.reach.conditions.iter().map(|it| &**it).collect()
    }
}

/// Each fault once, however many hosts, items and includes lead to it.
#[derive(Default)]
pub(super) struct Findings(IndexMap<(Option<Origin>, String), Finding>);

impl Findings {
    pub(super) fn add(&mut self, kind: Kind, mut error: Error, reach: &Reach) {
        error.origin = error.origin.map(plain);
        let key = (error.origin.clone(), error.message.clone());
        let reach = reach.clone();
        match self.0.entry(key) {
            Entry::Occupied(mut known) if known.get().reach.gravity() < reach.gravity() => {
                known.get_mut().reach = reach;
            }
            Entry::Occupied(_) => {}
            Entry::Vacant(place) => drop(place.insert(Finding { kind, error, reach })),
        }
    }

    /// Notes what could not be checked, because only a run can tell.
    pub(super) fn unchecked(&mut self, what: &str, origin: Option<&Origin>, reach: &Reach) {
        let error = Error::new(format!("{what} is known only at run time"))
            .remedy("to check further, give its variables a value with -e");
        self.add(Kind::Unknown, error.at(origin), reach);
    }

    pub(super) fn into_sorted(self) -> Vec<Finding> {
        let mut all: Vec<_> = self.0.into_values().collect();
        all.sort_by_cached_key(|finding| {
            let origin = finding.error.origin.as_ref();
            let place = origin.map(|origin| (origin.path().to_owned(), origin.line()));
            (finding.level(), place)
        });
        all
    }
}

/// One spelling for each file: from the working folder, if it is in there.
fn plain(origin: Origin) -> Origin {
    let path = crate::playbook::absolute(origin.path());
    let here = std::env::current_dir().unwrap_or_default();
    let source = gatewright_data::Source::new(path.strip_prefix(here).unwrap_or(&path));
    Origin::new(&source, origin.line(), origin.column())
}
