//! Where the agent is and who calls: a task's parameters, then `CONSUL_*`, then the defaults.

use std::time::Duration;

use gatewright_api::host::Environment;
use gatewright_api::{Context, Failure, Result, Secret, http};
use gatewright_data::Value;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::store::check_run::planned_token_file;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: f64 = 86400.0;

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Agent {
    /// The agent's address, as the task's host sees it. Default: from `CONSUL_HTTP_ADDR`, else
    /// `localhost`.
    pub(crate) host: Option<String>,
    /// The agent's port. Default: from `CONSUL_HTTP_ADDR`, else 8500.
    pub(crate) port: Option<u16>,
    /// `http` or `https`. Default: from `CONSUL_HTTP_SSL` or `CONSUL_HTTP_ADDR`, else `http`.
    pub(crate) scheme: Option<String>,
    /// Whether to verify the agent's certificate. Default: `CONSUL_HTTP_SSL_VERIFY`, else true.
    pub(crate) validate_certs: Option<bool>,
    /// A PEM file of trusted CAs, on the task's host. Default: `CONSUL_CACERT`, else the files in
    /// `CONSUL_CAPATH`.
    pub(crate) ca_path: Option<String>,
    /// A PEM client certificate, on the task's host. Default: `CONSUL_CLIENT_CERT`.
    pub(crate) client_cert: Option<String>,
    /// The client certificate's key, on the task's host. Default: `CONSUL_CLIENT_KEY`.
    pub(crate) client_key: Option<String>,
    /// Seconds to wait for each reply. Default: `GATEWRIGHT_CONSUL_TIMEOUT`, else 30. The
    /// one-time bootstrap call gets ten times as long.
    pub(crate) api_timeout: Option<f64>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Access {
    #[serde(flatten)]
    pub(crate) agent: Agent,
    /// The token to act with. Default: the content of `CONSUL_HTTP_TOKEN_FILE`, else
    /// `CONSUL_HTTP_TOKEN`.
    token: Option<Secret>,
}

/// The parts of `CONSUL_HTTP_ADDR`.
#[derive(Default)]
struct Parts<'a> {
    scheme: Option<&'a str>,
    host: Option<&'a str>,
    port: Option<u16>,
    /// What a reverse proxy wants in front of `/v1`.
    prefix: &'a str,
    socket: Option<&'a str>,
}

