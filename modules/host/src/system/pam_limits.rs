use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{converge_text, one_word, with_line};
use crate::exclusive;
use crate::files::disk;

const ITEMS: [&str; 19] = [
    "as",
    "chroot",
    "core",
    "cpu",
    "data",
    "fsize",
    "locks",
    "maxlogins",
    "maxsyslogins",
    "memlock",
    "msgqueue",
    "nice",
    "nofile",
    "nproc",
    "priority",
    "rss",
    "rtprio",
    "sigpending",
    "stack",
];

/// Sets one limit in a file that `pam_limits` reads. It applies from the next login.
#[derive(Deserialize, JsonSchema)]
pub(super) struct PamLimits {
    /// Whom it is for: a user, `@group`, `*` or a range of IDs.
    domain: String,
    /// Which limit it is; `-` is both.
    #[schemars(extend("enum" = ["hard", "soft", "-"]))]
    limit_type: String,
    /// What is limited.
    #[schemars(extend("enum" = ITEMS))]
    limit_item: String,
    /// A number or `unlimited`; for `nice` and `priority`, from -20 to 19.
    value: String,
    /// Keep a higher limit that the file has.
    #[serde(default)]
    use_max: bool,
    /// Keep a lower limit that the file has.
    #[serde(default)]
    use_min: bool,
    /// The file.
    #[schemars(extend("default" = "/etc/security/limits.conf"))]
    dest: String,
    /// A comment for the line, when it is written. Unset, the line keeps its own.
    comment: Option<String>,
    /// Keep a copy of the file before changing it.
    #[serde(default)]
    backup: bool,
}

impl Module for PamLimits {
    type Args = Self;

    const ABOUT: About = About {
        name: "pam_limits",
        collection: "community.general",
        summary: "Set a limit on users' resources",
        examples: "- pam_limits: {domain: consul, limit_type: '-', limit_item: nofile, value: 65536}",
        returns: &[("backup_file", "The backup's path, if one was made.")],
        ..About::BUILTIN
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        if args.use_max && args.use_min {
            return Err(exclusive("use_max", "use_min"));
        }
        one_word(&args.domain, "domain").and(one_word(&args.value, "value"))?;
        if args.size(&args.value).is_none() && args.limit_item != "chroot" {
            return Err(Failure::new(format!(
                "`{}` is no limit for `{}`",
                args.value, args.limit_item
            ))
            .remedy("give a number from 0 up or `unlimited`; for nice and priority, -20 to 19")
            .parameter("value"));
        }
        let path = disk::expand(&args.dest, context).await?;
        let edit = |text: Option<&str>| Some(args.edited(text.unwrap_or_default()));
        converge_text(&path, args.backup, edit, context).await
    }
}

impl PamLimits {
    /// A value as a number that can be compared; `None` if it is not valid.
    fn size(&self, value: &str) -> Option<i128> {
        let number = value.parse().ok();
        match (self.limit_item.as_str(), value) {
            ("nice" | "priority", _) => number.filter(|number| (-20..=19).contains(number)),
            (_, "unlimited" | "infinity" | "-1") => Some(i128::MAX),
            _ => number.filter(|number| *number >= 0),
        }
    }

    fn accepts(&self, present: &str) -> bool {
        let sizes = self.size(present).zip(self.size(&self.value));
        present == self.value
            || sizes.is_some_and(|(has, wants)| {
                self.use_max && has >= wants || self.use_min && has <= wants
            })
    }

    fn line(&self, old_comment: &str) -> String {
        let comment = self
            .comment
            .as_deref()
            .filter(|it| !it.is_empty())
            .unwrap_or(old_comment);
        let comment = comment.trim_end().replace(['\n', '\r'], " ");
        let mark = if comment.is_empty() { "" } else { "\t#" };
        let Self {
            domain,
            limit_type,
            limit_item,
            value,
            ..
        } = self;
        format!("{domain}\t{limit_type}\t{limit_item}\t{value}{mark}{comment}\n")
    }

    fn edited(&self, text: &str) -> String {
        let key = [&self.domain, &self.limit_type, &self.limit_item].map(String::as_str);
        let (mut edited, mut is_listed) = (String::new(), false);
        for line in text.split_inclusive('\n') {
            let (setting, comment) = line.split_once('#').unwrap_or((line, ""));
            let words: Vec<_> = setting.split_whitespace().collect();
            let present = words.split_last().filter(|(_, start)| *start == key);
            is_listed |= present.is_some();
            match present {
                Some((value, _)) if !self.accepts(value) => edited += &self.line(comment),
                _ => edited += line,
            }
        }
        if is_listed {
            edited
        } else {
            with_line(edited, self.line(""))
        }
    }
}
