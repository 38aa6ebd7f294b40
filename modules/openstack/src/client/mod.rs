//! One client for every service of a cloud.

mod catalog;
mod cloud;
mod exchange;
mod fault;
mod forecast;
mod login;
mod openid;
mod pages;
mod projects;
mod query;
mod reader;
mod session;
mod token;
mod writer;

use std::sync::Arc;

use futures_util::future::{JoinAll, join_all};
use gatewright_api::{Context, Result};

use crate::config::Access;
pub(crate) use cloud::Cloud;
pub(crate) use exchange::Effect;
pub(crate) use fault::{is_missing_or_forbidden, lacking};
pub(crate) use projects::Sight;
pub(crate) use query::Query;
pub(crate) use reader::{Kind, Reader};
pub(crate) use token::Token;
pub(crate) use writer::Writer;

/// The most requests that one task has under way at once.
const SIDE_BY_SIDE: usize = 8;

/// Cuts independent requests into waves, to be awaited one after another.
pub(crate) fn waves<F: Future>(work: impl Iterator<Item = F>) -> Vec<JoinAll<F>> {
    let (mut work, mut waves) = (work.peekable(), Vec::new());
    while work.peek().is_some() {
        waves.push(join_all(Vec::from_iter(work.by_ref().take(SIDE_BY_SIDE))));
    }
    waves
}

/// Logs in, unless this run already has.
pub(crate) async fn connect(access: &Access, context: &Context) -> Result<(Reader, Writer)> {
    let cloud = Arc::new(Cloud::connect(access, context).await?);
    cloud.token.require_any_project()?;
    let reader = Reader::new(Arc::clone(&cloud), context);
    Ok((
        reader.clone(),
        Writer::new(cloud, reader, Arc::clone(&context.run)),
    ))
}