impl Agent {
    /// The parts of `CONSUL_HTTP_ADDR` that the parameters leave in force.
    fn parts<'a>(&self, environment: &'a Environment) -> Result<Parts<'a>> {
        let mut parts = match variable(environment, "CONSUL_HTTP_ADDR").map(split_address) {
            Some(Ok(parts)) => parts,
            Some(Err(failure)) if self.host.is_none() => return Err(failure),
            _ => Parts::default(),
        };
        parts
            .socket
            .take_if(|_| self.host.is_some() || self.port.is_some());
        if self.host.is_some() && self.host.as_deref() != parts.host {
            (parts.host, parts.prefix) = (None, "");
        }
        Ok(parts)
    }

    pub(super) fn url(&self, environment: &Environment) -> Result<Url> {
        let parts = self.parts(environment)?;
        let scheme = match &self.scheme {
            Some(scheme) => scheme.trim(),
            None if switch(environment, "CONSUL_HTTP_SSL")? == Some(true) => "https",
            None => parts.scheme.unwrap_or("http"),
        };
        if !is_web_scheme(scheme) {
            let message = format!("`scheme` must be http or https, not '{scheme}'");
            return Err(Failure::new(message).parameter("scheme"));
        }
        let host = self.host.as_deref().or(parts.host).unwrap_or("localhost");
        // To the `consul` command, an address without a port has the scheme's.
        let default_port = match parts.host {
            None => 8500,
            Some(_) if scheme.eq_ignore_ascii_case("https") => 443,
            Some(_) => 80,
        };
        let port = self.port.or(parts.port).unwrap_or(default_port);
        let mut url = origin(scheme, host.trim(), port)?;
        url.set_path(parts.prefix);
        Ok(url)
    }

    fn timeout(&self, environment: &Environment) -> Result<Duration> {
        const VARIABLE: &str = "GATEWRIGHT_CONSUL_TIMEOUT";
        let (source, seconds) = match (self.api_timeout, variable(environment, VARIABLE)) {
            (Some(seconds), _) => ("`api_timeout`", Some(seconds)),
            (None, Some(text)) => (VARIABLE, text.parse().ok()),
            (None, None) => return Ok(DEFAULT_TIMEOUT),
        };
        let seconds = seconds.filter(|seconds| *seconds > 0.0 && *seconds <= LONGEST_TIMEOUT);
        seconds.map(Duration::from_secs_f64).ok_or_else(|| {
            Failure::new(format!(
                "{source} must be a number of seconds above 0, and at most a day"
            ))
            .parameter("api_timeout")
        })
    }

    pub(super) fn options(&self, environment: &Environment) -> Result<http::Options> {
        let path = |given: &Option<String>, name| {
            let path = given.as_deref().or(variable(environment, name));
            path.filter(|path| !path.is_empty()).map(str::to_owned)
        };
        let options = http::Options {
            verify: match self.validate_certs {
                Some(verify) => verify,
                None => switch(environment, "CONSUL_HTTP_SSL_VERIFY")?.unwrap_or(true),
            },
            ca_file: path(&self.ca_path, "CONSUL_CACERT").or_else(|| path(&None, "CONSUL_CAPATH")),
            server_name: path(&None, "CONSUL_TLS_SERVER_NAME"),
            socket: self.parts(environment)?.socket.map(Into::into),
            proxy_rules: http::ProxyRules::Go,
            client_cert: path(&self.client_cert, "CONSUL_CLIENT_CERT"),
            client_key: path(&self.client_key, "CONSUL_CLIENT_KEY"),
            timeout: self.timeout(environment)?,
            ..http::Options::default()
        };
        if options.client_key.is_some() && options.client_cert.is_none() {
            return Err(
                Failure::new("a client key is given without its certificate")
                    .remedy("set `client_cert` or CONSUL_CLIENT_CERT"),
            );
        }
        Ok(options)
    }
}

impl Access {
    /// The caller's secret. An empty one means that none is sent.
    pub(crate) async fn token(&self, context: &Context) -> Result<Option<Secret>> {
        let token = match &self.token {
            Some(token) => token.clone(),
            None => token_of_environment(context).await?,
        };
        context.run.secrets.conceal(token.expose());
        Ok(tidy_secret(&token))
    }
}

/// A secret without the white space that files and pipes add; `None` if empty.
pub(crate) fn tidy_secret(secret: &Secret) -> Option<Secret> {
    let text = secret.expose().trim();
    (!text.is_empty()).then(|| Secret::new(text))
}

async fn token_of_environment(context: &Context) -> Result<Secret> {
    let environment = context.host.environment().await?;
    let plain = variable(&environment, "CONSUL_HTTP_TOKEN").unwrap_or_default();
    context.run.secrets.conceal(plain);
    let Some(path) = variable(&environment, "CONSUL_HTTP_TOKEN_FILE") else {
        return Ok(Secret::new(plain));
    };
    if let Some(planned) = planned_token_file(path, context) {
        return Ok(planned);
    }
    let content = context.host.read_file(path).await?.ok_or_else(|| {
        Failure::new(format!(
            "CONSUL_HTTP_TOKEN_FILE names {path}, which does not exist"
        ))
        .remedy("give its path on the host that the task runs on, or set `token`")
    })?;
    let saved = Secret::new(gatewright_data::text::decode(&content, path.as_ref())?);
    Ok(tidy_secret(&saved).unwrap_or_else(|| Secret::new(plain)))
}

pub(super) fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    let value = environment.get(name).map(|value| value.trim());
    value.filter(|value| !value.is_empty())
}

