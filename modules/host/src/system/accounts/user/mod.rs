mod account;
mod args;
mod tools;

use gatewright_api::host::Script;
use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Property, Resource, Result, Secret,
};
use serde_json::json;

use self::account::{State, UserChange};
use self::args::Args;
use crate::step::expand::expand;
use crate::step::{flag, perform, perform_and_read, plain_name, read, step};
use crate::system::{Presence, compared};

pub(super) struct User;

impl Module for User {
    type Args = Args;

    const ABOUT: About = About {
        name: "user",
        summary: "Manage a user account",
        examples: "\
- name: Add the consul user
  user:
    name: consul
    group: consul
    system: true
    shell: /usr/sbin/nologin
    home: /var/lib/consul
",
        returns: &[
            ("name", "The login name."),
            ("state", "The wanted state."),
            ("uid", "The account's number."),
            ("group", "The number of its primary group."),
            (
                "groups",
                "The groups that the task lists, joined by commas.",
            ),
            ("comment", "Its description."),
            ("home", "Its home folder."),
            ("shell", "Its login shell."),
            ("ssh_key_file", "With `generate_ssh_key`: the key's file."),
            ("ssh_public_key", "With `generate_ssh_key`: the public key."),
            (
                "ssh_fingerprint",
                "With `generate_ssh_key`: its fingerprint.",
            ),
        ],
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(mut args: Args, context: &Context) -> Result<Outcome> {
        validate(&args)?;
        let paths = [&mut args.home, &mut args.shell, &mut args.ssh_key_file];
        for path in paths.into_iter().flatten() {
            *path = expand(path, context).await?;
        }
        let is_check = context.is_check();
        gatewright_api::reconcile(&Wanted { args, is_check }, context).await
    }
}

fn validate(args: &Args) -> Result<()> {
    plain_name(&args.name, "name")?;
    args.named_groups()
        .try_for_each(|group| plain_name(group, "groups"))?;
    let holds = |secret: &Option<Secret>, letters: &[char]| {
        (secret.iter()).any(|secret| secret.expose().contains(letters))
    };
    let is_octal = |mask: &String| u32::from_str_radix(mask, 8).is_ok();
    let faults = [
        ("name", args.name.contains(':'), "cannot hold a colon"),
        (
            "password",
            holds(&args.password, &[':', '\n', '\r']),
            "must be a hash, with no colon or line break",
        ),
        (
            "ssh_key_passphrase",
            holds(&args.ssh_key_passphrase, &['\n', '\r']),
            "cannot hold a line break",
        ),
        ("umask", !args.umask.iter().all(is_octal), "must be octal"),
        (
            "umask",
            args.local && args.umask.is_some(),
            "cannot be used with `local`",
        ),
        (
            "uid_min",
            args.local && args.uid_min.is_some(),
            "cannot be used with `local`",
        ),
        (
            "uid_max",
            args.local && args.uid_max.is_some(),
            "cannot be used with `local`",
        ),
    ];
    match faults.into_iter().find(|(_, is_faulty, _)| *is_faulty) {
        Some((name, _, rule)) => Err(Failure::new(format!("`{name}` {rule}")).parameter(name)),
        None => Ok(()),
    }
}

struct Wanted {
    args: Args,
    is_check: bool,
}

impl Wanted {
    fn reading(&self) -> Script {
        let args = &self.args;
        let key_file = args.generate_ssh_key.then(|| args.key_file());
        step!("../entries.sh", "observe.sh")
            .args([flag(args.local), &args.name])
            .args([&args.home, &key_file].map(|path| path.as_deref().unwrap_or_default()))
            .args(args.named_groups())
    }
}

impl Resource for Wanted {
    type State = State;
    type Step = UserChange;

    async fn observe(&self, context: &Context) -> Result<State> {
        let reply = read(self.reading(), "reading the accounts", context).await?;
        Ok(State::parse(&self.args.name, &reply))
    }

    fn plan(&self, state: &State) -> Result<Vec<UserChange>> {
        self.args.steps(state, self.is_check)
    }

    async fn apply(
        &self,
        step: &UserChange,
        state: State,
        context: &Context,
    ) -> Result<Applied<State>> {
        let doing = format!("changing the user {}", self.args.name);
        let mut scripts = self.args.scripts(*step, &state)?;
        let Some(last) = scripts.pop() else {
            return Ok(Applied::Done(state));
        };
        for script in scripts {
            perform(script, &doing, context).await?;
        }
        let reply = perform_and_read(last, self.reading(), &doing, context).await?;
        Ok(Applied::Done(State {
            is_new: state.is_new,
            ..State::parse(&self.args.name, &reply)
        }))
    }

    fn pretend(&self, step: &UserChange, state: State) -> State {
        let account = (*step != UserChange::Remove).then(|| self.args.wanted(&state));
        State { account, ..state }
    }

    fn describe(&self, before: &State, _: &[UserChange], after: &State) -> Outcome {
        let args = &self.args;
        let earlier = before.account.as_ref();
        let shown = |state: &State| state.account.iter().map(|it| it.shown(earlier)).collect();
        let mut outcome = compared(format!("user {}", args.name), shown(before), shown(after))
            .with_all(json!({ "name": args.name, "state": args.state }))
            .with_all(match (args.state, earlier) {
                (Presence::Absent, None) => json!({}),
                (Presence::Absent, _) => json!({ "force": args.force, "remove": args.remove }),
                (_, None) => json!({ "system": args.system, "create_home": args.create_home }),
                _ => json!({ "append": args.append, "move_home": args.move_home }),
            });
        let Some(account) = &after.account else {
            return outcome;
        };
        let entry = &account.entry;
        outcome = outcome.with_all(json!({
            "uid": entry.uid, "group": entry.gid, "comment": entry.comment,
            "home": entry.home, "shell": entry.shell,
        }));
        if args.append && args.groups.is_none() {
            outcome = outcome.warn("`append` has no effect without `groups`");
        }
        if args.groups.is_some() {
            outcome = outcome.with("groups", Vec::from_iter(args.listed_groups()).join(","));
        }
        if let Some((public_key, fingerprint)) = &after.key {
            outcome = outcome.with_all(json!({
                "ssh_key_file": args.key_path(account),
                "ssh_public_key": public_key,
                "ssh_fingerprint": fingerprint,
            }));
        }
        match args.password.as_ref().map(Secret::expose) {
            Some(hash) if !looks_hashed(hash) => outcome
                .with("password", "NOT_LOGGING_PASSWORD")
                .warn("`password` does not look like a hash; use the `password_hash` filter"),
            Some(_) => outcome.with("password", "NOT_LOGGING_PASSWORD"),
            None => outcome,
        }
    }
}

fn looks_hashed(password: &str) -> bool {
    let is_in_hash = |letter: char| letter.is_ascii_alphanumeric() || "./=".contains(letter);
    let Some(fields) = password.strip_prefix('$') else {
        // The oldest kind of hash has 13 characters and no prefix.
        let is_old_hash = password.len() == 13 && password.chars().all(is_in_hash);
        return is_old_hash || password.is_empty() || password.starts_with(['!', '*']);
    };
    let digest = fields.rsplit('$').next().unwrap_or_default();
    let has_its_length = match fields.split_once('$') {
        Some(("1", _)) => digest.len() == 22,
        Some(("5", _)) => digest.len() == 43,
        Some(("6", _)) => digest.len() == 86,
        other => other.is_some(),
    };
    has_its_length && digest.chars().all(is_in_hash)
}
