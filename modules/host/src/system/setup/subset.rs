//! Which groups of facts a `gather_subset` asks for.

use std::collections::BTreeSet;

use gatewright_api::{Failure, Result};
use gatewright_data::Error;

const MINIMAL: &str = "apparmor caps cmdline date_time distribution dns env fips local lsb \
    pkg_mgr platform python selinux service_mgr ssh_pub_keys user";
const FURTHER: &str = "chroot hardware loadavg network systemd virtual";
/// Ansible's groups that we do not gather. Leaving one out is fine; asking for it is refused.
const LACKING: &str = "facter fibre_channel_wwn iscsi nvme ohai";

/// Facts whose names stand for their group.
const MEMBERS: [(&str, &str); 9] = [
    ("caps", "system_capabilities system_capabilities_enforced"),
    ("chroot", "is_chroot"),
    (
        "distribution",
        "distribution_major_version distribution_release distribution_version os_family",
    ),
    (
        "hardware",
        "devices mounts processor processor_cores processor_count",
    ),
    (
        "network",
        "all_ipv4_addresses all_ipv6_addresses default_ipv4 default_ipv6 interfaces",
    ),
    (
        "platform",
        "architecture kernel kernel_version machine machine_id python_version system",
    ),
    (
        "ssh_pub_keys",
        "ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_ecdsa_public \
         ssh_host_key_ed25519_public ssh_host_key_rsa_public",
    ),
    (
        "user",
        "effective_group_ids effective_user_id real_user_id user_dir user_gecos user_gid \
         user_id user_shell user_uid",
    ),
    (
        "virtual",
        "virtualization_role virtualization_tech_guest virtualization_tech_host \
         virtualization_type",
    ),
];

const NEEDS: [(&str, &str); 4] = [
    ("hardware", "platform"),
    ("network", "platform distribution"),
    ("pkg_mgr", "distribution"),
    ("service_mgr", "platform distribution"),
];

fn words(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.split(' ')
}

fn every_group() -> impl Iterator<Item = &'static str> {
    words(MINIMAL).chain(words(FURTHER))
}

fn group_of(name: &str) -> Option<&'static str> {
    let owner = MEMBERS
        .iter()
        .find(|(_, members)| words(members).any(|member| member == name));
    let group = every_group().find(|group| *group == name);
    group.or(owner.map(|(group, _)| *group))
}

pub(super) fn select(subset: &[String]) -> Result<Vec<&'static str>> {
    let mut broad: BTreeSet<_> = words(MINIMAL).collect();
    let (mut named, mut excluded) = (BTreeSet::new(), BTreeSet::new());
    for entry in subset {
        match entry.trim() {
            "min" | "" => {}
            "all" => broad.extend(words(FURTHER)),
            "!min" => excluded.extend(words(MINIMAL)),
            "!all" => excluded.extend(words(FURTHER)),
            name => match name.strip_prefix('!') {
                Some(name) => excluded.extend(group_of(name)),
                None => named.extend([group_of(name).ok_or_else(|| unknown(name))?]),
            },
        }
    }
    named.extend(broad.difference(&excluded));
    for (group, needs) in NEEDS {
        if named.contains(group) {
            named.extend(words(needs));
        }
    }
    Ok(named.into_iter().collect())
}

fn unknown(name: &str) -> Failure {
    let groups: Vec<_> = every_group().collect();
    let cause = if words(LACKING).any(|lacking| lacking == name) {
        "is not supported"
    } else {
        "is unknown"
    };
    let error = Error::new(format!("the subset `{name}` {cause}"))
        .remedy(format!("choose from all, min, {}", groups.join(", ")))
        .suggest(name, groups);
    Failure::from(error).parameter("gather_subset")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(subset: &str) -> Vec<&'static str> {
        select(&subset.split(',').map(str::to_owned).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_named_group_outlasts_exclusions_and_brings_what_it_needs() {
        assert_eq!(
            chosen("!all,!min,default_ipv4"),
            ["distribution", "network", "platform"]
        );
    }

    #[test]
    fn an_exclusion_alone_leaves_the_minimum() {
        assert_eq!(chosen("!hardware"), chosen("min"));
        assert!(chosen("all,!hardware").contains(&"network"));
    }
}
