//! Gathers the pages of one of Neutron's lists, and stops one that does not end.

use std::collections::HashSet;

use gatewright_api::{Failure, Result};
use reqwest::Url;
use serde_json::Value as Json;

use super::cloud::lacking;
use crate::model::text;

const MOST_PAGES: usize = 10_000;
const LARGEST_LIST: usize = 256 << 20;

pub(super) struct Pages<'a> {
    collection: &'a str,
    /// Of the page that is due. `None` once the last has been added.
    url: Option<Url>,
    visited: HashSet<Url>,
    size: usize,
    ids: HashSet<String>,
    items: Vec<Json>,
}

impl<'a> Pages<'a> {
    pub(super) fn new(collection: &'a str, first: Url) -> Self {
        Self {
            collection,
            url: Some(first),
            visited: HashSet::new(),
            size: 0,
            ids: HashSet::new(),
            items: Vec::new(),
        }
    }

    pub(super) fn next_url(&mut self) -> Result<Option<Url>> {
        let Some(url) = self.url.clone() else {
            return Ok(None);
        };
        let why = if self.visited.len() >= MOST_PAGES || self.size >= LARGEST_LIST {
            let mebibytes = LARGEST_LIST >> 20;
            format!("it is over the limit of {MOST_PAGES} pages or {mebibytes} MiB")
        } else if !self.visited.insert(url.clone()) {
            "its pages form a loop".to_owned()
        } else {
            return Ok(Some(url));
        };
        let message = format!("Neutron's list of {} does not end: {why}", self.collection);
        Err(Failure::new(message)
            .remedy("narrow the task with a project or a name, or check the server's paging"))
    }

    /// Takes the page that was due, which came as `size` bytes.
    pub(super) fn add(&mut self, mut page: Json, size: usize) -> Result<()> {
        let Some(Json::Array(found)) = page.get_mut(self.collection).map(Json::take) else {
            return Err(lacking(self.collection));
        };
        self.size += size;
        let is_new = |item: &Json| item.is_object() && self.ids.insert(item["id"].to_string());
        self.items.extend(found.into_iter().filter(is_new));
        // Only the query is taken: the link's host may be wrong behind a proxy, or a stranger's.
        let link = next_link(&page[format!("{}_links", self.collection)]);
        match (link, &mut self.url) {
            (Some(link), Some(url)) => url.set_query(link.split_once('?').map(|(_, query)| query)),
            _ => self.url = None,
        }
        Ok(())
    }

    pub(super) fn into_items(self) -> Vec<Json> {
        self.items
    }
}

fn next_link(links: &Json) -> Option<&str> {
    let next = links.as_array()?.iter().find(|link| link["rel"] == "next");
    text(next?, "href")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Pages;

    #[test]
    fn a_list_without_end_is_refused_at_either_limit() {
        for (page_size, expected) in [(100, 10_000), (60 << 20, 5)] {
            let mut pages = Pages::new("ports", "http://127.0.0.1/".parse().unwrap());
            let mut count = 0;
            while let Ok(Some(_)) = pages.next_url() {
                count += 1;
                let links = json!([{ "rel": "next", "href": format!("?marker={count}") }]);
                let page = json!({ "ports": [{ "id": count }], "ports_links": links });
                pages.add(page, page_size).unwrap();
            }
            assert_eq!(count, expected);
            let refusal = pages.next_url().unwrap_err().to_string();
            assert!(refusal.contains("limit of 10000 pages or 256 MiB"));
        }
    }
}
