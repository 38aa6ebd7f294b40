//! Ansible's vault format, and the passwords that open it.

mod envelope;

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::Error;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use envelope::{Envelope, Keys};
pub use envelope::{START_LENGTH, is_vault};

/// The label of a password that was given none. It is not written into a vault.
pub const DEFAULT_LABEL: &str = "default";

/// The two parts of `[LABEL@]SOURCE`.
pub fn split_id(id: &str) -> (&str, &str) {
    match id.split_once('@') {
        Some(("", source)) => (DEFAULT_LABEL, source),
        Some(labelled) => labelled,
        None => (DEFAULT_LABEL, id),
    }
}

/// A vault password and its label.
#[derive(Clone)]
pub struct Identity {
    pub label: String,
    password: Zeroizing<Vec<u8>>,
    /// The raw bytes of the password file, if they differ from its text. Ansible includes a byte
    /// order mark in the password, so a vault may have been encrypted with these.
    as_saved: Option<Zeroizing<Vec<u8>>>,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.label == other.label && self.password == other.password
    }
}

impl Identity {
    pub fn new(label: &str, password: &[u8]) -> Self {
        Self {
            label: label.to_owned(),
            password: password.to_vec().into(),
            as_saved: None,
        }
    }

    pub fn saved_as(mut self, bytes: &[u8]) -> Self {
        self.as_saved = (bytes != *self.password).then(|| bytes.to_vec().into());
        self
    }

    /// For the user's own Ansible, whose plug-ins read vaults too.
    pub fn password(&self) -> &[u8] {
        &self.password
    }

    fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        let all = [&self.password].into_iter().chain(&self.as_saved);
        all.map(|password| password.as_slice())
    }

    /// The text of a vault that holds `plain`.
    pub fn seal(&self, plain: &[u8]) -> Result<String, Error> {
        self.seal_with_salt(plain, &envelope::fresh_salt()?)
    }

    /// The same salt and text give the same vault, which the `vault` filter offers.
    pub fn seal_with_salt(&self, plain: &[u8], salt: &[u8]) -> Result<String, Error> {
        let label = Some(self.label.as_str()).filter(|label| *label != DEFAULT_LABEL);
        Ok(Envelope::seal(plain, &self.password, label, salt)?.to_text())
    }
}

/// The passwords of a run.
#[derive(Default)]
pub struct Keyring {
    identities: Vec<Identity>,
    must_match_label: bool,
    /// Keyed by a digest of password and salt. Key derivation is slow, and values are decrypted on
    /// each use.
    derived: Mutex<HashMap<[u8; 32], Arc<Keys>>>,
}

impl Keyring {
    pub fn new(identities: Vec<Identity>, must_match_label: bool) -> Self {
        Self {
            identities,
            must_match_label,
            derived: Mutex::default(),
        }
    }

    pub fn identities(&self) -> &[Identity] {
        &self.identities
    }

    pub fn open(&self, envelope: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.open_and_identify(envelope)?.0)
    }

    /// The plain text, and the password that opened it under the vault's own label.
    pub fn open_and_identify(&self, envelope: &[u8]) -> Result<(Vec<u8>, Identity), Error> {
        let envelope = Envelope::parse(envelope)?;
        let label = envelope.label.as_deref().unwrap_or(DEFAULT_LABEL);
        let identities = self.identities.iter();
        let (labelled, others): (Vec<_>, Vec<_>) =
            identities.partition(|identity| identity.label == label);
        let others = others.into_iter().filter(|_| !self.must_match_label);
        let candidates = labelled.into_iter().chain(others);
        for password in candidates.flat_map(Identity::spellings) {
            if let Some(plain) = envelope.open(&self.keys(password, &envelope.salt))? {
                return Ok((plain, Identity::new(label, password)));
            }
        }
        Err(self.decrypt_error(envelope.label.as_deref()))
    }

    fn keys(&self, password: &[u8], salt: &[u8]) -> Arc<Keys> {
        let name = Sha256::new()
            .chain_update(Sha256::digest(password))
            .chain_update(salt)
            .finalize();
        let mut derived = self.derived.lock();
        let keys = derived.entry(name.into());
        Arc::clone(keys.or_insert_with(|| Arc::new(Keys::derive(password, salt))))
    }

    fn decrypt_error(&self, label: Option<&str>) -> Error {
        let vault = match label {
            Some(label) => format!("the vault labelled `{label}`"),
            None => "the vault".to_owned(),
        };
        if self.identities.is_empty() {
            return Error::new(format!(
                "cannot decrypt {vault}: no vault password was given"
            ))
            .remedy("pass --vault-password-file, --vault-id or --ask-vault-pass");
        }
        Error::new(format!(
            "cannot decrypt {vault}: the vault password is wrong"
        ))
        .remedy("give the password that it was encrypted with; if you did, it was altered")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;

    use super::*;

    const PLAIN: &[u8] = b"token: a secret\n";
    static KEYRING: LazyLock<Keyring> =
        LazyLock::new(|| Keyring::new(vec![Identity::new("ops", b"password")], false));
    static SEALED: LazyLock<String> = LazyLock::new(|| KEYRING.identities[0].seal(PLAIN).unwrap());

    #[test]
    fn every_length_around_a_block_reads_back() {
        for length in [0, 1, 15, 16, 17] {
            let plain = vec![16; length];
            let sealed = KEYRING.identities[0].seal(&plain).unwrap();
            assert_eq!(KEYRING.open(sealed.as_bytes()).unwrap(), plain);
        }
    }

    #[test]
    fn a_key_is_derived_once() {
        let keyring = Keyring::new(KEYRING.identities.clone(), false);
        let keys = || keyring.keys(b"password", b"salt");
        assert!(Arc::ptr_eq(&keys(), &keys()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_vault_never_gives_other_text(
            place in any::<prop::sample::Index>(),
            removed in prop_oneof![0..3_usize, 0..400_usize],
            inserted in "[0-9a-g;\n é]{0,3}",
        ) {
            let mut text = SEALED.clone();
            let start = place.index(text.len());
            text.replace_range(start..text.len().min(start + removed), &inserted);
            match KEYRING.open(text.as_bytes()) {
                Ok(plain) => prop_assert_eq!(plain, PLAIN),
                Err(error) => prop_assert!(error.remedy.is_some()),
            }
        }
    }
}
