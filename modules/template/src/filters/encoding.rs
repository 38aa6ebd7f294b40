//! Base64, digests, password hashes, UUIDs, shell quoting and vault envelopes.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use gatewright_data::{Value, shell};
use sha2::Digest;
use uuid::Uuid;

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::crypt::{HashSettings, Scheme};
use crate::error::{EvalError, Result};
use crate::limits;
use crate::random::Random;
use crate::reads;
use crate::term::Term;
use gatewright_project::vault::{Identity, Keyring, is_vault};

pub(super) const FILTERS: Table<Filter> = &[
    ("b64encode", encode),
    ("b64decode", decode),
    ("md5", |input, _| digest(&input, "md5")),
    ("sha1", |input, _| digest(&input, "sha1")),
    ("checksum", |input, _| digest(&input, "sha1")),
    ("hash", |input, args| {
        digest(&input, &args.text_or("hashtype", "sha1")?)
    }),
    ("password_hash", password_hash),
    ("to_uuid", to_uuid),
    ("quote", |input, _| {
        let word = if input.is_null() {
            "".into()
        } else {
            input.text()?
        };
        limits::make_text(word.len() + 4 * word.matches('\'').count())?;
        Ok((&*shell::quote(&word)).into())
    }),
    ("vault", vault),
    ("unvault", unvault),
];

const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";

/// Python's decoder does not mind stray bits in the last character.
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

enum Encoding {
    Utf8,
    Utf16,
    Latin1,
}

fn encoding(args: &mut Args) -> Result<Encoding> {
    let name = args.text_or("encoding", "utf-8")?;
    match name.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "ascii" => Ok(Encoding::Utf8),
        "utf16le" => Ok(Encoding::Utf16),
        "latin1" | "iso88591" => Ok(Encoding::Latin1),
        _ => Err(
            EvalError::new(format!("the encoding `{name}` is not supported"))
                .remedy("use utf-8, utf-16-le or latin-1"),
        ),
    }
}

fn encode(input: Term, args: &mut Args) -> Result<Term> {
    let bytes = match encoding(args)? {
        Encoding::Utf8 => input.bytes()?,
        Encoding::Utf16 => input
            .text()?
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        Encoding::Latin1 => {
            let bytes: Option<_> = input
                .text()?
                .chars()
                .map(|it| u8::try_from(it).ok())
                .collect();
            bytes.ok_or_else(|| EvalError::new("the text has characters beyond latin-1"))?
        }
    };
    limits::make_text(bytes.len() / 3 * 4)?;
    let text = STANDARD.encode(bytes);
    Ok(Term::from(if args.flag("urlsafe")? {
        text.replace('+', "-").replace('/', "_")
    } else {
        text
    }))
}

fn decode(input: Term, args: &mut Args) -> Result<Term> {
    let (mut text, encoding) = (input.text()?.to_string(), encoding(args)?);
    if args.flag("urlsafe")? {
        text = text.replace('-', "+").replace('_', "/");
    }
    let padding = text.matches('=').count();
    text.retain(|letter| letter.is_ascii_alphanumeric() || "+/".contains(letter));
    let is_whole = text.len() + padding >= text.len().next_multiple_of(4);
    let bytes = LENIENT.decode(&text).ok().filter(|_| is_whole);
    let bytes = bytes.ok_or_else(|| EvalError::new("the text is not base64, or is cut short"))?;
    limits::make_text(bytes.len())?;
    Ok(match encoding {
        Encoding::Utf8 => Value::from_bytes(bytes).into(),
        Encoding::Latin1 => bytes.into_iter().map(char::from).collect::<String>().into(),
        Encoding::Utf16 => {
            let units = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
            String::from_utf16_lossy(&units.collect::<Vec<_>>()).into()
        }
    })
}

fn digest(input: &Term, algorithm: &str) -> Result<Term> {
    let bytes = input.bytes()?;
    limits::make_text(bytes.len())?;
    Ok(Term::from(match algorithm.to_lowercase().as_str() {
        "md5" => hex::encode(md5::Md5::digest(bytes)),
        "sha1" => hex::encode(sha1::Sha1::digest(bytes)),
        "sha224" => hex::encode(sha2::Sha224::digest(bytes)),
        "sha256" => hex::encode(sha2::Sha256::digest(bytes)),
        "sha384" => hex::encode(sha2::Sha384::digest(bytes)),
        "sha512" => hex::encode(sha2::Sha512::digest(bytes)),
        _ => {
            return Err(
                EvalError::new(format!("the hash `{algorithm}` is not supported"))
                    .remedy("use md5, sha1, sha224, sha256, sha384 or sha512"),
            );
        }
    }))
}

fn password_hash(input: Term, args: &mut Args) -> Result<Term> {
    let scheme = Scheme::named(&args.text_or("hashtype", "sha512")?)?;
    let given = args.optional_text("salt")?.filter(|salt| !salt.is_empty());
    let length = Some(args.size_or("salt_size", 0)?).filter(|length| *length > 0);
    let salt = match given {
        Some(salt) => salt,
        None => scheme.salt(length, &mut Random::System)?.into(),
    };
    let (rounds, ident) = (args.integer("rounds")?, args.optional_text("ident")?);
    let settings = HashSettings {
        scheme,
        salt: &salt,
        rounds,
        ident: ident.as_deref(),
    };
    Ok(settings.hash(input.string()?.as_bytes())?.into())
}

fn to_uuid(input: Term, args: &mut Args) -> Result<Term> {
    let namespace = Uuid::parse_str(&args.text_or("namespace", ANSIBLE_NAMESPACE)?)
        .map_err(|_| EvalError::new("`namespace` is not a UUID"))?;
    Ok(Uuid::new_v5(&namespace, &input.bytes()?).to_string().into())
}

/// Deriving a key costs as much as this many steps.
const KEY_STEPS: usize = 10_000;

fn vault(input: Term, args: &mut Args) -> Result<Term> {
    reads::note_unrepeatable();
    let (password, salt) = (
        args.required("secret")?.string()?,
        args.optional_text("salt")?,
    );
    let label = args.text_or("vault_id", "filter_default")?;
    // The envelope is text either way.
    args.flag("wrap_object")?;
    limits::spend(KEY_STEPS)?;
    let identity = Identity::new(&label, password.as_bytes());
    let plain = input.string()?;
    Ok(Term::from(match salt {
        Some(salt) => identity.seal_with_salt(plain.as_bytes(), salt.as_bytes())?,
        None => identity.seal(plain.as_bytes())?,
    }))
}

fn unvault(input: Term, args: &mut Args) -> Result<Term> {
    let password = args.required("secret")?.string()?;
    let label = args.text_or("vault_id", "filter_default")?;
    let envelope = input.string()?;
    if !is_vault(envelope.as_bytes()) {
        return Ok(input);
    }
    limits::spend(KEY_STEPS)?;
    let keyring = Keyring::new(vec![Identity::new(&label, password.as_bytes())], false);
    let plain = Value::from_bytes(keyring.open(envelope.as_bytes())?);
    args.scope.templar.files.mask_value(&plain);
    Ok(plain.into())
}