fn switch(environment: &Environment, name: &str) -> Result<Option<bool>> {
    let parse = |text| {
        let flag = Value::from(text).to_switch();
        flag.ok_or_else(|| Failure::new(format!("{name} must be true or false, not '{text}'")))
    };
    variable(environment, name).map(parse).transpose()
}

fn is_web_scheme(scheme: &str) -> bool {
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

fn split_address(address: &str) -> Result<Parts<'_>> {
    // The value is not quoted, as it may hold a password.
    let unusable = |why: &str| {
        Failure::new(format!("CONSUL_HTTP_ADDR {why}"))
            .remedy("set it to [SCHEME://]HOST:PORT, or give `host` and `port`")
    };
    let (scheme, rest) = match address.split_once("://") {
        Some((scheme, rest)) if is_web_scheme(scheme) => (Some(scheme), rest),
        Some(("unix", socket)) => {
            return Ok(Parts {
                socket: Some(socket),
                ..Parts::default()
            });
        }
        Some(_) => return Err(unusable("has a scheme other than http, https and unix")),
        None => (None, address),
    };
    if rest.contains('@') {
        return Err(unusable("has a login, which belongs in CONSUL_HTTP_AUTH"));
    }
    let (rest, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    if scheme.is_none() && !prefix.is_empty() {
        return Err(unusable("has a path, and no scheme"));
    }
    let (host, port) = match rest.rsplit_once(':') {
        Some((host, port)) if !rest.ends_with(']') => {
            let port = port.parse().map_err(|_| unusable("has a bad port"))?;
            (host, Some(port))
        }
        _ => (rest, None),
    };
    Ok(Parts {
        scheme,
        host: Some(host).filter(|host| !host.is_empty()),
        port,
        prefix,
        socket: None,
    })
}

fn origin(scheme: &str, host: &str, port: u16) -> Result<Url> {
    let text = match host.parse::<std::net::Ipv6Addr>() {
        Ok(address) => format!("{scheme}://[{address}]:{port}"),
        Err(_) => format!("{scheme}://{host}:{port}"),
    };
    let url = Url::parse(&text).ok();
    url.filter(|_| !host.contains(['/', '\\', '@', '?', '#']))
        .ok_or_else(|| {
            Failure::new(format!("'{host}' is not a host name or an IP address"))
                .remedy("give the name alone; `scheme` and `port` take the rest")
                .parameter("host")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(agent: &Agent, variables: &[(&str, &str)]) -> Result<String> {
        let owned = |(name, value): &(&str, &str)| ((*name).to_owned(), (*value).to_owned());
        let url = agent.url(&variables.iter().map(owned).collect())?;
        Ok(url.to_string())
    }

    #[test]
    fn each_part_of_the_address_has_its_own_default() {
        for (address, expected) in [
            ("", "http://localhost:8500/"),
            ("a.test", "http://a.test/"),
            ("https://a.test/consul", "https://a.test/consul"),
            (" HTTPS://a.test:1/\r", "https://a.test:1/"),
            (":1", "http://localhost:1/"),
            ("[::1]", "http://[::1]/"),
            ("[::1]:1", "http://[::1]:1/"),
        ] {
            let found = url(&Agent::default(), &[("CONSUL_HTTP_ADDR", address)]);
            assert_eq!(found.unwrap(), expected);
        }
    }

    #[test]
    fn a_parameter_outranks_its_part_alone() {
        let agent = Agent {
            host: Some("::1".into()),
            ..Agent::default()
        };
        let variables = [
            ("CONSUL_HTTP_ADDR", "http://a.test:1"),
            ("CONSUL_HTTP_SSL", "true"),
        ];
        assert_eq!(url(&agent, &variables).unwrap(), "https://[::1]:1/");
    }

    #[test]
    fn an_address_that_cannot_be_used_never_becomes_the_default() {
        for address in ["a:b", "a:1/path", "u:p@a:1", "ftp://a"] {
            let found = url(&Agent::default(), &[("CONSUL_HTTP_ADDR", address)]);
            assert!(found.is_err(), "{address}");
        }
    }
}
