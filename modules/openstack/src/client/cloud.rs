//! Signed requests to any service of one cloud, with one more login when a token is rejected.

use std::sync::Arc;

use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::{Context, Failure, Result};
use reqwest::{Method, StatusCode};
use serde_json::Value as Json;

use super::exchange::{Effect, Exchange, Reply, json_body};
use super::fault::{NOT_OURS, is_missing_or_forbidden};
use super::login::{Login, post_login};
use super::pages::Pages;
use super::session::Session;
use super::token::Token;
use crate::config::{Access, Credentials, Service, Settings};
use crate::model::owner;

pub(crate) struct Cloud {
    pub(crate) settings: Settings,
    pub(super) exchange: Exchange,
    pub(super) login: Arc<Login>,
    /// The token that the task began with, for what it says of the user and the scope.
    pub(crate) token: Arc<Token>,
}

struct Request<'a> {
    service: Service,
    method: Method,
    path: &'a [&'a str],
    /// Already encoded.
    query: &'a str,
    body: Option<&'a Json>,
    effect: Effect,
}

impl Cloud {
    /// Logs in, unless this run already has.
    pub(crate) async fn connect(access: &Access, context: &Context) -> Result<Self> {
        let settings = Settings::load(access, context).await?;
        let exchange = Exchange::new(&settings, context).await?;
        let login = Login::of(&settings, context).await;
        let token = login.token(None, &settings, &exchange).await?;
        if let Some(asked) = &settings.asked_project {
            token.require_project(asked)?;
        }
        Ok(Self {
            settings,
            exchange,
            login,
            token,
        })
    }

    /// An address of the service that is the same for all credentials and interfaces.
    /// `None` if the cloud lacks the service.
    pub(crate) fn server(&self, service: Service) -> Option<String> {
        let endpoint = self.settings.endpoint(service);
        let given = || endpoint.address.as_ref().map(ToString::to_string);
        self.token.catalog.server(endpoint).or_else(given)
    }

    /// A token that Keystone takes now. The run's may have expired, or been revoked with a role.
    pub(crate) async fn valid_token(&self) -> Result<Arc<Token>> {
        match self
            .get(Service::Identity, &["auth", "projects"], &[])
            .await
        {
            // Any request renews a rejected token. A trust or access rules may forbid this one.
            Err(fault) if !matches!(fault.kind, RequestErrorKind::Refused(_)) => Err(fault.into()),
            _ => self.login.token(None, &self.settings, &self.exchange).await,
        }
    }

    /// Whether an application credential logs in with this secret.
    pub(crate) async fn accepts_credential(
        &self,
        id: &str,
        secret: &str,
    ) -> Result<bool, RequestError> {
        let body = Credentials::of_application(id, secret);
        match post_login(&body, &self.settings, &self.exchange).await {
            Err(fault) if fault.is(StatusCode::UNAUTHORIZED) || fault.is(StatusCode::NOT_FOUND) => {
                Ok(false)
            }
            login => login.map(|_| true),
        }
    }

    /// How many more objects of a Neutron resource a project may own. `None` if there is no limit,
    /// or none is told.
    pub(crate) async fn quota_left(&self, project: &str, resource: &str) -> Result<Option<i64>> {
        let path = ["quotas", project, "details"];
        let details = match self.get(Service::Network, &path, &[]).await {
            Err(error) if is_missing_or_forbidden(&error) => return Ok(None),
            reply => reply?,
        };
        let number = |name: &str| details["quota"][resource][name].as_i64();
        let [used, reserved] = ["used", "reserved"].map(|name| number(name).unwrap_or(0));
        let limit = number("limit").filter(|limit| *limit >= 0);
        Ok(limit.map(|limit| limit.saturating_sub(used.saturating_add(reserved))))
    }

