//! One client for every service of a cloud.

mod catalog;
mod cloud;
mod exchange;
mod fault;
mod login;
mod openid;
mod pages;
mod session;
mod token;

pub(crate) use cloud::Cloud;
pub(crate) use exchange::Effect;
pub(crate) use fault::{is_missing_or_forbidden, lacking};
pub(crate) use token::Token;
