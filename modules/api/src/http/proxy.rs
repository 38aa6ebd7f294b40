//! The proxy variables of the task's host.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::Url;
use reqwest::header::HeaderValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use crate::host::Environment;
use crate::{Failure, Result, Secrets};

const LONGEST_LINE: u64 = 64 * 1024;

/// Whose reading of the proxy variables to follow: that of the tool which users know for a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProxyRules {
    Python,
    /// Loopback is never proxied, `all_proxy` is ignored, and names in capitals come first.
    Go,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Proxy {
    url: Url,
    authorization: Option<HeaderValue>,
}

impl Proxy {
    pub(super) fn for_url(
        url: &Url,
        rules: ProxyRules,
        environment: &Environment,
        secrets: &Secrets,
    ) -> Result<Option<Self>> {
        let variable = |name: &str| {
            let (lower, upper) = (environment.get(name), environment.get(&name.to_uppercase()));
            let value = match rules {
                ProxyRules::Python => lower.or(upper),
                ProxyRules::Go => upper.filter(|value| !value.is_empty()).or(lower),
            };
            value.map(String::as_str).filter(|value| !value.is_empty())
        };
        let for_scheme = variable(&format!("{}_proxy", url.scheme()));
        let setting = match rules {
            ProxyRules::Python => for_scheme.or(variable("all_proxy")),
            ProxyRules::Go => for_scheme.filter(|_| !is_loopback(url)),
        };
        let Some(setting) = setting else {
            return Ok(None);
        };
        if let Some(password) = Url::parse(setting).ok().as_ref().and_then(Url::password) {
            secrets.conceal(password);
        }
        if is_exempt(url, variable("no_proxy").unwrap_or_default()) {
            return Ok(None);
        }
        let unusable = || {
            Failure::new("the proxy variable is not the URL of an http:// proxy")
                .remedy("no other kind is supported: use one, or add the server to no_proxy")
        };
        let found = intercept(url, setting, "").ok_or_else(unusable)?;
        let url = Url::parse(&found.uri().to_string()).ok();
        let url = url
            .filter(|url| url.scheme() == "http")
            .ok_or_else(unusable)?;
        Ok(Some(Self {
            url,
            authorization: found.basic_auth().cloned(),
        }))
    }

    pub(super) fn url(&self) -> &Url {
        &self.url
    }

    pub(super) fn direct(&self) -> Result<reqwest::Proxy> {
        let proxy = reqwest::Proxy::all(self.url.clone());
        let proxy = proxy.map_err(|_| Failure::new("the proxy variable is not a usable URL"))?;
        Ok(self
            .authorization
            .iter()
            .cloned()
            .fold(proxy, reqwest::Proxy::custom_http_auth))
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.') == "localhost",
    }
}

fn is_exempt(url: &Url, no_proxy: &str) -> bool {
    // Python takes `HOST:PORT` for that port alone. The matcher knows only hosts and networks.
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let entries = no_proxy.split(',').map(str::trim);
    let hosts = entries.flat_map(|entry| [Some(entry), entry.strip_suffix(&port)]);
    let hosts = Vec::from_iter(hosts.flatten().map(|host| host.trim_matches(['[', ']'])));
    no_proxy == "*" || intercept(url, "any-proxy", &hosts.join(",")).is_none()
}

/// `None` if `url` is among the `exempt`, or if `proxy` cannot be understood.
fn intercept(url: &Url, proxy: &str, exempt: &str) -> Option<Intercept> {
    let origin = url.origin().ascii_serialization().parse().ok()?;
    let matcher = Matcher::builder().all(proxy).no(exempt).build();
    matcher.intercept(&origin)
}

/// Speaks to a remote host's proxy for reqwest, which knows no proxy behind a Unix socket.
pub(super) struct Relay {
    folder: tempfile::TempDir,
    listener: tokio::task::JoinHandle<()>,
}

#[derive(Clone)]
struct Passage {
    proxy_socket: PathBuf,
    target: Url,
    authorization: String,
}

impl Relay {
    pub(super) fn start(proxy: &Proxy, proxy_socket: &Path, target: &Url) -> Result<Self> {
        let unusable = |error| Failure::new(format!("cannot make a socket for the proxy: {error}"));
        // The connection's own folder is private, and is removed however the run ends.
        let folder = tempfile::tempdir_in(proxy_socket.parent().unwrap_or(proxy_socket))
            .map_err(unusable)?;
        let listener = UnixListener::bind(folder.path().join("p")).map_err(unusable)?;
        let credentials = proxy
            .authorization
            .as_ref()
            .and_then(|value| value.to_str().ok());
        let passage = Passage {
            proxy_socket: proxy_socket.to_owned(),
            target: target.clone(),
            authorization: credentials
                .map(|value| format!("Proxy-Authorization: {value}\r\n"))
                .unwrap_or_default(),
        };
        let listener = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                // A failure closes the stream, which the request then reports.
                tokio::spawn(passage.clone().serve(client));
            }
        });
        Ok(Self { folder, listener })
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.folder.path().join("p")
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

impl Passage {
    async fn serve(self, client: UnixStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let mut proxy = BufReader::new(UnixStream::connect(&self.proxy_socket).await?);
        if self.target.scheme() == "https" {
            self.open_tunnel(&mut proxy).await?;
        } else {
            let origin = self.target.origin().ascii_serialization();
            let request = line(&mut client)
                .await?
                .replacen(" /", &format!(" {origin}/"), 1);
            proxy
                .write_all((request + &self.authorization).as_bytes())
                .await?;
        }
        tokio::io::copy_bidirectional(&mut client, &mut proxy)
            .await
            .map(drop)
    }

    async fn open_tunnel(&self, proxy: &mut BufReader<UnixStream>) -> io::Result<()> {
        let host = self.target.host_str().unwrap_or_default();
        let target = format!("{host}:{}", self.target.port().unwrap_or(443));
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
            self.authorization
        );
        proxy.write_all(request.as_bytes()).await?;
        if line(proxy).await?.split_whitespace().nth(1) != Some("200") {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        while !line(proxy).await?.trim().is_empty() {}
        Ok(())
    }
}

async fn line(stream: &mut BufReader<UnixStream>) -> io::Result<String> {
    let mut line = String::new();
    stream.take(LONGEST_LINE).read_line(&mut line).await?;
    Ok(line)
}
