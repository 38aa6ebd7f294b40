//! Modules that talk to servers, from the task's host.

mod get_url;
mod http;
mod uri;
mod wait_for;
mod wait_for_connection;

use std::time::Duration;

use gatewright_api::Entry;
use tokio::time::Instant;

pub(crate) use http::{Scratch, fetch_bytes, fetch_file, fetch_text};

pub(crate) fn modules() -> Vec<Entry> {
    vec![
        Entry::of::<get_url::GetUrl>(),
        Entry::of::<uri::Uri>(),
        Entry::of::<wait_for::WaitFor>(),
        Entry::of::<wait_for_connection::WaitForConnection>(),
    ]
}

/// The wait before the next try: `sleep` seconds, but never none and never past the deadline.
fn between_tries(sleep: u32, deadline: Instant) -> Duration {
    let left = deadline.saturating_duration_since(Instant::now());
    let wanted = Duration::from_secs(sleep.into());
    wanted.min(left).max(Duration::from_millis(50))
}
