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
    Role(OfOneKind),
    /// Collections alone
    #[command(subcommand)]
    Collection(OfOneKind),
}

#[derive(clap::Subcommand)]
enum OfOneKind {
    /// Install those that are named, or that a requirements file lists
    Install(Install),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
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
        // An install goes on when nobody reads its output.
        let _unread = report::print_answer(report::inert(&format!("{text}\n")).as_bytes());
    }

    fn warn(&self, warning: &Error) {
        report::print_warning(warning);
    }
}

pub(super) fn main(args: Args) -> ExitCode {
    let installed = match args.command {
        Command::Install(install) => install.run(Kind::Both),
        Command::Role(OfOneKind::Install(install)) => install.run(Kind::Roles),
        Command::Collection(OfOneKind::Install(install)) => install.run(Kind::Collections),
    };
    installed.map_or_else(
        |error| super::fail(&error, Exit::Error as u8),
        |exit| ExitCode::from(exit as u8),
    )
}

impl Install {
    fn run(&self, kind: Kind) -> Result<Exit, Error> {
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
        // An install that is dropped removes what it has fetched.
        super::runtime()?.block_on(async {
            tokio::select! {
                biased;
                _ = run.interruption(|_| {}) => Ok(Exit::Interrupted),
                ended = installer.install(wanted, &places) => ended.map(|()| Exit::Success),
            }
        })
    }

    fn requirements(&self, kind: Kind) -> Result<Requirements, Error> {
        let mut wanted = Requirements::default();
        for name in &self.names {
            match kind {
                Kind::Collections => wanted.add_collection(name)?,
                Kind::Both | Kind::Roles => wanted.add_role(name)?,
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
        if kind == Kind::Collections && !std::mem::take(&mut wanted.roles).is_empty() {
            wanted.warnings.push(left_out("role"));
        }
        // As in Ansible, `install -p` names a folder for roles.
        let takes_roles_only = kind == Kind::Roles || kind == Kind::Both && self.path.is_some();
        if takes_roles_only && !std::mem::take(&mut wanted.collections).is_empty() {
            wanted.warnings.push(left_out("collection"));
        }
        Ok(wanted)
    }
}