    /// `path` is below the service's version, as `["projects", id]` is.
    pub(crate) async fn get(
        &self,
        service: Service,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Json, RequestError> {
        Ok(self.read(service, path, &encoded(query)).await?.body)
    }

    /// The items of every page of a list. `collection` is their key in a reply.
    pub(crate) async fn list(
        &self,
        service: Service,
        path: &[&str],
        collection: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Json>, RequestError> {
        let mut pages = Pages::new(service, collection, encoded(query));
        while let Some(query) = pages.next_query()? {
            let page = self.read(service, path, &query).await?;
            pages.add(page.body, page.size)?;
        }
        Ok(pages.into_items())
    }

    /// Sends a request with any method. A reply without a body is null.
    pub(crate) async fn send(
        &self,
        service: Service,
        method: Method,
        path: &[&str],
        body: Option<&Json>,
        effect: Effect,
    ) -> Result<Json, RequestError> {
        let request = Request {
            service,
            method,
            path,
            query: "",
            body,
            effect,
        };
        match self.authenticated(&request).await {
            // Neutron says 400, with no type of its own, to a member who names another project.
            Err(fault) if fault.is(StatusCode::BAD_REQUEST) && self.is_for_others(body) => {
                Err(fault.map(|failure| failure.remedy(NOT_OURS)))
            }
            reply => Ok(reply?.body),
        }
    }

    fn is_for_others(&self, body: Option<&Json>) -> bool {
        let objects = body.and_then(Json::as_object).into_iter().flatten();
        let mut owners = objects.filter_map(|(_, inner)| owner(inner.get(0).unwrap_or(inner)));
        !self.token.is_admin && owners.any(|owner| Some(owner) != self.token.project_id())
    }

    async fn read(
        &self,
        service: Service,
        path: &[&str],
        query: &str,
    ) -> Result<Reply, RequestError> {
        let request = Request {
            service,
            method: Method::GET,
            path,
            query,
            body: None,
            effect: Effect::Repeatable,
        };
        self.authenticated(&request).await
    }

    async fn authenticated(&self, request: &Request<'_>) -> Result<Reply, RequestError> {
        check_path(request)?;
        if request.service == Service::Network {
            self.token.require_any_project()?;
        }
        let (settings, exchange) = (&self.settings, &self.exchange);
        let token = self.login.token(None, settings, exchange).await?;
        match self.send_with(&token, request).await {
            Err(fault) if fault.is(StatusCode::UNAUTHORIZED) => {
                let renewed = self.login.token(Some(&token), settings, exchange).await?;
                self.send_with(&renewed, request).await
            }
            reply => reply,
        }
    }

    async fn send_with(
        &self,
        token: &Arc<Token>,
        request: &Request<'_>,
    ) -> Result<Reply, RequestError> {
        let session = Session::new(request.service, token, &self.settings, &self.exchange).await?;
        let mut url = session.url(request.path).await?;
        url.set_query(Some(request.query).filter(|query| !query.is_empty()));
        let mut draft = self.exchange.request(request.method.clone(), url);
        if let Some(body) = request.body {
            draft = json_body(draft, body.to_string());
        }
        let signed = session.sign(draft).await?;
        let server = request.service.name();
        self.exchange.send(server, signed, request.effect).await
    }
}

/// No ID has these forms, and in a path they would lead to some other object.
fn check_path(request: &Request<'_>) -> Result<(), RequestError> {
    let misleads = |part: &&&str| matches!(**part, "" | "." | "..") || part.contains('/');
    let Some(part) = request.path.iter().find(misleads) else {
        return Ok(());
    };
    let message = format!(
        "{} has nothing with the ID `{part}`",
        request.service.name()
    );
    let not_found = RequestErrorKind::Refused(StatusCode::NOT_FOUND);
    Err(RequestError::new(
        not_found,
        Failure::new(message).remedy("correct the ID"),
    ))
}

fn encoded(query: &[(&str, &str)]) -> String {
    let mut text = form_urlencoded::Serializer::new(String::new());
    text.extend_pairs(query).finish()
}
