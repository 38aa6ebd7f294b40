//! Signed requests to one cloud, with one more login when a token is rejected.

use std::collections::HashSet;
use std::sync::Arc;

use gatewright_api::{Context, Failure, Result, Secrets};
use reqwest::{Method, StatusCode, Url};
use serde_json::Value as Json;

use super::Fault;
use super::exchange::{Effect, Exchange, Reply};
use super::login::{Login, Token, identity_url};
use super::session::Session;
use crate::config::{Access, Settings};
use crate::model::text;

const MOST_PAGES: usize = 10_000;
const LARGEST_LIST: usize = 256 << 20;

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
        let mut url = with_query(first, query);
        let (mut items, mut size) = (Vec::new(), 0);
        let (mut visited, mut ids) = (HashSet::new(), HashSet::new());
        let endless = |why: String| {
            Failure::new(format!(
                "Neutron's list of {collection} does not end: {why}"
            ))
            .remedy("narrow the task with a project or a name, or check the server's paging")
        };
        while visited.len() < MOST_PAGES && size < LARGEST_LIST {
            if !visited.insert(url.clone()) {
                return Err(endless("its pages form a loop".to_owned()).into());
            }
            let page = self.send(
                "Neutron",
                Method::GET,
                url.clone(),
                None,
                Effect::Repeatable,
            );
            let mut page = page.await?;
            size += page.size;
            let Some(Json::Array(found)) = page.body.get_mut(collection).map(Json::take) else {
                return Err(lacking(collection).into());
            };
            let is_new = |item: &Json| item.is_object() && ids.insert(item["id"].to_string());
            items.extend(found.into_iter().filter(is_new));
            // Only the query is taken: the link's host may be wrong behind a proxy, or a stranger's.
            match next_link(&page.body[format!("{collection}_links")]) {
                Some(link) => url.set_query(link.split_once('?').map(|(_, query)| query)),
                None => return Ok(items),
            }
        }
        let limits = format!("{MOST_PAGES} pages or {} MiB", LARGEST_LIST >> 20);
        Err(endless(format!("it is over the limit of {limits}")).into())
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

fn next_link(links: &Json) -> Option<&str> {
    let next = links.as_array()?.iter().find(|link| link["rel"] == "next");
    text(next?, "href")
}
