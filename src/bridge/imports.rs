//! The files that a module needs on its host, found by following its import lines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fancy_regex::Regex;
use gatewright_data::Error;

use super::{CORE, Content, PythonModule, split_collection};
use crate::files;

/// Content by its path in the folder on the host.
pub(super) type Sources = BTreeMap<String, Vec<u8>>;

/// The oldest modules have this line in place of their imports.
const COMMON_MARK: &str = "#<<INCLUDE_ANSIBLE_MODULE_COMMON>>";

/// What a dotted Python name resolves to on the controller.
enum ImportTarget {
    Module(PathBuf),
    /// Its `__init__.py`, which need not exist.
    Package(PathBuf),
    /// The dotted name that it redirects to.
    Moved(String),
    /// Core's own `module_utils`, which are sent whole.
    Core,
}

struct Collector<'a> {
    content: &'a Content,
    own_utils: Vec<PathBuf>,
    sources: Sources,
    /// Dotted names that are imported, and not yet looked for.
    wanted: Vec<String>,
}

/// A module's file and those that it imports, apart from core's `module_utils`.
pub(super) fn collect(content: &Content, module: &PythonModule) -> Result<Sources, Error> {
    let mut collector = Collector {
        content,
        own_utils: content.own_folders("module_utils"),
        sources: Sources::new(),
        wanted: Vec::new(),
    };
    let mut text = files::read(&module.path)?;
    if let Some(old_style) = str::from_utf8(&text)
        .ok()
        .filter(|it| it.contains(COMMON_MARK))
    {
        let import = "from ansible.module_utils.basic import *";
        text = old_style.replace(COMMON_MARK, import).into_bytes();
    }
    collector.add(&module.import_name(), false, text);
    while let Some(name) = collector.wanted.pop() {
        collector.follow(&name)?;
    }
    Ok(collector.sources)
}

impl Collector<'_> {
    fn add(&mut self, name: &str, is_package: bool, text: Vec<u8>) {
        let ending = if is_package { "/__init__.py" } else { ".py" };
        let path = name.replace('.', "/") + ending;
        if self.sources.contains_key(&path) {
            return;
        }
        let parent = name.rsplit_once('.').map_or("", |(parent, _)| parent);
        let package = if is_package { name } else { parent };
        (self.wanted).extend(imported_names(&String::from_utf8_lossy(&text), package));
        self.sources.insert(path, text);
    }

    /// Adds each package along a dotted name. The last parts may be members of a file.
    fn follow(&mut self, name: &str) -> Result<(), Error> {
        let ends = name
            .match_indices('.')
            .map(|(at, _)| at)
            .chain([name.len()]);
        for prefix in ends.filter_map(|end| name.get(..end)) {
            match self.resolve_import(prefix)? {
                Some(ImportTarget::Module(file)) => {
                    self.add(prefix, false, files::read(&file)?);
                    break;
                }
                Some(ImportTarget::Package(init)) if init.is_file() => {
                    self.add(prefix, true, files::read(&init)?);
                }
                Some(ImportTarget::Moved(target)) => {
                    let stub = format!(
                        "import sys\nimport {target} as moved\nsys.modules[__name__] = moved\n"
                    );
                    if !self
                        .sources
                        .contains_key(&(prefix.replace('.', "/") + "/__init__.py"))
                    {
                        self.wanted.push(name.replacen(prefix, &target, 1));
                    }
                    self.add(prefix, true, stub.into_bytes());
                    break;
                }
                Some(ImportTarget::Package(_) | ImportTarget::Core) | None => {}
            }
        }
        Ok(())
    }

    fn resolve_import(&self, name: &str) -> Result<Option<ImportTarget>, Error> {
        if let Some(inner) = name.strip_prefix("ansible.module_utils.") {
            let mut own = self.own_utils.iter();
            if let Some(place) = own.find_map(|folder| find_in_folder(folder, inner)) {
                return Ok(Some(place));
            }
            let core = self.content.ansible()?.package.join("module_utils");
            let top = inner.split('.').next().unwrap_or(inner);
            // Core's routing is long, and is not read for the usual imports.
            if find_in_folder(&core, top).is_some() {
                return Ok(Some(ImportTarget::Core));
            }
            return self.redirect(CORE, inner);
        }
        let in_collection = name
            .strip_prefix("ansible_collections.")
            .and_then(split_collection);
        let Some((collection, rest)) = in_collection else {
            return Ok(None);
        };
        if let Some(inner) = rest.strip_prefix("plugins.module_utils.") {
            if collection == CORE {
                return Ok(Some(ImportTarget::Moved(format!(
                    "ansible.module_utils.{inner}"
                ))));
            }
            if let Some(moved) = self.redirect(collection, inner)? {
                return Ok(Some(moved));
            }
        }
        let folder = (collection != CORE).then(|| self.content.collection(collection));
        Ok(folder
            .flatten()
            .and_then(|folder| find_in_folder(&folder, rest)))
    }

    fn redirect(&self, collection: &str, name: &str) -> Result<Option<ImportTarget>, Error> {
        let route = self.content.route(collection, "module_utils", name)?;
        let Some(target) = route.get("redirect").and_then(|target| target.as_str()) else {
            return Ok(None);
        };
        if target.starts_with("ansible_collections.") {
            return Ok(Some(ImportTarget::Moved(target.to_owned())));
        }
        Ok(split_collection(target).map(|(collection, name)| {
            ImportTarget::Moved(format!(
                "ansible_collections.{collection}.plugins.module_utils.{name}"
            ))
        }))
    }
}

