//! Which call of apt-get a task needs, given what dpkg has installed.

use gatewright_api::{Failure, Result};

use super::args::{Args, Goal, Upgrade};
use super::{is_unpacked, version};
use crate::step::Words;
use crate::system::packages::{matches, names};

/// A package that dpkg knows.
pub(super) struct Known<'a> {
    status: &'a str,
    name: &'a str,
    architecture: &'a str,
    version: &'a str,
}

impl<'a> Known<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split('\t');
        Some(Self {
            status: fields.next()?,
            name: fields.next()?,
            architecture: fields.next()?,
            version: fields.next()?,
        })
    }

    fn is_installed(&self) -> bool {
        self.status.ends_with(" installed")
    }
}

/// One entry of `name`.
pub(super) struct Request<'a> {
    written: &'a str,
    pub(super) name: &'a str,
    exactly: Option<&'a str>,
    at_least: Option<&'a str>,
}

impl<'a> Request<'a> {
    fn parse(written: &'a str) -> Result<Self> {
        let (name, exactly, at_least) = match written.split_once('=') {
            Some((name, version)) => match name.strip_suffix('>') {
                Some(name) => (name, None, Some(version)),
                None => (name, Some(version), None),
            },
            None => (written, None, None),
        };
        // To apt-get, a dash at the end means "remove".
        if written.ends_with('-') || name.contains(['<', '>', ' ']) {
            return Err(Failure::new(format!("invalid package spec: {written}"))
                .remedy("write NAME, NAME=VERSION or NAME>=VERSION")
                .parameter("name"));
        }
        Ok(Self {
            written,
            name,
            exactly,
            at_least,
        })
    }

    fn names(&self, known: &Known<'_>) -> bool {
        match self.name.split_once(':') {
            Some((name, architecture)) => name == known.name && architecture == known.architecture,
            None => matches(self.name, known.name),
        }
    }

    pub(super) fn accepts(&self, found: &str) -> bool {
        self.exactly.is_none_or(|wanted| matches(wanted, found))
            && (self.at_least).is_none_or(|least| version::compare(found, least).is_ge())
    }

    fn is_installed(&self, known: &[Known<'_>]) -> bool {
        known.iter().any(|it| it.is_installed() && self.names(it))
    }

    /// Whether it is sure to need no work. A glob may match packages that dpkg never saw.
    fn is_met(&self, known: &[Known<'_>]) -> bool {
        let fits = |it: &Known<'_>| it.is_installed() && self.names(it) && self.accepts(it.version);
        !self.name.contains(['*', '?', '[']) && known.iter().any(fits)
    }

    /// As apt-get takes it, which knows no `>=`.
    fn word(&self) -> &'a str {
        match self.at_least {
            Some(_) => self.name,
            None => self.written,
        }
    }
}

impl Args {
    pub(super) fn requests(&self) -> Result<Vec<Request<'_>>> {
        let names = names(self.name.as_deref().unwrap_or_default())?;
        names.into_iter().map(Request::parse).collect()
    }

    /// The call that may have work to do; `None` when dpkg's list shows that none has.
    pub(super) fn command(&self, known: &[Known<'_>]) -> Result<Option<Words>> {
        let requests = self.requests()?;
        let everything = self.state == Goal::Latest && requests.iter().any(|it| it.name == "*");
        if everything && requests.len() > 1 {
            return Err(
                Failure::new("`*` upgrades everything, and takes no other name beside it")
                    .parameter("name"),
            );
        }
        let adding = Words::default()
            .when(self.autoremove, "--auto-remove")
            .when(self.fail_on_autoremove, "--no-remove")
            .when(self.only_upgrade, "--only-upgrade");
        let chosen = |wanted: &dyn Fn(&Request<'_>) -> bool| {
            let allowed = |it: &&Request<'_>| !self.only_upgrade || it.is_installed(known);
            let chosen = requests.iter().filter(allowed).filter(|it| wanted(it));
            Words::of(chosen.map(Request::word))
        };
        let (verb, packages) = match (self.upgrade, self.state, &self.deb) {
            (Upgrade::Dist | Upgrade::Full, ..) => return Ok(Some(adding.word("dist-upgrade"))),
            (upgrade, ..) if everything || upgrade != Upgrade::No => {
                return Ok(Some(adding.all(["upgrade", "--with-new-pkgs"])));
            }
            (_, _, Some(file)) => (adding.word("install"), Words::of([file])),
            (_, Goal::Fixed, _) => {
                let missing = chosen(&|it| !it.is_met(known));
                return Ok(Some(adding.all(["install", "--fix-broken"]).all(missing)));
            }
            _ if requests.is_empty() => {
                let words = Words::of(["autoremove"]).when(self.purge, "--purge");
                return Ok(self.autoremove.then_some(words));
            }
            (_, Goal::Present, _) => (adding.word("install"), chosen(&|it| !it.is_met(known))),
            (_, Goal::Latest, _) => (adding.word("install"), chosen(&|_| true)),
            (_, Goal::BuildDep, _) => (adding.word("build-dep"), chosen(&|_| true)),
            (_, Goal::Absent, _) => {
                let verb = Words::of(["remove"])
                    .when(self.purge, "--purge")
                    .when(self.autoremove, "--auto-remove");
                (verb, self.unwanted(&requests, known))
            }
        };
        Ok((!packages.is_empty()).then(|| verb.all(packages)))
    }

    fn unwanted(&self, requests: &[Request<'_>], known: &[Known<'_>]) -> Words {
        let has_files = |known: &&Known<'_>| {
            is_unpacked(known.status) || self.purge && known.status.ends_with("config-files")
        };
        let named = known.iter().filter(has_files).filter(|known| {
            (requests.iter()).any(|it| it.names(known) && it.accepts(known.version))
        });
        Words::of(named.map(|known| format!("{}:{}", known.name, known.architecture)))
    }
}
