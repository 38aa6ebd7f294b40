//! The resource of `pip`: a Python's packages, and the virtual environment that holds them.

use gatewright_api::host::Output;
use gatewright_api::{Applied, Context, Outcome, Resource, Result};

use super::requirement::{self, Installed};
use super::{Args, Goal};
use crate::step::{Words, perform};
use crate::system::compared;

pub(super) struct Packages<'a> {
    pub args: &'a Args,
    pub names: &'a [String],
    pub command: &'a Words,
}

#[derive(Clone, Default)]
pub(super) struct PythonState {
    /// `None` while the virtual environment is missing.
    installed: Option<Installed>,
    /// What was installed before pip ran, if it has.
    replaced: Option<Installed>,
    output: Output,
    has_changed: bool,
}

pub(super) enum PipAction {
    MakeEnvironment,
    RunPip,
}

impl Packages<'_> {
    fn is_satisfied(&self, installed: &Installed) -> bool {
        let needs_nothing = |name: &String| match self.args.state {
            Goal::Present => requirement::is_met(name, installed) == Some(true),
            // pip removes a package whatever version is named.
            Goal::Absent => requirement::is_met(requirement::name(name), installed) == Some(false),
            Goal::Latest | Goal::ForceReinstall => false,
        };
        self.args.requirements.is_none() && self.names.iter().all(needs_nothing)
    }

    /// `extra_args` may hold `--upgrade` or `--target`, which only pip can weigh.
    fn needs_pip(&self, installed: &Installed) -> bool {
        !self.is_satisfied(installed) || self.args.extra_args.is_some()
    }
}

impl Resource for Packages<'_> {
    type State = PythonState;
    type Step = PipAction;

    async fn observe(&self, context: &Context) -> Result<PythonState> {
        let mut state = PythonState::default();
        if !self.args.is_missing_environment(context).await? {
            state.installed = Some(self.args.installed(context).await?);
        }
        Ok(state)
    }

    fn plan(&self, state: &PythonState) -> Result<Vec<PipAction>> {
        Ok(match &state.installed {
            None => vec![PipAction::MakeEnvironment, PipAction::RunPip],
            Some(installed) if self.needs_pip(installed) => vec![PipAction::RunPip],
            Some(_) => Vec::new(),
        })
    }

    async fn apply(
        &self,
        action: &PipAction,
        mut state: PythonState,
        context: &Context,
    ) -> Result<Applied<PythonState>> {
        let args = self.args;
        match action {
            PipAction::MakeEnvironment => {
                let script = args.script(args.make_environment()?, context);
                perform(script, "making the virtual environment", context).await?;
                let installed = args.installed(context).await;
                state.installed = Some(installed.map_err(|it| it.after(Outcome::changed()))?);
                state.has_changed = true;
            }
            // A new environment may have come with all that is wanted.
            PipAction::RunPip if state.installed.iter().any(|it| !self.needs_pip(it)) => {}
            PipAction::RunPip => {
                let script = args.script(self.command.clone(), context);
                state.output = perform(script, "pip", context).await?;
                state.replaced = state.installed.replace(args.installed(context).await?);
                state.has_changed |= state.replaced != state.installed
                    || state
                        .output
                        .stdout_text()
                        .contains("Successfully installed");
            }
        }
        Ok(Applied::Done(state))
    }

    fn pretend(&self, _: &PipAction, mut state: PythonState) -> PythonState {
        state.has_changed = !state.installed.iter().any(|it| self.is_satisfied(it));
        state
    }

    fn has_changed(&self, _: &[PipAction], after: &PythonState) -> bool {
        after.has_changed
    }

    fn describe(&self, _: &PythonState, _: &[PipAction], after: &PythonState) -> Outcome {
        let Some(installed) = &after.installed else {
            return Outcome::ok();
        };
        let listed = |installed: &Installed| {
            let lines = installed.iter().map(|(name, it)| format!("{name}=={it}\n"));
            lines.collect()
        };
        let before = after.replaced.as_ref().unwrap_or(installed);
        compared("Python packages", listed(before), listed(installed))
            .with("stdout", after.output.stdout_text())
            .with("stderr", after.output.stderr_text())
    }
}
