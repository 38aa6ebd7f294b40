//! Random text, and passwords that are kept in a file.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use base64::Engine;
use gatewright_api::{accounts, private_file};
use gatewright_data::text;

use super::{Lookup, blocking, each_with_options, size, switch};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::crypt::{HashSettings, Scheme};
use crate::error::{EvalError, Result};
use crate::random::Random;
use crate::term::Term;
use gatewright_project::{files, vault};

pub(super) const LOOKUPS: Table<Lookup> = &[
    ("password", |terms, options| {
        let known = ["length", "encrypt", "chars", "ident", "seed"];
        each_with_options(&terms, &known, options, password)
    }),
    ("random_choice", |terms, _| {
        if terms.is_empty() {
            Ok(terms)
        } else {
            Ok(vec![Random::System.choice(&terms)?])
        }
    }),
];

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const WHITESPACE: &str = " \t\n\r\x0b\x0c";

/// The content of a password's file: `PASSWORD[ salt=SALT[ ident=IDENT]]`.
#[derive(Clone, PartialEq)]
struct Stored {
    password: String,
    salt: Option<String>,
    ident: Option<String>,
}

impl Stored {
    fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let bytes = files::read(path)?;
        if vault::is_vault(&bytes) {
            let error = EvalError::new(format!("{} is encrypted", path.display()));
            return Err(error.remedy("read it with the `file` lookup"));
        }
        let content = text::with_lf(text::decode(&bytes, path)?);
        let content = content.trim_end();
        let (password, rest) = content.rsplit_once(" salt=").unzip();
        let (salt, ident) = rest.and_then(|it| it.rsplit_once(" ident=")).unzip();
        Ok(Some(Self {
            password: password.unwrap_or(content).into(),
            salt: salt.or(rest).map(String::from),
            ident: ident.map(String::from),
        }))
    }

    fn line(&self) -> String {
        let part = |name, value: &Option<String>| value.as_ref().map(|it| format!(" {name}={it}"));
        let parts = [part("salt", &self.salt), part("ident", &self.ident)];
        format!(
            "{}{}\n",
            self.password,
            String::from_iter(parts.into_iter().flatten())
        )
    }
}

fn password(name: &str, options: &mut Args) -> Result<Vec<Term>> {
    let (alphabet, length) = (alphabet(options)?, size(options, "length", 20)?);
    let mut unless_blank =
        |name| -> Result<_> { Ok(options.optional_text(name)?.filter(|text| !text.is_empty())) };
    let scheme = unless_blank("encrypt")?
        .map(|name| Scheme::named(&name))
        .transpose()?;
    let ident = unless_blank("ident")?.map(|ident| ident.to_string());
    let seed = unless_blank("seed")?.map(Term::from);
    let complete = |earlier: Option<Stored>| -> Result<Stored> {
        let mut stored = match earlier {
            Some(stored) => stored,
            None => Stored {
                password: Random::new(seed.as_ref())?.text(&alphabet, length)?,
                salt: None,
                ident: None,
            },
        };
        if let Some(scheme) = scheme {
            stored.salt = Some(
                stored
                    .salt
                    .map_or_else(|| scheme.salt(None, &mut Random::System), Ok)?,
            );
            let default = (scheme == Scheme::Bcrypt).then(|| "2b".into());
            stored.ident = stored.ident.or(ident.clone()).or(default);
        }
        Ok(stored)
    };
    let folder = options
        .scope
        .variables
        .playbook_folder()
        .unwrap_or_default();
    let stored = match name {
        "" => return Err(EvalError::new("it needs the name of a file, or /dev/null")),
        "/dev/null" => complete(None)?,
        _ => blocking(|| load_or_store(&folder.join(accounts::expand_user(name)), complete))?,
    };
    // One that is not kept is often just a random name.
    if name != "/dev/null" {
        options
            .scope
            .templar
            .files
            .secrets()
            .conceal(&stored.password);
    }
    let Some((scheme, salt)) = scheme.zip(stored.salt.as_deref()) else {
        return Ok(vec![stored.password.into()]);
    };
    let settings = HashSettings {
        scheme,
        salt,
        rounds: None,
        ident: stored.ident.as_deref(),
    };
    Ok(vec![settings.hash(stored.password.as_bytes())?.into()])
}

