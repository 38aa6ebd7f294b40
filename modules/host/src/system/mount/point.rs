//! Mounts or unmounts, once fstab is as it should be.

use gatewright_api::{Applied, Context, Failure, Outcome, Resource, Result};

use super::{FSTAB, Mount, State, fstab};
use crate::step::{Words, perform, read, step, tool};

pub(super) struct MountPoint<'a> {
    pub(super) args: &'a Mount,
    pub(super) fstab_changed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct MountState {
    exists: bool,
    is_mounted: bool,
    has_our_source: bool,
}

pub(super) enum MountChange {
    Mount,
    Remount,
    Unmount,
    RemoveFolder,
}

impl Resource for MountPoint<'_> {
    type State = MountState;
    type Step = MountChange;

    async fn observe(&self, context: &Context) -> Result<MountState> {
        let source = self.args.src.as_deref().unwrap_or_default();
        let reply = read(
            step!("observe.sh").args([&self.args.path, source]),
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
        Ok(MountState {
            exists: reply.has("path"),
            is_mounted: mounted.is_some(),
            has_our_source: mounted.is_some_and(is_ours) || reply.has("bound"),
        })
    }

    fn plan(&self, found: &MountState) -> Result<Vec<MountChange>> {
        Ok(match self.args.state {
            State::Unmounted if found.is_mounted => vec![MountChange::Unmount],
            State::Absent if self.fstab_changed && found.exists => {
                let unmount = found.is_mounted.then_some(MountChange::Unmount);
                unmount
                    .into_iter()
                    .chain([MountChange::RemoveFolder])
                    .collect()
            }
            State::Mounted | State::Ephemeral if !found.is_mounted => vec![MountChange::Mount],
            State::Ephemeral if !found.has_our_source => {
                let message = format!("another source is mounted at {}", self.args.path);
                return Err(
                    Failure::new(message).remedy("unmount it first, with `state: unmounted`")
                );
            }
            State::Mounted if !self.fstab_changed => Vec::new(),
            State::Mounted | State::Ephemeral | State::Remounted => vec![MountChange::Remount],
            _ => Vec::new(),
        })
    }

    async fn apply(
        &self,
        change: &MountChange,
        found: MountState,
        context: &Context,
    ) -> Result<Applied<MountState>> {
        match change {
            MountChange::Mount => self.mount(found, context).await?,
            MountChange::Remount => self.remount(context).await?,
            MountChange::Unmount => self.run(Words::of(["umount"]), context).await?,
            MountChange::RemoveFolder => {
                // A folder that holds files is not ours to remove.
                let _ = self.run(Words::of(["rmdir"]), context).await;
            }
        }
        Ok(Applied::Done(found))
    }

    fn describe(&self, _: &MountState, _: &[MountChange], _: &MountState) -> Outcome {
        Outcome::ok()
    }
}

impl MountPoint<'_> {
    async fn mount(&self, found: MountState, context: &Context) -> Result<()> {
        if !found.exists {
            self.run(Words::of(["mkdir", "-p"]), context).await?;
        }
        let mounted = self.run(self.command(None), context).await;
        if mounted.is_err() && !found.exists {
            self.run(Words::of(["rmdir"]), context).await?;
        }
        mounted
    }

    async fn remount(&self, context: &Context) -> Result<()> {
        let is_explicit = self.args.state == State::Remounted;
        let own_options = self.args.opts.as_ref().filter(|_| is_explicit);
        let options =
            own_options.map_or_else(|| "remount".to_owned(), |it| format!("remount,{it}"));
        match self.run(self.command(Some(options)), context).await {
            // Some file systems take new options only when they are mounted afresh.
            Err(failure) if own_options.is_none() && !failure.is_unreachable() => {
                self.run(Words::of(["umount"]), context).await?;
                self.run(self.command(None), context).await
            }
            remounted => remounted,
        }
    }

    /// Runs a command whose last word is the mount point.
    async fn run(&self, words: Words, context: &Context) -> Result<()> {
        let path = &self.args.path;
        let doing = format!("changing the mount {path}");
        perform(tool(words.word(path)), &doing, context).await?;
        Ok(())
    }

    fn command(&self, remount: Option<String>) -> Words {
        let (args, words) = (self.args, Words::of(["mount"]).option("-o", remount));
        match args.state {
            State::Ephemeral => words
                .option("-t", args.fstype.as_ref())
                .option("-o", args.opts.as_ref())
                .all(&args.src),
            _ => words.option("-T", Some(&args.fstab).filter(|path| *path != FSTAB)),
        }
    }
}
