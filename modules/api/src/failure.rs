//! Why a module did not reach the wanted state.

use std::fmt;

use gatewright_data::Error;
use serde_json::Value as Json;

use crate::{Outcome, Status};

#[derive(Debug, Clone, PartialEq)]
pub struct Failure(Box<Detail>);

#[derive(Debug, Clone, PartialEq)]
struct Detail {
    error: Error,
    parameter: Option<String>,
    partial: Outcome,
    reach: Reach,
    exit_code: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reach {
    Reached,
    NeverReached,
    Lost,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Error::new(message).into()
    }

    /// The host could not be reached, and nothing was sent to it.
    pub fn unreachable(message: impl Into<String>) -> Self {
        let mut failure = Self::new(message);
        failure.0.reach = Reach::NeverReached;
        failure
    }

    /// The connection ended after a request was sent, which may have run.
    pub fn connection_lost(message: impl Into<String>) -> Self {
        let mut failure = Self::new(message);
        failure.0.reach = Reach::Lost;
        failure
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.error.remedy = Some(remedy.into());
        self
    }

    /// Blames a parameter, so that the report points at the line where it is written.
    pub fn parameter(mut self, name: &str) -> Self {
        self.0.parameter = Some(name.to_owned());
        self
    }

    /// Has a one-shot command exit with `code` instead of 2.
    pub fn exit_code(mut self, code: u8) -> Self {
        self.0.exit_code = Some(code);
        self
    }

    /// Says what was being done, in front of the cause.
    pub fn during(mut self, doing: impl fmt::Display) -> Self {
        self.0.error.message = format!("{doing}: {}", self.0.error.message);
        self
    }

    /// Adds a return value, such as a command's `rc`.
    pub fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.0.partial.fields.insert(name.to_owned(), value.into());
        self
    }

    /// Keeps what was done or learnt before the failure: status, return values, diffs, warnings.
    pub fn after(mut self, mut outcome: Outcome) -> Self {
        let earlier = std::mem::take(&mut self.0.partial);
        outcome.fields.extend(earlier.fields);
        outcome.warnings.extend(earlier.warnings);
        outcome.diffs.extend(earlier.diffs);
        if earlier.status == Status::Changed {
            outcome.status = Status::Changed;
        }
        self.0.partial = outcome;
        self
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }

    pub fn blamed_parameter(&self) -> Option<&str> {
        self.0.parameter.as_deref()
    }

    pub fn code(&self) -> Option<u8> {
        self.0.exit_code
    }

    pub fn partial(&self) -> &Outcome {
        &self.0.partial
    }

    pub fn is_unreachable(&self) -> bool {
        self.0.reach != Reach::Reached
    }

    /// Whether the task is safe to hand to another host.
    pub fn nothing_was_sent(&self) -> bool {
        self.0.reach == Reach::NeverReached && !self.0.partial.is_changed()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Box::new(Detail {
            error,
            parameter: None,
            partial: Outcome::ok(),
            reach: Reach::Reached,
            exit_code: None,
        }))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.error.message)
    }
}

impl std::error::Error for Failure {}
