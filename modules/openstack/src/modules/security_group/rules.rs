//! Carries out a plan for a group's rules so that a failure leaves the old ones in place.

use gatewright_api::http::Backoff;
use gatewright_api::{Applied, Failure, Result};

use super::resource::after_a_change;
use crate::client::{Writer, waves};
use crate::directory::Directory;
use crate::model::{Group, Label, RulePlan, StoredRule, WantedRule};

const RIVAL_ROUNDS: usize = 5;

/// Gives the group exactly `list`, and reads it back: another controller may be setting another
/// list, and each of the two removes what the other adds.
pub(super) async fn set(
    group: &Group,
    list: &[WantedRule],
    directory: &Directory,
    writer: &Writer,
) -> Result<Applied<Group>> {
    let label = group.label();
    if let Applied::Overtaken = apply(RulePlan::new(group, list), &label, directory, writer).await?
    {
        return Ok(Applied::Overtaken);
    }
    let read = || directory.reader.refresh(&label);
    let outlast = async {
        let mut backoff = Backoff::default();
        for _ in 0..RIVAL_ROUNDS {
            let now = read().await?;
            if RulePlan::new(&now, list).is_empty() {
                return Ok(Applied::Done(now));
            }
            // Each pause is uneven, so that one of two rivals finishes first.
            for _ in 0..3 {
                backoff.pause().await;
            }
            let plan = RulePlan::new(&read().await?, list);
            apply(plan, &label, directory, writer).await?;
        }
        Err(Failure::new("something else keeps changing its rules")
            .remedy("find what else manages it, and run again"))
    };
    outlast.await.map_err(after_a_change)
}

async fn apply(
    mut plan: RulePlan,
    group: &Label,
    directory: &Directory,
    writer: &Writer,
) -> Result<Applied<()>> {
    let in_the_way = make_room(&mut plan, group, directory).await?;
    let mut work = Work {
        group,
        directory,
        writer,
        has_changed: false,
    };
    match work.carry_out(&plan, &in_the_way).await {
        Err(failure) if work.has_changed => Err(after_a_change(failure)),
        result => result,
    }
}

/// The stale rules that must go first, for the new ones to fit the quota.
async fn make_room(
    plan: &mut RulePlan,
    group: &Label,
    directory: &Directory,
) -> Result<Vec<StoredRule>> {
    if !plan.trades_rules() && plan.add.len() <= Writer::LARGEST_BULK {
        return Ok(Vec::new());
    }
    let Some(room) = directory.reader.room_for_rules(&group.project).await? else {
        return Ok(Vec::new());
    };
    plan.make_room(&group.project, room).ok_or_else(|| {
        let (new, old) = (plan.add.len(), plan.remove.len());
        Failure::new(format!(
            "the list adds {new} and removes {old}, and the project's quota has room for {room} \
             more; no rule was changed"
        ))
        .remedy("remove rules elsewhere, or have the project's quota raised")
        .parameter("security_group_rules")
    })
}

struct Work<'a> {
    group: &'a Label,
    directory: &'a Directory,
    writer: &'a Writer,
    has_changed: bool,
}

impl Work<'_> {
    async fn carry_out(&mut self, plan: &RulePlan, first: &[StoredRule]) -> Result<Applied<()>> {
        if let Applied::Overtaken = self.exchange(first, &plan.add).await? {
            return Ok(Applied::Overtaken);
        }
        // One at a time, so that each is missing for as short a time as can be.
        for change in &plan.replace {
            let new = std::slice::from_ref(&change.new);
            if let Applied::Overtaken = self.exchange(&change.old, new).await? {
                return Ok(Applied::Overtaken);
            }
        }
        let (count, result) = self.remove_all(&plan.remove).await;
        self.has_changed |= count > 0;
        result.map(Applied::Done)
    }

    /// Removes `old` and adds `new`. If that fails, it undoes what it did.
    async fn exchange(&mut self, old: &[StoredRule], new: &[WantedRule]) -> Result<Applied<()>> {
        let _hold = self.writer.hold_signals().await;
        for (count, stored) in old.iter().enumerate() {
            if let Err(failure) = self.remove(stored).await {
                return Err(self.restore(old.iter().take(count), failure).await);
            }
        }
        let (group, mut made) = (self.group, Vec::new());
        for bulk in new.chunks(Writer::LARGEST_BULK) {
            match self.writer.create_rules(group, &group.project, bulk).await {
                Ok(Applied::Done(more)) => made.extend(more),
                Ok(Applied::Overtaken) => return Ok(Applied::Overtaken),
                Err(fault) => {
                    let (taken_back, _) = self.remove_all(&made).await;
                    self.has_changed |= taken_back < made.len();
                    let failure = Failure::from(fault).during("adding rules");
                    return Err(self.restore(old.iter(), failure).await);
                }
            }
        }
        self.has_changed |= !made.is_empty();
        Ok(Applied::Done(()))
    }

    /// How many it removed, and the failure that stopped it.
    async fn remove_all(&self, rules: &[StoredRule]) -> (usize, Result<()>) {
        let mut count = 0;
        let removals = waves(rules.iter().map(|stored| self.remove(stored)));
        for wave in removals {
            let results = wave.await;
            count += results.iter().flatten().count();
            if let Some(failure) = results.into_iter().find(Result::is_err) {
                return (count, failure);
            }
        }
        (count, Ok(()))
    }

    async fn remove(&self, stored: &StoredRule) -> Result<()> {
        let removed = self.writer.delete_rule(self.group, stored).await;
        match removed {
            Ok(()) => Ok(()),
            Err(failure) => {
                let line = self.line(stored).await;
                Err(failure.during(format_args!("removing {line}")))
            }
        }
    }

    async fn restore(
        &mut self,
        removed: impl Iterator<Item = &StoredRule>,
        mut failure: Failure,
    ) -> Failure {
        for stored in removed {
            let wanted = [stored.as_wanted()];
            let restored = self.writer.create_rules(self.group, &stored.owner, &wanted);
            if restored.await.is_err() {
                self.has_changed = true;
                let line = self.line(stored).await;
                failure = failure.during(format_args!("{line} is gone and cannot be put back"));
            }
        }
        failure
    }

    /// A rule in words, for a failure. If its remote's name cannot be had either, the ID will do.
    async fn line(&self, stored: &StoredRule) -> String {
        let _ = self.directory.learn(vec![&stored.rule]).await;
        self.directory.names().rule(&stored.rule)
    }
}
