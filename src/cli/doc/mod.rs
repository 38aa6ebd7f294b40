//! `gatewright doc`: the modules' specs for a person, a program, an editor and the manual.

mod json;
mod markdown;
mod schema;
mod text;
pub(super) mod words;

use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_api::Entry;
use gatewright_data::Error;
use serde_json::Value as Json;

use super::registry::{documented, names};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// A module's short or full name; without one, all of them
    module: Option<String>,

    /// Print JSON
    #[arg(short, long, group = "form")]
    json: bool,

    /// Print a JSON schema of a module's arguments; without a module, of a task
    #[arg(long, group = "form")]
    schema: bool,

    /// Write the whole reference as Markdown pages
    #[arg(long, value_name = "DIR", group = "form", conflicts_with = "module")]
    markdown: Option<PathBuf>,
}

pub(super) fn main(args: Args) -> ExitCode {
    if let Some(folder) = &args.markdown {
        return match super::generated::write(folder, markdown::pages()) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => super::fail(&error, 1),
        };
    }
    let module = match args.module.as_deref().map(find).transpose() {
        Ok(module) => module,
        Err(error) => return super::fail(&error, 1),
    };
    let pretty = |json: Json| format!("{json:#}\n");
    super::print(match module {
        Some(module) if args.json => pretty(json::module(module)),
        Some(module) if args.schema => pretty(schema::of_module(module)),
        Some(module) => text::module(module),
        None if args.json => pretty(documented().map(json::module).collect()),
        None if args.schema => pretty(schema::of_task()),
        None => text::list(),
    })
}

fn find(name: &str) -> Result<&'static Entry, Error> {
    // As a one-shot command spells it, too.
    let wanted = name.trim().replace('-', "_");
    documented()
        .find(|module| names(&module.about).contains(&wanted))
        .ok_or_else(|| {
            let known: Vec<_> = documented().flat_map(|it| names(&it.about)).collect();
            Error::new(format!("there is no module `{name}`"))
                .remedy("`gatewright doc` lists the modules")
                .suggest(&wanted, known.iter().map(String::as_str))
        })
}
