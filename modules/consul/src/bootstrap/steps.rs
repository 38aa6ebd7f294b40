//! What each [`BootstrapStep`] does, and which comes next.

use std::time::{Duration, Instant};

use gatewright_api::http::{Backoff, RequestError, RequestErrorKind};
use gatewright_api::store::Object;
use gatewright_api::{Context, Failure, Outcome, Result, Secret, Status};
use uuid::Uuid;

use super::cluster::{Cluster, Rights, reset_index};
use super::{BootstrapStep, Goal, Machine, reset};
use crate::acl::require_new_id;
use crate::client::RIVAL_PATIENCE;
use crate::token_file::{SideFiles, TokenFile};

/// How often the one-time call is made when its answer is lost or is of no use.
const ATTEMPTS: usize = 3;
/// The least time for which an exchange is tried, however short `wait_timeout` is.
const EXCHANGE_PATIENCE: Duration = Duration::from_secs(10);

impl<'a> Machine<'a> {
    pub(super) async fn start(goal: &'a Goal, context: &'a Context) -> Result<Self> {
        let cluster = Cluster::open(&goal.agent, context).await?;
        let file = match &goal.token_file {
            Some(path) => Some(TokenFile::open(path, context).await?),
            None => None,
        };
        let held = file.as_ref().and_then(TokenFile::held);
        let candidate = goal.secret.as_ref().or(held).cloned();
        // A file that needs no change may well be mounted read-only.
        let will_write = held.is_none() || held != candidate.as_ref();
        if let Some(file) = file.as_ref().filter(|_| will_write && !context.is_check()) {
            file.probe()?;
        }
        let side_files = match (&file, &goal.secret) {
            (Some(file), _) => Some(file.side_files()),
            (None, Some(secret)) => SideFiles::of_secret(secret, context).await?,
            (None, None) => None,
        };
        Ok(Self {
            side_files,
            turn: None,
            signals: None,
            goal,
            context,
            cluster,
            file,
            candidate,
            started: Instant::now(),
            lost_answers: 0,
            missing_indexes: 0,
            has_reset: false,
            outcome: Outcome::ok(),
        })
    }

    pub(super) async fn await_leader(&mut self) -> Result<BootstrapStep> {
        self.cluster.await_leader(self.goal.patience).await?;
        if let (None, None, Some(files)) = (&self.file, &self.turn, &self.side_files) {
            let name = files.pending_path().display().to_string();
            self.turn = Some(self.context.run.lock(&name).await?);
        }
        Ok(BootstrapStep::Resume)
    }

    pub(super) async fn resume(&mut self) -> Result<BootstrapStep> {
        let pending = self
            .side_files
            .as_ref()
            .map(|file| file.pending(self.context));
        let Some(pending) = pending.transpose()?.flatten() else {
            return Ok(BootstrapStep::Verify);
        };
        let rights = self.cluster.rights(&pending).await?;
        self.outcome.status = Status::Changed;
        match rights {
            _ if self.context.is_check() => Ok(BootstrapStep::Verify),
            Rights::Management(issued) if self.candidate.as_ref() != Some(&pending) => {
                Ok(BootstrapStep::Exchange(issued))
            }
            _ => self.discard_pending(&pending).await,
        }
    }

    /// If the candidate works, only the side file's removal was left to do. If not, the side file
    /// is from another cluster.
    async fn discard_pending(&mut self, pending: &Secret) -> Result<BootstrapStep> {
        let is_finished = matches!(self.rights().await?, Rights::Management(_));
        if let Some(file) = &self.side_files {
            if !is_finished {
                self.outcome.status = Status::Ok;
                self.outcome.warnings.push(format!(
                    "an interrupted bootstrap left a secret that this cluster does not know; \
                     it is kept in {}",
                    file.keep(pending)?.display()
                ));
            }
            file.remove_pending()?;
        }
        Ok(BootstrapStep::Verify)
    }

    pub(super) async fn verify(&mut self) -> Result<BootstrapStep> {
        match self.rights().await? {
            Rights::Management(token) => Ok(BootstrapStep::Done(Some(token))),
            Rights::Unknown if self.is_usable() || self.may_replace() => {
                Ok(BootstrapStep::WriteAhead)
            }
            Rights::Limited if self.may_replace() => {
                if !self.context.is_check() {
                    self.choose_secret()?;
                }
                Ok(BootstrapStep::WriteAhead)
            }
            Rights::Unknown => Err(self.bad_secret("is no token here, and not a UUID")),
            Rights::Limited => Err(self.bad_secret("is a token without `acl:write`")),
        }
    }

    pub(super) async fn write_ahead(&mut self) -> Result<BootstrapStep> {
        self.cluster.require_primary().await?;
        if self.context.is_check() {
            return self.predict().await;
        }
        let Some(file) = &self.file else {
            return Ok(BootstrapStep::Call);
        };
        // An old server's answer needs room too.
        file.probe()?;
        if self.candidate.is_none() || !self.is_usable() {
            self.choose_secret()?;
        }
        Ok(BootstrapStep::Call)
    }

