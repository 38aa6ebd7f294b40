//! The variables that are known while a playbook is loaded, before any host has been chosen.

use std::path::PathBuf;
use std::sync::Arc;

use gatewright_data::{Map, Value};

use crate::template::Variables;

pub(super) struct StaticVars {
    /// Lowest precedence first.
    pub(super) layers: Vec<Arc<Map>>,
    pub(super) search_path: Vec<PathBuf>,
}

impl Variables for StaticVars {
    fn get(&self, name: &str) -> Option<Value> {
        self.layers
            .iter()
            .rev()
            .find_map(|layer| layer.get(name))
            .cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.layers
            .iter()
            .flat_map(|layer| layer.names())
            .map(Arc::from)
            .collect()
    }

    fn host(&self, _: &str) -> Option<Arc<dyn Variables>> {
        None
    }

    fn host_names(&self) -> Value {
        Vec::new().into()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.search_path.clone()
    }
}
