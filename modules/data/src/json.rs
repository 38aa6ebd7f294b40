//! Values to and from JSON. Whatever comes from JSON is data, never a template.

use serde_json::{Number, Value as Json};

use crate::{Kind, Map, Value};

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::NULL,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => match number.as_i128() {
                Some(whole) => Kind::Int(whole).into(),
                None => number.as_f64().into(),
            },
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().collect(),
            Json::Object(fields) => fields.into_iter().collect::<Map>().into(),
        }
    }
}

impl Value {
    /// Keys become text, as in Python's `json`, and what JSON lacks is given in its printed form.
    pub fn to_json(&self) -> Json {
        let number =
            |number: Option<Number>| number.map_or_else(|| self.to_string().into(), Json::Number);
        match self.kind() {
            Kind::Null | Kind::Omit => Json::Null,
            Kind::Bool(flag) => (*flag).into(),
            Kind::Int(whole) => number(Number::from_i128(*whole)),
            Kind::Float(float) => number(Number::from_f64(*float)),
            Kind::Str(_) | Kind::Bytes(_) | Kind::Date(_) => self.to_string().into(),
            Kind::Sealed(envelope) => serde_json::json!({ "__ansible_vault": &**envelope }),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(map) => map
                .iter()
                .map(|(key, item)| (key.to_json_key(), item.to_json()))
                .collect(),
        }
    }

    /// This value as the key of a JSON object.
    pub fn to_json_key(&self) -> String {
        match self.kind() {
            Kind::Null | Kind::Bool(_) => self.to_json().to_string(),
            _ => self.to_string(),
        }
    }
}

impl Value {
    /// One line of JSON as Python writes it by default: `, ` and `: `, and only ASCII.
    pub fn to_python_json(&self) -> String {
        match self.kind() {
            Kind::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_python_json).collect();
                format!("[{}]", items.join(", "))
            }
            Kind::Map(map) => {
                let entry = |(key, item): (&Self, &Self)| {
                    format!(
                        "{}: {}",
                        Self::from(key.to_json_key()).to_python_json(),
                        item.to_python_json()
                    )
                };
                format!(
                    "{{{}}}",
                    map.iter().map(entry).collect::<Vec<_>>().join(", ")
                )
            }
            Kind::Int(_) | Kind::Float(_) => self.to_string(),
            _ => ascii(&self.to_json().to_string()),
        }
    }
}

fn ascii(json: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escaped).collect()
}
