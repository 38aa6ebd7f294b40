//! Certificates, read from the task's host.

use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HOST;
use reqwest::{Certificate, ClientBuilder, Identity, Request};

use super::Options;
use crate::host::Script;
use crate::{Failure, Host, Result};

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub(super) async fn configure(
    mut builder: ClientBuilder,
    options: &Options,
    host: &dyn Host,
) -> Result<ClientBuilder> {
    if let Some(path) = &options.client_cert {
        builder = builder.identity(identity(path, options.client_key.as_deref(), host).await?);
    }
    if !options.verify {
        return Ok(builder.danger_accept_invalid_certs(true));
    }
    Ok(match roots(options, host).await? {
        Some(roots) => roots
            .into_iter()
            .fold(builder, ClientBuilder::add_root_certificate),
        None => builder.tls_built_in_root_certs(true),
    })
}

/// reqwest checks a certificate against the URL's host. So the server's name goes there, and the
/// real host into the `Host` header and into [`dialling`].
pub(super) fn with_server_name(mut request: Request, options: &Options) -> Result<Request> {
    let url = request.url().clone();
    let Some(name) = options
        .server_name
        .as_deref()
        .filter(|_| url.scheme() == "https")
    else {
        return Ok(request);
    };
    let without_port = name.split(':').next();
    let is_set = request.url_mut().set_host(without_port).is_ok();
    // An IP address in the URL would be dialled as it is.
    if !is_set || request.url().domain().is_none() && *request.url() != url {
        return Err(
            Failure::new(format!("the TLS server name '{name}' is not a DNS name"))
                .remedy("give a DNS name that the server's certificate lists"),
        );
    }
    let host = url.authority().parse().ok();
    request.headers_mut().extend(host.map(|host| (HOST, host)));
    Ok(request)
}

/// Has the client connect to `address`, whatever host a URL names.
pub(super) fn dialling(
    builder: ClientBuilder,
    address: String,
    has_proxy: bool,
) -> Result<ClientBuilder> {
    if has_proxy {
        return Err(
            Failure::new("a TLS server name cannot be used through a proxy")
                .remedy(format!("add {address} to no_proxy")),
        );
    }
    Ok(builder.dns_resolver(Arc::new(FixedAddress(address))))
}

struct FixedAddress(String);

impl Resolve for FixedAddress {
    fn resolve(&self, _: Name) -> Resolving {
        let found = tokio::net::lookup_host((self.0.clone(), 0));
        Box::pin(async move { Ok(Box::new(found.await?) as Addrs) })
    }
}

/// `None` stands for the controller's own store.
async fn roots(options: &Options, host: &dyn Host) -> Result<Option<Vec<Certificate>>> {
    let environment = host.environment().await?;
    let from_environment = environment
        .get("SSL_CERT_FILE")
        .filter(|path| !path.is_empty());
    if let Some(path) = options.ca_file.as_ref().or(from_environment) {
        let read_folder = Script::new(include_str!("read_folder.sh")).arg(path);
        let folder = host.script(read_folder).await?;
        let pem = if folder.succeeded() {
            folder.stdout
        } else {
            read(host, "CA", path).await?
        };
        return certificates(path, &pem).map(Some);
    }
    if !host.is_local() {
        for path in SYSTEM_BUNDLES {
            if let Some(pem) = host.read_file(path).await? {
                return certificates(path, &pem).map(Some);
            }
        }
    }
    Ok(None)
}

fn certificates(path: &str, pem: &[u8]) -> Result<Vec<Certificate>> {
    let found = Certificate::from_pem_bundle(pem)
        .ok()
        .filter(|found| !found.is_empty());
    found.ok_or_else(|| {
        Failure::new(format!(
            "the CA file {path} holds no certificate in PEM form"
        ))
        .remedy("name a file that has a BEGIN CERTIFICATE line")
    })
}

async fn identity(certificate: &str, key: Option<&str>, host: &dyn Host) -> Result<Identity> {
    let mut pem = read(host, "client certificate", certificate).await?;
    if let Some(key) = key {
        pem.push(b'\n');
        pem.extend(read(host, "client key", key).await?);
    }
    Identity::from_pem(&pem).map_err(|_| {
        Failure::new(format!(
            "{certificate} and its key are not a certificate and a key in PEM form"
        ))
        .remedy("give both, the key without a passphrase")
    })
}

async fn read(host: &dyn Host, what: &str, path: &str) -> Result<Vec<u8>> {
    let content = host.read_file(path).await?.ok_or_else(|| {
        Failure::new(format!("the {what} file {path} does not exist"))
            .remedy("give its path on the host that the task runs on")
    })?;
    // Only the ASCII between the BEGIN and END lines counts.
    Ok(gatewright_data::text::decode_lossily(&content)
        .0
        .as_bytes()
        .to_vec())
}