/// The folder is locked, so that hosts and runs that race all get the first one's password.
fn load_or_store(
    path: &Path,
    complete: impl Fn(Option<Stored>) -> Result<Stored>,
) -> Result<Stored> {
    let path = &std::path::absolute(path).unwrap_or_else(|_| path.into());
    let unwritable = |error| EvalError::from(files::unwritable(path, &error));
    let folder = path.parent().unwrap_or(path);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let guard = made.and_then(|()| File::open(folder)).map_err(unwritable)?;
    guard.lock().map_err(unwritable)?;
    let earlier = Stored::read(path)?;
    let stored = complete(earlier.clone())?;
    if earlier.as_ref() != Some(&stored) {
        private_file::write(path, stored.line().as_bytes()).map_err(unwritable)?;
    }
    Ok(stored)
}

/// Each entry of `chars` names a set of Python's `string`, or stands for itself. `,,` is a comma.
fn alphabet(options: &mut Args) -> Result<String> {
    let entries: Vec<String> = match options.optional("chars") {
        None => vec!["ascii_letters".into(), "digits".into(), ".,:-_".into()],
        Some(Term::List(list)) => {
            let entry = |entry: &Term| Ok(entry.text()?.to_string());
            list.to_vec().iter().map(entry).collect::<Result<_>>()?
        }
        Some(listed) => {
            let listed = listed.text()?;
            let comma = listed.contains(",,").then_some(",");
            comma
                .into_iter()
                .chain(listed.split(','))
                .map(String::from)
                .collect()
        }
    };
    let letters = entries.iter().map(|entry| match entry.as_str() {
        "ascii_letters" => [LOWER, UPPER].concat(),
        "ascii_lowercase" => LOWER.into(),
        "ascii_uppercase" => UPPER.into(),
        "digits" => DIGITS.into(),
        "hexdigits" => [DIGITS, "abcdefABCDEF"].concat(),
        "octdigits" => "01234567".into(),
        "punctuation" => PUNCTUATION.into(),
        "whitespace" => WHITESPACE.into(),
        "printable" => [DIGITS, LOWER, UPPER, PUNCTUATION, WHITESPACE].concat(),
        own => own.into(),
    });
    Ok(letters.collect::<String>().replace(['"', '\''], ""))
}

pub(super) fn random_string(_: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let seed = options.optional_text("seed")?.map(Term::from);
    let mut random = Random::new(seed.as_ref())?;
    let length = match options.optional("length") {
        Some(given) => given.value()?.to_integer(),
        None => Some(8),
    };
    let length = length.ok_or_else(|| EvalError::new("`length` must be a whole number"))?;
    // As in Ansible, a negative length asks for no characters beyond the minimums.
    let length = usize::try_from(length).unwrap_or(0);
    let similar = options.text_or("similar_chars", "il1LoO0")?;
    let drops_similar = switch(options, "ignore_similar_chars", false)?;
    let is_dropped = |letter: char| drops_similar && similar.contains(letter);
    let special = options.text_or("override_special", PUNCTUATION)?;
    let all = options.optional_text("override_all")?;
    let classes = [
        ("numbers", "min_numeric", DIGITS),
        ("lower", "min_lower", LOWER),
        ("upper", "min_upper", UPPER),
        ("special", "min_special", &*special),
    ];
    let (mut text, mut sets) = (String::new(), Vec::new());
    for (name, least, letters) in classes {
        let (letters, least) = (letters.replace(is_dropped, ""), size(options, least, 0)?);
        text += &random.text(&letters, if all.is_some() { 0 } else { least })?;
        sets.push(switch(options, name, true)?.then_some(letters));
    }
    // With a seed the order matters, and here the capitals come first.
    sets.swap(0, 2);
    let alphabet = all.map_or_else(|| sets.into_iter().flatten().collect(), |it| it.to_string());
    let rest = random.text(&alphabet, length.saturating_sub(text.chars().count()))?;
    let mut letters: Vec<_> = text.chars().chain(rest.chars()).collect();
    if seed.is_none() {
        random.shuffle(&mut letters)?;
    }
    let text = String::from_iter(letters);
    Ok(vec![if switch(options, "base64", false)? {
        base64::engine::general_purpose::STANDARD
            .encode(text)
            .into()
    } else {
        text.into()
    }])
}
