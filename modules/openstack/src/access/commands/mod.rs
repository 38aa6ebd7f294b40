//! The modules and commands that ask about access.

mod audit;
mod diff;
mod reach;
mod snapshot;

use gatewright_api::snapshot::Snapshot;
use gatewright_api::{About, CheckMode, Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use audit::Audit;
pub(crate) use diff::Diff;
pub(crate) use reach::Reach;
pub(crate) use snapshot::TakeSnapshot;

use super::backend::Backend;
use super::cloud::Cloud;
use super::read::{self, SYSTEM};
use crate::config::Access;
use crate::modules::OPENSTACK;

const QUESTION: About = About {
    collection: "gatewright.cloud",
    check_mode: CheckMode::Reads,
    ..OPENSTACK
};

/// The cloud to ask about.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Source {
    /// A file on the controller, from `gatewright openstack snapshot`, to read in place of the
    /// cloud. Then no request is sent.
    snapshot: Option<String>,
    /// A saved plan, on the controller. The answer is then for the cloud as it would be after it.
    after: Option<String>,
    /// Neutron's firewall driver. Left out, it is what an admin can infer from the agents and the
    /// ports; else the answer is unknown wherever the drivers disagree.
    backend: Option<Backend>,
    #[serde(flatten)]
    access: Access,
}

impl Source {
    pub(crate) async fn read(&self, context: &Context) -> Result<(Snapshot, Cloud)> {
        let snapshot = match &self.snapshot {
            Some(path) => Snapshot::load(path, SYSTEM, context)?,
            None => read::snapshot(&self.access, context).await?,
        };
        let snapshot = snapshot.after_plan(self.after.as_deref(), read::LAYOUT, context)?;
        let cloud = Cloud::new(&snapshot, self.backend)?;
        Ok((snapshot, cloud))
    }
}
