//! Frees nested collections without recursion: a loop can nest them deeper than the stack goes.

use std::any::Any;
use std::cell::RefCell;

thread_local! {
    /// What is still to be freed, while freeing is under way.
    static WAITING: RefCell<Option<Vec<Box<dyn Any>>>> = const { RefCell::new(None) };
}

pub(super) fn release(terms: impl Any) {
    let first = WAITING.with_borrow_mut(|waiting| match waiting {
        Some(waiting) => {
            waiting.push(Box::new(terms));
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
