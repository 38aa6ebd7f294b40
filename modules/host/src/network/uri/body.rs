//! A request's body, in each of the formats.

use gatewright_api::{Context, Failure, Result};
use gatewright_data::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::files::disk::{self, Read, observe};
use crate::network::http::BODY_LIMIT;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

#[derive(Deserialize, JsonSchema)]
pub(super) struct Body {
    /// The body: text, or a mapping or list that `body_format` encodes. A `form-multipart` field
    /// is text, or a mapping with `filename` or `content`, and perhaps `mime_type`.
    body: Option<Json>,
    /// How `body` is encoded. It also sets `Content-Type`, unless `headers` does.
    #[schemars(extend("default" = "raw"))]
    body_format: Format,
    /// A file to send as the body.
    src: Option<String>,
    /// Take `src` and a form's files from the host, not from the controller.
    #[serde(default)]
    remote_src: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Format {
    Raw,
    Json,
    FormUrlencoded,
    FormMultipart,
}

fn misfit(wanted: &str) -> Failure {
    Failure::new(format!("`body` must be {wanted}"))
        .remedy("correct it, or choose another `body_format`")
        .parameter("body")
}

fn text(value: &Json) -> String {
    Value::from(value.clone()).to_string()
}

impl Body {
    /// The bytes, and their `Content-Type`.
    pub(super) async fn encode(&self, context: &Context) -> Result<(Vec<u8>, Option<String>)> {
        let form = "application/x-www-form-urlencoded";
        let bytes = match (&self.src, &self.body, self.body_format) {
            (Some(_), Some(_), _) => {
                return Err(crate::exclusive("body", "src"));
            }
            (Some(path), ..) => self.file(path, context).await?,
            (_, Some(Json::Object(fields)), Format::FormMultipart) => {
                return self.multipart(fields, context).await;
            }
            (.., Format::FormMultipart) => return Err(misfit("a mapping")),
            (_, None, Format::Json) => b"null".to_vec(),
            (_, None, _) => Vec::new(),
            (_, Some(Json::String(text)), _) => text.clone().into(),
            (_, Some(body), Format::Json) => Value::from(body.clone()).to_python_json().into(),
            (_, Some(body), Format::FormUrlencoded) => urlencoded(body)?.into(),
            (_, Some(Json::Array(_) | Json::Object(_)), Format::Raw) => return Err(misfit("text")),
            (_, Some(body), Format::Raw) => text(body).into(),
        };
        let kind = match self.body_format {
            Format::Json => Some("application/json"),
            Format::Raw if bytes.is_empty() => None,
            _ => Some(form),
        };
        Ok((bytes, kind.map(str::to_owned)))
    }

    async fn file(&self, name: &str, context: &Context) -> Result<Vec<u8>> {
        let (host, path) = if self.remote_src {
            (&context.host, disk::expand(name, context).await?)
        } else {
            let path = context.files.find("files", name)?;
            if let Some(plain) = context.files.decrypted(&path)? {
                return Ok(plain);
            }
            let whole = std::path::absolute(&path).unwrap_or(path);
            (&context.controller, whole)
        };
        let seen = observe(&**host, &path, Read::Content(BODY_LIMIT as u64)).await?;
        seen.readable_file()?;
        Ok(seen.content.as_deref().unwrap_or_default().to_vec())
    }

    async fn multipart(
        &self,
        fields: &serde_json::Map<String, Json>,
        context: &Context,
    ) -> Result<(Vec<u8>, Option<String>)> {
        let boundary = uuid::Uuid::new_v4().simple().to_string();
        let mut body = Vec::new();
        for (name, field) in fields {
            let part = |key: &str| field.get(key).filter(|it| !it.is_null()).map(text);
            let (content, usual_kind) = match (part("content"), part("filename")) {
                _ if !field.is_object() => (text(field).into(), "text/plain"),
                (Some(content), _) => (content.into(), "application/octet-stream"),
                (_, Some(file)) => (self.file(&file, context).await?, "application/octet-stream"),
                _ => return Err(misfit("a mapping whose files have `filename` or `content`")),
            };
            let file = part("filename").map(|path| {
                let name = path.rsplit('/').next().unwrap_or_default();
                format!("; filename=\"{}\"", in_header(name))
            });
            let head = format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{}\r\n\
                 Content-Type: {}\r\n\r\n",
                in_header(name),
                file.unwrap_or_default(),
                in_header(part("mime_type").as_deref().unwrap_or(usual_kind)),
            );
            body.extend([head.into_bytes(), content, b"\r\n".to_vec()].concat());
        }
        body.extend(format!("--{boundary}--\r\n").into_bytes());
        let kind = format!("multipart/form-data; boundary={boundary}");
        Ok((body, Some(kind)))
    }
}

/// Escapes as browsers do.
fn in_header(text: &str) -> String {
    (text.replace('"', "%22").replace('\r', "%0D")).replace('\n', "%0A")
}

fn urlencoded(body: &Json) -> Result<String> {
    let pair = |pair: &'_ Json| match pair.as_array()?.as_slice() {
        [name, value] => Some((text(name), value.clone())),
        _ => None,
    };
    let pairs: Option<Vec<_>> = match body {
        Json::Object(fields) => Some(fields.clone().into_iter().collect()),
        Json::Array(pairs) => pairs.iter().map(pair).collect(),
        _ => None,
    };
    let escaped =
        |text: &str| (utf8_percent_encode(text, RESERVED).to_string()).replace("%20", "+");
    let mut parts = Vec::new();
    for (name, value) in pairs.ok_or_else(|| misfit("a mapping, or a list of pairs"))? {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(&value), Vec::as_slice);
        for value in values.iter().filter(|value| !value.is_null()) {
            parts.push(format!("{}={}", escaped(&name), escaped(&text(value))));
        }
    }
    Ok(parts.join("&"))
}
