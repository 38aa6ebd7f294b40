//! `gatewright ansible-module NAME FILE`: runs one module for Ansible, using its JSON protocol.

use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_api::{Caller, Diff, Failure, Mode, Outcome, Result, Secrets, Status};
use gatewright_data::{Error, Value};
use serde_json::{Value as Json, json};

use crate::changes::{Purpose, Tracker};
use crate::cli::direct::Call;
use crate::cli::registry::suites;
use crate::config::Settings;
use crate::files;
use crate::report::{Masker, diff_lines};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The module's short name
    name: String,

    /// The JSON file of arguments that Ansible wrote
    file: PathBuf,
}

pub(crate) fn main(args: Args) -> ExitCode {
    let secrets = Secrets::default();
    let result = call(&args, &secrets);
    let printed = crate::cli::print(format!("{}\n", reply(&result, &Masker::new(secrets))));
    if result.is_ok() {
        printed
    } else {
        ExitCode::FAILURE
    }
}

fn call(args: &Args, secrets: &Secrets) -> Result<Outcome> {
    let mut modules = suites().into_iter().flat_map(|suite| suite.modules);
    let module = modules
        .find(|it| it.about.name == args.name)
        .ok_or_else(|| {
            Failure::new(format!("this gatewright has no module `{}`", args.name))
                .remedy("write the collection again with `gatewright collection`")
        })?;
    let given = serde_json::from_slice::<Json>(&files::read(&args.file)?).ok();
    let given = given.map(Value::from).unwrap_or_default();
    let mut arguments = given.as_map().cloned().ok_or_else(|| {
        Error::new(format!(
            "{} does not hold a JSON object",
            args.file.display()
        ))
    })?;
    let is_set = |name| given.get(name).is_some_and(Value::is_truthy);
    arguments.retain(|key, _| !key.to_string().starts_with("_ansible_"));
    let purpose = Purpose {
        command: format!("Ansible's task {}", args.name),
        ..Purpose::default()
    };
    let call = Call {
        mode: if is_set("_ansible_check_mode") {
            Mode::CheckTask
        } else {
            Mode::Apply
        },
        tracker: Tracker::new(purpose, secrets, None),
        shows_diff: is_set("_ansible_diff"),
        secrets: secrets.clone(),
        reporter: None,
        caller: Caller::Task,
        keeps_result: true,
    };
    call.run(async |context| module.call(&arguments, context).await.result)
}

/// Return values are not masked, since `register` needs them. What Ansible only prints is.
fn reply(result: &Result<Outcome>, masker: &Masker) -> Json {
    let outcome = result.as_ref().unwrap_or_else(|failure| failure.partial());
    let mut reply = Json::from(outcome.fields.clone());
    reply["changed"] = outcome.is_changed().into();
    if outcome.status == Status::Skipped {
        reply["skipped"] = true.into();
    }
    if !outcome.warnings.is_empty() {
        reply["warnings"] = outcome.warnings.iter().map(|it| masker.text(it)).collect();
    }
    if !outcome.diffs.is_empty() {
        reply["diff"] = prepared(&outcome.diffs, masker);
    }
    if let Err(failure) = result {
        let Error {
            message, remedy, ..
        } = failure.error();
        let remedy = remedy
            .as_ref()
            .map(|remedy| format!(" ({})", masker.name(remedy)));
        reply["failed"] = true.into();
        reply["msg"] = (masker.text(message).into_owned() + &remedy.unwrap_or_default()).into();
    }
    reply
}

fn prepared(diffs: &[Diff], masker: &Masker) -> Json {
    let context = Settings::default().diff_context;
    let lines = diffs
        .iter()
        .flat_map(|diff| diff_lines(diff, context, masker));
    let text: String = lines.map(|line| line + "\n").collect();
    json!({ "prepared": crate::report::escape_controls(&text) })
}
