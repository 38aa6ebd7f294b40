//! Files on a host: how every module looks at them and changes them.

mod attributes;
mod change;
mod diff;
mod edit;
mod install;
mod mode;
mod observe;
mod path;
mod stat;
mod state;
mod survey;

pub(crate) use attributes::{Attributes, Wanted};
pub(crate) use change::{Operation, Payload, unreadable};
pub(crate) use diff::{attribute_changes, attribute_diff};
pub(crate) use edit::{Edit, TEXT_LIMIT, TextFile};
pub(crate) use install::{Install, Source, digest_on_controller};
pub(crate) use mode::Mode;
pub(crate) use observe::{Algorithm, PathInfo, Probe, Read, observe};
pub(crate) use path::{expand, operand, shown};
pub(crate) use stat::{FileKind, Stat};
pub(crate) use state::{FileChange, FileState, Safeguards};
pub(crate) use survey::{checksums, list, look_up, read_all, stat_all};
