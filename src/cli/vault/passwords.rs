//! Which passwords a vault command opens with, and which one it encrypts with.

use gatewright_api::Secrets;
use gatewright_data::Error;

use crate::cli::options::{Purpose, VaultOptions, read_identity};
use crate::config::Settings;
use crate::vault::{Identity, Keyring, split_id};

#[derive(Debug, clap::Args)]
pub(super) struct Passwords {
    #[command(flatten)]
    given: VaultOptions,

    /// Of several passwords, the label of the one to encrypt with
    #[arg(long, value_name = "LABEL")]
    pub(super) encrypt_vault_id: Option<String>,
}

impl Passwords {
    pub(super) fn for_opening(&self, settings: &Settings) -> Result<Keyring, Error> {
        keyring(&self.given, settings)
    }

    pub(super) fn for_encrypting(&self, settings: &Settings) -> Result<Identity, Error> {
        let configured = settings.vault.encrypt_identity.as_deref();
        choose(
            self.given.ids(settings),
            self.encrypt_vault_id.as_deref().or(configured),
        )
    }
}

/// The passwords that were given, or else one that is asked for.
pub(super) fn keyring(given: &VaultOptions, settings: &Settings) -> Result<Keyring, Error> {
    if !given.ids(settings).is_empty() {
        return given.keyring(settings, &Secrets::default());
    }
    let typed = read_identity("prompt", Purpose::Decrypt, &[], &Secrets::default())?;
    Ok(Keyring::new(vec![typed], false))
}

/// The password of `ids` to encrypt with. Several different ones need a label.
pub(super) fn choose(mut ids: Vec<String>, label: Option<&str>) -> Result<Identity, Error> {
    if ids.is_empty() {
        ids.push(format!("{}@prompt", label.unwrap_or_default()));
    }
    let labels: Vec<_> = ids.iter().map(|id| split_id(id).0).collect();
    let read = |id: &String| read_identity(id, Purpose::Encrypt, &[], &Secrets::default());
    if let Some(label) = label {
        let id = ids.iter().find(|id| split_id(id).0 == label);
        return read(id.ok_or_else(|| not_given(label, &labels))?);
    }
    let mut identities = ids.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    identities.dedup();
    identities
        .pop()
        .filter(|_| identities.is_empty())
        .ok_or_else(|| {
            let labels = labels.join(", ");
            Error::new(format!(
                "there are several passwords to encrypt with: {labels}"
            ))
            .remedy("choose one with --encrypt-vault-id LABEL")
        })
}

pub(super) fn not_given(label: &str, labels: &[&str]) -> Error {
    Error::new(format!("no vault password is labelled `{label}`")).remedy(format!(
        "pass --vault-id {label}@FILE, or choose one of: {}",
        labels.join(", ")
    ))
}
