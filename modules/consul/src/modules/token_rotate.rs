use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use jiff::Span;
use schemars::JsonSchema;
use serde::Deserialize;

use super::agent_token::Slot;
use crate::client::Access;
use crate::rotation::{Rotation, Subject};

pub(crate) struct TokenRotate;

/// Replaces a token with one that has the same rights and description. The successor is made, seen
/// to work, saved and given to the agent before the old token is revoked. A run that finds a
/// rotation unfinished finishes it, and starts no other.
///
/// The successor has the same lifetime and a new accessor, so manage a token that you rotate by its
/// `description`. While both exist, `consul_token` returns the successor, and changes or removes
/// both. To rotate the task's own token, give `save_to`. With `agent_slot`, the old token works for
/// one more second, for requests under way.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The token's accessor, or that of any token that it has replaced.
    accessor_id: Option<String>,
    /// The token's description, in place of `accessor_id`.
    description: Option<String>,
    /// A file on the controller for the new secret. With no `accessor_id` or `description`, the
    /// token is the one in this file. With no `token` either, the task acts with it.
    save_to: Option<String>,
    /// Which of the agent's tokens the successor becomes.
    agent_slot: Option<Slot>,
    /// Leaves a token alone that is younger than this, such as `30d` or `12h`.
    older_than: Option<String>,
    /// Whether the old token is left to work until a later run.
    #[serde(default)]
    grace: bool,
    #[serde(flatten)]
    access: Access,
}

impl Module for TokenRotate {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_token_rotate",
        collection: "gatewright.cloud",
        summary: "Replace a Consul ACL token with a new one",
        examples: r#"- name: Rotate each agent's token once a month
  consul_token_rotate:
    description: "agent {{ inventory_hostname }}"
    agent_slot: agent
    older_than: 30d
"#,
        command_examples: "gatewright consul token-rotate --save-to root.token --older-than 30d
gatewright consul token-rotate --description backup --save-to backup.token --grace",
        returns: &[
            (
                "token",
                "The token that is now in use, with its `SecretID`.",
            ),
            (
                "previous",
                "The accessor of the token that it replaces; null if there is none.",
            ),
            ("revoked", "Whether this run revoked that token."),
        ],
        ..super::GROUPED
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        rotation(args).map(|_| Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        rotation(&args)?.run(&args.access, context).await
    }
}

fn rotation(args: &Args) -> Result<Rotation<'_>> {
    let subject = match (args.accessor_id.as_deref(), args.description.as_deref()) {
        (Some(accessor), None) if !accessor.trim().is_empty() => Subject::Accessor(accessor.trim()),
        (None, Some(description)) if !description.is_empty() => Subject::Description(description),
        (None, None) if args.save_to.is_some() => Subject::Saved,
        _ => {
            return Err(
                Failure::new("it is not clear which token to rotate").remedy(
                    "give its `description` or its `accessor_id`, or only the file `save_to`",
                ),
            );
        }
    };
    Ok(Rotation {
        subject,
        save_to: args.save_to.as_deref(),
        slot: args.agent_slot,
        older_than: args.older_than.as_deref().map(age).transpose()?,
        has_grace: args.grace,
    })
}

fn age(text: &str) -> Result<Span> {
    let span = text.trim().parse::<Span>().ok();
    span.filter(|span| !span.is_negative()).ok_or_else(|| {
        Failure::new(format!(
            "`older_than` must be a length of time, not '{text}'"
        ))
        .remedy("give a number with a unit, as in 30d or 12h")
        .parameter("older_than")
    })
}
