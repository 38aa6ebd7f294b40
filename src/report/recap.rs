//! The play recap, and the warnings printed after it.

use gatewright_data::{Error, Map};

use super::dump;
use super::page::Page;
use super::streams::Stream;
use super::text::{Tone, one_line};
use crate::runner::events::{Recap, Stats, Tally};

const HOST_WIDTH: usize = 26;
const HOSTS_NAMED: usize = 10;

/// The counts in Ansible's order, each with its colour.
pub(super) fn counts(tally: &Tally) -> [(&'static str, u64, Tone); 7] {
    [
        ("ok", tally.ok, Tone::Ok),
        ("changed", tally.changed, Tone::Changed),
        ("unreachable", tally.unreachable, Tone::Unreachable),
        ("failed", tally.failed, Tone::Failed),
        ("skipped", tally.skipped, Tone::Skipped),
        ("rescued", tally.rescued, Tone::Ok),
        ("ignored", tally.ignored, Tone::Warning),
    ]
}

pub(super) fn show(recap: &Recap, page: &mut Page) {
    page.heading(Stream::Out, "PLAY RECAP");
    for (host, tally) in &recap.hosts {
        let tone = match tally {
            _ if tally.failed > 0 || tally.unreachable > 0 => Tone::Failed,
            _ if tally.changed > 0 => Tone::Changed,
            _ => Tone::Ok,
        };
        let host = one_line(host);
        let gap = " ".repeat(HOST_WIDTH.saturating_sub(host.chars().count())) + " :";
        let counts = counts(tally).map(|(name, count, tone)| {
            let tone = if count > 0 { tone } else { Tone::Plain };
            (tone, format!("{name}={count:<4}"))
        });
        let counts = counts
            .iter()
            .flat_map(|(tone, text)| [(Tone::Plain, " "), (*tone, text)]);
        let start = [(tone, &*host), (Tone::Plain, &*gap)];
        page.streams
            .pieces(Stream::Out, start.into_iter().chain(counts));
    }
    page.print(Tone::Plain, "");
}

pub(super) fn show_stats(stats: &Stats, page: &mut Page) {
    if stats.hosts.is_empty() && stats.run.is_empty() {
        return;
    }
    let show = |owner: &str, figures: &Map, page: &mut Page| {
        let figures = dump::joined(&page.masker.entries(figures.iter()), " ");
        page.print(Tone::Plain, &format!("\t{}: {figures}", one_line(owner)));
    };
    page.heading(Stream::Out, "CUSTOM STATS:");
    for (host, figures) in &stats.hosts {
        show(host, figures, page);
    }
    if !stats.run.is_empty() {
        page.print(Tone::Plain, "");
        show("RUN", &stats.run, page);
    }
    page.print(Tone::Plain, "");
}

/// Prints the closing warnings to stderr, in every layout.
pub(super) fn show_closing_warnings(recap: &Recap, page: &mut Page) {
    for warning in &recap.warnings {
        page.repeat_warning(warning);
    }
    for (handler, hosts) in &recap.handlers_due {
        let message = format!(
            "the handler `{handler}` was due and did not run on {}",
            abbreviated_hosts(hosts)
        );
        let remedy = "run it by hand: its task will not report a change again";
        page.repeat_warning(&Error::new(message).remedy(remedy));
    }
    if recap.interrupted {
        page.error(Stream::Err, &Error::new("the run was interrupted"));
    }
}

fn abbreviated_hosts(hosts: &[std::sync::Arc<str>]) -> String {
    match hosts.split_at_checked(HOSTS_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => hosts.join(", "),
    }
}
