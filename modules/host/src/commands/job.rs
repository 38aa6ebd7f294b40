//! Commands that run on in the background, and the files that they leave on the host.
//!
//! A job has the file `DIR/ID`, which says how to report on it, and the folder `DIR/ID.d` with
//! its output and, once it has ended, its exit code.

use std::time::Duration;

use gatewright_api::host::Output;
use gatewright_api::{Context, Failure, Outcome, Result, job, printed_result};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::launch::{EXECUTE, Launch, Report};
use crate::step::expand::expand;
use crate::step::{Reply, flag, perform, read, step};

pub(super) struct Job {
    id: String,
    file: String,
}

pub(super) async fn start(launch: Launch, limit: Duration, context: &Context) -> Result<Outcome> {
    let job = Job::named(job::new_id(), context).await?;
    let script = step!("job_start.sh")
        .arg(&job.file)
        .arg(json!({ "ansible_job_id": job.id, "report": launch.report }).to_string())
        .arg(limit.as_secs().max(1).to_string())
        .arg(include_str!("job_supervise.sh"))
        .args(["/bin/sh", "-c", EXECUTE, "sh"])
        .args(launch.arguments(context).await?)
        .input(launch.input.unwrap_or_default());
    perform(script, "starting the job", context).await?;
    Ok(Outcome::changed().with_all(job.progress(false)))
}

impl Job {
    pub(super) async fn named(id: String, context: &Context) -> Result<Self> {
        if id.is_empty() || id.contains('/') {
            return Err(Failure::new(format!("`{id}` is not the ID of a job"))
                .remedy("pass the `ansible_job_id` of the task that started it")
                .parameter("jid"));
        }
        let folder = expand(&job::folder(context)?, context).await?;
        let here = if folder.starts_with('/') { "" } else { "./" };
        let file = format!("{here}{}/{id}", folder.trim_end_matches('/'));
        Ok(Self { id, file })
    }

    pub(super) async fn erase(&self, context: &Context) -> Result<Outcome> {
        self.read(!context.is_check(), context).await?;
        Ok(Outcome::ok().with_all(json!({ "ansible_job_id": self.id, "erased": self.file })))
    }

    pub(super) async fn status(&self, context: &Context) -> Result<Outcome> {
        let reply = self.read(false, context).await?;
        // The command and the timer may both have written; the first one counts.
        let Some(ending) = reply.text("end").lines().next() else {
            let silent = json!({ "stdout": "", "stderr": "" });
            let running = Outcome::ok().with_all(self.progress(false));
            return Ok(running.with_all(silent));
        };
        match conclude(ending, &reply, context) {
            Ok(outcome) => Ok(outcome.with_all(self.progress(true))),
            Err(failure) => Err(self.finished(failure)),
        }
    }

    async fn read(&self, erase: bool, context: &Context) -> Result<Reply> {
        let script = step!("job_status.sh").arg(&self.file).arg(flag(erase));
        let reply = read(script, "reading the job's files", context).await?;
        if reply.has("job") {
            return Ok(reply);
        }
        Err(self.finished(
            Failure::new("could not find job")
                .remedy("use the `become` user and `ansible_async_dir` that started it"),
        ))
    }

    fn progress(&self, finished: bool) -> Json {
        job::progress(&self.id, &self.file, finished)
    }

    fn finished(&self, failure: Failure) -> Failure {
        failure.after(Outcome::ok().with_all(self.progress(true)))
    }
}

fn conclude(ending: &str, reply: &Reply, context: &Context) -> Result<Outcome> {
    if ending == "limit" {
        return Err(
            Failure::new("async task did not complete within the requested time")
                .remedy("raise the task's `async`"),
        );
    }
    let damaged = || Failure::new("the job's files are damaged");
    let (code, end) = ending.split_once(' ').ok_or_else(damaged)?;
    let file: Json = serde_json::from_str(reply.text("job")).map_err(|_| damaged())?;
    let output = Output {
        code: code.parse().map_err(|_| damaged())?,
        stdout: reply.get("out").unwrap_or_default().into(),
        stderr: reply.get("err").unwrap_or_default().into(),
    };
    // A Python module's job has no report: it has printed its own result.
    let Some(report) = file.get("report") else {
        return printed_result(&output, true).result;
    };
    let report: Report = serde_json::from_value(report.clone()).map_err(|_| damaged())?;
    let times = crate::step::moment(reply.text("start")).zip(crate::step::moment(end));
    let times: (Timestamp, Timestamp) = times.ok_or_else(damaged)?;
    report.conclude(output, times, context)
}
