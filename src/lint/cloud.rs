//! Hazards of the cloud modules: a rule open to the world, and a token that is kept nowhere.

use gatewright_data::{Error, Map, Origin, Value};
use ipnet::IpNet;

use super::Linter;
use super::finding::{Kind, Odds, Reach};
use super::visit::{Call, Visit};
use crate::playbook::Control;

/// A bootstrap whose token is lost at the end of the run, unless a later task stores it.
pub(super) struct LooseToken {
    registered_as: Option<String>,
    origin: Option<Origin>,
    reach: Reach,
}

impl Linter<'_> {
    /// `variables` are those that the task's arguments read.
    pub(super) fn check_cloud(&mut self, visit: &Visit<'_>, call: &Call, variables: &[String]) {
        let module = call.action.entry().map_or("", |entry| entry.about.name);
        if visit.reach.odds == Odds::Never {
            return;
        }
        // To log in with a token is not to keep it.
        if !module.starts_with("consul_") {
            self.loose_tokens
                .retain(|token| !token.is_read_by(visit, call, variables));
        }
        let arguments = &call.arguments;
        let is_removal = arguments.get("state").and_then(Value::as_str) == Some("absent");
        match module {
            _ if is_removal || !call.is_complete => {}
            "security_group_rule" => self.check_rule(arguments, visit.task.origin.as_ref(), visit),
            "security_group" => {
                for rule in arguments.values().filter_map(Value::as_list).flatten() {
                    let origin = rule.origin().or(visit.task.origin.as_ref());
                    rule.as_map()
                        .into_iter()
                        .for_each(|rule| self.check_rule(rule, origin, visit));
                }
            }
            "consul_acl_bootstrap" if !has_any(arguments, &["token_file", "bootstrap_secret"]) => {
                self.loose_tokens.push(LooseToken {
                    registered_as: visit.task.register.as_ref().map(Value::to_string),
                    origin: visit.task.origin.clone(),
                    reach: visit.reach.clone(),
                });
            }
            _ => {}
        }
    }

    fn check_rule(&mut self, rule: &Map, origin: Option<&Origin>, visit: &Visit<'_>) {
        if is_wide_open(rule) {
            let error = Error::new("the rule lets the whole world in on every port")
                .remedy("give it a protocol and ports, or a narrower remote");
            self.findings
                .add(Kind::OpenRule, error.at(origin), &visit.reach);
        }
    }

    pub(super) fn report_loose_tokens(&mut self) {
        for token in std::mem::take(&mut self.loose_tokens) {
            let error = Error::new(
                "the bootstrap's token is kept nowhere, and Consul gives it out only once",
            )
            .remedy("set `token_file` or `bootstrap_secret`, or register the result and store it");
            self.findings
                .add(Kind::LostToken, error.at(&token.origin), &token.reach);
        }
    }
}

impl LooseToken {
    fn is_read_by(&self, visit: &Visit<'_>, call: &Call, variables: &[String]) -> bool {
        let Some(name) = &self.registered_as else {
            return false;
        };
        // As in `hostvars[leader].NAME` and `debug: var=NAME`, which read no variable of that name.
        let written = Value::from(visit.task.arguments.written()).to_string();
        let is_indirect =
            call.action.control() == Some(Control::Debug) || written.contains("hostvars");
        let mut words = written.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        variables.contains(name) || is_indirect && words.any(|word| word == name)
    }
}

fn has_any(arguments: &Map, names: &[&str]) -> bool {
    names
        .iter()
        .filter_map(|name| arguments.get(name))
        .any(Value::is_truthy)
}

/// Whether a rule is known to admit any address to any port. One with no remote admits any.
fn is_wide_open(rule: &Map) -> bool {
    let given = |name| rule.get(name).filter(|value| !value.is_null());
    let word = |name| given(name).map(|value| value.to_string().trim().to_ascii_lowercase());
    let port = |name, all: fn(i128) -> bool| {
        given(name).is_none_or(|port| {
            port.to_integer()
                .is_some_and(|port| port == -1 || all(port))
        })
    };
    let is_world = |prefix: String| {
        prefix
            .parse::<IpNet>()
            .is_ok_and(|net| net.prefix_len() == 0)
    };
    let protocols = ["any", "ip", "0", "tcp", "6", "udp", "17", "sctp", "132"];
    given("direction").is_none_or(|it| it.as_str() == Some("ingress"))
        && given("remote_group")
            .or(given("remote_address_group"))
            .is_none()
        && word("remote_ip_prefix").is_none_or(is_world)
        && word("protocol").is_none_or(|name| protocols.contains(&name.as_str()))
        && port("port_range_min", |first| first <= 1)
        && port("port_range_max", |last| last == 65535)
}
