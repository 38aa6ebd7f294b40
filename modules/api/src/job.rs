//! What every background job has: an ID, a file on its host, and the result's fields about it.

use serde_json::{Value as Json, json};

use crate::{Context, Result};

pub fn new_id() -> String {
    let (random, _) = uuid::Uuid::new_v4().as_u64_pair();
    format!("j{}.{}", random % 1_000_000_000_000, std::process::id())
}

/// The folder of the jobs' files, before `~` and `$NAME` are expanded on the host.
pub fn folder(context: &Context) -> Result<String> {
    Ok(match context.variables.variable("ansible_async_dir")? {
        Some(folder) => folder.to_string(),
        None => std::env::var("ANSIBLE_ASYNC_DIR").unwrap_or("~/.ansible_async".into()),
    })
}

pub fn progress(id: &str, file: &str, finished: bool) -> Json {
    json!({ "started": true, "finished": finished, "ansible_job_id": id, "results_file": file })
}
