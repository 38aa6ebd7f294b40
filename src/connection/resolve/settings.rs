//! Each connection setting, and where its value may come from.

use gatewright_data::Value;

use super::bastion;
use crate::config::Settings;
use crate::connection::endpoint::Method;

pub(super) struct Spec {
    pub(super) name: &'static str,
    /// The strongest first.
    pub(super) variables: &'static [&'static str],
    /// From ansible.cfg, the environment or the command line.
    pub(super) configured: fn(&Settings) -> Value,
    /// Its key in ansible.cfg.
    pub(super) key: &'static str,
    pub(super) is_secret: bool,
}

impl Spec {
    const fn new(name: &'static str, variables: &'static [&'static str]) -> Self {
        Self {
            name,
            variables,
            configured: |_| Value::NULL,
            key: "",
            is_secret: false,
        }
    }

    const fn or(mut self, key: &'static str, configured: fn(&Settings) -> Value) -> Self {
        self.key = key;
        self.configured = configured;
        self
    }

    const fn secret(mut self) -> Self {
        self.is_secret = true;
        self
    }

    const fn with_variables(mut self, variables: &'static [&'static str]) -> Self {
        self.variables = variables;
        self
    }
}

pub(super) const CONNECTION: Spec = Spec::new("connection", &["ansible_connection"])
    .or("transport", |settings| settings.transport.as_str().into());
pub(super) const ADDRESS: Spec = Spec::new("address", &["ansible_ssh_host", "ansible_host"]);
pub(super) const PORT: Spec = Spec::new("port", &["ansible_ssh_port", "ansible_port"])
    .or("remote_port", |settings| {
        settings.remote_port.map(i64::from).into()
    });
pub(super) const USER: Spec = Spec::new("user", &["ansible_ssh_user", "ansible_user"])
    .or("remote_user", |settings| {
        settings.remote_user.as_deref().into()
    });
pub(super) const KEY_FILE: Spec = Spec::new(
    "key file",
    &["ansible_ssh_private_key_file", "ansible_private_key_file"],
)
.or("private_key_file", |settings| {
    settings.private_key_file.as_deref().into()
});
pub(super) const KEY_TEXT: Spec = Spec::new(
    "key text",
    &["ansible_ssh_private_key", "ansible_private_key"],
)
.secret();
pub(super) const PASSPHRASE: Spec = Spec::new(
    "key passphrase",
    &[
        "ansible_ssh_private_key_passphrase",
        "ansible_private_key_passphrase",
    ],
)
.secret();
pub(super) const PASSWORD: Spec = Spec::new(
    "password",
    &[
        "ansible_ssh_password",
        "ansible_ssh_pass",
        "ansible_password",
    ],
)
.or("connection_password_file", |settings| {
    exposed(&settings.connection_password)
})
.secret();
pub(super) const HOST_KEY_CHECKING: Spec = Spec::new(
    "host key checking",
    &["ansible_ssh_host_key_checking", "ansible_host_key_checking"],
)
.or("host_key_checking", |settings| {
    settings.host_key_checking.into()
});
pub(super) const SSH_PROGRAM: Spec = Spec::new("ssh program", &["ansible_ssh_executable"])
    .or("ssh_executable", |settings| {
        settings.ssh_executable.as_str().into()
    });
pub(super) const SSH_ARGS: Spec = Spec::new("ssh arguments", &["ansible_ssh_args"])
    .or("ssh_args", |settings| settings.ssh_args.as_deref().into());
pub(super) const COMMON_ARGS: Spec = Spec::new("common arguments", &["ansible_ssh_common_args"])
    .or("ssh_common_args", |settings| {
        settings.ssh_common_args.as_deref().into()
    });
pub(super) const EXTRA_ARGS: Spec = Spec::new("extra arguments", &["ansible_ssh_extra_args"])
    .or("ssh_extra_args", |settings| {
        settings.ssh_extra_args.as_deref().into()
    });
pub(super) const TIMEOUT: Spec = Spec::new("connect limit", &["ansible_ssh_timeout"])
    .or("timeout", |settings| {
        i64::try_from(settings.timeout.as_secs()).ok().into()
    });
pub(super) const RETRIES: Spec = Spec::new("login retries", &["ansible_ssh_retries"])
    .or("retries", |settings| i64::from(settings.ssh_retries).into());
pub(super) const SHELL_TYPE: Spec = Spec::new("shell type", &["ansible_shell_type"]);
pub(super) const PKCS11: Spec = Spec::new("PKCS#11 provider", &["ansible_ssh_pkcs11_provider"]);

