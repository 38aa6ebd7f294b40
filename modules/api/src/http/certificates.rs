//! Certificates, read from the task's host.

use super::Options;
use crate::host::Script;
use crate::{Failure, Host, Result};

pub(super) const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Whom a client trusts, and who it says it is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Certificates {
    pub(super) verify: bool,
    /// `None` stands for the controller's own store.
    pub(super) authorities: Option<PemFile>,
    /// A certificate, its issuers and its key.
    pub(super) identity: Option<PemFile>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PemFile {
    pub(super) path: String,
    pub(super) content: Vec<u8>,
}

impl PemFile {
    pub fn new(path: &str, content: &[u8]) -> Self {
        let text = String::from_utf8_lossy(content);
        // OpenSSL passes over a BEGIN line that is indented or follows a byte order mark.
        let lines = text
            .lines()
            .map(|line| line.trim_matches('\u{feff}').trim());
        Self {
            path: path.to_owned(),
            content: (Vec::from_iter(lines).join("\n") + "\n").into_bytes(),
        }
    }
}

impl Certificates {
    pub(super) async fn read(options: &Options, host: &dyn Host) -> Result<Self> {
        let mut certificates = Self {
            verify: options.verify,
            authorities: None,
            identity: None,
        };
        if let Some(path) = &options.client_cert {
            let mut identity = read(host, "client certificate", path).await?;
            if let Some(path) = &options.client_key {
                let key = read(host, "client key", path).await?;
                identity.content.extend(key.content);
            }
            certificates.identity = Some(identity);
        }
        if options.verify {
            certificates.authorities = authorities(options, host).await?;
        }
        Ok(certificates)
    }
}

async fn authorities(options: &Options, host: &dyn Host) -> Result<Option<PemFile>> {
    let environment = host.environment().await?;
    let from_environment = environment
        .get("SSL_CERT_FILE")
        .filter(|path| !path.is_empty());
    if let Some(path) = options.ca_file.as_ref().or(from_environment) {
        let read_folder = Script::new(include_str!("read_folder.sh")).arg(path);
        let folder = host.script(read_folder).await?;
        if folder.succeeded() {
            return Ok(Some(PemFile::new(path, &folder.stdout)));
        }
        return read(host, "CA", path).await.map(Some);
    }
    if !host.is_local() {
        for path in SYSTEM_BUNDLES {
            if let Some(content) = host.read_file(path).await? {
                return Ok(Some(PemFile::new(path, &content)));
            }
        }
    }
    Ok(None)
}

async fn read(host: &dyn Host, what: &str, path: &str) -> Result<PemFile> {
    let content = host.read_file(path).await?.ok_or_else(|| {
        Failure::new(format!("the {what} file {path} does not exist"))
            .remedy("give its path on the host that the task runs on")
    })?;
    let (text, _) = gatewright_data::text::decode_lossily(&content);
    Ok(PemFile::new(path, text.as_bytes()))
}
