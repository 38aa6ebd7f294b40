//! Reads each setting from its environment variable or ansible.cfg key.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gatewright_data::Error;

use super::sources::{Sources, expand_path};
use super::{
    Colour, FactCache, GalaxySettings, Gathering, InventoryRules, PythonSettings, Reaction,
    ResultFormat, RunOnce, Settings, VaultSettings, unsupported,
};

impl Settings {
    pub fn load() -> Result<Self, Error> {
        let mut settings = Self::default();
        let sources = Sources::discover(&mut settings.warnings)?;
        unsupported::check(&sources, &mut settings.warnings)?;
        settings.config_file.clone_from(&sources.file);
        settings.read_paths(&sources)?;
        settings.galaxy = GalaxySettings::read(&sources);
        settings.read_running(&sources)?;
        settings.read_connection(&sources)?;
        settings.read_become(&sources)?;
        settings.read_facts(&sources)?;
        settings.read_display(&sources)?;
        settings.inventory_rules = inventory_rules(&sources)?;
        settings.vault = vault(&sources)?;
        settings.consul_lookup = consul_lookup(&sources);
        settings.provenance = sources.provenance.take();
        Ok(settings)
    }

    fn read_paths(&mut self, from: &Sources) -> Result<(), Error> {
        let home = from.path(&["HOME", "home"]);
        let home = home.unwrap_or_else(|| expand_path("~/.ansible", Path::new("")));
        let search = |names: &[&str], folder: &str| {
            let shared = Path::new("/usr/share/ansible").join(folder);
            let mut usual = vec![home.join(folder), shared];
            usual.extend((folder == "roles").then(|| PathBuf::from("/etc/ansible/roles")));
            from.paths(names, ':').unwrap_or(usual)
        };
        self.roles_path = search(&["ROLES_PATH", "roles_path"], "roles");
        self.library = search(&["LIBRARY", "library"], "plugins/modules");
        let collections = [
            "COLLECTIONS_PATH",
            "COLLECTIONS_PATHS",
            "collections_path",
            "collections_paths",
        ];
        self.collections_path = search(&collections, "collections");
        self.inventory = from
            .paths(&["INVENTORY", "inventory"], ',')
            .unwrap_or_default();
        self.python = PythonSettings::read(from, &home)?;
        Ok(())
    }

    fn read_running(&mut self, from: &Sources) -> Result<(), Error> {
        let forks = from.number(&["FORKS", "forks"])?;
        override_with(&mut self.forks, forks.map(NonZero::<usize>::get));
        // Mitogen's strategies differ from the plain ones only in speed.
        let strategies = [
            ("linear", "linear"),
            ("free", "free"),
            ("mitogen_linear", "linear"),
            ("mitogen_free", "free"),
        ];
        let strategy = from.choice(&["STRATEGY", "strategy"], &strategies)?;
        override_with(&mut self.strategy, strategy.map(str::to_owned));
        self.task_timeout = seconds(from, &["TASK_TIMEOUT", "task_timeout"])?;
        let behaviours = [("replace", false), ("merge", true)];
        let merges = from.choice(&["HASH_BEHAVIOUR", "hash_behaviour"], &behaviours)?;
        override_with(&mut self.merges_hashes, merges);
        let rules = [
            ("auto", RunOnce::Auto),
            ("first-eligible", RunOnce::FirstEligible),
            ("first-host", RunOnce::FirstHost),
        ];
        let rule = from.choice(&["gatewright.run_once"], &rules)?;
        override_with(&mut self.run_once, rule);
        self.tags_run = from.list(&["RUN_TAGS", "tags.run"]).unwrap_or_default();
        self.tags_skip = from.list(&["SKIP_TAGS", "tags.skip"]).unwrap_or_default();
        let reactions = [
            ("warn", Reaction::Warning),
            ("error", Reaction::Error),
            ("ignore", Reaction::Ignore),
        ];
        let duplicates = from.choice(
            &["DUPLICATE_YAML_DICT_KEY", "duplicate_dict_key"],
            &reactions,
        )?;
        override_with(&mut self.duplicate_keys, duplicates);
        override_with(&mut self.ansible_managed, from.text(&["ansible_managed"]));
        for (switch, key) in [
            (&mut self.force_handlers, "force_handlers"),
            (&mut self.any_errors_fatal, "any_errors_fatal"),
            (
                &mut self.error_on_missing_handler,
                "error_on_missing_handler",
            ),
            (&mut self.private_role_vars, "private_role_vars"),
            (&mut self.no_log, "no_log"),
        ] {
            *switch = from.switch(&[&key.to_uppercase(), key], *switch)?;
        }
        Ok(())
    }

