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

use gatewright_data::{Error, Map, Source, Value, yaml};

use super::{Answerer, PluginKind, PythonPlugins, Scope, Templar, TemplateError, Variables};
use gatewright_project::files::Files;
use gatewright_project::vault::{Identity, Keyring};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/templates")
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

struct NoPython;

impl PythonPlugins for NoPython {
    fn replaces(&self, _: PluginKind, _: &str) -> Result<bool, Error> {
        Ok(false)
    }

    fn check(&self, _: PluginKind, _: &str, unknown: Error) -> Result<(), Error> {
        Err(unknown)
    }

    fn run(
        &self,
        _: PluginKind,
        name: &str,
        _: (Vec<Value>, Map),
        _: Answerer<'_>,
    ) -> Result<Value, TemplateError> {
        panic!("`{name}` was run without a check")
    }

    fn take_printed(&self) -> Option<Error> {
        None
    }
}

fn scope_of(variables: Map) -> Scope {
    let keyring = Keyring::new(vec![Identity::new("default", b"pw")], false);
    let templar = Templar::new(
        Arc::new(Files::new(keyring)),
        Arc::default(),
        Arc::new(NoPython),
    );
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
