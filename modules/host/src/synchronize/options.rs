//! The parameters of `synchronize`, and the rsync options that they stand for.

use std::path::Path;

use gatewright_api::{Failure, Result};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;

/// Starts each line in which rsync reports a change.
pub(super) const CHANGE_MARK: &str = "<<CHANGED>>";

/// Runs rsync between the controller and the host, or between a delegate and the host.
///
/// Both need rsync. It travels over the host's own connection, with its bastions, passwords and
/// `become`, so two hosts need no route to each other.
///
/// With `delegate_to`, the delegate takes the controller's place, and the data passes through the
/// controller. A host that is its own delegate copies between its own paths. `become` applies to
/// the play host's end, unless `rsync_path` runs sudo itself.
///
/// In `rsync_opts`, a word that is no option stays with the value before it, so `--exclude='my
/// data'` and `--exclude=my data` mean the same.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// What to copy. With a last `/`, a folder's content; without, the folder itself.
    pub(super) src: String,
    /// Where to put it.
    pub(super) dest: String,
    /// `push` copies to the host, `pull` from it.
    #[schemars(extend("default" = "push"))]
    pub(super) mode: Direction,
    /// Recurse, and keep links, modes, times, owners, groups and devices.
    #[schemars(extend("default" = true))]
    archive: bool,
    /// Compare content instead of size and time.
    #[serde(default)]
    checksum: bool,
    /// Compress in transit.
    #[schemars(extend("default" = true))]
    compress: bool,
    /// Put all new files in place at the end.
    #[schemars(extend("default" = true))]
    delay_updates: bool,
    /// Remove from `dest` what `src` lacks.
    #[serde(default)]
    delete: bool,
    /// Copy folders without their content.
    #[serde(default)]
    dirs: bool,
    /// Create no new files.
    #[serde(default)]
    existing_only: bool,
    /// Copy what links point to.
    #[serde(default)]
    copy_links: bool,
    /// Keep a file whose transfer was cut short.
    #[serde(default)]
    partial: bool,
    /// Print no changes. The task then reports none.
    #[serde(default)]
    quiet: bool,
    /// Recurse. Follows `archive` unless set.
    recursive: Option<bool>,
    /// Copy links as links. Follows `archive` unless set.
    links: Option<bool>,
    /// Keep modes. Follows `archive` unless set.
    perms: Option<bool>,
    /// Keep times. Follows `archive` unless set.
    times: Option<bool>,
    /// Keep owners. Follows `archive` unless set.
    owner: Option<bool>,
    /// Keep groups. Follows `archive` unless set.
    group: Option<bool>,
    /// Folders whose equal files are hard-linked instead of copied.
    #[serde(default)]
    pub(super) link_dest: Vec<String>,
    /// Further arguments for rsync, as shell words: quotes are removed, and an item may hold several.
    #[serde(default)]
    pub(super) rsync_opts: Vec<String>,
    /// The command that starts rsync on the host.
    rsync_path: Option<String>,
    /// Give up after this many seconds without traffic; 0 never does.
    #[serde(default)]
    rsync_timeout: u32,
    /// The SSH port, where `src` or `dest` itself names a host.
    dest_port: Option<u16>,
    /// The key file, where `src` or `dest` itself names a host.
    private_key: Option<String>,
    /// Has no effect: the host's user always applies.
    #[serde(rename = "set_remote_user")]
    _set_remote_user: Option<bool>,
    /// Has no effect: the host's ssh arguments always apply.
    #[serde(rename = "use_ssh_args")]
    _use_ssh_args: Option<bool>,
    /// Has no effect: the host's connection is always shared.
    #[serde(rename = "ssh_connection_multiplexing")]
    _ssh_connection_multiplexing: Option<bool>,
    /// Has no effect: the host's key is checked as it is for any task.
    #[serde(rename = "verify_host")]
    _verify_host: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Direction {
    Push,
    Pull,
}

impl Args {
    /// rsync and its options, without the paths.
    pub(super) fn command(&self, is_check: bool, base_folder: &Path) -> Vec<String> {
        let switches = [
            (self.delay_updates, "--delay-updates"),
            (true, "-F"),
            (self.compress, "--compress"),
            (is_check, "--dry-run"),
            (self.delete, "--delete-after"),
            (self.existing_only, "--existing"),
            (self.checksum, "--checksum"),
            (self.copy_links, "--copy-links"),
            (self.archive, "--archive"),
            (self.dirs, "--dirs"),
            (self.partial, "--partial"),
            (self.quiet, "--quiet"),
            (!self.link_dest.is_empty(), "--hard-links"),
        ];
        let chosen = switches.into_iter().filter(|(is_on, _)| *is_on);
        let mut words = vec!["rsync".to_owned()];
        words.extend(chosen.map(|(_, flag)| flag.to_owned()));
        for (wanted, name) in [
            (self.recursive, "recursive"),
            (self.links, "links"),
            (self.perms, "perms"),
            (self.times, "times"),
            (self.owner, "owner"),
            (self.group, "group"),
        ] {
            match (wanted, self.archive) {
                (Some(false), true) => words.push(format!("--no-{name}")),
                (Some(true), false) => words.push(format!("--{name}")),
                _ => {}
            }
        }
        if self.rsync_timeout > 0 {
            words.push(format!("--timeout={}", self.rsync_timeout));
        }
        if let Some(program) = self.rsync_path.as_ref().filter(|path| !path.is_empty()) {
            words.push(format!("--rsync-path={program}"));
        }
        words.extend_from_slice(&self.rsync_opts);
        let linked = self.link_dest.iter().map(|folder| base_folder.join(folder));
        words.extend(linked.map(|folder| format!("--link-dest={}", folder.display())));
        words.push(format!("--out-format={CHANGE_MARK}%i %n%L"));
        words
    }

    pub(super) fn in_order(&self, near: String, far: String) -> [String; 3] {
        match self.mode {
            Direction::Push => ["--".to_owned(), near, far],
            Direction::Pull => ["--".to_owned(), far, near],
        }
    }

    fn names_own_shell(&self) -> bool {
        (self.rsync_opts.iter()).any(|word| word.starts_with("--rsh") || word.starts_with("-e"))
    }

    /// The remote shell for paths that name a host themselves.
    pub(super) fn for_own_ssh(&self) -> Option<String> {
        let port = self.dest_port.map(|port| format!(" -p {port}"));
        let key = (self.private_key.as_ref()).map(|key| format!(" -i {}", shell::quote(key)));
        let options: String = port.into_iter().chain(key).collect();
        (!options.is_empty() && !self.names_own_shell()).then(|| format!("--rsh=ssh{options}"))
    }

    pub(super) fn unused_with_host_connection(&self) -> Vec<&'static str> {
        let port = self.dest_port.map(|_| "dest_port");
        let key = self.private_key.as_ref().map(|_| "private_key");
        port.into_iter().chain(key).collect()
    }

    /// The shell command that starts rsync on the host.
    pub(super) fn server_program(&self) -> Result<&str> {
        if self.names_own_shell() {
            let failure = Failure::new("`rsync_opts` names a remote shell, which is not supported");
            let remedy = "remove it: rsync runs over the host's own connection";
            return Err(failure.remedy(remedy).parameter("rsync_opts"));
        }
        let mut options = self.rsync_opts.iter().rev();
        let in_options = options.find_map(|word| word.strip_prefix("--rsync-path="));
        let named = in_options.or(self.rsync_path.as_deref());
        Ok(named.filter(|name| !name.is_empty()).unwrap_or("rsync"))
    }
}
