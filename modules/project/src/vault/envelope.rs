//! The vault format: a header line, then hex of the salt, the MAC and the ciphertext.

use aes::Aes256;
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use gatewright_data::{Error, text};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zeroize::Zeroizing;

const MARK: &str = "$ANSIBLE_VAULT";
/// How much of a file tells whether it is a vault.
pub const START_LENGTH: usize = 256;
const ROUNDS: u32 = 10_000;
const BLOCK: usize = 16;
const LINE_WIDTH: usize = 80;

pub(super) fn fresh_salt() -> Result<[u8; 32], Error> {
    let mut salt = [0; 32];
    getrandom::fill(&mut salt).map_err(cipher_error)?;
    Ok(salt)
}

/// Whether this is the content of an encrypted file. Only printable ASCII counts, so that a vault
/// which an editor has saved in any encoding is opened or refused, and never passed on as it is.
pub fn is_vault(content: &[u8]) -> bool {
    let start = content.iter().take(START_LENGTH).copied();
    let printable = start.filter(u8::is_ascii_graphic).take(MARK.len() + 1);
    printable.eq(MARK.bytes().chain(*b";"))
}

/// What a password and a salt give: the cipher's key, the MAC's key and the first counter.
pub(super) struct Keys(Zeroizing<[u8; 80]>);

impl Keys {
    pub(super) fn derive(password: &[u8], salt: &[u8]) -> Self {
        let mut keys = Zeroizing::new([0; 80]);
        pbkdf2::pbkdf2_hmac::<Sha256>(password, salt, ROUNDS, &mut *keys);
        Self(keys)
    }

    fn mac(&self, ciphertext: &[u8]) -> Result<Hmac<Sha256>, Error> {
        let mac = Hmac::new_from_slice(&self.0[32..64]).map_err(cipher_error)?;
        Ok(mac.chain_update(ciphertext))
    }

    fn apply(&self, data: &mut [u8]) -> Result<(), Error> {
        Ctr128BE::<Aes256>::new_from_slices(&self.0[..32], &self.0[64..])
            .map_err(cipher_error)?
            .try_apply_keystream(data)
            .map_err(cipher_error)
    }
}

fn cipher_error(error: impl std::fmt::Display) -> Error {
    Error::new(format!("the vault's cipher failed: {error}"))
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Envelope {
    pub(super) label: Option<String>,
    pub(super) salt: Vec<u8>,
    mac: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Envelope {
    pub(super) fn parse(content: &[u8]) -> Result<Self, Error> {
        let text = text::decode(content, "".as_ref())
            .ok()
            .filter(|text| !text.contains('\0'));
        let text = text::with_lf(
            text.ok_or_else(|| Error::new("the vault is not UTF-8").remedy("save it as UTF-8"))?,
        );
        let text = text.trim_start();
        let (header, body) = text.split_once('\n').unwrap_or((text, ""));
        let label = label_in(header)?;
        let digits: String = body.split_whitespace().collect();
        let fields = hex::decode(digits).map_err(|_| damaged("its body is not hexadecimal"))?;
        let mut fields = fields.splitn(3, |byte| *byte == b'\n');
        let mut next = || {
            let field = fields.next().and_then(|field| hex::decode(field).ok());
            field.ok_or_else(|| damaged("its body is cut short"))
        };
        Ok(Self {
            label,
            salt: next()?,
            mac: next()?,
            ciphertext: next()?,
        })
    }

    pub(super) fn seal(
        plain: &[u8],
        password: &[u8],
        label: Option<&str>,
        salt: &[u8],
    ) -> Result<Self, Error> {
        let keys = Keys::derive(password, salt);
        // The format pads as PKCS#7 does, although a counter mode has no need to.
        let padding = BLOCK - plain.len() % BLOCK;
        let mut ciphertext = [plain, &vec![padding as u8; padding]].concat();
        keys.apply(&mut ciphertext)?;
        Ok(Self {
            label: label.map(str::to_owned),
            salt: salt.to_vec(),
            mac: keys.mac(&ciphertext)?.finalize().into_bytes().to_vec(),
            ciphertext,
        })
    }

    /// The plain text, or `None` if these are not the envelope's keys.
    pub(super) fn open(&self, keys: &Keys) -> Result<Option<Vec<u8>>, Error> {
        if keys.mac(&self.ciphertext)?.verify_slice(&self.mac).is_err() {
            return Ok(None);
        }
        let mut plain = self.ciphertext.clone();
        keys.apply(&mut plain)?;
        let padding = plain.last().map(|last| usize::from(*last));
        let padding = padding.filter(|padding| (1..=BLOCK).contains(padding));
        let length = padding.and_then(|padding| plain.len().checked_sub(padding));
        plain.truncate(length.ok_or_else(|| damaged("its padding is wrong"))?);
        Ok(Some(plain))
    }

    pub(super) fn to_text(&self) -> String {
        let mut text = match &self.label {
            Some(label) => format!("{MARK};1.2;AES256;{label}\n"),
            None => format!("{MARK};1.1;AES256\n"),
        };
        let fields = [&self.salt, &self.mac, &self.ciphertext].map(hex::encode);
        for line in fields.join("\n").as_bytes().chunks(LINE_WIDTH / 2) {
            text.push_str(&hex::encode(line));
            text.push('\n');
        }
        text
    }
}

fn label_in(header: &str) -> Result<Option<String>, Error> {
    let fields: Vec<_> = header.split(';').map(str::trim).collect();
    match fields.as_slice() {
        [MARK, "1.1" | "1.2", "AES256", rest @ ..] => Ok(rest.first().map(|&label| label.into())),
        [MARK, _, cipher, ..] if cipher.starts_with("AES256 ") => {
            Err(damaged("its lines are joined into one").remedy("write it as `!vault |`"))
        }
        [MARK, ..] => Err(Error::new(
            "only the vault formats 1.1 and 1.2 with AES256 are supported",
        )
        .remedy("check its first line, or run `ansible-vault rekey` on it")),
        _ => Err(damaged("it does not start with $ANSIBLE_VAULT")),
    }
}

fn damaged(how: &str) -> Error {
    Error::new(format!("the vault is damaged: {how}"))
        .remedy("restore it from version control, or encrypt the content again")
}
