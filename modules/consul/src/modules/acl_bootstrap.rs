use std::time::Duration;

use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acl::require_new_id;
use crate::bootstrap::{Goal, bootstrap};
use crate::client::{Agent, tidy_secret};

pub(crate) struct AclBootstrap;

/// Gets a cluster's first management token, which Consul hands out only once. With `token_file`
/// the secret is on disk before the call is made, so the task may be interrupted, run again, and
/// run from many jobs at once.
///
/// The call is refused if nothing would keep its token. It needs `token_file`, `bootstrap_secret`,
/// `register` on the task, or `--show-secrets` on the command. An empty `bootstrap_secret` is
/// refused unless there is a token file.
///
/// An old server, such as 1.7 or 1.8, ignores the chosen secret. The task then makes a token that
/// has it, and removes the server's. SIGINT and SIGTERM wait for that exchange, which is retried
/// for `wait_timeout`, or at least 10 s. If the old server's answer never arrives, or arrives just
/// as SIGKILL does, the next run fails and asks for `reset`.
///
/// The token file holds one secret and a newline, has mode 0600, and is replaced atomically. An
/// empty file counts as none. A relative path starts at the playbook's folder, missing folders are
/// made with mode 0700, and the folder is locked during the task. A failure leaves the file as it
/// was, unless the call may have gone through. A secret that is already in the file is used for a
/// new cluster too, with a warning.
///
/// Two side files may appear. `NAME.pending` holds an old server's secret during the exchange: run
/// the task again, which removes it. `NAME.old`, `NAME.old.2` and so on hold a secret that was
/// replaced, or a pending one that this cluster does not know: delete it once no other cluster
/// needs it. With `bootstrap_secret` and no token file, only side files are written, as
/// `gatewright/bootstrap-ID` in `$XDG_STATE_HOME` or `~/.local/state`.
///
/// `reset` must run on the leader. On a follower the task fails, and removes its reset file. While
/// the file's token works, `reset` does nothing.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// `present` and `bootstrapped` mean the same.
    #[serde(rename = "state")]
    #[schemars(extend("default" = "present"))]
    _state: State,
    /// The secret that the token is to have, a UUID. It works on old servers too.
    bootstrap_secret: Option<Secret>,
    /// A file on the controller that keeps the secret. Later runs verify it and return the token.
    token_file: Option<String>,
    /// How many seconds to wait for the cluster to elect a leader.
    #[schemars(extend("default" = 60))]
    wait_timeout: u32,
    /// If the cluster is bootstrapped and the secret is lost, get a new token. Nothing is removed.
    /// It needs `data_dir`, and `token_file` or `bootstrap_secret`.
    #[serde(default)]
    reset: bool,
    /// The leader's data directory, on the task's host, for `reset`.
    data_dir: Option<String>,
    /// Not used, as the bootstrap needs none. It is accepted for the sake of `module_defaults`.
    #[serde(rename = "token")]
    _token: Option<Secret>,
    #[serde(flatten)]
    agent: Agent,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Present,
    Bootstrapped,
}

impl Module for AclBootstrap {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_acl_bootstrap",
        summary: "Bootstrap Consul's ACLs, and keep the token",
        examples: "- name: Bootstrap the ACLs
  community.general.consul_acl_bootstrap:
    token_file: secrets/consul.token
  run_once: true
  register: acl
",
        secret_kept_by: &["token_file", "bootstrap_secret"],
        command_examples: "gatewright consul acl-bootstrap --token-file root.token",
        returns: &[(
            "result",
            "The management token, with its `SecretID`, whenever it is known.",
        )],
        check_mode: CheckMode::Partial,
        // The group's token is often this task's own result.
        group_parameters: Some(super::CONNECTION.split_at(1).1),
        ..super::GROUPED
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        let secret = args.bootstrap_secret.as_ref().and_then(tidy_secret);
        if let Some(secret) = &secret {
            require_new_id("bootstrap_secret", secret.expose())?;
        }
        let is_keeping = secret.is_some() || args.token_file.is_some();
        if args.reset && (args.data_dir.as_ref().is_none_or(String::is_empty) || !is_keeping) {
            return Err(Failure::new(
                "`reset` needs `data_dir`, and `token_file` or `bootstrap_secret`",
            )
            .remedy("add them: without a secret to check, every run would reset again")
            .parameter("reset"));
        }
        Ok(Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let secret = args.bootstrap_secret.as_ref().and_then(tidy_secret);
        let is_keeping = secret.is_some() || args.token_file.is_some();
        if !is_keeping && (args.bootstrap_secret.is_some() || is_variable_empty(context).await?) {
            return Err(Failure::new(
                "`bootstrap_secret` is empty, so the cluster's one token would be a random one",
            )
            .remedy("give a UUID or a `token_file`; to get a random secret, leave it out")
            .parameter("bootstrap_secret"));
        }
        if context.is_check() && !is_keeping {
            return Ok(Outcome::skipped(
                "not predicted: without `token_file` or `bootstrap_secret`, only the call itself \
                 tells whether the cluster is bootstrapped",
            ));
        }
        if !is_keeping && !context.keeps_result {
            let remedy = if context.is_command() {
                "give --token-file FILE, or --show-secrets to have it printed"
            } else {
                "give `token_file`, or `register` the result"
            };
            let message =
                "Consul hands its first token out only once, and nothing here would keep it";
            return Err(Failure::new(message).remedy(remedy));
        }
        let goal = Goal {
            agent: args.agent,
            secret,
            token_file: args.token_file,
            patience: Duration::from_secs(args.wait_timeout.into()),
            reset_in: args.data_dir.filter(|_| args.reset),
        };
        bootstrap(&goal, context).await
    }
}

/// What a CI job has when its secret is missing. The command reads such a variable as unset.
async fn is_variable_empty(context: &Context) -> Result<bool> {
    let environment = context.controller.environment().await?;
    let secret = environment.get("GATEWRIGHT_CONSUL_BOOTSTRAP_SECRET");
    Ok(secret.is_some_and(String::is_empty))
}
