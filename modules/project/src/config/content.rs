//! The settings for installed content: whether and where its Python runs, and Galaxy's servers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gatewright_api::Secret;
use gatewright_data::Error;

use super::sources::Sources;

const PUBLIC_GALAXY: &str = "https://galaxy.ansible.com";

/// Each kind of folder by its key in ansible.cfg, which is also its name beside a playbook, and
/// by its name in `~/.ansible/plugins`.
const FOLDERS: [(&str, &str); 5] = [
    ("action_plugins", "action"),
    ("filter_plugins", "filter"),
    ("lookup_plugins", "lookup"),
    ("module_utils", "module_utils"),
    ("test_plugins", "test"),
];

#[derive(Debug, Clone)]
pub struct PythonSettings {
    pub is_enabled: bool,
    /// For a host with no `ansible_python_interpreter`.
    pub interpreter: Option<String>,
    pub shows_deprecations: bool,
    /// The configured folders of plug-ins and `module_utils`, by their key.
    pub folders: HashMap<&'static str, Vec<PathBuf>>,
    /// The first playbook's folder, set by the command. The inventory needs it before any is
    /// loaded.
    pub playbook_folder: Option<PathBuf>,
}

impl Default for PythonSettings {
    fn default() -> Self {
        Self {
            is_enabled: true,
            interpreter: None,
            shows_deprecations: true,
            folders: HashMap::new(),
            playbook_folder: None,
        }
    }
}

impl PythonSettings {
    pub fn use_playbook(&mut self, playbook: Option<&PathBuf>) {
        let playbook = playbook.and_then(|path| std::path::absolute(path).ok());
        self.playbook_folder = playbook.and_then(|path| Some(path.parent()?.to_owned()));
    }

    pub(super) fn read(from: &Sources, home: &Path) -> Result<Self, Error> {
        let folders = FOLDERS.map(|(key, name)| {
            let usual =
                [home, Path::new("/usr/share/ansible")].map(|it| it.join("plugins").join(name));
            let configured = from.paths(&[&key.to_uppercase(), key], ':');
            (key, configured.unwrap_or_else(|| usual.into()))
        });
        Ok(Self {
            is_enabled: from.switch(&["GATEWRIGHT_PYTHON", "gatewright.python"], true)?,
            interpreter: from.text(&["PYTHON_INTERPRETER", "interpreter_python"]),
            shows_deprecations: from
                .switch(&["DEPRECATION_WARNINGS", "deprecation_warnings"], true)?,
            folders: folders.into(),
            playbook_folder: None,
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct GalaxySettings {
    /// In the order that they are asked.
    pub servers: Vec<GalaxyServer>,
    pub ignore_certs: bool,
    pub timeout: Duration,
}

#[derive(Debug, Clone, Default)]
pub struct GalaxyServer {
    name: String,
    pub url: String,
    pub token: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub auth_url: Option<String>,
    pub client_id: Option<String>,
    pub validate_certs: Option<bool>,
}

impl GalaxySettings {
    pub(super) fn read(from: &Sources) -> Result<Self, Error> {
        let names = from
            .list(&["GALAXY_SERVER_LIST", "galaxy.server_list"])
            .unwrap_or_default();
        let mut servers = names
            .iter()
            .map(|name| GalaxyServer::read(from, name))
            .collect::<Result<Vec<_>, _>>()?;
        if servers.is_empty() {
            let url = from.text(&["GALAXY_SERVER", "galaxy.server"]);
            servers.push(GalaxyServer::at(url.as_deref().unwrap_or(PUBLIC_GALAXY)));
        }
        let timeout = from.number(&["GALAXY_SERVER_TIMEOUT", "galaxy.server_timeout"])?;
        Ok(Self {
            servers,
            ignore_certs: from.switch(&["GALAXY_IGNORE", "galaxy.ignore_certs"], false)?,
            timeout: Duration::from_secs(timeout.unwrap_or(60)),
        })
    }
}

impl GalaxyServer {
    pub fn at(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            ..Self::default()
        }
    }

    /// Whether `source` is this server's name or its URL.
    pub fn is_named(&self, source: &str) -> bool {
        self.name == source || self.url.trim_end_matches('/') == source.trim_end_matches('/')
    }

    fn read(from: &Sources, name: &str) -> Result<Self, Error> {
        let variable = |key: &str| format!("GALAXY_SERVER_{name}_{key}").to_uppercase();
        let text = |key| from.text(&[&variable(key), &format!("galaxy_server.{name}.{key}")]);
        let validates = [
            &variable("validate_certs"),
            &format!("galaxy_server.{name}.validate_certs"),
        ];
        let validates = validates.map(String::as_str);
        Ok(Self {
            name: name.to_owned(),
            url: text("url").ok_or_else(|| {
                Error::new(format!("the Galaxy server `{name}` has no URL")).remedy(format!(
                    "set `url` under [galaxy_server.{name}] in ansible.cfg"
                ))
            })?,
            token: text("token").map(Secret::new),
            username: text("username"),
            password: text("password").map(Secret::new),
            auth_url: text("auth_url"),
            client_id: text("client_id"),
            validate_certs: from
                .find(&validates)
                .map(|_| from.switch(&validates, true))
                .transpose()?,
        })
    }
}
