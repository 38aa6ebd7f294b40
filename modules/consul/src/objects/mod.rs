//! The one reconciler of policies, roles, tokens, auth methods and binding rules.

mod batch;
mod claims;
mod directory;
mod locator;
mod race;
mod write;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_api::{
    Applied, Context, Diff, Failure, Outcome, Resource, Result, Secret, reconcile,
};
use serde_json::{Value as Json, json};

pub(crate) use batch::manage_all;
pub(crate) use directory::{Directories, Directory};
use locator::Found;
pub(crate) use locator::Locator;

use crate::acl::{Change, Kind, Object, Presence, Wanted, grants, is_uuid, render};
use crate::client::{Access, Reply, Request};
use crate::locked;
use crate::rehearsal::{View, placeholder};

const NAMELESS: &str = "a token with no `accessor_id`, `secret_id` or `description` cannot be \
                        found again, so every run makes a new one";

/// The arguments of a module that manages one ACL object.
pub(crate) trait Declared: Send {
    fn managed(
        self,
        directories: &Directories,
        context: &Context,
    ) -> impl Future<Output = Result<Managed>> + Send;
}

pub(crate) struct Managed {
    view: View,
    wanted: Wanted,
    locator: Locator,
    /// The secrets of tokens whose rights another task of this run has set.
    spoken_for: Vec<Json>,
    /// Whether Consul took our token and a rival's under one accessor.
    is_doubled: AtomicBool,
    /// The list that must hear of a token that is written.
    directory: Option<Directory>,
    /// What a batch has read already. It serves as the first observation.
    read_ahead: Mutex<Option<Result<Found>>>,
}

pub(crate) async fn manage(args: impl Declared, context: &Context) -> Result<Outcome> {
    let directories = context.run.shared::<Directories>();
    let managed = args.managed(&directories, context).await?;
    managed.run(context).await
}

pub(crate) fn require_text(parameter: &str, text: &str) -> Result<()> {
    match text.is_empty() {
        true => Err(Failure::new(format!("`{parameter}` is empty")).parameter(parameter)),
        false => Ok(()),
    }
}

impl Managed {
    pub(crate) fn new(view: View, wanted: Wanted, locator: Locator) -> Self {
        Self {
            view,
            wanted,
            locator,
            spoken_for: Vec::new(),
            is_doubled: AtomicBool::new(false),
            directory: None,
            read_ahead: Mutex::default(),
        }
    }

    /// An object that has a name of its own.
    pub(crate) async fn named(
        name: String,
        mut wanted: Wanted,
        access: &Access,
        context: &Context,
    ) -> Result<Self> {
        require_text("name", &name)?;
        wanted.fields.0.shift_insert(0, "Name".into(), json!(name));
        let view = View::open(access, context).await?;
        Ok(Self::new(view, wanted, Locator::Name(name)))
    }

    pub(crate) fn listed_in(self, directory: Directory) -> Self {
        Self {
            directory: Some(directory),
            ..self
        }
    }

    pub(crate) async fn run(mut self, context: &Context) -> Result<Outcome> {
        let outcome = match self.locator {
            Locator::Description(..) => self.converge_and_claim(context).await,
            _ => self.converge(context).await,
        };
        outcome.map_err(|failure| failure.during(self.locator.label(&self.wanted)))
    }

    async fn converge(&mut self, context: &Context) -> Result<Outcome> {
        let dangling = match context.is_check() && self.wanted.presence == Presence::Present {
            true => self.resolve_links().await?,
            false => Vec::new(),
        };
        let mut outcome = reconcile(&*self, context).await?;
        outcome.warnings.extend(dangling);
        if self.is_doubled.load(Ordering::Relaxed) {
            outcome = outcome.warn(race::DOUBLED);
        }
        if matches!(self.locator, Locator::Nameless(_)) {
            outcome = outcome.warn(NAMELESS);
        }
        Ok(self.view.qualify(outcome))
    }

    async fn read(&self, context: &Context) -> Result<Found> {
        let found = self.locator.find(&self.wanted, &self.view).await?;
        let was_listed = matches!(
            self.locator,
            Locator::Description(..) | Locator::RuleName { .. } | Locator::RuleId { .. }
        );
        let is_certain = found.object.is_some() || was_listed || self.view.is_blind;
        if !is_certain && !self.will_try_to_create(context) {
            self.probe_caller().await?.success()?;
        }
        Ok(found)
    }

