//! HTTP as the task's host would speak it: its network, its certificates, its proxy variables.
//!
//! The client never follows a redirect by itself, as a token's header would follow them too.

mod certificates;
mod controller;
mod dial;
mod fault;
mod proxy;
pub mod redirect;
mod reply;
mod retry;
mod tls;
mod transport;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{IntoUrl, Method, Request, RequestBuilder, Response, Url};
use tokio::sync::OnceCell;

use certificates::Certificates;
pub use certificates::PemFile;
pub use controller::{ControllerClient, ControllerOptions};
use dial::Dialer;
pub use fault::{RequestError, RequestErrorKind};
use proxy::Proxy;
pub use proxy::ProxyRules;
pub use reply::{REQUESTS_AT_ONCE, Reply, read_body};
pub use retry::{Backoff, Duplicate, Repeat, retry, write_once};
use tls::Tls;
use transport::Transport;

use crate::host::Route;
use crate::{Context, Failure, Host, Result, Run, Terminal};

/// How to connect. The paths are on the task's host.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Options {
    pub verify: bool,
    /// A PEM file, or a folder of them, that replaces the host's trusted certificates.
    pub ca_file: Option<String>,
    /// The name that the server's certificate must have, in place of the URL's host.
    pub server_name: Option<String>,
    /// A Unix socket to connect to, in place of the URL's host and port.
    pub socket: Option<PathBuf>,
    /// A PEM file, which may hold the key too.
    pub client_cert: Option<String>,
    pub client_key: Option<String>,
    pub use_proxy: bool,
    pub proxy_rules: ProxyRules,
    /// The longest silence: while connecting, or between two reads. To limit a whole
    /// request, use [`RequestBuilder::timeout`] as well.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            verify: true,
            ca_file: None,
            server_name: None,
            socket: None,
            client_cert: None,
            client_key: None,
            use_proxy: true,
            proxy_rules: ProxyRules::Python,
            timeout: Duration::from_secs(60),
        }
    }
}

/// Cheap to make and to clone: connections are kept for the run.
#[derive(Clone)]
pub struct Client {
    host: Arc<dyn Host>,
    run: Arc<Run>,
    terminal: Arc<dyn Terminal>,
    options: Options,
    drafts: reqwest::Client,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    host: String,
    origin: String,
    route: Route,
    proxy: Option<Proxy>,
    options: Options,
}

#[derive(Default)]
struct Clients {
    /// Only builds requests; it never connects.
    drafts: OnceCell<reqwest::Client>,
    connected: Mutex<HashMap<Key, Arc<OnceCell<Transport>>>>,
}

impl Client {
    pub async fn new(context: &Context, options: &Options) -> Result<Self> {
        let clients = context.run.shared::<Clients>();
        let drafts = clients
            .drafts
            .get_or_try_init(async || request_builder())
            .await?
            .clone();
        Ok(Self {
            host: Arc::clone(&context.host),
            run: Arc::clone(&context.run),
            terminal: Arc::clone(&context.terminal),
            options: options.clone(),
            drafts,
        })
    }

    /// Starts a request. Send it with [`Client::send`], never with its own `send`.
    pub fn request(&self, method: Method, url: impl IntoUrl) -> RequestBuilder {
        self.drafts.request(method, url)
    }

    /// Sends a request once. Any status is an answer, not a fault.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, RequestError> {
        let request = request
            .build()
            .map_err(|error| RequestError::of_request(&error))?;
        self.execute(request).await
    }

    async fn execute(&self, request: Request) -> Result<Response, RequestError> {
        let url = request.url().clone();
        let (transport, route) = self.transport_for(&url).await?;
        match transport.execute(request).await {
            Ok(response) => Ok(response),
            Err(error) if route == Route::Direct || fault::is_timeout(&*error) => {
                Err(RequestError::of_transport(&*error, &url, None))
            }
            Err(error) => {
                let cause = self.host.route_fault().await;
                Err(RequestError::of_transport(&*error, &url, cause))
            }
        }
    }

    async fn transport_for(&self, url: &Url) -> Result<(Transport, Route)> {
        let (route, proxy) = self.route_to(url).await?;
        let key = Key {
            host: self.host.identity().to_owned(),
            origin: url.origin().ascii_serialization(),
            route: route.clone(),
            proxy: proxy.clone(),
            options: self.options.clone(),
        };
        let cell = {
            let clients = self.run.shared::<Clients>();
            let mut connected = clients.connected.lock();
            Arc::clone(connected.entry(key).or_default())
        };
        let transport = cell
            .get_or_try_init(|| self.connect(url, &route, proxy))
            .await?;
        Ok((transport.clone(), route))
    }

    async fn route_to(&self, url: &Url) -> Result<(Route, Option<Proxy>)> {
        if let Some(socket) = &self.options.socket {
            if self.host.is_local() {
                return Ok((Route::Socket(socket.clone()), None));
            }
            let message = format!(
                "cannot reach {}: it is a Unix socket on a remote host",
                socket.display()
            );
            return Err(Failure::new(message).remedy("give the server's `host` and `port`"));
        }
        let mut proxy = None;
        if self.options.use_proxy {
            let environment = self.host.environment().await?;
            proxy = Proxy::for_url(
                url,
                self.options.proxy_rules,
                &environment,
                &self.run.secrets,
            )?;
        }
        let (address, port) = address_of(proxy.as_ref().map_or(url, |proxy| &proxy.url))?;
        Ok((self.host.route(&address, port).await?, proxy))
    }

    async fn connect(&self, url: &Url, route: &Route, proxy: Option<Proxy>) -> Result<Transport> {
        let mut dialer = Dialer {
            route: route.clone(),
            proxy,
            tls: None,
            server_name: None,
        };
        if needs_tls(url, dialer.proxy.as_ref()) {
            let certificates = Certificates::read(&self.options, &*self.host).await?;
            dialer.tls = Some(Tls::new(certificates)?);
            let server_name = self.options.server_name.as_deref();
            dialer.server_name = server_name.map(without_port).transpose()?;
        }
        Ok(Transport::new(dialer, self.options.timeout))
    }
}

/// A client that only builds requests. It has no TLS, and must not send them.
fn request_builder() -> Result<reqwest::Client> {
    let client = reqwest::Client::builder().no_proxy().build();
    client.map_err(|error| Failure::new(format!("cannot set up HTTP: {error}")))
}

fn needs_tls(url: &Url, proxy: Option<&Proxy>) -> bool {
    url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.url.scheme() == "https")
}

fn without_port(server_name: &str) -> Result<String> {
    let url = Url::parse(&format!("https://{server_name}")).map_err(|_| {
        Failure::new(format!("the TLS server name '{server_name}' is not valid"))
            .remedy("give a name that the server's certificate lists")
    })?;
    Ok(address_of(&url)?.0)
}

fn address_of(url: &Url) -> Result<(String, u16)> {
    match (url.scheme(), url.host_str(), url.port_or_known_default()) {
        ("http" | "https", Some(host), Some(port)) => {
            Ok((host.trim_matches(['[', ']']).to_owned(), port))
        }
        (scheme, ..) => Err(
            Failure::new(format!("the URL scheme `{scheme}` is not supported"))
                .remedy("use a URL that starts with http:// or https://"),
        ),
    }
}
