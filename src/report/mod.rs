//! Everything that gatewright prints: the console, JSON lines and JUnit, all masked.

mod adhoc;
mod answer;
mod console;
mod diagnostic;
mod diff;
mod dump;
mod json;
mod junit;
mod mask;
mod masked;
mod page;
mod profile;
mod progress;
mod prompt;
mod recap;
mod reports;
mod streams;
mod text;

use std::path::PathBuf;

use gatewright_data::Error;

pub(crate) use self::answer::Answer;
pub(crate) use self::diff::lines as diff_lines;
pub(crate) use self::mask::Masker;
pub(crate) use self::reports::Reports;
pub(crate) use self::streams::print_answer;
use self::streams::{Stream, Streams};
use self::text::Tone;
pub(crate) use self::text::escape_controls;
use crate::config::Colour;

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub(crate) verbosity: u8,
    pub(crate) format: Format,
    pub(crate) layout: Layout,
    pub(crate) junit: Option<PathBuf>,
    pub(crate) profile: bool,
    pub(crate) show_secrets: bool,
}

/// What goes to stdout.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Format {
    #[default]
    Console,
    Json,
}

/// Which command's console it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Layout {
    #[default]
    Playbook,
    AdHoc,
    /// `ansible -o`.
    OneLine,
    /// Prints only wait messages, and then one [`Answer`].
    OneShot,
}

/// Prints an error outside a run.
pub(crate) fn print_error(error: &Error) {
    print_labelled("ERROR", Tone::Failed, error);
}

/// Prints a warning outside a run.
pub(crate) fn print_warning(warning: &Error) {
    print_labelled("WARNING", Tone::Warning, warning);
}

fn print_labelled(label: &str, tone: Tone, error: &Error) {
    let text = diagnostic::render(label, error, &Masker::default());
    Streams::new(Colour::Auto).lines(Stream::Err, tone, &text);
}
