//! The flags that choose a run's reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PathBufValueParser, TypedValueParser};
use gatewright_api::Secrets;
use rustix::fs::Access;

use crate::config::Settings;
use crate::report::{Format, Layout, Options, Reports};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputOptions {
    /// Show results; -vv adds each task's place, -vvv routes and arguments
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,

    /// What to write to stdout: what Ansible prints, or one JSON event on each line
    #[arg(long, value_name = "FORMAT", default_value = "console")]
    output: Output,

    /// Also write a JUnit report
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(writable))]
    junit: Option<PathBuf>,

    /// List the slowest tasks at the end
    #[arg(long)]
    profile: bool,

    /// Do not mask passwords and tokens
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum Output {
    #[default]
    Console,
    Json,
}

impl OutputOptions {
    pub(crate) fn reports(
        &self,
        layout: Layout,
        settings: &Settings,
        secrets: Secrets,
    ) -> Arc<Reports> {
        let options = Options {
            verbosity: self.verbose,
            format: match self.output {
                Output::Console => Format::Console,
                Output::Json => Format::Json,
            },
            layout,
            junit: self.junit.clone(),
            profile: self.profile,
            show_secrets: self.show_secrets,
        };
        Reports::new(options, settings, secrets)
    }
}

/// Checks before the run that an output file can be written.
pub(super) fn writable(path: PathBuf) -> Result<PathBuf, String> {
    let nearest = path.ancestors().find(|place| place.exists());
    let nearest = nearest.unwrap_or(Path::new("."));
    match (nearest == path, nearest.is_dir()) {
        (true, true) => return Err("that is a folder".to_owned()),
        (false, false) => return Err(format!("{} is no folder", nearest.display())),
        _ => {}
    }
    rustix::fs::access(nearest, Access::WRITE_OK)
        .map_err(|error| format!("cannot write to {}: {error}", nearest.display()))?;
    Ok(path)
}
