//! The one resolver: a host's variables, a task's keywords and the settings become an endpoint.

mod bastion;
mod settings;
mod sources;
mod value;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gatewright_data::{Error, Value};

pub(crate) use self::bastion::VARIABLE as BASTION_VARIABLE;
pub(crate) use self::settings::{is_connection_variable, is_secret_variable};
pub(crate) use self::sources::Setting;
use self::sources::Sources;
use self::value::{SettingValue, optional};
use super::endpoint::{Endpoint, Escalation, Hop, Login, Method};
use crate::config::Settings;
use crate::template::Scope;

/// A task's question: where do I run?
pub(crate) struct Request<'a> {
    /// The host that the task runs on: the delegate, if there is one.
    pub(crate) name: &'a str,
    /// That host's variables.
    pub(crate) scope: &'a Scope,
    pub(crate) keywords: &'a Keywords,
    pub(crate) is_implicit_localhost: bool,
    pub(crate) is_delegate_outside_play: bool,
}

/// The rendered keywords that bear on a connection.
#[derive(Debug, Clone, Default)]
pub(crate) struct Keywords {
    /// Of the task, a block or a role.
    pub(crate) connection: Option<Value>,
    pub(crate) play_connection: Option<Value>,
    pub(crate) remote_user: Option<Value>,
    pub(crate) port: Option<Value>,
    /// `become`, which Rust reserves.
    pub(crate) escalate: Option<Value>,
    pub(crate) become_user: Option<Value>,
    pub(crate) become_method: Option<Value>,
    pub(crate) become_exe: Option<Value>,
    pub(crate) become_flags: Option<Value>,
}

impl Endpoint {
    pub(crate) fn resolve(request: &Request<'_>, settings: &Settings) -> Result<Self, Error> {
        resolve(request, &Sources::new(request.scope, settings))
    }
}

/// Each setting that [`Endpoint::resolve`] uses, with where its value comes from.
pub(crate) fn explain(request: &Request<'_>, settings: &Settings) -> Result<Vec<Setting>, Error> {
    let sources = Sources::new(request.scope, settings).recording();
    resolve(request, &sources)?;
    Ok(sources.into_record())
}

fn resolve(request: &Request<'_>, sources: &Sources<'_>) -> Result<Endpoint, Error> {
    let keywords = request.keywords;
    let is_local_play = |value: &Value| value.as_str().map(plugin_name).as_deref() == Some("local");
    let play_spares_host = request.is_delegate_outside_play
        && keywords.connection.is_none()
        && keywords.play_connection.as_ref().is_some_and(is_local_play);
    let keyword = if request.is_implicit_localhost {
        Some("local".into())
    } else if play_spares_host {
        None
    } else {
        let of_play = keywords.play_connection.as_ref();
        keywords.connection.as_ref().or(of_play).cloned()
    };
    let connection = sources.find(&settings::CONNECTION, ("connection", &keyword))?;
    let is_by_variable = (connection.as_ref()).is_some_and(|by| is_connection_variable(by.name));
    let login = match optional(connection, is_local)? {
        Some(true) => None,
        _ => Some(Arc::new(login(request, sources)?)),
    };
    let is_spared = play_spares_host && login.is_some() && !is_by_variable;
    let escalation = escalation(keywords, sources)?;
    Ok(Endpoint {
        escalation: (escalation.filter(|to| !is_already(&to.user, login.as_deref()))).map(Arc::new),
        login,
        spared_delegate: is_spared.then(|| request.name.to_owned()),
    })
}

fn plugin_name(name: &str) -> String {
    let name = name.trim().to_ascii_lowercase();
    let collections = ["ansible.builtin.", "ansible.legacy.", "community.general."];
    let short = collections.iter().find_map(|lead| name.strip_prefix(lead));
    short.unwrap_or(&name).to_owned()
}

fn is_local(connection: &SettingValue<'_>) -> Result<bool, Error> {
    let name = connection.text()?;
    match plugin_name(&name).as_str() {
        "local" => Ok(true),
        "ssh" | "smart" => Ok(false),
        _ => Err(
            Error::new(format!("the connection `{name}` is not supported"))
                .remedy("use `ssh` or `local`")
                .at(connection.value.origin()),
        ),
    }
}

fn login(request: &Request<'_>, sources: &Sources<'_>) -> Result<Login, Error> {
    refuse_what_we_lack(sources)?;
    let target = target(request, sources)?;
    let words = |spec| {
        Ok::<_, Error>(optional(sources.get(spec)?, SettingValue::words)?.unwrap_or_default())
    };
    let timeout = optional(sources.get(&settings::TIMEOUT)?, |limit| limit.number(0))?;
    let retries = optional(sources.get(&settings::RETRIES)?, |count| count.number(0))?;
    let checks_host_keys = optional(
        sources.get(&settings::HOST_KEY_CHECKING)?,
        SettingValue::switch,
    )?;
    let program = optional(sources.get(&settings::SSH_PROGRAM)?, SettingValue::text)?;
    let mut login = Login {
        target,
        bastions: Vec::new(),
        program: program.unwrap_or_else(|| "ssh".to_owned()),
        leading_arguments: words(&settings::SSH_ARGS)?,
        trailing_arguments: [
            words(&settings::COMMON_ARGS)?,
            words(&settings::EXTRA_ARGS)?,
        ]
        .concat(),
        checks_host_keys: checks_host_keys.unwrap_or(true),
        timeout: Duration::from_secs(timeout.unwrap_or_default().into()),
        retries: retries.unwrap_or_default().into(),
    };
    if let Some(chain) = sources.variable(bastion::VARIABLE)? {
        login.bastions = bastion::read(&chain)?;
        if !login.bastions.is_empty() && login.has_own_proxy() {
            let clash = "is set, and the ssh arguments also name a ProxyJump or ProxyCommand";
            return Err(chain.error(clash).remedy("keep one of the two"));
        }
        for (hop, written) in login.bastions.iter().zip(bastion::entries(&chain)) {
            let origin = written.origin().or(chain.value.origin());
            let value = written.clone().at(origin.cloned());
            let found = SettingValue { value, ..chain };
            sources.note("bastion", &found, || bastion::describe(hop));
        }
    }
    Ok(login)
}

