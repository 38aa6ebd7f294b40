//! apt. dpkg's list settles most tasks; for the rest, apt-get's simulation is the plan.

mod args;
mod cache;
mod key;
mod repository;
mod request;
mod version;

use gatewright_api::host::{Output, Script};
use gatewright_api::{
    About, Applied, Context, Diff, Failure, Module, Outcome, Resource, Result, Status, reconcile,
};

use self::args::{Args, Goal, Upgrade};
pub(super) use self::key::AptKey;
pub(super) use self::repository::AptRepository;
use self::request::Known;
use crate::network::{Scratch, fetch_file};
use crate::step::expand::expand;
use crate::step::{Words, attempt, perform, read, refusal, step};

pub(super) struct Apt;

impl Module for Apt {
    type Args = Args;

    const ABOUT: About = About {
        name: "apt",
        summary: "Manage packages with apt",
        examples: "\
- name: Install Consul
  apt:
    name: consul=1.20.*
    cache_valid_time: 3600
",
        returns: &[
            ("cache_updated", "Whether the lists of packages changed."),
            ("cache_update_time", "When they did, in seconds since 1970."),
            ("stdout", "What apt-get printed, if it had work to do."),
            ("stderr", "Its errors."),
            ("msg", "With `upgrade`, the same as `stdout`."),
        ],
        ..About::BUILTIN
    };

    async fn run(mut args: Args, context: &Context) -> Result<Outcome> {
        let jobs = [
            !args.requests()?.is_empty(),
            args.deb.is_some(),
            args.upgrade != Upgrade::No,
        ];
        let jobs = jobs.into_iter().filter(|is_asked| *is_asked).count();
        if jobs > 1 {
            let message = "`name`, `deb` and `upgrade` are mutually exclusive";
            return Err(Failure::new(message).remedy("give each a task of its own"));
        }
        if args.deb.is_some() && args.state != Goal::Present {
            return Err(Failure::new("`deb` only supports `state: present`").parameter("state"));
        }
        let cleaned = clean(&args, context).await?;
        let (refreshed, fetched) = refresh(&args, context).await?;
        let mut outcome = match args.deb.take() {
            Some(deb) => install_file(&mut args, &deb, context).await?,
            None => reconcile(&args, context).await?,
        };
        keep(&args, context).await?;
        // Fresh lists count as a change only when the task asks for nothing else.
        if jobs == 0 && (cleaned || refreshed && !args.autoremove) {
            outcome.status = Status::Changed;
        }
        Ok(outcome
            .with("cache_updated", refreshed)
            .with("cache_update_time", fetched))
    }
}

/// Whether dpkg's status says that the package's files are on the disk.
pub(super) fn is_unpacked(status: &str) -> bool {
    !status.ends_with("not-installed") && !status.ends_with("config-files")
}

async fn clean(args: &Args, context: &Context) -> Result<bool> {
    let verb = match (args.clean, args.autoclean) {
        (true, _) => "clean",
        (_, true) => "autoclean",
        _ => return Ok(false),
    };
    let words = Words::of(["", verb]).when(context.is_check(), "--simulate");
    let script = step!("apt_get.sh").args(words);
    let output = perform(script, "cleaning apt's downloads", context).await?;
    Ok(args.clean || output.stdout_text().contains("Del "))
}

/// Fetches the lists if the task asks for it. Gives whether they changed, and their time.
async fn refresh(args: &Args, context: &Context) -> Result<(bool, u64)> {
    let before = cache::age(context).await?;
    let is_asked = args.update_cache == Some(true) || args.cache_valid_time > 0;
    if !is_asked || before.seconds < args.cache_valid_time {
        return Ok((false, before.fetched));
    }
    if context.is_check() {
        return Ok((true, before.fetched));
    }
    cache::update(&args.retries, context).await?;
    let after = cache::age(context).await?;
    Ok((after.fetched != before.fetched, after.fetched))
}

/// Marks the named packages as wanted for their own sake, lest a later `autoremove` take them.
/// As in Ansible, this is not reported as a change.
async fn keep(args: &Args, context: &Context) -> Result<()> {
    let names = Words::of(args.requests()?.iter().map(|request| request.name));
    if matches!(args.state, Goal::Present | Goal::Latest)
        && !names.is_empty()
        && !context.is_check()
    {
        perform(step!("keep.sh").args(names), "apt-mark", context).await?;
    }
    Ok(())
}

async fn install_file(args: &mut Args, deb: &str, context: &Context) -> Result<Outcome> {
    if !deb.contains("://") {
        let path = expand(deb, context).await?;
        // apt-get takes a word for a file only if it has a slash.
        let here = if path.starts_with('/') { "" } else { "./" };
        args.deb = Some(format!("{here}{path}"));
        return reconcile(args, context).await;
    }
    let download = Scratch::new("", "package.deb", context).await?;
    args.deb = Some(download.path.clone());
    let result = match fetch_file(deb, true, &download, context).await {
        Ok(()) => reconcile(args, context).await,
        Err(failure) => Err(failure),
    };
    download.discard(context).await;
    result
}

