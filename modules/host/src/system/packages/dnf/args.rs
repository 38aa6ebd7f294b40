use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::Words;

/// Installs, upgrades or removes packages with dnf, or with yum on a host that has no dnf.
#[derive(Deserialize, JsonSchema)]
pub(in crate::system) struct Args {
    /// Packages (`name`, `name-1.2`, `name >= 1.2`), `@groups`, or the paths or URLs of RPM files.
    /// `*` with `state: latest` upgrades everything.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["pkg"]))]
    pub(super) name: Vec<String>,
    /// `present` unless `autoremove` is set. `installed` and `removed` are other spellings.
    pub(super) state: Option<Goal>,
    /// Fetch the repositories' metadata afresh.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["expire-cache"]))]
    pub(super) update_cache: bool,
    /// With `latest`, install nothing that is not installed already.
    #[serde(default)]
    pub(super) update_only: bool,
    /// Also remove what nothing needs any more.
    #[serde(default)]
    pub(super) autoremove: bool,
    /// Allow a version older than the installed one.
    #[serde(default)]
    pub(super) allow_downgrade: bool,
    /// Remove packages that stand in the way.
    #[serde(default)]
    allowerasing: bool,
    /// Take only the newest version, and fail if it cannot be installed.
    best: Option<bool>,
    /// The opposite of `best`.
    nobest: Option<bool>,
    /// With `latest`, take only updates that fix bugs.
    #[serde(default)]
    pub(super) bugfix: bool,
    /// With `latest`, take only security updates.
    #[serde(default)]
    pub(super) security: bool,
    /// Use the cached metadata and fetch none.
    #[serde(default)]
    cacheonly: bool,
    /// The configuration file.
    conf_file: Option<String>,
    /// Ignore the configured exclusions: `all`, `main` or one repository's.
    disable_excludes: Option<String>,
    /// Do not check signatures.
    #[serde(default)]
    disable_gpg_check: bool,
    /// Plugins to turn off.
    #[serde(default)]
    disable_plugin: Vec<String>,
    /// Plugins to turn on.
    #[serde(default)]
    enable_plugin: Vec<String>,
    /// Repositories to turn off.
    #[serde(default)]
    disablerepo: Vec<String>,
    /// Repositories to turn on.
    #[serde(default)]
    enablerepo: Vec<String>,
    /// Packages to leave out.
    #[serde(default)]
    exclude: Vec<String>,
    /// Download the packages without installing them.
    #[serde(default)]
    download_only: bool,
    /// Where `download_only` puts them.
    download_dir: Option<String>,
    /// Install recommended packages too.
    #[schemars(extend("default" = true))]
    install_weak_deps: bool,
    /// The root folder to install into.
    #[schemars(extend("default" = "/"))]
    pub(super) installroot: String,
    /// The release to take packages of.
    releasever: Option<String>,
    /// Leave out packages that cannot be installed.
    #[serde(default)]
    skip_broken: bool,
    /// Check the certificates of repositories.
    #[schemars(extend("default" = true))]
    sslverify: bool,
    /// Check the certificate of a package's URL.
    #[schemars(extend("default" = true))]
    validate_certs: bool,
    /// 0 fails at once when another program holds the lock; otherwise dnf waits for it.
    #[schemars(extend("default" = 30))]
    lock_timeout: u32,
    /// The program to prefer.
    #[schemars(extend("default" = "auto"))]
    use_backend: Backend,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Goal {
    Present,
    Installed,
    Latest,
    Absent,
    Removed,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Backend {
    Auto,
    Dnf,
    Dnf4,
    Dnf5,
    Yum,
    Yum4,
}

impl Args {
    /// The program and the options that every call of it gets.
    pub(super) fn program(&self) -> Words {
        let program = match self.use_backend {
            Backend::Auto | Backend::Dnf | Backend::Dnf4 | Backend::Yum4 => "dnf",
            Backend::Dnf5 => "dnf5",
            Backend::Yum => "yum",
        };
        let best = self.best.or(self.nobest.map(|nobest| !nobest));
        let trusts_any = !(self.sslverify && self.validate_certs);
        // dnf by itself installs a file whoever signed it.
        let checks_files = !self.disable_gpg_check && self.name.iter().any(|it| super::is_file(it));
        Words::of([program])
            .joined("--config=", &self.conf_file)
            .joined("--disablerepo=", &self.disablerepo)
            .joined("--enablerepo=", &self.enablerepo)
            .joined("--disableplugin=", &self.disable_plugin)
            .joined("--enableplugin=", &self.enable_plugin)
            .joined("--exclude=", &self.exclude)
            .joined("--disableexcludes=", &self.disable_excludes)
            .joined("--releasever=", &self.releasever)
            .joined(
                "--installroot=",
                Some(&self.installroot).filter(|it| *it != "/"),
            )
            .joined("--setopt=best=", best)
            .when(self.cacheonly, "--cacheonly")
            .when(self.disable_gpg_check, "--nogpgcheck")
            .when(checks_files, "--setopt=localpkg_gpgcheck=True")
            .when(trusts_any, "--setopt=sslverify=False")
            .when(!self.install_weak_deps, "--setopt=install_weak_deps=False")
            .when(self.lock_timeout == 0, "--setopt=exit_on_lock=True")
    }

    /// The options of `install` and `upgrade`.
    pub(super) fn fetching(&self, verb: &str) -> Words {
        let folder = self.download_dir.as_ref().filter(|_| self.download_only);
        Words::of([verb])
            .when(self.allowerasing, "--allowerasing")
            .when(self.skip_broken, "--skip-broken")
            .when(self.download_only, "--downloadonly")
            .joined("--downloaddir=", folder)
    }
}