fn find_in_folder(folder: &Path, name: &str) -> Option<ImportTarget> {
    let path = folder.join(name.replace('.', "/"));
    let (init, file) = (path.join("__init__.py"), path.with_extension("py"));
    if file.is_file() && !init.is_file() {
        return Some(ImportTarget::Module(file));
    }
    path.is_dir().then_some(ImportTarget::Package(init))
}

/// The dotted names that a file of `package` imports, with each member as a possible submodule.
fn imported_names(text: &str, package: &str) -> Vec<String> {
    static IMPORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let source = r"(?:from[ \t]+([\w.]+)[ \t]+)?";
        let members = r"(\((?:[^)#]|#[^\n]*\n)*\)|[^\n#;]+)";
        Regex::new(&format!(
            r"(?m)(?:^|[:;])[ \t]*{source}import\b[ \t]*{members}"
        ))
        .ok()
    });
    let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let mut names = Vec::new();
    for found in IMPORT
        .iter()
        .flat_map(|pattern| pattern.captures_iter(&text).flatten())
    {
        let from = found
            .get(1)
            .map(|from| absolute_name(from.as_str(), package));
        let lines = found.get(2).map_or("", |members| members.as_str()).lines();
        let code = lines.filter_map(|line| line.split('#').next());
        let members = code.flat_map(|line| line.split([',', '(', ')']));
        for member in members.filter_map(|member| member.split_whitespace().next()) {
            names.push(match &from {
                Some(from) => format!("{from}.{member}"),
                None => member.to_owned(),
            });
        }
    }
    names.retain(|name| name.starts_with("ansible") && !name.contains(['/', '\\']));
    names
}

fn absolute_name(written: &str, package: &str) -> String {
    let rest = written.trim_start_matches('.');
    let dots = written.len() - rest.len();
    if dots == 0 {
        return written.to_owned();
    }
    let mut parts: Vec<_> = package.split('.').collect();
    parts.truncate((parts.len() + 1).saturating_sub(dots));
    parts.extend((!rest.is_empty()).then_some(rest));
    parts.join(".")
}

#[cfg(test)]
mod tests {
    use super::imported_names;

    #[test]
    fn every_form_of_import_is_followed() {
        let text = "\
import os, ansible.module_utils.one as one
from ansible.module_utils.two import (  # a comment (with brackets)
    a as b,
    c,
)
def late():
    from . import near
    from ..module_utils.far import x, \\
        y
try: from ansible.module_utils.three import *
except ImportError: pass
";
        let expected = [
            "ansible.module_utils.one",
            "ansible.module_utils.two.a",
            "ansible.module_utils.two.c",
            "ansible.legacy.near",
            "ansible.module_utils.far.x",
            "ansible.module_utils.far.y",
            "ansible.module_utils.three.*",
        ];
        assert_eq!(imported_names(text, "ansible.legacy"), expected);
        assert_eq!(
            imported_names(&text.replace('\n', "\r\n"), "ansible.legacy"),
            expected
        );
    }
}
