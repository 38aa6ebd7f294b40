//! The state and the steps that the resources of all file modules have in common.

use std::path::Path;

use gatewright_api::{Applied, Context, Failure, Outcome, Result};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::perform;
use super::{Attributes, FileKind, Operation, PathInfo, Payload, Stat, Wanted, shown};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Safeguards {
    /// Keep the old version beside the file, with the time in its name.
    #[serde(default)]
    pub backup: bool,
    /// A command that must accept the new version before it takes the old one's place. `%s` stands
    /// for its path. No shell runs it.
    pub validate: Option<String>,
}

impl Safeguards {
    fn validation(&self) -> Result<Option<Operation>> {
        let Some(command) = self.validate.as_deref().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        if !command.contains("%s") {
            let failure = Failure::new(format!("validate must contain %s: {command}"));
            let remedy = "write %s where the command takes the file";
            return Err(failure.remedy(remedy).parameter("validate"));
        }
        let words = shell::split(command).map_err(Failure::from);
        let words = words.map_err(|failure| failure.parameter("validate"))?;
        let words: Vec<_> = words.iter().map(|word| with_draft(word)).collect();
        let line = format!("exec {}", words.join(" "));
        Ok(Some(Operation::Validate(line)))
    }
}

/// A word quoted for the shell, with the draft's path for `%s`, and `%` for `%%`.
fn with_draft(word: &str) -> String {
    let piece = |piece: &str| {
        let quoted: Vec<_> = piece.split("%s").map(shell::quote).collect();
        quoted.join(r#""$it""#)
    };
    word.split("%%").map(piece).collect::<Vec<_>>().join("%")
}

#[derive(Debug, Clone)]
pub(crate) struct FileState {
    pub seen: PathInfo,
    pub wanted: Wanted,
    pub backup_file: Option<String>,
}

/// Operations, and what they will leave at the resource's path.
#[derive(Debug, Clone)]
pub(crate) struct FileChange {
    pub operations: Vec<Operation>,
    pub result: Option<Stat>,
}

impl FileChange {
    /// A plan of one step, or of none if there is nothing to do.
    pub(crate) fn plan(operations: Vec<Operation>, result: Option<Stat>) -> Vec<Self> {
        Vec::from_iter((!operations.is_empty()).then_some(Self { operations, result }))
    }

    /// Whether the step writes or removes a file, and does not only set attributes.
    pub(crate) fn changes_content(&self) -> bool {
        let is_content = |one: &Operation| matches!(one, Operation::Commit | Operation::Remove(_));
        self.operations.iter().any(is_content)
    }
}

impl FileState {
    pub(crate) async fn new(seen: PathInfo, given: &Attributes, context: &Context) -> Result<Self> {
        Self::among(seen, &[], given, context).await
    }

    /// The state of a resource that gives `others` the same attributes.
    pub(crate) async fn among(
        seen: PathInfo,
        others: &[&Stat],
        given: &Attributes,
        context: &Context,
    ) -> Result<Self> {
        let planned = seen.planned(&seen.path, FileKind::File);
        let files = [&[seen.stat.as_ref().unwrap_or(&planned)], others].concat();
        let wanted = given.resolve(&files, &seen, context).await?;
        Ok(Self {
            seen,
            wanted,
            backup_file: None,
        })
    }

    /// The plan for a file whose content is right.
    pub(crate) fn adjustment(&self) -> Result<Vec<FileChange>> {
        let Some(mut file) = self.seen.stat.clone() else {
            return Ok(Vec::new());
        };
        Ok(FileChange::plan(self.wanted.adjust(&mut file)?, Some(file)))
    }

    /// The step that gives the file new content.
    pub(crate) fn replacement(
        &self,
        payload: Payload,
        safeguards: &Safeguards,
    ) -> Result<FileChange> {
        let (seen, wanted) = (&self.seen, &self.wanted);
        let fresh = seen.planned(&seen.path, FileKind::File);
        wanted.replacement(seen.stat.as_ref(), fresh, payload, safeguards)
    }

    /// The operations that make the missing folders above the path.
    pub(crate) fn new_folders(&self, wanted: &Wanted) -> Result<Vec<Operation>> {
        let mut operations = Vec::new();
        for path in self.seen.missing_folders()? {
            operations.push(Operation::Folder(path.to_owned()));
            operations.extend(wanted.access(&mut self.seen.planned(path, FileKind::Folder))?);
        }
        Ok(operations)
    }

    pub(crate) async fn apply(
        mut self,
        step: &FileChange,
        context: &Context,
    ) -> Result<Applied<Self>> {
        let path = &self.seen.path;
        let mut operations = step.operations.clone();
        operations
            .extend((step.result.as_ref()).map(|file| Operation::Describe(file.path.clone())));
        let needs_new_login = is_read_at_login(path);
        let performed = perform(&*context.host, &operations, path, !needs_new_login).await?;
        if performed.was_overtaken {
            return Ok(Applied::Overtaken);
        }
        if needs_new_login {
            context.host.reset().await;
        }
        self.backup_file = performed.backup_ending.map(|ending| shown(path) + &ending);
        self.seen.stat = performed.stat.map(|stat| stat.at(path));
        Ok(Applied::Done(self))
    }

    pub(crate) fn pretend(mut self, step: &FileChange) -> Self {
        self.seen.stat.clone_from(&step.result);
        self
    }

    /// The warnings, the backup's name and the file's owner, mode and size.
    pub(crate) fn outcome(&self) -> Outcome {
        let summary = self.seen.stat.as_ref().map(Stat::summary);
        self.brief_outcome().with_all(summary.unwrap_or_default())
    }

    pub(super) fn brief_outcome(&self) -> Outcome {
        let warnings = self.wanted.warnings.iter();
        let outcome = warnings.fold(Outcome::ok(), Outcome::warn);
        match &self.backup_file {
            Some(name) => outcome.with("backup_file", name.as_str()),
            None => outcome,
        }
    }
}

impl Wanted {
    /// The step that puts a file in the place of `old`, or makes `fresh`. What is not asked for is
    /// taken over from the old file, unless that is a link.
    pub(super) fn replacement(
        &self,
        old: Option<&Stat>,
        fresh: Stat,
        payload: Payload,
        safeguards: &Safeguards,
    ) -> Result<FileChange> {
        let path = fresh.path.clone();
        if old.is_some_and(Stat::is_folder) || names_a_folder(&path) {
            let message = format!("cannot write {}: it is a directory", path.display());
            return Err(Failure::new(message).remedy("name a file"));
        }
        let old = old.filter(|old| old.kind != FileKind::Link);
        if old.is_some_and(|old| old.kind != FileKind::File) {
            let message = format!(
                "refusing to replace {}: it is no regular file",
                path.display()
            );
            return Err(Failure::new(message).remedy("name a file, not a device, pipe or socket"));
        }
        let draft = Operation::Draft {
            path: path.clone(),
            may_write_in_place: self.unsafe_writes(),
        };
        let mut operations = vec![draft, Operation::Fill(payload)];
        let mut file = old.cloned().unwrap_or(fresh);
        if old.is_some() {
            operations.push(Operation::Inherit(file.uid, file.gid, file.label.clone()));
            operations.push(Operation::Mode(file.mode));
        } else {
            operations.extend(file.label.as_ref().map(|_| Operation::PolicyLabel));
            // A default ACL overrides the umask, which Ansible applies all the same.
            operations.extend((!self.sets_mode()).then_some(Operation::Mode(file.mode)));
        }
        // The draft may have failed to inherit its owner, so nothing is taken for granted.
        file.is_planned = true;
        operations.extend(self.access(&mut file)?);
        let flags = self.flag_change(&file, '+');
        file.is_planned = old.is_none();
        operations.extend(safeguards.validation()?);
        operations.extend((old.filter(|_| safeguards.backup)).map(|_| Operation::Backup(path)));
        operations.push(Operation::Commit);
        operations.extend(flags);
        let result = Some(file);
        Ok(FileChange { operations, result })
    }
}

/// Ansible starts sudo for each task, so the next task sees a change to one of these files.
fn is_read_at_login(path: &Path) -> bool {
    let read = [
        "/etc/environment",
        "/etc/security/limits.conf",
        "/etc/security/limits.d",
    ];
    read.iter().any(|known| path.starts_with(known))
}

fn names_a_folder(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    path.file_name().is_none() || bytes.ends_with(b"/") || bytes.ends_with(b"/.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_validation_command_is_never_parsed_by_the_shell() {
        let safeguards = Safeguards {
            validate: Some("check '$(id); 5%%s' --file=%s".into()),
            backup: false,
        };
        let line = r#"exec check '$(id); 5'%s --file="$it"''"#;
        let expected = Operation::Validate(line.into());
        assert_eq!(safeguards.validation().unwrap(), Some(expected));
    }
}
