//! `$NAME`, `${NAME}` and a leading `~`, as the host would expand them.

use gatewright_api::host::Environment;
use gatewright_api::{Context, Result};

use super::{read, step};

/// Expands a path or a command's word. What the host does not know stays as it is written.
pub(crate) async fn expand(text: &str, context: &Context) -> Result<String> {
    if !text.contains('$') && !text.starts_with('~') {
        return Ok(text.to_owned());
    }
    let environment = context.host.environment().await?;
    let text = variables(text, &environment);
    let Some(rest) = text.strip_prefix('~') else {
        return Ok(text);
    };
    let (user, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = match environment.get("HOME") {
        Some(home) if user.is_empty() => home.clone(),
        _ => {
            let reply = read(step!("home.sh").arg(user), "finding a home", context).await?;
            match reply.text("passwd").split(':').nth(5) {
                Some(home) => home.to_owned(),
                None => return Ok(text),
            }
        }
    };
    Ok(match below {
        "" => home,
        _ => format!("{}{below}", home.trim_end_matches('/')),
    })
}

/// [`expand`] for a parameter that may be unset, which gives empty text.
pub(crate) async fn expand_or_empty(text: &Option<String>, context: &Context) -> Result<String> {
    expand(text.as_deref().unwrap_or_default(), context).await
}

fn variables(text: &str, environment: &Environment) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let braced = piece.strip_prefix('{').and_then(|it| it.split_once('}'));
        let end = piece.find(|letter| !is_name(letter)).unwrap_or(piece.len());
        let (name, rest) = braced.unwrap_or(piece.split_at(end));
        match environment.get(name) {
            Some(value) => expanded.extend([value, rest]),
            None => expanded.extend(["$", piece]),
        }
    }
    expanded
}
