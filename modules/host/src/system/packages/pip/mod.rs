//! pip has no dry run that every version knows, so a real run asks it and compares the lists.

mod packages;
mod requirement;

use gatewright_api::host::Script;
use gatewright_api::{About, Context, Failure, Module, Outcome, Result, reconcile};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::packages::Packages;
use self::requirement::Installed;
use crate::step::expand::expand;
use crate::step::{Words, flag, perform, step};
use crate::system::setup;

pub(super) struct Pip;

/// Installs or removes Python packages, perhaps in a virtual environment that it makes.
///
/// Check mode reports a change wherever only pip could tell: for `latest`, `requirements`,
/// URLs and extras.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The packages, each with any bounds on its version, or their paths or URLs.
    name: Option<Vec<String>>,
    /// The version of the one package in `name`.
    version: Option<String>,
    /// A requirements file on the host, in place of `name`.
    requirements: Option<String>,
    /// `forcereinstall` installs again what is there.
    #[schemars(extend("default" = "present"))]
    state: Goal,
    /// The virtual environment to use. It is made if it is missing.
    virtualenv: Option<String>,
    /// The command that makes it, such as `python3 -m venv`.
    #[schemars(extend("default" = "virtualenv"))]
    virtualenv_command: String,
    /// The Python that `virtualenv` gives a new environment.
    virtualenv_python: Option<String>,
    /// Let a new environment see the system's packages.
    #[serde(default)]
    virtualenv_site_packages: bool,
    /// The pip to run, in place of that of `ansible_python_interpreter` or `pip3`.
    executable: Option<String>,
    /// More arguments for pip.
    extra_args: Option<String>,
    /// Install in editable mode.
    #[serde(default)]
    editable: bool,
    /// Allow changes to a Python that the system's package manager owns.
    #[serde(default)]
    break_system_packages: bool,
    /// The folder to run in.
    chdir: Option<String>,
    /// The umask to run with, in octal.
    umask: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Goal {
    Present,
    Absent,
    Latest,
    ForceReinstall,
}

impl Module for Pip {
    type Args = Args;

    const ABOUT: About = About {
        name: "pip",
        summary: "Manage Python packages",
        examples: "\
- name: Install netaddr in an environment of its own
  pip:
    name: netaddr>=1.0
    virtualenv: /opt/tools
    virtualenv_command: python3 -m venv
",
        returns: &[
            ("cmd", "pip's command line."),
            ("stdout", "What pip printed, if it had to be run."),
            ("name", "The value of `name`."),
            ("version", "The value of `version`."),
            ("requirements", "The value of `requirements`."),
            ("virtualenv", "The value of `virtualenv`."),
        ],
        ..About::BUILTIN
    };

    async fn run(mut args: Args, context: &Context) -> Result<Outcome> {
        let names = args.names()?;
        let paths = [
            &mut args.virtualenv,
            &mut args.executable,
            &mut args.chdir,
            &mut args.requirements,
        ];
        for path in paths.into_iter().flatten() {
            *path = expand(path, context).await?;
        }
        if names.is_empty() && args.requirements.is_none() {
            return Ok(Outcome::ok().warn("no valid name or requirements file found"));
        }
        let command = args.command(&names)?;
        let packages = Packages {
            args: &args,
            names: &names,
            command: &command,
        };
        let outcome = reconcile(&packages, context).await?;
        let outcome = outcome.with("cmd", Vec::from_iter(command));
        Ok(outcome.with_all(json!({
            "name": args.name, "version": args.version, "state": args.state,
            "requirements": args.requirements, "virtualenv": args.virtualenv,
        })))
    }
}

impl Args {
    fn names(&self) -> Result<Vec<String>> {
        let mut names = requirement::rejoin(self.name.as_deref().unwrap_or_default());
        let fault = match (&self.version, &mut names[..]) {
            _ if self.name.is_some() == self.requirements.is_some() => {
                "give one of `name` and `requirements`"
            }
            _ if self.executable.is_some() && self.virtualenv.is_some() => {
                "`executable` and `virtualenv` are mutually exclusive"
            }
            // An empty folder's `bin/pip` would be the system's own.
            _ if self.virtualenv.as_deref() == Some("") => "`virtualenv` is empty",
            (None, _) => return Ok(names),
            _ if self.state == Goal::Latest => "`version` is incompatible with `state: latest`",
            (Some(version), [only]) if !only.contains(['=', '<', '>']) => {
                let is_bare = version.starts_with(|first: char| first.is_ascii_digit());
                only.extend([if is_bare { "==" } else { "" }, version]);
                return Ok(names);
            }
            _ => "`version` needs exactly one `name`, with no version of its own",
        };
        Err(Failure::new(fault))
    }

    fn program(&self) -> Words {
        let in_environment = (self.virtualenv.as_ref()).map(|folder| format!("{folder}/bin/pip"));
        let named = in_environment.or(self.executable.clone());
        Words::of([named.as_deref().unwrap_or("pip")])
    }

    fn command(&self, names: &[String]) -> Result<Words> {
        let verb: &[&str] = match self.state {
            Goal::Present => &["install"],
            Goal::Absent => &["uninstall", "-y"],
            Goal::Latest => &["install", "-U"],
            Goal::ForceReinstall => &["install", "-U", "--force-reinstall"],
        };
        let extra = shell::split(self.extra_args.as_deref().unwrap_or_default())?;
        let words = self.program().all(verb).all(extra);
        let is_editable = self.editable && self.state != Goal::Absent;
        let named = |words: Words, name| words.when(is_editable, "-e").word(name);
        let words = names.iter().fold(words, named);
        Ok(words.option("-r", self.requirements.as_ref()))
    }

    fn script(&self, command: Words, context: &Context) -> Script {
        let python = setup::interpreter(context).filter(|_| self.executable.is_none());
        let settings = [&self.chdir, &self.umask, &python];
        step!("pip.sh")
            .args(settings.map(|setting| setting.as_deref().unwrap_or_default()))
            .arg(flag(self.break_system_packages))
            .args(command)
    }

    async fn is_missing_environment(&self, context: &Context) -> Result<bool> {
        let Some(folder) = &self.virtualenv else {
            return Ok(false);
        };
        let test = Words::of(["test", "-e", &format!("{folder}/bin/activate")]);
        let output = context.host.script(self.script(test, context)).await?;
        Ok(!output.succeeded())
    }

    fn make_environment(&self) -> Result<Words> {
        let command = shell::split(&self.virtualenv_command)?;
        Ok(Words::of(command)
            .when(self.virtualenv_site_packages, "--system-site-packages")
            .joined("-p", &self.virtualenv_python)
            .all(&self.virtualenv))
    }

    async fn installed(&self, context: &Context) -> Result<Installed> {
        let script = self.script(self.program().all(["list", "--format=freeze"]), context);
        let output = perform(script, "listing Python's packages", context).await?;
        Ok(requirement::installed(&output.stdout_text()))
    }
}
