//! Groups and ports that are needless, or that weaken the rules.

use gatewright_api::audit::{Check, Severity};
use ipnet::IpNet;

use super::Auditor;
use crate::access::groups::Group;
use crate::access::objects::Port;
use crate::model::text;
use crate::tenant::rbac_policy::{EVERYONE, share_target};

pub(super) const UNUSED_GROUP: Check = Check {
    name: "unused-group",
    summary: "A group that no port has, other than a project's default",
};

pub(super) const DUPLICATE_NAME: Check = Check {
    name: "duplicate-name",
    summary: "Two groups of one project with the same name",
};

pub(super) const ORPHAN: Check = Check {
    name: "orphan",
    summary: "A group whose project no longer exists",
};

pub(super) const SHARED_WITH_ALL: Check = Check {
    name: "shared-with-all",
    summary: "A group that every project may put its ports in",
};

pub(super) const NO_PORT_SECURITY: Check = Check {
    name: "no-port-security",
    summary: "A port that nothing filters",
};

pub(super) const WIDE_ADDRESS_PAIR: Check = Check {
    name: "wide-address-pair",
    summary: "A port that may send from a wide network, or from all of its own subnet",
};

impl Auditor<'_> {
    pub(super) fn group(&mut self, group: &Group, knows_projects: bool) {
        let label = &group.label;
        if self.hosts_of(&label.id).is_empty() && label.name != "default" && !group.has_hidden_ports
        {
            let message = "no port uses it".to_owned();
            self.report(
                &UNUSED_GROUP,
                Severity::Low,
                group,
                message,
                "delete it, or use it",
            );
        }
        if self.cloud.has_namesake(&label.id) {
            let message = format!(
                "the group {} has the same name as another of its project",
                label.id
            );
            self.report(
                &DUPLICATE_NAME,
                Severity::Low,
                group,
                message,
                "rename or delete one",
            );
        }
        if knows_projects && !self.cloud.names.projects.contains_key(&label.project) {
            let message = "its project no longer exists".to_owned();
            self.report(&ORPHAN, Severity::Low, group, message, "delete the group");
        }
    }

    pub(super) fn shares(&mut self) {
        let cloud = self.cloud;
        for policy in &cloud.objects.rbac_policies {
            let is_for_all = share_target(policy) == Some(EVERYONE);
            let group = text(policy, "object_id").and_then(|id| cloud.groups.get(id));
            if let Some(group) = group.filter(|_| is_for_all) {
                let message = "every project may join it, and so pass the rules that name it";
                let remedy = "share it only with the projects that need it";
                self.report(
                    &SHARED_WITH_ALL,
                    Severity::Medium,
                    group,
                    message.into(),
                    remedy,
                );
            }
        }
    }

    pub(super) fn ports(&mut self) {
        let cloud = self.cloud;
        let ports = cloud.objects.ports.iter().enumerate();
        for (index, port) in ports.filter(|(_, port)| !port.is_neutrons()) {
            let mut found = Vec::new();
            if port.port_security_enabled == Some(false) {
                let message = "port security is off: all traffic passes, from any source address";
                let remedy = "turn it on, with address pairs for what the port forwards";
                found.push((
                    NO_PORT_SECURITY,
                    Severity::Medium,
                    message.to_owned(),
                    remedy,
                ));
            }
            for pair in port.allowed_address_pairs.iter().map(|it| it.ip_address.0) {
                let Some(severity) = self.pair_severity(port, pair) else {
                    continue;
                };
                let mut message = format!("it may send from any address in {pair}");
                if !port.security_groups.is_empty() {
                    message += "; on iptables and OVS, rules that name its groups admit them all";
                }
                let remedy = "list only the addresses that the port takes over";
                found.push((WIDE_ADDRESS_PAIR, severity, message, remedy));
            }
            for (check, severity, message, remedy) in found {
                let finding = check.finding(severity, cloud.full_port_name(index), message, remedy);
                self.findings.push(finding.with_id(&port.id));
            }
        }
    }

    fn pair_severity(&self, port: &Port, pair: IpNet) -> Option<Severity> {
        let subnets = &self.cloud.topology.subnets;
        let mut own = port
            .fixed_ips
            .iter()
            .filter_map(|it| subnets.get(&it.subnet_id)?.cidr);
        let widest_usual = if pair.addr().is_ipv4() { 16 } else { 48 };
        match pair.prefix_len() {
            0..8 => Some(Severity::High),
            length if length < widest_usual => Some(Severity::Medium),
            _ => own
                .any(|subnet| pair.contains(&subnet))
                .then_some(Severity::Medium),
        }
    }
}
