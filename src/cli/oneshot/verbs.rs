//! `list`, `show NAME`, `get NAME` and `delete NAME`, below the command of a module.

use std::io::{IsTerminal, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::{Arg, ArgMatches, Command};
use gatewright_api::{Context, Entry, Failure, Listing, Outcome, Result, Suite};
use gatewright_data::{Map, Value};

use super::flags;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    List,
    Show,
    Get,
    Delete,
}

/// A subcommand of a module's command.
#[derive(Clone, Copy)]
pub(super) struct Verb<'a> {
    action: Action,
    listing: &'a Listing,
    module: &'a Entry,
}

pub(super) fn of<'a>(suite: &'a Suite, module: &'a Entry) -> Vec<Verb<'a>> {
    let mut listings = suite.listings.iter();
    let Some(listing) = listings.find(|it| it.module == module.about.name) else {
        return Vec::new();
    };
    [Action::List, Action::Show, Action::Get, Action::Delete]
        .into_iter()
        .filter(|action| *action != Action::Get || listing.has_value)
        .map(|action| Verb {
            action,
            listing,
            module,
        })
        .collect()
}

impl<'a> Verb<'a> {
    pub(super) fn word(&self) -> &'static str {
        match self.action {
            Action::List => "list",
            Action::Show => "show",
            Action::Get => "get",
            Action::Delete => "delete",
        }
    }

    /// The entry whose parameters are the verb's flags.
    pub(super) fn entry(&self) -> &'a Entry {
        match self.action {
            Action::List => &self.listing.list,
            Action::Show | Action::Get | Action::Delete => &self.listing.show,
        }
    }

    pub(super) fn only_reads(&self) -> bool {
        self.action != Action::Delete
    }

    pub(super) fn command<Switches: clap::Args>(&self, suite: &str) -> Command {
        let (entry, noun) = (self.entry(), self.listing.kind.noun());
        let about = match self.action {
            Action::List => format!("List each {noun}"),
            Action::Show => format!("Show one {noun}, or fail if it is missing"),
            Action::Get => format!("Print the value of one {noun}, or fail if it is missing"),
            Action::Delete => format!("Delete one {noun}, or fail if it is missing"),
        };
        let mut command = flags::command::<Switches>(suite, entry)
            .name(self.word())
            .about(&about)
            .long_about(about)
            .after_help(None::<&str>)
            .after_long_help(None::<&str>);
        if entry.spec().parameter("kind").is_some() {
            let kind = self.listing.kind.name;
            command = command.mut_arg("kind", |it| {
                it.required(false).default_value(kind).hide(true)
            });
        }
        let operand = if self.action == Action::List {
            "prefix"
        } else {
            "name"
        };
        match entry.spec().parameter(operand) {
            Some(parameter) => command.mut_arg(operand, |_| {
                Arg::new(operand)
                    .value_name(operand.to_uppercase())
                    .help(parameter.help.clone())
                    .required(parameter.required)
            }),
            None => command,
        }
    }

    pub(super) async fn call(
        &self,
        arguments: &Map,
        matches: &ArgMatches,
        context: &Context,
    ) -> Result<Outcome> {
        let mut outcome = self.entry().call(arguments, context).await.result?;
        let selector = outcome.fields.shift_remove(Listing::SELECTOR);
        match self.action {
            Action::List | Action::Show => Ok(outcome),
            Action::Get => bare_value(outcome, matches.get_flag("--json")),
            Action::Delete => {
                let selector = Value::from(selector.unwrap_or_default());
                let Some(selector) = selector.as_map() else {
                    return Err(Failure::new(selector.to_string()));
                };
                let mut arguments = arguments.clone();
                arguments.retain(|name, _| !["kind", "name"].contains(&&*name.to_string()));
                arguments.overlay(selector);
                arguments.insert("state", "absent");
                self.module.call(&arguments, context).await.result
            }
        }
    }
}

/// On a terminal, control characters are escaped. A file or a pipe gets the raw bytes.
fn bare_value(mut outcome: Outcome, is_json: bool) -> Result<Outcome> {
    let encoded = outcome.fields.get("base64").and_then(|it| it.as_str());
    let mut bytes = BASE64_STANDARD
        .decode(encoded.unwrap_or_default())
        .unwrap_or_default();
    bytes.push(b'\n');
    if is_json || std::io::stdout().is_terminal() {
        return Ok(outcome.summary(String::from_utf8_lossy(&bytes)));
    }
    let written = std::io::stdout().write_all(&bytes);
    written.map_err(|error| Failure::new(format!("cannot write the value: {error}")))?;
    outcome.summary = None;
    Ok(outcome)
}
