//! Runs plays: batches, host selection, loops, retries, handlers and failure.

pub(crate) mod events;
