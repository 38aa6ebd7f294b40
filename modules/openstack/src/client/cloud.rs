//! Signed requests to one cloud, with one more login when a token is rejected.

use std::sync::Arc;

use gatewright_api::{Context, Failure, Result, Secrets};
use reqwest::{Method, StatusCode, Url};
use serde_json::Value as Json;

use super::Fault;
use super::exchange::{Effect, Exchange, Reply};
use super::login::{Login, Token, identity_url};
use super::pages::Pages;
use super::session::Session;
use crate::config::{Access, Settings};
use crate::model::text;

pub(super) struct Cloud {
    settings: Settings,
    secrets: Secrets,
    pub(super) exchange: Exchange,
    pub(super) login: Arc<Login>,
    /// The token that the task began with, for what it says of the user.
    pub(super) user: Arc<Token>,
    addresses: Session,
}

impl Cloud {
    pub(super) async fn connect(access: &Access, context: &Context) -> Result<Self> {
        let settings = Settings::load(access, context).await?;
        let exchange = Exchange::new(&settings, context).await?;
        let secrets = context.run.secrets.clone();
        let login = Login::of(&settings, context).await;
        let user = login.token(None, &settings, &exchange, &secrets).await?;
        if let Some(asked) = &settings.asked_project {
            user.require_project(asked)?;
        }
        Ok(Self {
            addresses: Session::new(&user, &settings, &exchange).await?,
            settings,
            secrets,
            exchange,
            login,
            user,
        })
    }

    /// The same for all credentials and interfaces that lead to one Neutron.
    pub(super) fn identity(&self) -> String {
        let services = self.user.services.iter();
        let endpoints = services.flat_map(|service| service["endpoints"].as_array());
        let endpoints: Vec<_> = endpoints.flatten().collect();
        let region_of = |endpoint| text(endpoint, "region_id").or(text(endpoint, "region"));
        let first = || region_of(endpoints.first()?);
        let region = self.settings.region.as_deref().or_else(first);
        let here = endpoints.iter().filter(|found| region_of(found) == region);
        let listed = here.filter_map(|endpoint| text(endpoint, "url")).min();
        let given = self.settings.endpoint_override.as_ref().map(Url::as_str);
        listed.or(given).unwrap_or_default().to_owned()
    }

    pub(super) async fn keystone(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Json, Fault> {
        let url = with_query(identity_url(&self.settings, path), query);
        let reply = self.send("Keystone", Method::GET, url, None, Effect::Repeatable);
        Ok(reply.await?.body)
    }

    pub(super) async fn neutron(
        &self,
        method: Method,
        path: &[&str],
        body: Option<&Json>,
        effect: Effect,
    ) -> Result<Json, Fault> {
        let url = self.addresses.url(path).await?;
        Ok(self.send("Neutron", method, url, body, effect).await?.body)
    }

    /// Every page of one of Neutron's collections, such as `security_groups`.
    pub(super) async fn list(
        &self,
        collection: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Json>, Fault> {
        let first = self.addresses.url(&[&collection.replace('_', "-")]).await?;
        let mut pages = Pages::new(collection, with_query(first, query));
        while let Some(url) = pages.next_url()? {
            let page = self.send("Neutron", Method::GET, url, None, Effect::Repeatable);
            let page = page.await?;
            pages.add(page.body, page.size)?;
        }
        Ok(pages.into_items())
    }

    async fn send(
        &self,
        service: &str,
        method: Method,
        url: Url,
        body: Option<&Json>,
        effect: Effect,
    ) -> Result<Reply, Fault> {
        let body = body.map(Json::to_string);
        let (settings, exchange) = (&self.settings, &self.exchange);
        let mut rejected = None;
        loop {
            let token = self
                .login
                .token(rejected.as_ref(), settings, exchange, &self.secrets)
                .await?;
            let request = exchange.request(method.clone(), url.clone(), body.as_deref());
            let session = Session::new(&token, settings, exchange).await?;
            let request = session.sign(request).await?;
            match exchange.send(service, request, effect).await {
                Err(fault) if fault.is(StatusCode::UNAUTHORIZED) && rejected.is_none() => {
                    rejected = Some(token);
                }
                answer => return answer,
            }
        }
    }
}

/// The failure for a reply in JSON that is not the one asked for.
pub(super) fn lacking(field: &str) -> Failure {
    Failure::new(format!("the server's reply has no `{field}`"))
        .remedy("check that the address is the right service's")
}

fn with_query(mut url: Url, query: &[(&str, &str)]) -> Url {
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    url
}
