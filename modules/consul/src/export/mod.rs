//! `gatewright consul export`: the cluster's ACL objects as a playbook.

mod task;

use gatewright_api::store::{Kind, Object, Query, Reader};
use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use gatewright_data::yaml::export::block_mapping;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acl::{is_built_in, is_from_login};
use crate::client::{Access, Agent};
use crate::kinds::{AUTH_METHOD, BINDING_RULE, INTENTION, POLICY, ROLE, TOKEN};
use crate::store::{Connection, LOCK_POLICY};
use task::Task;

/// Whatever is linked comes before what links it.
static ORDER: [&Kind; 6] = [
    &POLICY,
    &ROLE,
    &TOKEN,
    &AUTH_METHOD,
    &BINDING_RULE,
    &INTENTION,
];

const HEADING: &str = "\
# Consul's ACL objects, from `gatewright consul export`. There is no secret here:
# give the token in CONSUL_HTTP_TOKEN or CONSUL_HTTP_TOKEN_FILE.
# A token that has been revoked is not made again, unless you give `-e create_tokens=true`.
- name: Consul ACLs
  hosts: localhost
  gather_facts: false
";

pub(crate) struct Export;

/// Prints a playbook of the policies, roles, tokens, auth methods, binding rules and intentions.
/// Played back, it changes nothing. It holds no secret, and leaves out the built-in policies and
/// the tokens that logins have made.
///
/// It states empty fields too, so playing it later takes away what those objects have gained. It
/// also leaves out legacy tokens, the `config` of an auth method that has a secret in it, and
/// intentions that your token may not read.
///
/// Tokens are listed by accessor, and one that no longer exists is skipped with a warning. To make
/// such tokens, with new secrets, play it with `-e create_tokens=true`. On another cluster that
/// includes the bootstrap token.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    #[serde(flatten)]
    access: Access,
}

impl Module for Export {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_export",
        summary: "Print the ACL objects that exist as a playbook",
        command_examples: "gatewright consul export > acls.yml",
        returns: &[("playbook", "The playbook's text.")],
        check_mode: CheckMode::Reads,
        ..crate::modules::UNGROUPED
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let reader = Connection::open(&args.access, context)
            .await?
            .reading
            .reader;
        let mut outcome = Outcome::ok();
        let mut tasks = Vec::new();
        for kind in ORDER {
            let objects = read_all(kind, &reader, &mut outcome.warnings).await?;
            for object in &objects {
                let task = Task::of(kind, object, &objects);
                tasks.push(task.render());
                outcome.warnings.extend(task.gap);
            }
        }
        let tasks = if tasks.is_empty() {
            " []\n".to_owned()
        } else {
            format!("\n{}", tasks.join("\n"))
        };
        let defaults = module_defaults(&args.access.agent);
        let playbook = format!("{HEADING}{defaults}  tasks:{tasks}");
        let secrets = context.run.secrets.since(0);
        if secrets
            .iter()
            .any(|secret| playbook.contains(secret.expose()))
        {
            outcome = outcome.warn(
                "a name or description has the same text as a secret: unless --show-secrets is \
                 given it is masked, and playing this back would change it",
            );
        }
        Ok(outcome
            .with("playbook", playbook.as_str())
            .summary(playbook))
    }
}

async fn read_all(
    kind: &'static Kind,
    reader: &Reader,
    warnings: &mut Vec<String>,
) -> Result<Vec<Object>> {
    let mut objects = reader.find(kind, &Query::all()).await?;
    if *kind == POLICY {
        objects.retain(|it| !is_built_in(kind.id_of(it)) && it.text("Name") != LOCK_POLICY);
    } else if *kind == TOKEN {
        objects.retain(|token| !is_from_login(token));
        for token in objects.extract_if(.., |it| it.get("Legacy") == true) {
            let accessor = kind.id_of(&token);
            warnings.push(format!("token {accessor} is left out: it is a legacy token, whose rules no parameter can give"));
        }
    }
    let order = [
        INTENTION.id,
        "AuthMethod",
        "Name",
        "Description",
        "AccessorID",
        "ID",
    ];
    objects.sort_by_cached_key(|object| order.map(|field| object.text(field).to_owned()));
    Ok(objects)
}

/// What was given as flags. What came from the environment will come from there again.
fn module_defaults(agent: &Agent) -> String {
    let given = Object::default()
        .with("host", agent.host.clone())
        .with("port", agent.port)
        .with("scheme", agent.scheme.clone())
        .with("validate_certs", agent.validate_certs)
        .with("ca_path", absolute(&agent.ca_path))
        .with("client_cert", absolute(&agent.client_cert))
        .with("client_key", absolute(&agent.client_key))
        .with("api_timeout", agent.api_timeout);
    if given.0.is_empty() {
        return String::new();
    }
    let defaults = block_mapping(&given.0, 6);
    format!("  module_defaults:\n    group/community.general.consul:\n{defaults}")
}

/// A playbook's tasks run in its own folder, which need not be this one.
fn absolute(path: &Option<String>) -> Option<String> {
    let given = path.as_ref()?;
    let absolute = std::path::absolute(given).ok();
    let absolute = absolute.filter(|_| !given.starts_with('~'));
    Some(absolute.map_or_else(|| given.clone(), |path| path.display().to_string()))
}
