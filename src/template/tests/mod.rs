//! Tests of the whole adapter, with the variables and files of `fixtures/templates`.

mod derived;
mod errors;
mod limits;
mod lookups;
mod properties;
mod sharing;
mod tables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_data::{Map, Source, Value, yaml};

use super::{Scope, Templar, Variables};
use crate::files::Files;
use crate::vault::{Identity, Keyring};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/templates")
}

/// The same variables for the hosts `a` and `b`, but for their names.
struct Fixed(Map);

impl Variables for Fixed {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.0.names().map(Arc::from).collect()
    }

    fn host(&self, name: &str) -> Option<Arc<dyn Variables>> {
        let mut variables = self.0.clone();
        variables.insert("inventory_hostname", name);
        matches!(name, "a" | "b").then(|| Arc::new(Self(variables)) as _)
    }

    fn host_names(&self) -> Value {
        Value::from_iter(["a", "b"])
    }

    fn search_path(&self) -> Vec<PathBuf> {
        vec![fixtures()]
    }
}

fn scope_of(variables: Map) -> Scope {
    let keyring = Keyring::new(vec![Identity::new("default", b"pw")], false);
    let templar = Templar::new(Arc::new(Files::new(keyring)), Arc::default());
    templar.scope(Arc::new(Fixed(variables)))
}

fn scope(variables: &str) -> Scope {
    let variables = yaml::parse(variables, &Source::new("vars.yml")).unwrap();
    scope_of(variables.as_map().cloned().unwrap_or_default())
}

/// Runs a test with the stack that the limits are made for.
fn on_a_full_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}
