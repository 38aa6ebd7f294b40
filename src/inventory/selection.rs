//! The hosts that a pattern selects, within `--limit`.

use std::path::Path;

use gatewright_data::{Error, Origin, Source, text};

use super::pattern::{self, Matched};
use super::{HostId, Inventory};
use crate::config::Reaction;
use crate::files;

#[derive(Debug)]
pub(crate) struct Selection {
    pub(crate) hosts: Vec<HostId>,
    pub(crate) warnings: Vec<Error>,
}

impl Inventory {
    /// The hosts of a play's pattern, each with its variables read.
    pub(crate) fn select(&self, pattern: &str) -> Result<Selection, Error> {
        let selection = self.select_names(pattern)?;
        for host in &selection.hosts {
            self.try_layers(*host)?;
            self.graph.note_selected(*host);
        }
        Ok(selection)
    }

    /// The hosts of a pattern, for a listing: no file of variables is opened.
    pub(crate) fn select_names(&self, pattern: &str) -> Result<Selection, Error> {
        let mut matched = pattern::evaluate(&pattern::split(pattern, &self.graph), &self.graph)?;
        if let Some(limit) = &self.limit {
            let allowed = pattern::evaluate(limit, &self.graph)?.hosts;
            matched.hosts.retain(|host| allowed.contains(host));
        }
        Ok(Selection {
            warnings: self.mismatches(&matched)?,
            hosts: matched.hosts.into_iter().collect(),
        })
    }

    /// The hosts of a pattern, whatever `--limit` says.
    pub(crate) fn select_unlimited(&self, pattern: &str) -> Result<Vec<HostId>, Error> {
        let matched = pattern::evaluate(&pattern::split(pattern, &self.graph), &self.graph)?;
        Ok(matched.hosts.into_iter().collect())
    }

    /// Confines every later selection. `@FILE` stands for the patterns on that file's lines.
    pub(crate) fn set_limit(&mut self, limit: &str) -> Result<(), Error> {
        if limit.trim().is_empty() {
            return Ok(());
        }
        let mut terms = Vec::new();
        let is_one_file = limit
            .strip_prefix('@')
            .is_some_and(|path| Path::new(path).exists());
        let written = if is_one_file {
            vec![limit.to_owned()]
        } else {
            pattern::split(limit, &self.graph)
        };
        for term in written {
            match term.strip_prefix('@') {
                Some(path) => terms.extend(self.terms_in(Path::new(path))?),
                None => terms.push(term),
            }
        }
        let matched = pattern::evaluate(&terms, &self.graph)?;
        let warnings = self.mismatches(&matched)?;
        let must_match = terms.is_empty() || !self.limit_may_match_nothing;
        if must_match && matched.hosts.is_empty() && !self.hosts().is_empty() {
            let remedy = warnings.into_iter().find_map(|warning| warning.remedy);
            return Err(
                Error::new(format!("--limit `{limit}` leaves no hosts to target"))
                    .remedy(remedy.unwrap_or_else(|| SEE_NAMES.to_owned())),
            );
        }
        self.warnings.extend(warnings);
        self.limit = Some(terms);
        Ok(())
    }

    fn terms_in(&self, path: &Path) -> Result<Vec<String>, Error> {
        let text = text::with_lf(text::decode(&files::read(path)?, path)?);
        let mut terms = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.split(['#', ';']).next().unwrap_or_default().trim();
            let words = pattern::split(line.trim_matches([',', ' ']), &self.graph);
            // A comment without `#` has words that are not hosts, but may also name one by
            // accident.
            if line.contains(char::is_whitespace)
                && let Some(unknown) = pattern::evaluate(&words, &self.graph)?.unknown.first()
            {
                let message =
                    format!("this line has several words, and `{unknown}` is no host or group");
                return Err(Error::new(message)
                    .remedy("write one pattern a line, and start a comment with `#`")
                    .at(&Origin::new(&Source::new(path), number, 0)));
            }
            terms.extend(words);
        }
        Ok(terms)
    }

    fn mismatches(&self, matched: &Matched) -> Result<Vec<Error>, Error> {
        let mut errors = matched.unknown.iter().enumerate().map(|(index, term)| {
            let message = format!("the host pattern `{term}` matches no host or group");
            let error = Error::new(message).remedy(SEE_NAMES);
            if index < MAX_SUGGESTIONS {
                self.suggest(error, term)
            } else {
                error
            }
        });
        match self.mismatch {
            Reaction::Warning => Ok(errors.collect()),
            Reaction::Error => errors.next().map_or(Ok(Vec::new()), Err),
            Reaction::Ignore => Ok(Vec::new()),
        }
    }

    /// Suggests the host or group that `name` may be a typo for.
    pub(super) fn suggest(&self, error: Error, name: &str) -> Error {
        let groups = self
            .graph
            .groups()
            .map(|group| &*self.graph.group(group).name);
        let hosts = self.hosts().iter().map(|host| &**self.name(*host));
        error.suggest(name, groups.chain(hosts))
    }
}

/// Each suggestion costs a pass over every name.
const MAX_SUGGESTIONS: usize = 5;
pub(super) const SEE_NAMES: &str = "`gatewright inventory --graph` shows the hosts and groups";
