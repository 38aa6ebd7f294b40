//! Owner, group, mode, SELinux context and `chattr` flags: what is wanted, and how to get there.

use std::collections::HashMap;
use std::path::PathBuf;

use gatewright_api::host::Script;
use gatewright_api::{Context, Failure, Host, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::survey::LOOK_UP;
use super::{FileKind, Mode, Operation, PathInfo, Stat, look_up, shown};
use crate::step::Reply;

/// As a part of an SELinux context: whatever the policy gives the path.
const POLICY_DEFAULT: &str = "_default";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Attributes {
    /// The permissions: octal in quotes (`"0644"`) or symbolic (`u=rw,go=r`). Unset, a file keeps
    /// its own, and a new one follows the umask. `copy` and `template` also take `preserve`.
    #[schemars(with = "Option<serde_json::Value>")]
    pub mode: Option<Mode>,
    /// The owning user, by name or number.
    pub owner: Option<String>,
    /// The owning group, by name or number.
    pub group: Option<String>,
    /// The user in the SELinux context; `_default` takes the policy's.
    pub seuser: Option<String>,
    /// The role in the SELinux context; `_default` takes the policy's.
    pub serole: Option<String>,
    /// The type in the SELinux context; `_default` takes the policy's.
    pub setype: Option<String>,
    /// The level in the SELinux context; `_default` takes the policy's.
    pub selevel: Option<String>,
    /// `chattr` flags to add (`+i`), to remove (`-i`) or to have exactly (`i`).
    #[schemars(extend("x-aliases" = ["attr"]))]
    pub attributes: Option<String>,
    /// Write in place where a file cannot be replaced atomically, as with one that is mounted into
    /// a container. A reader may then see it half written. Default: `ANSIBLE_UNSAFE_WRITES`, else false.
    pub unsafe_writes: Option<bool>,
}

/// [`Attributes`] with everything looked up that comparing them to a file takes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Wanted {
    given: Attributes,
    umask: u32,
    uid: Option<Id>,
    gid: Option<Id>,
    flags: HashMap<PathBuf, String>,
    policy_labels: HashMap<PathBuf, String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Id {
    Known(u32),
    /// In check mode: a name that an earlier task may have been about to create.
    Unknown,
}

impl Attributes {
    /// These attributes, with `preserve` standing for the source's mode.
    pub(crate) fn preserving(&self, source_mode: u32) -> Self {
        match self.mode {
            Some(Mode::Preserve) => self.with_mode(Some(Mode::Exact(source_mode & 0o7777))),
            _ => self.clone(),
        }
    }

    pub(crate) fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self {
            mode,
            ..self.clone()
        }
    }

    fn label_parts(&self) -> [Option<&str>; 4] {
        [&self.seuser, &self.serole, &self.setype, &self.selevel].map(Option::as_deref)
    }

    /// Looks up what neither `files` nor `seen` tell, which is usually nothing.
    pub(super) async fn resolve(
        &self,
        files: &[&Stat],
        seen: &PathInfo,
        context: &Context,
    ) -> Result<Wanted> {
        let mut wanted = Wanted {
            given: self.clone(),
            umask: seen.umask,
            ..Wanted::default()
        };
        if let Some(name) = &self.owner {
            let owned = files.iter().find(|file| file.owner.as_ref() == Some(name));
            let known = owned.map(|file| file.uid).or(seen.user_id);
            wanted.uid = Some(wanted.id("user", name, known, context).await?);
        }
        if let Some(name) = &self.group {
            let owned = files.iter().find(|file| file.group.as_ref() == Some(name));
            let known = owned.map(|file| file.gid).or(seen.group_id);
            wanted.gid = Some(wanted.id("group", name, known, context).await?);
        }
        let host = &*context.host;
        if self.attributes.is_some() {
            wanted.flags = first_words(host, "flags", files).await?;
        }
        let has_selinux = files.iter().any(|file| file.label.is_some());
        if has_selinux && self.label_parts().contains(&Some(POLICY_DEFAULT)) {
            wanted.policy_labels = first_words(host, "label", files).await?;
        }
        Ok(wanted)
    }
}

