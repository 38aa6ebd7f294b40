//! Keystone and Neutron: a handle that reads, and one that writes.

mod cloud;
mod exchange;
mod fault;
mod forecast;
mod login;
mod projects;
mod reader;
mod session;
mod writer;

use std::sync::Arc;

use gatewright_api::{Context, Result};

use crate::config::Access;
pub(crate) use fault::Fault;
pub(crate) use projects::Sight;
pub(crate) use reader::{Kind, Query, Reader};
pub(crate) use writer::Writer;

/// Logs in, unless this run already has.
pub(crate) async fn connect(access: &Access, context: &Context) -> Result<(Reader, Writer)> {
    access.conceal(&context.run.secrets);
    let cloud = Arc::new(cloud::Cloud::connect(access, context).await?);
    let reader = Reader::new(Arc::clone(&cloud), context);
    Ok((reader.clone(), Writer::new(cloud, reader)))
}
