//! What is asked of the servers after a check run: the access that its changes would give, how they
//! differ from a plan, and which objects no task named.

use gatewright_api::record::{Meaning, Record, SavedPlan};
use gatewright_api::snapshot::{AccessChange, Comparison, Effect};
use gatewright_api::store::{Kind, Reconciler, Server};
use gatewright_api::{Failure, Result};
use indexmap::{IndexMap, IndexSet};

use super::Tracker;
use crate::changes::{DIFFERS, Summary, now};

/// The state against which the end of a check run is compared.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Now,
    /// As `Now`, with the checksums that a saved plan needs if it is resumed.
    AtReview,
    /// Without the changes that an earlier run with the same plan has made.
    BeforePlan,
}

impl Tracker {
    /// The plan's changes that the run does not make, and that have not been made.
    pub(crate) async fn missing(&self, servers: &[Server]) -> Result<Vec<Record>> {
        let mut missing = Vec::new();
        let Some(hold) = &self.purpose.hold else {
            return Ok(missing);
        };
        for Server {
            suite, identity, ..
        } in servers
        {
            let connections = self.connections_to(identity).await?;
            if connections.is_empty() {
                let message = format!(
                    "the plan is for another server: the run does not reach {suite} at {identity}"
                );
                let remedy = "point the run at that server, or make a plan for this one";
                return Err(Failure::new(message).remedy(remedy).exit_code(DIFFERS));
            }
            // One caller may see what another does not.
            let mut lacking: Option<Vec<Record>> = None;
            for at in &connections {
                let of_this = hold.missing(identity, at).await?;
                let lacking = lacking.get_or_insert_with(|| of_this.clone());
                lacking.retain(|record| of_this.contains(record));
                if lacking.is_empty() {
                    break;
                }
            }
            missing.extend(lacking.unwrap_or_default());
        }
        Ok(missing)
    }

    /// What the check run would do, and what that means.
    pub(crate) async fn summary(&self, start: Start) -> Result<Summary> {
        let (servers, mut changes, failing) = {
            let state = self.state.lock();
            (
                state.servers.clone(),
                state.planned.clone(),
                state.failing.clone(),
            )
        };
        let mut meaning = self.meaning(start).await?;
        let connections = self.connections();
        let kinds = Vec::from_iter(connections.iter().flat_map(|at| at.kinds()).copied());
        let recorder = self.recorder.lock();
        changes
            .iter_mut()
            .for_each(|it| recorder.rename(it, &kinds));
        let grants = changes.iter().filter_map(|it| grant(it, &kinds));
        meaning.access.extend(grants);
        Ok(Summary::of_plan(SavedPlan {
            planned_at: now(),
            command: self.purpose.command.clone(),
            servers,
            changes,
            failing,
            meaning,
            not_covered: Vec::new(),
        }))
    }

    /// The part of the check run's `meaning` that the `reviewed` one does not cover. The same changes
    /// open more if, say, a group that they put on a port has gained a rule since.
    pub(crate) async fn unreviewed(
        &self,
        meaning: &Meaning,
        reviewed: &Meaning,
    ) -> Result<Meaning> {
        let further = meaning.beyond(reviewed);
        let hold = self.purpose.hold.as_ref();
        let Some(hold) = hold.filter(|it| !further.is_empty() && it.is_resumed()) else {
            return Ok(further);
        };
        // A resumed run's rows differ from the plan's, so add the interrupted part to it.
        let whole = self.meaning(Start::BeforePlan).await?;
        let is_covered = whole.beyond(&hold.with_real_ids(reviewed)).is_empty();
        // Access that the interrupted part closed and this run opens again is not in `whole`. It is
        // what there was at the review only if nobody else has changed any access since.
        let is_unchanged = whole
            .baselines
            .iter()
            .all(|it| reviewed.baselines.contains(it));
        if is_covered && is_unchanged {
            return Ok(Meaning::default());
        }
        Ok(further)
    }

