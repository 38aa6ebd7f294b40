//! Gets an access token from an OpenID Connect provider.

use gatewright_api::http::RequestErrorKind;
use gatewright_api::{Failure, Result, Secret};
use reqwest::{Method, Url};

use super::exchange::{Effect, Exchange};
use super::fault::lacking;
use crate::config::{Grant, TokenEndpoint};
use crate::model::text;

const PROVIDER: &str = "the identity provider";

pub(super) async fn access_token(grant: &Grant, exchange: &Exchange) -> Result<Secret> {
    let url = match &grant.endpoint {
        TokenEndpoint::Given(url) => url.clone(),
        TokenEndpoint::Discovered(document) => discover(document, exchange).await?,
    };
    let mut form = vec![("scope", grant.scope.as_str())];
    match &grant.user {
        Some((name, password)) => form.extend([
            ("grant_type", "password"),
            ("username", name),
            ("password", password.expose()),
        ]),
        None => form.push(("grant_type", "client_credentials")),
    }
    let mut request = exchange.request(Method::POST, url);
    match &grant.client_secret {
        Some(secret) => request = request.basic_auth(&grant.client_id, Some(secret.expose())),
        None => form.push(("client_id", &grant.client_id)),
    }
    let reply = exchange.send(PROVIDER, request.form(&form), Effect::Repeatable);
    let reply = reply.await.map_err(|fault| {
        if matches!(fault.kind, RequestErrorKind::Refused(_)) {
            let remedy = "check `client_id`, `client_secret`, and the user's name and password";
            return fault.failure.remedy(remedy);
        }
        fault.failure
    })?;
    let token = text(&reply.body, &grant.token_field).ok_or_else(|| {
        lacking(&grant.token_field).remedy("check `access_token_type` and `openid_scope`")
    })?;
    exchange.context.run.secrets.conceal(token);
    Ok(Secret::new(token))
}

async fn discover(document: &Url, exchange: &Exchange) -> Result<Url> {
    let request = exchange.request(Method::GET, document.clone());
    let reply = exchange.send(PROVIDER, request, Effect::Repeatable).await?;
    let named = text(&reply.body, "token_endpoint").and_then(|url| Url::parse(url).ok());
    let remedy = "check `discovery_endpoint`, or give `access_token_endpoint`";
    let url = named.ok_or_else(|| lacking("token_endpoint").remedy(remedy))?;
    if document.scheme() == "https" && url.scheme() != "https" {
        let failure = Failure::new("the provider's `token_endpoint` is not an https address");
        return Err(failure.remedy(remedy));
    }
    Ok(url)
}
