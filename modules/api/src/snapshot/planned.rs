//! A snapshot with planned changes laid over it.

use super::{Collections, Snapshot};
use crate::record::{SavedPlan, checksum};
use crate::store::{Change, Kind, Memory, Object, is_same_server};
use crate::{Context, Failure, Result, controller_file};

/// How a suite's snapshots hold its kinds.
#[derive(Clone, Copy)]
pub struct Layout {
    /// All the kinds that a plan can name.
    pub kinds: &'static [&'static Kind],
    /// The name of a kind's collection, which a snapshot need not have.
    pub collection: fn(&Kind) -> String,
}

/// The two states between which a change in access is worked out.
pub struct Comparison {
    /// From the server's state to the later one.
    pub changes: Vec<Change>,
    /// From the server's state back to the earlier one, if that is another.
    pub reverts: Vec<Change>,
    /// Whether the meaning is to have its `baselines`, which take a survey of all access.
    pub wants_baseline: bool,
}

impl Comparison {
    /// The earlier state and the later one.
    pub fn states(&self, now: Snapshot, layout: Layout) -> Result<(Snapshot, Snapshot)> {
        let later = now.after(&self.changes, layout)?;
        if self.reverts.is_empty() {
            return Ok((now, later));
        }
        Ok((now.after(&self.reverts, layout)?, later))
    }

    /// The checksum of the earlier state's access, which `survey` gives as lines in any order.
    pub fn baselines(&self, survey: impl FnOnce() -> Result<Vec<String>>) -> Result<Vec<String>> {
        if !self.wants_baseline {
            return Ok(Vec::new());
        }
        let mut lines = survey()?;
        lines.sort();
        Ok(vec![checksum(&lines.join("\n"))])
    }
}

impl Snapshot {
    fn after(&self, changes: &[Change], layout: Layout) -> Result<Self> {
        let mut collections: Collections = self.parse()?;
        let memory = Memory::new(layout.kinds);
        for kind in layout.kinds {
            if let Some(objects) = collections.get_mut(&(layout.collection)(kind)) {
                memory.load(kind, objects.drain(..).map(Object::from));
            }
        }
        for (kind, after) in layout.kinds.iter().zip(memory.after(changes)) {
            if let Some(objects) = collections.get_mut(&(layout.collection)(kind)) {
                objects.extend(after.into_iter().map(Object::into));
            }
        }
        Ok(Self::new(
            self.system,
            self.server.clone(),
            &collections,
            self.unreadable.clone(),
        ))
    }

    /// As it would be after the plan in a file on the controller, if one is given.
    pub fn after_plan(self, path: Option<&str>, layout: Layout, context: &Context) -> Result<Self> {
        let Some(path) = path else {
            return Ok(self);
        };
        let plan = SavedPlan::from_text(&controller_file::read_text(path, context)?, path)?;
        let mut servers = plan
            .servers
            .iter()
            .filter(|it| it.suite == self.system)
            .peekable();
        let first = servers.peek().map(|server| &server.identity);
        if let Some(other) =
            first.filter(|_| !servers.any(|it| is_same_server(&it.identity, &self.server)))
        {
            let message = format!("{path} is for another server: {other}, not {}", self.server);
            return Err(Failure::new(message)
                .remedy("ask that server, or a snapshot of it")
                .parameter("after"));
        }
        let records = plan
            .changes
            .iter()
            .filter(|it| is_same_server(&it.server, &self.server));
        let changes = records.map(|record| record.change(layout.kinds));
        self.after(&changes.collect::<Result<Vec<_>>>()?, layout)
    }
}
