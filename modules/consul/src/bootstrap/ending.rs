//! The ways a bootstrap ends, and what it says then.

use gatewright_api::store::Object;
use gatewright_api::{Failure, Outcome, Result, Secret, Status};
use uuid::Uuid;

use super::{BootstrapStep, Machine, reset};
use crate::kinds::BOOTSTRAP;
use crate::store::check_run::{is_planned_token, plan_bootstrap};
use crate::token_file::{SideFiles, TokenFile};

const WAY_TO_RESET: &str = "if the secret is lost, run this on the leader with `reset: true`, \
                            its `data_dir` and a `token_file`: nothing is removed";

impl Machine<'_> {
    pub(super) async fn succeed(mut self, token: Option<Object>) -> Result<Outcome> {
        self.remove_reset_file().await;
        let Some(token) = token else {
            return Ok(self.outcome.summary("already bootstrapped"));
        };
        let secret = Secret::new(token.text("SecretID"));
        let mut is_changed = self.outcome.is_changed() || self.lost_answers > 0;
        let mut summary = format!("management token {}", token.text("AccessorID"));
        if let Some(file) = &mut self.file {
            is_changed |= file.held() != Some(&secret) && !is_planned_token(&secret, self.context);
            if !self.context.is_check() {
                let done = self.outcome.clone().with("result", token.clone());
                file.store(&secret).map_err(|failure| failure.after(done))?;
            }
            self.outcome.warnings.extend(file.warnings());
            summary += &format!(" in {}", file.name());
        }
        if is_changed {
            self.outcome.status = Status::Changed;
        }
        let summary = format!("{summary} (secret {})", secret.expose());
        let token = token.with("ID", Some(secret.expose()));
        Ok(self.outcome.with("result", token).summary(summary))
    }

    /// Puts the token file back as it was found, unless its secret may have become a token.
    pub(super) async fn fail(mut self, failure: Failure) -> Failure {
        self.remove_reset_file().await;
        let is_untouched = !self.outcome.is_changed() && self.lost_answers == 0;
        if let Some(file) = &mut self.file {
            if is_untouched && let Err(failure) = file.restore() {
                self.outcome.warnings.push(failure.to_string());
            }
            self.outcome.warnings.extend(file.warnings());
        }
        failure.after(self.outcome)
    }

    /// The token that a real run would return, so that later tasks can be planned with it.
    pub(super) async fn predict(&mut self) -> Result<BootstrapStep> {
        let file = self.file.as_ref().map(TokenFile::path);
        let (secret, is_first) = plan_bootstrap(self.candidate.clone(), file, self.context);
        let mut token =
            Object::from((BOOTSTRAP.defaults)()).with("SecretID", Some(secret.expose()));
        if is_first && let Some(planned) = self.cluster.call(Some(&secret)).await? {
            token = planned;
            self.outcome.status = Status::Changed;
            self.outcome.warnings.push(
                "not predicted: whether the cluster's one bootstrap is still unused, \
                 which only the call itself tells"
                    .to_owned(),
            );
        }
        // A later task of a check run does not know the planned accessor.
        token
            .0
            .entry(BOOTSTRAP.id)
            .or_insert(Uuid::nil().to_string().into());
        Ok(BootstrapStep::Done(Some(token)))
    }

    async fn remove_reset_file(&mut self) {
        if let Some(data_dir) = self.goal.reset_in.as_ref().filter(|_| self.has_reset)
            && let Err(failure) = reset::remove(data_dir, self.context).await
        {
            self.outcome.warnings.push(failure.to_string());
        }
    }

    fn source(&self) -> String {
        match (&self.goal.secret, &self.file) {
            (None, Some(file)) => format!("the secret in `token_file` ({})", file.name()),
            _ => "`bootstrap_secret`".to_owned(),
        }
    }

    pub(super) fn bad_secret(&self, fault: &str) -> Failure {
        Failure::new(format!("{} {fault}", self.source())).remedy(WAY_TO_RESET)
    }

    pub(super) fn refused(&self) -> Failure {
        if self.has_reset && self.lost_answers == 0 {
            let data_dir = self.goal.reset_in.as_deref().unwrap_or_default();
            return Failure::new(format!(
                "the `reset` file in {data_dir} was not used: that is not the leader's `data_dir`"
            ))
            .remedy("run this on the server that `consul operator raft list-peers` shows as leader")
            .parameter("data_dir");
        }
        let cause = match &self.file {
            _ if self.lost_answers > 0 => "the answer that held its token was lost".to_owned(),
            Some(file) if file.is_rewritten() => {
                format!("`token_file` ({}) holds no secret", file.name())
            }
            _ => format!("it does not know {}", self.source()),
        };
        Failure::new(format!(
            "the cluster is already bootstrapped, and {cause}: only its management token \
             or a `reset` can help"
        ))
        .remedy(WAY_TO_RESET)
    }

    /// The failure returns the server's token, which without a side file is the only copy.
    pub(super) fn unfinished(&self, failure: Failure, issued: &Object) -> Failure {
        let pending = self.side_files.as_ref().map(SideFiles::pending_path);
        let remedy = match pending.filter(|path| path.exists()) {
            Some(path) => format!(
                "that secret is in {}: run this again, which finishes the exchange",
                path.display()
            ),
            None => "the task's `result` has the server's token; a `token_file` would keep it"
                .to_owned(),
        };
        failure
            .during("the cluster is bootstrapped, but the server's own secret is still in use")
            .remedy(remedy)
            .with("result", issued.clone())
    }
}
