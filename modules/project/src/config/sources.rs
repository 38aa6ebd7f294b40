//! Finds a setting in the environment or else in ansible.cfg, and parses its type.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use gatewright_data::{Error, Origin, Source, Value, shell, text};

use super::Provenance;
use super::ini::Ini;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Sources {
    pub(super) environment: HashMap<String, String>,
    pub(super) file: Option<PathBuf>,
    pub(super) ini: Ini,
    pub(super) provenance: RefCell<HashMap<String, Provenance>>,
}

/// A setting's value as the user wrote it.
pub(super) struct RawSetting {
    /// The variable or the key, as the user wrote it.
    pub(super) name: String,
    pub(super) text: String,
    origin: Option<Origin>,
}

impl Sources {
    pub(super) fn discover(warnings: &mut Vec<Error>) -> Result<Self, Error> {
        let environment = std::env::vars_os()
            .filter_map(|(name, text)| Some((name.into_string().ok()?, text.into_string().ok()?)))
            .collect();
        let file = find_file(&environment, warnings);
        let ini = file.as_deref().map(read).transpose()?.unwrap_or_default();
        Ok(Self {
            environment,
            file,
            ini,
            provenance: RefCell::default(),
        })
    }

    /// The first of `names` that is set and not empty, variables before keys. A variable is
    /// written without `ANSIBLE_`, and a key as `section.key`, or alone if under `[defaults]`.
    pub(super) fn find(&self, names: &[&str]) -> Option<RawSetting> {
        let is_variable = |name: &&&str| name.starts_with(|first: char| first.is_uppercase());
        let variables = names.iter().filter(is_variable).filter_map(|name| {
            let name = format!("ANSIBLE_{name}");
            let text = self.environment.get(&name)?.trim().to_owned();
            let origin = None;
            Some(RawSetting { name, text, origin })
        });
        let keys = names.iter().filter_map(|name| {
            let (section, key) = name.rsplit_once('.').unwrap_or(("defaults", name));
            let entry = self.ini.get(section, key)?;
            Some(RawSetting {
                name: key.to_owned(),
                text: unquoted(&entry.text).to_owned(),
                origin: Some(entry.origin.clone()),
            })
        });
        // An empty variable hides the file's value, and so restores the default.
        let first = variables.chain(keys).next();
        let found = first.filter(|found| !found.text.is_empty())?;
        let key = names.last()?.rsplit('.').next()?.to_owned();
        let (name, origin) = (found.name.clone(), found.origin.clone());
        (self.provenance.borrow_mut()).insert(key, Provenance { name, origin });
        Some(found)
    }

    pub(super) fn text(&self, names: &[&str]) -> Option<String> {
        self.find(names).map(|found| found.text)
    }

    pub(super) fn list(&self, names: &[&str]) -> Option<Vec<String>> {
        let found = self.find(names)?;
        Some(found.entries(',').map(str::to_owned).collect())
    }

    pub(super) fn path(&self, names: &[&str]) -> Option<PathBuf> {
        self.find(names).map(|found| found.resolve(&found.text))
    }

    pub(super) fn paths(&self, names: &[&str], separator: char) -> Option<Vec<PathBuf>> {
        let found = self.find(names)?;
        let entries = found.entries(separator);
        Some(entries.map(|entry| found.resolve(entry)).collect())
    }

    pub(super) fn switch(&self, names: &[&str], default: bool) -> Result<bool, Error> {
        self.find(names).map_or(Ok(default), |found| {
            let switch = Value::from(found.text.as_str()).to_switch();
            switch.ok_or_else(|| found.invalid("true or false"))
        })
    }

    pub(super) fn number<T: FromStr>(&self, names: &[&str]) -> Result<Option<T>, Error> {
        let parse = |found: RawSetting| {
            let number = found.text.parse().ok();
            number.ok_or_else(|| found.invalid("a positive whole number"))
        };
        self.find(names).map(parse).transpose()
    }

