use gatewright_api::store::{Field, Kind, Object, Undo};
use gatewright_api::{About, Failure, Result, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::domain::DOMAIN;
use super::project::PROJECT;
use super::{Declared, InDomain, Listed};
use crate::lookup::Lookup;
use crate::modules::OPENSTACK;

pub(crate) static USER: Kind = Kind {
    name: "user",
    service: "identity",
    path: "users",
    key: &["domain_id", "name"],
    fields: &[
        Field::new("name").ignoring_case(),
        Field::new("domain_id")
            .parameter("domain")
            .belongs_to(&DOMAIN),
        Field::new("description"),
        Field::new("email"),
        Field::new("default_project_id")
            .parameter("default_project")
            .links(&PROJECT),
        Field::new("enabled").parameter("is_enabled"),
        Field::new("password").secret(),
    ],
    defaults: || json!({ "enabled": true, "password_expires_at": null, "options": {} }),
    undo: Undo::AllBut("no journal holds a user's password"),
    ..Kind::NAMED
};

/// Makes, changes or deletes a user.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct User {
    /// The user's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its domain. Left out, it is the default domain.
    domain: Option<String>,
    /// A note on the user.
    description: Option<String>,
    /// Its email address.
    email: Option<String>,
    /// The project of a login that names none. A name is sought in `domain`.
    default_project: Option<String>,
    /// Whether it can log in.
    #[schemars(extend("default" = true, "x-aliases" = ["enabled"]))]
    is_enabled: Option<bool>,
    /// Its password.
    #[serde(skip_serializing)]
    password: Option<Secret>,
    /// When to set `password`. With `always`, the task is always changed.
    #[schemars(extend("default" = "on_create"))]
    update_password: Option<When>,
}

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum When {
    OnCreate,
    Always,
}

impl Declared for User {
    const KIND: &Kind = &USER;
    const ABOUT: About = About {
        name: "identity_user",
        aliases: &["os_user", "openstack.cloud.os_user"],
        summary: "Make, change or delete a user",
        examples: "- openstack.cloud.identity_user: {cloud: admin, name: ci, password: '{{ pw }}'}",
        command_examples: "gatewright openstack identity-user --cloud admin --name ci",
        returns: &[("user", "The user, unless it is absent.")],
        ..OPENSTACK
    };

    async fn complete(&self, wanted: &mut Object, now: Option<&Object>, at: &Lookup) -> Result<()> {
        if let Some(name) = &self.default_project {
            let domain = at.given_domain("domain", &self.domain).await?;
            let project = at.project_id("default_project", name, domain.as_deref());
            wanted.set("default_project_id", project.await?);
        }
        let always = self.update_password == Some(When::Always);
        match self.password.as_ref().map(Secret::expose) {
            None if !always => {}
            _ if now.is_some() && !always => {}
            None | Some("") => {
                let failure = Failure::new("there is no password to set");
                return Err(failure.remedy("give one as `password`"));
            }
            Some(password) => wanted.set("password", password),
        }
        Ok(())
    }
}

impl Listed for User {
    const KIND: &Kind = &USER;
    const ABOUT: About = About {
        name: "identity_user_info",
        aliases: &["os_user_info", "openstack.cloud.os_user_info"],
        summary: "List users",
        examples: "- openstack.cloud.identity_user_info: {cloud: admin, domain: east}",
        command_examples: "gatewright openstack identity-user-info --cloud admin",
        returns: &[("users", "The users that match.")],
        ..OPENSTACK
    };
    type Filters = InDomain;
}
