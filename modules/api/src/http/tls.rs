//! TLS by OpenSSL, which accepts the certificates that users' other tools accept.

use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::LazyLock;
use std::{env, fmt};

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{
    self, Ssl, SslContext, SslContextBuilder, SslMethod, SslMode, SslOptions, SslVerifyMode,
    SslVersion,
};
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use openssl::x509::{X509, X509VerifyResult};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_openssl::SslStream;

use super::certificates::{Certificates, PemFile, SYSTEM_BUNDLES};
use crate::{Failure, Result};

/// Parsing a system's certificates is slow, and a fleet's hosts mostly have the same ones.
static CONTEXTS: LazyLock<Mutex<HashMap<Certificates, Tls>>> = LazyLock::new(Mutex::default);

#[derive(Clone)]
pub(super) struct Tls(SslContext);

impl Tls {
    pub(super) fn new(certificates: Certificates) -> Result<Self> {
        let mut contexts = CONTEXTS.lock();
        if let Some(known) = contexts.get(&certificates) {
            return Ok(known.clone());
        }
        let mut context = client_context(certificates.verify).map_err(unusable)?;
        match &certificates.authorities {
            Some(file) => trust_file(&mut context, file)?,
            None if certificates.verify => trust_system(&mut context)?,
            None => {}
        }
        if let Some(file) = &certificates.identity {
            identify(&mut context, file)?;
        }
        let tls = Self(context.build());
        contexts.insert(certificates, tls.clone());
        Ok(tls)
    }

    /// `server` is the DNS name or IP address that the certificate must list.
    pub(super) async fn handshake<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        server: &str,
        stream: S,
    ) -> Result<SslStream<S>, Box<dyn Error + Send + Sync>> {
        let mut session = Ssl::new(&self.0)?;
        if let Ok(address) = server.parse::<IpAddr>() {
            session.param_mut().set_ip(address)?;
        } else {
            let name = server.strip_suffix('.').filter(|name| !name.is_empty());
            let name = name.unwrap_or(server);
            session.set_hostname(name)?;
            session.param_mut().set_host(name)?;
        }
        let mut stream = SslStream::new(session, stream)?;
        let Err(error) = Pin::new(&mut stream).connect().await else {
            return Ok(stream);
        };
        Err(match (reason(&error), stream.ssl().verify_result()) {
            (Some(reason @ "certificate verify failed"), verdict)
                if verdict != X509VerifyResult::OK =>
            {
                TlsError(format!("{reason}: {}", verdict.error_string())).into()
            }
            (Some(reason), _) => TlsError(reason.to_owned()).into(),
            (None, _) => error.into(),
        })
    }
}

/// Not `SslConnector`, which parses the system's certificates even when a file replaces them.
fn client_context(verify: bool) -> Result<SslContextBuilder, ErrorStack> {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    // Many servers close a connection without saying so, and Python and Go let them.
    context.set_options(SslOptions::ALL | SslOptions::IGNORE_UNEXPECTED_EOF);
    // A write that had to wait is repeated from another buffer.
    context.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE);
    if verify {
        context.set_verify(SslVerifyMode::PEER);
    }
    let rules = context.verify_param_mut();
    rules.set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
    // As in curl and Go, a trusted certificate need not be a root.
    rules.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    Ok(context)
}

fn trust_file(context: &mut SslContextBuilder, file: &PemFile) -> Result<()> {
    let authorities = X509::stack_from_pem(&file.content).unwrap_or_default();
    if authorities.is_empty() {
        let message = format!("the CA file {} is not certificates in PEM form", file.path);
        return Err(Failure::new(message)
            .remedy("name a file with whole certificates, each after a BEGIN CERTIFICATE line"));
    }
    for authority in authorities {
        let store = context.cert_store_mut();
        store.add_cert(authority).map_err(unusable)?;
    }
    Ok(())
}

