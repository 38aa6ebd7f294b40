//! Which tasks `--tags` and `--skip-tags` select.

#[derive(Debug, Clone, Default)]
pub(crate) struct TagFilter {
    pub(crate) only: Vec<String>,
    pub(crate) skip: Vec<String>,
}

impl TagFilter {
    pub(crate) fn selects(&self, tags: &[String]) -> bool {
        let has = |name: &str| tags.iter().any(|tag| tag == name);
        let names = |list: &[String]| {
            list.iter()
                .any(|name| has(name) || name == "untagged" && tags.is_empty())
        };
        let lists = |list: &[String], name: &str| list.iter().any(|entry| entry == name);
        let everything = self.only.is_empty() || lists(&self.only, "all");
        let by_default = everything || lists(&self.only, "tagged") && !tags.is_empty();
        let wanted = has("always") || names(&self.only) || by_default && !has("never");
        let skipped = if lists(&self.skip, "all") {
            !has("always") || lists(&self.skip, "always")
        } else {
            names(&self.skip) || lists(&self.skip, "tagged") && !tags.is_empty()
        };
        wanted && !skipped
    }
}
