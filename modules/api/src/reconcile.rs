//! Observe, plan, apply: how every module that manages a resource runs.

use crate::{Context, Failure, Mode, Outcome, Result, Status, pipeline};

/// How often a plan may be overtaken by somebody else's change before the task gives up.
pub(crate) const ATTEMPTS: usize = 5;

/// A wanted state, with the means to read and change the real one.
pub trait Resource: Sync {
    /// What exists, normalised, and whatever else a plan needs to have read.
    type State: Clone + Send + Sync;
    type Step: Send + Sync;

    /// Reads, and changes nothing.
    fn observe(&self, context: &Context) -> impl Future<Output = Result<Self::State>> + Send;

    /// Decides, with no I/O. It refuses here whatever can be known to be impossible.
    fn plan(&self, state: &Self::State) -> Result<Vec<Self::Step>>;

    /// Carries out one step. Never called in check mode.
    fn apply(
        &self,
        step: &Self::Step,
        state: Self::State,
        context: &Context,
    ) -> impl Future<Output = Result<Applied<Self::State>>> + Send;

    /// The state after a step, worked out in memory, for a resource that reports on that state.
    fn pretend(&self, _step: &Self::Step, state: Self::State) -> Self::State {
        state
    }

    /// Under `--check`, leaves the planned state where later tasks will observe it.
    fn remember(&self, _before: &Self::State, _planned: &Self::State, _context: &Context) {}

    /// Whether the task reports a change. A step that only the host can weigh may have made none.
    fn has_changed(&self, steps: &[Self::Step], _after: &Self::State) -> bool {
        !steps.is_empty()
    }

    /// Return values, diffs and warnings. The status is set by [`Resource::has_changed`].
    fn describe(&self, before: &Self::State, steps: &[Self::Step], after: &Self::State) -> Outcome;
}

pub enum Applied<State> {
    Done(State),
    /// Somebody else changed the resource first, and this step did nothing: observe again.
    Overtaken,
}

impl<State> Applied<State> {
    pub fn map<Other>(self, convert: impl FnOnce(State) -> Other) -> Applied<Other> {
        match self {
            Self::Done(state) => Applied::Done(convert(state)),
            Self::Overtaken => Applied::Overtaken,
        }
    }
}

/// Brings a resource to its wanted state or, in check mode, says what that would take.
pub async fn reconcile<R: Resource>(resource: &R, context: &Context) -> Result<Outcome> {
    pipeline::observe_ahead(&*context.host, || converge(resource, context)).await
}

async fn converge<R: Resource>(resource: &R, context: &Context) -> Result<Outcome> {
    let mut before = resource.observe(context).await?;
    pipeline::end_observation(&*context.host);
    if context.is_check() {
        return predict(resource, &before, context);
    }
    let mut state = before.clone();
    let mut done = Vec::new();
    for _ in 0..ATTEMPTS {
        let applied = apply_plan(resource, state, &mut done, context).await;
        let partly_done = |failure: Failure| failure.after(Outcome::changed_if(!done.is_empty()));
        if let Applied::Done(after) = applied.map_err(partly_done)? {
            return Ok(conclude(resource, &before, &done, &after));
        }
        state = resource.observe(context).await.map_err(partly_done)?;
        if done.is_empty() {
            before = state.clone();
        }
    }
    Err(always_overtaken().after(Outcome::changed_if(!done.is_empty())))
}

pub(crate) fn always_overtaken() -> Failure {
    let message = format!("something else changed it during each of {ATTEMPTS} attempts");
    Failure::new(message).remedy("find what else manages it, and run again")
}

async fn apply_plan<R: Resource>(
    resource: &R,
    mut state: R::State,
    done: &mut Vec<R::Step>,
    context: &Context,
) -> Result<Applied<R::State>> {
    for step in resource.plan(&state)? {
        match resource.apply(&step, state, context).await? {
            Applied::Done(next) => state = next,
            Applied::Overtaken => return Ok(Applied::Overtaken),
        }
        done.push(step);
    }
    Ok(Applied::Done(state))
}

fn predict<R: Resource>(resource: &R, before: &R::State, context: &Context) -> Result<Outcome> {
    let steps = resource.plan(before)?;
    let after = steps
        .iter()
        .fold(before.clone(), |state, step| resource.pretend(step, state));
    if context.mode == Mode::CheckRun && !steps.is_empty() {
        resource.remember(before, &after, context);
    }
    Ok(conclude(resource, before, &steps, &after))
}

fn conclude<R: Resource>(
    resource: &R,
    before: &R::State,
    steps: &[R::Step],
    after: &R::State,
) -> Outcome {
    let status = if resource.has_changed(steps, after) {
        Status::Changed
    } else {
        Status::Ok
    };
    Outcome {
        status,
        ..resource.describe(before, steps, after)
    }
}
