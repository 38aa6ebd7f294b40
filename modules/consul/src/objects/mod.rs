//! The one reconciler of policies, roles, tokens, auth methods and binding rules.

mod batch;
mod claims;
mod directory;
mod locator;
mod lockout;
mod race;
mod token_lock;
mod write;

use std::sync::{Arc, Mutex};

use gatewright_api::{
    Applied, Context, Diff, Failure, Outcome, Resource, Result, Secret, reconcile,
};
use serde_json::{Value as Json, json};

pub(crate) use batch::manage_all;
pub(crate) use directory::Directories;
use locator::Found;
pub(crate) use locator::Locator;
pub(crate) use token_lock::LOCK_POLICY;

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
        directories: &Arc<Directories>,
        context: &Context,
    ) -> impl Future<Output = Result<Managed>> + Send;
}

/// What to do when an object that is to be present does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Skip,
    Fail,
}

pub(crate) struct Managed {
    view: View,
    wanted: Wanted,
    locator: Locator,
    /// The secrets of tokens whose rights another task of this run has set.
    spoken_for: Vec<Json>,
    directories: Arc<Directories>,
    pub(crate) if_missing: IfMissing,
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
            directories: Arc::default(),
            if_missing: IfMissing::Create,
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

    pub(crate) fn listed_in(self, directories: &Arc<Directories>) -> Self {
        Self {
            directories: Arc::clone(directories),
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
        if self.if_missing == IfMissing::Skip && outcome.fields.get("token") == Some(&Json::Null) {
            let label = self.locator.label(&self.wanted);
            let reason = format!("{label} does not exist, and `create` is false");
            return Ok(self.view.qualify(
                Outcome::skipped(&reason)
                    .with("token", Json::Null)
                    .warn(reason),
            ));
        }
        if matches!(self.locator, Locator::Nameless(_)) {
            outcome = outcome.warn(NAMELESS);
        }
        Ok(self.view.qualify(outcome))
    }

    async fn read(&self, context: &Context) -> Result<Found> {
        let found = self
            .locator
            .find(&self.wanted, &self.directories, &self.view)
            .await?;
        let was_listed = matches!(
            self.locator,
            Locator::Description(..) | Locator::RuleName { .. } | Locator::RuleId { .. }
        );
        let is_certain = found.object.is_some() || was_listed || self.view.is_blind;
        if !is_certain && !self.will_try_to_create(context) {
            self.confirm_absence().await?;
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

    /// "Not found" is also the answer to an unknown caller, and for a role or an auth method it is
    /// a bare 404, as a gateway may give too. A list tells which it was.
    async fn confirm_absence(&self) -> Result<()> {
        let (kind, reader) = (self.wanted.kind, &self.view.reader);
        let is_at_stake = kind == Kind::AuthMethod
            || kind == Kind::Role && self.wanted.presence == Presence::Absent;
        if !is_at_stake {
            return self.probe_caller().await?.success().map(drop);
        }
        let name = self.wanted.fields.text("Name");
        let mut listed = reader.list_all(kind).await?;
        listed.retain(|object| object.text("Name").eq_ignore_ascii_case(name));
        if self.view.planned().over(kind, name, listed).is_empty() {
            return Ok(());
        }
        Err(
            Failure::new("it is listed, but a moment earlier the answer to reading it was 404")
                .remedy("check any gateway before Consul, and run again"),
        )
    }

    /// The shortest list.
    async fn probe_caller(&self) -> Result<Reply> {
        let home = self
            .view
            .reader
            .home_of(self.wanted.kind, &self.wanted.fields)
            .await?;
        home.get(&Request::to(Kind::AuthMethod.list_path())).await
    }

    /// Whether a write follows that fails by itself, in the same words, if the caller is unknown.
    fn will_try_to_create(&self, context: &Context) -> bool {
        let is_unconditional = matches!(self.wanted.kind, Kind::Policy | Kind::Role | Kind::Token);
        is_unconditional
            && self.if_missing == IfMissing::Create
            && self.wanted.presence == Presence::Present
            && !context.is_check()
    }
}

impl Resource for Managed {
    type State = Found;
    type Step = Change;

    async fn observe(&self, context: &Context) -> Result<Found> {
        let read_ahead = locked(&self.read_ahead).take();
        let found = match read_ahead {
            Some(found) => found?,
            None => self.read(context).await?,
        };
        if let Some(before) = &found.object
            && let Some(change) = self.wanted.plan(Some(before))?
        {
            let after = change.pretend(Some(before));
            lockout::refuse(self.wanted.kind, before, after.as_ref(), &self.view).await?;
        }
        Ok(found)
    }

    fn plan(&self, found: &Found) -> Result<Vec<Change>> {
        if let Some(token) = &found.object {
            self.respect_claims(token)?;
        }
        let mut change = self.wanted.plan(found.object.as_ref())?;
        if let Some(Change::Create(body)) = &mut change {
            match self.if_missing {
                IfMissing::Create => self.locator.mark(body),
                IfMissing::Skip => return Ok(Vec::new()),
                IfMissing::Fail => {
                    return Err(Failure::new("it does not exist")
                        .remedy("to make it, give its --description or its rights"));
                }
            }
        }
        let removals = found.duplicates.iter().map(|token| Change::Remove {
            id: token.text("AccessorID").to_owned(),
        });
        Ok(removals.chain(change).collect())
    }

    async fn apply(
        &self,
        change: &Change,
        found: Found,
        context: &Context,
    ) -> Result<Applied<Found>> {
        self.write(change, &found, context).await
    }

    fn pretend(&self, change: &Change, mut found: Found) -> Found {
        // They are removed first, and in order.
        if !found.duplicates.is_empty() {
            found.duplicates.remove(0);
            return found;
        }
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
        for token in &before.duplicates {
            self.view.planned().remove(kind, token.text("AccessorID"));
        }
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
        let duplicates = &before.duplicates;
        let (before, after) = (before.object.as_ref(), after.object.as_ref());
        let label = self.locator.label(&self.wanted);
        let key = self.wanted.kind.noun().replace(' ', "_");
        let mut outcome = Outcome::ok().with(&key, after.cloned());
        outcome.warnings.extend(duplicates.iter().map(|token| {
            let accessor = token.text("AccessorID");
            format!("{label}: its duplicate {accessor}, which an interrupted run made and never handed out, is removed")
        }));
        let Some(change) = changes.last().filter(|_| changes.len() > duplicates.len()) else {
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
