//! A file in a private folder of the host, for a download to arrive in.

use std::path::Path;

use gatewright_api::host::{Process, Script};
use gatewright_api::{Context, Failure, Result};
use parking_lot::Mutex;
use reqwest::Response;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use crate::files::disk::{Read, observe};
use crate::step::{perform, read, step, tool};

pub(crate) struct Scratch {
    folder: String,
    pub(crate) path: String,
    pub(super) has_curl: bool,
    /// Removes the folder if the task or its connection ends before [`Scratch::discard`].
    keeper: Mutex<Option<Process>>,
}

impl Scratch {
    /// `parent` may be empty, for the host's temporary folder. Call [`Scratch::discard`] after.
    pub(crate) async fn new(parent: &str, name: &str, context: &Context) -> Result<Self> {
        let here = if parent.starts_with('-') { "./" } else { "" };
        let script = step!("scratch.sh").arg(format!("{here}{parent}"));
        let reply = read(script, "making a temporary folder", context).await?;
        let folder = reply.text("folder").to_owned();
        // A host that grants no second channel can still download.
        let keeper = context.host.spawn(step!("keep.sh").arg(&folder)).await;
        Ok(Self {
            keeper: Mutex::new(keeper.ok()),
            path: format!("{folder}/{name}"),
            folder,
            has_curl: reply.has("curl"),
        })
    }

    /// Removes the folder. A failure to is not worth hiding the task's own result for.
    pub(crate) async fn discard(self, context: &Context) {
        if let Some(mut keeper) = self.keeper.into_inner() {
            // A line, since the end of input does not pass through the terminal that sudo may need.
            let _ = keeper.stdin.write_all(b"\n").await;
            let _ = keeper.stdin.flush().await;
            drop(keeper.stdin);
            if keeper.exit.await.is_ok_and(|code| code == 0) {
                return;
            }
        }
        let _ = context.host.script(tool(["rm", "-rf", &self.folder])).await;
    }

    /// Stores a reply that came to the controller, a piece at a time.
    pub(super) async fn store(&self, mut response: Response, context: &Context) -> Result<()> {
        let unwritable = |error| Failure::new(format!("cannot store the download: {error}"));
        let is_ours = context.host.is_local() && !context.host.is_escalated();
        let file = if is_ours {
            std::fs::File::create(&self.path)
        } else {
            tempfile::tempfile()
        };
        let mut file = tokio::fs::File::from_std(file.map_err(unwritable)?);
        let broken = |error: reqwest::Error| {
            let cause = if error.is_timeout() {
                "timed out"
            } else {
                "was cut off"
            };
            Failure::new(format!("the download {cause}")).remedy("run the task again")
        };
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            file.write_all(&chunk).await.map_err(unwritable)?;
        }
        file.flush().await.map_err(unwritable)?;
        if is_ours {
            return Ok(());
        }
        let size = file.stream_position().await.map_err(unwritable)?;
        file.rewind().await.map_err(unwritable)?;
        let script = Script::new(r#"cat >"$1" && [ "$(wc -c <"$1")" -eq "$2" ]"#)
            .args([&self.path, &size.to_string()])
            .stream(size, Box::new(file));
        let output = context.host.script(script).await?;
        output.or_fail("storing the download").map(drop)
    }

    pub(super) async fn gunzip(&self, context: &Context) -> Result<()> {
        let script = step!("gunzip.sh").arg(&self.path);
        perform(script, "unpacking the reply", context)
            .await
            .map(drop)
    }

    pub(in crate::network) async fn content(&self, context: &Context) -> Result<Vec<u8>> {
        let limit = Read::Content(super::BODY_LIMIT as u64);
        let seen = observe(&*context.host, Path::new(&self.path), limit).await?;
        Ok(seen.content.as_deref().unwrap_or_default().to_vec())
    }
}
