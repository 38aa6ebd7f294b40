//! The hook through which a run hears of every change: to record it, or to hold it to a plan.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Change, Kind, Object, Reconciler};
use crate::http::RequestError;
use crate::{Fields, Result, Secret};

/// The reconciler is its only caller. `at` is the connection that a task works through.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Comes before the writes are sent, and an error stops them all. It gives a number to the
    /// first, and the others count on from it.
    async fn admit(&self, at: &Reconciler, writes: &[Write]) -> Result<usize>;

    /// Comes after each write, with the change as it was made.
    fn done(&self, number: usize, write: &Write, result: Result<&Change, &RequestError>);

    /// In check mode: what the server would do by itself after the last write.
    fn implied(&self, _at: &Reconciler, _changes: &[Change]) {}

    /// Whether it wants to hear of a check run's changes too. They cost it some reads.
    fn hears_checks(&self) -> bool {
        true
    }

    fn connected(&self, _at: &Reconciler) {}

    /// Objects that a task has read, for their names.
    fn seen(&self, _kind: &'static Kind, _objects: &[Object]) {}

    /// A task is about the object with this ID, whether it changes it or not.
    fn managed(&self, _id: &str) {}
}

#[derive(Debug, Clone)]
pub struct Write {
    pub change: Change,
    /// What a deletion takes with it: objects that belong to it, and links to it. Each comes
    /// before what it belongs to.
    pub takes: Vec<Change>,
    /// Whether it takes back a write of the same task, after a failure.
    pub is_rollback: bool,
    /// Whether its task keeps the values of private fields from plans.
    pub hides_data: bool,
}

/// A cloud or cluster, as plans and journals name it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Server {
    /// `openstack` or `consul`.
    pub suite: String,
    /// The same from run to run, whichever credentials and route lead to it.
    pub identity: String,
    /// See [`Caller::arguments`].
    pub arguments: Fields,
}

/// An identity lists a cluster's servers, with commas. They are replaced one at a time, so two lists
/// that share one are of the same cluster.
pub fn is_same_server(one: &str, other: &str) -> bool {
    one.split(", ")
        .any(|part| other.split(", ").any(|it| it == part))
}

/// Who uses a store.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub suite: &'static str,
    /// The arguments that lead a one-shot command to the server, such as `cloud`. None is a secret.
    pub arguments: Fields,
    /// Tells one caller from another.
    pub credentials: Option<Secret>,
    /// Whether it is known to see all that the server holds.
    pub sees_all: bool,
}
