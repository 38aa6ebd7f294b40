//! Who logs in, with what proof, and to which scope.

use gatewright_api::{Failure, Result, Secret};
use gatewright_data::Value;
use serde_json::{Value as Json, json};

use super::OpenId;
use super::access::AuthType;
use super::layer::{Layer, items};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Credentials {
    pub(crate) proof: Proof,
    /// Null leaves it to Keystone, which takes the user's default project.
    scope: Json,
    /// Who logs in to what, for messages.
    pub(crate) who: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Proof {
    /// The JSON body of a login that Keystone checks itself.
    Keystone(Secret),
    OpenId(OpenId),
}

/// One factor of a login.
struct Method {
    name: &'static str,
    fields: Json,
    who: String,
}

impl Credentials {
    pub(super) fn new(cloud: &Layer) -> Result<Self> {
        let name = cloud.text("auth_type");
        let auth_types = match auth_type(name.as_deref().unwrap_or("password"))? {
            AuthType::V3MultiFactor => factors(cloud)?,
            only => vec![only],
        };
        // An application credential has its own project, and Keystone refuses a scope beside it.
        let (scope, place) = if auth_types.contains(&AuthType::V3ApplicationCredential) {
            (Json::Null, String::new())
        } else {
            scope(cloud)?
        };
        let (proof, who) = match auth_types[..] {
            [only] if only.is_openid() => {
                let openid = OpenId::new(only, cloud)?;
                let who = openid.who();
                (Proof::OpenId(openid), who)
            }
            _ => {
                let methods = auth_types.iter().map(|each| Method::new(*each, cloud));
                let methods = methods.collect::<Result<Vec<_>>>()?;
                let who = methods.first().map(|method| method.who.clone());
                let body = login_body(methods, &scope);
                (Proof::Keystone(body), who.unwrap_or_default())
            }
        };
        Ok(Self {
            proof,
            scope,
            who: who + &place,
        })
    }

    /// The body of a login with an application credential.
    pub(crate) fn of_application(id: &str, secret: &str) -> Secret {
        let method = Method {
            name: "application_credential",
            fields: json!({ "id": id, "secret": secret }),
            who: String::new(),
        };
        login_body(vec![method], &Json::Null)
    }

    /// The body of the login that trades an unscoped token for one of our scope, if we have one.
    pub(crate) fn rescoping(&self, unscoped: &Secret) -> Option<Secret> {
        let method = Method::token(unscoped.expose());
        (!self.scope.is_null()).then(|| login_body(vec![method], &self.scope))
    }
}

impl Method {
    fn new(auth_type: AuthType, cloud: &Layer) -> Result<Self> {
        match auth_type {
            AuthType::Password | AuthType::V3Password => Self::user("password", "password", cloud),
            AuthType::V3Totp => Self::user("totp", "passcode", cloud),
            AuthType::Token | AuthType::V3Token => Ok(Self::token(&required(cloud, "token")?)),
            AuthType::V3ApplicationCredential => Self::application_credential(cloud),
            _ => Err(
                Failure::new("`auth_methods` names a login that cannot be one of several")
                    .remedy("use v3password, v3totp, v3token or v3applicationcredential"),
            ),
        }
    }

    fn user(name: &'static str, secret_key: &str, cloud: &Layer) -> Result<Self> {
        let secret = required(cloud, secret_key)?;
        let mut user = user(cloud)?;
        let who = format!("user {}", shown(&user));
        user[secret_key] = secret.into();
        let fields = json!({ "user": user });
        Ok(Self { name, fields, who })
    }

    fn token(token: &str) -> Self {
        Self {
            name: "token",
            fields: json!({ "id": token }),
            who: "the token".to_owned(),
        }
    }

    fn application_credential(cloud: &Layer) -> Result<Self> {
        let mut fields = match cloud.text("application_credential_name") {
            Some(name) if !cloud.has("application_credential_id") => {
                json!({ "name": name, "user": user(cloud)? })
            }
            _ => json!({ "id": required(cloud, "application_credential_id")? }),
        };
        let who = format!("application credential {}", shown(&fields));
        fields["secret"] = required(cloud, "application_credential_secret")?.into();
        let name = "application_credential";
        Ok(Self { name, fields, who })
    }
}

fn login_body(methods: Vec<Method>, scope: &Json) -> Secret {
    let names = Vec::from_iter(methods.iter().map(|method| method.name));
    let mut auth = json!({ "identity": { "methods": names } });
    for method in methods {
        auth["identity"][method.name] = method.fields;
    }
    if !scope.is_null() {
        auth["scope"] = scope.clone();
    }
    Secret::new(json!({ "auth": auth }).to_string())
}

fn auth_type(name: &str) -> Result<AuthType> {
    serde_json::from_value(name.trim().to_ascii_lowercase().into()).map_err(|_| {
        Failure::new(format!("auth_type `{name}` is not supported")).remedy(
            "use password, token, v3applicationcredential, v3totp, v3multifactor, \
             v3oidcpassword, v3oidcclientcredentials or v3oidcaccesstoken; \
             any login can make an application credential",
        )
    })
}

fn factors(cloud: &Layer) -> Result<Vec<AuthType>> {
    let names = cloud.get("auth_methods").map(items).unwrap_or_default();
    if names.is_empty() {
        return Err(missing("auth_methods"));
    }
    let parsed = names.iter().map(|name| auth_type(&name.to_string()));
    parsed.collect()
}

pub(super) fn required(cloud: &Layer, key: &str) -> Result<String> {
    cloud.text(key).ok_or_else(|| {
        let is_secret = matches!(key, "password" | "token" | "application_credential_secret");
        let other_secrets = [
            ("application_credential_secret", "v3applicationcredential"),
            ("token", "token"),
            ("access_token", "v3oidcaccesstoken"),
        ];
        match other_secrets.iter().find(|(other, _)| cloud.has(other)) {
            Some((other, auth_type)) if is_secret => {
                missing(key).remedy(format!("to use `{other}`, set `auth_type: {auth_type}`"))
            }
            _ => missing(key),
        }
    })
}

pub(super) fn missing(key: &str) -> Failure {
    Failure::new(format!("the credentials lack `{key}`")).remedy(where_to_set(key))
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

/// The scope to ask for, and the words for it.
fn scope(cloud: &Layer) -> Result<(Json, String)> {
    let is_all = |value: &Value| (value.as_str()?.trim() == "all").then_some(());
    if cloud.parsed("system_scope", "`all`", is_all)?.is_some() {
        let mut others = ["trust_id", "project_id", "project_name"].into_iter();
        if let Some(other) = others.find(|key| cloud.has(key)) {
            let message = format!("the credentials have both `system_scope` and `{other}`");
            return Err(Failure::new(message).remedy("a login has one scope: remove one of them"));
        }
        let system = json!({ "system": { "all": true } });
        return Ok((system, " to the system".to_owned()));
    }
    if let Some(id) = cloud.text("trust_id") {
        return Ok((json!({ "OS-TRUST:trust": { "id": id } }), String::new()));
    }
    let (kind, named) = if let Some(id) = cloud.text("project_id") {
        ("project", json!({ "id": id }))
    } else if let Some(name) = cloud.text("project_name") {
        let domain = domain(cloud, "project")?;
        ("project", json!({ "name": name, "domain": domain }))
    } else if let Some(domain) = id_or_name(cloud, "domain") {
        ("domain", domain)
    } else {
        return Ok((Json::Null, String::new()));
    };
    let place = format!(" in {kind} {}", shown(&named));
    Ok((json!({ kind: named }), place))
}

fn id_or_name(cloud: &Layer, prefix: &str) -> Option<Json> {
    ["id", "name"].into_iter().find_map(|field| {
        let value = cloud.text(&format!("{prefix}_{field}"))?;
        Some(json!({ field: value }))
    })
}

fn domain(cloud: &Layer, of: &str) -> Result<Json> {
    for prefix in [&format!("{of}_domain"), "domain", "default_domain"] {
        if let Some(domain) = id_or_name(cloud, prefix) {
            return Ok(domain);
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