async fn first_words(
    host: &dyn Host,
    question: &str,
    files: &[&Stat],
) -> Result<HashMap<PathBuf, String>> {
    let paths: Vec<_> = files.iter().map(|file| file.path.as_path()).collect();
    let first_word = |(path, answer): (PathBuf, PathBuf)| {
        let word = shown(&answer).split_whitespace().next()?.to_owned();
        Some((path, word))
    };
    let answers = look_up(host, question, &paths).await?;
    Ok(answers.into_iter().filter_map(first_word).collect())
}

impl Wanted {
    async fn id(
        &mut self,
        class: &str,
        name: &str,
        known: Option<u32>,
        context: &Context,
    ) -> Result<Id> {
        if let Some(id) = name.trim().parse().ok().or(known) {
            return Ok(Id::Known(id));
        }
        let script = Script::new(LOOK_UP).args([class, name]);
        let output = context.host.script(script).await?;
        if let Ok(id) = Reply::parse(output.stdout).text("answer").parse() {
            return Ok(Id::Known(id));
        }
        let message = format!("failed to look up {class} {name}");
        let remedy = format!("create the {class} first");
        if context.is_check() {
            self.warnings.push(format!("{message}: {remedy}"));
            return Ok(Id::Unknown);
        }
        let parameter = if class == "user" { "owner" } else { "group" };
        Err(Failure::new(message).remedy(remedy).parameter(parameter))
    }

    pub(crate) fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self {
            given: self.given.with_mode(mode),
            ..self.clone()
        }
    }

    pub(crate) fn unsafe_writes(&self) -> Option<bool> {
        self.given.unsafe_writes
    }

    /// The operations that give an existing file its attributes. `file` becomes the result.
    pub(crate) fn adjust(&self, file: &mut Stat) -> Result<Vec<Operation>> {
        let operations = self.for_selected(file)?;
        Ok(Operation::on(&file.path, operations))
    }

    /// [`Wanted::adjust`] for the file that the operation before these made or selected.
    pub(crate) fn for_selected(&self, file: &mut Stat) -> Result<Vec<Operation>> {
        let mut operations = self.access(file)?;
        // A file that is immutable takes no other change, so flags go first and come last.
        operations.splice(0..0, self.flag_change(file, '-'));
        operations.extend(self.flag_change(file, '+'));
        Ok(operations)
    }

    /// The operations for everything but the flags.
    pub(super) fn access(&self, file: &mut Stat) -> Result<Vec<Operation>> {
        let mut operations = Vec::from_iter(self.label_change(file));
        let owner = self.owner_change(file);
        // A change of owner drops the setuid and setgid bits.
        let is_unsure = file.is_planned || owner.is_some() && file.mode & 0o6000 != 0;
        operations.extend(owner);
        match &self.given.mode {
            Some(Mode::Preserve) => {
                let failure = Failure::new("`mode: preserve` needs a source file");
                return Err(failure.remedy("give the mode itself").parameter("mode"));
            }
            Some(mode) if file.kind != FileKind::Link => {
                let bits = mode.applied(file.mode, file.is_folder(), self.umask);
                if bits != file.mode || is_unsure {
                    operations.push(Operation::Mode(bits));
                    file.mode = bits;
                }
            }
            _ => {}
        }
        Ok(operations)
    }

    pub(super) fn sets_mode(&self) -> bool {
        self.given.mode.is_some()
    }

    pub(crate) fn changes_owner_of(&self, file: &Stat) -> bool {
        self.owner_change(&mut file.clone()).is_some()
    }

    fn owner_change(&self, file: &mut Stat) -> Option<Operation> {
        let differs = |id: &Id, current: u32| file.is_planned || *id != Id::Known(current);
        let uid = self.uid.filter(|uid| differs(uid, file.uid));
        let gid = self.gid.filter(|gid| differs(gid, file.gid));
        let number = |id: Option<Id>| match id {
            Some(Id::Known(number)) => Some(number),
            _ => None,
        };
        if uid.is_some() {
            file.uid = number(uid).unwrap_or(file.uid);
            file.owner.clone_from(&self.given.owner);
        }
        if gid.is_some() {
            file.gid = number(gid).unwrap_or(file.gid);
            file.group.clone_from(&self.given.group);
        }
        (uid.or(gid)).map(|_| Operation::Owner(number(uid), number(gid)))
    }

    fn label_change(&self, file: &mut Stat) -> Option<Operation> {
        let current = file.label.as_deref()?;
        let policy = self.policy_labels.get(&file.path);
        let mut policy = policy.map(|label| label.splitn(4, ':'));
        let mut wanted = [const { None }; 4];
        let mut label = Vec::new();
        let parts = self.given.label_parts().into_iter().zip(&mut wanted);
        for ((given, wanted), have) in parts.zip(current.splitn(4, ':')) {
            let default = policy.as_mut().and_then(Iterator::next);
            let part = given.and_then(|given| match given {
                POLICY_DEFAULT => default.filter(|default| !default.is_empty()),
                _ => Some(given),
            });
            *wanted = (part.filter(|part| *part != have || file.is_planned)).map(str::to_owned);
            label.push(part.unwrap_or(have));
        }
        file.label = Some(label.join(":"));
        let differs = wanted.iter().any(Option::is_some);
        differs.then_some(Operation::Label(wanted))
    }

    /// The flags to add (`sign` is `+`) or to remove (`-`).
    pub(super) fn flag_change(&self, file: &Stat, sign: char) -> Option<Operation> {
        let given = self.given.attributes.as_deref()?;
        let current = self.flags.get(&file.path).filter(|_| !file.is_planned);
        let flags = flag_difference(given, current.map_or("", String::as_str), sign);
        let is_needed = !flags.is_empty() && file.kind != FileKind::Link;
        is_needed.then(|| Operation::Flags(format!("{sign}{flags}")))
    }
}

