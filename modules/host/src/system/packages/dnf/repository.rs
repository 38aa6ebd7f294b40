//! `yum_repository`: one section of a `.repo` file.

use std::collections::BTreeMap;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Secret};
use gatewright_data::ini::{self, Item};
use gatewright_data::text::split_bom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::files::disk::{self, Attributes, Read, Safeguards, TextFile, observe};
use crate::step::plain_name;
use crate::system::{Presence, edit_text, with_line};

pub(in crate::system::packages) struct YumRepository;

/// Adds, replaces or removes a repository of dnf or yum. The repository gets exactly the options
/// that the task names; the file's other repositories stay as they are.
#[derive(Deserialize, JsonSchema)]
pub(in crate::system::packages) struct Args {
    /// The repository's ID.
    name: String,
    /// Whether it should be there.
    #[serde(default)]
    state: Presence,
    /// Its name for people.
    description: Option<String>,
    /// The file's name without `.repo`, in place of the ID.
    file: Option<String>,
    /// The folder of the file.
    #[schemars(extend("default" = "/etc/yum.repos.d"))]
    reposdir: String,
    #[serde(flatten)]
    options: Options,
    /// The password for basic authentication.
    password: Option<Secret>,
    /// The password for the proxy.
    proxy_password: Option<Secret>,
    #[serde(flatten)]
    attributes: Attributes,
}

/// The parameters that the file has under the same names.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Options {
    /// The URLs of the repository.
    baseurl: Option<Vec<String>>,
    /// The URL of a metalink file, in place of `baseurl`.
    metalink: Option<String>,
    /// The URL of a list of mirrors, in place of `baseurl`.
    mirrorlist: Option<String>,
    /// Whether dnf uses the repository.
    enabled: Option<bool>,
    /// Check the packages' signatures.
    gpgcheck: Option<bool>,
    /// Check the metadata's signature.
    repo_gpgcheck: Option<bool>,
    /// The URLs of the signing keys.
    gpgkey: Option<Vec<String>>,
    /// The URL of the key that signs those keys.
    gpgcakey: Option<String>,
    /// Packages to hide, as globs.
    #[schemars(extend("x-aliases" = ["excludepkgs"]))]
    exclude: Option<Vec<String>>,
    /// The only packages to offer, as globs.
    includepkgs: Option<Vec<String>>,
    /// Offer packages that a module would hide.
    module_hotfixes: Option<bool>,
    /// Offer the repository's groups of packages.
    enablegroups: Option<bool>,
    /// Its rank among repositories, from 1 (first) to 99.
    priority: Option<String>,
    /// Its cost, which settles a tie of priorities.
    cost: Option<String>,
    /// Keep other repositories from updating its packages.
    protect: Option<bool>,
    /// Go on without the repository if it cannot be reached.
    skip_if_unavailable: Option<bool>,
    /// How long its metadata counts as fresh.
    metadata_expire: Option<String>,
    /// Let the server count this host once a week.
    countme: Option<bool>,
    /// The bytes per second that a percentage in `throttle` refers to.
    bandwidth: Option<String>,
    /// The limit on the speed of downloads.
    throttle: Option<String>,
    /// How often a download is tried.
    retries: Option<String>,
    /// The seconds to wait for a connection.
    timeout: Option<String>,
    /// The kind of address to use: `4`, `6` or `whatever`.
    ip_resolve: Option<String>,
    /// The URL of further configuration.
    include: Option<String>,
    /// The repository is on S3.
    s3_enabled: Option<bool>,
    /// The name for basic authentication.
    username: Option<String>,
    /// The proxy's URL, or `_none_`.
    proxy: Option<String>,
    /// The name for the proxy.
    proxy_username: Option<String>,
    /// Check the server's certificate.
    #[schemars(extend("x-aliases" = ["validate_certs"]))]
    sslverify: Option<bool>,
    /// The certificates to trust.
    #[schemars(extend("x-aliases" = ["ca_cert"]))]
    sslcacert: Option<String>,
    /// The client's certificate.
    #[schemars(extend("x-aliases" = ["client_cert"]))]
    sslclientcert: Option<String>,
    /// The client's key.
    #[schemars(extend("x-aliases" = ["client_key"]))]
    sslclientkey: Option<String>,
    /// yum: `roundrobin` or `priority`, the order in which URLs are tried.
    failovermethod: Option<String>,
}

type Settings = BTreeMap<String, String>;

impl Module for YumRepository {
    type Args = Args;

