//! File modes: octal, or symbolic as `chmod` takes them.

use serde::Deserialize;
use serde_json::Value as Json;

const ALL_BITS: u32 = 0o7777;
const OPERATORS: [char; 3] = ['+', '-', '='];

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) enum Mode {
    Exact(u32),
    Symbolic(Vec<Clause>),
    /// The source's mode, in modules that have a source.
    Preserve,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Clause {
    /// The bits of the named classes. `None` means all, less the umask.
    who: Option<u32>,
    operator: char,
    permissions: String,
}

impl TryFrom<Json> for Mode {
    type Error = String;

    fn try_from(given: Json) -> Result<Self, String> {
        let exact = |bits: u32| (bits <= ALL_BITS).then_some(Self::Exact(bits));
        let mode = match &given {
            Json::Number(number) => number
                .as_u64()
                .and_then(|bits| exact(bits.try_into().ok()?)),
            Json::String(text) if text == "preserve" => Some(Self::Preserve),
            Json::String(text) => {
                let text = text.trim();
                match u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8) {
                    Ok(bits) => exact(bits),
                    Err(_) => clauses(text).map(Self::Symbolic),
                }
            }
            _ => None,
        };
        mode.ok_or_else(|| {
            format!("`mode` must be octal (\"0644\") or symbolic (u=rw,go=r), not {given}")
        })
    }
}

fn clauses(text: &str) -> Option<Vec<Clause>> {
    let mut clauses = Vec::new();
    for part in text.split(',') {
        let (classes, actions) = part.split_at(part.find(OPERATORS)?);
        let mut who = None;
        for class in classes.chars() {
            *who.get_or_insert(0) |= match class {
                'u' => 0o4700,
                'g' => 0o2070,
                'o' => 0o1007,
                'a' => ALL_BITS,
                _ => return None,
            };
        }
        let operators = actions.chars().filter(|letter| OPERATORS.contains(letter));
        for (operator, permissions) in operators.zip(actions.split(OPERATORS).skip(1)) {
            if !permissions.chars().all(|one| "rwxXstugo".contains(one)) {
                return None;
            }
            clauses.push(Clause {
                who,
                operator,
                permissions: permissions.to_owned(),
            });
        }
    }
    Some(clauses)
}

impl Mode {
    /// The mode that a file gets which now has `current`.
    pub(crate) fn applied(&self, current: u32, is_folder: bool, umask: u32) -> u32 {
        match self {
            Self::Exact(bits) => *bits,
            Self::Preserve => current,
            Self::Symbolic(clauses) => clauses.iter().fold(current, |mode, clause| {
                clause.applied(mode, is_folder, umask)
            }),
        }
    }
}

impl Clause {
    fn applied(&self, mode: u32, is_folder: bool, umask: u32) -> u32 {
        let named = |letter| match letter {
            'r' => 0o444,
            'w' => 0o222,
            'x' => 0o111,
            'X' if is_folder || mode & 0o111 != 0 => 0o111,
            's' => 0o6000,
            't' => 0o1000,
            'u' => (mode >> 6 & 7) * 0o111,
            'g' => (mode >> 3 & 7) * 0o111,
            'o' => (mode & 7) * 0o111,
            _ => 0,
        };
        let letters = self.permissions.chars();
        let bits = letters.fold(0, |bits, letter| bits | named(letter));
        let bits = bits & self.who.unwrap_or(!umask);
        match self.operator {
            '+' => mode | bits,
            '-' => mode & !bits,
            _ => mode & !self.who.unwrap_or(ALL_BITS) | bits,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::files::seeded;

    #[test]
    fn a_number_is_taken_as_it_is_and_text_as_octal() {
        for given in [json!(420), json!("644"), json!("0644"), json!("0o644")] {
            assert_eq!(Mode::try_from(given), Ok(Mode::Exact(0o644)));
        }
        for given in [
            json!("999"),
            json!(""),
            json!("u=q"),
            json!(-1),
            json!(4096),
        ] {
            assert!(Mode::try_from(given).is_err());
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn symbolic_modes_agree_with_chmod(
            start in 0..=ALL_BITS,
            parts in prop::collection::vec("[ugoa]{0,2}([-+=]([rwxXst]{0,3}|[ugo])){1,2}", 1..3),
        ) {
            let text = parts.join(",");
            let file = tempfile::NamedTempFile::new().unwrap();
            file.as_file().set_permissions(Permissions::from_mode(start)).unwrap();
            let line = r#"umask 027; chmod -- "$0" "$1""#;
            Command::new("sh").args(["-c", line, &text]).arg(file.path()).output().unwrap();
            let real = file.as_file().metadata().unwrap().permissions().mode() & ALL_BITS;
            let mode = Mode::try_from(json!(text)).unwrap();
            prop_assert_eq!(mode.applied(start, false, 0o027), real);
        }
    }
}
