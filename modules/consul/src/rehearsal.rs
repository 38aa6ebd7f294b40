//! What the earlier tasks of a `--check` run would have done, so that later ones can build on it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use gatewright_api::{Context, Mode, Outcome, Result, Secret};
use uuid::Uuid;

use crate::acl::{Kind, Object, grants};
use crate::client::{Access, Reader, Request};
use crate::{kv, locked};

const UNREADABLE: &str = "not predicted: the cluster cannot be read before its bootstrap, so \
                          it is taken to be empty, and the server has checked nothing";

/// A cluster as a task sees it: what the server has, beneath what the run has planned.
pub(crate) struct View {
    pub(crate) reader: Reader,
    /// The task's token comes from a bootstrap that is only planned, so nothing can be read.
    pub(crate) is_blind: bool,
    planned: Arc<Mutex<Planned>>,
}

/// The plans for one cluster. Outside a check run they are empty, and last for one task.
#[derive(Default)]
pub(crate) struct Planned {
    /// By lower-case ID. `None` is a removal.
    objects: HashMap<(Kind, String), Option<Object>>,
    /// The IDs of `objects`, by what else they are found by.
    aliases: HashMap<(Kind, String), Vec<String>>,
    /// Auth methods whose removal took their rules along, even if they were made again.
    purged_methods: HashSet<String>,
    /// By datacenter and key. `None` is a removal.
    pub(crate) keys: BTreeMap<(String, String), Option<kv::Entry>>,
    /// By agent and slot.
    pub(crate) slots: HashMap<(String, &'static str), Option<Secret>>,
}

/// How to read for a task whose token does not exist yet.
#[derive(Clone)]
enum StandIn {
    Nobody,
    /// As the task that would make the token.
    Maker(Option<Secret>),
}

#[derive(Default)]
struct Rehearsal {
    by_agent: Mutex<HashMap<String, Arc<Mutex<Planned>>>>,
    by_servers: Mutex<HashMap<String, Arc<Mutex<Planned>>>>,
    stand_ins: Mutex<HashMap<Secret, StandIn>>,
    /// What each token file would hold.
    token_files: Mutex<HashMap<PathBuf, Secret>>,
}

impl View {
    pub(crate) async fn open(access: &Access, context: &Context) -> Result<Self> {
        let mut view = Self {
            reader: Reader::open(access, context).await?,
            is_blind: false,
            planned: Arc::default(),
        };
        if context.mode != Mode::CheckRun {
            return Ok(view);
        }
        let rehearsal = context.run.shared::<Rehearsal>();
        let token = view.reader.token();
        match token.and_then(|token| locked(&rehearsal.stand_ins).get(token).cloned()) {
            Some(StandIn::Nobody) => view.is_blind = true,
            Some(StandIn::Maker(token)) => view.reader = view.reader.acting_as(token),
            None => {}
        }
        view.planned = rehearsal.plans_behind(&view.reader, context).await?;
        Ok(view)
    }

    pub(crate) fn planned(&self) -> MutexGuard<'_, Planned> {
        locked(&self.planned)
    }

    /// Lets later tasks act with a token that this one would make.
    pub(crate) fn plan_token(&self, secret: Secret, context: &Context) {
        let stand_in = match self.is_blind {
            true => StandIn::Nobody,
            false => StandIn::Maker(self.reader.token().cloned()),
        };
        add_stand_in(secret, stand_in, context);
    }

    /// Says what a prediction rests on.
    pub(crate) fn qualify(&self, outcome: Outcome) -> Outcome {
        match self.is_blind {
            true => outcome.warn(UNREADABLE),
            false => outcome,
        }
    }
}

/// Lets later tasks act with the token that a bootstrap would make. Gives its secret, and whether
/// this task is the first to plan it.
pub(crate) fn plan_bootstrap(
    secret: Option<Secret>,
    token_file: Option<&Path>,
    context: &Context,
) -> (Secret, bool) {
    let rehearsal = context.run.shared::<Rehearsal>();
    let mut token_files = locked(&rehearsal.token_files);
    let path = token_file.and_then(|path| std::path::absolute(path).ok());
    let secret = secret.or_else(|| token_files.get(path.as_ref()?).cloned());
    let secret = secret.unwrap_or_else(|| Secret::new(placeholder()));
    if context.mode == Mode::CheckRun {
        token_files.extend(path.map(|path| (path, secret.clone())));
    }
    let is_first = !is_planned_token(&secret, context);
    add_stand_in(secret.clone(), StandIn::Nobody, context);
    (secret, is_first)
}

/// What a planned bootstrap would have written to this file of the task's host.
pub(crate) fn planned_token_file(path: &str, context: &Context) -> Option<Secret> {
    if !context.host.is_local() {
        return None;
    }
    let path = std::path::absolute(context.author.base_folder().join(path)).ok()?;
    let rehearsal = context.run.shared::<Rehearsal>();
    locked(&rehearsal.token_files).get(&path).cloned()
}

