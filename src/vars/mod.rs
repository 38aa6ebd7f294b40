//! The layered variables of one host. Layers are shared, never copied, and nothing is rendered here.

mod cache;
mod foreign;
mod host;
mod observer;
mod play;
mod special;
mod store;
mod versions;

pub(crate) use foreign::{ForeignTask, GATHERED};
pub(crate) use host::HostVars;
pub(crate) use observer::Observer;
pub(crate) use play::{PlayHosts, PlayVars};
pub(crate) use special::{RunFacts, run_variables};
pub(crate) use store::{Owner, Store};

/// Where a definition stands, from lowest precedence to highest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    RoleDefaults,
    Inventory,
    Facts,
    PlayVars,
    VarsFiles,
    RoleVars,
    TaskVars,
    IncludeVars,
    SetFact,
    RoleParameters,
    IncludeParameters,
    Extra,
}

impl Level {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RoleDefaults => "role defaults",
            Self::Inventory => "inventory",
            Self::Facts => "facts",
            Self::PlayVars => "play vars",
            Self::VarsFiles => "vars_files",
            Self::RoleVars => "role vars",
            Self::TaskVars => "task vars",
            Self::IncludeVars => "include_vars",
            Self::SetFact => "set_fact",
            Self::RoleParameters => "role parameters",
            Self::IncludeParameters => "include parameters",
            Self::Extra => "extra vars",
        }
    }
}
