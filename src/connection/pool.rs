//! The connections of one run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use gatewright_api::host::Environment;
use gatewright_api::{Host, Secrets};
use parking_lot::Mutex;

use super::endpoint::{Endpoint, Login};
use super::host::TaskHost;
use super::machine::{Machine, Transport};
use super::process::{self, Supervisor};
use super::ssh::{Client, Dialer};

pub(crate) struct Pool {
    secrets: Secrets,
    supervisor: Arc<Supervisor>,
    ssh: Arc<Client>,
    capacity: usize,
    local_folder: Mutex<Option<PathBuf>>,
    machines: Mutex<HashMap<Place, Arc<Machine>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    Controller(Option<PathBuf>),
    Remote(Arc<Login>),
}

impl Pool {
    pub(crate) fn new(secrets: Secrets) -> Self {
        let supervisor = Arc::default();
        Self {
            secrets,
            ssh: Arc::new(Client::new(Arc::clone(&supervisor))),
            supervisor,
            capacity: process::capacity(),
            local_folder: Mutex::default(),
            machines: Mutex::default(),
        }
    }

    /// Has local commands start in the playbook's folder from now on, as Ansible's do.
    pub(crate) fn use_playbook_folder(&self, folder: &Path) {
        *self.local_folder.lock() = std::path::absolute(folder).ok();
    }

    /// The host of a task. It connects at first use.
    pub(crate) fn host(&self, endpoint: &Endpoint, environment: Environment) -> Arc<dyn Host> {
        for secret in endpoint.secrets() {
            self.secrets.conceal(secret.expose());
        }
        let place = match &endpoint.login {
            None => Place::Controller(self.local_folder.lock().clone()),
            Some(login) => Place::Remote(Arc::clone(login)),
        };
        let mut machines = self.machines.lock();
        let machine = machines.entry(place).or_insert_with_key(|place| {
            let transport = match place.clone() {
                Place::Controller(folder) => Transport::Local { folder },
                Place::Remote(login) => Transport::Ssh(Dialer::new(login, Arc::clone(&self.ssh))),
            };
            let supervisor = Arc::clone(&self.supervisor);
            Arc::new(Machine::new(transport, supervisor, self.capacity))
        });
        let machine = Arc::clone(machine);
        Arc::new(TaskHost::new(machine, endpoint.clone(), environment))
    }

    pub(crate) fn controller(&self) -> Arc<dyn Host> {
        self.host(&Endpoint::default(), Environment::new())
    }

    /// Ends every connection, and waits until the steps that were given up have been stopped.
    pub(crate) async fn close(&self) {
        self.supervisor.finish_cleanups().await;
        let machines: Vec<_> = self.machines.lock().values().cloned().collect();
        join_all(machines.iter().map(|machine| machine.reset())).await;
        self.supervisor.settle().await;
        self.ssh.close().await;
    }
}
