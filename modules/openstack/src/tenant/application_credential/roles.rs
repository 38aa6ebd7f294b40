//! A credential's roles. Keystone adds those that the listed ones imply, and tells only an admin
//! which role implies which.

use gatewright_api::store::{Object, same::ignoring_case};
use gatewright_api::{Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::client::Token;
use crate::model::text;

/// Keystone's own roles. Each implies those before it.
const STANDARD: [&str; 4] = ["reader", "member", "manager", "admin"];

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct Role {
    /// The role's name.
    name: Option<String>,
    /// The role's ID, in place of `name`.
    id: Option<String>,
    /// The ID of the domain that the role belongs to, if any.
    domain_id: Option<String>,
}

impl Role {
    pub(super) fn check(&self) -> Result<()> {
        let given = self.id.as_ref().or(self.name.as_ref());
        if given.is_none_or(|text| text.trim().is_empty()) {
            let failure = Failure::new("an entry of `roles` names no role");
            return Err(failure
                .remedy("give it a `name` or an `id`")
                .parameter("roles"));
        }
        Ok(())
    }

    fn as_given(&self) -> Json {
        let role = Object::default().with("id", self.id.as_deref());
        let role = role.with("name", self.name.as_deref());
        role.with("domain_id", self.domain_id.as_deref()).into()
    }
}

/// The roles to send. `old` is the credential that they would replace.
pub(super) fn wanted(listed: &[Role], old: Option<&Object>, token: &Token) -> Result<Json> {
    let own = entries(&token.details["roles"]);
    let mut wanted = Vec::new();
    for role in listed.iter().map(Role::as_given) {
        wanted.push(match own.iter().find(|held| is_role(held, &role)) {
            Some(held) => json!({ "id": held["id"], "name": held["name"] }),
            // It may have been granted since the login, and a refusal would cost nothing.
            None if old.is_none() => role,
            None => {
                let message = format!("you do not have the role `{}` here", shown(&role));
                let failure = Failure::new(message).parameter("roles");
                return Err(failure.remedy("a credential can have only its user's roles"));
            }
        });
    }
    let wanted = Json::from(wanted);
    if let Some(held) = old
        .map(|old| old.get("roles"))
        .filter(|held| same(held, &wanted))
    {
        refuse_unexplained(held, &wanted)?;
    }
    Ok(wanted)
}

/// Whether `have` is `want` and roles that it may imply.
pub(super) fn same(have: &Json, want: &Json) -> bool {
    let is_held = |wanted| entries(have).iter().any(|held| is_role(held, wanted));
    let are_standard = entries(want).iter().all(|role| rank(role).is_some());
    let has_higher = highest_rank(have) > highest_rank(want);
    entries(want).iter().all(is_held) && !(are_standard && has_higher)
}

/// Keeping the credential might keep a role that was to go, and replacing it might do so on every run.
fn refuse_unexplained(have: &Json, want: &Json) -> Result<()> {
    let is_explained = |held: &&Json| {
        let is_implied = rank(held).is_some() && rank(held) <= highest_rank(want);
        is_implied || entries(want).iter().any(|wanted| is_role(held, wanted))
    };
    let Some(extra) = entries(have).iter().find(|held| !is_explained(held)) else {
        return Ok(());
    };
    let message = format!("the credential also has the role `{}`", shown(extra));
    let remedy = "if one of `roles` implies it, list it too; else remove the credential first";
    Err(Failure::new(message).remedy(remedy).parameter("roles"))
}

fn is_role(held: &Json, wanted: &Json) -> bool {
    match text(wanted, "id") {
        Some(id) => held["id"] == id,
        None => ignoring_case(&held["name"], &wanted["name"]),
    }
}

fn rank(role: &Json) -> Option<usize> {
    let name = text(role, "name")?;
    STANDARD.iter().position(|it| it.eq_ignore_ascii_case(name))
}

fn highest_rank(roles: &Json) -> Option<usize> {
    entries(roles).iter().filter_map(rank).max()
}

fn entries(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn shown(role: &Json) -> &str {
    text(role, "name").or(text(role, "id")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::{refuse_unexplained, same};

    fn roles(names: &str) -> Json {
        names
            .split(' ')
            .map(|name| json!({ "name": name }))
            .collect()
    }

    #[test]
    fn only_roles_that_are_known_to_be_implied_pass_unlisted() {
        // The last column is `None` where the credential is replaced, and else whether it is kept.
        for (have, want, expected) in [
            ("reader member", "Member", Some(true)),
            ("reader member", "reader", None),
            ("reader", "member", None),
            ("reader member creator", "member creator", Some(true)),
            ("reader member creator", "member", Some(false)),
            ("member creator", "creator", Some(false)),
        ] {
            let (have, want) = (roles(have), roles(want));
            let verdict = same(&have, &want).then(|| refuse_unexplained(&have, &want).is_ok());
            assert_eq!(verdict, expected, "{have} {want}");
        }
    }
}
