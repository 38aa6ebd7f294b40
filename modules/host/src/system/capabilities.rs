use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Resource, Result, reconcile,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Presence, compared};
use crate::files::disk::{self, operand};
use crate::step::{attempt, perform, refusal, tool};

/// The flags (`e`, `i`, `p`) of each capability. `all` is a name like any other.
type Flags = BTreeMap<String, BTreeSet<char>>;

/// Gives a program a Linux capability, or takes it away. Its other capabilities stay.
/// The host needs `getcap` and `setcap`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Capabilities {
    /// The program.
    #[schemars(extend("x-aliases" = ["key"]))]
    path: String,
    /// The capability and its flags, such as `cap_ipc_lock+ep`. To remove it, its name is enough.
    #[schemars(extend("x-aliases" = ["cap"]))]
    capability: String,
    /// Whether the program should have it.
    #[serde(default)]
    state: Presence,
}

impl Module for Capabilities {
    type Args = Self;

    const ABOUT: About = About {
        name: "capabilities",
        collection: "community.general",
        summary: "Manage a program's Linux capabilities",
        examples: "- capabilities: {path: /usr/local/bin/vault, capability: cap_ipc_lock+ep}",
        ..About::BUILTIN
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let wanted = parse(&args.capability);
        if wanted.is_empty()
            || args.state == Presence::Present && !args.capability.contains(['=', '+', '-'])
        {
            return Err(Failure::new(format!(
                "`{}` is not a capability with its flags",
                args.capability
            ))
            .remedy("write it as in `cap_net_bind_service+ep`")
            .parameter("capability"));
        }
        let path = operand(&disk::expand(args.path.trim(), context).await?);
        let program = Program {
            args: &args,
            path: &path,
            wanted,
        };
        reconcile(&program, context).await
    }
}

struct Program<'a> {
    args: &'a Capabilities,
    path: &'a [u8],
    wanted: Flags,
}

impl Resource for Program<'_> {
    type State = Flags;
    /// All that the program is to have, as `setcap` takes it.
    type Step = String;

    async fn observe(&self, context: &Context) -> Result<Flags> {
        let listed = attempt(tool(["getcap", "-v"]).arg(self.path), context).await?;
        let said = listed.stdout.strip_prefix(self.path).unwrap_or_default();
        let said = String::from_utf8_lossy(said);
        // For a link or a folder, it prints the reason in brackets and exits with 0.
        if !listed.succeeded() || !listed.stderr.is_empty() || said.trim().starts_with('(') {
            return Err(refusal(&listed, "reading the capabilities"));
        }
        Ok(parse(&said))
    }

    fn plan(&self, before: &Flags) -> Result<Vec<String>> {
        let mut after = before.clone();
        match self.args.state {
            Presence::Present => after.extend(self.wanted.clone()),
            Presence::Absent => after.retain(|name, _| !self.wanted.contains_key(name)),
        }
        let text = Some(written(&after)).filter(|it| *it != written(before));
        Ok(Vec::from_iter(text))
    }

    async fn apply(&self, text: &String, old: Flags, context: &Context) -> Result<Applied<Flags>> {
        let setcap = tool(["setcap", if text.is_empty() { "-r" } else { text }]);
        perform(setcap.arg(self.path), "setting the capabilities", context).await?;
        Ok(Applied::Done(old))
    }

    fn describe(&self, before: &Flags, steps: &[String], _: &Flags) -> Outcome {
        let Some(text) = steps.first() else {
            return Outcome::ok();
        };
        compared(&self.args.path, written(before) + "\n", format!("{text}\n"))
            .with("msg", "capabilities changed")
    }
}

/// Reads the text form of cap_from_text(3), such as `cap_a,cap_b=ep cap_c+i`.
fn parse(text: &str) -> Flags {
    let mut all = Flags::new();
    for clause in text.to_lowercase().split_whitespace() {
        let (names, actions) =
            clause.split_at(clause.find(['=', '+', '-']).unwrap_or(clause.len()));
        for name in names.split(',') {
            let name = if name.is_empty() { "all" } else { name };
            let inherited = all.get("all").cloned().unwrap_or_default();
            let (flags, mut operator) = (all.entry(name.to_owned()).or_insert(inherited), '+');
            for letter in actions.chars() {
                match letter {
                    '=' | '+' | '-' => operator = letter,
                    _ if operator == '-' => flags.retain(|flag| *flag != letter),
                    _ => flags.extend([letter]),
                }
                if letter == '=' {
                    flags.clear();
                }
            }
        }
    }
    all
}

/// Capabilities that have no more than the rest are left out.
fn written(all: &Flags) -> String {
    let usual = all.get("all").cloned().unwrap_or_default();
    let clauses = all.iter().filter(|(name, flags)| {
        if *name == "all" {
            !flags.is_empty()
        } else {
            **flags != usual
        }
    });
    let clauses = clauses.map(|(name, flags)| format!("{name}={}", String::from_iter(flags)));
    clauses.collect::<Vec<_>>().join(" ")
}
