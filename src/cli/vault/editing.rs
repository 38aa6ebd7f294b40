//! `create` and `edit`: plain text in the user's editor.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;

use gatewright_data::{Error, Origin, shell};
use zeroize::Zeroizing;

use super::passwords::{Passwords, not_given};
use crate::cli::drafts::{Drafts, Mode, Scratch};
use crate::config::Settings;
use crate::files;
use crate::vault::Identity;

#[derive(Debug, clap::Args)]
pub(super) struct Create {
    /// The file to make
    file: PathBuf,

    /// Start the default editor even without a terminal
    #[arg(long)]
    skip_tty_check: bool,

    #[command(flatten)]
    passwords: Passwords,
}

#[derive(Debug, clap::Args)]
pub(super) struct Edit {
    /// The files to edit, one after another
    #[arg(required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    passwords: Passwords,
}

impl Create {
    pub(super) fn run(&self, settings: &Settings) -> Result<(), Error> {
        if self.file.symlink_metadata().is_ok() {
            return Err(
                Error::new(format!("{} already exists", self.file.display()))
                    .remedy("use `gatewright vault edit`, or `gatewright vault encrypt`"),
            );
        }
        let editor = Editor::find(self.skip_tty_check)?;
        let identity = self.passwords.for_encrypting(settings)?;
        let mut drafts = Drafts::default();
        if let Some(folder) = self.file.parent() {
            std::fs::create_dir_all(folder).map_err(|error| files::unwritable(folder, &error))?;
        }
        drafts.reserve(&self.file)?;
        save(
            drafts,
            &self.file,
            &editor.edit(&self.file, b"")?,
            &identity,
        )
    }
}

impl Edit {
    pub(super) fn run(&self, settings: &Settings) -> Result<(), Error> {
        let editor = Editor::find(false)?;
        let keyring = self.passwords.for_opening(settings)?;
        let identities = keyring.identities();
        let labelled = |label: &String| {
            let labels: Vec<_> = identities.iter().map(|known| &*known.label).collect();
            let found = identities.iter().find(|known| known.label == *label);
            found.ok_or_else(|| not_given(label, &labels))
        };
        let chosen = self
            .passwords
            .encrypt_vault_id
            .as_ref()
            .map(labelled)
            .transpose()?;
        for path in &self.files {
            let opened = keyring.open_and_identify(&super::read_vault(path)?);
            let (before, opener) = opened.map_err(|error| error.at(&Origin::file(path)))?;
            let before = Zeroizing::new(before);
            let mut drafts = Drafts::default();
            drafts.reserve(path)?;
            let after = editor.edit(path, &before)?;
            let identity = chosen.unwrap_or(&opener);
            if after != before || *identity != opener {
                save(drafts, path, &after, identity)?;
            }
        }
        Ok(())
    }
}

fn save(mut drafts: Drafts, path: &Path, plain: &[u8], identity: &Identity) -> Result<(), Error> {
    drafts.add(path, identity.seal(plain)?.as_bytes(), Mode::Kept)?;
    drafts.commit()
}

struct Editor {
    program: String,
    arguments: Vec<String>,
}

impl Editor {
    fn find(skip_tty_check: bool) -> Result<Self, Error> {
        let named = |name| {
            std::env::var(name)
                .ok()
                .filter(|line| !line.trim().is_empty())
        };
        let line = named("ANSIBLE_EDITOR").or_else(|| named("EDITOR"));
        if line.is_none() && !skip_tty_check && !io::stdout().is_terminal() {
            return Err(
                Error::new("there is no terminal to open an editor in").remedy(
                    "set EDITOR, or pipe the text to `gatewright vault encrypt --output FILE`",
                ),
            );
        }
        let mut words = shell::split(line.as_deref().unwrap_or("vi"))?.into_iter();
        Ok(Self {
            program: words.next().unwrap_or_default(),
            arguments: words.collect(),
        })
    }

    fn edit(&self, path: &Path, plain: &[u8]) -> Result<Zeroizing<Vec<u8>>, Error> {
        let failed = |cause: &dyn std::fmt::Display| {
            let (editor, path) = (&self.program, path.display());
            Error::new(format!(
                "the editor `{editor}` failed, so {path} is left alone: {cause}"
            ))
            .remedy("set EDITOR to a command that waits until the file is closed")
        };
        let scratch = Scratch::in_memory().map_err(|error| failed(&error))?;
        // The same name gives the same syntax colouring.
        let name = path.file_name().unwrap_or("vault".as_ref());
        let copy = scratch.write(name, plain).map_err(|error| failed(&error))?;
        match Command::new(&self.program)
            .args(&self.arguments)
            .arg(&copy)
            .status()
        {
            Ok(status) if status.success() => files::read(&copy).map(Zeroizing::new),
            Ok(status) => Err(failed(&status)),
            Err(error) => Err(failed(&error)),
        }
    }
}
