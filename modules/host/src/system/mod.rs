//! Modules for a host's facts, accounts, services, packages and settings.

mod accounts;
mod capabilities;
mod cron;
mod hostname;
mod iptables;
mod known_hosts;
mod modprobe;
mod mount;
mod packages;
mod pam_limits;
mod pause;
mod ping;
mod reboot;
mod services;
mod setup;
mod sysctl;
mod timezone;

use std::path::Path;

use gatewright_api::{Context, Diff, Entry, Failure, Outcome, Result};

use crate::files::disk::{Attributes, Edit, Safeguards, TextFile};
use crate::presence::Presence;

pub(crate) fn modules() -> Vec<Entry> {
    let own = vec![
        Entry::of::<capabilities::Capabilities>(),
        Entry::of::<cron::Cron>(),
        Entry::of::<hostname::Hostname>(),
        Entry::of::<iptables::Iptables>(),
        Entry::of::<known_hosts::KnownHosts>(),
        Entry::of::<modprobe::Modprobe>(),
        Entry::of::<mount::Mount>(),
        Entry::of::<pam_limits::PamLimits>(),
        Entry::of::<sysctl::Sysctl>(),
        Entry::of::<timezone::Timezone>(),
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

/// [`TextFile::converge`] for a file whose owner and mode stay as they are.
async fn converge_text(
    path: &Path,
    backup: bool,
    edit: impl Fn(Option<&str>) -> Option<String> + Sync,
    context: &Context,
) -> Result<Outcome> {
    let file = TextFile {
        path,
        attributes: &Attributes::default(),
        safeguards: &Safeguards {
            backup,
            ..Safeguards::default()
        },
        follow: true,
    };
    file.converge(context, edit_text(edit)).await
}

/// The outcome of one more part of a task, added to that of the earlier ones.
fn joined(mut earlier: Outcome, next: Outcome) -> Outcome {
    if next.is_changed() {
        earlier.status = next.status;
    }
    earlier.diffs.extend(next.diffs);
    earlier.warnings.extend(next.warnings);
    earlier
}

/// Refuses a field of a line in a file, if it would be read as several or as a comment.
fn one_word(value: &str, parameter: &str) -> Result<()> {
    if value.is_empty() || value.contains(|letter: char| letter.is_whitespace() || letter == '#') {
        return Err(
            Failure::new(format!("`{parameter}` must be one word, without `#`"))
                .remedy("remove the spaces and line breaks")
                .parameter(parameter),
        );
    }
    Ok(())
}
