use gatewright_api::{About, CheckMode, Context, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::job::Job;

pub(super) struct AsyncStatus;

/// Asks after a job that a task with `async` left running. Once the job has ended, the result is
/// that of its command.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The `ansible_job_id` that the starting task returned.
    jid: String,
    /// `status` reports on the job; `cleanup` erases its files.
    #[schemars(extend("default" = "status"))]
    mode: Request,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Request {
    Status,
    Cleanup,
}

impl Module for AsyncStatus {
    type Args = Args;

    const ABOUT: About = About {
        name: "async_status",
        summary: "Collect the result of a background job",
        examples: "\
- name: Wait for the snapshot
  async_status:
    jid: '{{ snapshot.ansible_job_id }}'
  register: job
  until: job is finished
  retries: 60
",
        returns: &[
            ("ansible_job_id", "The job's ID."),
            ("started", "Always true."),
            ("finished", "Whether the job has ended."),
            ("results_file", "The job's file on the host."),
            ("erased", "The file that `cleanup` removed."),
        ],
        check_mode: CheckMode::Predicts,
        properties: &[Property::ReportsOnJobs],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let job = Job::named(args.jid, context).await?;
        match args.mode {
            Request::Status => job.status(context).await,
            Request::Cleanup => job.erase(context).await,
        }
    }
}
