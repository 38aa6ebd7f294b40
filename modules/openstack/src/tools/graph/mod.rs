//! `graph`: who may reach whom.

mod dot;
mod mermaid;
mod picture;

use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::survey;
use crate::config::Access;
use crate::modules::OPENSTACK;
use picture::Picture;

pub(crate) struct Graph;

/// Draws who may reach whom: projects as boxes, groups in them, and ports on the arrows. Arrows
/// between projects are thick and blue, and those that are open to the world are red.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The name or ID of the one project whose rules to draw. Left out, it is all that you can see.
    project: Option<String>,
    /// The language to write: Graphviz's or Mermaid's.
    #[serde(default)]
    format: Format,
    /// Draw egress rules too, as dashed arrows.
    #[serde(default)]
    egress: bool,
    #[serde(flatten)]
    access: Access,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Dot,
    Mermaid,
}

impl Module for Graph {
    type Args = Args;

    const ABOUT: About = About {
        name: "graph",
        summary: "Draw who may reach whom, as Graphviz DOT or Mermaid",
        command_examples: "\
gatewright openstack graph --cloud admin
gatewright openstack graph --cloud admin --project alpha --format mermaid",
        returns: &[("graph", "The drawing's text.")],
        check_mode: CheckMode::Reads,
        ..OPENSTACK
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let (groups, directory) = survey(&args.access, &args.project, context).await?;
        let picture = Picture::new(&groups, &directory.names(), args.egress);
        let text = match args.format {
            Format::Dot => dot::write(&picture),
            Format::Mermaid => mermaid::write(&picture),
        };
        Ok(Outcome::ok().with("graph", text.as_str()).summary(text))
    }
}
