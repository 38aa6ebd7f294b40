use std::collections::BTreeSet;

use gatewright_api::store::{Field, Kind, Object, same};
use gatewright_api::{About, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::project::PROJECT;
use super::{Declared, address};
use crate::lookup::Lookup;
use crate::modules::OPENSTACK;

#[rustfmt::skip]
pub(crate) static ADDRESS_GROUP: Kind = Kind {
    name: "address_group",
    service: "network",
    path: "address-groups",
    key: &["project_id", "name"],
    fields: &[
        Field::new("name"),
        Field::new("project_id").parameter("project").refers_to(&PROJECT).fixed(),
        Field::new("description"),
        Field::new("addresses").compared_by(same::set),
    ],
    defaults: || json!({ "description": "", "addresses": [] }),
    ..Kind::NAMED
};

/// Makes, changes or deletes a named list of addresses, which rules can admit with
/// `remote_address_group`. New addresses are added before old ones are removed.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct AddressGroup {
    /// The group's name, or the ID of one that exists.
    name: String,
    /// The name or ID of its project. Left out, it is the token's.
    project: Option<String>,
    /// A note on the group.
    description: Option<String>,
    /// All of its addresses and ranges. Left out, they are not touched.
    #[schemars(extend("x-refuses-blank" = true))]
    addresses: Option<Vec<String>>,
}

impl AddressGroup {
    /// As Neutron stores them.
    fn ranges(&self) -> Result<BTreeSet<String>> {
        let stored = |text: &String| Ok(address::range("addresses", text)?.to_string());
        self.addresses.iter().flatten().map(stored).collect()
    }
}

impl Declared for AddressGroup {
    const KIND: &Kind = &ADDRESS_GROUP;
    const ABOUT: About = About {
        name: "address_group",
        collection: "gatewright.cloud",
        summary: "Make, change or delete a named list of addresses",
        examples: "- gatewright.cloud.address_group: {name: offices, addresses: [192.0.2.0/24]}",
        command_examples: "gatewright openstack address-group --name offices --addresses 192.0.2.7",
        returns: &[("address_group", "The group, unless it is absent.")],
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        self.ranges().map(drop)
    }

    async fn complete(&self, wanted: &mut Object, _: Option<&Object>, _: &Lookup) -> Result<()> {
        if self.addresses.is_some() {
            wanted.set("addresses", Vec::from_iter(self.ranges()?));
        }
        Ok(())
    }
}
