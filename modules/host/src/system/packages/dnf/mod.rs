//! dnf and yum. What a command would do is learnt by running it and answering no.

mod args;
mod repository;

use std::collections::BTreeSet;

use gatewright_api::{
    About, Applied, Context, Diff, Failure, Module, Outcome, Resource, Result, reconcile,
};

use self::args::{Args, Goal};
pub(super) use self::repository::YumRepository;
use crate::step::{Words, attempt, perform, read, refusal, step};

pub(super) struct Dnf;

impl Module for Dnf {
    type Args = Args;

    const ABOUT: About = About {
        name: "dnf",
        aliases: &["yum", "ansible.builtin.yum", "dnf5", "ansible.builtin.dnf5"],
        summary: "Manage packages with dnf or yum",
        examples: "\
- name: Install Consul from HashiCorp's repository
  dnf:
    name: consul
    enablerepo: hashicorp
",
        returns: &[
            ("results", "A line for each package installed or removed."),
            ("msg", "`Nothing to do`, if so."),
            ("rc", "0."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        if args.update_cache && !context.is_check() {
            let script = step!("dnf.sh").args(args.program().all(["-y", "clean", "expire-cache"]));
            perform(script, "expiring dnf's cache", context).await?;
        }
        reconcile(&args, context).await
    }
}

#[derive(Clone)]
pub(in crate::system) struct State {
    installed: BTreeSet<String>,
    /// The commands that have work to do, each with the table that it would print.
    pending: Vec<(Words, String)>,
}

impl Args {
    /// The commands that may have work to do, given which of the names are installed.
    fn commands(&self, names: &[&str], installed: &[&str]) -> Vec<Words> {
        let those = |wanted: &dyn Fn(&str) -> bool| -> Vec<_> {
            names.iter().copied().filter(|name| wanted(name)).collect()
        };
        // rpm knows nothing of these, so only dnf can tell whether they are installed.
        let is_opaque = |name: &str| name.contains(['@', '*', '?', '[']);
        let missing = those(&|name| !installed.contains(&name) && name != "*");
        let present = those(&|name| installed.contains(&name) || is_opaque(name));
        let on = |words: Words, names: &[&str]| (!names.is_empty()).then(|| words.all(names));
        let upgrade = (self.fetching("upgrade"))
            .when(self.security, "--security")
            .when(self.bugfix, "--bugfix");
        let commands = match self.state.unwrap_or(if self.autoremove {
            Goal::Absent
        } else {
            Goal::Present
        }) {
            Goal::Present | Goal::Installed => [on(self.fetching("install"), &missing), None],
            Goal::Latest if names == ["*"] => [Some(upgrade), None],
            Goal::Latest if self.update_only => {
                let files = those(&is_file);
                [on(upgrade, &[present, files].concat()), None]
            }
            Goal::Latest => [
                on(self.fetching("install"), &missing),
                on(upgrade, &those(&|name| installed.contains(&name))),
            ],
            Goal::Absent | Goal::Removed => {
                let tidy = format!("--setopt=clean_requirements_on_remove={}", self.autoremove);
                let autoremove = self.autoremove.then(|| Words::of(["autoremove"]));
                [on(Words::of([&tidy, "remove"]), &present), autoremove]
            }
        };
        commands.into_iter().flatten().collect()
    }

    /// The table of what a command would do; `None` if it would do nothing.
    async fn rehearse(&self, command: &Words, context: &Context) -> Result<Option<String>> {
        let words = self.program().word("--assumeno").all(command.clone());
        let output = attempt(step!("dnf.sh").args(words), context).await?;
        let printed = output.stdout_text();
        let Some((_, summary)) = printed.split_once("Transaction Summary") else {
            return if output.succeeded() {
                Ok(None)
            } else {
                Err(refusal(&output, "resolving the packages"))
            };
        };
        // A group that is whole gets a summary too, which counts no package.
        let is_work =
            |line: &str| line.to_lowercase().contains(" package") && !line.contains("Skip");
        Ok(summary.lines().any(is_work).then_some(printed))
    }

    /// The commands that have work to do, each with dnf's table of it.
    async fn pending(
        &self,
        names: &[&str],
        installed: &[&str],
        context: &Context,
    ) -> Result<Vec<(Words, String)>> {
        let mut pending = Vec::new();
        for command in self.commands(names, installed) {
            let table = self.rehearse(&command, context).await?;
            pending.extend(table.map(|table| (command, table)));
        }
        Ok(pending)
    }

    fn goes_back(&self, pending: &[(Words, String)]) -> bool {
        let mut lines = pending.iter().flat_map(|(_, table)| table.lines());
        !self.allow_downgrade && lines.any(|line| line.starts_with("Downgrading:"))
    }
}

fn is_file(name: &str) -> bool {
    name.ends_with(".rpm") || name.contains("://")
}

async fn query(args: &Args, names: &[&str], context: &Context) -> Result<crate::step::Reply> {
    let script = step!("rpm.sh").arg(&args.installroot).args(names);
    read(script, "listing the packages", context).await
}

impl Resource for Args {
    type State = State;
    type Step = Words;

    async fn observe(&self, context: &Context) -> Result<State> {
        let names = super::names(&self.name)?;
        let reply = query(self, &names, context).await?;
        let installed: Vec<_> = reply.text("installed").lines().collect();
        let mut pending = self.pending(&names, &installed, context).await?;
        // Asking for a version by name means "at least", unless the task allows going back.
        if self.goes_back(&pending) {
            let mut unmet = Vec::new();
            for name in names {
                let alone = self.pending(&[name], &installed, context).await?;
                unmet.extend((!self.goes_back(&alone)).then_some(name));
            }
            pending = self.pending(&unmet, &installed, context).await?;
        }
        if self.goes_back(&pending) {
            return Err(Failure::new("a newer version of a package is installed")
                .remedy("set `allow_downgrade: true`, or ask for the installed version"));
        }
        Ok(State {
            installed: reply.text("all").lines().map(str::to_owned).collect(),
            pending,
        })
    }

    fn plan(&self, state: &State) -> Result<Vec<Words>> {
        Ok(state.pending.iter().map(|it| it.0.clone()).collect())
    }

    async fn apply(&self, step: &Words, state: State, context: &Context) -> Result<Applied<State>> {
        let script = step!("dnf.sh").args(self.program().word("-y").all(step.clone()));
        perform(script, "changing the packages", context).await?;
        let reply = query(self, &[], context).await?;
        let installed = reply.text("all").lines().map(str::to_owned).collect();
        Ok(Applied::Done(State { installed, ..state }))
    }

    fn describe(&self, before: &State, steps: &[Words], after: &State) -> Outcome {
        let added = after.installed.difference(&before.installed);
        let removed = before.installed.difference(&after.installed);
        let results: Vec<_> = (added.map(|package| format!("Installed: {package}")))
            .chain(removed.map(|package| format!("Removed: {package}")))
            .collect();
        let outcome = Outcome::ok().with("rc", 0).with("results", results).with(
            "msg",
            if steps.is_empty() {
                "Nothing to do"
            } else {
                ""
            },
        );
        before.pending.iter().fold(outcome, |outcome, (_, table)| {
            let lines = table.lines().take_while(|line| !line.contains("Summary"));
            outcome.diff(Diff::Lines {
                subject: "packages".into(),
                lines: lines.map(str::to_owned).collect(),
            })
        })
    }
}
