//! YAML inventories: groups with `hosts`, `vars` and `children`.

use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::{Reader, mapping, name_in, variables};
use crate::inventory::graph::GroupId;

const SECTIONS: [&str; 3] = ["hosts", "vars", "children"];

impl Reader<'_> {
    pub(super) fn read_yaml(&mut self, document: &Value) -> Result<(), Error> {
        let groups = mapping(
            document,
            "a YAML inventory",
            "start it with a group, such as `all:`",
        )?;
        for (name, group) in groups.iter() {
            self.yaml_group(name, group)?;
        }
        Ok(())
    }

    fn yaml_group(&mut self, name: &Value, content: &Value) -> Result<GroupId, Error> {
        let name = name_in(name)?;
        let remedy = "give it the keys `hosts`, `vars` or `children`";
        let content = mapping(content, &format!("the group `{name}`"), remedy)?;
        let group = self.graph.add_group(name);
        for (key, section) in content.iter() {
            match key.as_str() {
                Some("vars") => {
                    let vars = Map::clone(&*variables(section)?);
                    self.graph.set_group_vars(group, vars)?;
                }
                Some("hosts") => {
                    for (entry, vars) in names(section, "`hosts`")?.iter() {
                        self.add_hosts(name_in(entry)?, group, variables(vars)?, entry.origin())?;
                    }
                }
                Some("children") => {
                    for (name, content) in names(section, "`children`")?.iter() {
                        let child = self.yaml_group(name, content)?;
                        let linked = self.graph.link(group, child);
                        linked.map_err(|error| error.at(name.origin()))?;
                    }
                }
                _ => self.warnings.push(
                    Error::new(format!("`{key}` in the group `{name}` is skipped"))
                        .remedy("put it under `hosts`, `vars` or `children`")
                        .suggest(&key.to_string(), SECTIONS)
                        .at(key.origin()),
                ),
            }
        }
        Ok(group)
    }
}

/// A section's entries. One name may stand alone, without a colon.
fn names(section: &Value, what: &str) -> Result<Arc<Map>, Error> {
    let remedy = "write each name on its own line, with a colon after it and no dash before it";
    match section.as_str() {
        Some(name) if !name.is_empty() && !name.contains(' ') => {
            Ok(Arc::new(Map::from_iter([(section.clone(), Value::NULL)])))
        }
        _ => mapping(section, what, remedy),
    }
}
