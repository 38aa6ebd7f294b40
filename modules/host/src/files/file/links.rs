//! The `file` module's plans for symbolic and hard links.

use std::path::Path;

use gatewright_api::{Failure, Host, Result};

use super::State;
use super::plan::{ManagedPath, PathState};
use crate::files::disk::{FileChange, FileKind, Operation, PathInfo, Read, Stat, observe};

const USE_FORCE: &str = "add `force: true` if that is meant";

impl ManagedPath {
    /// What the link is to lead to.
    pub(super) async fn link_source(
        &self,
        state: State,
        seen: &PathInfo,
        host: &dyn Host,
    ) -> Result<Option<Stat>> {
        let path = match (state, &self.src) {
            (State::Link, _) if self.has_right_link(seen) => return Ok(seen.target().cloned()),
            (State::Link, Some(src)) => seen.path.parent().unwrap_or(Path::new("")).join(src),
            (State::Hard, Some(src)) => src.clone(),
            _ => return Ok(None),
        };
        Ok(observe(host, &path, Read::Nothing).await?.followed().stat)
    }

    fn has_right_link(&self, seen: &PathInfo) -> bool {
        let is_src = |text: &Path| (self.src.as_ref()).is_none_or(|src| src.as_os_str() == text);
        seen.link.as_ref().is_some_and(|link| is_src(&link.text))
    }

    pub(super) fn symbolic_link(&self, current: &PathState) -> Result<Vec<FileChange>> {
        let seen = &current.file.seen;
        if let (Some(src), None, false) = (&self.src, &current.source, self.args.force) {
            let message = format!("src file does not exist: {}", src.display());
            return Err(Failure::new(message).remedy(USE_FORCE).parameter("src"));
        }
        let (mut link, mut operations) = match seen.stat.clone() {
            Some(link) if self.has_right_link(seen) => (link, Vec::new()),
            _ => (
                seen.planned(&seen.path, FileKind::Link),
                self.new_link(seen)?,
            ),
        };
        if !self.args.follow {
            operations.extend(self.adjust(&mut link, current)?);
        } else if let Some(target) = &current.source {
            operations.extend(self.adjust(&mut target.clone(), current)?);
        }
        Ok(FileChange::plan(operations, Some(link)))
    }

    fn new_link(&self, seen: &PathInfo) -> Result<Vec<Operation>> {
        let src = self.src.clone().ok_or_else(no_source)?;
        let mut operations = Operation::SymbolicLink(src).in_place_of(&seen.path);
        if let Some(old) = seen.stat.as_ref().filter(|old| old.kind != FileKind::Link) {
            self.may_replace(old)?;
            if old.is_folder() {
                operations.insert(2, Operation::RemoveEmptyFolder(seen.path.clone()));
            }
        }
        self.has_folder(seen)?;
        Ok(operations)
    }

    pub(super) fn hard_link(&self, current: &PathState) -> Result<Vec<FileChange>> {
        let seen = &current.file.seen;
        let (mut file, mut operations) = match (&self.src, &current.source, &seen.stat) {
            (None, _, Some(old)) if old.state() == "hard" => (old.clone(), Vec::new()),
            (None, ..) => return Err(no_source()),
            (Some(src), None, _) => {
                let message = format!("src does not exist: {}", src.display());
                return Err(Failure::new(message).parameter("src"));
            }
            (_, Some(source), Some(old)) if old.is_same_file(source) => (old.clone(), Vec::new()),
            (_, Some(source), old) => {
                let old = old.as_ref().filter(|old| old.kind != FileKind::Link);
                old.map(|old| self.may_replace(old)).transpose()?;
                self.has_folder(seen)?;
                let mut file = source.clone().at(&seen.path);
                file.links += 1;
                let made = Operation::HardLink(source.path.clone()).in_place_of(&seen.path);
                (file, made)
            }
        };
        operations.extend(self.adjust(&mut file, current)?);
        Ok(FileChange::plan(operations, Some(file)))
    }

    fn may_replace(&self, old: &Stat) -> Result<()> {
        if self.args.force {
            return Ok(());
        }
        let (path, state) = (old.path.display(), old.state());
        let message = format!("refusing to convert from {state} to a link for {path}");
        Err(Failure::new(message).remedy(USE_FORCE))
    }

    /// In check mode, an earlier task may have been about to make the folder.
    fn has_folder(&self, seen: &PathInfo) -> Result<()> {
        match seen.missing_folders()?.last() {
            Some(folder) if !self.is_check => {
                let message = format!("the directory {} does not exist", folder.display());
                Err(Failure::new(message).remedy("create it first"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn link_warning(&self, current: &PathState) -> Option<String> {
        let dangles = current.state == State::Link && current.source.is_none();
        let warning = "the link leads nowhere, so no attributes were set; \
                       `follow: false` sets the link's own";
        (dangles && self.args.follow).then(|| warning.to_owned())
    }
}

fn no_source() -> Failure {
    Failure::new("src is required for creating a link").remedy("add `src`")
}
