//! Sends a request, under the one retry policy.

use std::time::{Duration, Instant};

use gatewright_api::http::{Repeat, RequestError, RequestErrorKind, retry};
use gatewright_api::{Failure, Result, Secret};
use reqwest::Method;
use reqwest::header::HeaderValue;

use super::{Client, Reply, Request};

const REPLY_LIMIT: usize = 128 << 20;
/// A request this soon after one that was given up, as a loop's next item is, does not wait again.
const SAME_OUTAGE: Duration = Duration::from_secs(1);

impl Client {
    pub(in crate::store) async fn send(
        &self,
        method: Method,
        request: &Request,
        repeat: Repeat,
    ) -> Result<Reply, RequestError> {
        let known = self.known();
        let outage = known.outage.lock().clone();
        let answer = match outage.filter(|(seen, _)| seen.elapsed() < SAME_OUTAGE) {
            Some((_, fault)) if !self.has_leader().await => Err(fault),
            _ => {
                retry(&self.context, repeat, || {
                    self.send_once(method.clone(), request)
                })
                .await
            }
        };
        if let Err(fault) = &answer
            && matches!(
                fault.kind,
                RequestErrorKind::Busy | RequestErrorKind::NotSent
            )
        {
            *known.outage.lock() = Some((Instant::now(), fault.clone()));
        }
        answer
    }

    pub(in crate::store) async fn put(
        &self,
        request: &Request,
        repeat: Repeat,
    ) -> Result<Reply, RequestError> {
        self.send(Method::PUT, request, repeat).await
    }

    /// An agent answers this at once, where it holds other requests for seconds.
    async fn has_leader(&self) -> bool {
        let reply = self.get_once(&Request::to("status/leader")).await;
        reply
            .and_then(|it| it.json::<String>())
            .is_ok_and(|it| !it.is_empty())
    }

    pub(in crate::store) async fn send_once(
        &self,
        method: Method,
        request: &Request,
    ) -> Result<Reply, RequestError> {
        let mut draft = self
            .http
            .request(method, request.url(&self.base))
            .timeout(self.time_limit)
            .body(request.body.clone());
        if let Some(token) = &self.token {
            draft = draft.header("X-Consul-Token", token_header(token)?);
        }
        if let Some(login) = self.login.as_ref().map(Secret::expose) {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            draft = draft.basic_auth(user, Some(password));
        }

        Reply::classified(self.http.exchange(draft, REPLY_LIMIT).await?, self.origin())
    }
}

fn token_header(token: &Secret) -> Result<HeaderValue> {
    let mut header = HeaderValue::from_str(token.expose()).map_err(|_| {
        Failure::new("the token has a line break or a control character in it")
            .remedy("give the token's secret alone")
    })?;
    header.set_sensitive(true);
    Ok(header)
}
