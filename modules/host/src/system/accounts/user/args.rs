use gatewright_api::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::system::Presence;

/// Makes, changes or removes a user account. What the task does not name is left as it is.
#[derive(Deserialize, JsonSchema)]
pub(in crate::system) struct Args {
    /// The login name.
    #[schemars(extend("x-aliases" = ["user"]))]
    pub(super) name: String,
    /// Whether the account should exist.
    #[serde(default)]
    pub(super) state: Presence,
    /// Its number.
    pub(super) uid: Option<u32>,
    /// The lowest number that a new account may get.
    pub(super) uid_min: Option<u32>,
    /// The highest number that a new account may get.
    pub(super) uid_max: Option<u32>,
    /// Allow a `uid` that another account has.
    #[serde(default)]
    pub(super) non_unique: bool,
    /// Make a new account a system account.
    #[serde(default)]
    pub(super) system: bool,
    /// The primary group, by name or number.
    pub(super) group: Option<String>,
    /// The other groups. The user leaves any that is not listed, unless `append` is set.
    pub(super) groups: Option<Vec<String>>,
    /// Only add to the user's groups.
    #[serde(default)]
    pub(super) append: bool,
    /// The description (GECOS).
    pub(super) comment: Option<String>,
    /// The login shell.
    pub(super) shell: Option<String>,
    /// The home folder.
    pub(super) home: Option<String>,
    /// Make the home folder if it is missing.
    #[schemars(extend("default" = true, "x-aliases" = ["createhome"]))]
    pub(super) create_home: bool,
    /// Move the old home's content when `home` changes.
    #[serde(default)]
    pub(super) move_home: bool,
    /// The folder that a new home is copied from.
    pub(super) skeleton: Option<String>,
    /// The umask that gives a new home its mode.
    pub(super) umask: Option<String>,
    /// The SELinux user of a new account.
    pub(super) seuser: Option<String>,
    /// The password's hash, as the `password_hash` filter makes it.
    pub(super) password: Option<Secret>,
    /// Whether `password` also replaces that of an existing account.
    #[schemars(extend("default" = "always"))]
    pub(super) update_password: UpdatePassword,
    /// Lock or unlock the password. Keys still log in.
    pub(super) password_lock: Option<bool>,
    /// The days that must pass between two changes of password.
    pub(super) password_expire_min: Option<i64>,
    /// The days after which the password must be changed.
    pub(super) password_expire_max: Option<i64>,
    /// The days of warning before that.
    pub(super) password_expire_warn: Option<i64>,
    /// The days after that until the account is disabled.
    pub(super) password_expire_account_disable: Option<i64>,
    /// When the account ends, in seconds since 1970. A negative number means never.
    pub(super) expires: Option<f64>,
    /// With `state: absent`, remove the home folder and the mail too.
    #[serde(default)]
    pub(super) remove: bool,
    /// Remove the account even while it is in use; with `generate_ssh_key`, replace the key.
    #[serde(default)]
    pub(super) force: bool,
    /// Look in the files of /etc alone, and not in a directory service.
    #[serde(default)]
    pub(super) local: bool,
    /// Make an SSH key for the user, unless there is one.
    #[serde(default)]
    pub(super) generate_ssh_key: bool,
    /// The key's type.
    #[schemars(extend("default" = "rsa"))]
    pub(super) ssh_key_type: String,
    /// The key's size, in place of ssh-keygen's default.
    pub(super) ssh_key_bits: Option<u32>,
    /// The key's file, in place of `.ssh/id_TYPE`. A relative path starts at the home.
    pub(super) ssh_key_file: Option<String>,
    /// The key's comment, in place of `ansible-generated on HOSTNAME`.
    pub(super) ssh_key_comment: Option<String>,
    /// The key's passphrase.
    pub(super) ssh_key_passphrase: Option<Secret>,
}

#[derive(PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum UpdatePassword {
    Always,
    OnCreate,
}
