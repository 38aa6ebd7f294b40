//! `ini_file`: one option or section of an INI file.

use gatewright_api::{About, Context, Failure, Module, Outcome, Property, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::disk::{Attributes, Edit, Safeguards, TextFile, expand, shown};
use super::text::ini::{Condition, Ini};
use super::{Presence, exclusive, no_such_file};

pub(super) struct IniFile;

/// Sets or removes an option, or a whole section, of an INI file. Comments and other lines stay.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file.
    #[schemars(extend("x-aliases" = ["dest"]))]
    path: String,
    /// Whether the option, or without `option` the section, should be there.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// The section, which is added if it is missing. Unset means the lines above the first one.
    section: Option<String>,
    /// Of several sections with that name, take the one that has all these options.
    section_has_values: Option<Vec<Has>>,
    /// The option's name.
    option: Option<String>,
    /// The option's value.
    value: Option<String>,
    /// Several values, each on a line of its own.
    values: Option<Vec<String>>,
    /// Remove the option's other values. With `state: absent`, remove it whatever its value.
    #[schemars(extend("default" = true))]
    exclusive: bool,
    /// Allow an option that is only a name, with no `=`.
    #[serde(default)]
    allow_no_value: bool,
    /// Write no spaces around `=`.
    #[serde(default)]
    no_extra_spaces: bool,
    /// Leave a line alone that differs only in the spaces around `=`.
    #[serde(default)]
    ignore_spaces: bool,
    /// Take over a line where the option is commented out.
    #[schemars(extend("default" = true))]
    modify_inactive_option: bool,
    /// Create the file and its folders if they are missing.
    #[schemars(extend("default" = true))]
    create: bool,
    /// Write through a link. Otherwise a file takes the link's place.
    #[serde(default)]
    follow: bool,
    /// Keep the old version beside the file, with the time in its name.
    #[serde(default)]
    backup: bool,
    #[serde(flatten)]
    attributes: Attributes,
}

#[derive(Deserialize, JsonSchema)]
struct Has {
    /// An option that the section must have.
    option: String,
    /// The value that it must have.
    value: Option<String>,
    /// Values of which it must have one.
    values: Option<Vec<String>>,
}

fn one_or_many(value: Option<&String>, values: Option<&Vec<String>>) -> Result<Vec<String>> {
    match (value, values) {
        (Some(_), Some(_)) => Err(exclusive("value", "values")),
        (Some(value), None) => Ok(vec![value.clone()]),
        (None, values) => Ok(values.cloned().unwrap_or_default()),
    }
}

impl Module for IniFile {
    type Args = Args;

    const ABOUT: About = About {
        name: "ini_file",
        collection: "community.general",
        summary: "Set or remove an option of an INI file",
        examples: r#"
- name: Resolve names through Consul
  community.general.ini_file:
    path: /etc/systemd/resolved.conf
    section: Resolve
    option: DNS
    value: "127.0.0.1:8600"
    no_extra_spaces: true
"#,
        returns: &[
            ("msg", "What was done."),
            (
                "path",
                "The file, whose owner, group, mode and size are returned too.",
            ),
            ("backup_file", "The backup's path, if one was made."),
        ],
        properties: &[Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let values = one_or_many(args.value.as_ref(), args.values.as_ref())?;
        let is_present = args.state == Presence::Present;
        if is_present && values.is_empty() && !args.allow_no_value {
            let message = "`value` or `values` is required with state=present";
            return Err(Failure::new(message).remedy("add one, or `allow_no_value: true`"));
        }
        let condition = |has: &Has| {
            Ok(Condition {
                option: has.option.clone(),
                values: one_or_many(has.value.as_ref(), has.values.as_ref())?,
            })
        };
        let conditions = args.section_has_values.iter().flatten().map(condition);
        let ini = Ini {
            section: args.section.as_deref().filter(|name| !name.is_empty()),
            conditions: &conditions.collect::<Result<Vec<_>>>()?,
            option: args.option.as_deref().filter(|name| !name.is_empty()),
            values: &values,
            exclusive: args.exclusive,
            allow_no_value: args.allow_no_value,
            no_extra_spaces: args.no_extra_spaces,
            ignore_spaces: args.ignore_spaces,
            modify_inactive_option: args.modify_inactive_option,
        };
        let path = expand(&args.path, context).await?;
        let edit = |old: Option<&[u8]>| {
            let (content, message) = match old {
                None if !args.create => return Err(no_such_file(&path, "remove `create: false`")),
                _ if is_present => ini.set(old.unwrap_or_default()),
                Some(old) => ini.unset(old),
                None => return Ok(Edit::to(None).with("msg", "OK")),
            };
            Ok(Edit::to(content).with("msg", message))
        };
        let file = TextFile {
            path: &path,
            attributes: &args.attributes,
            safeguards: &Safeguards {
                backup: args.backup,
                validate: None,
            },
            follow: args.follow,
        };
        let outcome = file.converge_and_describe(context, edit, true).await?;
        Ok(outcome.with("path", shown(&path)))
    }
}