fn refuse_what_we_lack(sources: &Sources<'_>) -> Result<(), Error> {
    if let Some(provider) = sources.get(&settings::PKCS11)? {
        let remedy = "load the token into the agent with `ssh-add -s`";
        return Err(provider.error("is not supported").remedy(remedy));
    }
    if let Some(shell) = sources.get(&settings::SHELL_TYPE)?
        && let name @ ("powershell" | "cmd") = plugin_name(&shell.text()?).as_str()
    {
        let fault = format_args!("is `{name}`, and only hosts with a POSIX shell are supported");
        return Err(shell.error(fault));
    }
    Ok(())
}

fn target(request: &Request<'_>, sources: &Sources<'_>) -> Result<Hop, Error> {
    const LEFT_TO_SSH: &str = "as in ssh_config";
    let Keywords {
        port, remote_user, ..
    } = request.keywords;
    let address = sources.get(&settings::ADDRESS)?.unwrap_or_else(|| {
        sources.note_default(&settings::ADDRESS, request.name);
        SettingValue {
            name: "inventory_hostname",
            value: request.name.into(),
        }
    });
    let port = sources.find_or_note(&settings::PORT, ("port", port), LEFT_TO_SSH)?;
    let user = sources.find_or_note(&settings::USER, ("remote_user", remote_user), LEFT_TO_SSH)?;
    let key = match sources.get(&settings::KEY_TEXT)? {
        Some(text) => Some(text.key_text()?),
        None => optional(sources.get(&settings::KEY_FILE)?, SettingValue::key_file)?,
    };
    if key.is_none() {
        sources.note_default(&settings::KEY_FILE, "the agent and ssh's default keys");
    }
    Ok(Hop {
        address: address.address()?,
        port: optional(port, |port| port.number(1))?,
        user: optional(user, SettingValue::user)?,
        key,
        passphrase: optional(sources.get(&settings::PASSPHRASE)?, SettingValue::password)?,
        password: optional(sources.get(&settings::PASSWORD)?, SettingValue::password)?,
        shuns_agent: false,
    })
}

fn escalation(keywords: &Keywords, sources: &Sources<'_>) -> Result<Option<Escalation>, Error> {
    let is_wanted = sources.find(&settings::BECOME, ("become", &keywords.escalate))?;
    if optional(is_wanted, SettingValue::switch)? != Some(true) {
        return Ok(None);
    }
    let named = sources.find(
        &settings::BECOME_METHOD,
        ("become_method", &keywords.become_method),
    )?;
    let method = optional(named, method)?.unwrap_or(Method::Sudo);
    let specs = settings::of_method(method);
    let user = sources.find_or_note(&specs.user, ("become_user", &keywords.become_user), "root")?;
    let program = sources.find(&specs.program, ("become_exe", &keywords.become_exe))?;
    let flags = sources.find(&specs.flags, ("become_flags", &keywords.become_flags))?;
    let program = optional(program, SettingValue::words)?.filter(|words| !words.is_empty());
    Ok(Some(Escalation {
        method,
        user: optional(user, SettingValue::user)?.unwrap_or_else(|| "root".to_owned()),
        program: program.unwrap_or_else(|| vec![method.name().to_owned()]),
        flags: optional(flags, SettingValue::words)?,
        password: optional(sources.get(&specs.password)?, SettingValue::password)?,
    }))
}

fn method(named: &SettingValue<'_>) -> Result<Method, Error> {
    let name = named.text()?;
    let short = plugin_name(&name);
    let known = Method::ALL.into_iter().find(|known| known.name() == short);
    known.ok_or_else(|| {
        Error::new(format!("the become method `{name}` is not supported"))
            .remedy("use `sudo`, `su` or `doas`")
            .at(named.value.origin())
    })
}

/// As in Ansible, nobody becomes the user that they are. A host for root need not have sudo.
fn is_already(user: &str, login: Option<&Login>) -> bool {
    static OWN_NAME: OnceLock<Option<String>> = OnceLock::new();
    let current = match login {
        Some(login) => &login.target.user,
        None => OWN_NAME.get_or_init(own_name),
    };
    current.as_deref() == Some(user)
}

fn own_name() -> Option<String> {
    let id = rustix::process::geteuid().as_raw();
    Some(gatewright_api::accounts::find(|account| account.id == id)?.name)
}
