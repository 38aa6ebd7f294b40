//! The flags that give vault passwords.

use gatewright_api::Secrets;
use gatewright_data::Error;
use zeroize::Zeroizing;

use super::password::{PasswordFile, ask_password};
use crate::config::Settings;
use crate::report;
use crate::vault::{self, DEFAULT_LABEL, Identity, Keyring, split_id};

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct VaultOptions {
    /// A vault password as `[LABEL@]SOURCE`: a file, a script or `prompt`; may be repeated
    #[arg(long, value_name = "ID")]
    vault_id: Vec<String>,

    /// A file or script that gives a vault password; may be repeated
    #[arg(long, alias = "vault-pass-file", value_name = "FILE")]
    vault_password_file: Vec<String>,

    /// Ask for a vault password
    #[arg(short = 'J', long, alias = "ask-vault-password")]
    ask_vault_pass: bool,
}

/// A password that will encrypt is asked for twice.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Decrypt,
    Encrypt,
}

impl VaultOptions {
    pub(crate) fn keyring(&self, settings: &Settings, secrets: &Secrets) -> Result<Keyring, Error> {
        let ids = self.ids(settings);
        let (mut identities, mut errors) = (Vec::new(), Vec::new());
        for id in &ids {
            match read_identity(id, Purpose::Decrypt, &identities, secrets) {
                Ok(identity) => identities.push(identity),
                Err(error) => errors.push(error),
            }
        }
        // A team's ansible.cfg may list passwords that only some of its members have.
        if let Some(error) = errors.first().filter(|_| identities.is_empty()) {
            return Err(error.clone());
        }
        errors.iter().for_each(report::print_warning);
        Ok(Keyring::new(identities, settings.vault.id_match))
    }

    /// Each password that the flags and settings name, as `[LABEL@]SOURCE`.
    pub(crate) fn ids(&self, settings: &Settings) -> Vec<String> {
        let configured = settings.vault.password_file.iter();
        let configured = configured.map(|path| path.to_string_lossy().into_owned());
        let files = self.vault_password_file.iter().cloned().chain(configured);
        let mut ids = [settings.vault.identity_list.as_slice(), &self.vault_id].concat();
        ids.extend(files.map(|path| format!("{DEFAULT_LABEL}@{path}")));
        if self.ask_vault_pass || settings.vault.ask {
            ids.push("prompt".into());
        }
        ids
    }
}

/// Reads the password of `[LABEL@]SOURCE`. Its file may be a vault that one of `known` opens.
pub(crate) fn read_identity(
    id: &str,
    purpose: Purpose,
    known: &[Identity],
    secrets: &Secrets,
) -> Result<Identity, Error> {
    let (label, source) = split_id(id);
    if label.contains(|character: char| character == ';' || character.is_control()) {
        return Err(
            Error::new("a vault's label cannot hold `;` or a line break")
                .remedy("choose a plain word, as in `prod@FILE`"),
        );
    }
    let identity = |password: &[u8]| {
        secrets.conceal(&String::from_utf8_lossy(password));
        Identity::new(label, password)
    };
    let file = match source {
        "prompt" => return Ok(identity(&typed(label, purpose)?)),
        _ if is_client(source) => PasswordFile::read(source, &["--vault-id", label])?,
        _ => PasswordFile::read(source, &[])?,
    };
    if vault::is_vault(&file.content) {
        let plain = Zeroizing::new(Keyring::new(known.to_vec(), false).open(&file.content)?);
        return Ok(identity(plain.trim_ascii()));
    }
    Ok(match file.text() {
        Ok(text) => identity(text.as_bytes()).saved_as(file.bytes()),
        // A file of random bytes is a good password.
        Err(_) => identity(file.bytes()),
    })
}

/// A script called `NAME-client` serves several labels, and is told which is wanted.
fn is_client(source: &str) -> bool {
    let stem = std::path::Path::new(source).file_stem();
    stem.is_some_and(|stem| stem.to_string_lossy().ends_with("-client"))
}

fn typed(label: &str, purpose: Purpose) -> Result<Zeroizing<Vec<u8>>, Error> {
    let which = match label {
        DEFAULT_LABEL => String::new(),
        _ => format!(" ({label})"),
    };
    let answer = ask_password(&match purpose {
        Purpose::Decrypt => format!("Vault password{which}: "),
        Purpose::Encrypt => format!("New vault password{which}: "),
    })?;
    if answer.trim().is_empty() {
        return Err(Error::new("the vault password is empty").remedy("type one"));
    }
    if purpose == Purpose::Encrypt
        && ask_password(&format!("Confirm new vault password{which}: "))? != answer
    {
        return Err(Error::new("the two passwords differ").remedy("type the same one twice"));
    }
    Ok(answer.as_bytes().trim_ascii().to_vec().into())
}
