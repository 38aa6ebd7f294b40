//! The flags for inventory, variables and connections, and loading the workspace from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gatewright_api::Secrets;
use gatewright_data::{Error, Map};

use super::options::{InventoryOptions, VaultOptions, extra_vars};
use crate::bridge::{Content, Plugins};
use crate::config::{Provenance, RunOnce, Settings, expand_path};
use crate::files::Files;
use crate::playbook::{Loader, TagFilter};
use crate::runner::Workspace;
use crate::template::Templar;
use crate::vars::{RunFacts, Store, run_variables};

#[derive(Debug, Clone, Default, clap::Args)]
pub(super) struct WorkspaceOptions {
    #[command(flatten)]
    inventory: InventoryOptions,

    /// Set variables: `name=value` words, a YAML or JSON mapping, or @FILE
    #[arg(short, long, value_name = "VARS")]
    extra_vars: Vec<String>,

    /// Folders of executable modules, separated by colons
    #[arg(short = 'M', long, value_name = "PATH")]
    module_path: Vec<String>,

    #[command(flatten)]
    vault: VaultOptions,

    #[command(flatten)]
    connection: ConnectionOptions,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Connection")]
struct ConnectionOptions {
    /// ssh or local
    #[arg(short, long, value_name = "KIND")]
    connection: Option<String>,

    /// Log in as this user
    #[arg(short, long, value_name = "USER")]
    user: Option<String>,

    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    private_key: Option<String>,

    /// How long a connection may take to open
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<u32>,

    /// More arguments for ssh
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    ssh_common_args: Option<String>,

    /// Yet more arguments for ssh
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    ssh_extra_args: Option<String>,

    /// Packer passes this. It has nothing to act on: files travel through the SSH session
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, hide = true)]
    scp_extra_args: Option<String>,

    /// As --scp-extra-args
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, hide = true)]
    sftp_extra_args: Option<String>,

    /// Run tasks as another user
    #[arg(short = 'b', long = "become")]
    escalate: bool,

    /// The user to become
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,

    /// sudo, su or doas
    #[arg(long, value_name = "METHOD")]
    become_method: Option<String>,
}

/// The flags that choose a playbook's tasks, and the hosts of its `run_once` tasks.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Selection")]
pub(super) struct SelectionOptions {
    /// Run only the tasks with one of these tags
    #[arg(short, long, value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<String>,

    /// Leave out the tasks with one of these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    skip_tags: Vec<String>,

    /// Which host takes a run_once task. The default, auto, passes over a host only for a
    /// condition that selects hosts, first-eligible for any, and first-host (Ansible's rule) for none
    #[arg(long, value_name = "RULE")]
    run_once: Option<RunOnce>,
}

impl SelectionOptions {
    pub(super) fn apply(&self, settings: &mut Settings) {
        let trimmed = |tag: &String| tag.trim().to_owned();
        settings.tags_run.extend(self.tags.iter().map(trimmed));
        settings
            .tags_skip
            .extend(self.skip_tags.iter().map(trimmed));
        settings.run_once = self.run_once.unwrap_or(settings.run_once);
    }
}

impl ConnectionOptions {
    fn apply(&self, settings: &mut Settings) {
        let optional = [
            (&self.user, &mut settings.remote_user),
            (&self.ssh_common_args, &mut settings.ssh_common_args),
            (&self.ssh_extra_args, &mut settings.ssh_extra_args),
            (&self.become_user, &mut settings.become_user),
        ];
        for (flag, setting) in optional.into_iter().filter(|(flag, _)| flag.is_some()) {
            setting.clone_from(flag);
        }
        for (flag, setting) in [
            (&self.connection, &mut settings.transport),
            (&self.become_method, &mut settings.become_method),
        ] {
            flag.iter().for_each(|value| setting.clone_from(value));
        }
        if let Some(key) = &self.private_key {
            settings.private_key_file = Some(absolute(key));
        }
        settings.timeout = self.timeout.map_or(settings.timeout, |seconds| {
            Duration::from_secs(seconds.into())
        });
        settings.escalate |= self.escalate;
        self.note_provenance(settings);
    }

