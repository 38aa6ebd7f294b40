//! `gatewright man [DIR]`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::generated::{self, unwritable};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Write a page for every command here, instead of the main page to stdout
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,

    /// Write the pages as Markdown
    #[arg(long, requires = "folder")]
    markdown: bool,
}

pub(super) fn main(args: Args) -> ExitCode {
    let tree = super::dispatch::tree().disable_help_subcommand(true);
    let Some(folder) = args.folder else {
        let mut page = Vec::new();
        // Writing to memory cannot fail.
        let _ = clap_mangen::Man::new(tree).render(&mut page);
        return super::print(page);
    };
    let written = if args.markdown {
        generated::write(&folder, super::reference::pages(tree))
    } else {
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(tree, &folder))
            .map_err(|error| unwritable(&folder, &error))
    };
    match written {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => super::fail(&error, 1),
    }
}
