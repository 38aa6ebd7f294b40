//! `gatewright galaxy`: installs roles and collections.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use gatewright_api::Run;
use gatewright_data::Error;

use crate::config::{GalaxyServer, Settings, expand_path};
use crate::galaxy::{Installer, Options, Places, Progress, Requirements};
use crate::report;
use crate::runner::Exit;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install the roles and collections of a requirements file, or the named roles
    Install(Install),
    /// Roles alone
    #[command(subcommand)]
    Role(KindCommand),
    /// Collections alone
    #[command(subcommand)]
    Collection(KindCommand),
}

#[derive(clap::Subcommand)]
enum KindCommand {
    /// Install those that are named, or that a requirements file lists
    Install(Install),
}

#[derive(Clone, Copy, PartialEq)]
enum ContentKind {
    Both,
    Roles,
    Collections,
}

#[derive(clap::Args)]
struct Install {
    /// A name on Galaxy, git+URL, or a tarball's URL or path
    #[arg(value_name = "NAME", required_unless_present = "requirements_file")]
    names: Vec<String>,

    /// The requirements file
    #[arg(
        short,
        long,
        alias = "role-file",
        value_name = "FILE",
        conflicts_with = "names"
    )]
    requirements_file: Option<PathBuf>,

    /// Install here, and not in the first folder of roles_path or collections_path
    #[arg(short, long, aliases = ["roles-path", "collections-path"], value_name = "FOLDER")]
    path: Option<String>,

    #[command(flatten)]
    options: Options,

    /// Ask only this Galaxy server: a URL, or a name from server_list
    #[arg(short, long, value_name = "SERVER")]
    server: Option<String>,

    /// Do not check servers' certificates
    #[arg(short = 'c', long)]
    ignore_certs: bool,

    /// How long a server may be silent [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,

    /// Scripts pass this. Every step is shown anyway
    #[arg(short, long, action = clap::ArgAction::Count, hide = true)]
    verbose: u8,

    /// Scripts pass this. No answer of a server is ever kept
    #[arg(long, alias = "clear-response-cache", hide = true)]
    no_cache: bool,
}

struct Console;

impl Progress for Console {
    fn step(&self, text: &str) {
        // The install continues if stdout is closed.
        let _unread =
            report::print_answer(report::escape_controls(&format!("{text}\n")).as_bytes());
    }

    fn warn(&self, warning: &Error) {
        report::print_warning(warning);
    }
}

pub(super) fn main(args: Args) -> ExitCode {
    let installed = match args.command {
        Command::Install(install) => install.run(ContentKind::Both),
        Command::Role(KindCommand::Install(install)) => install.run(ContentKind::Roles),
        Command::Collection(KindCommand::Install(install)) => install.run(ContentKind::Collections),
    };
    installed.map_or_else(
        |error| super::fail(&error, Exit::Error as u8),
        |exit| ExitCode::from(exit as u8),
    )
}

impl Install {
    fn run(&self, kind: ContentKind) -> Result<Exit, Error> {
        let settings = Settings::load()?;
        let mut wanted = self.requirements(kind)?;
        wanted
            .warnings
            .drain(..)
            .for_each(|warning| Console.warn(&warning));
        let mut galaxy = settings.galaxy?;
        galaxy.ignore_certs |= self.ignore_certs;
        galaxy.timeout = self
            .timeout
            .map_or(galaxy.timeout, |it| Duration::from_secs(it.into()));
        if let Some(source) = &self.server {
            let known = galaxy.servers.iter().find(|server| server.is_named(source));
            galaxy.servers = vec![known.cloned().unwrap_or_else(|| GalaxyServer::at(source))];
        }
        let chosen = self.path.as_ref().map(|path| {
            path.split(':')
                .map(|it| expand_path(it, Path::new("")))
                .collect()
        });
        let places = Places {
            roles: chosen.clone().unwrap_or(settings.roles_path),
            collections: chosen.unwrap_or(settings.collections_path),
        };
        let installer = Installer::new(&self.options, &galaxy, &Console)?;
        let run = Run::default();
        // Dropping the install future removes its downloads.
        super::runtime()?.block_on(async {
            tokio::select! {
                biased;
                _ = run.interruption(|_| {}) => Ok(Exit::Interrupted),
                ended = installer.install(wanted, &places) => ended.map(|()| Exit::Success),
            }
        })
    }

    fn requirements(&self, kind: ContentKind) -> Result<Requirements, Error> {
        let mut wanted = Requirements::default();
        for name in &self.names {
            match kind {
                ContentKind::Collections => wanted.add_collection(name)?,
                ContentKind::Both | ContentKind::Roles => wanted.add_role(name)?,
            }
        }
        if let Some(path) = &self.requirements_file {
            wanted.add_file(path)?;
        }
        let left_out = |what: &str| {
            Error::new(format!(
                "the file's {what}s are not installed by this command"
            ))
            .remedy(format!(
                "run `gatewright galaxy {what} install -r FILE` too"
            ))
        };
        if kind == ContentKind::Collections && !std::mem::take(&mut wanted.roles).is_empty() {
            wanted.warnings.push(left_out("role"));
        }
        // As in Ansible, `install -p` names a folder for roles.
        let takes_roles_only =
            kind == ContentKind::Roles || kind == ContentKind::Both && self.path.is_some();
        if takes_roles_only && !std::mem::take(&mut wanted.collections).is_empty() {
            wanted.warnings.push(left_out("collection"));
        }
        Ok(wanted)
    }
}
