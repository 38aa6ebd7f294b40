//! A Keystone token, and what it says of its user and scope.

use gatewright_api::{Failure, Result, Secret};
use serde_json::Value as Json;

use super::catalog::Catalog;
use super::exchange::Reply;
use crate::model::text;

pub(super) const WRONG_ADDRESS: &str = "check that `auth_url` is Keystone's";

#[derive(Debug)]
pub(crate) struct Token {
    pub(crate) secret: Secret,
    pub(crate) is_admin: bool,
    /// Keystone's description of it, with `user`, and `project`, `domain` or `system`.
    pub(crate) details: Json,
    pub(super) catalog: Catalog,
}

impl Token {
    pub(super) fn read(mut reply: Reply) -> Result<Self> {
        let secret = reply.headers.get("X-Subject-Token");
        let secret = secret.and_then(|value| value.to_str().ok());
        let details = reply.body.get_mut("token").map(Json::take);
        let (Some(secret), Some(details)) = (secret, details) else {
            return Err(Failure::new("the reply holds no token").remedy(WRONG_ADDRESS));
        };
        // Policy compares role names without case.
        let roles = details["roles"].as_array().into_iter().flatten();
        let mut role_names = roles.filter_map(|role| text(role, "name"));
        Ok(Self {
            secret: Secret::new(secret),
            is_admin: role_names.any(|name| name.eq_ignore_ascii_case("admin")),
            catalog: Catalog::read(&details["catalog"]),
            details,
        })
    }

    pub(crate) fn user_id(&self) -> &str {
        text(&self.details["user"], "id").unwrap_or_default()
    }

    /// `None` for a token that is scoped to a domain, to the system or to nothing.
    pub(crate) fn project_id(&self) -> Option<&str> {
        text(&self.details["project"], "id")
    }

    pub(crate) fn project_name(&self) -> Option<&str> {
        text(&self.details["project"], "name")
    }

    /// The ID of its project. Neutron answers other tokens with empty lists, which would read as
    /// "absent".
    pub(crate) fn require_any_project(&self) -> Result<&str> {
        self.project_id().ok_or_else(|| {
            Failure::new("the token is for no project, and Neutron needs one")
                .remedy("add `project_name` or `project_id` to the credentials")
        })
    }

    /// An application credential or a trust brings its own project, whichever the task names.
    pub(super) fn require_project(&self, asked: &str) -> Result<()> {
        let id = self.require_any_project()?;
        let own = self.project_name().unwrap_or(id);
        if asked == id || asked.to_lowercase() == own.to_lowercase() {
            return Ok(());
        }
        let message = format!("`auth` names project `{asked}`, but the login is to `{own}`");
        Err(Failure::new(message)
            .remedy("an application credential or a trust has one project: use other credentials")
            .parameter("auth"))
    }
}
