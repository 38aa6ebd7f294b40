//! Basic authentication: from the task, from the URL or from `.netrc`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gatewright_api::{Context, Result};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::HeaderValue;

use super::Settings;

pub(super) struct Login {
    pub(super) header: HeaderValue,
    /// Whether it is sent before the server asks.
    pub(super) is_eager: bool,
}

/// Finds the login, and takes any out of the URL.
pub(super) async fn find(
    url: &mut Url,
    settings: &Settings,
    context: &Context,
) -> Result<Option<Login>> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let in_url = (decoded(url.username()), url.password().map(decoded));
    context.run.secrets.conceal(url.password().unwrap_or(""));
    // These fail only for a URL that can hold no login.
    let _ = url.set_username("").and(url.set_password(None));
    let mut is_eager = settings.force_basic_auth;
    let (name, password) = match settings.url_username.clone().filter(|it| !it.is_empty()) {
        Some(name) => {
            let password = settings.url_password.as_ref();
            (name, password.map(|secret| secret.expose().to_owned()))
        }
        None if !in_url.0.is_empty() => in_url,
        None if settings.use_netrc => {
            let netrc = read_netrc(context).await?;
            let Some((name, password)) = in_netrc(&netrc, url.host_str().unwrap_or("")) else {
                return Ok(None);
            };
            is_eager = true;
            (name, Some(password))
        }
        None => return Ok(None),
    };
    let password = password.unwrap_or_default();
    let encoded = STANDARD.encode(format!("{name}:{password}"));
    context.run.secrets.conceal(&password);
    context.run.secrets.conceal(&encoded);
    let header = HeaderValue::try_from(format!("Basic {encoded}")).ok();
    Ok(header.map(|header| Login { header, is_eager }))
}

async fn read_netrc(context: &Context) -> Result<String> {
    let environment = context.host.environment().await?;
    let usual = environment.get("HOME").map(|home| format!("{home}/.netrc"));
    let Some(path) = environment.get("NETRC").cloned().or(usual) else {
        return Ok(String::new());
    };
    match context.host.read_file(&path).await {
        Err(failure) if failure.is_unreachable() => Err(failure),
        // A file that this user may not read is not theirs to log in with.
        read => {
            let content = read.ok().flatten().unwrap_or_default();
            Ok(gatewright_data::text::decode_lossily(&content)
                .0
                .into_owned())
        }
    }
}

fn in_netrc(netrc: &str, host: &str) -> Option<(String, String)> {
    let lines = netrc.lines().filter(|line| !line.trim().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace);
    let (mut applies, mut name, mut password) = (false, None, None);
    while let Some(word) = words.next() {
        match word {
            "machine" | "default" if applies => break,
            "machine" => applies = words.next()?.eq_ignore_ascii_case(host),
            "default" => applies = true,
            "login" | "user" => name = words.next().filter(|_| applies),
            "password" => password = words.next().filter(|_| applies),
            _ => {}
        }
    }
    let unquoted = |word: &str| word.trim_matches('"').to_owned();
    Some((unquoted(name?), unquoted(password?)))
}
