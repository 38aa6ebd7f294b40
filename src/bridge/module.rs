//! Runs a Python module on a task's host.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use gatewright_api::host::Output;
use gatewright_api::{Called, Context, Failure, Outcome, Result, Secrets, printed_result};
use gatewright_data::{Error, Map, Value, shell};
use serde_json::{Value as Json, json};

use super::imports::{self, Sources};
use super::pack::{ModuleFolders, in_folder, lacked_folder};
use super::{CORE, Content, split_collection};

/// Starts a line of the launcher's stderr that lists the values of `no_log` parameters.
const SECRETS_MARK: &str = "gatewright-secrets:";
/// The exit codes of a shell that cannot start a program.
const NOT_STARTED: [i32; 2] = [126, 127];

pub(crate) struct PythonModule {
    /// The full name, after all redirects.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    sources: OnceLock<std::result::Result<Sources, Error>>,
}

/// One call of a module.
pub(crate) struct Call<'a> {
    pub(crate) arguments: &'a Map,
    /// The host's `ansible_python_interpreter`.
    pub(crate) interpreter: Option<String>,
    pub(crate) is_implicit_localhost: bool,
    /// Whether the task becomes a user other than root.
    pub(crate) is_ordinary_user: bool,
    pub(crate) no_log: bool,
    /// For `poll: 0`: the module is left running, for at most this long.
    pub(crate) job_limit: Option<Duration>,
}

impl PythonModule {
    pub(super) fn new(name: &str, path: PathBuf) -> Self {
        Self {
            name: name.to_owned(),
            path,
            sources: OnceLock::new(),
        }
    }

    /// The name without `ansible.legacy`, which stands for `library/`.
    pub(crate) fn shown_name(&self) -> &str {
        self.name
            .strip_prefix("ansible.legacy.")
            .unwrap_or(&self.name)
    }

    /// The dotted name that Python knows it by.
    pub(super) fn import_name(&self) -> String {
        match split_collection(&self.name) {
            Some((CORE, name)) => format!("ansible.modules.{name}"),
            Some(("ansible.legacy", name)) => format!("ansible.legacy.{}", name.replace('.', "_")),
            Some((collection, name)) => {
                format!("ansible_collections.{collection}.plugins.modules.{name}")
            }
            None => self.name.clone(),
        }
    }

    pub(crate) async fn call(
        &self,
        call: &Call<'_>,
        content: &Content,
        context: &Context,
    ) -> Called {
        let mut module_args = None;
        let result = match self.run(call, content, context).await {
            Ok(Launched::Started(outcome)) => Ok(outcome),
            Ok(Launched::Ended(output)) => {
                let shows_deprecations = content.settings.python.shows_deprecations;
                let output = without_secrets(output, call.arguments, &context.run.secrets);
                let called = printed_result(&output, shows_deprecations);
                module_args = called.module_args;
                called.result
            }
            Err(failure) => Err(failure),
        };
        Called {
            result,
            module_args,
        }
    }

    async fn run(&self, call: &Call<'_>, content: &Content, context: &Context) -> Result<Launched> {
        let sources = self.sources.get_or_init(|| imports::collect(content, self));
        let sources = sources.as_ref().map_err(Error::clone)?;
        let slot = ModuleFolders::slot(context, call.is_ordinary_user);
        // Retry once if the folder has vanished, as after a reboot. The module has not run in that
        // case.
        for _ in 0..2 {
            let mut pack = slot.pack.lock().await;
            let python = match call.named_python(content)? {
                Some(words) => words,
                None => {
                    let found = pack.python(content.ansible()?, context).await?;
                    vec![found.ok_or_else(|| self.no_python("the host has no Python 3"))?]
                }
            };
            let (folder, failed) = pack.send(sources, &python, content, context).await?;
            drop(pack);
            match failed {
                Some(output) if lacked_folder(&output) => {}
                Some(output) => return Err(self.not_sent(&output, &python)),
                None => match self
                    .launch(call, &folder, &python, content, context)
                    .await?
                {
                    Launched::Ended(output) if lacked_folder(&output) => {}
                    ran => return Ok(ran),
                },
            }
            slot.pack.lock().await.forget(&folder).await;
        }
        Err(
            Failure::new("the folder for Python modules keeps vanishing from the host").remedy(
                "set TMPDIR in the task's `environment` to a folder that is not being cleaned",
            ),
        )
    }

