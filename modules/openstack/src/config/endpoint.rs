//! The services of a cloud, and what its settings say about where each one is.

use gatewright_api::Result;
use gatewright_data::Value;
use openstack::{InterfaceType, ValidInterfaces};
use reqwest::Url;

use super::layer::{Layer, items};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Service {
    Identity,
    Network,
    Compute,
    BlockStorage,
}

impl Service {
    /// The name that messages use.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Identity => "Keystone",
            Self::Network => "Neutron",
            Self::Compute => "Nova",
            Self::BlockStorage => "Cinder",
        }
    }

    /// Its official type in a catalog.
    pub(crate) fn service_type(self) -> &'static str {
        self.types()[0]
    }

    /// The version of its API that we speak.
    pub(crate) fn version(self) -> &'static str {
        match self {
            Self::Identity | Self::BlockStorage => "v3",
            Self::Network => "v2.0",
            Self::Compute => "v2.1",
        }
    }

    /// The official type, then its older names in order of preference.
    fn types(self) -> &'static [&'static str] {
        match self {
            Self::Identity => &["identity"],
            Self::Network => &["network"],
            Self::Compute => &["compute"],
            Self::BlockStorage => &[
                "block-storage",
                "volumev3",
                "volumev2",
                "volume",
                "block-store",
            ],
        }
    }
}

/// How to choose one service's address.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// An address that is used in place of the catalog's.
    pub(crate) address: Option<Url>,
    /// In order of preference, as are the interfaces.
    pub(crate) types: Vec<String>,
    pub(crate) interfaces: ValidInterfaces,
    pub(crate) name: Option<String>,
    pub(crate) region: Option<String>,
}

impl Endpoint {
    pub(super) fn new(service: Service, cloud: &Layer, auth_url: &Url) -> Result<Self> {
        // The key, such as `network_interface`, under which the cloud sets it for this service.
        let own_key = |settings: &[&str]| {
            let keys = service.types().iter().flat_map(|service_type| {
                let prefix = service_type.replace('-', "_");
                settings.iter().map(move |name| format!("{prefix}_{name}"))
            });
            keys.into_iter().find(|key| cloud.has(key))
        };
        let own_text = |setting| cloud.text(&own_key(&[setting])?);
        let interface_key = own_key(&["interface", "endpoint_type"]);
        let region = own_text("region_name");
        let names_an_entry = interface_key.is_some() || region.is_some();
        let address = match own_key(&["endpoint_override", "endpoint"]) {
            Some(key) => cloud.url(&key)?,
            // The login has shown that this address works, and some tokens have no catalog.
            None if service == Service::Identity && !names_an_entry => Some(auth_url.clone()),
            None => None,
        };
        let interfaces = cloud.parsed(
            interface_key.as_deref().unwrap_or("interface"),
            "public, internal or admin, or a list of them",
            interfaces,
        )?;
        let usual_types = || service.types().iter().map(ToString::to_string).collect();
        Ok(Self {
            address,
            types: own_text("service_type").map_or_else(usual_types, |given| vec![given]),
            interfaces: interfaces.unwrap_or_default(),
            name: own_text("service_name"),
            region: region.or(cloud.text("region_name")),
        })
    }
}

fn interfaces(value: &Value) -> Option<ValidInterfaces> {
    let parse = |item: &Value| {
        let name = item.as_str()?.to_ascii_lowercase();
        name.trim().trim_end_matches("url").parse().ok()
    };
    let listed: Vec<InterfaceType> = items(value).iter().map(parse).collect::<Option<_>>()?;
    (!listed.is_empty()).then(|| listed.into())
}
