//! What differs between two snapshots: the objects, and the access that follows from them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Collections, Snapshot};
use crate::store::is_same_server;
use crate::table::aligned;
use crate::{Failure, Outcome, Result};

const DIFFERS: u8 = 3;

#[derive(Deserialize, JsonSchema)]
pub struct DiffOptions {
    /// The earlier snapshot, a file on the controller.
    pub since: String,
    /// Whether to exit 3 if anything differs.
    #[serde(default)]
    pub fail_on_change: bool,
}

/// How the objects of one collection are compared.
pub struct Compared {
    pub collection: &'static str,
    pub noun: &'static str,
    /// The field that identifies an object.
    pub id: &'static str,
    /// Fields that change by themselves, such as revisions and times. Ignored at any depth.
    pub ignored: &'static [&'static str],
}

#[derive(Debug, PartialEq, Serialize)]
pub struct ObjectChange {
    #[serde(skip)]
    action: Action,
    kind: &'static str,
    name: String,
    id: String,
    /// The fields that differ, if the object is in both snapshots.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<String, FieldChange>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Action {
    Added,
    Modified,
    Removed,
}

#[derive(Debug, PartialEq, Serialize)]
struct FieldChange {
    before: Json,
    after: Json,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct AccessChange {
    pub effect: Effect,
    /// Whose access: `internet -> shop/web`, `token deploy`.
    pub subject: String,
    /// To what: `tcp 443`, `write key_prefix "app/"`.
    pub access: String,
    /// The cause or the extent: `policy app`, `4 ports`.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Opens,
    Closes,
    Grants,
    Revokes,
}

impl Action {
    const ALL: [Self; 3] = [Self::Added, Self::Modified, Self::Removed];

    fn word(self) -> &'static str {
        match self {
            Self::Added => "added",
            // Not `changed`: in every result, that key says whether the task changed something.
            Self::Modified => "modified",
            Self::Removed => "removed",
        }
    }
}

impl AccessChange {
    /// The columns of its line in a report.
    pub fn row(&self) -> [String; 4] {
        let effect = match self.effect {
            Effect::Opens => "opens",
            Effect::Closes => "closes",
            Effect::Grants => "grants",
            Effect::Revokes => "revokes",
        };
        [effect, &self.subject, &self.access, &self.detail].map(str::to_owned)
    }
}

/// The objects that were added, changed or removed, in the collections that both could read.
pub fn changed_objects(
    before: &Snapshot,
    after: &Snapshot,
    kinds: &[Compared],
    name: impl Fn(&Compared, &Json) -> String,
) -> Result<Vec<ObjectChange>> {
    let (old, new): (Collections, Collections) = (before.parse()?, after.parse()?);
    let mut changes = Vec::new();
    for kind in kinds {
        let is_unreadable = |side: &Snapshot| side.unreadable.contains_key(kind.collection);
        if is_unreadable(before) || is_unreadable(after) {
            continue;
        }
        let (old, new) = (kind.by_id(&old), kind.by_id(&new));
        let first = changes.len();
        for id in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let (action, object, fields) = match (old.get(id), new.get(id)) {
                (Some(old), Some(new)) => (Action::Modified, new, kind.changed_fields(old, new)),
                (Some(old), None) => (Action::Removed, old, BTreeMap::new()),
                (None, Some(new)) => (Action::Added, new, BTreeMap::new()),
                (None, None) => continue,
            };
            if action != Action::Modified || !fields.is_empty() {
                changes.push(ObjectChange {
                    action,
                    kind: kind.noun,
                    name: name(kind, object),
                    id: (*id).to_owned(),
                    fields,
                });
            }
        }
        changes[first..].sort_by(|one, other| one.name.cmp(&other.name));
    }
    Ok(changes)
}

impl Compared {
    fn by_id<'a>(&self, collections: &'a Collections) -> BTreeMap<&'a str, &'a Json> {
        let objects = collections.get(self.collection).into_iter().flatten();
        let keyed = objects.map(|object| (object[self.id].as_str().unwrap_or_default(), object));
        keyed.collect()
    }

    fn changed_fields(&self, old: &Json, new: &Json) -> BTreeMap<String, FieldChange> {
        let objects = [old, new].into_iter().filter_map(Json::as_object);
        let names = objects.flat_map(|fields| fields.keys());
        names
            .filter(|name| old[name] != new[name] && !self.ignored.contains(&name.as_str()))
            .filter(|name| self.normalised(&old[name]) != self.normalised(&new[name]))
            .map(|name| {
                let (before, after) = (old[name].clone(), new[name].clone());
                (name.clone(), FieldChange { before, after })
            })
            .collect()
    }

    /// The APIs return lists in any order, and an empty value as absent, null or empty.
    fn normalised(&self, value: &Json) -> Json {
        match value {
            Json::String(text) if text.is_empty() => Json::Null,
            Json::Array(items) if items.is_empty() => Json::Null,
            Json::Array(items) => {
                let mut items: Vec<_> = items.iter().map(|item| self.normalised(item)).collect();
                items.sort_by_cached_key(Json::to_string);
                items.into()
            }
            Json::Object(fields) => {
                let mut kept: serde_json::Map<_, _> = fields
                    .iter()
                    .filter(|(name, _)| !self.ignored.contains(&name.as_str()))
                    .map(|(name, field)| (name.clone(), self.normalised(field)))
                    .filter(|(_, field)| !field.is_null())
                    .collect();
                kept.sort_keys();
                kept.into()
            }
            _ => value.clone(),
        }
    }
}