    async fn launch(
        &self,
        call: &Call<'_>,
        folder: &str,
        python: &[String],
        content: &Content,
        context: &Context,
    ) -> Result<Launched> {
        let mut arguments = call.arguments.clone();
        arguments.extend([
            ("_ansible_check_mode", Value::from(context.is_check())),
            ("_ansible_diff", context.diff.into()),
            ("_ansible_no_log", call.no_log.into()),
            (
                "_ansible_verbosity",
                i64::from(content.settings.verbosity).into(),
            ),
            ("_ansible_module_name", self.shown_name().into()),
            (
                "_ansible_version",
                content.ansible()?.version.as_str().into(),
            ),
            ("_ansible_remote_tmp", folder.into()),
        ]);
        let request =
            json!({ "module": self.import_name(), "arguments": Value::from(arguments).to_json() });
        let script = in_folder(folder, python).input(request.to_string());
        let Some(limit) = call.job_limit else {
            let script = script.arg(format!("{folder}/gatewright_launcher.py"));
            let output = context.host.command(script).await?;
            if NOT_STARTED.contains(&output.code) && output.stdout.is_empty() {
                return Err(self.not_sent(&output, python));
            }
            return Ok(Launched::Ended(output));
        };
        let id = gatewright_api::job::new_id();
        let script = script.args([
            format!("{folder}/gatewright_job.py"),
            format!("{}/{id}", gatewright_api::job::folder(context)?),
            json!({ "ansible_job_id": id }).to_string(),
            limit.as_secs().max(1).to_string(),
        ]);
        let output = context.host.command(script).await?;
        if lacked_folder(&output) {
            return Ok(Launched::Ended(output));
        }
        let file = output.or_fail("starting the job")?.stdout_text();
        let progress = gatewright_api::job::progress(&id, file.trim_end(), false);
        Ok(Launched::Started(Outcome::changed().with_all(progress)))
    }

    fn no_python(&self, cause: &str) -> Failure {
        Failure::new(format!("the module `{}` needs Python, but {cause}", self.shown_name()))
            .remedy("install python3 on the host, with `package` for one, or set `ansible_python_interpreter`")
    }

    fn not_sent(&self, output: &Output, python: &[String]) -> Failure {
        let stderr_text = output.stderr_text();
        let stderr_text = stderr_text.trim().lines().last().unwrap_or_default();
        if NOT_STARTED.contains(&output.code) {
            let failure = self.no_python(&format!("the host cannot run `{}`", python.join(" ")));
            return failure.with("rc", output.code);
        }
        Failure::new(format!(
            "cannot send the module `{}` to the host: {stderr_text}",
            self.shown_name()
        ))
        .remedy("check that the host's Python is 3.6 or later, and that TMPDIR has room")
    }
}

enum Launched {
    Started(Outcome),
    Ended(Output),
}

impl Call<'_> {
    /// The command line of the Python interpreter that the user chose, if any.
    fn named_python(&self, content: &Content) -> Result<Option<Vec<String>>> {
        let is_unset = self
            .interpreter
            .as_deref()
            .is_none_or(|it| it == super::playbook_python());
        // Libraries such as openstacksdk are installed beside Ansible.
        if self.is_implicit_localhost && is_unset {
            return Ok(Some(vec![content.ansible()?.python.display().to_string()]));
        }
        let named = self
            .interpreter
            .as_ref()
            .or(content.settings.python.interpreter.as_ref());
        let named = named.filter(|named| !named.trim().is_empty() && !named.starts_with("auto"));
        Ok(named.map(|named| shell::split(named)).transpose()?)
    }
}

/// Takes the launcher's lists of secrets out of stderr, and has those values masked from now on.
fn without_secrets(mut output: Output, arguments: &Map, secrets: &Secrets) -> Output {
    let stderr = output.stderr_text();
    let mut parts = stderr.split(SECRETS_MARK);
    let mut rest = parts
        .next()
        .unwrap_or_default()
        .trim_end_matches('\n')
        .to_owned();
    for part in parts {
        let (list, after) = part.split_once('\n').unwrap_or((part, ""));
        let list: Json = serde_json::from_str(list).unwrap_or_default();
        let values = list
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Json::as_str);
        (values.filter(|value| !is_public_login_field(value, arguments)))
            .for_each(|value| secrets.conceal(value));
        rest += after;
    }
    output.stderr = rest.trim_start_matches('\n').into();
    output
}

/// OpenStack's modules mark all of `auth` as secret, including names like `admin` and `Default`.
/// Masking those for the whole run would garble its report.
fn is_public_login_field(text: &str, arguments: &Map) -> bool {
    let login = arguments
        .get("auth")
        .and_then(Value::as_map)
        .into_iter()
        .flatten();
    let is_public = |key: &Value| {
        let key = key.to_string();
        ["name", "_url", "domain_id", "project_id", "user_id"]
            .iter()
            .any(|end| key.ends_with(end))
    };
    let mut keys = login
        .filter(|(_, value)| value.as_str() == Some(text))
        .map(|(key, _)| key)
        .peekable();
    keys.peek().is_some() && keys.all(is_public)
}
