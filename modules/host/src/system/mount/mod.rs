mod fstab;
mod point;

use std::path::Path;
use std::sync::OnceLock;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, reconcile};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{converge_text, joined, one_word};
use crate::step::expand::expand;
use crate::step::plain_name;
use point::MountPoint;

const FSTAB: &str = "/etc/fstab";

/// Mounts a file system on Linux, and lists it in fstab. If mounting fails, fstab is put back.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Mount {
    /// The mount point, or `none` for swap. It is made if it is missing.
    #[schemars(extend("x-aliases" = ["name"]))]
    path: String,
    /// `mounted` and `absent` concern fstab and the mount; `present` and `absent_from_fstab` only
    /// fstab; `ephemeral`, `remounted` and `unmounted` only the mount.
    state: State,
    /// The device, share or folder.
    src: Option<String>,
    /// The file system's type.
    fstype: Option<String>,
    /// The options, with commas between them. Unset, `defaults`.
    opts: Option<String>,
    /// Mask `opts` in all output.
    #[serde(default)]
    opts_no_log: bool,
    /// False adds the option `noauto`.
    #[schemars(extend("default" = true))]
    boot: bool,
    /// The fifth field in fstab.
    #[schemars(extend("default" = "0"))]
    dump: String,
    /// The sixth field: the order in which fsck checks it.
    #[schemars(extend("default" = "0"))]
    passno: String,
    /// The file.
    #[schemars(extend("default" = FSTAB))]
    fstab: String,
    /// Keep a copy of fstab before changing it.
    #[serde(default)]
    backup: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    AbsentFromFstab,
    Ephemeral,
    Mounted,
    Present,
    Remounted,
    Unmounted,
}

impl Module for Mount {
    type Args = Self;

    const ABOUT: About = About {
        name: "mount",
        collection: "ansible.posix",
        summary: "Manage a mount, and its line in fstab",
        examples: "- mount: {path: /var/lib/consul, src: /dev/vdb, fstype: ext4, state: mounted}",
        returns: &[
            ("name", "The mount point."),
            ("backup_file", "The backup's path, if one was made."),
        ],
        ..About::BUILTIN
    };

    async fn run(mut args: Self, context: &Context) -> Result<Outcome> {
        if let Some(options) = args.opts.as_deref().filter(|_| args.opts_no_log) {
            context.run.secrets.conceal(options);
        }
        args.path = expand(&args.path, context).await?;
        args.check()?;
        let outcome = args.converge(context).await?;
        Ok(outcome.with_all(json!({
            "name": args.path, "src": args.src, "fstype": args.fstype, "opts": args.options(),
            "dump": args.dump, "passno": args.passno, "fstab": args.fstab,
        })))
    }
}

impl Mount {
    fn check(&self) -> Result<()> {
        plain_name(&self.path, "path")?;
        one_word(&self.dump, "dump").and(one_word(&self.passno, "passno"))?;
        if matches!(
            self.state,
            State::Mounted | State::Present | State::Ephemeral
        ) {
            let (Some(source), Some(kind)) = (&self.src, &self.fstype) else {
                return Err(
                    Failure::new("this `state` needs `src` and `fstype`").remedy("give both")
                );
            };
            plain_name(source, "src").and(one_word(kind, "fstype"))?;
        }
        Ok(())
    }

    fn options(&self) -> String {
        let options = self
            .opts
            .as_deref()
            .filter(|it| !it.is_empty())
            .unwrap_or("defaults");
        let needs_noauto = !self.boot && !options.split(',').any(|option| option == "noauto");
        format!("{options}{}", if needs_noauto { ",noauto" } else { "" })
    }

    async fn converge(&self, context: &Context) -> Result<Outcome> {
        let fields = [
            self.src.as_deref(),
            Some(&self.path),
            self.fstype.as_deref(),
            Some(&self.options()),
            Some(&self.dump),
            Some(&self.passno),
        ];
        let line = fields.map(|field| fstab::escaped(field.unwrap_or_default()));
        let (file, before) = (Path::new(&self.fstab), OnceLock::new());
        let edit = |text: Option<&str>| {
            before.get_or_init(|| text.map(str::to_owned));
            match self.state {
                State::Mounted | State::Present => {
                    Some(fstab::with(text.unwrap_or_default(), &line))
                }
                _ => text.map(|text| fstab::without(text, &line)),
            }
        };
        let outcome = match self.state {
            State::Present | State::AbsentFromFstab => {
                return converge_text(file, self.backup, edit, context).await;
            }
            State::Mounted | State::Absent => {
                converge_text(file, self.backup, edit, context).await?
            }
            State::Ephemeral | State::Remounted | State::Unmounted => Outcome::ok(),
        };
        let point = MountPoint {
            args: self,
            fstab_changed: outcome.is_changed(),
        };
        match reconcile(&point, context).await {
            Ok(mounted) => Ok(joined(outcome, mounted)),
            Err(failure) => {
                // A line that cannot be mounted may keep the host from booting.
                if let Some(before) = before.get().filter(|_| outcome.is_changed()) {
                    converge_text(file, false, |_| before.clone(), context).await?;
                }
                Err(failure)
            }
        }
    }
}
