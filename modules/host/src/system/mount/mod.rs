mod fstab;

use std::path::Path;
use std::sync::OnceLock;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Status};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{converge_text, one_word};
use crate::step::expand::expand;
use crate::step::{Words, perform, plain_name, read, step, tool};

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

/// What the host has at the mount point.
struct MountPoint {
    exists: bool,
    is_mounted: bool,
    has_our_source: bool,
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

    async fn observe(&self, context: &Context) -> Result<MountPoint> {
        let source = self.src.as_deref().unwrap_or_default();
        let reply = read(
            step!("observe.sh").args([&self.path, source]),
            "reading the mounts",
            context,
        )
        .await?;
        let spelt = |text: &str| fstab::escaped(text).replace("\\046", "&");
        let path = spelt(reply.text("path"));
        let mounted = reply
            .text("mounts")
            .lines()
            .rfind(|line| line.split(' ').nth(1) == Some(&path));
        let mounted = mounted.and_then(|line| line.split(' ').next());
        let is_ours = |found: &str| found == spelt(source) || found == spelt(reply.text("source"));
        Ok(MountPoint {
            exists: reply.has("path"),
            is_mounted: mounted.is_some(),
            has_our_source: mounted.is_some_and(is_ours) || reply.has("bound"),
        })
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
        let mut outcome = match self.state {
            State::Present | State::AbsentFromFstab => {
                return converge_text(file, self.backup, edit, context).await;
            }
            State::Mounted | State::Absent => {
                converge_text(file, self.backup, edit, context).await?
            }
            State::Ephemeral | State::Remounted | State::Unmounted => Outcome::ok(),
        };
        match self.act(outcome.is_changed(), context).await {
            Ok(true) => outcome.status = Status::Changed,
            Ok(false) => {}
            Err(failure) => {
                // A line that cannot be mounted may keep the host from booting.
                if let Some(before) = before.get().filter(|_| outcome.is_changed()) {
                    converge_text(file, false, |_| before.clone(), context).await?;
                }
                return Err(failure);
            }
        }
        Ok(outcome)
    }

    /// Mounts or unmounts, once fstab is as it should be. Says whether there was anything to do.
    async fn act(&self, fstab_changed: bool, context: &Context) -> Result<bool> {
        let found = self.observe(context).await?;
        let run = async |words: Words| {
            if context.is_check() {
                return Ok(true);
            }
            let doing = format!("changing the mount {}", self.path);
            perform(tool(words.word(&self.path)), &doing, context)
                .await
                .map(|_| true)
        };
        let unmount = || run(Words::of(["umount"]));
        let own_options = self
            .opts
            .as_ref()
            .filter(|_| self.state == State::Remounted);
        match self.state {
            State::Unmounted if found.is_mounted => unmount().await,
            State::Absent if fstab_changed && found.exists => {
                if found.is_mounted {
                    unmount().await?;
                }
                // A folder that holds files is not ours to remove.
                Ok(run(Words::of(["rmdir"])).await.unwrap_or(true))
            }
            State::Mounted | State::Ephemeral if !found.is_mounted => {
                if !found.exists {
                    run(Words::of(["mkdir", "-p"])).await?;
                }
                let mounted = run(self.command(None)).await;
                if mounted.is_err() && !found.exists {
                    run(Words::of(["rmdir"])).await?;
                }
                mounted
            }
            State::Ephemeral if !found.has_our_source => {
                let failure = Failure::new(format!("another source is mounted at {}", self.path));
                Err(failure.remedy("unmount it first, with `state: unmounted`"))
            }
            State::Mounted if !fstab_changed => Ok(false),
            State::Mounted | State::Ephemeral | State::Remounted => {
                let remount =
                    own_options.map_or_else(|| "remount".to_owned(), |it| format!("remount,{it}"));
                match run(self.command(Some(remount))).await {
                    // Some file systems take new options only when they are mounted afresh.
                    Err(failure) if own_options.is_none() && !failure.is_unreachable() => {
                        unmount().await?;
                        run(self.command(None)).await
                    }
                    remounted => remounted,
                }
            }
            _ => Ok(false),
        }
    }

    /// `mount`, up to its last word, which is the mount point.
    fn command(&self, remount: Option<String>) -> Words {
        let words = Words::of(["mount"]).option("-o", remount);
        match self.state {
            State::Ephemeral => words
                .option("-t", self.fstype.as_ref())
                .option("-o", self.opts.as_ref())
                .all(&self.src),
            _ => words.option("-T", Some(&self.fstab).filter(|path| *path != FSTAB)),
        }
    }
}
