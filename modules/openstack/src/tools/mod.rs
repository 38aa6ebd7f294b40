//! Commands that look at a whole cloud.

mod export;
mod graph;

pub(crate) use export::Export;
pub(crate) use graph::Graph;
