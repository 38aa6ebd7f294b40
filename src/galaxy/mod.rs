//! Installs roles and collections from git, tarballs and Galaxy servers.
//!
//! Everything is fetched and checked in a folder beside its target first, and only then renamed
//! into place. So an install that fails changes nothing.

mod archive;
mod collection_source;
mod collections;
mod fetch;
mod requirements;
mod resolver;
mod roles;
mod server;
mod staging;
mod version;

use std::path::PathBuf;

use gatewright_data::Error;

use self::fetch::HttpClient;
pub(crate) use self::requirements::Requirements;
use self::server::Servers;
use self::staging::Staging;
use crate::config::GalaxySettings;

type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct Options {
    /// Replace what is installed already
    #[arg(short, long)]
    force: bool,

    /// As --force, and replace the dependencies too
    #[arg(long, conflicts_with = "no_deps")]
    force_with_deps: bool,

    /// Do not install dependencies
    #[arg(short, long)]
    no_deps: bool,

    /// Take the newest collections that fit, even where an installed one fits
    #[arg(short = 'U', long)]
    upgrade: bool,

    /// Consider collections' pre-releases too
    #[arg(long)]
    pre: bool,

    /// Warn of what cannot be fetched, and install the rest
    #[arg(short, long)]
    ignore_errors: bool,
}

/// Receives an install's progress messages.
pub(crate) trait Progress {
    fn step(&self, text: &str);
    fn warn(&self, warning: &Error);
}

pub(crate) struct Installer<'a> {
    options: &'a Options,
    progress: &'a dyn Progress,
    servers: Servers,
    http: HttpClient,
    staging: Staging,
}

/// The folders in which content counts as installed. New content goes into the first.
pub(crate) struct Places {
    pub(crate) roles: Vec<PathBuf>,
    pub(crate) collections: Vec<PathBuf>,
}

impl<'a> Installer<'a> {
    pub(crate) fn new(
        options: &'a Options,
        settings: &GalaxySettings,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        Ok(Self {
            options,
            progress,
            servers: Servers::new(settings)?,
            http: HttpClient::new(!settings.ignore_certs, settings.timeout),
            staging: Staging::default(),
        })
    }

    pub(crate) async fn install(mut self, wanted: Requirements, places: &Places) -> Result<()> {
        self.stage_roles(wanted.roles, &places.roles).await?;
        self.stage_collections(wanted.collections, &places.collections)
            .await?;
        let installed = self.staging.commit()?;
        for (what, target) in &installed {
            self.progress
                .step(&format!("Installed {what} in {}", target.display()));
        }
        if installed.is_empty() {
            self.progress.step("Nothing to install.");
        }
        Ok(())
    }

    /// Under `--ignore-errors`, a failure becomes a warning.
    fn ignore_if_asked<T: Default>(&self, result: Result<T>) -> Result<T> {
        match result {
            Err(error) if self.options.ignore_errors => {
                self.progress.warn(&error);
                Ok(T::default())
            }
            result => result,
        }
    }

    fn replaces(&self, is_dependency: bool) -> bool {
        self.options.force_with_deps || self.options.force && !is_dependency
    }
}

/// Says what was being fetched, in front of the cause.
fn during(what: impl std::fmt::Display, error: Error) -> Error {
    Error {
        message: format!("cannot install {what}: {}", error.message),
        ..error
    }
}

fn first_place<'a>(places: &'a [PathBuf], setting: &str) -> Result<&'a PathBuf> {
    let none = || Error::new(format!("`{setting}` names no folder")).remedy("give one with -p");
    places.first().ok_or_else(none)
}