    pub(super) async fn call(&mut self) -> Result<BootstrapStep> {
        let signals = self.context.run.hold_signals().await;
        let RequestError { kind, failure, .. } =
            match self.cluster.call(self.candidate.as_ref()).await {
                Ok(token) => {
                    self.signals = Some(signals);
                    return Ok(self.granted(token.unwrap_or_default()));
                }
                Err(fault) => fault,
            };
        match kind {
            RequestErrorKind::Conflict => Ok(BootstrapStep::AwaitRival(reset_index(&failure))),
            RequestErrorKind::Refused(_) | RequestErrorKind::Final => Err(failure),
            RequestErrorKind::NotSent | RequestErrorKind::Busy
                if self.started.elapsed() > self.goal.patience =>
            {
                Err(failure.during("found no leader to take the bootstrap"))
            }
            RequestErrorKind::NotSent | RequestErrorKind::Busy => {
                Backoff::default().pause().await;
                Ok(BootstrapStep::AwaitLeader)
            }
            RequestErrorKind::Unconfirmed
            | RequestErrorKind::InFlight
            | RequestErrorKind::TimedOut => {
                self.lost_answers += 1;
                match self.lost_answers {
                    ..ATTEMPTS => Ok(BootstrapStep::AwaitLeader),
                    _ => Err(failure.during("it is not known whether the bootstrap took place")),
                }
            }
        }
    }

    fn granted(&mut self, token: Object) -> BootstrapStep {
        self.outcome.status = Status::Changed;
        let issued = Secret::new(token.text("SecretID"));
        let is_exchange = self.candidate.as_ref().is_some_and(|ours| *ours != issued);
        // Without the side file, the best protection is to finish the exchange at once.
        if let Some(files) = self.side_files.as_ref().filter(|_| is_exchange)
            && let Err(failure) = files.save_pending(&issued)
        {
            self.outcome.warnings.push(failure.to_string());
        }
        if let Some(file) = &self.file
            && self.goal.secret.is_none()
            && !file.is_rewritten()
        {
            self.outcome.warnings.push(format!(
                "the secret that was already in {} now belongs to this cluster's management \
                     token: if it is from another cluster, both have the same",
                file.name()
            ));
        }
        if is_exchange {
            BootstrapStep::Exchange(token)
        } else {
            BootstrapStep::Done(Some(token))
        }
    }

    /// Tried through any fault: this run may hold the only token.
    pub(super) async fn exchange(&mut self, issued: &Object) -> Result<BootstrapStep> {
        let candidate = self.usable_secret()?;
        let patience = self.goal.patience.max(EXCHANGE_PATIENCE);
        let mut backoff = Backoff::default();
        let token = loop {
            match self.cluster.exchange(issued, &candidate).await {
                Ok(token) => break token,
                Err(failure) if backoff.elapsed() > patience => {
                    return Err(self.unfinished(failure, issued));
                }
                Err(failure) => {
                    let _shown = self.context.waiting(format!("trying again: {failure}"));
                    backoff.pause().await;
                }
            }
        };
        if let Some(files) = &self.side_files {
            files.remove_pending()?;
        }
        Ok(BootstrapStep::Done(Some(token)))
    }

    pub(super) async fn await_rival(&mut self, index: Option<u64>) -> Result<BootstrapStep> {
        if self.candidate.is_none() && self.lost_answers == 0 {
            self.outcome.warnings.push(
                "the cluster is already bootstrapped, so no token is returned; with `token_file` \
                 or `bootstrap_secret`, every run verifies and returns it"
                    .to_owned(),
            );
            return Ok(BootstrapStep::Done(None));
        }
        let mut backoff = Backoff::default();
        while self.candidate.is_some() && backoff.elapsed() < RIVAL_PATIENCE {
            if let Rights::Management(token) = self.rights().await? {
                return Ok(BootstrapStep::Done(Some(token)));
            }
            backoff.pause().await;
        }
        if self.goal.reset_in.is_some() && !self.has_reset {
            return Ok(BootstrapStep::Reset(index));
        }
        Err(self.refused())
    }

    pub(super) async fn reset(&mut self, index: Option<u64>) -> Result<BootstrapStep> {
        let (Some(index), Some(data_dir)) = (index, &self.goal.reset_in) else {
            self.missing_indexes += 1;
            return match self.missing_indexes {
                ..ATTEMPTS => Ok(BootstrapStep::Call),
                _ => Err(Failure::new("Consul's refusals name no reset index")),
            };
        };
        if self.file.as_ref().is_some_and(|file| !file.is_rewritten()) && self.may_replace() {
            self.choose_secret()?;
        }
        if self.lost_answers > 0 {
            self.outcome.warnings.push(
                "the call whose answer was lost may have made a management token that nobody \
                 holds: look for a second bootstrap token, and remove it"
                    .to_owned(),
            );
        }
        self.has_reset = true;
        self.started = Instant::now();
        reset::write(data_dir, index, self.context).await?;
        Ok(BootstrapStep::Call)
    }

    async fn rights(&self) -> Result<Rights> {
        match &self.candidate {
            Some(candidate) => self.cluster.rights(candidate).await,
            None => Ok(Rights::Unknown),
        }
    }

    /// Whether Consul would take the candidate, or none, as a new token's secret.
    fn is_usable(&self) -> bool {
        let is_valid = |secret: &Secret| require_new_id("token_file", secret.expose()).is_ok();
        self.candidate.as_ref().is_none_or(is_valid)
    }

    /// Whether the token file may be given a new secret in place of its own.
    fn may_replace(&self) -> bool {
        self.goal.reset_in.is_some() && self.goal.secret.is_none()
    }

    fn usable_secret(&mut self) -> Result<Secret> {
        match self.candidate.clone() {
            Some(candidate) if self.is_usable() => Ok(candidate),
            _ => self.choose_secret(),
        }
    }

    /// Makes a new candidate, which counts only once it is on disk.
    fn choose_secret(&mut self) -> Result<Secret> {
        let secret = Secret::new(Uuid::new_v4().to_string());
        self.context.run.secrets.conceal(secret.expose());
        if let Some(file) = &mut self.file {
            file.store(&secret)?;
        }
        Ok(self.candidate.insert(secret).clone())
    }
}
