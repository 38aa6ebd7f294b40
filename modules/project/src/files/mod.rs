//! The user's files: finds them on a search path, limits their size, and decrypts vaults.

pub mod built_in;
mod cleanup;
mod listing;
mod masking;
mod program;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::{Secrets, accounts};
use gatewright_data::{Error, Kind, Map, Origin, Source, Value, text, yaml};

use crate::config::{Reaction, expand_path};
use crate::vault::{self, Keyring};
pub use cleanup::cleanup_command;
pub use listing::{Entry, MAX_FOLDER_DEPTH, list, too_deep};
pub use program::{is_program, output_of};

/// The most that is read into memory from one file or program.
pub const MAX_BYTES: u64 = 256 << 20;
/// The extensions of a variable file, in the order that they are tried.
pub const VARIABLE_ENDINGS: [&str; 4] = ["", ".yml", ".yaml", ".json"];

type Warn = dyn Fn(Error) + Send + Sync;

#[derive(Clone, Default)]
pub struct Files {
    keyring: Arc<Keyring>,
    secrets: Secrets,
    duplicate_keys: Reaction,
    warn: Option<Arc<Warn>>,
}

/// A file's text, decrypted and with LF line ends. Nothing in it is masked yet.
pub struct Document {
    pub text: String,
    pub source: Arc<Source>,
}

impl Files {
    pub fn new(keyring: Keyring) -> Self {
        Self {
            keyring: Arc::new(keyring),
            ..Self::default()
        }
    }