    fn read_connection(&mut self, from: &Sources) -> Result<(), Error> {
        override_with(&mut self.transport, from.text(&["TRANSPORT", "transport"]));
        self.remote_user = from.text(&["REMOTE_USER", "remote_user"]);
        self.remote_port = from.number(&["REMOTE_PORT", "remote_port"])?;
        self.private_key_file = from.path(&["PRIVATE_KEY_FILE", "private_key_file"]);
        let timeout = [
            "SSH_TIMEOUT",
            "TIMEOUT",
            "ssh_connection.timeout",
            "timeout",
        ];
        override_with(&mut self.timeout, seconds(from, &timeout)?);
        let checking = [
            "SSH_HOST_KEY_CHECKING",
            "HOST_KEY_CHECKING",
            "ssh_connection.host_key_checking",
            "host_key_checking",
        ];
        self.host_key_checking = from.switch(&checking, self.host_key_checking)?;
        let ssh = |key: &str| from.text(&[&key.to_uppercase(), &format!("ssh_connection.{key}")]);
        override_with(&mut self.ssh_executable, ssh("ssh_executable"));
        self.ssh_args = ssh("ssh_args");
        self.ssh_common_args = ssh("ssh_common_args");
        self.ssh_extra_args = ssh("ssh_extra_args");
        let retries = [
            "SSH_RETRIES",
            "ssh_connection.retries",
            "connection.retries",
        ];
        override_with(&mut self.ssh_retries, from.number(&retries)?);
        self.connection_password.ask = from.switch(&["ASK_PASS", "ask_pass"], false)?;
        self.connection_password.file =
            from.path(&["CONNECTION_PASSWORD_FILE", "connection_password_file"]);
        Ok(())
    }

    fn read_become(&mut self, from: &Sources) -> Result<(), Error> {
        let text =
            |key: &str| from.text(&[&key.to_uppercase(), &format!("privilege_escalation.{key}")]);
        self.escalate = from.switch(&["BECOME", "privilege_escalation.become"], false)?;
        override_with(&mut self.become_method, text("become_method"));
        self.become_user = text("become_user");
        self.become_exe = text("become_exe");
        self.become_flags = text("become_flags");
        let ask = ["BECOME_ASK_PASS", "privilege_escalation.become_ask_pass"];
        self.become_password.ask = from.switch(&ask, false)?;
        self.become_password.file = from.path(&["BECOME_PASSWORD_FILE", "become_password_file"]);
        Ok(())
    }

    fn read_facts(&mut self, from: &Sources) -> Result<(), Error> {
        let policies = [
            ("implicit", Gathering::Implicit),
            ("explicit", Gathering::Explicit),
            ("smart", Gathering::Smart),
        ];
        let gathering = from.choice(&["GATHERING", "gathering"], &policies)?;
        override_with(&mut self.gathering, gathering);
        self.gather_subset = from.list(&["GATHER_SUBSET", "gather_subset"]);
        self.gather_timeout = seconds(from, &["GATHER_TIMEOUT", "gather_timeout"])?;
        let inject = ["INJECT_FACT_VARS", "inject_facts_as_vars"];
        self.inject_facts_as_vars = from.switch(&inject, self.inject_facts_as_vars)?;
        self.fact_cache = fact_cache(from)?;
        Ok(())
    }

    fn read_display(&mut self, from: &Sources) -> Result<(), Error> {
        override_with(
            &mut self.verbosity,
            from.number(&["VERBOSITY", "verbosity"])?,
        );
        let no_color = from.environment.get("NO_COLOR");
        if from.switch(&["FORCE_COLOR", "force_color"], false)? {
            self.colour = Colour::Always;
        }
        if from.switch(&["NOCOLOR", "nocolor"], false)? || no_color.is_some_and(|v| !v.is_empty()) {
            self.colour = Colour::Never;
        }
        match from.find(&["STDOUT_CALLBACK", "stdout_callback"]) {
            Some(callback) if callback.is("yaml") => self.result_format = ResultFormat::Yaml,
            Some(callback) if !callback.is("default") => {
                let problem = format!("has no effect: there is no `{}` output", callback.text);
                let remedy = "use `default` or `yaml`, or the flag --output json";
                self.warnings.push(callback.error(&problem).remedy(remedy));
            }
            _ => {}
        }
        let formats = [("json", ResultFormat::Json), ("yaml", ResultFormat::Yaml)];
        let format = from.choice(
            &["CALLBACK_RESULT_FORMAT", "callback_result_format"],
            &formats,
        )?;
        override_with(&mut self.result_format, format);
        for (switch, key) in [
            (&mut self.display_skipped_hosts, "display_skipped_hosts"),
            (&mut self.display_ok_hosts, "display_ok_hosts"),
            (&mut self.show_custom_stats, "show_custom_stats"),
        ] {
            *switch = from.switch(&[&key.to_uppercase(), key], *switch)?;
        }
        self.diff_always = from.switch(&["DIFF_ALWAYS", "diff.always"], false)?;
        override_with(
            &mut self.diff_context,
            from.number(&["DIFF_CONTEXT", "diff.context"])?,
        );
        Ok(())
    }
}

