//! Modules in `library/`: programs that get a file of arguments and print a JSON answer.

use std::path::Path;

use gatewright_api::host::Script;
use gatewright_api::{Context, Failure, Outcome, Result, printed_result};
use gatewright_data::{Error, Map, Value, shell};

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
    if String::from_utf8_lossy(&program).contains("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>") {
        let message = format!(
            "{} wants its arguments written into its text, which is not supported",
            path.display()
        );
        return Err(Failure::new(message).remedy("make it a WANT_JSON program"));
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
    printed_result(&context.host.command(script.input(input)).await?, true).result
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