    /// Adds everything that is decrypted to `secrets`.
    pub fn masking(self, secrets: &Secrets) -> Self {
        Self {
            secrets: secrets.clone(),
            ..self
        }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn on_duplicate_keys(
        self,
        reaction: Reaction,
        warn: impl Fn(Error) + Send + Sync + 'static,
    ) -> Self {
        Self {
            duplicate_keys: reaction,
            warn: Some(Arc::new(warn)),
            ..self
        }
    }

    /// The content of an inline vault value.
    pub fn open_value(&self, envelope: &str) -> Result<Value, Error> {
        let plain = Value::from_bytes(self.keyring.open(envelope.as_bytes())?);
        self.mask_text(plain.as_str().unwrap_or_default());
        Ok(plain)
    }

    fn decrypt(&self, path: &Path) -> Result<(Vec<u8>, Arc<Source>), Error> {
        let content = read(path)?;
        if !vault::is_vault(&content) {
            return Ok((content, Source::new(path)));
        }
        let plain = self.keyring.open(&content);
        let plain = plain.map_err(|error| error.at(&Origin::file(path)))?;
        Ok((plain, Source::encrypted(path)))
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub fn bytes(&self, path: &Path) -> Result<Vec<u8>, Error> {
        let (content, source) = self.decrypt(path)?;
        if source.is_encrypted()
            && let Ok(text) = text::decode(&content, path)
        {
            self.mask_text(&text);
        }
        Ok(content)
    }

    /// For a file that is parsed next, and whose values are then masked one by one.
    pub fn document(&self, path: &Path) -> Result<Document, Error> {
        let (content, source) = self.decrypt(path)?;
        let text = text::with_lf(text::decode(&content, path)?);
        Ok(Document { text, source })
    }

    pub fn text(&self, path: &Path) -> Result<String, Error> {
        let document = self.document(path)?;
        if document.source.is_encrypted() {
            self.mask_text(&document.text);
        }
        Ok(document.text)
    }

    pub fn yaml(&self, path: &Path) -> Result<Value, Error> {
        let Document { text, source } = self.document(path)?;
        self.parse_yaml(&text, &source)
    }

    /// Parses the user's YAML, from a file or the command line.
    pub fn parse_yaml(&self, text: &str, source: &Arc<Source>) -> Result<Value, Error> {
        let parsed = yaml::parse_noting_duplicates(text, source)?;
        if source.is_encrypted() {
            self.mask_document(&parsed.content);
        }
        for duplicate in parsed.duplicates {
            match (self.duplicate_keys, &self.warn) {
                (Reaction::Error, _) => return Err(duplicate),
                (Reaction::Warning, Some(warn)) => warn(duplicate),
                _ => {}
            }
        }
        Ok(parsed.content)
    }

    /// One file of variables. An empty file has none.
    pub fn mapping(&self, path: &Path) -> Result<Arc<Map>, Error> {
        let value = self.yaml(path)?;
        match value.kind() {
            Kind::Map(map) => Ok(Arc::clone(map)),
            Kind::Null => Ok(Arc::default()),
            _ => {
                let found = value.type_name();
                Err(
                    Error::new(format!("a file of variables holds {found}, not a mapping"))
                        .remedy("write each variable as `name: value`")
                        .at(value.origin()),
                )
            }
        }
    }

    /// The variables of `NAME`, `NAME.yml`, `NAME.yaml` or `NAME.json`, whichever exists first,
    /// lowest precedence first. It may be a folder of such files. If none exists there are none.
    pub fn variables(&self, path_without_ending: &Path) -> Result<Vec<Arc<Map>>, Error> {
        let mut candidates = VARIABLE_ENDINGS.iter().map(|ending| {
            let mut path = path_without_ending.as_os_str().to_owned();
            path.push(ending);
            PathBuf::from(path)
        });
        match candidates.find(|path| path.exists()) {
            Some(path) => self.variables_in(&path, path.is_dir()),
            None => Ok(Vec::new()),
        }
    }

    /// The variables of a file, or of every file of variables below a folder.
    pub fn variables_in(&self, path: &Path, is_folder: bool) -> Result<Vec<Arc<Map>>, Error> {
        if !is_folder {
            return Ok(vec![self.mapping(path)?]);
        }
        let paths = listing::variable_files(path, 0)?;
        paths.iter().map(|path| self.mapping(path)).collect()
    }
}

/// The bytes of a file as they are, encrypted or not.
pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if let Some(text) = built_in::text(path) {
        return Ok(text.into());
    }
    let content = File::open(path).and_then(|file| {
        if file.metadata()?.len() > MAX_BYTES {
            return Err(too_large());
        }
        read_all(file)
    });
    content.map_err(|error| unreadable(path, &error))
}

/// Whether a file is encrypted, judged by its start.
pub fn is_encrypted(path: &Path) -> Result<bool, Error> {
    let start = File::open(path).and_then(|file| read_all(file.take(vault::START_LENGTH as u64)));
    Ok(vault::is_vault(
        &start.map_err(|error| unreadable(path, &error))?,
    ))
}

/// All of a stream, up to [`MAX_BYTES`].
pub fn read_all(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    let mut limited = stream.take(MAX_BYTES);
    limited.read_to_end(&mut content)?;
    if limited.limit() == 0 && limited.into_inner().read(&mut [0])? > 0 {
        return Err(too_large());
    }
    Ok(content)
}

fn too_large() -> io::Error {
    let message = format!("it is over the limit of {} MiB", MAX_BYTES >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    let (cause, remedy) = match error.kind() {
        io::ErrorKind::NotFound => ("it does not exist".into(), "check the path"),
        io::ErrorKind::IsADirectory => ("it is a folder".into(), "name a file in it"),
        io::ErrorKind::PermissionDenied => ("permission denied".into(), "check its owner and mode"),
        io::ErrorKind::FileTooLarge => (error.to_string(), "split it into smaller files"),
        _ => (error.to_string(), "check the path"),
    };
    Error::new(format!("cannot read {}: {cause}", path.display())).remedy(remedy)
}

/// The first of `DIR/folder/name` and `DIR/name` that exists, for each folder of `search`.
pub fn find(search: &[PathBuf], folder: &str, name: &str) -> Result<PathBuf, Error> {
    let mut candidates = Vec::new();
    if name.starts_with('~') && accounts::expand_user(name) != name {
        candidates.push(expand_path(name, Path::new("")));
    } else if name.starts_with('/') {
        candidates.push(PathBuf::from(name));
    } else {
        for base in search {
            candidates.extend([base.join(folder).join(name), base.join(name)]);
        }
        candidates.dedup();
    }
    if let Some(found) = candidates.iter().find(|path| path.exists()) {
        return Ok(found.clone());
    }
    let tried: Vec<_> = candidates
        .iter()
        .map(|path| path.to_string_lossy())
        .collect();
    Err(Error::new(format!(
        "could not find the file `{name}` on the controller"
    ))
    .remedy(format!("put it at one of: {}", tried.join(", "))))
}

pub fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
        .remedy("check that its folder exists, may be written to and has room")
}
