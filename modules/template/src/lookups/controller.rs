//! The controller's environment and commands.

use std::process::Stdio;
use std::time::Duration;

use gatewright_data::Value;
use tokio::io::AsyncReadExt;

use super::{Lookup, block_on, text_or_binary};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::term::Term;
use crate::{Scope, limits, methods};

pub(super) const LOOKUPS: Table<Lookup> = &[("env", env), ("pipe", pipe), ("lines", lines)];

const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

fn env(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let default = options.named("default").unwrap_or_else(|| "".into());
    let variable = |term: &Term| {
        let text = term.string()?;
        let name = text.split_whitespace().next().unwrap_or_default();
        match std::env::var_os(name) {
            Some(value) => Ok(Value::from_bytes(value.into_encoded_bytes()).into()),
            None if default.is_defined()? => Ok(default.clone()),
            None => Err(EvalError::undefined(format!(
                "the environment variable `{name}` is undefined"
            ))),
        }
    };
    terms.iter().map(variable).collect()
}

fn pipe(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let trimmed = |term: &Term| {
        let output = output(options.scope, &term.text()?)?;
        Ok(output
            .as_str()
            .map(str::trim_end)
            .map(Term::from)
            .unwrap_or(output))
    };
    terms.iter().map(trimmed).collect()
}

fn lines(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let mut all = Vec::new();
    for term in terms {
        let output = output(options.scope, &term.text()?)?.text()?;
        all.extend(
            methods::text::lines(&output, false)?
                .into_iter()
                .map(Term::from),
        );
    }
    Ok(all)
}

/// Runs a shell line in the playbook's folder. An error does not quote it: it may hold a secret.
fn output(scope: &Scope, line: &str) -> Result<Term> {
    let mut command = tokio::process::Command::new("/bin/sh");
    command
        .args(["-c", line])
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    if let Some(folder) = scope
        .variables
        .playbook_folder()
        .filter(|folder| folder.is_dir())
    {
        command.current_dir(folder);
    }
    let finished = block_on(COMMAND_TIMEOUT, async {
        let mut child = command.kill_on_drop(true).spawn()?;
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            let most = limits::MAX_TEXT_BYTES as u64 + 1;
            stdout.take(most).read_to_end(&mut output).await?;
        }
        std::io::Result::Ok((child.wait().await?, output))
    })?;
    let (status, output) =
        finished.map_err(|error| EvalError::new(format!("the command did not run: {error}")))?;
    let output = text_or_binary(output, "the command's output".as_ref())?;
    if !status.success() {
        return Err(EvalError::new(format!("the command ended with {status}"))
            .remedy("see what it printed, or pass `errors='ignore'`"));
    }
    Ok(output.into())
}