    pub(super) fn choice<T: Copy>(
        &self,
        names: &[&str],
        choices: &[(&str, T)],
    ) -> Result<Option<T>, Error> {
        let choose = |found: RawSetting| {
            let chosen = choices.iter().find(|(name, _)| found.is(name));
            chosen.map(|(_, value)| *value).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                found.invalid(&format!("one of {}", names.join(", ")))
            })
        };
        self.find(names).map(choose).transpose()
    }
}

impl RawSetting {
    pub(super) fn entries(&self, separator: char) -> impl Iterator<Item = &str> {
        let entries = self.text.split(separator);
        entries
            .map(|entry| unquoted(entry.trim()))
            .filter(|entry| !entry.is_empty())
    }

    /// Whether the text is `name`, which may be a plugin's with its collection before it.
    pub(super) fn is(&self, name: &str) -> bool {
        let short = self.text.rsplit('.').next().unwrap_or_default();
        short.eq_ignore_ascii_case(name)
    }

    /// A path in the file is relative to the file; one in a variable, to the working folder.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        let file = self.origin.as_ref().map(Origin::path);
        let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
        expand_path(path, folder)
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        Error::new(format!("the setting `{}` {problem}", self.name)).at(self.origin.as_ref())
    }

    fn invalid(&self, expected: &str) -> Error {
        let remedy = if self.text.contains('#') {
            "start a comment after a value with `;`, not `#`".to_owned()
        } else {
            format!("set it to {expected}")
        };
        self.error(&format!("cannot be `{}`", self.text))
            .remedy(remedy)
    }
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// `path` made absolute from `folder`, with `~`, `$NAME` and `..` resolved but links kept.
pub fn expand_path(path: &str, folder: &Path) -> PathBuf {
    let path = shell::expand_variables(path, |name| std::env::var(name).ok());
    let joined = folder.join(gatewright_api::accounts::expand_user(&path));
    let mut normal = PathBuf::new();
    for part in std::path::absolute(&joined).unwrap_or(joined).components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

fn find_file(environment: &HashMap<String, String>, warnings: &mut Vec<Error>) -> Option<PathBuf> {
    let here = Path::new("");
    let named = environment.get("ANSIBLE_CONFIG");
    if let Some(named) = named.filter(|named| !named.is_empty()) {
        let mut path = expand_path(named, here);
        if path.is_dir() {
            path.push("ansible.cfg");
        }
        if path.exists() {
            return Some(path);
        }
        let message = format!("ANSIBLE_CONFIG names {}, which is missing", path.display());
        warnings.push(Error::new(message).remedy("correct or unset the variable"));
    }
    let local = expand_path("ansible.cfg", here);
    if local.exists() {
        let folder = Path::new(".").metadata();
        if folder.is_ok_and(|folder| folder.permissions().mode() & 0o002 == 0) {
            return Some(local);
        }
        warnings.push(
            Error::new("./ansible.cfg is ignored, because anyone may write to this folder")
                .remedy("run `chmod o-w .`, or name the file in ANSIBLE_CONFIG"),
        );
    }
    ["~/.ansible.cfg", "/etc/ansible/ansible.cfg"]
        .into_iter()
        .map(|path| expand_path(path, here))
        .find(|path| path.exists())
}

fn read(path: &Path) -> Result<Ini, Error> {
    let mut bytes = Vec::new();
    let outcome =
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let problem = match outcome {
        Ok(size) if size as u64 > MAX_FILE_BYTES => "it is over the limit of 1 MiB".to_owned(),
        Ok(_) => {
            let text = text::with_lf(text::decode(&bytes, path)?);
            return Ini::parse(&text, &Source::new(path));
        }
        Err(error) => error.to_string(),
    };
    Err(Error::new(format!("cannot read the settings: {problem}"))
        .remedy("mend the file, or name another in ANSIBLE_CONFIG")
        .at(&Origin::file(path)))
}