    const ABOUT: About = About {
        name: "yum_repository",
        summary: "Manage a repository of dnf or yum",
        examples: "\
- name: Add HashiCorp's repository
  yum_repository:
    name: hashicorp
    description: HashiCorp
    baseurl: https://rpm.releases.hashicorp.com/RHEL/$releasever/$basearch/stable
    gpgkey: https://rpm.releases.hashicorp.com/gpg
    gpgcheck: true
",
        returns: &[
            ("repo", "The repository's ID."),
            ("state", "The wanted state."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        plain_name(&args.name, "name")?;
        let wanted = args.settings()?;
        let folder = disk::expand(&args.reposdir, context).await?;
        if !context.is_check()
            && observe(&*context.host, &folder, Read::Nothing)
                .await?
                .target()
                .is_none()
        {
            let message = format!("the folder {} does not exist", folder.display());
            return Err(Failure::new(message)
                .remedy("create it first with `file`")
                .parameter("reposdir"));
        }
        let file = TextFile {
            path: &folder.join(format!("{}.repo", args.file.as_ref().unwrap_or(&args.name))),
            attributes: &args.attributes,
            safeguards: &Safeguards::default(),
            follow: true,
        };
        let edit = edit_text(|old| edited(old, &args.name, wanted.as_ref()));
        let outcome = file.converge(context, edit).await?;
        Ok(outcome.with_all(json!({ "repo": args.name, "state": args.state })))
    }
}

impl Args {
    /// `None` for a repository that should be absent.
    fn settings(&self) -> Result<Option<Settings>> {
        if self.state == Presence::Absent {
            return Ok(None);
        }
        let mut given = json!(self.options);
        given["name"] = json!(self.description);
        given["password"] = self.password.as_ref().map(Secret::expose).into();
        given["proxy_password"] = self.proxy_password.as_ref().map(Secret::expose).into();
        let given = given.as_object().into_iter().flatten();
        let settings: Settings = given
            .filter_map(|(name, value)| Some((name.clone(), written(name, value)?)))
            .collect();
        let has = |name: &str| settings.contains_key(name);
        if !has("name") || !["baseurl", "metalink", "mirrorlist"].into_iter().any(has) {
            return Err(Failure::new("a repository needs a description and a URL")
                .remedy("give `description`, and one of `baseurl`, `metalink` and `mirrorlist`"));
        }
        Ok(Some(settings))
    }
}

fn written(name: &str, value: &Json) -> Option<String> {
    let separator = if matches!(name, "baseurl" | "gpgkey") {
        "\n"
    } else {
        " "
    };
    match value {
        Json::Bool(flag) => Some(u8::from(*flag).to_string()),
        Json::Array(items) => {
            Some(Vec::from_iter(items.iter().filter_map(Json::as_str)).join(separator))
        }
        _ => value.as_str().map(|text| text.trim().to_owned()),
    }
}

/// The file with the repository set to `wanted`, or without it; `None` once it has no other.
fn edited(old: Option<&str>, id: &str, wanted: Option<&Settings>) -> Option<String> {
    let lines: Vec<_> = old.unwrap_or_default().split_inclusive('\n').collect();
    let is_heading = |line: &&str| split_bom(line).1.starts_with('[');
    let heading = format!("[{id}]");
    let is_ours = |section: &[&str]| {
        section
            .first()
            .is_some_and(|line| split_bom(line).1.starts_with(&heading))
    };
    let sections: Vec<_> = lines.chunk_by(|_, next| !is_heading(next)).collect();
    let found = sections.iter().find(|section| is_ours(section));
    if found.map(|section| settings_in(section)).as_ref() == wanted {
        return old.map(str::to_owned);
    }
    // A repository that changes goes last, as Ansible would have it.
    let others = sections.iter().filter(|section| !is_ours(section));
    let others: String = others.map(|section| section.concat()).collect();
    let new = wanted.map(|settings| section(&heading, settings));
    let text = new.into_iter().fold(others, with_line);
    text.lines().any(|line| is_heading(&line)).then_some(text)
}

fn settings_in(section: &[&str]) -> Settings {
    let setting = |(_, item)| match item {
        Item::Entry { key, value } => Some((key.to_lowercase(), value.unwrap_or_default())),
        Item::Section(_) => None,
    };
    let body = section.get(1..).unwrap_or_default().concat();
    ini::parse(&body).into_iter().filter_map(setting).collect()
}

/// An indented line continues a value, so no value can start another option.
fn section(heading: &str, settings: &Settings) -> String {
    let line =
        |(name, value): (&String, &String)| format!("{name} = {}\n", value.replace('\n', "\n\t"));
    format!(
        "{heading}\n{}\n",
        settings.iter().map(line).collect::<String>()
    )
}
