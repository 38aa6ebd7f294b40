//! The settings of a login through an OpenID Connect provider.

use gatewright_api::{Failure, Result, Secret};
use reqwest::Url;

use super::access::AuthType;
use super::credentials::{missing, required};
use super::layer::Layer;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct OpenId {
    /// Keystone's names for the provider and its protocol.
    pub(crate) identity_provider: String,
    pub(crate) protocol: String,
    pub(crate) access_token: AccessToken,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum AccessToken {
    Given(Secret),
    Requested(Box<Grant>),
}

/// A request to the provider for an access token.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Grant {
    pub(crate) endpoint: TokenEndpoint,
    pub(crate) client_id: String,
    pub(crate) client_secret: Option<Secret>,
    pub(crate) scope: String,
    /// A name and a password. Without them the client logs in as itself.
    pub(crate) user: Option<(String, Secret)>,
    /// The field of the provider's reply that Keystone wants.
    pub(crate) token_field: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum TokenEndpoint {
    Given(Url),
    /// The address of a discovery document that names it.
    Discovered(Url),
}

impl OpenId {
    pub(super) fn new(auth_type: AuthType, cloud: &Layer) -> Result<Self> {
        let access_token = if auth_type == AuthType::V3OidcAccessToken {
            AccessToken::Given(Secret::new(required(cloud, "access_token")?.trim()))
        } else {
            AccessToken::Requested(Box::new(Grant::new(auth_type, cloud)?))
        };
        Ok(Self {
            identity_provider: required(cloud, "identity_provider")?,
            protocol: required(cloud, "protocol")?,
            access_token,
        })
    }

    pub(super) fn who(&self) -> String {
        let who = match &self.access_token {
            AccessToken::Given(_) => "the access token".to_owned(),
            AccessToken::Requested(grant) => match &grant.user {
                Some((name, _)) => format!("user `{name}`"),
                None => format!("client `{}`", grant.client_id),
            },
        };
        format!("{who} of provider `{}`", self.identity_provider)
    }
}

impl Grant {
    fn new(auth_type: AuthType, cloud: &Layer) -> Result<Self> {
        if cloud.has("idp_otp_key") {
            let failure = Failure::new("`idp_otp_key` is not supported: it needs a prompt");
            return Err(failure.remedy("get an access token, and use `v3oidcaccesstoken`"));
        }
        let endpoint = if let Some(url) = cloud.url("access_token_endpoint")? {
            TokenEndpoint::Given(url)
        } else {
            let url = cloud.url("discovery_endpoint")?;
            TokenEndpoint::Discovered(url.ok_or_else(|| missing("discovery_endpoint"))?)
        };
        let mut user = None;
        if auth_type == AuthType::V3OidcPassword {
            let password = Secret::new(required(cloud, "password")?);
            user = Some((required(cloud, "username")?, password));
        }
        let text_or = |key, default: &str| cloud.text(key).unwrap_or_else(|| default.to_owned());
        Ok(Self {
            endpoint,
            client_id: required(cloud, "client_id")?,
            client_secret: cloud.text("client_secret").map(Secret::new),
            scope: text_or("openid_scope", "openid profile"),
            user,
            token_field: text_or("access_token_type", "access_token"),
        })
    }
}
