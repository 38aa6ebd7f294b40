use gatewright_api::store::{Field, Kind, Object};
use gatewright_api::{About, Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::domain::DOMAIN;
use super::group::GROUP;
use super::project::PROJECT;
use super::role::{GLOBAL, ROLE};
use super::user::USER;
use super::{Declared, Place};
use crate::lookup::{Lookup, LookupError};
use crate::modules::OPENSTACK;

/// A direct grant. A role that comes through a group, or that another role implies, is none.
pub(crate) static ROLE_ASSIGNMENT: Kind = Kind {
    name: "role_assignment",
    service: "identity",
    key: &[
        "user_id",
        "group_id",
        "role_id",
        "project_id",
        "domain_id",
        "system",
    ],
    fields: &[
        Field::new("user_id").parameter("user").belongs_to(&USER),
        Field::new("group_id").parameter("group").belongs_to(&GROUP),
        Field::new("role_id").parameter("role").belongs_to(&ROLE),
        Field::new("project_id")
            .parameter("project")
            .belongs_to(&PROJECT),
        Field::new("domain_id")
            .parameter("domain")
            .belongs_to(&DOMAIN),
        Field::new("system").fixed(),
    ],
    label: Some(label),
    is_grant: true,
    ..Kind::NAMED
};

/// As in `role member for user ci on project shop`.
fn label(grant: &Object, name_of: &dyn Fn(&str) -> String) -> String {
    let named = |noun: &str| {
        let id = grant.text(&format!("{noun}_id"));
        (!id.is_empty()).then(|| format!("{noun} {}", name_of(id)))
    };
    let holder = named("user").or_else(|| named("group")).unwrap_or_default();
    let scope = named("project").or_else(|| named("domain"));
    let scope = scope.as_deref().unwrap_or("the system");
    format!(
        "role {} for {holder} on {scope}",
        name_of(grant.text("role_id"))
    )
}

/// Gives a user or a group a role on a project, else on a domain, else on the system; or takes it
/// away.
///
/// Only a direct grant counts: not one through a group, nor `reader` as implied by `member`.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct RoleAssignment {
    /// The name or ID of the role.
    role: String,
    /// The name or ID of the user who has it.
    user: Option<String>,
    /// The name or ID of the group that has it, in place of `user`.
    group: Option<String>,
    /// The name or ID of the project on which the role is held.
    project: Option<String>,
    /// The domain in which to seek the user, the group and the project. Without `project`, the
    /// role is held on this domain.
    domain: Option<String>,
    /// The role is held on the whole system, unless `domain` is given.
    system: Option<System>,
    /// The domain in which to seek `user`, in place of `domain`.
    user_domain: Option<String>,
    /// The domain in which to seek `group`, in place of `domain`.
    group_domain: Option<String>,
    /// The domain in which to seek `project`, in place of `domain`.
    project_domain: Option<String>,
    /// The domain that `role` belongs to. Left out, the role is global.
    role_domain: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum System {
    All,
}

impl Declared for RoleAssignment {
    const KIND: &Kind = &ROLE_ASSIGNMENT;
    const ABOUT: About = About {
        name: "role_assignment",
        aliases: &["os_user_role", "openstack.cloud.os_user_role"],
        summary: "Give a user or a group a role, or take it away",
        examples: "- openstack.cloud.role_assignment: {user: ci, role: member, project: shop}",
        command_examples: "gatewright openstack role-assignment --user ci --role member --project shop",
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        if self.user.is_some() == self.group.is_some() {
            let failure = Failure::new("the task does not name one holder of the role");
            return Err(failure.remedy("give either `user` or `group`"));
        }
        let scopes = "give `project`, `domain` or `system`";
        match (&self.project, &self.domain, &self.system) {
            (None, None, None) => Err(Failure::new("the role has no scope").remedy(scopes)),
            (Some(_), _, Some(_)) => Err(Failure::new("the role has two scopes").remedy(scopes)),
            _ => Ok(()),
        }
    }

    async fn place(&self, lookup: &Lookup) -> Result<Place, LookupError> {
        let domain = lookup.given_domain("domain", &self.domain).await?;
        let mut place = Place::default();
        for field in ROLE_ASSIGNMENT.key {
            place = place.with(field, None::<String>);
        }

        let own = lookup
            .given_domain("role_domain", &self.role_domain)
            .await?;
        let within = own.as_deref().unwrap_or(GLOBAL);
        let role = lookup
            .in_keystone(&ROLE, "role", &self.role, Some(within))
            .await?;
        place = place.with("role_id", role.text("id"));

        let holders = [
            (&USER, &self.user, &self.user_domain),
            (&GROUP, &self.group, &self.group_domain),
        ];
        for (kind, name, own) in holders {
            let Some(name) = name else { continue };
            let own = lookup
                .given_domain(&format!("{}_domain", kind.name), own)
                .await?;
            let within = own.as_deref().or(domain.as_deref());
            let holder = lookup.in_keystone(kind, kind.name, name, within).await?;
            place = place.with(&format!("{}_id", kind.name), holder.text("id"));
        }

        Ok(match (&self.project, domain) {
            (Some(name), domain) => {
                let own = lookup
                    .given_domain("project_domain", &self.project_domain)
                    .await?;
                let within = own.or(domain);
                place.with(
                    "project_id",
                    lookup
                        .project_id("project", name, within.as_deref())
                        .await?,
                )
            }
            (None, Some(domain)) => place.with("domain_id", domain),
            (None, None) => place.with("system", "all"),
        })
    }
}
