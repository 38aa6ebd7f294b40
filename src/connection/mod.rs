//! Which machine a task runs on and as whom, and the shells that run it there.

mod buffer;
mod channel;
mod child;
mod endpoint;
mod escalate;
mod helper;
mod host;
mod local;
mod machine;
mod pool;
mod process;
mod resolve;
mod shell;
mod ssh;
mod stream;

pub(crate) use endpoint::Endpoint;
pub(crate) use helper::run_helper;
pub(crate) use pool::Pool;
pub(crate) use resolve::{
    BASTION_VARIABLE, Keywords, Request, Setting, explain, is_connection_variable,
    is_secret_variable,
};
