//! The one shape of an error: a cause, a place and a remedy.

use std::fmt;

use crate::Origin;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// The facts, in the user's words. Never holds a secret.
    pub message: String,
    pub remedy: Option<String>,
    pub origin: Option<Origin>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            remedy: None,
            origin: None,
        }
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// Names the place, unless a more exact one is already known.
    pub fn at<'a>(mut self, origin: impl Into<Option<&'a Origin>>) -> Self {
        self.origin = self.origin.or_else(|| origin.into().cloned());
        self
    }

    /// Offers the known name nearest to `name` as the remedy, if one is near.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, known) {
            Some(near) => self.remedy(format!("did you mean `{near}`?")),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(out, "{origin}: ")?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lowered = name.to_lowercase();
    let tolerance = (name.len() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|known| *known != name && known.len().abs_diff(name.len()) <= tolerance)
        .map(|known| (strsim::osa_distance(&lowered, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}
