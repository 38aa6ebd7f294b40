//! From a task's references to exactly one object each, and from IDs back to names.

mod groups;
mod keystone;
mod names;
mod neutron;
mod remotes;

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_api::http::RequestError;
use gatewright_api::store::{Kind, Object, Reader};
use gatewright_api::{Failure, Result};
use parking_lot::Mutex;

use crate::client::{Cloud, Token};
use crate::config::Service;
pub(crate) use names::owner_field;
pub(crate) use neutron::Scope;
pub(crate) use remotes::{Holder, names_only};

/// One task's means to read. In check mode it shows the cloud as planned so far.
pub(crate) struct Lookup {
    pub(crate) reader: Reader,
    cloud: Arc<Cloud>,
    /// The names of all that the task has met, by ID.
    names: Mutex<HashMap<String, names::Name>>,
}

/// Why a reference gave no object.
#[derive(Debug, Clone)]
pub(crate) enum LookupError {
    /// There is none. What is to be absent from it is absent.
    Missing(Failure),
    Failed(Failure),
}

impl Lookup {
    pub(crate) fn new(reader: Reader, cloud: Arc<Cloud>) -> Self {
        let lookup = Self {
            reader,
            cloud,
            names: Mutex::default(),
        };
        lookup.note_own_names();
        lookup
    }

    pub(crate) fn token(&self) -> &Token {
        &self.cloud.token
    }

    /// The ID of the token's project.
    pub(crate) fn home(&self) -> Result<&str> {
        self.token().require_any_project()
    }

    pub(crate) fn server(&self, service: Service) -> Option<String> {
        self.cloud.server(service)
    }

    /// See [`Cloud::accepts_credential`].
    pub(crate) async fn accepts_credential(
        &self,
        id: &str,
        secret: &str,
    ) -> Result<bool, RequestError> {
        self.cloud.accepts_credential(id, secret).await
    }

    /// See [`Settings::for_credential`](crate::config::Settings::for_credential).
    pub(crate) fn cloud_for_credential(&self, id: &str, secret: &str) -> serde_json::Value {
        self.cloud.settings.for_credential(id, secret)
    }

    pub(crate) fn has_service(&self, service: Service) -> bool {
        self.cloud.server(service).is_some()
    }

    /// The one object of `found`, if there is any. Several are a failure that lists them.
    pub(crate) async fn at_most_one(
        &self,
        kind: &'static Kind,
        name: &str,
        mut found: Vec<Object>,
    ) -> Result<Option<Object>> {
        const MOST_SHOWN: usize = 10;
        let count = found.len();
        found.truncate(MOST_SHOWN);
        self.note(kind, &found);
        if count < 2 {
            return Ok(found.pop());
        }
        self.learn_owners(&found).await?;
        let candidate = |it: &Object| format!("{} ({})", self.label(it), kind.id_of(it));
        let candidates = Vec::from_iter(found.iter().map(candidate)).join(", ");
        let noun = kind.noun();
        let remedy = match names::owner_field(kind) {
            Some(field) if found.iter().any(|it| it.get(field) != found[0].get(field)) => {
                let owner = field.trim_end_matches("_id");
                format!("name its {owner}, or give the ID of the one that you mean")
            }
            _ => "give the ID of the one that you mean".to_owned(),
        };
        let message = format!("{count} {noun}s are named `{name}`: {candidates}");
        Err(Failure::new(message).remedy(remedy))
    }

    /// The one object of `found`, which `parameter` refers to as `name`.
    async fn exactly_one(
        &self,
        kind: &'static Kind,
        parameter: &str,
        name: &str,
        found: Vec<Object>,
    ) -> Result<Object, LookupError> {
        let found = self.at_most_one(kind, name, found).await;
        let found = found.map_err(|failure| failure.parameter(parameter))?;
        found.ok_or_else(|| {
            let failure = Failure::new(format!("{} `{name}` was not found", kind.noun()));
            let remedy = "check the name and that you may see it, or make it in an earlier task";
            LookupError::Missing(failure.remedy(remedy).parameter(parameter))
        })
    }
}

/// Refuses an empty reference: as a filter it would match everything, or all that has no name.
pub(crate) fn require_text(parameter: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        let failure = Failure::new(format!("`{parameter}` is empty"));
        return Err(failure.remedy("give a name or an ID").parameter(parameter));
    }
    Ok(())
}

impl From<Failure> for LookupError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<RequestError> for LookupError {
    fn from(fault: RequestError) -> Self {
        Self::Failed(fault.failure)
    }
}

impl From<LookupError> for Failure {
    fn from(unresolved: LookupError) -> Self {
        let (LookupError::Missing(failure) | LookupError::Failed(failure)) = unresolved;
        failure
    }
}
