//! `gatewright run`: one module on some hosts, as a play of one task.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use gatewright_data::{Error, Map, Origin, Source, Value};

use super::listing::{host_lines, print_listing};
use super::session::SessionOptions;
use crate::files::Files;
use crate::playbook::Action;
use crate::report::Layout;
use crate::runner::{Exit, FatalError, PlayPlan};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The hosts to run on
    pattern: String,

    /// The module to run
    #[arg(
        short,
        long = "module-name",
        value_name = "MODULE",
        default_value = "command"
    )]
    module: String,

    /// Its arguments: `key=value` words, a JSON mapping, or a command line
    #[arg(
        short,
        long,
        value_name = "ARGS",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    args: String,

    /// Print each host's result on one line
    #[arg(short, long)]
    one_line: bool,

    /// Run in the background, for at most this long
    #[arg(short = 'B', long, value_name = "SECONDS")]
    background: Option<usize>,

    /// How often to ask about a background job; 0 leaves it running
    #[arg(short = 'P', long, value_name = "SECONDS", requires = "background")]
    poll: Option<usize>,

    /// Stop the module after this long
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<u32>,

    /// The folder to find files, group_vars and library/ in
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    playbook_dir: PathBuf,

    /// List the hosts, and run nothing
    #[arg(long)]
    list_hosts: bool,

    #[command(flatten)]
    session: SessionOptions,
}

pub(super) fn main(args: Args) -> ExitCode {
    let timeout = args
        .task_timeout
        .map(|seconds| Duration::from_secs(seconds.into()));
    args.session.execute(
        if args.one_line {
            Layout::OneLine
        } else {
            Layout::AdHoc
        },
        (format!("run -m {}", args.module), &[]),
        |settings| {
            settings.task_timeout = timeout.or(settings.task_timeout);
            settings.python.playbook_folder = Some(args.playbook_dir.clone());
        },
        |session, workspace| {
            let playbook = workspace
                .loader
                .single_play(&args.play(&workspace.files)?, &args.playbook_dir)?;
            if let Some(play) = playbook.plays.first().filter(|_| args.list_hosts) {
                return print_listing(&host_lines(&workspace, &PlayPlan::new(&workspace, play)?));
            }
            // Ansible counts an unknown module here as a failure of the hosts.
            if let Action::Missing(error) = workspace
                .loader
                .catalog
                .resolve(&args.module.as_str().into())
            {
                return Err(FatalError {
                    error,
                    exit: Exit::Failed,
                });
            }
            session.run(workspace, &[playbook], None)
        },
    )
}

impl Args {
    fn play(&self, files: &Files) -> Result<Value, Error> {
        let is_json = serde_json::from_str::<serde_json::Value>(&self.args)
            .is_ok_and(|json| json.is_object());
        let arguments = if is_json {
            files.parse_yaml(&self.args, &Source::new("-a"))?
        } else {
            Value::authored(self.args.as_str()).at(Origin::file("-a"))
        };
        let mut task = Map::from_iter([(self.module.as_str(), arguments)]);
        task.extend(self.background.map(|limit| ("async", limit)));
        task.extend(self.poll.map(|interval| ("poll", interval)));
        let play = Map::from_iter([
            ("name", Value::from("Ansible Ad-Hoc")),
            ("hosts", self.pattern.as_str().into()),
            ("gather_facts", false.into()),
            ("tasks", Value::from_iter([task])),
        ]);
        Ok(play.into())
    }
}
