use gatewright_api::{
    About, CheckMode, Context, Failure, Fields, Module, Outcome, Property, Result,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::step::{attempt, plain_name, refusal, step};

pub(super) struct Getent;

/// Reads a name service database into the fact `getent_DATABASE`, which maps the first field of
/// each entry to the list of its other fields.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The database, such as `passwd`, `group`, `hosts` or `services`.
    database: String,
    /// The entry to look up. Without it, all are read.
    key: Option<String>,
    /// The one source to ask, such as `files`.
    service: Option<String>,
    /// What separates fields: `:` for the account databases, else white space.
    split: Option<String>,
    /// Fail when the key is not found. Otherwise it maps to null.
    #[schemars(extend("default" = true))]
    fail_key: bool,
}

impl Module for Getent {
    type Args = Args;

    const ABOUT: About = About {
        name: "getent",
        summary: "Look up users, groups, hosts or services",
        examples: "\
- name: Find the consul user's home
  getent:
    database: passwd
    key: consul
",
        returns: &[("ansible_facts", "The fact `getent_DATABASE`.")],
        check_mode: CheckMode::Reads,
        properties: &[Property::SetsFacts(&["getent_"])],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let database = &args.database;
        plain_name(database, "database")?;
        args.key.iter().try_for_each(|key| plain_name(key, "key"))?;
        let script = step!("entries.sh", "getent.sh")
            .args(["", args.service.as_deref().unwrap_or_default(), database])
            .args(&args.key);
        let output = attempt(script, context).await?;
        let key = args.key.as_deref().unwrap_or_default();
        let missing = format!("the key `{key}` could not be found in the database {database}");
        let (outcome, entries) = match output.code {
            0 => (Outcome::ok(), entries(&args, &output.stdout_text()).into()),
            2 if args.fail_key => return Err(Failure::new(missing).parameter("key")),
            2 => (Outcome::ok().with("msg", missing), json!({ key: null })),
            _ => {
                return Err(refusal(
                    &output,
                    &format!("reading the database {database}"),
                ));
            }
        };
        let facts = json!({ format!("getent_{database}"): entries });
        Ok(outcome.with("ansible_facts", facts))
    }
}

/// A key with several entries gets a list of them.
fn entries(args: &Args, printed: &str) -> Fields {
    let has_colons = matches!(&*args.database, "passwd" | "shadow" | "group" | "gshadow");
    let separator = args.split.as_deref().filter(|split| !split.is_empty());
    let mut entries = Fields::new();
    for line in printed.lines() {
        let fields: Vec<_> = match separator.or(has_colons.then_some(":")) {
            Some(separator) => line.split(separator).collect(),
            None => line.split_whitespace().collect(),
        };
        let Some((key, rest)) = fields.split_first() else {
            continue;
        };
        let entry = entries.entry(*key).or_insert(Json::Null);
        *entry = match entry.take() {
            Json::Array(several) if several.iter().any(Json::is_array) => {
                several.into_iter().chain([json!(rest)]).collect()
            }
            Json::Null => json!(rest),
            first => json!([first, rest]),
        };
    }
    entries
}