impl DiffOptions {
    /// The result of a `diff` command. `unknown` has the reasons why access could not be compared.
    pub fn report(
        &self,
        before: &Snapshot,
        after: &Snapshot,
        objects: Vec<ObjectChange>,
        access: Vec<AccessChange>,
        mut unknown: Vec<String>,
    ) -> Result<Outcome> {
        let gaps = [(before, after), (after, before)].into_iter();
        let one_sided: Vec<_> = gaps
            .flat_map(|(one, other)| {
                let gaps = one.unreadable.iter();
                gaps.filter(|(collection, _)| !other.unreadable.contains_key(*collection))
            })
            .map(|(collection, reason)| format!("only one side has the {collection}: {reason}"))
            .collect();
        unknown.extend(one_sided.iter().cloned());

        let mut outcome = Outcome::ok();
        if !is_same_server(&before.server, &after.server) {
            let (old, new) = (&before.server, &after.server);
            let message = format!("{} is of another server: {old}, not {new}", self.since);
            return Err(Failure::new(message).remedy("compare two states of one server"));
        }
        let (mut lines, mut counts) = (aligned(objects.iter().map(object_row)), Vec::new());
        for action in Action::ALL {
            let matching: Vec<_> = objects.iter().filter(|it| it.action == action).collect();
            counts.push(format!("{} {}", matching.len(), action.word()));
            outcome = outcome.with(action.word(), json!(matching));
        }
        lines.push(format!("{} since {}", counts.join(", "), before.taken_at));
        lines.extend(aligned(access.iter().map(AccessChange::row)));
        let reasons = unknown.iter().map(|it| ["unknown".to_owned(), it.clone()]);
        lines.extend(aligned(reasons));

        let differs = !objects.is_empty() || !access.is_empty();
        let outcome = outcome
            .with("access", json!(access))
            .with("unknown", unknown)
            .with("differs", differs)
            .summary(lines.join("\n"));
        if self.fail_on_change && differs {
            let failure = Failure::new(format!("there are changes since {}", self.since));
            return Err(failure.exit_code(DIFFERS).after(outcome));
        }
        if self.fail_on_change && !one_sided.is_empty() {
            let failure = Failure::new("not everything could be compared")
                .remedy("take both snapshots with the same rights");
            return Err(failure.after(outcome));
        }
        Ok(outcome)
    }
}

fn object_row(change: &ObjectChange) -> [String; 4] {
    let fields: Vec<_> = change.fields.keys().map(String::as_str).collect();
    let action = change.action.word();
    [action, change.kind, &change.name, &fields.join(", ")].map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PORTS: [Compared; 1] = [Compared {
        collection: "ports",
        noun: "port",
        id: "id",
        ignored: &["revision"],
    }];

    fn snapshot(ports: Json) -> Snapshot {
        let collections = serde_json::from_value(json!({ "ports": ports })).unwrap();
        Snapshot::new("openstack", String::new(), &collections, BTreeMap::new())
    }

    fn report(before: &Snapshot, after: &Snapshot) -> Result<Outcome> {
        let options = DiffOptions {
            since: "old.json".into(),
            fail_on_change: true,
        };
        let objects = changed_objects(before, after, &PORTS, |_, it| it["id"].to_string())?;
        options.report(before, after, objects, Vec::new(), Vec::new())
    }

    #[test]
    fn order_revisions_and_empty_values_are_no_change() {
        let before =
            json!([{"id": "a", "groups": [1, {"revision": 1}], "tags": [], "revision": 1}]);
        let after = json!([{"id": "a", "groups": [{"revision": 2}, 1], "revision": 2}]);
        let outcome = report(&snapshot(before), &snapshot(after)).unwrap();
        assert_eq!(outcome.fields["differs"], false);
    }

    #[test]
    fn each_object_is_listed_with_what_became_of_it() {
        let before = snapshot(json!([{"id": "a", "up": true}, {"id": "b"}]));
        let after = snapshot(json!([{"id": "a", "up": false}, {"id": "c"}]));
        let failure = report(&before, &after).unwrap_err();
        let fields = &failure.partial().fields;
        let change = json!({"up": {"before": true, "after": false}});
        assert_eq!(failure.code(), Some(3));
        assert_eq!(fields["modified"][0]["fields"], change);
        assert_eq!(fields["removed"][0]["id"], "b");
        assert_eq!(fields["added"][0]["id"], "c");
    }

    #[test]
    fn what_one_side_could_not_read_is_neither_removed_nor_unchanged() {
        let mut after = snapshot(json!([]));
        after.unreadable.insert("ports".into(), "403".into());
        let failure = report(&snapshot(json!([{"id": "a"}])), &after).unwrap_err();
        assert_eq!(failure.to_string(), "not everything could be compared");
        assert_eq!(failure.partial().fields["removed"], json!([]));
    }
}
