//! Shell steps with a shared prelude, and their replies.

pub(crate) mod expand;
mod words;

use gatewright_api::host::{Output, Script};
use gatewright_api::{Context, Failure, Result};

pub(crate) use words::Words;

/// A [`Script`] of the named files, after `prelude.sh` and `finally.sh`.
macro_rules! step {
    ($($file:literal),+) => {
        gatewright_api::host::Script::new(concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/step/prelude.sh")),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/step/finally.sh")),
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
    let output = name_missing_tool(context.host.script(script).await?)?;
    Ok(Reply::parse(&output.or_fail(doing)?.stdout))
}

/// Runs a step that starts other people's programs, whatever its exit code.
pub(crate) async fn attempt(script: Script, context: &Context) -> Result<Output> {
    name_missing_tool(context.host.command(script).await?)
}

/// [`attempt`], where an exit code other than 0 is a failure with the program's output.
pub(crate) async fn perform(script: Script, doing: &str, context: &Context) -> Result<Output> {
    let output = attempt(script, context).await?;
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

/// The parts that a step printed with `section`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reply(Vec<(String, String)>);

impl Reply {
    pub(crate) fn parse(stdout: &[u8]) -> Self {
        let text = String::from_utf8_lossy(stdout);
        let mut pieces = text.split('\0').skip(1).map(str::to_owned);
        Self(std::iter::from_fn(|| Some((pieces.next()?, pieces.next()?))).collect())
    }

    pub(crate) fn sections(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (&**name, &**text))
    }

    pub(crate) fn get(&self, wanted: &str) -> Option<&str> {
        self.sections()
            .find_map(|(name, text)| (name == wanted).then_some(text))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// A part without the space around it; empty if it was not printed.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default().trim()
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
