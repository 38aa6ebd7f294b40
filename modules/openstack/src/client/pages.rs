//! Gathers the pages of a list, and stops one that does not end.

use std::collections::HashSet;

use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::fault::lacking;
use crate::config::Service;
use crate::model::text;

const MOST_PAGES: usize = 10_000;
const LARGEST_LIST: usize = 256 << 20;

pub(super) struct Pages<'a> {
    service: Service,
    collection: &'a str,
    /// Of the page that is due. `None` once the last has been added.
    query: Option<String>,
    visited: HashSet<String>,
    size: usize,
    ids: HashSet<String>,
    items: Vec<Json>,
}

impl<'a> Pages<'a> {
    pub(super) fn new(service: Service, collection: &'a str, first_query: String) -> Self {
        Self {
            service,
            collection,
            query: Some(first_query),
            visited: HashSet::new(),
            size: 0,
            ids: HashSet::new(),
            items: Vec::new(),
        }
    }

    pub(super) fn next_query(&mut self) -> Result<Option<String>> {
        let Some(query) = self.query.clone() else {
            return Ok(None);
        };
        let why = if self.visited.len() >= MOST_PAGES || self.size >= LARGEST_LIST {
            let mebibytes = LARGEST_LIST >> 20;
            format!("it is over the limit of {MOST_PAGES} pages or {mebibytes} MiB")
        } else if !self.visited.insert(query.clone()) {
            "its pages form a loop".to_owned()
        } else {
            return Ok(Some(query));
        };
        Err(self.incomplete(&format!("does not end: {why}")))
    }

    fn incomplete(&self, how: &str) -> Failure {
        let (server, collection) = (self.service.name(), self.collection);
        Failure::new(format!("{server}'s list of {collection} {how}"))
            .remedy("narrow the task with a project or a name, or check the server's paging")
    }

    /// Takes the page that was due, which came as `size` bytes.
    pub(super) fn add(&mut self, mut page: Json, size: usize) -> Result<()> {
        let Some(Json::Array(found)) = page.get_mut(self.collection).map(Json::take) else {
            return Err(lacking(self.collection));
        };
        self.size += size;
        // Pages may overlap. Role assignments have no ID.
        let is_new = |item: &Json| {
            item.is_object() && text(item, "id").is_none_or(|id| self.ids.insert(id.to_owned()))
        };
        self.items.extend(found.into_iter().filter(is_new));
        // Only the query is taken: the link's host may be wrong behind a proxy, or a stranger's.
        let query_of = |link: &str| link.split_once('?').unwrap_or_default().1.to_owned();
        self.query = next_link(&page, self.collection).map(query_of);
        if self.query.is_none() && page["truncated"] == true {
            return Err(self.incomplete("is cut short at its `list_limit`"));
        }
        Ok(())
    }

    pub(super) fn into_items(self) -> Vec<Json> {
        self.items
    }
}

/// Keystone has `links.next`, and the others a list of links.
fn next_link<'a>(page: &'a Json, collection: &str) -> Option<&'a str> {
    let Some(links) = page[format!("{collection}_links")].as_array() else {
        return text(&page["links"], "next");
    };
    text(links.iter().find(|link| link["rel"] == "next")?, "href")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Pages, Service};

    #[test]
    fn a_list_without_end_is_refused_at_either_limit() {
        for (page_size, expected) in [(100, 10_000), (60 << 20, 5)] {
            let mut pages = Pages::new(Service::Network, "ports", String::new());
            let mut count = 0;
            while let Ok(Some(_)) = pages.next_query() {
                count += 1;
                let links = json!([{ "rel": "next", "href": format!("?marker={count}") }]);
                let page = json!({ "ports": [{ "id": count }], "ports_links": links });
                pages.add(page, page_size).unwrap();
            }
            assert_eq!(count, expected);
            let refusal = pages.next_query().unwrap_err().to_string();
            assert!(refusal.contains("limit of 10000 pages or 256 MiB"));
        }
    }

    #[test]
    fn keystone_is_followed_to_its_last_page_and_refused_if_that_is_cut_short() {
        let mut pages = Pages::new(Service::Identity, "users", String::new());
        let next = json!({ "next": "http://elsewhere/v3/users?marker=a" });
        let first = json!({ "users": [{ "id": "a" }], "links": next, "truncated": true });
        pages.add(first, 1).unwrap();
        assert_eq!(pages.next_query().unwrap().as_deref(), Some("marker=a"));
        let last = json!({ "users": [], "links": { "next": null }, "truncated": true });
        let refusal = pages.add(last, 1).unwrap_err().to_string();
        assert!(refusal.contains("cut short"));
    }
}
