//! Modules for a host's facts, accounts, services, packages and settings.

mod accounts;
mod cron;
mod iptables;
mod packages;
mod pause;
mod ping;
mod reboot;
mod services;
mod setup;
mod sysctl;

use gatewright_api::{Diff, Entry, Failure, Outcome, Result};

use crate::files::disk::Edit;
use crate::presence::Presence;

pub(crate) fn modules() -> Vec<Entry> {
    let own = vec![
        Entry::of::<cron::Cron>(),
        Entry::of::<iptables::Iptables>(),
        Entry::of::<sysctl::Sysctl>(),
        Entry::of::<pause::Pause>(),
        Entry::of::<ping::Ping>(),
        Entry::of::<reboot::Reboot>(),
        Entry::of::<setup::Setup>(),
    ];
    let families = [
        own,
        accounts::modules(),
        packages::modules(),
        services::modules(),
    ];
    families.into_iter().flatten().collect()
}

/// An outcome that shows two versions of `subject`, if they differ.
fn compared(subject: impl Into<String>, before: String, after: String) -> Outcome {
    if before == after {
        return Outcome::ok();
    }
    Outcome::ok().diff(Diff::Text {
        subject: subject.into(),
        before,
        after,
    })
}

/// A file's content as text. One that is not UTF-8 is refused, since writing it back would harm it.
fn text_of(content: &[u8]) -> Result<&str> {
    std::str::from_utf8(content).map_err(|error| {
        let good = content.iter().take(error.valid_up_to());
        let line = good.filter(|byte| **byte == b'\n').count() + 1;
        Failure::new(format!("line {line} of the file is not UTF-8")).remedy("correct that line")
    })
}

/// An edit of a file's text, where `None` stands for no file.
fn edit_text(
    edit: impl Fn(Option<&str>) -> Option<String> + Sync,
) -> impl Fn(Option<&[u8]>) -> Result<Edit> + Sync {
    move |old| {
        let new = edit(old.map(text_of).transpose()?);
        Ok(Edit::to(new.map(String::into_bytes)))
    }
}

/// Appends a line, after ending the last one.
fn with_line(mut text: String, line: String) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text + &line
}
