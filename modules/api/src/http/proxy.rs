//! The proxy variables of the task's host.

use std::net::IpAddr;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::Url;
use reqwest::header::HeaderValue;

use crate::host::Environment;
use crate::{Failure, Result, Secrets};

/// Whose reading of the proxy variables to follow: that of the tool which users know for a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProxyRules {
    Python,
    /// Loopback is never proxied, `all_proxy` is ignored, and names in capitals come first.
    Go,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Proxy {
    pub(super) url: Url,
    pub(super) authorization: Option<HeaderValue>,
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
            Failure::new("the proxy variable is not the URL of an http:// or https:// proxy")
                .remedy("no other kind is supported: use one, or add the server to no_proxy")
        };
        let found = intercept(url, setting, "").ok_or_else(unusable)?;
        let url = Url::parse(&found.uri().to_string()).ok();
        let url = url
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(unusable)?;
        Ok(Some(Self {
            url,
            authorization: found.basic_auth().cloned(),
        }))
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
