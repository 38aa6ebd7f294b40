//! A list parameter that selects everything when it is empty.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

/// Coercion makes empty text an empty list, so a variable that came out empty would select
/// everything. This type takes the value as given: empty text is one empty item, as in Ansible.
#[derive(Deserialize, JsonSchema, Default)]
#[serde(transparent)]
pub(crate) struct Selection(Json);

impl Selection {
    pub(crate) fn items(&self) -> Vec<String> {
        let text = |item: &Json| {
            item.as_str()
                .map_or_else(|| item.to_string(), str::to_owned)
        };
        match &self.0 {
            Json::Null => Vec::new(),
            Json::Array(items) => items.iter().map(text).collect(),
            one => text(one).split(',').map(str::to_owned).collect(),
        }
    }
}
