//! One object as the task that would make it.

use gatewright_api::store::{Field, Kind, Object, is_blank};
use gatewright_data::yaml::export::{block_mapping, one_line};
use serde_json::{Value as Json, json};

use crate::acl::{grants, lifetime, render, secrets_of};
use crate::kinds::{AUTH_METHOD, BINDING_RULE, INTENTION, TOKEN};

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
    kind: &'static Kind,
    title: String,
    arguments: Object,
    /// What the task would not bring about on another cluster.
    pub(super) gap: Option<String>,
}

impl Task {
    /// `siblings` are the objects of the same kind.
    pub(super) fn of(kind: &'static Kind, object: &Object, siblings: &[Object]) -> Self {
        let argument = |it: &Field| (it.parameter.to_owned(), stated(it, object.get(it.name)));
        let mut arguments = Object(render::shown(kind).map(argument).collect());
        let rights = arguments
            .0
            .iter_mut()
            .filter(|(name, _)| *name != "permissions");
        let lists = rights.filter_map(|(_, value)| value.as_array_mut());
        for entry in lists.flatten().filter(|entry| entry.is_object()) {
            let mut given = entry_arguments(entry);
            if given.has("template_name") {
                given.0.shift_remove("datacenters");
            }
            *entry = given.into();
        }
        if *kind == TOKEN {
            arguments = arguments.with("expiration_ttl", lifetime(object));
        } else if *kind == BINDING_RULE {
            name_rule(&mut arguments, object, siblings);
        } else if *kind == INTENTION {
            arguments
                .0
                .retain(|name, value| name == "description" || !is_blank(value));
        }
        let names = ["name", "description", "accessor_id", "id"].map(|key| arguments.text(key));
        let name = [object.text(INTENTION.id)]
            .into_iter()
            .chain(names)
            .find(|name| !name.is_empty());
        let title = format!("{} {}", kind.noun(), name.unwrap_or_default());
        let title = title.replace(char::is_control, " ");
        let is_narrowed = |policy: &Json| policy["Datacenters"].get(0).is_some();
        let gap = if *kind == AUTH_METHOD && !secrets_of(object).is_empty() {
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
        let module = self.kind.name;
        let mut text = String::new();
        if let Some(gap) = &self.gap {
            text += &format!("    # {}\n", one_line(gap).trim_matches('"'));
        }
        text += &format!("    - name: {}\n", one_line(&self.title));
        let collection = if *self.kind == INTENTION {
            "gatewright.cloud"
        } else {
            "community.general"
        };
        text += &format!("      {collection}.consul_{module}:\n");
        text += &block_mapping(&self.arguments.0, 8);
        if *self.kind == TOKEN {
            text += "        create: \"{{ create_tokens | default(false) }}\"\n";
        }
        text
    }
}

/// A parameter that is left out keeps its value, so what is empty is stated too.
fn stated(field: &Field, value: &Json) -> Json {
    match field.name {
        _ if !is_blank(value) => value.clone(),
        name if name == "Datacenters" || grants::FIELDS.contains(&name) => json!([]),
        "Config" | "BindVars" => json!({}),
        "TokenLocality" => json!("local"),
        "Local" => json!(false),
        _ => json!(""),
    }
}

fn entry_arguments(entry: &Json) -> Object {
    let given = ENTRY_PARAMETERS
        .iter()
        .filter(|(field, _)| !is_blank(&entry[field]));
    Object(
        given
            .map(|(field, parameter)| ((*parameter).to_owned(), entry[field].clone()))
            .collect(),
    )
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
