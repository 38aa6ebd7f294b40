//! The request that logs in to Keystone.

use gatewright_api::{Failure, Result, Secret};
use serde_json::{Value as Json, json};

use super::access::AuthType;
use super::layer::Layer;

/// The JSON body of a login.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Credentials {
    pub(crate) body: Secret,
    /// Who logs in to what, for messages.
    pub(crate) who: String,
}

impl Credentials {
    pub(super) fn new(cloud: &Layer) -> Result<Self> {
        let (method, proof, who) = match auth_type(cloud)? {
            AuthType::Password | AuthType::V3Password => {
                let password = required(cloud, "password")?;
                let mut user = user(cloud)?;
                let who = format!("user {}", shown(&user));
                user["password"] = password.into();
                ("password", json!({ "user": user }), who)
            }
            AuthType::Token | AuthType::V3Token => {
                let proof = json!({ "id": required(cloud, "token")? });
                ("token", proof, "the token".to_owned())
            }
            AuthType::V3ApplicationCredential => return Self::application(cloud),
        };
        let scope = scope(cloud)?;
        let who = match scope.get("project") {
            Some(project) => format!("{who} in project {}", shown(project)),
            None => who,
        };
        Ok(Self::compose(method, proof, scope, who))
    }

    /// An application credential has its own project, and Keystone refuses a scope beside it.
    fn application(cloud: &Layer) -> Result<Self> {
        let mut proof = match cloud.text("application_credential_name") {
            Some(name) if !cloud.has("application_credential_id") => {
                json!({ "name": name, "user": user(cloud)? })
            }
            _ => json!({ "id": required(cloud, "application_credential_id")? }),
        };
        let who = format!("application credential {}", shown(&proof));
        proof["secret"] = required(cloud, "application_credential_secret")?.into();
        let method = "application_credential";
        Ok(Self::compose(method, proof, Json::Null, who))
    }

    fn compose(method: &str, proof: Json, scope: Json, who: String) -> Self {
        let mut auth = json!({ "identity": { "methods": [method], method: proof } });
        if !scope.is_null() {
            auth["scope"] = scope;
        }
        let body = Secret::new(json!({ "auth": auth }).to_string());
        Self { body, who }
    }
}

fn auth_type(cloud: &Layer) -> Result<AuthType> {
    let Some(name) = cloud.text("auth_type") else {
        return Ok(AuthType::Password);
    };
    serde_json::from_value(name.to_ascii_lowercase().into()).map_err(|_| {
        Failure::new(format!("auth_type `{name}` is not supported")).remedy(
            "use password, token or v3applicationcredential; \
             any login can make an application credential",
        )
    })
}

fn required(cloud: &Layer, key: &str) -> Result<String> {
    cloud.text(key).ok_or_else(|| {
        let is_secret = matches!(key, "password" | "token" | "application_credential_secret");
        let remedy = if is_secret && cloud.has("application_credential_secret") {
            "to use the application credential, set `auth_type: v3applicationcredential`".into()
        } else if is_secret && cloud.has("token") {
            "to use the token, set `auth_type: token`".into()
        } else {
            where_to_set(key)
        };
        Failure::new(format!("the credentials lack `{key}`")).remedy(remedy)
    })
}

fn where_to_set(key: &str) -> String {
    let variable = key.to_ascii_uppercase();
    format!("set `{key}` under `auth` in the task or in clouds.yaml, or set OS_{variable}")
}

fn user(cloud: &Layer) -> Result<Json> {
    Ok(match cloud.text("user_id") {
        Some(id) => json!({ "id": id }),
        None => json!({ "name": required(cloud, "username")?, "domain": domain(cloud, "user")? }),
    })
}

/// Null leaves Keystone to use the user's default project.
fn scope(cloud: &Layer) -> Result<Json> {
    Ok(if let Some(id) = cloud.text("trust_id") {
        json!({ "OS-TRUST:trust": { "id": id } })
    } else if let Some(id) = cloud.text("project_id") {
        json!({ "project": { "id": id } })
    } else if let Some(name) = cloud.text("project_name") {
        json!({ "project": { "name": name, "domain": domain(cloud, "project")? } })
    } else if cloud.has("system_scope") {
        let message = "`system_scope` is not supported: Neutron shows such a token no groups";
        return Err(Failure::new(message).remedy(where_to_set("project_name")));
    } else {
        Json::Null
    })
}

fn domain(cloud: &Layer, of: &str) -> Result<Json> {
    for prefix in [&format!("{of}_domain"), "domain", "default_domain"] {
        for field in ["id", "name"] {
            if let Some(value) = cloud.text(&format!("{prefix}_{field}")) {
                return Ok(json!({ field: value }));
            }
        }
    }
    let key = format!("{of}_domain_name");
    let message = format!("the credentials name a {of} and lack its domain, `{key}`");
    Err(Failure::new(message).remedy(where_to_set(&key) + "; it is often `Default`"))
}

fn shown(named: &Json) -> String {
    let name = named["name"].as_str().or(named["id"].as_str());
    format!("`{}`", name.unwrap_or_default())
}
