use std::path::Path;

use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Resource, Result, reconcile,
};
use gatewright_data::Value;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Presence, compared, edit_text};
use crate::files::disk::{self, Attributes, Safeguards, TextFile, shown};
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
        let file = TextFile {
            path: &path,
            attributes: &Attributes::default(),
            safeguards: &Safeguards::default(),
            follow: true,
        };
        let edit = edit_text(|text| with_setting(text, name, wanted.as_deref()));
        let setting = Setting {
            args: &args,
            name,
            value: wanted.as_deref(),
            path: &path,
            file: file.editing(context, edit).await?,
        };
        reconcile(&setting, context).await
    }
}

/// A parameter in the kernel and in a file. `File` is the resource that edits the file.
struct Setting<'a, File> {
    args: &'a Args,
    name: &'a str,
    value: Option<&'a str>,
    path: &'a Path,
    file: File,
}

#[derive(Clone)]
struct SettingState<FileState> {
    /// The kernel's value, if it should have another.
    wrong_value: Option<String>,
    file: FileState,
}

enum SettingChange<Edit> {
    Set,
    Edit(Edit),
    Reload,
}

impl<File: Resource<Step: Clone>> Resource for Setting<'_, File> {
    type State = SettingState<File::State>;
    type Step = SettingChange<File::Step>;

    async fn observe(&self, context: &Context) -> Result<Self::State> {
        let mut wrong_value = None;
        if let Some(wanted) = self
            .value
            .filter(|_| self.args.reload || self.args.sysctl_set)
        {
            let script = step!("sysctl.sh").arg(self.name);
            let reply = read(script, "asking the kernel", context).await?;
            wrong_value = Some(reply.text("value").to_owned()).filter(|it| !is_same(it, wanted));
        }
        let file = self.file.observe(context).await?;
        Ok(SettingState { wrong_value, file })
    }

    fn plan(&self, state: &Self::State) -> Result<Vec<Self::Step>> {
        let mut steps = Vec::new();
        // The kernel goes first, so that a value which it refuses never reaches the file.
        if state.wrong_value.is_some() && self.args.sysctl_set {
            steps.push(SettingChange::Set);
        }
        let edits = self.file.plan(&state.file)?;
        let needs_reload = state.wrong_value.is_some() || !edits.is_empty();
        steps.extend(edits.into_iter().map(SettingChange::Edit));
        if needs_reload && self.args.reload {
            steps.push(SettingChange::Reload);
        }
        Ok(steps)
    }

    async fn apply(
        &self,
        step: &Self::Step,
        state: Self::State,
        context: &Context,
    ) -> Result<Applied<Self::State>> {
        match step {
            SettingChange::Set => {
                let assignment = format!("{}={}", self.name, self.value.unwrap_or_default());
                self.args.sysctl("-w", &assignment, context).await?;
            }
            SettingChange::Edit(edit) => {
                let applied = self.file.apply(edit, state.file, context).await?;
                return Ok(applied.map(|file| SettingState { file, ..state }));
            }
            SettingChange::Reload => {
                // The file's other parameters may have been set before the one that failed.
                let reloaded = self.args.sysctl("-p", &shown(self.path), context).await;
                reloaded.map_err(|failure| failure.after(Outcome::changed()))?;
            }
        }
        Ok(Applied::Done(state))
    }

    fn pretend(&self, step: &Self::Step, state: Self::State) -> Self::State {
        let SettingChange::Edit(edit) = step else {
            return state;
        };
        let file = self.file.pretend(edit, state.file);
        SettingState { file, ..state }
    }

    fn describe(&self, before: &Self::State, steps: &[Self::Step], after: &Self::State) -> Outcome {
        let edits = steps.iter().filter_map(|step| match step {
            SettingChange::Edit(edit) => Some(edit.clone()),
            SettingChange::Set | SettingChange::Reload => None,
        });
        let edits: Vec<_> = edits.collect();
        let mut outcome = self.file.describe(&before.file, &edits, &after.file);
        if let Some((old, new)) = before.wrong_value.as_deref().zip(self.value) {
            let kernel = compared(self.name, format!("{old}\n"), format!("{new}\n"));
            outcome.diffs.extend(kernel.diffs);
        }
        outcome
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
