//! `graph`: who may reach whom.

mod dot;
mod mermaid;
mod picture;

use std::collections::HashSet;

use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Source;
use crate::modules::OPENSTACK;
use picture::Picture;

pub(crate) struct Graph;

/// Draws who may reach whom: projects as boxes, groups in them, and ports on the arrows. Arrows
/// between projects are thick and blue, and those that are open to the world are red. An arrow
/// marked "by address" joins two groups although no rule names the first.
///
/// A rule that admits over 256 ports by address is drawn from its remote, not from each group.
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
    source: Source,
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
        let (_, cloud) = args.source.read(context).await?;
        let project = args.project.as_deref();
        let is_drawn = |id: &str| project.is_none_or(|it| cloud.is_project(id, it));
        let groups = cloud
            .groups
            .values()
            .filter(|it| is_drawn(&it.label.project));
        let groups: Vec<_> = groups.collect();
        let projects: HashSet<_> = groups.iter().map(|it| &it.label.project).collect();
        if let Some(project) = project.filter(|_| projects.len() != 1) {
            let count = if projects.is_empty() {
                "no"
            } else {
                "more than one"
            };
            let message = format!("`{project}` names {count} project whose groups you can see");
            let failure = Failure::new(message).remedy("check the name, or give the project's ID");
            return Err(failure.parameter("project"));
        }
        let picture = Picture::new(&cloud, &groups, args.egress);
        let text = match args.format {
            Format::Dot => dot::write(&picture),
            Format::Mermaid => mermaid::write(&picture),
        };
        Ok(Outcome::ok().with("graph", text.as_str()).summary(text))
    }
}
