//! Commands that look at a whole cloud.

mod export;
mod graph;

use gatewright_api::{Context, Result};

pub(crate) use export::Export;
pub(crate) use graph::Graph;

use crate::client::{self, Query};
use crate::config::Access;
use crate::directory::Directory;
use crate::model::Group;

/// The groups of one project or of all that the user can see, by project and name. The directory
/// knows the names of all that they refer to.
async fn survey(
    access: &Access,
    project: &Option<String>,
    context: &Context,
) -> Result<(Vec<Group>, Directory)> {
    let directory = Directory::new(client::connect(access, context).await?.0);
    let project = directory.given_project(project).await?;
    let query = Query::default().within(project.as_deref());
    let mut groups = directory.reader.groups(query).await?;
    directory.note(groups.iter().map(Group::label));
    let rules = groups.iter().flat_map(|group| group.rules.iter());
    let rules = rules.map(|stored| &stored.rule).collect();
    directory.learn(rules).await?;
    groups.sort_by_cached_key(|group| (directory.names().group(&group.label()), group.id.clone()));
    Ok((groups, directory))
}
