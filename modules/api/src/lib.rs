//! The contract between gatewright and its modules: `run(typed arguments, Context) -> Outcome`.

pub mod accounts;
pub mod audit;
mod context;
mod controller_file;
mod failure;
pub mod host;
pub mod http;
pub mod job;
mod listing;
mod module;
mod outcome;
pub mod pipeline;
mod printed;
pub mod private_file;
mod reconcile;
pub mod record;
mod run;
mod secret;
mod secret_names;
mod signals;
pub mod snapshot;
pub mod spec;
pub mod store;
pub mod table;
mod zone;

pub use context::{
    Caller, Context, Mode, TaskFiles, TaskVariables, TemplateOptions, Terminal, Waiting,
};
pub use failure::Failure;
pub use host::Host;
pub use listing::Listing;
pub use module::{About, Called, CheckMode, Entry, Module, Property, Shorthand, Suite};
pub use outcome::{Diff, Fields, Outcome, Status};
pub use printed::printed_result;
pub use reconcile::{Applied, Resource, reconcile};
pub use run::{Lock, Run};
pub use secret::{MASK, Secret, Secrets};
pub use secret_names::{is_secret_key, may_name_secret};
pub use signals::{Interruption, SignalHold};
pub use zone::local_zone;

pub type Result<T, E = Failure> = std::result::Result<T, E>;
