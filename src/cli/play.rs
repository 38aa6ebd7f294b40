//! `gatewright play`: runs playbooks.

use std::path::PathBuf;
use std::process::ExitCode;

use super::control::Owned;
use super::listing::{ListOptions, print_listing};
use super::session::SessionOptions;
use super::workspace::SelectionOptions;
use crate::report::Layout;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The playbooks to run, in order
    #[arg(value_name = "PLAYBOOK", required = true)]
    playbooks: Vec<PathBuf>,

    #[command(flatten)]
    session: SessionOptions,

    #[command(flatten)]
    selection: SelectionOptions,

    /// Run notified handlers on failed hosts too
    #[arg(long)]
    force_handlers: bool,

    /// Skip the tasks before the first with this name, which may be a glob
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,

    /// Report each object in `openstack:PROJECT` or `consul` that no task names
    #[arg(
        long,
        value_name = "SCOPE",
        conflicts_with = "start_at_task",
        help_heading = "Change control"
    )]
    own: Vec<Owned>,

    #[command(flatten)]
    list: ListOptions,
}

pub(super) fn main(args: Args) -> ExitCode {
    let names = Vec::from_iter(args.playbooks.iter().map(|path| path.display().to_string()));
    args.session.execute(
        Layout::Playbook,
        (format!("play {}", names.join(" ")), &args.own),
        |settings| {
            args.selection.apply(settings);
            settings.python.use_playbook(args.playbooks.first());
            settings.force_handlers |= args.force_handlers;
        },
        |session, workspace| {
            let playbooks = args
                .playbooks
                .iter()
                .map(|path| workspace.loader.playbook(path));
            let playbooks = playbooks.collect::<Result<Vec<_>, _>>()?;
            if args.list.is_asked_for() {
                return print_listing(&args.list.render(&workspace, &playbooks)?);
            }
            session.run(workspace, &playbooks, args.start_at_task.clone())
        },
    )
}
