//! Passwords from the terminal, from a file or from a script.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use gatewright_api::{Secret, Secrets};
use gatewright_data::{Error, text};
use zeroize::Zeroizing;

use crate::config::{Password, Settings, expand_path};
use crate::files;

const MAX_TYPED_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct PasswordOptions {
    /// Ask for the SSH password
    #[arg(short = 'k', long, conflicts_with = "connection_password_file")]
    ask_pass: bool,

    /// A file or script that gives the SSH password; `-` is stdin
    #[arg(long, alias = "conn-pass-file", value_name = "FILE")]
    connection_password_file: Option<PathBuf>,

    /// Ask for the become password
    #[arg(short = 'K', long, conflicts_with = "become_password_file")]
    ask_become_pass: bool,

    /// A file or script that gives the become password; `-` is stdin
    #[arg(long, alias = "become-pass-file", value_name = "FILE")]
    become_password_file: Option<PathBuf>,
}

impl PasswordOptions {
    /// Fills in the two passwords of the settings, asking for them if the user said to.
    pub(crate) fn apply(&self, settings: &mut Settings, secrets: &Secrets) -> Result<(), Error> {
        let (login, escalation) = (
            &mut settings.connection_password,
            &mut settings.become_password,
        );
        choose_source(
            login,
            self.ask_pass,
            self.connection_password_file.as_deref(),
        );
        choose_source(
            escalation,
            self.ask_become_pass,
            self.become_password_file.as_deref(),
        );
        login.value = obtain(login, "SSH password: ")?;
        escalation.value = if login.ask && escalation.ask {
            let answer = obtain(escalation, "BECOME password[defaults to SSH password]: ")?;
            answer.or_else(|| login.value.clone())
        } else {
            obtain(escalation, "BECOME password: ")?
        };
        for password in login.value.iter().chain(&escalation.value) {
            secrets.conceal(password.expose());
        }
        Ok(())
    }
}

fn choose_source(password: &mut Password, ask: bool, file: Option<&Path>) {
    if ask || file.is_some() {
        password.ask = ask;
        password.file = file.map(Path::to_owned);
    }
}

fn obtain(password: &Password, question: &str) -> Result<Option<Secret>, Error> {
    let answer = match &password.file {
        _ if password.ask => ask_password(question)?,
        Some(path) if path == Path::new("-") => Zeroizing::new(line_of_stdin(question)?),
        Some(path) => PasswordFile::read(&path.to_string_lossy(), &[])?.text()?,
        None => return Ok(None),
    };
    Ok((!answer.is_empty()).then(|| Secret::new(answer.as_str())))
}

/// What a password file holds, or what a password script prints.
pub(super) struct PasswordFile {
    path: PathBuf,
    pub(super) content: Zeroizing<Vec<u8>>,
    is_script: bool,
}

impl PasswordFile {
    pub(super) fn read(path: &str, arguments: &[&str]) -> Result<Self, Error> {
        let path = expand_path(path, Path::new(""));
        let is_script = files::is_program(&path);
        let content = if is_script {
            files::output_of(&path, arguments)?
        } else {
            files::read(&path)?
        };
        let file = Self {
            path,
            content: content.into(),
            is_script,
        };
        if file.text().is_ok_and(|text| text.is_empty()) {
            let message = format!("the password from {} is empty", file.path.display());
            return Err(Error::new(message).remedy("put the password on its first line"));
        }
        Ok(file)
    }

    pub(super) fn text(&self) -> Result<Zeroizing<String>, Error> {
        let text = Zeroizing::new(text::decode(&self.content, &self.path)?);
        let is_padding =
            |character| u8::try_from(character).is_ok_and(|byte| self.is_padding(byte));
        Ok(text.trim_matches(is_padding).to_owned().into())
    }

    /// The password as Ansible reads it, which need not be text.
    pub(super) fn bytes(&self) -> &[u8] {
        let is_kept = |byte: &u8| !self.is_padding(*byte);
        let first = self.content.iter().position(is_kept);
        let last = self.content.iter().rposition(is_kept);
        let inner = first
            .zip(last)
            .and_then(|(first, last)| self.content.get(first..=last));
        inner.unwrap_or_default()
    }

    /// A script's password may start or end with a space.
    fn is_padding(&self, byte: u8) -> bool {
        matches!(byte, b'\r' | b'\n') || !self.is_script && byte.is_ascii_whitespace()
    }
}

/// Asks on the terminal with no echo. Without a terminal, the answer is a line of stdin.
pub(crate) fn ask_password(question: &str) -> Result<Zeroizing<String>, Error> {
    let answer = match File::open("/dev/tty") {
        Ok(_) => {
            rpassword::prompt_password(question).map_err(|error| prompt_error(question, &error))
        }
        Err(_) => line_of_stdin(question),
    };
    answer.map(Zeroizing::new)
}

fn line_of_stdin(question: &str) -> Result<String, Error> {
    let line = io::stdin().lock().take(MAX_TYPED_BYTES).lines().next();
    line.unwrap_or_else(|| Err(io::Error::other("there is no terminal, and stdin is empty")))
        .map_err(|error| prompt_error(question, &error))
}

fn prompt_error(question: &str, error: &io::Error) -> Error {
    let subject = question.trim_end_matches([':', ' ']);
    Error::new(format!("cannot ask for the {subject}: {error}"))
        .remedy("run this in a terminal, or give a password file")
}
