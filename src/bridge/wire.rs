//! Encodes values for the plug-in process.
//!
//! Plain JSON would turn the key `1` into `"1"`, and lacks some types. So an object always has one
//! key, which names its type: `map` (a list of pairs), `authored` (text that may be run as a
//! template), `bytes` (in base64), `date`, `int`, `float` (as text) or `omit`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use gatewright_data::{Kind, Map, Value};
use serde_json::{Value as Json, json};

pub(super) fn encode(value: &Value) -> Json {
    match value.kind() {
        Kind::Str(text) if value.is_trusted() && !value.is_template() => {
            json!({ "authored": &**text })
        }
        Kind::Int(whole) if i64::try_from(*whole).is_err() => json!({ "int": whole.to_string() }),
        Kind::Float(number) if !number.is_finite() => json!({ "float": number.to_string() }),
        Kind::Bytes(bytes) => json!({ "bytes": BASE64.encode(bytes) }),
        Kind::Date(date) => json!({ "date": &**date }),
        Kind::Omit => json!({ "omit": true }),
        Kind::Sealed(envelope) => Json::from(&**envelope),
        Kind::List(items) => items.iter().map(encode).collect(),
        Kind::Map(map) => {
            let pairs = map
                .iter()
                .map(|(key, item)| json!([encode(key), encode(item)]));
            json!({ "map": pairs.collect::<Json>() })
        }
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) | Kind::Str(_) => {
            value.to_json()
        }
    }
}

/// The result is never a template. `None` if [`encode`] could not have written it.
pub(super) fn decode(json: &Json) -> Option<Value> {
    let (kind, content) = match json {
        Json::Array(items) => return items.iter().map(decode).collect(),
        Json::Object(object) => object.iter().next()?,
        scalar => return Some(scalar.clone().into()),
    };
    Some(match kind.as_str() {
        "map" => {
            let pair = |pair: &Json| Some((decode(pair.get(0)?)?, decode(pair.get(1)?)?));
            content
                .as_array()?
                .iter()
                .map(pair)
                .collect::<Option<Map>>()?
                .into()
        }
        "bytes" => Value::from_bytes(BASE64.decode(content.as_str()?).ok()?),
        "date" => Kind::Date(content.as_str()?.into()).into(),
        "int" => Kind::Int(content.as_str()?.parse().ok()?).into(),
        "float" => Kind::Float(content.as_str()?.parse().ok()?).into(),
        "omit" => Kind::Omit.into(),
        _ => return None,
    })
}
