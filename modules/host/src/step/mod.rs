//! Shell steps with a shared prelude, and their replies.

pub(crate) mod expand;
mod reply;
mod words;

use gatewright_api::host::{Output, Request, Role, Script};
use gatewright_api::{Context, Failure, Result};

pub(crate) use reply::Reply;
pub(crate) use words::Words;

/// A [`Script`] of the named files, after `prelude.sh` and `section.sh`.
macro_rules! step {
    ($($file:literal),+) => {
        gatewright_api::host::Script::new(concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/step/prelude.sh")),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/step/section.sh")),
            $(include_str!($file)),+
        ))
    };
}
pub(crate) use step;

/// A step that runs a system tool in the C locale. `NAME=VALUE` words may precede its name.
pub(crate) fn tool(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Script {
    step!("tool.sh").args(words)
}

/// Runs a step that only reads, and splits what it prints.
pub(crate) async fn read(script: Script, doing: &str, context: &Context) -> Result<Reply> {
    reply_of(context.host.script(script).await?, doing)
}

/// What [`read`] makes of a step's output.
pub(crate) fn reply_of(output: Output, doing: &str) -> Result<Reply> {
    let output = name_missing_tool(output)?.or_fail(doing)?;
    Ok(Reply::parse(output.stdout))
}

/// Runs a step that starts other people's programs, whatever its exit code.
pub(crate) async fn attempt(script: Script, context: &Context) -> Result<Output> {
    name_missing_tool(context.host.command(script).await?)
}

/// [`attempt`], where an exit code other than 0 is a failure with the program's output.
pub(crate) async fn perform(script: Script, doing: &str, context: &Context) -> Result<Output> {
    require_success(attempt(script, context).await?, doing)
}

/// [`perform`] and then [`read`], in one round trip.
pub(crate) async fn perform_and_read(
    change: Script,
    reading: Script,
    doing: &str,
    context: &Context,
) -> Result<Reply> {
    let requests = [(change, Role::Command), (reading, Role::Read)];
    let requests = requests.map(|(script, role)| Request { script, role });
    let mut responses = context.host.exchange(requests.into()).await.into_iter();
    let mut next = || {
        let output = responses
            .next()
            .transpose()?
            .and_then(|it| it.into_output());
        output.ok_or_else(|| Failure::new("the host did not run the step").during(doing))
    };
    require_success(name_missing_tool(next()?)?, doing)?;
    reply_of(next()?, doing)
}

fn require_success(output: Output, doing: &str) -> Result<Output> {
    if output.succeeded() {
        return Ok(output);
    }
    Err(refusal(&output, doing))
}

/// The failure of a program that ended with `output`.
pub(crate) fn refusal(output: &Output, doing: &str) -> Failure {
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    let said = [stderr.trim(), stdout.trim()]
        .into_iter()
        .find(|said| !said.is_empty());
    Failure::new(said.map_or_else(|| format!("exit code {}", output.code), str::to_owned))
        .during(doing)
        .with("rc", output.code)
        .with("stdout", stdout)
        .with("stderr", stderr)
}

fn name_missing_tool(output: Output) -> Result<Output> {
    let stderr = output.stderr_text();
    match stderr.trim_end().strip_prefix("missing tool: ") {
        Some(tool) if output.code == 127 => Err(Failure::new(format!("the host has no `{tool}`"))
            .remedy(format!("install {tool} there, or add its folder to PATH"))),
        _ => Ok(output),
    }
}

/// A switch as a step's argument: `yes` or nothing.
pub(crate) fn flag(on: bool) -> &'static str {
    if on { "yes" } else { "" }
}

/// What `date '+%s %N'` printed. Not every `date` knows `%N`.
pub(crate) fn moment(printed: &str) -> Option<jiff::Timestamp> {
    let mut words = printed.split(' ');
    let seconds = words.next()?.parse().ok()?;
    let nanoseconds = words.next().and_then(|word| word.parse().ok());
    jiff::Timestamp::new(seconds, nanoseconds.unwrap_or(0)).ok()
}

/// Refuses a name that a tool would read as an option, or as more than one name.
pub(crate) fn plain_name(name: &str, parameter: &str) -> Result<()> {
    if name.is_empty() || name.starts_with('-') || name.contains(char::is_control) {
        return Err(Failure::new(format!("{name:?} is not a usable name"))
            .remedy("give one that is not empty, has no line break and starts with no dash")
            .parameter(parameter));
    }
    Ok(())
}
