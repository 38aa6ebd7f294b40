//! The one kind that is made again when it differs, since Keystone cannot change it.

mod expiry;
mod roles;

use gatewright_api::store::{
    Change, Field, Kind, Object, Plan, Presence, Undo, Wanted, is_planned_id, same,
};
use gatewright_api::{About, Context, Failure, Outcome, Result, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::user::USER;
use super::{Declared, Place};
use crate::lookup::{Lookup, LookupError, require_text};
use crate::modules::OPENSTACK;

pub(crate) static APPLICATION_CREDENTIAL: Kind = Kind {
    name: "application_credential",
    service: "identity",
    path: "application_credentials",
    key: &["user_id", "name"],
    fields: &[
        Field::new("name").fixed(),
        Field::new("user_id").parameter("user").belongs_to(&USER),
        Field::new("description").fixed(),
        Field::new("secret").secret().fixed(),
        Field::new("roles").compared_by(roles::same).fixed(),
        Field::new("expires_at").compared_by(expiry::same).fixed(),
        Field::new("unrestricted").compared_by(same_switch).fixed(),
        Field::new("access_rules").compared_by(same_rules).fixed(),
    ],
    defaults: || json!({ "description": null, "expires_at": null, "unrestricted": false }),
    undo: Undo::NotDeletion("no journal holds a credential's secret"),
    found_within: Some("user_id"),
    ..Kind::NAMED
};

/// Keystone gives null for false.
fn same_switch(have: &Json, want: &Json) -> bool {
    (have == true) == (want == true)
}

fn same_rules(have: &Json, want: &Json) -> bool {
    let fields = ["service", "method", "path"];
    same::set_by(have, want, |held, wanted| {
        fields.iter().all(|it| held[it] == wanted[it])
    })
}

/// Makes or deletes an application credential of the user who is logged in, for the login's
/// project. One that exists is kept, unless a parameter differs: then it is replaced, and the old
/// one stops working.
///
/// It is also replaced if a stated `secret` does not log in. The successor keeps what the task
/// leaves out. Names are unique, so the old one is deleted first, but only once Keystone has
/// accepted the successor under a trial name. A task cannot replace the credential that it logs in
/// with.
///
/// Keystone adds the roles that the listed ones imply. If the credential has an unlisted role that
/// `admin`, `manager` or `member` does not imply by default, the task fails and asks you to list it
/// or to remove the credential.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct ApplicationCredential {
    /// The credential's name, or the ID of one that exists.
    name: String,
    /// A note on the credential.
    description: Option<String>,
    /// Its secret. Left out, a new credential gets a random one.
    #[serde(skip_serializing)]
    secret: Option<Secret>,
    /// Which of the user's roles it has. Left out, a new credential has them all.
    roles: Option<Vec<roles::Role>>,
    /// When it stops working, as in `2030-01-31T12:00:00`. Without an offset it is UTC.
    expires_at: Option<String>,
    /// Whether it may make and delete other credentials and trusts.
    #[serde(default)]
    unrestricted: bool,
    /// The only requests that it may make.
    access_rules: Option<Vec<AccessRule>>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct AccessRule {
    /// A service's type, such as `network`.
    service: String,
    /// The request's method.
    method: HttpMethod,
    /// The request's path, in which `*` stands for one part and `**` for any number.
    path: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum HttpMethod {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

impl Declared for ApplicationCredential {
    const KIND: &Kind = &APPLICATION_CREDENTIAL;
    const ABOUT: About = About {
        name: "application_credential",
        summary: "Make, replace or delete an application credential",
        examples: "\
- openstack.cloud.application_credential: {cloud: alpha, name: ci, roles: [{name: member}]}
  register: made",
        command_examples: "gatewright openstack application-credential --name ci --show-secrets",
        returns: &[
            (
                "application_credential",
                "The credential. It has `secret` only when it is new.",
            ),
            (
                "cloud",
                "The settings of a cloud that logs in with it, only when it is new.",
            ),
        ],
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        if self
            .secret
            .as_ref()
            .is_some_and(|it| it.expose().is_empty())
        {
            let failure = Failure::new("`secret` is empty").parameter("secret");
            return Err(failure.remedy("leave it out, to get a random one"));
        }
        for rule in self.access_rules.iter().flatten() {
            require_text("access_rules", &rule.service)?;
            if !rule.path.starts_with('/') {
                let failure = Failure::new(format!("`{}` is not a path", rule.path));
                return Err(failure.remedy("start it with /").parameter("access_rules"));
            }
        }
        self.expires_at.as_deref().map(expiry::in_utc).transpose()?;
        self.roles.iter().flatten().try_for_each(roles::Role::check)
    }

    async fn place(&self, lookup: &Lookup) -> Result<Place, LookupError> {
        Ok(Place::named(&self.name).with("user_id", lookup.token().user_id()))
    }

    async fn complete(&self, wanted: &mut Object, old: Option<&Object>, at: &Lookup) -> Result<()> {
        if let Some(time) = &self.expires_at {
            wanted.set("expires_at", expiry::in_utc(time)?);
        }
        // To Keystone an empty list is no list.
        wanted.0.shift_remove("roles");
        if let Some(listed) = self.roles.as_deref().filter(|listed| !listed.is_empty()) {
            wanted.set("roles", roles::wanted(listed, old, at.token())?);
        }
        if let Some(secret) = &self.secret {
            wanted.set("secret", secret.expose());
        }
        let Some(old) = old else {
            return Ok(());
        };
        require_same_project(old, at)?;
        let id = old.text("id");
        if let Some(secret) = &self.secret
            && !is_planned_id(id)
            && at.accepts_credential(id, secret.expose()).await?
        {
            wanted.0.shift_remove("secret");
        }
        Ok(())
    }

    fn plan(&self, wanted: &Wanted, existing: Option<&Object>) -> Result<Plan> {
        let differs = |old: &&Object| wanted.differences(old).next().is_some();
        let (Presence::Present, Some(old)) = (wanted.presence, existing.filter(differs)) else {
            return Ok(Plan::of(wanted.change(existing)?));
        };
        let kind = &APPLICATION_CREDENTIAL;
        let secret = self.secret.as_ref().map(Secret::expose);
        let new = successor(old, &wanted.fields).with("secret", secret);
        expiry::require_future(new.text("expires_at"))?;
        // One write, so that the store can try the successor out before it deletes anything.
        Ok(Plan::of([
            Change::delete(kind, old.clone()),
            Change::create(kind, new),
        ]))
    }

    fn amend(&self, outcome: &mut Outcome, made: &[Change], lookup: &Lookup, context: &Context) {
        outcome.fields.shift_remove("cloud");
        let Some(new) = made.last().and_then(|change| change.after.as_ref()) else {
            return;
        };
        let (id, secret) = (new.text("id"), new.text("secret"));
        outcome
            .fields
            .insert("cloud".into(), lookup.cloud_for_credential(id, secret));
        if let Some(credential) = outcome.fields.get_mut("application_credential") {
            credential["secret"] = secret.into();
        }
        if context.is_check() {
            return;
        }
        if let Some(summary) = &mut outcome.summary {
            *summary += &format!("\nid: {id}\nsecret: {secret}");
        }
        if self.secret.is_none() && !context.keeps_result {
            let warning = "the new secret is not kept, and cannot be read later: remove the \
                           credential, and make it again with `register` or --show-secrets";
            outcome.warnings.push(warning.to_owned());
        }
    }
}

/// What the task leaves out stays as it was, so that a successor gains no rights unasked.
fn successor(old: &Object, wanted: &Object) -> Object {
    let mut new = Object::default();
    for field in ["name", "user_id", "description", "expires_at"] {
        new = new.with(field, old.get(field).as_str());
    }
    let rule =
        |it: &Json| json!({ "service": it["service"], "method": it["method"], "path": it["path"] });
    new.set("roles", old.list("roles"));
    let rules = Vec::from_iter(old.list("access_rules").iter().map(rule));
    new = new.with(
        "access_rules",
        Some(rules).filter(|rules| !rules.is_empty()),
    );
    new.0.extend(wanted.0.clone());
    new
}

/// Names are unique for a user, across all projects.
fn require_same_project(old: &Object, lookup: &Lookup) -> Result<()> {
    let project = old.text("project_id");
    if lookup.token().project_id() == Some(project) {
        return Ok(());
    }
    let message = format!("you have a credential of this name for another project, {project}");
    Err(Failure::new(message)
        .remedy("choose another name, or remove it first")
        .parameter("name"))
}
