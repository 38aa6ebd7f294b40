use std::path::Path;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::files::disk::{Attributes, Edit, Mode, Safeguards, TextFile};
use crate::network::fetch_bytes;
use crate::presence::Presence;
use crate::system::joined;

const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// Writes an apt source to `/etc/apt/sources.list.d/NAME.sources`, with its key. The package
/// lists are not fetched: follow it with `apt` and `update_cache`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Deb822Repository {
    /// The source's name, which also names its files.
    name: String,
    /// Whether the source should exist. `absent` removes its fetched key too.
    #[serde(default, skip_serializing)]
    state: Presence,
    /// The file's permissions.
    #[serde(skip_serializing)]
    #[schemars(with = "Json", extend("default" = "0644"))]
    mode: Mode,
    /// Binary packages, source packages or both.
    #[schemars(extend("default" = ["deb"]))]
    types: Vec<PackageType>,
    /// The archive's base URLs.
    uris: Option<Vec<String>>,
    /// The releases, such as `bookworm`, or a path that ends in `/`.
    suites: Option<Vec<String>>,
    /// The parts of the archive, such as `main`.
    components: Option<Vec<String>>,
    /// The architectures to fetch lists for.
    architectures: Option<Vec<String>>,
    /// The key: a URL, which is fetched to `/etc/apt/keyrings`, a path, fingerprints, or its text.
    signed_by: Option<String>,
    /// Whether apt uses the source.
    enabled: Option<bool>,
    /// Trust the source although it is not signed.
    trusted: Option<bool>,
    /// The languages of the descriptions to fetch.
    languages: Option<Vec<String>>,
    /// The kinds of index to fetch.
    targets: Option<Vec<String>>,
    /// The path of the InRelease file, from its usual place.
    inrelease_path: Option<String>,
    /// Fetch indexes by their hash.
    by_hash: Option<bool>,
    /// Update indexes with differences.
    pdiffs: Option<bool>,
    /// Refuse a Release file that is dated in the future.
    check_date: Option<bool>,
    /// How many seconds in the future its date may be.
    date_max_future: Option<i64>,
    /// Refuse a Release file that has expired.
    check_valid_until: Option<bool>,
    /// Accept a source with no signature.
    allow_insecure: Option<bool>,
    /// Accept a weak signature.
    allow_weak: Option<bool>,
    /// Accept a source that was signed and no longer is.
    allow_downgrade_to_insecure: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum PackageType {
    Deb,
    DebSrc,
}

impl Module for Deb822Repository {
    type Args = Self;

    const ABOUT: About = About {
        name: "deb822_repository",
        summary: "Manage an apt source in the deb822 format",
        examples: "\
- deb822_repository:
    name: hashicorp
    uris: https://apt.releases.hashicorp.com
    suites: bookworm
    components: main
    signed_by: https://apt.releases.hashicorp.com/gpg
",
        returns: &[
            ("repo", "The file's text."),
            ("dest", "Its path."),
            ("key_filename", "The key's path, if it is a file."),
        ],
        ..About::BUILTIN
    };

    async fn run(mut args: Self, context: &Context) -> Result<Outcome> {
        let stem = args.file_stem()?;
        let dest = format!("/etc/apt/sources.list.d/{stem}.sources");
        let key_path = |ending: &str| format!("/etc/apt/keyrings/{stem}.{ending}");
        let mut outcome = Outcome::ok().with("dest", dest.as_str());
        if args.state == Presence::Absent {
            for path in [dest, key_path("asc"), key_path("gpg")] {
                outcome = joined(outcome, write(&path, None, &args.mode, context).await?);
            }
            return Ok(outcome.with("repo", Json::Null));
        }
        if let Some(url) = args
            .signed_by
            .take_if(|key| key.contains("://") && !key.contains(ARMOUR))
        {
            let key = fetch_bytes(url.trim(), true, context).await?;
            let path = key_path(if String::from_utf8_lossy(&key).contains(ARMOUR) {
                "asc"
            } else {
                "gpg"
            });
            outcome = joined(
                outcome,
                write(&path, Some(&key), &Mode::Exact(0o644), context).await?,
            );
            args.signed_by = Some(path);
        }
        let text = args.text();
        outcome = joined(
            outcome,
            write(&dest, Some(text.as_bytes()), &args.mode, context).await?,
        );
        let key_file = args.signed_by.filter(|key| key.starts_with('/'));
        Ok(outcome.with("repo", text).with("key_filename", key_file))
    }
}

impl Deb822Repository {
    fn file_stem(&self) -> Result<String> {
        let name = self.name.to_lowercase();
        let words = name.split(|letter: char| letter == '_' || letter.is_whitespace());
        let mut stem = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-");
        stem.retain(|letter| letter.is_ascii_alphanumeric() || letter == '-');
        if stem.is_empty() {
            let failure = Failure::new("`name` has nothing to name a file with");
            return Err(failure.remedy("use letters and digits").parameter("name"));
        }
        Ok(stem)
    }

    /// The fields are in the order of the parameters' names, as in a file that Ansible wrote.
    fn text(&self) -> String {
        let mut fields = json!(self);
        fields.sort_all_objects();
        let fields = fields
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        fields
            .map(|(name, value)| format!("{}:{}\n", field_name(name), field_value(value)))
            .collect()
    }
}

fn field_name(parameter: &str) -> String {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + rest
    };
    match parameter {
        "name" => "X-Repolib-Name".to_owned(),
        "uris" => "URIs".to_owned(),
        _ => parameter
            .split('_')
            .map(capitalised)
            .collect::<Vec<_>>()
            .join("-"),
    }
}

/// What follows the colon. Further lines are indented, and an empty one is a dot.
fn field_value(value: &Json) -> String {
    let text = match value {
        Json::Bool(flag) => if *flag { "yes" } else { "no" }.to_owned(),
        Json::Array(words) => words
            .iter()
            .filter_map(Json::as_str)
            .collect::<Vec<_>>()
            .join(" "),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    };
    if !text.contains('\n') {
        return if text.is_empty() {
            text
        } else {
            format!(" {text}")
        };
    }
    let lines = text.trim().lines().map(str::trim);
    lines
        .map(|line| format!("\n    {}", if line.is_empty() { "." } else { line }))
        .collect()
}

async fn write(
    path: &str,
    content: Option<&[u8]>,
    mode: &Mode,
    context: &Context,
) -> Result<Outcome> {
    let file = TextFile {
        path: Path::new(path),
        attributes: &Attributes::default().with_mode(Some(mode.clone())),
        safeguards: &Safeguards::default(),
        follow: false,
    };
    file.converge(context, |_| Ok(Edit::to(content.map(<[u8]>::to_vec))))
        .await
}
