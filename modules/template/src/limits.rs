//! What one evaluation may cost, with all the variables that it reads.
//!
//! An evaluation never leaves its thread, so the budget is kept per thread.

use std::cell::{Cell, RefCell};

use gatewright_data::Value;

use super::error::{EvalError, Result};

/// A step is one operation, one item of a collection, or `BYTES_PER_STEP` of new text.
const MAX_STEPS: usize = 20_000_000;
const BYTES_PER_STEP: usize = 128;
pub(super) const STEPS_PER_TEMPLATE: usize = 40;
/// Adding to a shared collection copies a few nodes of a tree, however long it is.
pub(super) const STEPS_PER_SHARED_CHANGE: usize = 16;
const STEPS_PER_PROBE: usize = 100_000;
/// The memory that a step can take, with the copies that are made on the way.
const MAX_BYTES_PER_STEP: usize = 384;
pub(super) const MAX_TEXT_BYTES: usize = 128 << 20;
const MAX_ITEMS: usize = 2_000_000;
/// Variables that read variables, and templates that call the `template` lookup.
const MAX_TEMPLATE_DEPTH: usize = 100;
const MAX_VALUE_DEPTH: usize = 300;
/// Macros within variables multiply the depths, so the stack itself is watched too.
const MAX_STACK_BYTES: usize = 5 << 20;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static TEMPLATE_DEPTH: Cell<usize> = const { Cell::new(0) };
    static VALUE_DEPTH: Cell<usize> = const { Cell::new(0) };
    static STACK_BASE: Cell<Option<usize>> = const { Cell::new(None) };
    /// The limit that was exceeded. Failures can be stored in values, so all later work is refused.
    static EXCEEDED: RefCell<Option<EvalError>> = const { RefCell::new(None) };
}

/// Runs one evaluation with a fresh budget.
pub(super) fn with_budget<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    if STACK_BASE.get().is_some() {
        return work();
    }
    STACK_BASE.set(Some(stack_position()));
    STEPS.set(0);
    let result = work();
    STACK_BASE.set(None);
    match (EXCEEDED.take(), result) {
        (Some(passed), Ok(_)) => Err(passed),
        (_, result) => result,
    }
}

pub(super) fn spend(steps: usize) -> Result<()> {
    let earlier = STEPS.replace(STEPS.get().saturating_add(steps));
    if STEPS.get() <= MAX_STEPS {
        return if earlier / STEPS_PER_PROBE == STEPS.get() / STEPS_PER_PROBE {
            Ok(())
        } else {
            probe_memory(steps + STEPS_PER_PROBE)
        };
    }
    Err(exceed(
        format!("the template passes the limit of {MAX_STEPS} steps"),
        "loop over less, or compute the value once with `set_fact`",
    ))
}

/// [`spend`] where no failure can be returned. Past the limit, the next step fails.
pub(super) fn charge(steps: usize) {
    let _ = spend(steps);
}

pub(super) fn steps_spent() -> Result<usize> {
    spend(0).map(|()| STEPS.get())
}

/// Running out of memory would end the process, so room for the next steps is asked for first.
fn probe_memory(steps: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    let granted = room.try_reserve_exact(steps.saturating_mul(MAX_BYTES_PER_STEP));
    std::hint::black_box(room);
    granted.map_err(|_| {
        let cause = "the template passes the limit of the process's memory";
        exceed(cause.into(), "make smaller values, or raise `ulimit -v`")
    })
}

/// To be called before making a text of this length.
pub(super) fn make_text(bytes: usize) -> Result<()> {
    check_text(bytes)?;
    spend(bytes / BYTES_PER_STEP)
}

pub(super) fn check_text(bytes: usize) -> Result<()> {
    if bytes <= MAX_TEXT_BYTES {
        return Ok(());
    }
    let most = MAX_TEXT_BYTES >> 20;
    Err(exceed(
        format!("the template's text passes the limit of {most} MiB"),
        "move large content with `copy` instead",
    ))
}

/// To be called before making a list of this length.
pub(super) fn make_items(count: usize) -> Result<()> {
    check_items(count)?;
    spend(count / 4)
}

/// To be called before adding this many items to a collection that stays shared.
pub(super) fn extend_shared(count: usize) -> Result<()> {
    spend(STEPS_PER_SHARED_CHANGE)?;
    make_items(count)
}

/// Refuses a value that is too deep to walk, or holds a list that is too long to copy.
pub(super) fn check_shape(value: &Value) -> Result<()> {
    let summary = value.summary();
    if usize::from(summary.depth) > MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    check_items(summary.longest_list as usize)
}

/// Also refuses a value that would be too long when printed. Its parts can be shared, so that it
/// doubles with each task at no cost.
pub(super) fn check_value(value: &Value) -> Result<()> {
    check_shape(value)?;
    check_text(value.summary().size)
}

/// To be called before printing a value or going through all of it. Gives its printed size.
pub(super) fn walk_value(value: &Value) -> Result<usize> {
    check_value(value)?;
    let size = value.summary().size;
    spend(size / BYTES_PER_STEP).map(|()| size)
}

pub(super) fn check_items(count: usize) -> Result<()> {
    if count <= MAX_ITEMS {
        return Ok(());
    }
    Err(exceed(
        format!("the template's list passes the limit of {MAX_ITEMS} items"),
        "make a shorter list",
    ))
}

/// Goes one template deeper.
pub(super) fn in_template<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    if TEMPLATE_DEPTH.get() >= MAX_TEMPLATE_DEPTH {
        return Err(exceed(
            format!("variables pass the limit of {MAX_TEMPLATE_DEPTH} levels of recursion"),
            "look for a variable that is defined in terms of itself",
        ));
    }
    check_stack()?;
    spend(STEPS_PER_TEMPLATE)?;
    TEMPLATE_DEPTH.set(TEMPLATE_DEPTH.get() + 1);
    let result = work();
    TEMPLATE_DEPTH.set(TEMPLATE_DEPTH.get() - 1);
    result
}

/// Goes one level into a list or mapping.
pub(super) fn in_value<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    if VALUE_DEPTH.get() >= MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    spend(1)?;
    VALUE_DEPTH.set(VALUE_DEPTH.get() + 1);
    let result = work();
    VALUE_DEPTH.set(VALUE_DEPTH.get() - 1);
    result
}

fn too_deep() -> EvalError {
    exceed(
        format!("a value passes the limit of {MAX_VALUE_DEPTH} levels of recursion"),
        "look for a list or mapping that holds itself",
    )
}

pub(super) fn check_stack() -> Result<()> {
    let used = STACK_BASE.get().map(|base| base.abs_diff(stack_position()));
    if used.unwrap_or(0) <= MAX_STACK_BYTES {
        return spend(1);
    }
    let most = MAX_STACK_BYTES >> 20;
    Err(exceed(
        format!("the template's recursion passes the limit of {most} MiB of stack"),
        "look for a variable or macro that is defined in terms of itself",
    ))
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

fn exceed(message: String, remedy: &str) -> EvalError {
    STEPS.set(usize::MAX);
    EXCEEDED.with_borrow_mut(|passed| {
        let first = passed.get_or_insert_with(|| EvalError::new(message).remedy(remedy));
        first.clone()
    })
}
