//! Threads with large stacks, so that deep data and templates hit their limits before overflowing.

use std::process::ExitCode;

use gatewright_data::Error;
use tokio::runtime::{Builder, Runtime};

/// Only the pages that are touched take memory.
const STACK_SIZE: usize = 32 << 20;

pub(super) fn with_large_stack(work: impl FnOnce() -> ExitCode + Send + 'static) -> ExitCode {
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
    match thread.spawn(work) {
        Ok(thread) => thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => super::fail(&no_thread(&error), 1),
    }
}

pub(crate) fn runtime() -> Result<Runtime, Error> {
    Builder::new_multi_thread()
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()
        .map_err(|error| no_thread(&error))
}

fn no_thread(error: &std::io::Error) -> Error {
    Error::new(format!("cannot start a thread: {error}"))
        .remedy("raise the limits on memory, processes and open files (`ulimit -a`)")
}
