//! The one retry policy of the cloud suites, and how a write whose answer was lost is settled.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};

use super::{RequestError, RequestErrorKind};
use crate::{Context, Failure};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const CONNECTION_PATIENCE: Duration = Duration::from_secs(3);
/// Long enough for an election.
const BUSY_PATIENCE: Duration = Duration::from_secs(30);
const RETRIES_AFTER_LOST_ANSWER: usize = 3;
/// Fewer, as each has taken the whole time limit.
const RETRIES_AFTER_TIMEOUT: usize = 1;
const READS_AFTER_LOST_WRITE: usize = 5;

/// Whether a request may be sent again after the server may have acted on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// A read, or a write that is the same however often it is made.
    Safe,
    Unsafe,
}

/// Pauses that double, with jitter so that hosts do not come back in step.
pub struct Backoff {
    start: Instant,
    pauses: backon::ExponentialBackoff,
}

impl Default for Backoff {
    fn default() -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times()
            .with_jitter();
        Self {
            start: Instant::now(),
            pauses: pauses.build(),
        }
    }
}

impl Backoff {
    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }

    fn next_pause(&mut self) -> Duration {
        self.pauses.next().unwrap_or(LONGEST_PAUSE)
    }

    /// Pauses at least as long as the server asked.
    async fn pause_after(
        &mut self,
        fault: &RequestError,
        context: &Context,
    ) -> Result<(), RequestError> {
        let asked = fault.retry_after.unwrap_or_default();
        if asked > LONGEST_RETRY_AFTER {
            let (asked, limit) = (asked.as_secs(), LONGEST_RETRY_AFTER.as_secs());
            return Err(fault.clone().map(|failure| {
                failure.remedy(format!(
                    "it asks for a pause of {asked} seconds, and the limit is {limit}: \
                     run again later"
                ))
            }));
        }
        let _shown = context.waiting(format!("trying again: {fault}"));
        tokio::time::sleep(self.next_pause().max(asked)).await;
        Ok(())
    }
}

/// Calls `attempt` until it gives an answer, or a fault that is not worth or safe to try again.
pub async fn retry<T, Attempt>(
    context: &Context,
    repeat: Repeat,
    attempt: impl Fn() -> Attempt,
) -> Result<T, RequestError>
where
    Attempt: Future<Output = Result<T, RequestError>>,
{
    let mut backoff = Backoff::default();
    let (mut lost_answers, mut timeouts) = (0, 0);
    loop {
        let fault = match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(fault) => fault,
        };
        lost_answers += usize::from(fault.may_have_acted());
        timeouts += usize::from(fault.kind == RequestErrorKind::TimedOut);
        let tries_again = match fault.kind {
            RequestErrorKind::NotSent => backoff.elapsed() < CONNECTION_PATIENCE,
            RequestErrorKind::Busy => backoff.elapsed() < BUSY_PATIENCE,
            RequestErrorKind::Unconfirmed
            | RequestErrorKind::InFlight
            | RequestErrorKind::TimedOut => {
                repeat == Repeat::Safe
                    && lost_answers <= RETRIES_AFTER_LOST_ANSWER
                    && timeouts <= RETRIES_AFTER_TIMEOUT
            }
            RequestErrorKind::Refused(_) | RequestErrorKind::Conflict | RequestErrorKind::Final => {
                false
            }
        };
        if !tries_again {
            return Err(fault);
        }
        backoff.pause_after(&fault, context).await?;
    }
}

/// What the server does with a second copy of a write while it is still working on the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duplicate {
    /// A unique name or ID stops it, so the write may be sent again at any time.
    Refused,
    /// It makes a second object, so the write is sent again only once the first is over.
    Accepted,
}

/// Makes a write exactly once. If the answer to `write` is lost, `find` looks for its effect.
pub async fn write_once<T, Write, Find>(
    context: &Context,
    duplicate: Duplicate,
    write: impl Fn() -> Write,
    find: impl Fn() -> Find,
) -> Result<T, RequestError>
where
    Write: Future<Output = Result<T, RequestError>>,
    Find: Future<Output = Result<Option<T>, RequestError>>,
{
    let mut fault = match write().await {
        Err(fault) if fault.may_have_acted() => fault,
        answer => return answer,
    };
    let mut backoff = Backoff::default();
    let mut timeouts = usize::from(fault.kind == RequestErrorKind::TimedOut);
    for reads in 1..=READS_AFTER_LOST_WRITE {
        backoff.pause_after(&fault, context).await?;
        match find().await {
            Ok(Some(made)) => return Ok(made),
            Ok(None) => {}
            Err(conflict) if conflict.kind == RequestErrorKind::Conflict => return Err(conflict),
            Err(_) => return Err(may_still_happen(fault.failure)),
        }
        let is_over = fault.kind == RequestErrorKind::Unconfirmed;
        if reads == READS_AFTER_LOST_WRITE && is_over {
            return Err(fault.failure.into());
        }
        let may_repeat = is_over || duplicate == Duplicate::Refused;
        if !may_repeat || reads == READS_AFTER_LOST_WRITE || timeouts > RETRIES_AFTER_TIMEOUT {
            continue;
        }
        fault = match write().await {
            Err(again) if again.may_have_acted() => again,
            // The first copy may have arrived just before the second.
            Err(refusal) if !is_over => return find().await?.ok_or(refusal),
            answer => return answer,
        };
        timeouts += usize::from(fault.kind == RequestErrorKind::TimedOut);
    }
    Err(may_still_happen(fault.failure))
}

fn may_still_happen(failure: Failure) -> RequestError {
    let remedy = "the server may yet carry it out; once it is well, run again";
    RequestError::new(RequestErrorKind::InFlight, failure.remedy(remedy))
}
