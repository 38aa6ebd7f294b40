//! The file in the leader's data directory that allows one more bootstrap.

use gatewright_api::host::Script;
use gatewright_api::{Context, Result};

pub(super) async fn write(data_dir: &str, index: u64, context: &Context) -> Result<()> {
    let script = Script::new(include_str!("write_reset.sh")).args([data_dir, &index.to_string()]);
    let output = context.host.script(script).await?;
    let written = output.or_fail(format_args!("cannot write the reset file in {data_dir}"));
    written.map(drop).map_err(|failure| {
        failure
            .remedy("run this on the leader, as a user who may write its data directory")
            .parameter("data_dir")
    })
}

/// A follower leaves the file lying, and would honour it once it became the leader.
pub(super) async fn remove(data_dir: &str, context: &Context) -> Result<()> {
    let path = format!("{data_dir}/acl-bootstrap-reset");
    let script = Script::program(["rm", "-f", "--", &path]);
    let output = context.host.script(script).await?;
    output
        .or_fail(format_args!("cannot remove {path}"))
        .map(drop)
}
