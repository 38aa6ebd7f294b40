//! ansible.cfg and `ANSIBLE_*`, merged once into typed settings. Flags then override the fields.

mod content;
mod ini;
mod load;
mod sources;
mod unsupported;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use gatewright_api::Secret;
use gatewright_data::{Error, Origin};

pub use content::{GalaxyServer, GalaxySettings, PythonSettings};
pub use sources::expand_path;

#[derive(Debug, Clone)]
pub struct Settings {
    /// The ansible.cfg that was read.
    pub config_file: Option<PathBuf>,
    /// Warnings from reading it, for the command to show.
    pub warnings: Vec<Error>,
    /// Where the user made each setting, by its key in ansible.cfg.
    pub provenance: HashMap<String, Provenance>,

    /// Paths, or host lists such as `a,b,`. Empty when the user named none.
    pub inventory: Vec<PathBuf>,
    pub inventory_rules: InventoryRules,
    pub roles_path: Vec<PathBuf>,
    pub collections_path: Vec<PathBuf>,
    pub library: Vec<PathBuf>,
    pub python: PythonSettings,
    /// An error in these stops only `galaxy`.
    pub galaxy: Result<GalaxySettings, Error>,

    pub forks: usize,
    pub strategy: String,
    pub task_timeout: Option<Duration>,
    pub run_once: RunOnce,
    pub force_handlers: bool,
    pub any_errors_fatal: bool,
    /// `hash_behaviour = merge`.
    pub merges_hashes: bool,
    pub error_on_missing_handler: bool,
    pub private_role_vars: bool,
    pub tags_run: Vec<String>,
    pub tags_skip: Vec<String>,
    pub ansible_managed: String,
    /// The options that the `consul_kv` lookup has from its variables and `[lookup_consul]`.
    pub consul_lookup: gatewright_data::Map,
    pub no_log: bool,
    pub duplicate_keys: Reaction,

    /// The connection of a host that names none: `-c`.
    pub transport: String,
    pub remote_user: Option<String>,
    pub remote_port: Option<u16>,
    pub private_key_file: Option<PathBuf>,
    /// How long a connection may take to open.
    pub timeout: Duration,
    pub host_key_checking: bool,
    pub ssh_executable: String,
    pub ssh_args: Option<String>,
    pub ssh_common_args: Option<String>,
    pub ssh_extra_args: Option<String>,
    pub ssh_retries: u32,
    pub connection_password: Password,

    /// `become`, which Rust reserves.
    pub escalate: bool,
    pub become_method: String,
    pub become_user: Option<String>,
    pub become_exe: Option<String>,
    pub become_flags: Option<String>,
    pub become_password: Password,

    pub vault: VaultSettings,

    pub gathering: Gathering,
    pub gather_subset: Option<Vec<String>>,
    pub gather_timeout: Option<Duration>,
    pub fact_cache: Option<FactCache>,
    pub inject_facts_as_vars: bool,

    pub verbosity: u8,
    pub colour: Colour,
    pub result_format: ResultFormat,
    pub display_skipped_hosts: bool,
    pub display_ok_hosts: bool,
    pub show_custom_stats: bool,
    pub diff_always: bool,
    pub diff_context: usize,
}

/// The variable, keyword, key or flag that gave a setting its value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provenance {
    pub name: String,
    pub origin: Option<Origin>,
}

impl std::fmt::Display for Provenance {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.origin {
            Some(origin) => write!(out, "{} at {origin}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// A login or become password, and where to get it. The command fills in `value`.
#[derive(Debug, Clone, Default)]
pub struct Password {
    pub value: Option<Secret>,
    pub file: Option<PathBuf>,
    pub ask: bool,
}

#[derive(Debug, Clone, Default)]
pub struct VaultSettings {
    pub password_file: Option<PathBuf>,
    /// Each is `label@source`, or a source alone.
    pub identity_list: Vec<String>,
    pub encrypt_identity: Option<String>,
    /// Whether a vault is opened only by the password with its label.
    pub id_match: bool,
    pub ask: bool,
}

#[derive(Debug, Clone, Default)]
pub struct InventoryRules {
    /// The endings to skip in an inventory folder, in place of the usual ones.
    pub ignore_extensions: Option<Vec<String>>,
    pub ignore_patterns: Vec<String>,
    /// Whether a source that does not exist is an error, and not a warning.
    pub missing_is_error: bool,
    /// Whether it is an error that no source at all could be read.
    pub none_is_error: bool,
    pub pattern_mismatch: Reaction,
    /// Whether `--limit` may match no host, as it may in a listing.
    pub limit_may_match_nothing: bool,
    /// Whether characters that are invalid in a variable name become `_` in group names.
    pub forces_valid_group_names: bool,
}

/// How to treat a likely mistake, such as a host pattern that matches nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reaction {
    #[default]
    Warning,
    Error,
    Ignore,
}

/// The `jsonfile` fact cache.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FactCache {
    pub folder: PathBuf,
    pub prefix: String,
    /// `None` keeps facts for ever.
    pub lifetime: Option<Duration>,
}

/// Which host takes a `run_once` task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum RunOnce {
    Auto,
    FirstEligible,
    FirstHost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gathering {
    Implicit,
    Explicit,
    Smart,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    Auto,
    Always,
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultFormat {
    Json,
    Yaml,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            config_file: None,
            warnings: Vec::new(),
            provenance: HashMap::new(),
            inventory: Vec::new(),
            inventory_rules: InventoryRules::default(),
            roles_path: Vec::new(),
            collections_path: Vec::new(),
            library: Vec::new(),
            python: PythonSettings::default(),
            galaxy: Ok(GalaxySettings::default()),
            forks: 50,
            strategy: "linear".into(),
            task_timeout: None,
            run_once: RunOnce::Auto,
            force_handlers: false,
            any_errors_fatal: false,
            merges_hashes: false,
            error_on_missing_handler: true,
            private_role_vars: false,
            tags_run: Vec::new(),
            tags_skip: Vec::new(),
            ansible_managed: "Ansible managed".into(),
            consul_lookup: gatewright_data::Map::new(),
            no_log: false,
            duplicate_keys: Reaction::Warning,
            transport: "ssh".into(),
            remote_user: None,
            remote_port: None,
            private_key_file: None,
            timeout: Duration::from_secs(10),
            host_key_checking: true,
            ssh_executable: "ssh".into(),
            ssh_args: None,
            ssh_common_args: None,
            ssh_extra_args: None,
            ssh_retries: 0,
            connection_password: Password::default(),
            escalate: false,
            become_method: "sudo".into(),
            become_user: None,
            become_exe: None,
            become_flags: None,
            become_password: Password::default(),
            vault: VaultSettings::default(),
            gathering: Gathering::Implicit,
            gather_subset: None,
            gather_timeout: None,
            fact_cache: None,
            inject_facts_as_vars: true,
            verbosity: 0,
            colour: Colour::Auto,
            result_format: ResultFormat::Json,
            display_skipped_hosts: true,
            display_ok_hosts: true,
            show_custom_stats: false,
            diff_always: false,
            diff_context: 3,
        }
    }
}