    /// Does in check mode what the server does on a write: gives each link both name and ID.
    /// A link to nothing is only a warning, as the task that makes its target may be left out.
    async fn resolve_links(&mut self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (field, kind) in grants::LINKS {
            let links = self.wanted.fields.0.get_mut(field);
            for link in links.and_then(Json::as_array_mut).into_iter().flatten() {
                let key = link["ID"].as_str().or(link["Name"].as_str());
                let key = key.unwrap_or_default();
                let target = match link["ID"].is_string() {
                    true if is_uuid(key) => locator::by_id(kind, key, &self.view).await?,
                    true => None,
                    false => locator::by_name(kind, key, &self.view).await?,
                };
                match target {
                    Some(to) => *link = json!({ "ID": to.get("ID"), "Name": to.get("Name") }),
                    None if self.view.is_blind => {}
                    None => warnings.push(format!(
                        "{} `{key}` does not exist: a real run fails here unless it is made first",
                        kind.noun()
                    )),
                }
            }
        }
        Ok(warnings)
    }

    /// "Not found" is also the answer to an unknown caller. A list tells which it was, and this
    /// is the shortest.
    async fn probe_caller(&self) -> Result<Reply> {
        let methods = Request::to(Kind::AuthMethod.list_path());
        let reply = self.view.reader.get(&methods).await?;
        if reply.status != 500 {
            return Ok(reply);
        }
        // A secondary datacenter has no auth methods unless it replicates tokens.
        let policies = Request::to(Kind::Policy.list_path());
        self.view.reader.get(&policies).await
    }

    /// Whether a write follows that fails by itself, in the same words, if the caller is unknown.
    fn will_try_to_create(&self, context: &Context) -> bool {
        let is_unconditional = matches!(self.wanted.kind, Kind::Policy | Kind::Role | Kind::Token);
        is_unconditional && self.wanted.presence == Presence::Present && !context.is_check()
    }
}

impl Resource for Managed {
    type State = Found;
    type Step = Change;

    async fn observe(&self, context: &Context) -> Result<Found> {
        let read_ahead = locked(&self.read_ahead).take();
        match read_ahead {
            Some(found) => found,
            None => self.read(context).await,
        }
    }

    fn plan(&self, found: &Found) -> Result<Vec<Change>> {
        if let Some(token) = &found.object {
            self.respect_claims(token)?;
        }
        let mut change = self.wanted.plan(found.object.as_ref())?;
        if let Some(Change::Create(body)) = &mut change {
            self.locator.mark(body, found);
        }
        Ok(Vec::from_iter(change))
    }

    async fn apply(
        &self,
        change: &Change,
        found: Found,
        context: &Context,
    ) -> Result<Applied<Found>> {
        let applied = self.write(change, &found, context).await?;
        if let (Some(directory), Applied::Done(written)) = (&self.directory, &applied)
            && let Some(token) = &written.object
        {
            directory.note(token);
        }
        Ok(applied)
    }

    fn pretend(&self, change: &Change, found: Found) -> Found {
        let mut object = change.pretend(found.object.as_ref());
        let unknown = match self.wanted.kind {
            Kind::Token => "SecretID",
            kind => kind.id_field(),
        };
        if let Some(object) = object.as_mut().filter(|object| !object.has(unknown)) {
            object.set(unknown, placeholder());
        }
        Found { object, ..found }
    }

    fn remember(&self, before: &Found, planned: &Found, context: &Context) {
        let kind = self.wanted.kind;
        match (&before.object, &planned.object) {
            (before, Some(object)) => {
                self.view.planned().put(kind, object);
                if kind == Kind::Token && before.is_none() {
                    let secret = Secret::new(object.text("SecretID"));
                    self.view.plan_token(secret, context);
                }
            }
            (Some(object), None) => {
                let id = object.text(kind.id_field());
                self.view.planned().remove(kind, id);
            }
            (None, None) => {}
        }
    }

    fn describe(&self, before: &Found, changes: &[Change], after: &Found) -> Outcome {
        let (before, after) = (before.object.as_ref(), after.object.as_ref());
        let label = self.locator.label(&self.wanted);
        let key = self.wanted.kind.noun().replace(' ', "_");
        let outcome = Outcome::ok().with(&key, after.cloned());
        let Some(change) = changes.last() else {
            let state = after.map_or("absent", |_| "up to date");
            return outcome.summary(summary(&label, state, after));
        };
        let (old, new) = render::sides(before, after);
        outcome
            .with("operation", change.operation())
            .summary(summary(&label, change.operation(), after))
            .diff(Diff::Text {
                subject: label,
                before: old,
                after: new,
            })
    }
}

/// The secret in it is masked unless the user asks to see secrets.
fn summary(label: &str, what: &str, object: Option<&Object>) -> String {
    let Some(token) = object.filter(|object| object.has("AccessorID") && object.has("CreateIndex"))
    else {
        return format!("{label}: {what}");
    };
    let (accessor, secret) = (token.text("AccessorID"), token.text("SecretID"));
    format!("{label}: {what} (accessor {accessor}, secret {secret})")
}