pub(super) const BECOME: Spec =
    Spec::new("become", &["ansible_become"]).or("become", |settings| settings.escalate.into());
pub(super) const BECOME_METHOD: Spec = Spec::new("become method", &["ansible_become_method"])
    .or("become_method", |settings| {
        settings.become_method.as_str().into()
    });
const BECOME_USER: Spec = Spec::new("become user", &[]).or("become_user", |settings| {
    settings.become_user.as_deref().into()
});
const BECOME_PROGRAM: Spec = Spec::new("become program", &[]).or("become_exe", |settings| {
    settings.become_exe.as_deref().into()
});
const BECOME_FLAGS: Spec = Spec::new("become flags", &[]).or("become_flags", |settings| {
    settings.become_flags.as_deref().into()
});
const BECOME_PASSWORD: Spec = Spec::new("become password", &[])
    .or("become_password_file", |settings| {
        exposed(&settings.become_password)
    })
    .secret();

/// The settings that each method also knows under a name of its own.
pub(super) struct MethodSpecs {
    pub(super) user: Spec,
    pub(super) program: Spec,
    pub(super) flags: Spec,
    pub(super) password: Spec,
}

const SUDO: MethodSpecs = MethodSpecs {
    user: BECOME_USER.with_variables(&["ansible_sudo_user", "ansible_become_user"]),
    program: BECOME_PROGRAM.with_variables(&["ansible_sudo_exe", "ansible_become_exe"]),
    flags: BECOME_FLAGS.with_variables(&["ansible_sudo_flags", "ansible_become_flags"]),
    password: BECOME_PASSWORD.with_variables(&[
        "ansible_sudo_pass",
        "ansible_become_pass",
        "ansible_become_password",
    ]),
};
const SU: MethodSpecs = MethodSpecs {
    user: BECOME_USER.with_variables(&["ansible_su_user", "ansible_become_user"]),
    program: BECOME_PROGRAM.with_variables(&["ansible_su_exe", "ansible_become_exe"]),
    flags: BECOME_FLAGS.with_variables(&["ansible_su_flags", "ansible_become_flags"]),
    password: BECOME_PASSWORD.with_variables(&[
        "ansible_su_pass",
        "ansible_become_pass",
        "ansible_become_password",
    ]),
};
const DOAS: MethodSpecs = MethodSpecs {
    user: BECOME_USER.with_variables(&["ansible_doas_user", "ansible_become_user"]),
    program: BECOME_PROGRAM.with_variables(&["ansible_doas_exe", "ansible_become_exe"]),
    flags: BECOME_FLAGS.with_variables(&["ansible_doas_flags", "ansible_become_flags"]),
    password: BECOME_PASSWORD.with_variables(&[
        "ansible_doas_pass",
        "ansible_become_pass",
        "ansible_become_password",
    ]),
};

pub(super) fn of_method(method: Method) -> &'static MethodSpecs {
    match method {
        Method::Sudo => &SUDO,
        Method::Su => &SU,
        Method::Doas => &DOAS,
    }
}

fn exposed(password: &crate::config::Password) -> Value {
    password.value.as_ref().map(|secret| secret.expose()).into()
}

pub(super) fn spec_of(variable: &str) -> Option<&'static Spec> {
    const GENERAL: &[Spec] = &[
        CONNECTION,
        ADDRESS,
        PORT,
        USER,
        KEY_FILE,
        KEY_TEXT,
        PASSPHRASE,
        PASSWORD,
        HOST_KEY_CHECKING,
        SSH_PROGRAM,
        SSH_ARGS,
        COMMON_ARGS,
        EXTRA_ARGS,
        TIMEOUT,
        RETRIES,
        SHELL_TYPE,
        PKCS11,
        BECOME,
        BECOME_METHOD,
    ];
    if !variable.starts_with("ansible_") {
        return None;
    }
    let by_method = Method::ALL.into_iter().map(of_method);
    let by_method = by_method.flat_map(|of| [&of.user, &of.program, &of.flags, &of.password]);
    let mut all = GENERAL.iter().chain(by_method);
    all.find(|spec| spec.variables.contains(&variable))
}

/// Whether the whole value of this variable is a password or a key.
pub(crate) fn is_secret_variable(name: &str) -> bool {
    spec_of(name).is_some_and(|spec| spec.is_secret)
}

/// Whether this variable decides where a task runs, or as whom.
pub(crate) fn is_connection_variable(name: &str) -> bool {
    name == bastion::VARIABLE || spec_of(name).is_some()
}
