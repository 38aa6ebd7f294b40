use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Status};
use gatewright_data::Value;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Presence, compared, converge_text};
use crate::files::disk::{self, shown};
use crate::step::{Words, attempt, plain_name, read, refusal, step, tool};

pub(super) struct Sysctl;

/// Sets a kernel parameter in a file of them, and has the kernel take it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The parameter, such as `vm.swappiness`.
    #[schemars(extend("x-aliases" = ["key"]))]
    name: String,
    /// Its value. True and false become 1 and 0.
    #[schemars(extend("x-aliases" = ["val"]))]
    value: Option<String>,
    /// Whether the file should have it.
    #[serde(default)]
    state: Presence,
    /// The file.
    #[schemars(extend("default" = "/etc/sysctl.conf"))]
    sysctl_file: String,
    /// Load the whole file when it changed, or when the kernel has another value.
    #[schemars(extend("default" = true))]
    reload: bool,
    /// Set the one value in the kernel too.
    #[serde(default)]
    sysctl_set: bool,
    /// Do not fail on parameters that the kernel lacks.
    #[serde(default)]
    ignoreerrors: bool,
}

impl Module for Sysctl {
    type Args = Args;

    const ABOUT: About = About {
        name: "sysctl",
        collection: "ansible.posix",
        summary: "Manage a kernel parameter",
        examples: "\
- name: Keep the agent out of swap
  sysctl:
    name: vm.swappiness
    value: 1
    sysctl_file: /etc/sysctl.d/60-consul.conf
",
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let name = args.name.trim();
        plain_name(name, "name")?;
        let wanted = args.wanted()?;
        let path = disk::expand(&args.sysctl_file, context).await?;
        let mut live = None;
        if let Some(wanted) = wanted.as_ref().filter(|_| args.reload || args.sysctl_set) {
            let reply = read(step!("sysctl.sh").arg(name), "asking the kernel", context).await?;
            live = Some(reply.text("value").to_owned()).filter(|live| !is_same(live, wanted));
        }
        // The kernel goes first, so that a value which it refuses never reaches the file.
        let sets = live.is_some() && args.sysctl_set && !context.is_check();
        if let Some(wanted) = wanted.as_ref().filter(|_| sets) {
            args.sysctl("-w", &format!("{name}={wanted}"), context)
                .await?;
        }
        let edit = |text: Option<&str>| with_setting(text, name, wanted.as_deref());
        let mut outcome = converge_text(&path, false, edit, context).await?;
        if let Some((live, wanted)) = live.zip(wanted) {
            outcome.status = Status::Changed;
            (outcome.diffs).extend(compared(name, live + "\n", wanted + "\n").diffs);
        }
        if outcome.is_changed() && args.reload && !context.is_check() {
            let reloaded = args.sysctl("-p", &shown(&path), context).await;
            reloaded.map_err(|failure| failure.after(outcome.clone()))?;
        }
        Ok(outcome)
    }
}

impl Args {
    /// `None` for a parameter that should be absent.
    fn wanted(&self) -> Result<Option<String>> {
        let value = self.value.as_deref().unwrap_or_default().trim();
        if self.name.contains('=') || value.contains(['\n', '\r']) {
            return Err(Failure::new(
                "`name` cannot hold `=`, nor `value` a line break",
            ));
        }
        match (self.state, Value::from(value).to_switch()) {
            (Presence::Absent, _) => Ok(None),
            _ if value.is_empty() => Err(Failure::new("`state: present` needs a `value`")),
            (_, Some(switch)) => Ok(Some(u8::from(switch).to_string())),
            (_, None) => Ok(Some(value.to_owned())),
        }
    }

    async fn sysctl(&self, option: &str, operand: &str, context: &Context) -> Result<()> {
        let words = Words::of(["sysctl"]).when(self.ignoreerrors, "-e");
        let output = attempt(tool(words.all([option, operand])), context).await?;
        // Some versions report a refused value and still exit with 0.
        let was_refused = output.stderr_text().contains("setting key");
        if !output.succeeded() || was_refused && !self.ignoreerrors {
            return Err(refusal(&output, &format!("sysctl {option} {operand}")));
        }
        Ok(())
    }
}

fn is_same(left: &str, right: &str) -> bool {
    left.split_whitespace().eq(right.split_whitespace())
}

/// The file with `name` set once, or not at all. Other lines stay as they are.
fn with_setting(text: Option<&str>, name: &str, wanted: Option<&str>) -> Option<String> {
    fn value_in<'a>(line: &'a str, name: &str) -> Option<&'a str> {
        let (key, value) = line.split_once('=')?;
        (key.trim() == name).then(|| value.trim())
    }
    let lines = || text.unwrap_or_default().split_inclusive('\n');
    if lines().rev().find_map(|line| value_in(line, name)) == wanted {
        return text.map(str::to_owned);
    }
    let mut setting = wanted.map(|value| format!("{name}={value}\n"));
    let mut edited = String::new();
    for line in lines() {
        match value_in(line, name) {
            Some(_) => edited.extend(setting.take()),
            None => edited.push_str(line),
        }
    }
    Some(setting.into_iter().fold(edited, super::with_line))
}
