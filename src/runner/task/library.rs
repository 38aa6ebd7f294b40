//! Modules in `library/`: programs that get a file of arguments and print a JSON answer.

use std::path::Path;

use gatewright_api::host::{Output, Script};
use gatewright_api::{Context, Diff, Failure, Fields, Outcome, Result, Status};
use gatewright_data::{Error, Map, Value, shell};
use serde_json::Value as Json;

use crate::playbook::python_module_refusal;
use crate::template::Scope;

/// `scope` has the variables of the host that the module runs on.
pub(super) async fn run(
    path: &Path,
    arguments: &Map,
    verbosity: u8,
    scope: &Scope,
    context: &Context,
) -> Result<Outcome> {
    let program = crate::files::read(path)?;
    if let Some(refusal) = python_module_refusal(path, &program) {
        return Err(refusal.into());
    }
    let mut arguments = arguments.clone();
    arguments.insert("_ansible_check_mode", context.is_check());
    arguments.insert("_ansible_diff", context.diff);
    arguments.insert("_ansible_verbosity", i64::from(verbosity));
    let wants_json = std::str::from_utf8(&program).map_or(true, |text| {
        text.contains("WANT_JSON") || text.contains('\0')
    });
    let line = if wants_json {
        Value::from(arguments).to_python_json()
    } else {
        as_pairs(&arguments)?
    };
    let input = [line.as_bytes(), b"\n", &program].concat();
    let script = Script::new(include_str!("library.sh")).args(interpreter(&program, scope)?);
    answer(&context.host.command(script.input(input)).await?)
}

/// The command that takes the place of `#!/usr/bin/NAME`: the host's `ansible_NAME_interpreter`.
/// It is empty if the program is to run as it is.
fn interpreter(program: &[u8], scope: &Scope) -> Result<Vec<String>, Error> {
    let first_line = program.split(|byte| *byte == b'\n').next();
    let shebang = first_line.and_then(|line| line.strip_prefix(b"#!"));
    let shebang = String::from_utf8_lossy(shebang.unwrap_or_default());
    let mut words = shebang.split_whitespace();
    let Some(name) = words.next().and_then(|path| path.rsplit('/').next()) else {
        return Ok(Vec::new());
    };
    let is_python = name.starts_with("python");
    let kind = if is_python { "python" } else { name };
    let chosen = scope.variable(&format!("ansible_{kind}_interpreter"))?;
    let chosen = chosen.filter(Value::is_truthy).map(|it| it.to_string());
    let mut command = match chosen.filter(|it| !it.starts_with("auto")) {
        Some(chosen) => shell::split(&chosen)?,
        // Ansible would discover a Python 3, and few hosts still have /usr/bin/python.
        None if name == "python" => vec!["python3".to_owned()],
        None => return Ok(Vec::new()),
    };
    command.extend(words.map(str::to_owned));
    Ok(command)
}

/// The oldest kind of module reads `key=value` words.
fn as_pairs(arguments: &Map) -> Result<String> {
    let pairs = arguments.iter().map(|(name, value)| {
        format!(
            "{}={}",
            shell::quote(&name.to_string()),
            shell::quote(&value.to_string())
        )
    });
    let line = pairs.collect::<Vec<_>>().join(" ");
    if line.contains('\n') {
        let failure = Failure::new(
            "a module without WANT_JSON cannot take an argument that has a line break",
        );
        return Err(failure
            .remedy("add a `# WANT_JSON` line to the module, and read its arguments as JSON"));
    }
    Ok(line)
}

fn answer(output: &Output) -> Result<Outcome> {
    let stdout = output.stdout_text();
    let start = if stdout.starts_with('{') {
        Some(0)
    } else {
        stdout.find("\n{")
    };
    let parsed = start.and_then(|start| {
        serde_json::Deserializer::from_str(stdout.get(start..)?)
            .into_iter::<Json>()
            .next()?
            .ok()
    });
    let Some(Json::Object(mut fields)) = parsed.map(without_private_keys) else {
        return Err(Failure::new("the module printed no JSON object")
            .remedy("see `module_stdout` and `module_stderr`")
            .with("module_stdout", stdout)
            .with("module_stderr", output.stderr_text())
            .with("rc", output.code));
    };
    let has_bad_code = fields
        .get("rc")
        .is_some_and(|code| code != 0 && code != "0");
    let mut flag = |name: &str| {
        fields
            .shift_remove(name)
            .map(|flag| Value::from(flag).is_truthy())
    };
    let has_failed = flag("failed").unwrap_or(has_bad_code);
    let status = match (flag("skipped"), flag("changed")) {
        (Some(true), _) => Status::Skipped,
        (_, Some(true)) => Status::Changed,
        _ => Status::Ok,
    };
    let warnings = fields
        .shift_remove("warnings")
        .map(Value::from)
        .unwrap_or_default();
    let warnings = crate::playbook::one_or_many(&warnings)
        .iter()
        .map(Value::to_string)
        .collect();
    let outcome = Outcome {
        status,
        diffs: diffs(&fields),
        warnings,
        fields,
        summary: None,
    };
    if !has_failed {
        return Ok(outcome);
    }
    let message = outcome
        .fields
        .get("msg")
        .map(|message| Value::from(message.clone()).to_string());
    Err(Failure::new(message.unwrap_or_else(|| "the module failed".to_owned())).after(outcome))
}

fn diffs(fields: &Fields) -> Vec<Diff> {
    let given = fields.get("diff").map(|diff| {
        diff.as_array()
            .map_or(std::slice::from_ref(diff), Vec::as_slice)
    });
    let text = |side: &Json| {
        side.as_str()
            .map_or_else(|| format!("{side:#}\n"), str::to_owned)
    };
    let diff = |diff: &Json| {
        let subject = diff["after_header"].as_str().unwrap_or_default().to_owned();
        match diff["prepared"].as_str() {
            Some(lines) => Diff::Lines {
                subject,
                lines: lines.lines().map(str::to_owned).collect(),
            },
            None => Diff::Text {
                subject,
                before: text(&diff["before"]),
                after: text(&diff["after"]),
            },
        }
    };
    given.unwrap_or_default().iter().map(diff).collect()
}

fn without_private_keys(json: Json) -> Json {
    match json {
        Json::Object(fields) => {
            let public = fields
                .into_iter()
                .filter(|(key, _)| !key.starts_with("_ansible_"));
            public
                .map(|(key, value)| (key, without_private_keys(value)))
                .collect()
        }
        Json::Array(items) => items.into_iter().map(without_private_keys).collect(),
        scalar => scalar,
    }
}
