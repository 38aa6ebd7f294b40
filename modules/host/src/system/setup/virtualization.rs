//! Whether the host is a container or a virtual machine, and of which kind.

use serde_json::{Value as Json, json};

use super::hardware::dmi;
use super::readings::Readings;

/// The start of a product's or a vendor's name, and what that makes the host.
const MAKES: [(&str, &str); 17] = [
    ("OpenStack", "openstack"),
    ("VMware", "VMware"),
    ("VirtualBox", "virtualbox"),
    ("innotek", "virtualbox"),
    ("Virtual Machine", "VirtualPC"),
    ("Parallels", "parallels"),
    ("HVM domU", "xen"),
    ("Xen", "xen"),
    ("oVirt", "oVirt"),
    ("KVM", "kvm"),
    ("QEMU", "kvm"),
    ("Bochs", "kvm"),
    ("Amazon EC2", "kvm"),
    ("Google", "kvm"),
    ("DigitalOcean", "kvm"),
    ("Hetzner", "kvm"),
    ("Nutanix", "kvm"),
];

fn container(readings: &Readings) -> Option<&str> {
    let groups = readings.file("/proc/1/cgroup").unwrap_or_default();
    if readings.present("/.dockerenv") || groups.contains("/docker") {
        Some("docker")
    } else if readings.present("/run/.containerenv") {
        Some("podman")
    } else if groups.contains("/lxc") {
        Some("lxc")
    } else {
        readings.file("/run/systemd/container")
    }
}

fn machine(readings: &Readings) -> Option<&str> {
    let by_make = ["product_name", "sys_vendor", "bios_vendor"]
        .into_iter()
        .map(|name| dmi(readings, name))
        .find_map(|make| MAKES.iter().find(|(start, _)| make.starts_with(start)));
    let is_xen_guest = readings.present("/proc/xen")
        && readings.file("/proc/xen/capabilities") != Some("control_d");
    let model = readings.setting("/proc/cpuinfo", "model name");
    let is_emulated = model.is_some_and(|it| it.contains("QEMU") || it.contains("KVM"));
    by_make
        .map(|(_, kind)| *kind)
        .or(is_xen_guest.then_some("xen"))
        .or(is_emulated.then_some("kvm"))
}

pub(super) fn facts(readings: &Readings) -> Json {
    let container = container(readings);
    let guest: Vec<_> = [
        container,
        container.and(Some("container")),
        machine(readings),
    ]
    .into_iter()
    .flatten()
    .collect();
    let hosts = Vec::from_iter(readings.present("/dev/kvm").then_some("kvm"));
    let (kind, role) = match (guest.first(), hosts.first()) {
        (Some(kind), _) => (*kind, "guest"),
        (None, Some(kind)) => (*kind, "host"),
        (None, None) => ("NA", "NA"),
    };
    json!({
        "virtualization_type": kind,
        "virtualization_role": role,
        "virtualization_tech_guest": guest,
        "virtualization_tech_host": hosts,
    })
}
