use schemars::JsonSchema;
use serde::Deserialize;

use super::cache::Retries;
use crate::step::Words;

/// Installs, upgrades or removes packages on Debian and its relatives.
#[derive(Deserialize, JsonSchema)]
pub(in crate::system) struct Args {
    /// The packages: `name`, `name=1.2*`, `name>=1.2` or a glob.
    #[schemars(extend("x-aliases" = ["package", "pkg"]))]
    pub(super) name: Option<Vec<String>>,
    /// `build-dep` installs what the packages need to be built; `fixed` mends broken dependencies.
    #[schemars(extend("default" = "present"))]
    pub(super) state: Goal,
    /// A .deb file to install: its path on the host, or a URL.
    pub(super) deb: Option<String>,
    /// Upgrade everything. `dist` and `full` may remove packages; `safe` and `yes` do not.
    #[schemars(extend("default" = "no"))]
    pub(super) upgrade: Upgrade,
    /// Fetch the lists of packages first.
    #[schemars(extend("x-aliases" = ["update-cache"]))]
    pub(super) update_cache: Option<bool>,
    /// Fetch the lists first, unless they are younger than this many seconds.
    #[serde(default)]
    pub(super) cache_valid_time: u64,
    #[serde(flatten)]
    pub(super) retries: Retries,
    /// Remove configuration files too.
    #[serde(default)]
    pub(super) purge: bool,
    /// Also remove what nothing needs any more.
    #[serde(default)]
    pub(super) autoremove: bool,
    /// Delete downloaded packages that can no longer be fetched.
    #[serde(default)]
    pub(super) autoclean: bool,
    /// Delete all downloaded packages.
    #[serde(default)]
    pub(super) clean: bool,
    /// Install nothing that is not installed already. It takes `state: latest` to upgrade.
    #[serde(default)]
    pub(super) only_upgrade: bool,
    /// The release to prefer.
    #[schemars(extend("x-aliases" = ["default-release"]))]
    default_release: Option<String>,
    /// Install recommended packages too. Without it, the host's setting holds.
    #[schemars(extend("x-aliases" = ["install-recommends"]))]
    install_recommends: Option<bool>,
    /// Allow a version older than the installed one.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["allow-downgrade", "allow_downgrades", "allow-downgrades"]))]
    allow_downgrade: bool,
    /// Allow packages with no valid signature.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["allow-unauthenticated"]))]
    allow_unauthenticated: bool,
    /// Allow changes to packages that are on hold.
    #[serde(default)]
    allow_change_held_packages: bool,
    /// Skip the checks of signatures, holds and downgrades.
    #[serde(default)]
    force: bool,
    /// Fail rather than remove a package on the way.
    #[serde(default)]
    pub(super) fail_on_autoremove: bool,
    /// dpkg's options, without their dashes and with commas between.
    #[schemars(extend("default" = "force-confdef,force-confold"))]
    dpkg_options: String,
    /// The seconds to wait for another program's lock.
    #[schemars(extend("default" = 60))]
    lock_timeout: u32,
    /// The exit code of /usr/sbin/policy-rc.d meanwhile; 101 keeps services from starting.
    pub(super) policy_rc_d: Option<u8>,
    /// Has no effect: apt-get is always used.
    #[serde(rename = "force_apt_get")]
    _force_apt_get: Option<bool>,
    /// Has no effect: nothing needs installing for this module to run.
    #[serde(rename = "auto_install_module_deps")]
    _auto_install_module_deps: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Goal {
    Present,
    Latest,
    Absent,
    BuildDep,
    Fixed,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Upgrade {
    No,
    Yes,
    Safe,
    Dist,
    Full,
}

impl Args {
    /// The options that every call of apt-get gets.
    pub(super) fn options(&self) -> Words {
        let dpkg = self.dpkg_options.split(',').map(str::trim);
        // Without Pattern-Only, an unknown name with a dot in it is read as a regular expression.
        Words::of(["-y", "-q", "-oAPT::Cmd::Pattern-Only=true"])
            .joined("-oDpkg::Options::=--", dpkg.filter(|it| !it.is_empty()))
            .joined("-oDPkg::Lock::Timeout=", [self.lock_timeout])
            .joined("-oAPT::Install-Recommends=", self.install_recommends)
            .option("-t", self.default_release.as_ref())
            .when(self.force, "--force-yes")
            .when(self.allow_downgrade, "--allow-downgrades")
            .when(self.allow_unauthenticated, "--allow-unauthenticated")
            .when(
                self.allow_change_held_packages,
                "--allow-change-held-packages",
            )
    }
}