    /// The access that the check run would open and close, on all servers.
    pub(crate) async fn meaning(&self, start: Start) -> Result<Meaning> {
        let (servers, planned) = {
            let state = self.state.lock();
            (state.servers.clone(), state.planned.clone())
        };
        let mut meaning = Meaning::default();
        for identity in IndexSet::<_>::from_iter(servers.iter().map(|it| &it.identity)) {
            let on_it = Vec::from_iter(planned.iter().filter(|it| it.server == *identity));
            let of_server = self.meaning_on(identity, &on_it, start).await?;
            meaning.access.extend(of_server.access);
            meaning.unknown.extend(of_server.unknown);
            meaning.baselines.extend(of_server.baselines);
        }
        let mut recorder = self.recorder.lock();
        let rows = meaning.access.iter_mut();
        let texts = rows.flat_map(|it| [&mut it.subject, &mut it.access, &mut it.detail]);
        for text in texts.chain(&mut meaning.unknown) {
            recorder.conceal_text(text);
        }
        Ok(meaning)
    }

    async fn meaning_on(
        &self,
        identity: &str,
        records: &[&Record],
        start: Start,
    ) -> Result<Meaning> {
        let mut unknown = Vec::new();
        for at in self.connections_to(identity).await? {
            let changes = records.iter().map(|record| record.change(at.kinds()));
            let changes: Vec<_> = changes.collect::<Result<_>>()?;
            let reverts = match (&self.purpose.hold, start) {
                (Some(hold), Start::BeforePlan) => hold.reverts(identity, &at).await?,
                _ => Vec::new(),
            };
            // A creation closes nothing, and what the last change closes stays closed.
            let wants_baseline = match start {
                Start::Now => false,
                Start::AtReview => changes.iter().rev().skip(1).any(|it| it.before.is_some()),
                Start::BeforePlan => reverts.iter().any(|it| it.after.is_some()),
            };
            let comparison = Comparison {
                changes,
                reverts,
                wants_baseline,
            };
            match at.meaning(&comparison).await {
                Ok(meaning) => return Ok(meaning),
                Err(failure) => unknown = vec![format!("access cannot be worked out: {failure}")],
            }
        }
        Ok(Meaning {
            unknown,
            ..Meaning::default()
        })
    }

    /// The objects that no task named, in the part of a suite that `scope` says.
    pub(crate) async fn unmanaged(&self, suite: &str, scope: &str) -> Result<Vec<String>> {
        let managed = self.state.lock().managed.clone();
        let mut results = IndexMap::<String, Result<Vec<String>>>::new();
        for at in self
            .connections()
            .iter()
            .filter(|at| at.caller().suite == suite)
        {
            let identity = self.identity(at).await?;
            if !results.get(&identity).is_some_and(Result::is_ok) {
                results.insert(identity, at.unmanaged(scope, &managed).await);
            }
        }
        if results.is_empty() {
            let failure =
                Failure::new(format!("--own {suite}: no task of the run reached {suite}"));
            return Err(failure.remedy("leave out that --own, or run the playbook that manages it"));
        }
        Ok(results.into_values().collect::<Result<Vec<_>>>()?.concat())
    }

    /// Those that see the most come first.
    fn connections(&self) -> Vec<Reconciler> {
        let mut all = Vec::from_iter(self.state.lock().connections.values().cloned());
        all.sort_by_key(|at| !at.caller().sees_all);
        all
    }

    async fn connections_to(&self, identity: &str) -> Result<Vec<Reconciler>> {
        let mut matching = Vec::new();
        for at in self.connections() {
            if self.identity(&at).await? == identity {
                matching.push(at);
            }
        }
        Ok(matching)
    }
}

/// The line for a change to a kind that is itself a grant, such as a role assignment.
fn grant(record: &Record, kinds: &[&'static Kind]) -> Option<AccessChange> {
    let change = record.change(kinds).ok().filter(|it| it.kind.is_grant)?;
    Some(AccessChange {
        effect: change.after.map_or(Effect::Revokes, |_| Effect::Grants),
        subject: record.label.clone(),
        access: String::new(),
        detail: String::new(),
    })
}
