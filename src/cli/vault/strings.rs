//! `encrypt_string`: values to paste into a file of variables.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use gatewright_data::{Error, Value};
use zeroize::Zeroizing;

use super::passwords::Passwords;
use crate::cli::drafts;
use crate::cli::options::ask_password;
use crate::config::Settings;

const INDENT: &str = "          ";

#[derive(Debug, clap::Args)]
pub(super) struct EncryptString {
    /// The values; without any, stdin is read. Other users can see a command's arguments
    values: Vec<String>,

    /// The variable's name, once for each value
    #[arg(short, long)]
    name: Vec<String>,

    /// The name of the value on stdin
    #[arg(long, value_name = "NAME")]
    stdin_name: Option<String>,

    /// Ask for the value, without showing it
    #[arg(short, long, conflicts_with = "stdin_name")]
    prompt: bool,

    /// Write to this file, and not to stdout
    #[arg(
        long,
        value_name = "FILE",
        default_value = "-",
        hide_default_value = true
    )]
    output: PathBuf,

    #[command(flatten)]
    passwords: Passwords,
}

impl EncryptString {
    pub(super) fn run(&self, settings: &Settings) -> Result<(), Error> {
        let identity = self.passwords.for_encrypting(settings)?;
        let mut yaml = String::new();
        for Named { name, plain } in self.values()? {
            if plain.is_empty() {
                return Err(Error::new("the value to encrypt is empty")
                    .remedy("give it as an argument, on stdin, or with --prompt"));
            }
            yaml.extend(name.map(|name| format!("{}: ", key(name))));
            yaml.push_str("!vault |\n");
            for line in identity.seal(&plain)?.lines() {
                let _ = writeln!(yaml, "{INDENT}{line}");
            }
        }
        drafts::write(&self.output, yaml.as_bytes())
    }

    fn values(&self) -> Result<Vec<Named<'_>>, Error> {
        let arguments: Vec<_> = self.values.iter().filter(|value| *value != "-").collect();
        let mut names = self.name.iter().map(String::as_str);
        let mut values = Vec::new();
        for argument in &arguments {
            let plain = argument.as_bytes().to_vec().into();
            values.push(Named {
                name: names.next(),
                plain,
            });
        }
        let wants_stdin = self.stdin_name.is_some() || arguments.len() < self.values.len();
        if self.prompt || wants_stdin || arguments.is_empty() {
            let plain = if self.prompt {
                ask_password("Value to encrypt: ")?
                    .as_bytes()
                    .to_vec()
                    .into()
            } else {
                super::read_input(Path::new("-"))?
            };
            let name = self.stdin_name.as_deref().or_else(|| names.next());
            values.insert(0, Named { name, plain });
        }
        match names.next() {
            None => Ok(values),
            Some(name) => Err(Error::new(format!("the name `{name}` has no value"))
                .remedy("give one value for each --name")),
        }
    }
}

struct Named<'a> {
    name: Option<&'a str>,
    plain: Zeroizing<Vec<u8>>,
}

/// A name as a YAML key, quoted if it would not be read back as it is.
fn key(name: &str) -> String {
    let source = gatewright_data::Source::new("--name");
    let read_back = gatewright_data::yaml::parse(&format!("{name}: 0"), &source);
    if read_back.is_ok_and(|mapping| mapping.get(name).is_some()) {
        return name.to_owned();
    }
    Value::from(name).to_json().to_string()
}