/// OpenSSL's own default paths are those of the system that built the binary.
fn trust_system(context: &mut SslContextBuilder) -> Result<()> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let bundle = variable("SSL_CERT_FILE").or_else(|| {
        let mut usual = SYSTEM_BUNDLES.into_iter().map(str::to_owned);
        usual.find(|path| Path::new(path).exists())
    });
    if let Some(path) = bundle {
        let content = std::fs::read(&path).map_err(|error| {
            Failure::new(format!("cannot read the CA file {path}: {error}"))
                .remedy("set SSL_CERT_FILE to a readable file of certificates")
        })?;
        trust_file(context, &PemFile::new(&path, &content))?;
    }
    let folders = variable("SSL_CERT_DIR").unwrap_or_else(|| "/etc/ssl/certs".to_owned());
    let loaded = context.load_verify_locations(None, Some(Path::new(&folders)));
    loaded.map_err(unusable)
}

fn identify(context: &mut SslContextBuilder, file: &PemFile) -> Result<()> {
    let chain = X509::stack_from_pem(&file.content).unwrap_or_default();
    // Without a passphrase to try, OpenSSL would ask for one on the terminal.
    let key = PKey::private_key_from_pem_passphrase(&file.content, b"");
    let (Some((own, issuers)), Ok(key)) = (chain.split_first(), key) else {
        let path = &file.path;
        let message = format!("{path} and its key are not a certificate and a key in PEM form");
        return Err(Failure::new(message).remedy("give both, the key without a passphrase"));
    };
    let mut install = || {
        context.set_certificate(own)?;
        for issuer in issuers {
            context.add_extra_chain_cert(issuer.clone())?;
        }
        context.set_private_key(&key)?;
        context.check_private_key()
    };
    install().map_err(|error| {
        unusable(error)
            .during(format_args!("the client certificate {}", file.path))
            .remedy("check that the client key belongs to the client certificate")
    })
}

fn unusable(error: ErrorStack) -> Failure {
    let reason = first_reason(&error).unwrap_or("no reason given");
    Failure::new(format!("cannot set up TLS: {reason}"))
}

fn first_reason(error: &ErrorStack) -> Option<&'static str> {
    error.errors().first()?.reason()
}

/// `None` if the connection failed, and not TLS.
fn reason(error: &ssl::Error) -> Option<&'static str> {
    error.ssl_error()?.errors().last()?.reason()
}

/// One side refused the other before any request was read.
#[derive(Debug, Clone)]
pub(super) struct TlsError(String);

impl TlsError {
    pub(super) fn of(error: &(dyn Error + 'static)) -> Option<Self> {
        // In TLS 1.3 a server refuses a client certificate after the client's handshake has ended.
        let late_refusal = (error.downcast_ref().and_then(reason))
            .filter(|reason| reason.contains("alert") && !reason.contains("record"))
            .filter(|reason| !reason.contains("internal error"))
            .map(|reason| Self(reason.to_owned()));
        late_refusal.or_else(|| error.downcast_ref().cloned())
    }

    pub(super) fn remedy(&self) -> &'static str {
        let says = |words: &[&str]| words.iter().any(|word| self.0.contains(word));
        if says(&["mismatch"]) {
            "use a name that the server's certificate lists"
        } else if says(&["protocol version", "unsupported protocol"]) {
            "turn on TLS 1.2 or later in the server"
        } else if says(&["alert"]) {
            "the server may want a client certificate, or another one"
        } else if says(&["expired", "not yet valid"]) {
            "renew the server's certificate, or correct the clock"
        } else if says(&["too weak"]) {
            "issue the server a certificate with a stronger key and digest"
        } else if says(&["certificate"]) {
            "give the certificate of the CA that signed the server's"
        } else if says(&["wrong version number", "packet length", "record layer"]) {
            "this port does not seem to speak TLS: try http"
        } else {
            "check the server's TLS settings"
        }
    }
}

impl fmt::Display for TlsError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Error for TlsError {}
