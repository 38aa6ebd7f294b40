mod table;

use std::path::Path;

use gatewright_api::{About, Applied, Context, Failure, Module, Outcome, Resource, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::table::{Place, Table};
use super::{Presence, compared, text_of};
use crate::files::disk::{self, Attributes, Edit, Safeguards, TextFile};
use crate::step::{attempt, perform, read, refusal, step};

pub(super) struct Cron;

/// Manages one job or variable in a user's crontab, or in a file of /etc/cron.d.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// What the job is known by, in a comment above it; with `env`, the variable's name.
    name: String,
    /// The command; with `env`, the variable's value.
    #[schemars(extend("x-aliases" = ["value"]))]
    job: Option<String>,
    /// Whether the job or variable should exist.
    #[serde(default)]
    state: Presence,
    /// Whose crontab; with `cron_file`, who runs the job.
    user: Option<String>,
    /// A file to use in place of a crontab. A relative name is in /etc/cron.d.
    cron_file: Option<String>,
    /// The minutes to run at.
    #[schemars(extend("default" = "*"))]
    minute: String,
    /// The hours to run at.
    #[schemars(extend("default" = "*"))]
    hour: String,
    /// The days of the month to run on.
    #[schemars(extend("default" = "*", "x-aliases" = ["dom"]))]
    day: String,
    /// The months to run in.
    #[schemars(extend("default" = "*"))]
    month: String,
    /// The days of the week to run on.
    #[schemars(extend("default" = "*", "x-aliases" = ["dow"]))]
    weekday: String,
    /// A named schedule, in place of the five fields.
    special_time: Option<Schedule>,
    /// Keep the job, but as a comment.
    #[serde(default)]
    disabled: bool,
    /// Manage a variable, not a job.
    #[serde(default)]
    env: bool,
    /// The variable that a new one goes after.
    insertafter: Option<String>,
    /// The variable that a new one goes before.
    insertbefore: Option<String>,
    /// Keep a copy of the old table.
    #[serde(default)]
    backup: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Schedule {
    Reboot,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
    Annually,
}

impl Module for Cron {
    type Args = Args;

    const ABOUT: About = About {
        name: "cron",
        summary: "Manage a cron job or variable",
        examples: "\
- name: Take a snapshot every night
  cron:
    name: consul snapshot
    hour: '3'
    minute: '0'
    job: consul snapshot save /var/backups/consul.snap
",
        returns: &[
            ("jobs", "The names of the table's jobs."),
            ("envs", "The names of its variables."),
            ("backup_file", "The old table, with `backup`."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        args.validate()?;
        let Some(name) = &args.cron_file else {
            return gatewright_api::reconcile(&args, context).await;
        };
        let path = Path::new("/etc/cron.d").join(disk::expand(name, context).await?);
        if path == Path::new("/etc/crontab") {
            let failure = Failure::new("/etc/crontab is the system's own, and is not managed");
            return Err(failure.remedy("name a file of /etc/cron.d"));
        }
        let file = TextFile {
            path: &path,
            attributes: &Attributes::default(),
            safeguards: &Safeguards {
                backup: args.backup,
                validate: None,
            },
            follow: true,
        };
        let outcome = file.converge(context, |old| args.edit_file(old)).await?;
        let is_read = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let outcome = outcome.with("cron_file", &**name);
        Ok(
            if name
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .chars()
                .all(is_read)
            {
                outcome
            } else {
                outcome
                    .warn("cron may skip a file whose name has more than letters, digits, - and _")
            },
        )
    }
}

impl Args {
    fn fields(&self) -> [&str; 5] {
        [
            &self.minute,
            &self.hour,
            &self.day,
            &self.month,
            &self.weekday,
        ]
        .map(|it| it.trim())
    }

    fn job(&self) -> Option<&str> {
        let job = self
            .job
            .as_deref()
            .filter(|_| self.state == Presence::Present);
        job.map(|job| job.trim_matches(['\r', '\n']))
    }

    fn validate(&self) -> Result<()> {
        let is_present = self.state == Presence::Present;
        let texts = [
            &*self.name,
            self.job().unwrap_or(""),
            self.user.as_deref().unwrap_or(""),
        ];
        let neighbours = self.insertafter.iter().chain(&self.insertbefore).count();
        let is_no_word = |text: &str| text.is_empty() || text.contains(char::is_whitespace);
        let fault = if is_present && self.job.is_none() {
            "`state: present` needs a `job`"
        } else if texts.iter().any(|text| text.contains(['\n', '\r'])) {
            "`name`, `job` and `user` must each be one line"
        } else if self.fields().into_iter().any(is_no_word) {
            "each field of the time must be one word"
        } else if self.special_time.is_some() && self.fields() != ["*"; 5] {
            "give the fields of the time or `special_time`, not both"
        } else if is_present && !self.env && self.cron_file.is_some() && self.user.is_none() {
            "a job in a `cron_file` needs a `user`"
        } else if neighbours > usize::from(self.env) {
            "`insertafter` and `insertbefore` need `env`, and exclude each other"
        } else if self.env && is_no_word(&self.name) {
            "a variable's `name` must be one word"
        } else {
            return Ok(());
        };
        Err(Failure::new(fault))
    }

    fn line(&self, job: &str) -> String {
        let time = match json!(self.special_time).as_str() {
            Some(schedule) => format!("@{schedule}"),
            None => self.fields().join(" "),
        };
        let user = self.cron_file.as_ref().and(self.user.as_ref());
        let user = user.map(|user| format!("{user} ")).unwrap_or_default();
        format!("{}{time} {user}{job}", if self.disabled { "#" } else { "" })
    }

    /// The table's new text. Where there is nothing to do, it is the old one, byte for byte.
    fn edited(&self, old: &str) -> Result<String> {
        let before = Table::parse(old);
        let mut table = before.clone();
        if self.env {
            let after = self.insertafter.as_deref().map(Place::After);
            let place = after.or(self.insertbefore.as_deref().map(Place::Before));
            table.set_variable(&self.name, self.job(), place.unwrap_or(Place::Top))?;
        } else {
            table.set_job(&self.name, self.job().map(|job| self.line(job)).as_deref());
        }
        // cron ignores a last line that has no newline.
        let is_whole = old.is_empty() || old.ends_with('\n');
        Ok(if table == before && is_whole {
            old.to_owned()
        } else {
            table.render()
        })
    }

    fn edit_file(&self, old: Option<&[u8]>) -> Result<Edit> {
        let old = old.map(text_of).transpose()?;
        let new = self.edited(old.unwrap_or_default())?;
        let table = Table::parse(&new);
        let is_kept = !new.trim().is_empty() || old == Some(&new);
        Ok(Edit::to(is_kept.then(|| new.clone().into_bytes()))
            .with("jobs", table.jobs())
            .with("envs", table.variables()))
    }

    fn crontab(&self, verb: &str) -> gatewright_api::host::Script {
        step!("crontab.sh").args([self.user.as_deref().unwrap_or_default(), verb])
    }
}

#[derive(Clone)]
pub(super) struct State {
    text: String,
    backup: Option<String>,
}

impl Resource for Args {
    type State = State;
    /// The table's new text.
    type Step = String;

    async fn observe(&self, context: &Context) -> Result<State> {
        let output = attempt(self.crontab("read"), context).await?;
        let said = output.stderr_text();
        // Any other failure must not pass for an empty table, which would then be overwritten.
        let is_empty = said.contains("no crontab") || said.contains("No such file");
        // In check mode, an earlier task may only have pretended to make the user.
        let is_planned = context.is_check() && said.contains("unknown");
        if !(output.succeeded() || is_empty || is_planned) {
            return Err(refusal(&output, "reading the crontab"));
        }
        Ok(State {
            text: text_of(&output.stdout)?.to_owned(),
            backup: None,
        })
    }

    fn plan(&self, state: &State) -> Result<Vec<String>> {
        let text = self.edited(&state.text)?;
        Ok(Vec::from_iter((text != state.text).then_some(text)))
    }

    async fn apply(&self, text: &String, _: State, context: &Context) -> Result<Applied<State>> {
        let mut backup = None;
        if self.backup {
            let reply = read(self.crontab("back-up"), "copying the crontab", context).await?;
            backup = Some(reply.text("backup").to_owned());
        }
        let script = self.crontab("write").arg(text.len().to_string());
        perform(script.input(&**text), "installing the crontab", context).await?;
        let text = text.clone();
        Ok(Applied::Done(State { text, backup }))
    }

    fn pretend(&self, text: &String, state: State) -> State {
        let text = text.clone();
        State { text, ..state }
    }

    fn describe(&self, before: &State, _: &[String], after: &State) -> Outcome {
        let table = Table::parse(&after.text);
        let outcome = compared("crontab", before.text.clone(), after.text.clone())
            .with("jobs", table.jobs())
            .with("envs", table.variables());
        (after.backup.iter()).fold(outcome, |outcome, file| {
            outcome.with("backup_file", &**file)
        })
    }
}
