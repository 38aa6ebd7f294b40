//! One object as the task that would make it.

use gatewright_api::Fields;
use gatewright_data::yaml::export::one_line;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::yaml;
use crate::acl::{Kind, Object, PARAMETERS, is_blank};

/// The fields of the entries in a list of rights, with their parameters.
const ENTRY_PARAMETERS: [(&str, &str); 7] = [
    ("Name", "name"),
    ("ServiceName", "service_name"),
    ("NodeName", "node_name"),
    ("TemplateName", "template_name"),
    ("Datacenter", "datacenter"),
    ("Datacenters", "datacenters"),
    ("TemplateVariables", "template_variables"),
];

pub(super) struct Task {
    kind: Kind,
    title: String,
    arguments: Object,
    /// What the task would not bring about on another cluster.
    pub(super) gap: Option<String>,
}

impl Task {
    /// `siblings` are the objects of the same kind.
    pub(super) fn of(kind: Kind, object: &Object, siblings: &[Object]) -> Self {
        let mut arguments = renamed(&object.clone().into(), &PARAMETERS);
        let lists = arguments.0.values_mut().filter_map(Json::as_array_mut);
        for entry in lists.flatten().filter(|entry| entry.is_object()) {
            let mut given = renamed(entry, &ENTRY_PARAMETERS);
            if given.has("template_name") {
                given.0.shift_remove("datacenters");
            }
            *entry = given.into();
        }
        for (parameter, empty) in empty_values(kind) {
            arguments.0.entry(parameter).or_insert(empty);
        }
        match kind {
            Kind::Token => arguments = arguments.with("expiration_ttl", lifetime(object)),
            Kind::BindingRule => name_rule(&mut arguments, object, siblings),
            _ => {}
        }
        let names = ["name", "description", "accessor_id", "id"].map(|key| arguments.text(key));
        let name = names.into_iter().find(|name| !name.is_empty());
        let title = format!("{} {}", kind.noun(), name.unwrap_or_default());
        let title = title.replace(char::is_control, " ");
        let is_narrowed = |policy: &Json| policy["Datacenters"].get(0).is_some();
        let gap = if kind == Kind::AuthMethod && !object.secrets().is_empty() {
            arguments.0.shift_remove("config");
            Some("`config` holds a secret, and is left out")
        } else if object.list("TemplatedPolicies").iter().any(is_narrowed) {
            Some("no parameter limits its templated policies to their datacenters")
        } else {
            None
        };
        Self {
            kind,
            gap: gap.map(|gap| format!("{title}: {gap}")),
            title,
            arguments,
        }
    }

    pub(super) fn render(&self) -> String {
        let module = self.kind.noun().replace(' ', "_");
        let mut text = String::new();
        if let Some(gap) = &self.gap {
            text += &format!("    # {}\n", one_line(gap).trim_matches('"'));
        }
        text += &format!("    - name: {}\n", one_line(&self.title));
        text += &format!("      community.general.consul_{module}:\n");
        text += &yaml::mapping(&self.arguments.0, 8);
        if self.kind == Kind::Token {
            text += "        create: \"{{ create_tokens | default(false) }}\"\n";
        }
        text
    }
}

/// A parameter that is left out keeps its value, so what is empty must be stated too.
fn empty_values(kind: Kind) -> Fields {
    let empty = match kind {
        Kind::Policy => json!({ "description": "", "rules": "", "valid_datacenters": [] }),
        Kind::Role => json!({
            "description": "", "policies": [],
            "service_identities": [], "node_identities": [], "templated_policies": [],
        }),
        Kind::Token => json!({
            "description": "", "policies": [], "roles": [],
            "service_identities": [], "node_identities": [], "templated_policies": [],
        }),
        Kind::AuthMethod => json!({
            "description": "", "display_name": "", "max_token_ttl": "", "token_locality": "local",
        }),
        Kind::BindingRule => json!({ "description": "", "selector": "", "bind_vars": {} }),
    };
    empty.as_object().cloned().unwrap_or_default()
}

fn renamed(source: &Json, names: &[(&str, &str)]) -> Object {
    let given = names.iter().filter_map(|(field, parameter)| {
        let value = source.get(field)?;
        let is_default = is_blank(value) || value == false;
        (!is_default).then(|| ((*parameter).to_owned(), value.clone()))
    });
    Object(given.collect())
}

/// So that a token which is made again expires again.
fn lifetime(token: &Object) -> Option<String> {
    let time = |field| token.text(field).parse::<Timestamp>().ok();
    let lifetime = time("ExpirationTime")?.duration_since(time("CreateTime")?);
    Some(format!("{:.0}s", lifetime.as_secs_f64()))
}

/// By the name in its description if that finds it alone, else by its ID.
fn name_rule(arguments: &mut Object, rule: &Object, rules: &[Object]) {
    let is_unique = |name: &str| {
        let prefix = format!("{name}: ");
        let namesakes = rules.iter().filter(|other| {
            other.get("AuthMethod") == rule.get("AuthMethod")
                && other.text("Description").starts_with(&prefix)
        });
        !name.is_empty() && namesakes.count() == 1
    };
    let named = rule.text("Description").split_once(": ");
    let (parameter, value) = match named.filter(|(name, _)| is_unique(name)) {
        Some((name, description)) => {
            arguments.set("description", description);
            ("name", name)
        }
        None => ("id", rule.text("ID")),
    };
    arguments.0.shift_insert(0, parameter.into(), value.into());
}
