//! `$NAME`, `${NAME}` and a leading `~`, as the host would expand them.

use gatewright_api::{Context, Result, pipeline};
use gatewright_data::shell;

use super::{read, step};

/// Expands a path or a command's word. What the host does not know stays as it is written.
pub(crate) async fn expand(text: &str, context: &Context) -> Result<String> {
    if !text.contains('$') && !text.starts_with('~') {
        return Ok(text.to_owned());
    }
    if text.contains('$') {
        // An earlier item of the loop may be about to edit /etc/environment.
        pipeline::wait_for_turn(&*context.host).await?;
    }
    let environment = context.host.environment().await?;
    let text = shell::expand_variables(text, |name| environment.get(name).cloned());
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
