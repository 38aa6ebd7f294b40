//! The parameters that every OpenStack module has.

use gatewright_api::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value as Json;

use super::layer::Layer;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Access {
    /// A cloud of clouds.yaml, by name, or a whole cloud as a mapping. Left out, it is `OS_CLOUD`,
    /// else the `OS_*` variables, else the only cloud in the file.
    #[serde(default)]
    #[schemars(extend("x-secret-keys" = true))]
    pub(crate) cloud: Json,
    /// Credentials. Each key replaces that of the chosen cloud.
    auth: Option<Auth>,
    /// How to log in. Left out, it is the cloud's way, else by password.
    auth_type: Option<AuthType>,
    /// The region whose services to use.
    pub(crate) region_name: Option<String>,
    /// Which of the catalog's endpoints to use. Left out, it is the cloud's, else public.
    #[schemars(extend("x-aliases" = ["endpoint_type"]))]
    pub(crate) interface: Option<Interface>,
    /// Whether to check the servers' certificates. They are checked unless this or the cloud says
    /// not to.
    #[schemars(extend("x-aliases" = ["verify"]))]
    pub(crate) validate_certs: Option<bool>,
    /// A PEM file with the authorities to trust, or a folder of such files.
    #[schemars(extend("x-aliases" = ["cacert"]))]
    pub(crate) ca_cert: Option<String>,
    /// A PEM file with the certificate to show to the servers, and perhaps its key.
    #[schemars(extend("x-aliases" = ["cert"]))]
    pub(crate) client_cert: Option<String>,
    /// A PEM file with the key of `client_cert`.
    #[schemars(extend("x-aliases" = ["key"]))]
    pub(crate) client_key: Option<String>,
    /// Seconds to wait for each reply. Left out, it is 60, and one more for each rule being made.
    api_timeout: Option<f64>,
    /// Has no effect: Keystone and Neutron make these changes at once.
    #[schemars(extend("default" = true))]
    wait: Option<bool>,
    /// Has no effect; see `api_timeout`.
    #[schemars(extend("default" = 180))]
    timeout: Option<i64>,
    /// Has no effect but a warning: there is no Python SDK to write a log.
    pub(crate) sdk_log_path: Option<String>,
    /// Has no effect; see `sdk_log_path`.
    #[schemars(extend("default" = "INFO"))]
    sdk_log_level: Option<LogLevel>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
struct Auth {
    /// Keystone's address, with or without `/v3`.
    auth_url: Option<String>,
    /// The user's name.
    #[schemars(extend("x-aliases" = ["user_name"]))]
    username: Option<String>,
    /// The user's ID, in place of a name and a domain.
    user_id: Option<String>,
    /// The user's password.
    #[serde(serialize_with = "exposed")]
    password: Option<Secret>,
    /// The name of the user's domain.
    user_domain_name: Option<String>,
    /// The ID of the user's domain.
    user_domain_id: Option<String>,
    /// The name of the project to work in.
    #[schemars(extend("x-aliases" = ["tenant_name"]))]
    project_name: Option<String>,
    /// The ID of the project to work in.
    #[schemars(extend("x-aliases" = ["tenant_id"]))]
    project_id: Option<String>,
    /// The name of the project's domain.
    project_domain_name: Option<String>,
    /// The ID of the project's domain.
    project_domain_id: Option<String>,
    /// The name of the domain of both the user and the project. Without a project, the domain to
    /// work in.
    domain_name: Option<String>,
    /// The ID of that domain.
    domain_id: Option<String>,
    /// The name of the domain to use where no other is given.
    default_domain_name: Option<String>,
    /// The ID of the domain to use where no other is given.
    #[schemars(extend("x-aliases" = ["default_domain"]))]
    default_domain_id: Option<String>,
    /// `all`, to work on the whole system in place of a project.
    system_scope: Option<String>,
    /// A trust to work under, in place of a project.
    trust_id: Option<String>,
    /// A Keystone token, for `auth_type: token`.
    #[serde(serialize_with = "exposed")]
    token: Option<Secret>,
    /// The ID of an application credential.
    application_credential_id: Option<String>,
    /// The name of an application credential; it needs the user too.
    application_credential_name: Option<String>,
    /// The secret of an application credential.
    #[serde(serialize_with = "exposed")]
    application_credential_secret: Option<Secret>,
    /// A one-time code, for `v3totp`.
    #[serde(serialize_with = "exposed")]
    passcode: Option<Secret>,
    /// The factors of `v3multifactor`, such as `v3password` and `v3totp`.
    auth_methods: Option<Vec<String>>,
    /// Keystone's name for an OpenID Connect provider.
    identity_provider: Option<String>,
    /// Keystone's name for the provider's protocol, often `openid`.
    protocol: Option<String>,
    /// The address of the provider's discovery document.
    discovery_endpoint: Option<String>,
    /// The address at which the provider gives tokens, in place of `discovery_endpoint`.
    access_token_endpoint: Option<String>,
    /// The client's ID at the provider.
    client_id: Option<String>,
    /// The client's secret at the provider.
    #[serde(serialize_with = "exposed")]
    client_secret: Option<Secret>,
    /// What to ask the provider for. Left out, it is `openid profile`.
    #[schemars(extend("x-aliases" = ["scope"]))]
    openid_scope: Option<String>,
    /// Which of the provider's tokens Keystone wants. Left out, it is `access_token`.
    access_token_type: Option<String>,
    /// A token from the provider, for `v3oidcaccesstoken`.
    #[serde(serialize_with = "exposed")]
    access_token: Option<Secret>,
}

/// `Auth` is serialised only to become a [`Layer`].
fn exposed<S: Serializer>(secret: &Option<Secret>, to: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(Secret::expose).serialize(to)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum AuthType {
    Password,
    V3Password,
    Token,
    V3Token,
    V3ApplicationCredential,
    V3Totp,
    V3MultiFactor,
    V3OidcPassword,
    V3OidcClientCredentials,
    V3OidcAccessToken,
}

impl AuthType {
    pub(super) fn is_openid(self) -> bool {
        matches!(
            self,
            Self::V3OidcPassword | Self::V3OidcClientCredentials | Self::V3OidcAccessToken
        )
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Interface {
    #[default]
    Public,
    Internal,
    Admin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum LogLevel {
    Info,
    Debug,
}

impl Access {
    /// What the task itself says, in the keys of clouds.yaml.
    pub(super) fn layer(&self) -> Layer {
        Layer::from_json(&serde_json::json!({
            "auth": self.auth,
            "auth_type": self.auth_type,
            "region_name": self.region_name,
            "interface": self.interface,
            "verify": self.validate_certs,
            "cacert": self.ca_cert,
            "cert": self.client_cert,
            "key": self.client_key,
            "api_timeout": self.api_timeout,
        }))
    }

    /// A parameter that is given although a whole cloud, as a mapping, leaves no place for it.
    pub(super) fn beside_mapping(&self) -> Option<&'static str> {
        let interface = self.interface.unwrap_or_default();
        let given = [
            ("auth", self.auth.is_some()),
            ("auth_type", self.auth_type.is_some()),
            ("region_name", self.region_name.is_some()),
            ("api_timeout", self.api_timeout.is_some()),
            ("validate_certs", self.validate_certs.is_some()),
            ("ca_cert", self.ca_cert.is_some()),
            ("client_cert", self.client_cert.is_some()),
            ("client_key", self.client_key.is_some()),
            ("interface", interface != Interface::Public),
        ];
        given.iter().find(|(_, is)| *is).map(|(name, _)| *name)
    }
}
