//! The `openstack` crate's session with one service: it chooses the address, and signs requests.

use std::sync::Arc;

use gatewright_api::{Failure, Result};
use openstack::auth::AuthType;
use openstack::session::ServiceType;
use openstack::{EndpointFilters, Error, ErrorKind};
use reqwest::header::HeaderValue;
use reqwest::{Client, Method, RequestBuilder, Url};

use super::exchange::Exchange;
use super::token::Token;
use crate::config::{Endpoint, Service, Settings};

pub(super) struct Session {
    service: Service,
    inner: openstack::session::Session,
}

/// A login that has already been made. The crate's own have only project scope and no renewal.
#[derive(Debug)]
struct LoggedIn {
    token: Arc<Token>,
    service: Service,
    endpoint: Endpoint,
}

impl Session {
    pub(super) async fn new(
        service: Service,
        token: &Arc<Token>,
        settings: &Settings,
        exchange: &Exchange,
    ) -> Result<Self> {
        // Our client, since one that the crate made would load the system's certificates.
        let draft = exchange.request(Method::GET, settings.auth_url.clone());
        let (client, _) = draft.build_split();
        let endpoint = settings.endpoint(service);
        let login = LoggedIn {
            token: Arc::clone(token),
            service,
            endpoint: endpoint.clone(),
        };
        let session = openstack::session::Session::new_with_client(client, login).await;
        let mut inner = session.map_err(|error| failure(service, &error))?;
        let filters = inner.endpoint_filters_mut();
        filters.set_interfaces(endpoint.interfaces);
        filters.region.clone_from(&endpoint.region);
        if let Some(url) = &endpoint.address {
            inner.set_endpoint_override(service, versioned(service, url.clone()));
        }
        Ok(Self { service, inner })
    }

    /// The address of a path below the service's version.
    pub(super) async fn url(&self, path: &[&str]) -> Result<Url> {
        let path = Vec::from_iter(path.iter().map(ToString::to_string));
        let url = self.inner.get_endpoint(self.service, path).await;
        url.map_err(|error| failure(self.service, &error))
    }

    pub(super) async fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        let client = self.inner.client().inner();
        let signed = self.inner.auth_type().authenticate(client, request).await;
        signed.map_err(|error| failure(self.service, &error))
    }
}

#[async_trait::async_trait]
impl AuthType for LoggedIn {
    async fn authenticate(
        &self,
        _: &Client,
        request: RequestBuilder,
    ) -> Result<RequestBuilder, Error> {
        let mut token = HeaderValue::from_str(self.token.secret.expose())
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
        let listed = self.token.catalog.find(&self.endpoint, filters);
        let url = listed.and_then(|url| Url::parse(url).ok());
        if let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) {
            return Ok(versioned(self.service, url));
        }
        let interfaces = Vec::from_iter(filters.interfaces.iter().map(ToString::to_string));
        let (interfaces, types) = (interfaces.join(" or "), self.endpoint.types.join(" or "));
        let mut message = format!("the catalog has no {interfaces} {types} endpoint");
        if let Some(name) = &self.endpoint.name {
            message += &format!(" named `{name}`");
        }
        if let Some(region) = &filters.region {
            message += &format!(" in region `{region}`");
        }
        Err(Error::new(ErrorKind::EndpointNotFound, message))
    }

    async fn refresh(&self, _: &Client) -> Result<(), Error> {
        Ok(())
    }
}

impl ServiceType for Service {
    fn catalog_type(&self) -> &'static str {
        self.service_type()
    }

    /// Discovery costs a request, and sends the token on to whichever host the reply links to.
    fn version_discovery_supported(&self) -> bool {
        false
    }
}

/// Adds the version that we speak, unless the address has one.
fn versioned(service: Service, mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let is_version = |part: &str| {
        let number = part.strip_prefix('v');
        number.is_some_and(|number| number.parse::<f32>().is_ok())
    };
    let path = match service {
        // Their addresses may have a project's ID after the version.
        Service::Compute | Service::BlockStorage if path.rsplit('/').take(2).any(is_version) => {
            path.to_owned()
        }
        _ => {
            let root = path.trim_end_matches("/v2.0").trim_end_matches("/v3");
            format!("{root}/{}", service.version())
        }
    };
    url.set_path(&path);
    url
}

fn failure(service: Service, error: &Error) -> Failure {
    let prefix = service.service_type().replace('-', "_");
    Failure::new(error.to_string()).remedy(format!(
        "check `region_name` and `interface`, or set `{prefix}_endpoint_override`"
    ))
}

#[cfg(test)]
mod tests {
    use super::{Service, versioned};

    #[test]
    fn an_address_ends_up_with_one_version() {
        for (service, listed, expected) in [
            (Service::Network, "/", "/v2.0"),
            (Service::Network, "/networking/v2.0/", "/networking/v2.0"),
            (Service::Identity, "/v2.0", "/v3"),
            (Service::Compute, "/compute", "/compute/v2.1"),
            (Service::Compute, "/v2.1/0123", "/v2.1/0123"),
            (Service::BlockStorage, "/volume", "/volume/v3"),
            (Service::BlockStorage, "/volume/v3/0123/", "/volume/v3/0123"),
        ] {
            let url = format!("http://127.0.0.1{listed}").parse().unwrap();
            assert_eq!(versioned(service, url).path(), expected);
        }
    }
}
