//! What a `--check` run needs beyond the overlay: secrets that only a real run would make, and a
//! way for later tasks to read with them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gatewright_api::store::{Kind, Object, Query, Reader};
use gatewright_api::{Context, Mode, Result, Secret};
use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{BEFORE_CREATION, Client, Cluster};
use crate::acl::{ANONYMOUS, GLOBAL_MANAGEMENT};
use crate::kinds::{POLICY, TOKEN};

/// How to read for a task whose token does not exist yet.
#[derive(Clone)]
enum ReadAs {
    Nobody,
    /// The task that would make the token.
    Maker(Option<Secret>),
}

#[derive(Default)]
struct PlannedSecrets {
    tokens: Mutex<HashMap<Secret, ReadAs>>,
    /// What each token file would hold.
    files: Mutex<HashMap<PathBuf, Secret>>,
}

/// The client to read with, and whether there is none that the cluster knows.
pub(super) fn readable(client: Client) -> (Client, bool) {
    let planned = client.context().run.shared::<PlannedSecrets>();
    let read_as = client
        .token()
        .and_then(|token| planned.tokens.lock().get(token).cloned());
    match read_as.filter(|_| client.context().mode == Mode::CheckRun) {
        Some(ReadAs::Maker(token)) => (client.acting_as(token), false),
        Some(ReadAs::Nobody) => (client, true),
        None => (client, false),
    }
}

/// What every cluster has.
pub(super) fn built_in(kind: &Kind) -> Vec<Object> {
    let object = if *kind == TOKEN {
        json!({ "AccessorID": ANONYMOUS, "SecretID": "anonymous", "Description": "Anonymous Token" })
    } else if *kind == POLICY {
        json!({ "ID": GLOBAL_MANAGEMENT, "Name": "global-management" })
    } else {
        return Vec::new();
    };
    vec![object.into()]
}

/// Does what the server does on a write: gives each link both name and ID, and a token a secret.
/// A link to nothing stays as it is, as the task that makes its target may be left out.
pub(super) async fn complete(
    kind: &Kind,
    object: &mut Object,
    cluster: &Cluster,
    planned: &Reader,
) -> Result<()> {
    for field in kind.fields {
        let (Some(target), Json::Array(given)) = (field.target(), object.get(field.name)) else {
            continue;
        };
        let mut links = Vec::new();
        for link in given {
            let link = match linked(target, link, planned).await? {
                Some(to) => json!({ "ID": to.get("ID"), "Name": to.get("Name") }),
                None => link.clone(),
            };
            if !links.contains(&link) {
                links.push(link);
            }
        }
        object.set(field.name, links);
    }
    if *kind == TOKEN && !object.has("CreateIndex") && object.text("AccessorID") != ANONYMOUS {
        let secret = object
            .0
            .entry("SecretID")
            .or_insert_with(|| placeholder().into());
        let read_as = if cluster.is_unreadable {
            ReadAs::Nobody
        } else {
            ReadAs::Maker(cluster.client.token().cloned())
        };
        let secret = Secret::new(secret.as_str().unwrap_or_default());
        plan_token(secret, read_as, cluster.client.context());
    }
    Ok(())
}

/// The policy or role that a link names.
pub(super) async fn linked(
    kind: &'static Kind,
    link: &Json,
    reader: &Reader,
) -> Result<Option<Object>> {
    let field = if link["ID"].is_string() { "ID" } else { "Name" };
    let query = Query::all().with(field, link[field].as_str().unwrap_or_default());
    Ok(reader
        .find(kind, &query.option(BEFORE_CREATION, ""))
        .await?
        .pop())
}

/// Lets later tasks act with the token that a bootstrap would make. Gives its secret, and whether
/// this task is the first to plan it.
pub(crate) fn plan_bootstrap(
    secret: Option<Secret>,
    token_file: Option<&Path>,
    context: &Context,
) -> (Secret, bool) {
    let planned = context.run.shared::<PlannedSecrets>();
    let mut files = planned.files.lock();
    let path = token_file.and_then(|path| std::path::absolute(path).ok());
    let secret = secret.or_else(|| files.get(path.as_ref()?).cloned());
    let secret = secret.unwrap_or_else(|| Secret::new(placeholder()));
    if context.mode == Mode::CheckRun {
        files.extend(path.map(|path| (path, secret.clone())));
    }
    let is_first = !is_planned_token(&secret, context);
    plan_token(secret.clone(), ReadAs::Nobody, context);
    (secret, is_first)
}

/// What a planned task would have written to this file of the task's host.
pub(super) fn planned_token_file(path: &str, context: &Context) -> Option<Secret> {
    if !context.host.is_local() {
        return None;
    }
    planned_file(&context.files.base_folder().join(path), context)
}

/// What a planned task would have written to this file of the controller.
pub(crate) fn planned_file(path: &Path, context: &Context) -> Option<Secret> {
    let planned = context.run.shared::<PlannedSecrets>();
    planned
        .files
        .lock()
        .get(&std::path::absolute(path).ok()?)
        .cloned()
}

pub(crate) fn plan_token_file(path: &Path, secret: &Secret, context: &Context) {
    if let (Mode::CheckRun, Ok(path)) = (context.mode, std::path::absolute(path)) {
        let planned = context.run.shared::<PlannedSecrets>();
        planned.files.lock().insert(path, secret.clone());
    }
}

pub(crate) fn is_planned_token(secret: &Secret, context: &Context) -> bool {
    let planned = context.run.shared::<PlannedSecrets>();
    context.mode == Mode::CheckRun && planned.tokens.lock().contains_key(secret)
}

fn plan_token(secret: Secret, read_as: ReadAs, context: &Context) {
    context.run.secrets.conceal(secret.expose());
    if context.mode == Mode::CheckRun {
        let planned = context.run.shared::<PlannedSecrets>();
        planned.tokens.lock().entry(secret).or_insert(read_as);
    }
}

/// Stands for a secret that only a real run can know. It starts with eight zeros.
fn placeholder() -> String {
    Uuid::from_u128(Uuid::new_v4().as_u128() & (u128::MAX >> 32)).to_string()
}
