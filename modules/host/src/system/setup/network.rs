//! Interfaces, addresses, default routes and the resolver.

use std::collections::BTreeMap;

use ipnet::{IpNet, Ipv4Net};
use serde_json::{Value as Json, json};

use super::readings::Readings;

const PROMISCUOUS: u32 = 0x100;

/// One line of `ip -o addr`.
struct Address<'a> {
    device: &'a str,
    /// The device, or an alias such as `eth0:1`.
    label: &'a str,
    net: IpNet,
    line: &'a str,
}

fn after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let mut words = line.split_whitespace();
    words.find(|word| *word == keyword)?;
    words.next()
}

impl<'a> Address<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = line.split('\\').next()?;
        let mut words = line.split_whitespace().skip(1);
        let device = words.next()?;
        let written = words.nth(1)?;
        let net = match written.parse() {
            Ok(net) => net,
            Err(_) => written.parse::<std::net::IpAddr>().ok()?.into(),
        };
        let label = words.last().filter(|last| last.starts_with(device));
        Some(Self {
            device,
            label: label.unwrap_or(device),
            net,
            line,
        })
    }

    fn is_v4(&self) -> bool {
        matches!(self.net, IpNet::V4(_))
    }

    fn fact(&self) -> Json {
        let (address, prefix) = (self.net.addr(), self.net.prefix_len().to_string());
        match self.net {
            IpNet::V4(net) => self.v4_fact(net),
            IpNet::V6(_) => {
                json!({ "address": address, "prefix": prefix, "scope": after(self.line, "scope") })
            }
        }
    }

    fn v4_fact(&self, net: Ipv4Net) -> Json {
        json!({
            "address": net.addr(),
            "broadcast": after(self.line, "brd").unwrap_or_default(),
            "netmask": net.netmask(),
            "network": net.network(),
            "prefix": net.prefix_len().to_string(),
        })
    }
}

pub(super) fn facts(readings: &Readings) -> Json {
    let Some(listed) = readings.reply.get("addresses") else {
        return Json::Null;
    };
    let mut addresses: Vec<_> = listed.lines().filter_map(Address::parse).collect();
    let paths = readings.reply.text("interfaces").lines();
    let devices: Vec<_> = paths.filter_map(|path| path.rsplit('/').next()).collect();
    addresses.sort_by_key(|address| devices.iter().position(|device| *device == address.device));
    let mut interfaces: BTreeMap<_, _> = readings
        .between("/sys/class/net/", "/mtu")
        .map(|device| (device, link(device, readings)))
        .collect();
    for address in &addresses {
        attach(address, &mut interfaces);
    }
    let outward = |v4: bool| -> Vec<_> {
        let family = addresses.iter().filter(|address| address.is_v4() == v4);
        let plain = family.map(|address| address.net.addr());
        plain.filter(|address| !address.is_loopback()).collect()
    };
    let route = |section, v4| {
        default_route(readings.reply.text(section), v4, &addresses, &interfaces)
            .unwrap_or_else(|| json!({}))
    };
    let mut facts = json!({
        "interfaces": interfaces.keys().collect::<Vec<_>>(),
        "all_ipv4_addresses": outward(true),
        "all_ipv6_addresses": outward(false),
        "default_ipv4": route("routes4", true),
        "default_ipv6": route("routes6", false),
    });
    for (name, interface) in interfaces {
        facts[name.replace(':', "_")] = interface;
    }
    facts
}

fn link(device: &str, readings: &Readings) -> Json {
    let path = |name: &str| format!("/sys/class/net/{device}/{name}");
    let value = |name: &str| readings.file(&path(name));
    let number = |name: &str| value(name).and_then(|text| text.parse::<i64>().ok());
    let kind = match (readings.setting(&path("uevent"), "DEVTYPE"), number("type")) {
        (Some("bridge"), _) => "bridge",
        (Some("bond"), _) => "bonding",
        (_, Some(1)) => "ether",
        (_, Some(32)) => "infiniband",
        (_, Some(512)) => "ppp",
        (_, Some(772)) => "loopback",
        (_, Some(65534)) => "tunnel",
        _ => "unknown",
    };
    let flags = value("flags").and_then(|flags| flags.strip_prefix("0x"));
    let flags = flags.and_then(|flags| u32::from_str_radix(flags, 16).ok());
    let mut link = json!({
        "device": device,
        "active": value("operstate") != Some("down"),
        "mtu": number("mtu"),
        "type": kind,
        "promisc": flags.is_some_and(|flags| flags & PROMISCUOUS != 0),
    });
    if let Some(address) = value("address").filter(|it| *it != "00:00:00:00:00:00") {
        link["macaddress"] = address.into();
    }
    if let Some(speed) = number("speed") {
        link["speed"] = speed.into();
    }
    link
}

fn attach<'a>(address: &Address<'a>, interfaces: &mut BTreeMap<&'a str, Json>) {
    let interface = interfaces
        .entry(address.label)
        .or_insert_with(|| json!({ "device": address.label }));
    if !address.is_v4() {
        push(&mut interface["ipv6"], address.fact());
    } else if interface.get("ipv4").is_none() {
        interface["ipv4"] = address.fact();
    } else {
        push(&mut interface["ipv4_secondaries"], address.fact());
    }
}

fn push(list: &mut Json, item: Json) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

/// The route to the internet, with the address that the kernel would send from.
fn default_route(
    routes: &str,
    v4: bool,
    addresses: &[Address<'_>],
    interfaces: &BTreeMap<&str, Json>,
) -> Option<Json> {
    let route = routes
        .lines()
        .find(|line| !line.starts_with("unreachable") && after(line, "dev").is_some())?;
    let device = after(route, "dev")?;
    let gateway = after(route, "via").and_then(|via| via.parse::<std::net::IpAddr>().ok());
    let source = after(route, "src").and_then(|source| source.parse().ok());
    let family = || addresses.iter().filter(|address| address.is_v4() == v4);
    let global =
        || family().filter(|it| it.device == device && after(it.line, "scope") == Some("global"));
    let address = family()
        .find(|it| Some(it.net.addr()) == source)
        .or_else(|| global().find(|it| gateway.is_some_and(|to| it.net.contains(&to))))
        .or_else(|| global().next())?;
    let mut fact = address.fact();
    fact["interface"] = device.into();
    if let Some(gateway) = gateway {
        fact["gateway"] = json!(gateway);
    }
    if v4 {
        fact["alias"] = address.label.into();
    }
    for name in ["macaddress", "mtu", "type"] {
        let value = interfaces.get(device).and_then(|link| link.get(name));
        fact[name] = value.cloned().unwrap_or_else(|| "".into());
    }
    Some(fact)
}

pub(super) fn dns(readings: &Readings) -> Json {
    let mut dns = json!({});
    for line in readings.lines("/etc/resolv.conf") {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("nameserver") => words.for_each(|it| push(&mut dns["nameservers"], it.into())),
            Some("domain") => dns["domain"] = words.next().into(),
            Some(list @ ("search" | "sortlist")) => dns[list] = words.collect(),
            Some("options") => {
                for option in words {
                    match option.split_once(':') {
                        Some((name, value)) => dns["options"][name] = value.into(),
                        None => dns["options"][option] = true.into(),
                    }
                }
            }
            _ => {}
        }
    }
    json!({ "dns": dns })
}
