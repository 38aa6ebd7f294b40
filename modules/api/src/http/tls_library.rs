//! Hands certificates to OpenSSL, which takes all that users' other tools take.
//!
//! rustls has two jobs beside it. reqwest sets a TLS library up even for plain HTTP, and OpenSSL
//! would read the system's store for that. And only rustls lets a chain end at an intermediate CA.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use native_tls::TlsConnector;
use openssl::pkey::PKey;
use openssl::x509::X509;
use reqwest::{Certificate, ClientBuilder, Identity};

use crate::{Failure, Result};

/// Each takes about a tenth of a second to make, and a fleet's hosts mostly share one.
static CONNECTORS: LazyLock<Mutex<HashMap<Trust, Option<TlsConnector>>>> =
    LazyLock::new(Mutex::default);

/// Whom a client trusts, and who it says it is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Trust {
    pub verify: bool,
    /// Certificates in PEM form. `None` stands for the controller's own store.
    pub authorities: Option<Vec<u8>>,
    /// A certificate, its chain and its key, in PEM form.
    pub identity: Option<Vec<u8>>,
}

impl Trust {
    pub fn apply(&self, builder: ClientBuilder) -> Result<ClientBuilder> {
        let mut known = CONNECTORS.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(self) {
            known.insert(self.clone(), self.for_openssl()?);
        }
        match known.get(self).cloned().flatten() {
            Some(connector) => Ok(builder.use_preconfigured_tls(connector)),
            None => self.with_rustls(builder),
        }
    }

    /// `None` if all the authorities are intermediate ones.
    fn for_openssl(&self) -> Result<Option<TlsConnector>> {
        let mut connector = TlsConnector::builder();
        connector.danger_accept_invalid_certs(!self.verify);
        if let Some(pem) = &self.authorities {
            let authorities = X509::stack_from_pem(pem).map_err(unfit_authority)?;
            if authorities.is_empty() {
                return Err(unfit_authority("it holds no certificate in PEM form"));
            }
            if !authorities.iter().any(is_root) {
                return Ok(None);
            }
            connector.disable_built_in_roots(true);
            for authority in authorities {
                let der = authority.to_der().map_err(unfit_authority)?;
                let authority = native_tls::Certificate::from_der(&der).map_err(unfit_authority)?;
                connector.add_root_certificate(authority);
            }
        }
        if let Some(pem) = &self.identity {
            // Without a passphrase to try, OpenSSL would ask for one on the terminal.
            let key = PKey::private_key_from_pem_passphrase(pem, b"");
            let key = key.and_then(|key| key.private_key_to_pem_pkcs8());
            let identity = native_tls::Identity::from_pkcs8(pem, &key.map_err(unfit_identity)?);
            connector.identity(identity.map_err(unfit_identity)?);
        }
        connector.build().map(Some).map_err(unfit_identity)
    }

    fn with_rustls(&self, builder: ClientBuilder) -> Result<ClientBuilder> {
        let mut builder = builder
            .use_rustls_tls()
            .danger_accept_invalid_certs(!self.verify);
        let pem = self.authorities.as_deref().unwrap_or_default();
        for authority in Certificate::from_pem_bundle(pem).map_err(unfit_authority)? {
            builder = builder.add_root_certificate(authority);
        }
        if let Some(pem) = &self.identity {
            builder = builder.identity(Identity::from_pem(pem).map_err(unfit_identity)?);
        }
        Ok(builder)
    }
}

fn is_root(certificate: &X509) -> bool {
    let key = certificate.public_key();
    key.is_ok_and(|key| certificate.verify(&key).unwrap_or(false))
}

fn unfit_authority(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot use the CA file: {cause}"))
        .remedy("name a file that has a BEGIN CERTIFICATE line")
}

fn unfit_identity(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!(
        "cannot use the client certificate and its key: {cause}"
    ))
    .remedy("give both in PEM form, with a key that belongs to it and has no passphrase")
}
