//! The answer to a question, as JSON and as text.

use std::collections::BTreeSet;

use gatewright_api::table::aligned;
use serde::Serialize;

use super::question::Verdict;
use super::traffic;

const MOST_NAMES: usize = 3;
const MOST_FLOWS: usize = 40;

#[derive(Serialize)]
pub(super) struct Answer {
    pub(super) verdict: Verdict,
    pub(super) flows: Vec<Flow>,
    pub(super) blocked: Vec<Blocked>,
    pub(super) unknown: BTreeSet<String>,
    pub(super) notes: BTreeSet<String>,
}

/// Every one of `from` reaches every one of `to` in this way.
#[derive(Serialize)]
pub(super) struct Flow {
    pub(super) from: Vec<Endpoint>,
    pub(super) to: Vec<Endpoint>,
    pub(super) path: String,
    pub(super) traffic: String,
    /// What is sure to pass.
    pub(super) ranges: Vec<traffic::Range>,
    /// What may pass as well, and why that is not known.
    pub(super) unknown_ranges: Vec<traffic::Range>,
    pub(super) unknown: BTreeSet<String>,
    pub(super) egress: Vec<RuleUsed>,
    pub(super) ingress: Vec<RuleUsed>,
}

#[derive(Serialize)]
pub(super) struct Blocked {
    pub(super) from: Vec<Endpoint>,
    pub(super) to: Vec<Endpoint>,
    pub(super) reason: String,
}

#[derive(Serialize)]
pub(super) struct Endpoint {
    pub(super) name: String,
    pub(super) port_id: Option<String>,
    pub(super) addresses: Vec<String>,
    pub(super) is_outside: bool,
    /// The address that the other end sees, where there is NAT.
    pub(super) seen_as: Option<String>,
}

#[derive(Serialize)]
pub(super) struct RuleUsed {
    pub(super) id: String,
    pub(super) group: String,
    pub(super) rule: String,
    /// Whether it admits a port by its address, and names none of the port's groups.
    pub(super) by_address: bool,
}

/// As in `a, b, c and 4 more`.
pub(super) fn shortened(names: &[String], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((first, rest)) if rest.len() > 1 => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

pub(super) fn names(endpoints: &[Endpoint]) -> String {
    let text = |it: &Endpoint| {
        let addresses = shortened(&it.addresses, MOST_NAMES);
        match &it.seen_as {
            _ if it.is_outside || addresses.is_empty() => it.name.clone(),
            Some(seen) => format!("{} ({addresses} as {seen})", it.name),
            None => format!("{} ({addresses})", it.name),
        }
    };
    shortened(&Vec::from_iter(endpoints.iter().map(text)), MOST_NAMES)
}

impl Answer {
    /// `heading` is the question, as in `shop/web -> pay/db, tcp 5432`.
    pub(super) fn text(&self, heading: &str) -> String {
        let mut lines = vec![format!("{}: {heading}", self.verdict)];
        for flow in self.flows.iter().take(MOST_FLOWS) {
            let (from, to) = (names(&flow.from), names(&flow.to));
            lines.push(format!("  {from} -> {to}, {}: {}", flow.path, flow.traffic));
            let rules =
                aligned(rule_rows("out", &flow.egress).chain(rule_rows("in", &flow.ingress)));
            lines.extend(rules.iter().map(|line| format!("    {line}")));
        }
        for Blocked { from, to, reason } in self.blocked.iter().take(MOST_FLOWS) {
            lines.push(format!("  {} -> {}: dropped", names(from), names(to)));
            lines.push(format!("    {reason}"));
        }
        let counts = [self.flows.len(), self.blocked.len()];
        let left_out: usize = counts.map(|it| it.saturating_sub(MOST_FLOWS)).iter().sum();
        if left_out > 0 {
            lines.push(format!("  and {left_out} more, which --json lists"));
        }
        lines.extend(self.unknown.iter().map(|it| format!("  unknown: {it}")));
        lines.extend(self.notes.iter().map(|it| format!("  note: {it}")));
        lines.join("\n")
    }
}

fn rule_rows(side: &str, rules: &[RuleUsed]) -> impl Iterator<Item = [String; 4]> {
    rules.iter().map(move |it| {
        let how = if it.by_address { "(by address)" } else { "" };
        [side, &it.group, &it.rule, how].map(str::to_owned)
    })
}