fn flag_difference(given: &str, current: &str, sign: char) -> String {
    let letters = given.trim_start_matches(['+', '-', '=']);
    let (among, keep): (&str, &dyn Fn(char) -> bool) = match (given.chars().next(), sign) {
        (Some('-'), '-') => (letters, &|flag| current.contains(flag)),
        (Some('-'), _) | (Some('+'), '-') => return String::new(),
        // The file system sets `e` and `I` itself.
        (_, '-') => (current, &|flag| {
            !letters.contains(flag) && !"-eI".contains(flag)
        }),
        _ => (letters, &|flag| !current.contains(flag)),
    };
    among.chars().filter(|flag| keep(*flag)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_differ_are_changed() {
        for (given, added, removed) in [
            ("+ia", "a", ""),
            ("-ia", "", "i"),
            ("a", "a", "id"),
            ("=id", "", ""),
        ] {
            assert_eq!(flag_difference(given, "---id--e-", '+'), added);
            assert_eq!(flag_difference(given, "---id--e-", '-'), removed);
        }
    }

    #[test]
    fn a_label_changes_only_in_the_parts_that_are_named() {
        let given = Attributes {
            seuser: Some(POLICY_DEFAULT.into()),
            setype: Some("etc_t".into()),
            ..Attributes::default()
        };
        let wanted = Wanted {
            given,
            policy_labels: [(PathBuf::new(), "system_u:other_r:bin_t:s0".into())].into(),
            ..Wanted::default()
        };
        let mut file = Stat {
            label: Some("user_u:object_r:tmp_t:s0:c1,c2".into()),
            ..Stat::default()
        };
        assert_eq!(wanted.adjust(&mut file).unwrap().len(), 2);
        let label = file.label.as_deref();
        assert_eq!(label, Some("system_u:object_r:etc_t:s0:c1,c2"));
        assert!(wanted.adjust(&mut file).unwrap().is_empty());
    }

    #[test]
    fn a_setuid_mode_is_set_again_after_a_change_of_owner() {
        let wanted = Wanted {
            uid: Some(Id::Known(1)),
            ..Wanted::default().with_mode(Some(Mode::Exact(0o4755)))
        };
        let mut file = Stat {
            mode: 0o4755,
            ..Stat::default()
        };
        let operations = wanted.access(&mut file).unwrap();
        let expected = [Operation::Owner(Some(1), None), Operation::Mode(0o4755)];
        assert_eq!(operations, expected);
    }
}
