//! Frees nested collections without recursion: a loop can nest them deeper than the stack goes.

use std::cell::RefCell;

use super::Term;

thread_local! {
    /// What is still to be freed, while freeing is under way.
    static WAITING: RefCell<Option<Vec<Vec<Term>>>> = const { RefCell::new(None) };
}

pub(super) fn release(terms: Vec<Term>) {
    let first = WAITING.with_borrow_mut(|waiting| match waiting {
        Some(waiting) => {
            waiting.push(terms);
            None
        }
        None => {
            *waiting = Some(Vec::new());
            Some(terms)
        }
    });
    if let Some(first) = first {
        drop(first);
        while let Some(next) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
            drop(next);
        }
        WAITING.set(None);
    }
}
