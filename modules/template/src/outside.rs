//! What templates read besides variables, and which a task may therefore change under them.

use std::path::{Component, Path};

use super::{PluginKind, Templar, Uses, filters, predicates};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outside {
    /// A file in the folders of the playbook and its roles.
    PlaybookFile,
    /// Any file of the controller.
    File,
    /// A server, or whatever a command or a Python plug-in looks at.
    Anything,
}

impl Outside {
    /// For a name that is looked for in the search path.
    pub(super) fn of_file(name: &str) -> Self {
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !name.starts_with('~') && Path::new(name).components().all(stays_inside) {
            Self::PlaybookFile
        } else {
            Self::File
        }
    }
}

impl Templar {
    /// Whether a template may read more than the variables that it names.
    pub fn may_read_outside(&self, uses: &Uses) -> bool {
        let is_python = |kind, name| self.runs_in_python(kind, name) != Ok(false);
        let filter_reads = |name| {
            let native = filters::ALL.find(name);
            is_python(PluginKind::Filter, name)
                || matches!(native, Ok(("fileglob" | "realpath", _)))
        };
        let test_reads = |name| {
            let native = predicates::ALL.find(name);
            is_python(PluginKind::Test, name)
                || native.is_ok_and(|(short, _)| predicates::is_path_test(short))
        };
        uses.has_lookup
            || !uses.templates.is_empty()
            || uses.filters.iter().any(|it| filter_reads(&it.name))
            || uses.tests.iter().any(|it| test_reads(&it.name))
    }
}