fn override_with<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

/// A time limit, of which 0 means none.
fn seconds(from: &Sources, names: &[&str]) -> Result<Option<Duration>, Error> {
    let seconds = from.number::<u32>(names)?.filter(|seconds| *seconds > 0);
    Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
}

fn fact_cache(from: &Sources) -> Result<Option<FactCache>, Error> {
    let kinds = [("memory", false), ("jsonfile", true)];
    if from.choice(&["CACHE_PLUGIN", "fact_caching"], &kinds)? != Some(true) {
        return Ok(None);
    }
    let folder = from.path(&["CACHE_PLUGIN_CONNECTION", "fact_caching_connection"]);
    let folder = folder.ok_or_else(|| {
        Error::new("the `jsonfile` fact cache has no folder")
            .remedy("set `fact_caching_connection` to one")
    })?;
    let timeout = ["CACHE_PLUGIN_TIMEOUT", "fact_caching_timeout"];
    let lifetime = match from.find(&timeout) {
        Some(_) => seconds(from, &timeout)?,
        None => Some(Duration::from_hours(24)),
    };
    let prefix = from.text(&["CACHE_PLUGIN_PREFIX", "fact_caching_prefix"]);
    Ok(Some(FactCache {
        folder,
        prefix: prefix.unwrap_or_default(),
        lifetime,
    }))
}

fn inventory_rules(from: &Sources) -> Result<InventoryRules, Error> {
    let extensions = [
        "INVENTORY_IGNORE",
        "inventory.ignore_extensions",
        "inventory_ignore_extensions",
    ];
    let patterns = [
        "INVENTORY_IGNORE_REGEX",
        "inventory.ignore_patterns",
        "inventory_ignore_patterns",
    ];
    let missing = [
        "INVENTORY_ANY_UNPARSED_IS_FAILED",
        "inventory.any_unparsed_is_failed",
    ];
    let none = ["INVENTORY_UNPARSED_FAILED", "inventory.unparsed_is_failed"];
    let mismatch = ["HOST_PATTERN_MISMATCH", "inventory.host_pattern_mismatch"];
    let reactions = [
        ("warning", Reaction::Warning),
        ("error", Reaction::Error),
        ("ignore", Reaction::Ignore),
    ];
    let group_names = ["TRANSFORM_INVALID_GROUP_CHARS", "force_valid_group_names"];
    let replacing = [
        ("never", false),
        ("ignore", false),
        ("always", true),
        ("silently", true),
    ];
    Ok(InventoryRules {
        limit_may_match_nothing: false,
        forces_valid_group_names: from.choice(&group_names, &replacing)? == Some(true),
        ignore_extensions: from.list(&extensions),
        ignore_patterns: from.list(&patterns).unwrap_or_default(),
        missing_is_error: from.switch(&missing, false)?,
        none_is_error: from.switch(&none, false)?,
        pattern_mismatch: from.choice(&mismatch, &reactions)?.unwrap_or_default(),
    })
}

fn consul_lookup(from: &Sources) -> gatewright_data::Map {
    let options: [(&str, &[&str]); 4] = [
        ("host", &["lookup_consul.host"]),
        ("url", &["CONSUL_URL", "lookup_consul.url"]),
        (
            "validate_certs",
            &["CONSUL_VALIDATE_CERTS", "lookup_consul.validate_certs"],
        ),
        (
            "client_cert",
            &["CONSUL_CLIENT_CERT", "lookup_consul.client_cert"],
        ),
    ];
    let given = |(option, names)| Some((option, from.text(names)?));
    options.into_iter().filter_map(given).collect()
}

fn vault(from: &Sources) -> Result<VaultSettings, Error> {
    Ok(VaultSettings {
        password_file: from.path(&["VAULT_PASSWORD_FILE", "vault_password_file"]),
        identity_list: from
            .list(&["VAULT_IDENTITY_LIST", "vault_identity_list"])
            .unwrap_or_default(),
        encrypt_identity: from.text(&["VAULT_ENCRYPT_IDENTITY", "vault_encrypt_identity"]),
        id_match: from.switch(&["VAULT_ID_MATCH", "vault_id_match"], false)?,
        ask: from.switch(&["ASK_VAULT_PASS", "ask_vault_pass"], false)?,
    })
}
