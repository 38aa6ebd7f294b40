//! Password hashes as `/etc/shadow` holds them, with the rounds that Ansible has by default.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use md5::{Digest, Md5};

use super::error::{EvalError, Result};
use super::limits;
use super::random::Random;

const ALPHABET: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_PASSWORD_BYTES: usize = 4096;
/// The default rounds, which the hash does not state.
const IMPLICIT_ROUNDS: u32 = 5000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Md5,
    Sha256,
    Sha512,
    Bcrypt,
}

pub(super) struct HashSettings<'r> {
    pub(super) scheme: Scheme,
    pub(super) salt: &'r str,
    pub(super) rounds: Option<i128>,
    /// The variant of bcrypt.
    pub(super) ident: Option<&'r str>,
}

impl Scheme {
    pub(super) fn named(name: &str) -> Result<Self> {
        match name {
            "md5" | "md5_crypt" => Ok(Self::Md5),
            "sha256" | "sha256_crypt" => Ok(Self::Sha256),
            "sha512" | "sha512_crypt" => Ok(Self::Sha512),
            "blowfish" | "bcrypt" => Ok(Self::Bcrypt),
            _ => Err(
                EvalError::new(format!("the hash `{name}` is not supported"))
                    .remedy("use sha512, sha256, bcrypt or md5"),
            ),
        }
    }

    fn salt_length(self) -> usize {
        match self {
            Self::Md5 => 8,
            Self::Sha256 | Self::Sha512 => 16,
            Self::Bcrypt => 22,
        }
    }

    pub(super) fn salt(self, length: Option<usize>, random: &mut Random) -> Result<String> {
        let alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./";
        random.text(alphabet, length.unwrap_or(self.salt_length()))
    }
}

impl HashSettings<'_> {
    pub(super) fn hash(&self, password: &[u8]) -> Result<String> {
        let (salt, most) = (self.salt, self.scheme.salt_length());
        if salt.len() > most || !salt.chars().all(|letter| ALPHABET.contains(letter)) {
            let rule = format!("the salt is at most {most} letters, digits, dots and slashes");
            return Err(EvalError::new(rule));
        }
        if password.len() > MAX_PASSWORD_BYTES {
            let limit = format!("the password passes the limit of {MAX_PASSWORD_BYTES} bytes");
            return Err(EvalError::new(limit));
        }
        match self.scheme {
            Scheme::Md5 => {
                limits::spend(1000)?;
                Ok(format!(
                    "$1${salt}${}",
                    md5_crypt(password, salt.as_bytes())
                ))
            }
            Scheme::Bcrypt => self.bcrypt(password),
            _ => self.sha_crypt(password),
        }
    }

    fn rounds(&self, default: u32, least: u32, most: u32) -> Result<u32> {
        let rounds = self.rounds.map_or(Ok(default), u32::try_from).ok();
        let rounds = rounds.filter(|rounds| (least..=most).contains(rounds));
        rounds.ok_or_else(|| EvalError::new(format!("`rounds` is from {least} to {most}")))
    }

    fn sha_crypt(&self, password: &[u8]) -> Result<String> {
        let (id, default) = match self.scheme {
            Scheme::Sha256 => (5, 535_000),
            _ => (6, 656_000),
        };
        let (rounds, salt) = (self.rounds(default, 1000, 999_999_999)?, self.salt);
        limits::spend(rounds as usize / 4 * (1 + password.len() / 64))?;
        let params = sha_crypt::Params::new(rounds).map_err(|it| EvalError::new(it.to_string()))?;
        // The digest is written in threes of bytes that lie a third of its length apart.
        let (digest, third, turn, tail): (Vec<u8>, _, _, &[usize]) = match self.scheme {
            Scheme::Sha256 => {
                let digest = sha_crypt::sha256_crypt(password, salt.as_bytes(), params);
                (digest.into(), 10, 2, &[31, 30])
            }
            _ => {
                let digest = sha_crypt::sha512_crypt(password, salt.as_bytes(), params);
                (digest.into(), 21, 1, &[63])
            }
        };
        let three = |first: usize| [0, 1, 2].map(|at| first + (at + first * turn) % 3 * third);
        let order: Vec<_> = (0..third).flat_map(three).chain(tail.to_vec()).collect();
        let encoded = encode(&digest, &order);
        Ok(match rounds {
            IMPLICIT_ROUNDS => format!("${id}${salt}${encoded}"),
            _ => format!("${id}$rounds={rounds}${salt}${encoded}"),
        })
    }

    fn bcrypt(&self, password: &[u8]) -> Result<String> {
        let version = match self.ident.unwrap_or("2b") {
            "2a" => bcrypt::Version::TwoA,
            "2b" => bcrypt::Version::TwoB,
            "2y" => bcrypt::Version::TwoY,
            _ => return Err(EvalError::new("`ident` is 2a, 2b or 2y")),
        };
        let lenient = NO_PAD.with_decode_allow_trailing_bits(true);
        let salt = GeneralPurpose::new(&base64::alphabet::BCRYPT, lenient).decode(self.salt);
        let salt = salt.ok().and_then(|salt| salt.try_into().ok());
        let salt = salt.ok_or_else(|| EvalError::new("the salt of bcrypt is 22 characters"))?;
        let cost = self.rounds(12, 4, 31)?;
        limits::spend(64_usize.saturating_mul(1 << cost))?;
        let parts = bcrypt::hash_with_salt(password, cost, salt);
        let parts = parts.map_err(|error| EvalError::new(error.to_string()))?;
        Ok(parts.format_for_version(version))
    }
}

/// The bytes in this order, three at a time, with the lowest six bits first.
fn encode(digest: &[u8], order: &[usize]) -> String {
    let letters = |group: &[usize]| {
        let bytes = group.iter().filter_map(|at| digest.get(*at));
        let bits = bytes.fold(0, |bits, byte| bits << 8 | usize::from(*byte));
        (0..=group.len()).filter_map(move |at| ALPHABET.chars().nth(bits >> (6 * at) & 63))
    };
    order.chunks(3).flat_map(letters).collect()
}

fn md5_crypt(password: &[u8], salt: &[u8]) -> String {
    let alternate = Md5::digest([password, salt, password].concat());
    let mut start = [password, b"$1$", salt].concat();
    start.extend(alternate.iter().cycle().take(password.len()));
    for bit in 0..usize::BITS - password.len().leading_zeros() {
        let is_set = password.len() >> bit & 1 == 1;
        start.extend(if is_set { Some(&0) } else { password.first() });
    }
    let mut digest = Md5::digest(start);
    for round in 0..1000 {
        let (first, last) = match round % 2 {
            0 => (digest.as_slice(), password),
            _ => (password, digest.as_slice()),
        };
        let unless = |divisor: u32, part| if round % divisor == 0 { &[][..] } else { part };
        digest = Md5::digest([first, unless(3, salt), unless(7, password), last].concat());
    }
    let order = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 4, 10, 5, 11];
    encode(&digest, &order)
}
