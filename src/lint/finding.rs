//! Lint findings, and how certain a run is to hit them.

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
    /// Not an error: it runs through the user's Ansible.
    Python,
    Unchecked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FindingKind {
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

/// The overall result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    CanRun,
    /// No host is sure to fail, but a task that one may reach lacks its module.
    LacksModule,
    /// Like `LacksModule`, for any other error.
    MayFail,
    CannotRun,
}

impl Verdict {
    pub(crate) fn of(findings: &[Finding]) -> Self {
        let at = |level| findings.iter().filter(move |it| it.level() == level);
        if at(Level::WillRun).next().is_some() {
            Self::CannotRun
        } else if at(Level::Conditional).any(|finding| finding.kind == FindingKind::Module) {
            Self::LacksModule
        } else if at(Level::Conditional).next().is_some() {
            Self::MayFail
        } else {
            Self::CanRun
        }
    }
}

pub(crate) struct Finding {
    pub(crate) kind: FindingKind,
    pub(crate) error: Error,
    reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reachability {
    /// Not with these hosts and variables, though possibly with others.
    Never,
    Maybe,
    Sure,
}

/// Whether a run reaches a point in the playbook, and under which conditions.
#[derive(Debug, Clone)]
pub(super) struct Reach {
    pub(super) reachability: Reachability,
    /// The conditions not known to be true, outermost first, up to the first known to be false.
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

    /// The same reach with one more condition.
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

    /// For an error that ends the whole run, which `rescue` and `ignore_errors` cannot catch.
    pub(super) fn without_recovery(&self) -> Self {
        self.rescued(false).ignored(false)
    }

    fn is_recovered(&self) -> bool {
        self.is_rescued || self.is_ignored
    }

    /// Of several paths to one error, the most severe is reported.
    fn severity(&self) -> (bool, Reachability) {
        (
            self.reachability > Reachability::Never && !self.is_recovered(),
            self.reachability,
        )
    }
}

impl Finding {
    pub(crate) fn level(&self) -> Level {
        match self.kind {
            FindingKind::Unknown => Level::Unchecked,
            FindingKind::Python => Level::Python,
            FindingKind::PluginFolder | FindingKind::RunOnce | FindingKind::Delegate => {
                Level::Hazard
            }
            FindingKind::OpenRule | FindingKind::LostToken => Level::Hazard,
            _ if self.reach.reachability < Reachability::Sure => Level::Conditional,
            _ if self.reach.is_recovered() => Level::Forgiven,
            _ => Level::WillRun,
        }
    }

    pub(crate) fn conditions(&self) -> Vec<&str> {
        self.reach.conditions.iter().map(|it| &**it).collect()
    }
}

/// Findings without duplicates, however many hosts, items and includes lead to them.
#[derive(Default)]
pub(super) struct Findings(IndexMap<(Option<Origin>, String), Finding>);

impl Findings {
    pub(super) fn add(&mut self, kind: FindingKind, mut error: Error, reach: &Reach) {
        error.origin = error.origin.map(plain);
        let key = (error.origin.clone(), error.message.clone());
        let reach = reach.clone();
        match self.0.entry(key) {
            Entry::Occupied(mut known) if known.get().reach.severity() < reach.severity() => {
                known.get_mut().reach = reach;
            }
            Entry::Occupied(_) => {}
            Entry::Vacant(place) => {
                place.insert(Finding { kind, error, reach });
            }
        }
    }

    /// Records something that can be checked only at run time.
    pub(super) fn unchecked(&mut self, what: &str, origin: Option<&Origin>, reach: &Reach) {
        let error = Error::new(format!("{what} is known only at run time"))
            .remedy("to check further, give its variables a value with -e");
        self.add(FindingKind::Unknown, error.at(origin), reach);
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

/// Makes the path relative to the working folder where possible, so that each file has one
/// spelling.
fn plain(origin: Origin) -> Origin {
    let path = crate::playbook::absolute(origin.path());
    let here = std::env::current_dir().unwrap_or_default();
    let source = gatewright_data::Source::new(path.strip_prefix(here).unwrap_or(&path));
    Origin::new(&source, origin.line(), origin.column())
}
