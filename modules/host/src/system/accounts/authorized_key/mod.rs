mod keys;

use std::path::{Path, PathBuf};

use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::keys::Key;
use super::UserEntry;
use crate::files::disk::{self, Attributes, Mode, Read, Safeguards, TEXT_LIMIT, TextFile, shown};
use crate::network::fetch_text;
use crate::step::expand::expand_or_empty;
use crate::step::{perform, plain_name, read, step};
use crate::system::{Presence, edit_text, text_of};

pub(super) struct AuthorizedKey;

/// Adds or removes the SSH keys that may log in as a user.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The user.
    user: String,
    /// The public keys, one on each line, or an `http`, `https` or `file` URL that has them.
    key: String,
    /// Whether they may log in.
    #[serde(default)]
    state: Presence,
    /// Remove every other line from the file.
    #[serde(default)]
    exclusive: bool,
    /// Options in front of each key, such as `from="10.0.0.0/8",no-pty`.
    key_options: Option<String>,
    /// The comment after each key, in place of its own.
    comment: Option<String>,
    /// The file, in place of `.ssh/authorized_keys` in the user's home.
    path: Option<String>,
    /// Make the file's folder, and keep it private to the user.
    #[schemars(extend("default" = true))]
    manage_dir: bool,
    /// Write through a link. Otherwise root refuses a link that a user made.
    #[serde(default)]
    follow: bool,
    /// Check the certificate of a URL's server.
    #[schemars(extend("default" = true))]
    validate_certs: bool,
}

impl Module for AuthorizedKey {
    type Args = Args;

    const ABOUT: About = About {
        name: "authorized_key",
        collection: "ansible.posix",
        summary: "Manage the SSH keys that may log in as a user",
        examples: "\
- name: Let the deploy key in
  authorized_key:
    user: deploy
    key: \"{{ lookup('file', 'deploy.pub') }}\"
",
        returns: &[("keyfile", "The file that holds the keys.")],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        plain_name(&args.user, "user")?;
        let schemes = ["http://", "https://", "file://"];
        let listed = if schemes.iter().any(|scheme| args.key.starts_with(scheme)) {
            fetch_text(&args.key, args.validate_certs, context).await?
        } else {
            args.key.clone()
        };
        let keys = args.keys(&listed)?;
        let edited = |old: Option<&str>| match args.state {
            Presence::Absent => old.map(|old| keys::without(old, &keys)),
            Presence::Present => Some(keys::with(old.unwrap_or_default(), &keys, args.exclusive))
                .filter(|new| old.is_some() || !new.is_empty()),
        };
        let KeyFile {
            path,
            owner,
            has_private_folder,
        } = args.locate(context).await?;
        let seen = disk::observe(&*context.host, &path, Read::Content(TEXT_LIMIT)).await?;
        let old = seen.content.as_deref().map(text_of).transpose()?;
        let is_right = edited(old).as_deref() == old;
        let needs_folder = !has_private_folder && (old.is_some() || !is_right);
        if args.manage_dir && needs_folder && !context.is_check() {
            let folder = disk::operand(path.parent().unwrap_or(Path::new("")));
            let script = step!("folder.sh").arg(folder).arg(owner.join(":"));
            perform(script, "making the keys' folder", context).await?;
        }
        // A file that has the right keys keeps its owner and mode.
        let outcome = if is_right {
            Outcome::ok()
        } else {
            let file = TextFile {
                path: &path,
                attributes: &private_to(owner),
                safeguards: &Safeguards::default(),
                follow: args.follow,
            };
            file.converge(context, edit_text(edited)).await?
        };
        Ok(outcome.with_all(json!({
            "keyfile": shown(&path), "user": args.user, "key": args.key, "state": args.state,
            "key_options": args.key_options, "comment": args.comment, "path": args.path,
            "exclusive": args.exclusive, "manage_dir": args.manage_dir, "follow": args.follow,
            "validate_certs": args.validate_certs,
        })))
    }
}

struct KeyFile {
    path: PathBuf,
    /// The numbers of its user and group.
    owner: [String; 2],
    has_private_folder: bool,
}

fn private_to([uid, gid]: [String; 2]) -> Attributes {
    Attributes {
        mode: Some(Mode::Exact(0o600)),
        owner: Some(uid).filter(|uid| !uid.is_empty()),
        group: Some(gid).filter(|gid| !gid.is_empty()),
        ..Attributes::default()
    }
}

impl Args {
    fn keys<'a>(&'a self, listed: &'a str) -> Result<Vec<Key<'a>>> {
        let [options, comment] =
            [&self.key_options, &self.comment].map(|it| it.as_deref().map(str::trim));
        let lines = listed.lines().map(str::trim);
        let keys = (1..)
            .zip(lines)
            .filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
        keys.map(|(number, line)| {
            // The line is not quoted back: it may be a private key, given by mistake.
            let mut key = Key::parse(line).ok_or_else(|| {
                Failure::new(format!("invalid key specified on line {number} of `key`"))
                    .remedy("give public keys, as in a .pub file")
                    .parameter("key")
            })?;
            key.options = options.unwrap_or(key.options);
            key.comment = comment.unwrap_or(key.comment);
            let line = key.to_string();
            if line.lines().count() != 1 || Key::parse(&line).as_ref() != Some(&key) {
                return Err(
                    Failure::new("`key_options` and `comment` do not make one valid line")
                        .remedy("remove line breaks, and quote the options' spaces"),
                );
            }
            Ok(key)
        })
        .collect()
    }

    async fn locate(&self, context: &Context) -> Result<KeyFile> {
        let path = expand_or_empty(&self.path, context).await?;
        let script = step!("../entries.sh", "observe.sh").args(["", &self.user, &path]);
        let reply = read(script, "reading the accounts", context).await?;
        if let Some(link) = reply.get("link").filter(|_| !self.follow) {
            return Err(Failure::new(format!("{link} is a link that a user made"))
                .remedy("remove it, or set `follow: true` if you trust where it leads"));
        }
        let user = match UserEntry::find(&self.user, reply.text("passwd")) {
            Some(user) => user,
            // An earlier task may only have pretended to make the user.
            None if context.is_check() => UserEntry {
                home: format!("/home/{}", self.user),
                ..UserEntry::default()
            },
            None => {
                return Err(
                    Failure::new(format!("failed to look up user {}", self.user))
                        .remedy("make it first, with the `user` module")
                        .parameter("user"),
                );
            }
        };
        let path = if path.is_empty() {
            Path::new(&user.home).join(".ssh/authorized_keys")
        } else {
            path.into()
        };
        let number = |id: Option<u32>| id.map(|id| id.to_string()).unwrap_or_default();
        let owner = [user.uid, user.gid].map(number);
        Ok(KeyFile {
            path,
            has_private_folder: reply.text("folder") == format!("{}:700", owner.join(":")),
            owner,
        })
    }
}
