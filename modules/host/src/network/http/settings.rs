//! The parameters that `uri` and `get_url` share.

use std::collections::BTreeMap;

use gatewright_api::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

const USUAL_AGENT: &str = "ansible-httpget";

#[derive(Clone, Deserialize, JsonSchema)]
pub(in crate::network) struct Settings {
    /// Headers for the request.
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    /// The `User-Agent` header.
    #[schemars(extend("default" = USUAL_AGENT))]
    pub(super) http_agent: String,
    /// Headers that are not sent on after a redirect. `Authorization` and `Cookie` never go on to
    /// another server.
    #[serde(default)]
    pub(super) unredirected_headers: Vec<String>,
    /// The name for basic authentication.
    #[schemars(extend("x-aliases" = ["user", "username"]))]
    pub(super) url_username: Option<String>,
    /// Its password.
    #[schemars(extend("x-aliases" = ["password"]))]
    pub(super) url_password: Option<Secret>,
    /// Send the login at once, and not only when the server asks for it.
    #[serde(default)]
    pub(super) force_basic_auth: bool,
    /// With no other login, take one from the host's `~/.netrc`.
    #[schemars(extend("default" = true))]
    pub(super) use_netrc: bool,
    /// Check the server's certificate.
    #[schemars(extend("default" = true))]
    pub(super) validate_certs: bool,
    /// A PEM file on the host with the certificates to trust.
    pub(super) ca_path: Option<String>,
    /// A PEM file on the host with a client certificate, and perhaps its key.
    pub(super) client_cert: Option<String>,
    /// A PEM file on the host with the client's key.
    pub(super) client_key: Option<String>,
    /// The TLS ciphers to offer, by OpenSSL's names. Needs curl on the host.
    pub(super) ciphers: Option<Vec<String>>,
    /// A Unix socket to connect to, in place of the URL's address. Needs curl on the host.
    pub(super) unix_socket: Option<String>,
    /// Obey the host's proxy variables.
    #[schemars(extend("default" = true))]
    pub(super) use_proxy: bool,
    /// Unpack a reply that comes with `Content-Encoding: gzip`.
    #[schemars(extend("default" = true))]
    pub(super) decompress: bool,
    /// Only `false` is supported: there is no Kerberos login.
    #[serde(default)]
    pub(super) use_gssapi: bool,
}

impl Settings {
    /// For a module that only has a URL to fetch.
    pub(super) fn plain(validate_certs: bool) -> Self {
        Self {
            headers: BTreeMap::new(),
            http_agent: USUAL_AGENT.to_owned(),
            unredirected_headers: Vec::new(),
            url_username: None,
            url_password: None,
            force_basic_auth: false,
            use_netrc: true,
            validate_certs,
            ca_path: None,
            client_cert: None,
            client_key: None,
            ciphers: None,
            unix_socket: None,
            use_proxy: true,
            decompress: true,
            use_gssapi: false,
        }
    }

    pub(super) fn needs_curl(&self) -> bool {
        self.ciphers.is_some() || self.unix_socket.is_some()
    }
}
