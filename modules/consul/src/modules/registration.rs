//! What the modules for an agent's services and checks share.

use gatewright_api::store::{Change, Object, Operation, Plan, Planner, Presence, Wanted};
use gatewright_api::{Failure, Outcome, Result};

use crate::store::Reading;

/// The ID that a task's object has: `id`, or else `name`.
pub(super) fn id(id: &Option<String>, name: &Option<String>, state: Presence) -> Result<String> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    if state == Presence::Present && given(name).is_none() {
        return Err(Failure::new("`name` is required"));
    }
    let id = given(id).or_else(|| given(name));
    id.ok_or_else(|| Failure::new("`state: absent` needs `id` or `name`"))
}

pub(super) struct Registration {
    pub(super) wanted: Wanted,
    /// The name of the return value.
    pub(super) key: &'static str,
    pub(super) reading: Reading,
}

impl Planner for Registration {
    type State = Option<Object>;

    async fn observe(&self) -> Result<Option<Object>> {
        let Wanted { kind, fields, .. } = &self.wanted;
        Ok(self.reading.reader.get(kind, kind.id_of(fields)).await?)
    }

    fn plan(&self, held: &Option<Object>) -> Result<Plan> {
        Ok(Plan::of(self.wanted.change(held.as_ref())?))
    }

    fn record(&self, held: &mut Option<Object>, made: &Change) {
        held.clone_from(&made.after);
    }

    fn names(&self, _: &Option<Object>) -> Vec<String> {
        vec![self.wanted.kind.id_of(&self.wanted.fields).to_lowercase()]
    }

    fn describe(&self, _: &Option<Object>, made: &[Change], after: &Option<Object>) -> Outcome {
        let subject = format!(
            "{} {}",
            self.key,
            self.wanted.kind.id_of(&self.wanted.fields)
        );
        let outcome = self
            .reading
            .qualify(Outcome::ok().with(self.key, after.clone()));
        let Some(change) = made.first() else {
            let state = if after.is_some() {
                "up to date"
            } else {
                "absent"
            };
            return outcome.summary(format!("{subject}: {state}"));
        };
        let operation = match change.operation() {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "remove",
        };
        outcome
            .with("operation", operation)
            .summary(format!("{subject}: {operation}"))
            .diff(change.diff(subject, &|_| None))
    }
}
