//! Carries out a plan for a group's rules so that a failure leaves the old ones in place.

use gatewright_api::{Applied, Failure, Result};

use super::resource::after_a_change;
use crate::client::{Writer, waves};
use crate::directory::Directory;
use crate::model::{Label, RulePlan, StoredRule, WantedRule};

pub(super) async fn apply(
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
    if !plan.trades_rules() {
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
        let mut results = Vec::new();
        let removals = waves(plan.remove.iter().map(|stored| self.remove(stored)));
        for wave in removals {
            results.extend(wave.await);
            if results.iter().any(Result::is_err) {
                break;
            }
        }
        self.has_changed |= results.iter().any(Result::is_ok);
        results
            .into_iter()
            .collect::<Result<()>>()
            .map(Applied::Done)
    }

    /// Removes `old` and adds `new`. If that fails, it puts back what it removed.
    async fn exchange(&mut self, old: &[StoredRule], new: &[WantedRule]) -> Result<Applied<()>> {
        for (count, stored) in old.iter().enumerate() {
            if let Err(failure) = self.remove(stored).await {
                return Err(self.restore(old.iter().take(count), failure).await);
            }
        }
        let made = self
            .writer
            .create_rules(self.group, &self.group.project, new);
        match made.await {
            Ok(Applied::Done(made)) => {
                self.has_changed |= !made.is_empty();
                Ok(Applied::Done(()))
            }
            Ok(Applied::Overtaken) => Ok(Applied::Overtaken),
            Err(fault) => {
                let failure = Failure::from(fault).during("adding rules");
                Err(self.restore(old.iter(), failure).await)
            }
        }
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
