//! `slurp`: a file's content as a return value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gatewright_api::{About, CheckMode, Context, Module, Outcome, Property, Result, pipeline};
use schemars::JsonSchema;
use serde::Deserialize;

use super::disk::{Read, TEXT_LIMIT, expand, observe, shown};

pub(super) struct Slurp;

/// Reads a file of up to 64 MiB from the host. `fetch` takes larger ones.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file on the host.
    #[schemars(extend("x-aliases" = ["path"]))]
    src: String,
}

impl Module for Slurp {
    type Args = Args;

    const ABOUT: About = About {
        name: "slurp",
        summary: "Read a file from the host",
        examples: r"
- name: Read the agent's configuration
  slurp:
    src: /etc/consul/config.json
  register: config
",
        returns: &[
            ("content", "The content, for the `b64decode` filter."),
            ("encoding", "Always `base64`."),
            ("source", "The path that was read."),
        ],
        check_mode: CheckMode::Reads,
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let path = expand(&args.src, context).await?;
        let host = &*context.host;
        let read = || observe(host, &path, Read::Content(TEXT_LIMIT));
        let seen = pipeline::observe_ahead(host, read).await?;
        seen.readable_file()?;
        Ok(Outcome::ok()
            .with("content", STANDARD.encode(seen.content.unwrap_or_default()))
            .with("source", shown(&path))
            .with("encoding", "base64"))
    }
}