pub(crate) fn is_planned_token(secret: &Secret, context: &Context) -> bool {
    let rehearsal = context.run.shared::<Rehearsal>();
    context.mode == Mode::CheckRun && locked(&rehearsal.stand_ins).contains_key(secret)
}

fn add_stand_in(secret: Secret, stand_in: StandIn, context: &Context) {
    context.run.secrets.conceal(secret.expose());
    if context.mode == Mode::CheckRun {
        let rehearsal = context.run.shared::<Rehearsal>();
        locked(&rehearsal.stand_ins).insert(secret, stand_in);
    }
}

/// Stands for an ID or secret that only a real run can know. It starts with eight zeros.
pub(crate) fn placeholder() -> String {
    Uuid::from_u128(Uuid::new_v4().as_u128() & (u128::MAX >> 32)).to_string()
}

impl Rehearsal {
    /// Hosts reach one cluster through different agents, so plans are filed under its servers.
    async fn plans_behind(
        &self,
        reader: &Reader,
        context: &Context,
    ) -> Result<Arc<Mutex<Planned>>> {
        let agent = reader.key();
        if let Some(known) = locked(&self.by_agent).get(&agent) {
            return Ok(Arc::clone(known));
        }
        let anybody = reader.acting_as(None);
        let reply = anybody.get(&Request::to("status/peers")).await?;
        let mut servers: Vec<String> = reply.json().unwrap_or_default();
        servers.sort();
        if servers.is_empty() {
            servers.push(agent.clone());
        } else if servers.iter().any(|server| server.starts_with("127.")) {
            servers.push(context.host.identity().to_owned());
        }
        servers.push(reader.scope().to_owned());
        let plans = Arc::clone(
            locked(&self.by_servers)
                .entry(servers.join(" "))
                .or_default(),
        );
        locked(&self.by_agent).insert(agent, Arc::clone(&plans));
        Ok(plans)
    }
}

impl Planned {
    pub(crate) fn put(&mut self, kind: Kind, object: &Object) {
        let id = object.text(kind.id_field()).to_lowercase();
        let fields: &[_] = match kind {
            Kind::Token => &["Description", "SecretID"],
            Kind::BindingRule => &["AuthMethod"],
            Kind::Policy | Kind::Role | Kind::AuthMethod => &["Name"],
        };
        for field in fields {
            let alias = object.text(field).to_lowercase();
            let ids = self.aliases.entry((kind, alias)).or_default();
            if !ids.contains(&id) {
                ids.push(id.clone());
            }
        }
        self.objects.insert((kind, id), Some(object.clone()));
    }

    pub(crate) fn remove(&mut self, kind: Kind, id: &str) {
        if kind == Kind::AuthMethod {
            self.purged_methods.insert(id.to_lowercase());
            let rules = self.aliases.remove(&(Kind::BindingRule, id.to_lowercase()));
            for rule in rules.unwrap_or_default() {
                self.objects.insert((Kind::BindingRule, rule), None);
            }
        }
        self.objects.insert((kind, id.to_lowercase()), None);
    }

    /// The objects that the server gave, and those planned under `key`, as they would be by now.
    /// Some may no longer answer to `key`.
    pub(crate) fn over(&self, kind: Kind, key: &str, mut real: Vec<Object>) -> Vec<Object> {
        let key = (kind, key.to_lowercase());
        let id = |object: &Object| object.text(kind.id_field()).to_lowercase();
        let mut ids: Vec<String> = real.iter().map(id).collect();
        ids.extend(self.aliases.get(&key).into_iter().flatten().cloned());
        ids.push(key.1);
        ids.sort();
        ids.dedup();
        real.retain(|object| {
            let method = object.text("AuthMethod").to_lowercase();
            !self.objects.contains_key(&(kind, id(object)))
                && !self.purged_methods.contains(&method)
        });
        let planned = ids.into_iter();
        real.extend(planned.filter_map(|id| self.objects.get(&(kind, id))?.clone()));
        real.iter_mut().for_each(|object| self.unlink(object));
        real
    }

    pub(crate) fn all(&self, kind: Kind) -> Vec<Object> {
        let of_kind = self.objects.iter().filter(|((its, _), _)| *its == kind);
        of_kind.filter_map(|(_, object)| object.clone()).collect()
    }

    /// A removed policy or role vanishes from whatever links it.
    fn unlink(&self, object: &mut Object) {
        for (field, kind) in grants::LINKS {
            let links = object.0.get_mut(field);
            if let Some(links) = links.and_then(serde_json::Value::as_array_mut) {
                links.retain(|link| {
                    let id = link["ID"].as_str().unwrap_or_default().to_lowercase();
                    self.objects.get(&(kind, id)) != Some(&None)
                });
            }
        }
    }
}
