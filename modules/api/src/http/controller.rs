//! HTTP from the controller outside any task, as lookups and `galaxy` speak it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url};
use tokio::sync::Mutex;

use super::certificates::{Certificates, PemFile};
use super::dial::Dialer;
use super::proxy::{Proxy, ProxyRules};
use super::tls::Tls;
use super::transport::Transport;
use super::{RequestError, address_of, needs_tls, request_builder};
use crate::host::Route;
use crate::{Result, Secrets};

#[derive(Clone)]
pub struct ControllerOptions {
    pub verify: bool,
    /// Replaces the controller's trusted certificates.
    pub ca_file: Option<PemFile>,
    /// A Unix socket to connect to, in place of the URL's host and port.
    pub socket: Option<PathBuf>,
    pub use_proxy: bool,
    /// The longest silence.
    pub timeout: Duration,
}

/// Its connections belong to the runtime that opened them.
pub struct ControllerClient {
    options: ControllerOptions,
    drafts: reqwest::Client,
    by_origin: Mutex<HashMap<String, Transport>>,
}

impl ControllerClient {
    pub fn new(options: ControllerOptions) -> Result<Self> {
        Ok(Self {
            options,
            drafts: request_builder()?,
            by_origin: Mutex::default(),
        })
    }

    /// Starts a request. Send it with [`ControllerClient::send`], never with its own `send`.
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.drafts.request(method, url)
    }

    /// Sends a request once. Any status is an answer, not a fault.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, RequestError> {
        let request = request
            .build()
            .map_err(|error| RequestError::of_request(&error))?;
        let url = request.url().clone();
        let response = self.transport_for(&url).await?.execute(request).await;
        response.map_err(|error| RequestError::of_transport(&*error, &url, None))
    }

    async fn transport_for(&self, url: &Url) -> Result<Transport> {
        address_of(url)?;
        let origin = url.origin().ascii_serialization();
        let mut by_origin = self.by_origin.lock().await;
        if let Some(known) = by_origin.get(&origin) {
            return Ok(known.clone());
        }
        let transport = Transport::new(self.dialer(url)?, self.options.timeout);
        by_origin.insert(origin, transport.clone());
        Ok(transport)
    }

    fn dialer(&self, url: &Url) -> Result<Dialer> {
        let options = &self.options;
        let mut proxy = None;
        if options.use_proxy && options.socket.is_none() {
            let variables = std::env::vars_os().filter_map(|(name, value)| {
                Some((name.into_string().ok()?, value.into_string().ok()?))
            });
            let secrets = Secrets::default();
            proxy = Proxy::for_url(url, ProxyRules::Python, &variables.collect(), &secrets)?;
        }
        let certificates = Certificates {
            verify: options.verify,
            authorities: options.ca_file.clone(),
            identity: None,
        };
        let tls = needs_tls(url, proxy.as_ref()).then(|| Tls::new(certificates));
        Ok(Dialer {
            route: options.socket.clone().map_or(Route::Direct, Route::Socket),
            proxy,
            tls: tls.transpose()?,
            server_name: None,
        })
    }
}
