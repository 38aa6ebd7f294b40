//! The addresses of a cloud's services, as a token lists them.

use openstack::EndpointFilters;
use serde_json::Value as Json;

use crate::config::Endpoint;
use crate::model::text;

#[derive(Debug)]
pub(super) struct Catalog(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    service_type: String,
    service_name: Option<String>,
    interface: String,
    /// The region's ID and its name, either of which may be null.
    regions: Vec<String>,
    url: String,
}

impl Catalog {
    pub(super) fn read(services: &Json) -> Self {
        let mut entries = Vec::new();
        for service in services.as_array().into_iter().flatten() {
            let endpoints = service["endpoints"].as_array().into_iter().flatten();
            entries.extend(endpoints.filter_map(|endpoint| Entry::read(service, endpoint)));
        }
        Self(entries)
    }

    /// The address with the most preferred type, and then the most preferred interface.
    pub(super) fn find(&self, wanted: &Endpoint, filters: &EndpointFilters) -> Option<&str> {
        let entries = self.of_service(wanted, filters.region.as_deref());
        let first_with = |interface| entries.iter().find(|entry| interface == entry.interface);
        let entry = filters.interfaces.iter().copied().find_map(first_with)?;
        Some(&entry.url)
    }

    /// One address of the service in its region, whichever interface is asked for.
    pub(super) fn server(&self, wanted: &Endpoint) -> Option<String> {
        let first_region = || self.of_service(wanted, None).first()?.regions.first();
        let region = wanted.region.as_ref().or_else(first_region);
        let entries = self.of_service(wanted, region.map(String::as_str));
        entries.iter().map(|entry| &entry.url).min().cloned()
    }

    fn of_service(&self, wanted: &Endpoint, region: Option<&str>) -> Vec<&Entry> {
        let of_type = |service_type: &String| {
            let entries = self.0.iter().filter(|entry| {
                entry.service_type == *service_type
                    && entry.is_named(wanted.name.as_ref())
                    && region.is_none_or(|region| entry.regions.iter().any(|own| own == region))
            });
            Vec::from_iter(entries)
        };
        let mut by_preference = wanted.types.iter().map(of_type);
        let found = by_preference.find(|entries| !entries.is_empty());
        found.unwrap_or_default()
    }
}

impl Entry {
    fn read(service: &Json, endpoint: &Json) -> Option<Self> {
        let regions = [text(endpoint, "region_id"), text(endpoint, "region")];
        Some(Self {
            service_type: text(service, "type")?.to_owned(),
            service_name: text(service, "name").map(str::to_owned),
            interface: text(endpoint, "interface")?.to_owned(),
            regions: regions.into_iter().flatten().map(str::to_owned).collect(),
            url: text(endpoint, "url")?.to_owned(),
        })
    }

    /// Older catalogs have no names, and so cannot be told apart by one.
    fn is_named(&self, name: Option<&String>) -> bool {
        let both = name.zip(self.service_name.as_ref());
        both.is_none_or(|(name, own)| name == own)
    }
}