#[derive(Clone, Default)]
pub(in crate::system) struct State {
    /// The call that has work to do.
    pending: Option<Words>,
    /// The `Inst` and `Remv` lines of its simulation.
    changes: Vec<String>,
    /// The last thing that apt-get printed.
    output: Option<Output>,
}

impl Args {
    fn apt_get(&self, command: Words, is_rehearsal: bool) -> Script {
        let policy = self.policy_rc_d.filter(|_| !is_rehearsal);
        // Even a simulation would write the planner's log.
        let rehearsal = ["--simulate", "-oDir::Log::Planner="];
        let options = self
            .options()
            .all(rehearsal.iter().filter(|_| is_rehearsal));
        step!("apt_get.sh")
            .arg(policy.map(|code| code.to_string()).unwrap_or_default())
            .args(options.all(command))
    }

    async fn rehearse(&self, command: Words, context: &Context) -> Result<State> {
        let output = attempt(self.apt_get(command.clone(), true), context).await?;
        if !output.succeeded() {
            return Err(explain(&output));
        }
        let printed = output.stdout_text();
        let lines = printed.lines().filter(|line| {
            matches!(
                line.split(' ').next(),
                Some("Inst" | "Remv" | "Purg" | "Conf")
            )
        });
        let changes: Vec<_> = lines.map(str::to_owned).collect();
        self.refuse_old_versions(&changes, &printed)?;
        Ok(State {
            pending: (!changes.is_empty()).then_some(command),
            changes,
            output: Some(output),
        })
    }

    /// apt-get is given a bare name for `name>=version`, and may have only an older one.
    fn refuse_old_versions(&self, changes: &[String], printed: &str) -> Result<()> {
        for request in self.requests()? {
            let name = request.name;
            let installed = changes.iter().find_map(|line| {
                let (_, rest) = line
                    .strip_prefix(&format!("Inst {name} "))?
                    .split_once('(')?;
                rest.split(' ').next()
            });
            let newest = format!("{name} is already the newest version (");
            let kept = printed.lines().find_map(|line| line.strip_prefix(&newest));
            let offered = installed.or(kept.map(|rest| rest.trim_end_matches([')', '.'])));
            if let Some(offered) = offered.filter(|offered| !request.accepts(offered)) {
                let message = format!("no available version of {name} fits; apt offers {offered}");
                return Err(Failure::new(message).parameter("name"));
            }
        }
        Ok(())
    }
}

fn explain(output: &Output) -> Failure {
    let stderr = output.stderr_text();
    let unknown = (stderr.lines()).find_map(|it| it.strip_prefix("E: Unable to locate package "));
    match unknown {
        Some(name) => Failure::new(format!("No package matching '{name}' is available"))
            .remedy("check its name, or set `update_cache: true`"),
        None => refusal(output, "apt-get cannot do it"),
    }
}

impl Resource for Args {
    type State = State;
    type Step = Words;

    async fn observe(&self, context: &Context) -> Result<State> {
        let reply = read(step!("observe.sh"), "listing the packages", context).await?;
        let lines = reply.text("packages").lines();
        let known: Vec<_> = lines.filter_map(Known::parse).collect();
        match self.command(&known)? {
            Some(command) => self.rehearse(command, context).await,
            None => Ok(State::default()),
        }
    }

    fn plan(&self, state: &State) -> Result<Vec<Words>> {
        Ok(Vec::from_iter(state.pending.clone()))
    }

    async fn apply(&self, step: &Words, state: State, context: &Context) -> Result<Applied<State>> {
        let output = perform(self.apt_get(step.clone(), false), "apt-get", context).await?;
        Ok(Applied::Done(State {
            output: Some(output),
            ..state
        }))
    }

    fn describe(&self, before: &State, _: &[Words], after: &State) -> Outcome {
        let mut outcome = Outcome::ok();
        if let Some(output) = &after.output {
            outcome = outcome
                .with("stdout", output.stdout_text())
                .with("stderr", output.stderr_text());
            if self.upgrade != Upgrade::No {
                outcome = outcome.with("msg", output.stdout_text());
            }
        }
        let signed = |line: &String| match line.split_once(' ')? {
            ("Inst", package) => Some(format!("+{package}")),
            ("Conf", _) => None,
            (_, package) => Some(format!("-{package}")),
        };
        let lines: Vec<_> = before.changes.iter().filter_map(signed).collect();
        if !lines.is_empty() {
            let subject = "packages".into();
            outcome = outcome.diff(Diff::Lines { subject, lines });
        }
        outcome
    }
}
