//! `gatewright explain`: how a host is reached, or where a variable's value comes from.

mod layout;
mod redactor;
mod route;
mod variable;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use gatewright_api::Secrets;
use gatewright_data::Error;

use self::redactor::Redactor;
use super::workspace::WorkspaceOptions;
use crate::config::Settings;
use crate::inventory::HostId;
use crate::playbook::{Play, Playbook};
use crate::report;
use crate::runner::{PlayPlan, Workspace};
use crate::vars::HostVars;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The host, as the inventory names it
    host: String,

    /// A variable to trace, in place of the connection
    variable: Option<String>,

    /// Answer for each of this playbook's plays that has the host
    #[arg(short, long, value_name = "FILE")]
    playbook: Option<PathBuf>,

    /// Show a variable's passwords, tokens and vault content
    #[arg(long, requires = "variable")]
    show_secrets: bool,

    #[command(flatten)]
    workspace: WorkspaceOptions,
}

/// A host as one play sees it, or as the inventory alone does.
struct View<'a> {
    workspace: &'a Workspace,
    host: &'a str,
    vars: HostVars,
    play: Option<&'a Play>,
    heading: Option<String>,
}

pub(super) fn main(args: Args) -> ExitCode {
    let secrets = Secrets::default();
    match answer(&args, &secrets) {
        Ok(text) => super::print(&*report::escape_controls(&text)),
        Err(error) => super::fail(&report::Masker::new(secrets).error(&error), 1),
    }
}

fn answer(args: &Args, secrets: &Secrets) -> Result<String, Error> {
    let warn = |warning| report::print_warning(&warning);
    let mut settings = Settings::load()?;
    settings.python.use_playbook(args.playbook.as_ref());
    let workspace = args.workspace.open(settings, false, secrets, warn)?;
    let host = find_host(&workspace, &args.host)?;
    let playbook = args.playbook.as_ref();
    let playbook = playbook.map(|path| workspace.loader.playbook(path));
    let playbook = playbook.transpose().map_err(|failure| failure.error)?;
    let views = match &playbook {
        Some(playbook) => in_plays(&workspace, playbook, host, &args.host)?,
        None => vec![in_inventory(&workspace, host, &args.host)?],
    };

    let mut redactor = Redactor::new(secrets.clone(), args.show_secrets);
    let mut parts = Vec::new();
    if let Some(name) = &args.variable {
        variable::check_defined(&views, name)?;
    }
    for view in &views {
        redactor.learn(view);
        let lines = match &args.variable {
            Some(name) => variable::describe(view, name, &mut redactor),
            None => route::describe(view, &redactor)?,
        };
        let lines = view.heading.iter().cloned().chain(lines);
        parts.push(lines.map(|line| line + "\n").collect::<String>());
    }
    Ok(parts.join("\n"))
}

fn find_host(workspace: &Workspace, name: &str) -> Result<HostId, Error> {
    let inventory = workspace.store.inventory();
    inventory.find(name).ok_or_else(|| {
        let known = inventory
            .hosts()
            .iter()
            .map(|host| &**inventory.name(*host));
        Error::new(format!("the inventory has no host `{name}`"))
            .remedy("name one host; `gatewright inventory --graph` lists them")
            .suggest(name, known)
    })
}

fn in_inventory<'a>(
    workspace: &'a Workspace,
    host: HostId,
    name: &'a str,
) -> Result<View<'a>, Error> {
    workspace.store.inventory().try_layers(host)?;
    Ok(View {
        workspace,
        host: name,
        vars: HostVars::new(&workspace.store, Some(host), None),
        play: None,
        heading: None,
    })
}

fn in_plays<'a>(
    workspace: &'a Workspace,
    playbook: &'a Playbook,
    host: HostId,
    name: &'a str,
) -> Result<Vec<View<'a>>, Error> {
    let mut views = Vec::new();
    for play in &playbook.plays {
        let plan = PlayPlan::new(workspace, play)?;
        if !plan.hosts.contains(&host) {
            continue;
        }
        let mut vars = HostVars::new(&workspace.store, Some(host), Some(&Arc::new(plan.vars)));
        let skipped_files = vars.read_files(&workspace.templar, &workspace.loader)?;
        skipped_files.iter().for_each(report::print_warning);
        let place = layout::place(play.origin.as_ref());
        views.push(View {
            workspace,
            host: name,
            vars,
            play: Some(play),
            heading: Some(format!("PLAY [{}] at {place}", plan.name)),
        });
    }
    if views.is_empty() {
        let path = playbook.path.display();
        return Err(Error::new(format!("no play of {path} runs on `{name}`"))
            .remedy("check the plays' `hosts`, or leave out --playbook"));
    }
    Ok(views)
}
