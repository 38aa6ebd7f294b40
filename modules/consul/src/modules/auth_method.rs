use gatewright_api::store::{Object, Presence};
use gatewright_api::{About, Fields, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Access;
use crate::kinds::AUTH_METHOD;
use crate::objects::{Declared, Task};

const ACRONYMS: [&str; 7] = ["id", "ttl", "jwks", "jwt", "oidc", "iam", "sts"];

/// Creates, updates or removes an auth method, through which workloads log in for a token.
/// A parameter that is left out keeps its value. Removing a method removes its binding rules.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AuthMethod {
    /// The method's name.
    name: String,
    /// Whether the method is to exist.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// What it checks logins against. A new method needs it, and it cannot change.
    r#type: Option<Type>,
    /// What the method is for.
    description: Option<String>,
    /// Its name in Consul's web interface (Consul 1.8).
    display_name: Option<String>,
    /// How long the tokens that it makes live, such as `1h` (Consul 1.8).
    max_token_ttl: Option<String>,
    /// Whether the tokens that it makes hold in one datacenter or in all (Consul 1.8).
    token_locality: Option<Locality>,
    /// The type's own settings, replaced whole. Top-level keys may be in snake case.
    config: Option<Fields>,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Type {
    Kubernetes,
    Jwt,
    Oidc,
    AwsIam,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Locality {
    Local,
    Global,
}

impl Declared for AuthMethod {
    const ABOUT: About = About {
        name: "consul_auth_method",
        summary: "Manage a Consul ACL auth method",
        examples: r#"- name: Let pods log in
  community.general.consul_auth_method:
    name: cluster
    type: kubernetes
    config:
      host: https://kubernetes.example.org:6443
      ca_cert: "{{ lookup('file', 'cluster.pem') }}"
      service_account_jwt: "{{ reviewer_jwt }}"
"#,
        command_examples: "gatewright consul auth-method --name cluster --description Staging",
        returns: &[
            (
                "auth_method",
                "The method as Consul has it; null when absent.",
            ),
            super::OPERATION,
        ],
        batches: true,
        ..super::GROUPED
    };

    fn access(&self) -> &Access {
        &self.access
    }

    fn task(&self) -> Result<Task> {
        let renamed = |(key, value): (String, _)| (camel_case(&key), value);
        let entries = self.config.clone().map(|it| it.into_iter().map(renamed));
        let lifetime = super::duration("max_token_ttl", self.max_token_ttl.clone())?;
        let locality = self.token_locality.as_ref().map(|it| json!(it));
        let fields = Object::default()
            .with("Config", entries.map(Fields::from_iter))
            .with("Type", self.r#type.as_ref().map(|it| json!(it)))
            .with("Description", self.description.clone())
            .with("DisplayName", self.display_name.clone())
            .with("MaxTokenTTL", lifetime)
            .with("TokenLocality", locality);
        Task::named(&AUTH_METHOD, &self.name, self.state, fields)
    }
}

fn camel_case(key: &str) -> String {
    let capitalize = |word: &str| {
        if ACRONYMS.contains(&word) {
            return word.to_uppercase();
        }
        let mut letters = word.chars();
        let first = letters.next().map(|first| first.to_ascii_uppercase());
        first.into_iter().chain(letters).collect()
    };
    key.split('_').map(capitalize).collect()
}

#[cfg(test)]
mod tests {
    use super::camel_case;

    #[test]
    fn config_keys_take_consuls_spelling() {
        assert_eq!(camel_case("oidc_client_id"), "OIDCClientID");
        assert_eq!(camel_case("service_account_jwt"), "ServiceAccountJWT");
        assert_eq!(camel_case("CACert"), "CACert");
    }
}
