//! `gatewright vault`: makes, opens and changes encrypted files and values.

mod editing;
mod passwords;
mod strings;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gatewright_data::{Error, Origin};
use zeroize::Zeroizing;

use self::passwords::Passwords;
use super::drafts::{Drafts, Mode};
use super::options::VaultOptions;
use crate::config::Settings;
use crate::vault::{DEFAULT_LABEL, Keyring, is_vault};
use crate::{files, report};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    verb: Verb,

    /// Accepted for the scripts that pass it to Ansible
    #[arg(short, long, action = clap::ArgAction::Count, global = true, hide = true)]
    verbose: u8,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Write a new encrypted file in $EDITOR
    Create(editing::Create),
    /// Change encrypted files in $EDITOR
    Edit(editing::Edit),
    /// Print encrypted files
    View(View),
    /// Encrypt files in place, or stdin
    Encrypt(Encrypt),
    /// Decrypt files in place, or stdin
    Decrypt(Decrypt),
    /// Encrypt a value, to paste into YAML
    #[command(name = "encrypt_string", alias = "encrypt-string")]
    EncryptString(strings::EncryptString),
    /// Encrypt files again, with a new password
    Rekey(Rekey),
}

#[derive(Debug, clap::Args)]
struct View {
    /// The files to print
    #[arg(required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    passwords: VaultOptions,
}

#[derive(Debug, clap::Args)]
struct Conversion {
    /// The files; `-` is stdin, and then the result goes to stdout
    #[arg(default_value = "-")]
    files: Vec<PathBuf>,

    /// Write to this file, and leave the input alone; `-` is stdout
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
struct Encrypt {
    #[command(flatten)]
    conversion: Conversion,

    #[command(flatten)]
    passwords: Passwords,
}

#[derive(Debug, clap::Args)]
struct Decrypt {
    #[command(flatten)]
    conversion: Conversion,

    #[command(flatten)]
    passwords: VaultOptions,
}

#[derive(Debug, clap::Args)]
struct Rekey {
    /// The files to change; if one cannot be opened, none is changed
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// The new password, as `[LABEL@]SOURCE`
    #[arg(long, value_name = "ID", conflicts_with = "new_vault_password_file")]
    new_vault_id: Option<String>,

    /// A file or script that gives the new password
    #[arg(long, value_name = "FILE")]
    new_vault_password_file: Option<String>,

    #[command(flatten)]
    passwords: Passwords,
}

pub(super) fn main(args: Args) -> ExitCode {
    let outcome = Settings::load().and_then(|settings| match args.verb {
        Verb::Create(create) => create.run(&settings),
        Verb::Edit(edit) => edit.run(&settings),
        Verb::View(view) => view.run(&settings),
        Verb::Encrypt(encrypt) => encrypt.run(&settings),
        Verb::Decrypt(decrypt) => decrypt.run(&settings),
        Verb::EncryptString(strings) => strings.run(&settings),
        Verb::Rekey(rekey) => rekey.run(&settings),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => super::fail(&error, 1),
    }
}

impl View {
    fn run(&self, settings: &Settings) -> Result<(), Error> {
        let keyring = passwords::keyring(&self.passwords, settings)?;
        for path in &self.files {
            let mut plain = open(path, &keyring)?;
            if !plain.ends_with(b"\n") {
                plain.push(b'\n');
            }
            report::print_answer(&plain)?;
        }
        Ok(())
    }
}

impl Encrypt {
    fn run(&self, settings: &Settings) -> Result<(), Error> {
        let identity = self.passwords.for_encrypting(settings)?;
        self.conversion.run("Encryption successful", |path| {
            let plain = read_input(path)?;
            if is_vault(&plain) {
                return Err(
                    Error::new(format!("{} is already encrypted", name_of(path)))
                        .remedy("use `gatewright vault rekey` to change its password"),
                );
            }
            Ok(identity.seal(&plain)?.into_bytes().into())
        })
    }
}

impl Decrypt {
    fn run(&self, settings: &Settings) -> Result<(), Error> {
        let keyring = passwords::keyring(&self.passwords, settings)?;
        self.conversion
            .run("Decryption successful", |path| open(path, &keyring))
    }
}

impl Conversion {
    fn run(
        &self,
        success: &str,
        convert: impl Fn(&Path) -> Result<Zeroizing<Vec<u8>>, Error>,
    ) -> Result<(), Error> {
        if self.output.is_some() && self.files.len() > 1 {
            return Err(
                Error::new("--output takes one input file").remedy("run this once for each")
            );
        }
        let mut drafts = Drafts::default();
        for path in &self.files {
            drafts.add(
                self.output.as_ref().unwrap_or(path),
                &convert(path)?,
                Mode::Private,
            )?;
        }
        drafts.commit()?;
        print_to_terminal(success);
        Ok(())
    }
}

impl Rekey {
    fn run(&self, settings: &Settings) -> Result<(), Error> {
        let keyring = self.passwords.for_opening(settings)?;
        let label = self.passwords.encrypt_vault_id.as_deref();
        let from_file = |path| format!("{}@{path}", label.unwrap_or(DEFAULT_LABEL));
        let mut ids = Vec::from_iter(self.new_vault_id.clone());
        ids.extend(self.new_vault_password_file.as_ref().map(from_file));
        if label.is_some() {
            ids.extend_from_slice(&settings.vault.identity_list);
        }
        let identity = passwords::choose(ids, label)?;
        let mut drafts = Drafts::default();
        for path in &self.files {
            let envelope = identity.seal(&open(path, &keyring)?)?;
            drafts.add(path, envelope.as_bytes(), Mode::Kept)?;
        }
        drafts.commit()?;
        print_to_terminal("Rekey successful");
        Ok(())
    }
}

fn name_of(path: &Path) -> String {
    match path.to_string_lossy() {
        name if name == "-" => "stdin".into(),
        name => name.into(),
    }
}

/// Prints to stderr only if it is a terminal.
fn print_to_terminal(message: &str) {
    if io::stderr().is_terminal() {
        let _ = io::Write::write_all(&mut io::stderr(), format!("{message}\n").as_bytes());
    }
}

fn read_input(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    if path != Path::new("-") {
        return files::read(path).map(Zeroizing::new);
    }
    if io::stdin().is_terminal() {
        print_to_terminal(
            "Reading from stdin. Press Ctrl-D to end, twice after an unfinished line.",
        );
    }
    let content = files::read_all(io::stdin().lock()).map(Zeroizing::new);
    content.map_err(|error| files::unreadable(Path::new("stdin"), &error))
}

fn read_vault(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    let envelope = Some(read_input(path)?).filter(|content| is_vault(content));
    envelope.ok_or_else(|| {
        Error::new(format!("{} is not encrypted", name_of(path)))
            .remedy("give a whole vault, which starts with $ANSIBLE_VAULT")
    })
}

fn open(path: &Path, keyring: &Keyring) -> Result<Zeroizing<Vec<u8>>, Error> {
    let plain = keyring.open(&read_vault(path)?).map(Zeroizing::new);
    plain.map_err(|error| error.at(&Origin::file(name_of(path))))
}
