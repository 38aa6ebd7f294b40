//! A setting's value, read as the type that the setting has.

use std::path::Path;

use gatewright_api::Secret;
use gatewright_data::{Error, Kind, Value, shell};

use crate::config::expand_path;
use crate::connection::endpoint::Key;

/// A value that is neither null, omitted nor empty, and the name that the user gave it under.
pub(super) struct SettingValue<'a> {
    pub(super) name: &'a str,
    pub(super) value: Value,
}

impl<'a> SettingValue<'a> {
    pub(super) fn new(name: &'a str, value: Value) -> Option<Self> {
        let is_unset = value.is_null() || value.is_omit() || value.as_str() == Some("");
        (!is_unset).then_some(Self { name, value })
    }

    pub(super) fn error(&self, fault: impl std::fmt::Display) -> Error {
        Error::new(format!("`{}` {fault}", self.name)).at(self.value.origin())
    }

    fn raw_text(&self) -> Result<String, Error> {
        match self.value.kind() {
            Kind::Str(text) if text.contains('\0') => Err(self.error("holds a NUL byte")),
            Kind::Str(text) | Kind::Date(text) => Ok(text.to_string()),
            Kind::Int(_) | Kind::Float(_) => Ok(self.value.to_string()),
            _ => {
                let fault = format_args!("must be text, and is {}", self.value.type_name());
                Err(self.error(fault).remedy("put it in quotes"))
            }
        }
    }

    pub(super) fn text(&self) -> Result<String, Error> {
        let text = self.raw_text()?.trim().to_owned();
        if text.contains(char::is_control) {
            Err(self.error("holds a line break or a control character"))
        } else {
            Ok(text)
        }
    }

    pub(super) fn words(&self) -> Result<Vec<String>, Error> {
        shell::split(&self.raw_text()?).map_err(|cause| Error {
            remedy: cause.remedy,
            ..self.error(format_args!("cannot be split: {}", cause.message))
        })
    }

    pub(super) fn switch(&self) -> Result<bool, Error> {
        let switch = self.value.to_switch();
        switch.ok_or_else(|| {
            self.error(format_args!(
                "must be true or false, not {}",
                self.value.repr()
            ))
        })
    }

    pub(super) fn number(&self, lowest: u16) -> Result<u16, Error> {
        let number = self
            .value
            .to_integer()
            .and_then(|whole| whole.try_into().ok());
        number.filter(|number| *number >= lowest).ok_or_else(|| {
            let (highest, given) = (u16::MAX, self.value.repr());
            self.error(format_args!(
                "must be from {lowest} to {highest}, not {given}"
            ))
        })
    }

    /// ssh puts an address into command lines of its own, so it may hold nothing that a shell reads.
    pub(super) fn address(&self) -> Result<String, Error> {
        let text = self.text()?;
        let unbracketed = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        let address = unbracketed.unwrap_or(&text);
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-:%@+/=~".contains(letter);
        if address.is_empty() || address.starts_with('-') || !address.chars().all(is_plain) {
            return Err(self.error(format_args!("is no host name or address: {text:?}")));
        }
        Ok(address.to_owned())
    }

    pub(super) fn user(&self) -> Result<String, Error> {
        let user = self.text()?;
        if user.is_empty()
            || user.starts_with('-')
            || user.contains(['\'', '"', '`', ';', '|', '&'])
        {
            return Err(self.error(format_args!("is no user name: {user:?}")));
        }
        Ok(user)
    }

    /// A password is sent as one line. The break that ends a file is no part of it.
    pub(super) fn password(&self) -> Result<Secret, Error> {
        let text = zeroize::Zeroizing::new(self.raw_text()?);
        match text.trim_end_matches(['\r', '\n']) {
            line if line.contains(['\r', '\n']) => Err(self.error("has more than one line")),
            line => Ok(Secret::new(line)),
        }
    }

    pub(super) fn key_file(&self) -> Result<Key, Error> {
        if self
            .value
            .as_str()
            .is_some_and(|text| text.contains("PRIVATE KEY-----"))
        {
            let remedy = "give a key's text as `ansible_private_key`, or a bastion's `private_key`";
            return Err(self.error("holds a key, not a path").remedy(remedy));
        }
        Ok(Key::File(expand_path(&self.text()?, Path::new(""))))
    }

    /// ssh reads a key only with plain line ends, the last one included.
    pub(super) fn key_text(&self) -> Result<Key, Error> {
        let text = zeroize::Zeroizing::new(self.raw_text()?.replace('\r', ""));
        if !text.contains("PRIVATE KEY-----") {
            let remedy = "give the text from its BEGIN line to its END line, or name a key file";
            return Err(self.error("is not a private key").remedy(remedy));
        }
        Ok(Key::Text(Secret::new(format!("{}\n", text.trim()))))
    }
}

/// Reads a setting that may be unset.
pub(super) fn optional<'a, T>(
    found: Option<SettingValue<'a>>,
    read: impl FnOnce(&SettingValue<'a>) -> Result<T, Error>,
) -> Result<Option<T>, Error> {
    found.as_ref().map(read).transpose()
}
