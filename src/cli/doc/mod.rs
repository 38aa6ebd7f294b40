//! `gatewright doc`: the modules' specs for a person, a program, an editor and the manual.

mod installed;
mod json;
mod markdown;
mod schema;
mod text;
pub(super) mod words;

use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_data::Error;
use serde_json::Value as Json;

use self::installed::DocumentedModule;
use super::registry::{documented, names};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// A module's short or full name, native or installed; without one, all native ones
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
    let pretty = |json: Json| format!("{json:#}\n");
    let module = match args.module.as_deref().map(find).transpose() {
        Ok(None) => None,
        Ok(Some(DocumentedModule::Native(module))) => Some(module),
        Ok(Some(DocumentedModule::Installed(_))) if args.schema => {
            let error = Error::new("only a native module has a schema");
            return super::fail(&error.remedy("`ansible-doc --json` describes this one"), 1);
        }
        Ok(Some(DocumentedModule::Installed(module))) if args.json => {
            return super::print(pretty(module.to_json()));
        }
        Ok(Some(DocumentedModule::Installed(module))) => {
            return super::print(crate::report::escape_controls(&module.to_text()).as_bytes());
        }
        Err(error) => return super::fail(&error, 1),
    };
    super::print(match module {
        Some(module) if args.json => pretty(json::module(module)),
        Some(module) if args.schema => pretty(schema::of_module(module)),
        Some(module) => text::module(module),
        None if args.json => pretty(documented().map(json::module).collect()),
        None if args.schema => pretty(schema::of_task()),
        None => text::list(),
    })
}

fn find(name: &str) -> Result<DocumentedModule, Error> {
    // Also accept the one-shot command's spelling, with dashes.
    let wanted = name.trim().replace('-', "_");
    match documented().find(|module| names(&module.about).contains(&wanted)) {
        Some(module) => Ok(DocumentedModule::Native(module)),
        None => installed::find(name.trim()),
    }
}