    fn note_provenance(&self, settings: &mut Settings) {
        let flags = [
            (self.connection.is_some(), "transport", "--connection"),
            (self.user.is_some(), "remote_user", "--user"),
            (
                self.private_key.is_some(),
                "private_key_file",
                "--private-key",
            ),
            (self.timeout.is_some(), "timeout", "--timeout"),
            (
                self.ssh_common_args.is_some(),
                "ssh_common_args",
                "--ssh-common-args",
            ),
            (
                self.ssh_extra_args.is_some(),
                "ssh_extra_args",
                "--ssh-extra-args",
            ),
            (self.escalate, "become", "--become"),
            (self.become_user.is_some(), "become_user", "--become-user"),
            (
                self.become_method.is_some(),
                "become_method",
                "--become-method",
            ),
        ];
        for (_, key, flag) in flags.into_iter().filter(|(is_given, ..)| *is_given) {
            let (name, origin) = (flag.to_owned(), None);
            (settings.provenance).insert(key.to_owned(), Provenance { name, origin });
        }
    }
}

fn absolute(written: &str) -> PathBuf {
    let path = expand_path(written, Path::new(""));
    std::path::absolute(&path).unwrap_or(path)
}

impl WorkspaceOptions {
    /// Reads the vault passwords, the inventory and `-e`. Warnings go to `warn`.
    pub(super) fn open(
        &self,
        settings: Settings,
        check: bool,
        secrets: &Secrets,
        warn: impl Fn(Error) + Clone + Send + Sync + 'static,
    ) -> Result<Workspace, Error> {
        let files = self.files(&settings, secrets, warn.clone())?;
        self.open_with(files, settings, check, warn)
    }

    /// Reads the vault passwords.
    pub(super) fn files(
        &self,
        settings: &Settings,
        secrets: &Secrets,
        warn: impl Fn(Error) + Clone + Send + Sync + 'static,
    ) -> Result<Arc<Files>, Error> {
        let files = Files::new(self.vault.keyring(settings, secrets)?).masking(secrets);
        Ok(Arc::new(
            files.on_duplicate_keys(settings.duplicate_keys, warn),
        ))
    }

    pub(super) fn is_limited(&self) -> bool {
        self.inventory.limit.is_some()
    }

    pub(super) fn open_with(
        &self,
        files: Arc<Files>,
        mut settings: Settings,
        check: bool,
        warn: impl Fn(Error),
    ) -> Result<Workspace, Error> {
        self.connection.apply(&mut settings);
        settings.library.splice(
            ..0,
            self.module_path
                .iter()
                .flat_map(|path| path.split(':'))
                .map(absolute),
        );
        let extra = extra_vars(&self.extra_vars, &files)?;
        let mut inventory = self.inventory.load(&mut settings, &files)?;
        std::mem::take(&mut settings.warnings)
            .into_iter()
            .chain(inventory.take_warnings())
            .for_each(warn);

        let facts = RunFacts {
            check,
            limit: self.inventory.limit.clone(),
        };
        let special = Arc::new(run_variables(&settings, &facts));
        let settings = Arc::new(settings);
        let content = Content::new(Arc::clone(&settings));
        let plugins = Arc::new(Plugins::new(content, Arc::clone(&files)));
        let templar = Templar::new(Arc::clone(&files), Arc::clone(&settings), plugins.clone());
        let secrets = files.secrets().clone();
        let run_module =
            move |name: &str, arguments: &Map| super::direct::for_lookup(name, arguments, &secrets);
        templar.module_runner.get_or_init(|| Box::new(run_module));
        let groups = Arc::new(Map::from_iter([("groups", inventory.groups())]));
        let static_vars = [extra.clone(), vec![Arc::clone(&special), groups]].concat();
        Ok(Workspace {
            loader: Loader::new(
                Arc::clone(&files),
                Arc::clone(&settings),
                Arc::clone(&templar),
                plugins,
                super::registry(),
                static_vars,
            ),
            store: Store::new(Arc::clone(&settings), inventory, extra, special),
            tags: TagFilter {
                only: settings.tags_run.clone(),
                skip: settings.tags_skip.clone(),
            },
            settings,
            files,
            templar,
        })
    }
}
