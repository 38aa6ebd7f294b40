//! The only file that knows the `openstack` crate: it finds Neutron and signs requests.

use std::sync::Arc;

use gatewright_api::{Failure, Result};
use openstack::auth::AuthType;
use openstack::session::ServiceType;
use openstack::{EndpointFilters, Error, ErrorKind, InterfaceType};
use reqwest::header::HeaderValue;
use reqwest::{Client, Method, RequestBuilder, Url};

use super::exchange::Exchange;
use super::login::Token;
use crate::config::{Interface, Settings};
use crate::model::text;

/// The use of one token with one Neutron.
pub(super) struct Session(openstack::session::Session);

/// The crate's own logins lack application credentials by name, domain IDs and renewal on demand.
#[derive(Debug)]
struct Issued(Arc<Token>);

#[derive(Clone, Copy)]
struct Neutron;

impl Session {
    pub(super) async fn new(
        token: &Arc<Token>,
        settings: &Settings,
        exchange: &Exchange,
    ) -> Result<Self> {
        // Ours, since one that the crate made would load the system's certificates. It only drafts.
        let draft = exchange.request(Method::GET, settings.auth_url.clone(), None);
        let (client, _) = draft.build_split();
        let session = openstack::session::Session::new_with_client(client, Issued(token.clone()));
        let mut session = session.await.map_err(failure)?;
        session.set_endpoint_interface(match settings.interface {
            Interface::Public => InterfaceType::Public,
            Interface::Internal => InterfaceType::Internal,
            Interface::Admin => InterfaceType::Admin,
        });
        if let Some(region) = &settings.region {
            session.set_region(region);
        }
        if let Some(url) = &settings.endpoint_override {
            session.set_endpoint_override(Neutron, versioned(url.clone()));
        }
        Ok(Self(session))
    }

    /// The address of a path under Neutron's `/v2.0`.
    pub(super) async fn url(&self, path: &[&str]) -> Result<Url> {
        let path: Vec<String> = path.iter().map(|part| (*part).to_owned()).collect();
        self.0.get_endpoint(Neutron, path).await.map_err(failure)
    }

    pub(super) async fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        let client = self.0.client().inner();
        let signed = self.0.auth_type().authenticate(client, request);
        signed.await.map_err(failure)
    }
}

#[async_trait::async_trait]
impl AuthType for Issued {
    async fn authenticate(
        &self,
        _: &Client,
        request: RequestBuilder,
    ) -> Result<RequestBuilder, Error> {
        let mut token = HeaderValue::from_str(self.0.secret.expose())
            .map_err(|_| Error::new(ErrorKind::InvalidResponse, "the token is malformed"))?;
        token.set_sensitive(true);
        Ok(request.header("X-Auth-Token", token))
    }

    async fn get_endpoint(
        &self,
        _: &Client,
        _: &str,
        filters: &EndpointFilters,
    ) -> Result<Url, Error> {
        let interface = filters.interfaces.first().copied().unwrap_or_default();
        let (interface, region) = (interface.to_string(), filters.region.as_deref());
        let services = self.0.services.iter();
        let mut endpoints = services
            .flat_map(|service| service["endpoints"].as_array())
            .flatten();
        let endpoint = endpoints.find(|endpoint| {
            let regions = [text(endpoint, "region_id"), text(endpoint, "region")];
            endpoint["interface"] == *interface && (region.is_none() || regions.contains(&region))
        });
        let url = endpoint.and_then(|endpoint| Url::parse(text(endpoint, "url")?).ok());
        url.map(versioned).ok_or_else(|| {
            let place = region.map(|name| format!(" in region `{name}`"));
            let place = place.unwrap_or_default();
            let message = format!("the catalog has no {interface} network endpoint{place}");
            Error::new(ErrorKind::EndpointNotFound, message)
        })
    }

    async fn refresh(&self, _: &Client) -> Result<(), Error> {
        Ok(())
    }
}

impl ServiceType for Neutron {
    fn catalog_type(&self) -> &'static str {
        "network"
    }

    /// Discovery costs a request, and trusts a link that proxies often get wrong.
    fn version_discovery_supported(&self) -> bool {
        false
    }
}

fn versioned(mut url: Url) -> Url {
    let root = url.path().trim_end_matches('/').trim_end_matches("/v2.0");
    url.set_path(&format!("{root}/v2.0"));
    url
}

fn failure(error: Error) -> Failure {
    Failure::new(error.to_string())
        .remedy("check `region_name` and `interface`, or set `network_endpoint_override`")
}
