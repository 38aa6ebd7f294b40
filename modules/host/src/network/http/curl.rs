//! One request, made by the host's own curl.

use gatewright_api::{Context, Failure, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};

use super::{Request, Scratch, Session};
use crate::step::{attempt, step};

impl Session<'_> {
    pub(super) async fn curl(
        &self,
        request: &Request,
        into: &Scratch,
        context: &Context,
    ) -> Result<(StatusCode, HeaderMap)> {
        let script = step!("curl.sh").arg(&into.path);
        let output = attempt(script.input(self.configuration(request)?), context).await?;
        if !output.succeeded() {
            let said = output.stderr_text();
            let cause = said.lines().next().unwrap_or("curl failed");
            return Err(Failure::new(cause).remedy("check the URL from the host, with curl"));
        }
        last_head(&output.stdout_text()).ok_or_else(|| Failure::new("curl gave no HTTP status"))
    }

    fn configuration(&self, request: &Request) -> Result<Vec<u8>> {
        let settings = &self.settings;
        let seconds = self.timeout.as_secs().to_string();
        let is_head = request.method == Method::HEAD;
        let texts = [
            ("url", Some(request.url.to_string())),
            ("proto", Some("=http,https".to_owned())),
            ("request", (!is_head).then(|| request.method.to_string())),
            ("connect-timeout", Some(seconds.clone())),
            // Together these end a transfer that stalls.
            ("speed-limit", Some("1".to_owned())),
            ("speed-time", Some(seconds)),
            ("cacert", settings.ca_path.clone()),
            (
                "cert",
                settings
                    .client_cert
                    .as_ref()
                    .map(|it| it.replace(':', "\\:")),
            ),
            ("key", settings.client_key.clone()),
            ("ciphers", settings.ciphers.as_ref().map(|it| it.join(":"))),
            ("unix-socket", settings.unix_socket.clone()),
            ("noproxy", (!settings.use_proxy).then(|| "*".to_owned())),
        ];
        let mut lines = Vec::new();
        for (name, value) in texts {
            lines.extend(value.map(|value| line(name, value.as_bytes())));
        }
        for (name, value) in &request.headers {
            let header = [name.as_str().as_bytes(), b": ", value.as_bytes()].concat();
            lines.push(line("header", &header));
        }
        if request.body.contains(&0) {
            return Err(Failure::new("a binary body cannot be sent with curl")
                .remedy("leave out `unix_socket` and `ciphers`"));
        }
        lines.extend((!request.body.is_empty()).then(|| line("data-raw", &request.body)));
        lines.extend(is_head.then(|| b"head\n".to_vec()));
        lines.extend((!settings.validate_certs).then(|| b"insecure\n".to_vec()));
        Ok(lines.concat())
    }
}

fn line(name: &str, value: &[u8]) -> Vec<u8> {
    let mut line = format!("{name} = \"").into_bytes();
    for byte in value {
        match byte {
            b'\n' => line.extend(b"\\n"),
            b'\r' => line.extend(b"\\r"),
            b'"' | b'\\' => line.extend([b'\\', *byte]),
            _ => line.push(*byte),
        }
    }
    line.extend(b"\"\n");
    line
}

/// A proxy's answer, or a `100 Continue`, may come before the server's own.
fn last_head(dumped: &str) -> Option<(StatusCode, HeaderMap)> {
    let mut head = None;
    for line in dumped.lines() {
        if line.starts_with("HTTP/") {
            head = Some((line.split(' ').nth(1)?.parse().ok()?, HeaderMap::new()));
        } else if let (Some((_, headers)), Some((name, value))) = (&mut head, line.split_once(':'))
            && let Ok(name) = HeaderName::try_from(name)
            && let Ok(value) = HeaderValue::try_from(value.trim())
        {
            headers.try_append(name, value).ok()?;
        }
    }
    head
}
