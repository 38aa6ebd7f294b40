//! apt's lists of available packages.

use std::time::Duration;

use gatewright_api::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::{perform, read, step};

#[derive(Deserialize, JsonSchema)]
pub(in crate::system::packages) struct Retries {
    /// How often to try fetching the lists.
    #[schemars(extend("default" = 5))]
    update_cache_retries: u32,
    /// The longest wait between two tries, in seconds. The wait starts at one and doubles.
    #[schemars(extend("default" = 12))]
    update_cache_retry_max_delay: u64,
}

pub(super) struct Age {
    /// When the lists were fetched, in seconds since 1970.
    pub(super) fetched: u64,
    pub(super) seconds: u64,
}

pub(super) async fn age(context: &Context) -> Result<Age> {
    let reply = read(step!("cache_age.sh"), "reading apt's lists", context).await?;
    let [now, fetched] = ["now", "fetched"].map(|it| reply.text(it).parse().unwrap_or(0_u64));
    Ok(Age {
        fetched,
        seconds: now.saturating_sub(fetched),
    })
}

pub(super) async fn update(retries: &Retries, context: &Context) -> Result<()> {
    let mut tries = 0;
    loop {
        let script = step!("apt_get.sh").args(["", "-q", "update"]);
        let result = perform(script, "Failed to update apt cache", context).await;
        tries += 1;
        // A missing tool or a lost connection has no exit code, and will not mend.
        let may_pass = |it: &gatewright_api::Failure| it.partial().fields.contains_key("rc");
        if tries >= retries.update_cache_retries || !result.as_ref().is_err_and(may_pass) {
            return result.map(drop);
        }
        let delay = 2_u64.saturating_pow(tries - 1);
        let _waiting = context.waiting("apt-get update failed; trying again");
        let delay = delay.min(retries.update_cache_retry_max_delay);
        tokio::time::sleep(Duration::from_secs(delay)).await;
    }
}
