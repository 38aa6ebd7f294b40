//! Puts one question to every pair of hosts of its two ends, and comes to a verdict.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use gatewright_api::{Failure, Result};
use serde::Serialize;

use super::addresses::{Addresses, FAMILIES};
use super::answer::Answer;
use super::cloud::Cloud;
use super::connection::{self, End, Stop, Way};
use super::ends::Party;
use super::evidence::Evidence;
use super::filter::{Bounds, UNKNOWN_ADDRESS};
use super::host::Host;
use super::topology::Nat;
use super::traffic::{self, Traffic};
use crate::model::{Direction, Family};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Allowed,
    Denied,
    Partly,
    Unknown,
}

pub(super) struct Question {
    pub(super) from: Party,
    pub(super) to: Party,
    /// What is asked about, in each family that is.
    pub(super) traffic: Vec<(Family, Traffic)>,
}

/// Some addresses of a host.
#[derive(Clone, Copy)]
pub(super) struct Part<'a, 'b> {
    pub(super) host: &'a Host,
    pub(super) addresses: &'b Addresses,
}

/// What has been seen so far.
#[derive(Clone, Copy, Default)]
struct Tally {
    passes: bool,
    fails: bool,
    doubts: bool,
}

struct Evaluation<'a> {
    cloud: &'a Cloud,
    question: &'a Question,
    evidence: Evidence<'a>,
    /// Of the pairs with addresses.
    tally: Tally,
    /// Of the others, by family.
    unplaced: HashMap<Family, Tally>,
    is_about_one_port: bool,
    /// Asked "who?": what the receiver in hand admits from the whole internet.
    public: Traffic,
}

impl Question {
    pub(super) fn answer<'a>(&'a self, cloud: &'a Cloud) -> Answer {
        let hosts = self.from.hosts.iter().chain(&self.to.hosts);
        let ports: BTreeSet<_> = hosts.flat_map(|it| &it.ports).map(|it| it.0).collect();
        let mut evaluation = Evaluation {
            cloud,
            question: self,
            evidence: Evidence::new(cloud, self),
            tally: Tally::default(),
            unplaced: HashMap::new(),
            is_about_one_port: ports.len() == 1,
            public: Traffic::new(),
        };
        for (family, asked) in &self.traffic {
            let receivers = self.to.hosts.iter().filter(|it| it.family == *family);
            let mut receivers: Vec<_> = receivers.collect();
            // One floating IP may forward each of its ports to another host.
            if receivers.iter().any(|it| serves(it, asked)) {
                receivers.retain(|it| serves(it, asked));
            }
            for to in receivers {
                evaluation.public.clear();
                if self.from.is_anyone && !to.is_outside() {
                    evaluation.public = to.filter.open_to_world(Direction::Ingress, *family);
                }
                for from in self.from.hosts.iter().filter(|it| it.family == *family) {
                    evaluation.judge_hosts(from, to, asked);
                }
            }
        }
        evaluation.finish()
    }

    /// Refuses a question that no security group has a say in.
    pub(super) fn check(&self) -> Result<()> {
        let mut hosts = self.from.hosts.iter().chain(&self.to.hosts);
        if hosts.all(Host::is_outside) && !self.is_open_ended() {
            let (from, to) = (&self.from.name, &self.to.name);
            return Err(
                Failure::new(format!("neither {from} nor {to} is in the cloud"))
                    .remedy("name a group, a port, or an address in one of its subnets"),
            );
        }
        Ok(())
    }

    /// As in `shop/web -> pay/db, tcp 5432`.
    pub(super) fn heading(&self) -> String {
        let ends = format!("{} -> {}", self.from.name, self.to.name);
        match self.traffic.first() {
            Some((_, asked)) if *asked != traffic::all() => {
                format!("{ends}, {}", traffic::describe(asked))
            }
            _ => ends,
        }
    }

    pub(super) fn is_open_ended(&self) -> bool {
        self.from.is_anyone || self.to.is_anyone
    }

    /// Whether some port of one end has no family in common with some port of the other.
    fn has_family_gap(&self) -> bool {
        let (senders, receivers) = (self.families(&self.from), self.families(&self.to));
        let mut pairs = senders
            .iter()
            .flat_map(|a| receivers.iter().map(move |b| (a, b)));
        pairs.any(|(sender, receiver)| sender.is_disjoint(receiver))
    }

    /// The distinct sets of families that the ports of an end have, of those asked about.
    fn families(&self, party: &Party) -> BTreeSet<BTreeSet<Family>> {
        let mut by_port: HashMap<_, BTreeSet<_>> = HashMap::new();
        for host in &party.hosts {
            let is_asked = self.traffic.iter().any(|(it, _)| *it == host.family);
            let ports = host.ports.iter().map(|(port, _)| Some(*port));
            for port in ports.chain(host.ports.is_empty().then_some(None)) {
                let families = by_port.entry(port).or_default();
                families.extend(is_asked.then_some(host.family));
            }
        }
        by_port.into_values().collect()
    }
}

fn serves(host: &Host, asked: &Traffic) -> bool {
    let Some(attachment) = host.attachment().filter(|it| it.is_floating_only) else {
        return true;
    };
    attachment.entries().any(|entry| match entry.nat {
        Nat::Forwarded { outer, .. } => asked.contains(outer),
        _ => true,
    })
}

impl<'a> Evaluation<'a> {
    fn judge_hosts(&mut self, from: &'a Host, to: &'a Host, asked: &Traffic) {
        let ways = connection::ways(self.cloud, from, to);
        let (senders, receivers) = if ways.is_empty() {
            (vec![from.addresses.clone()], vec![to.addresses.clone()])
        } else {
            let senders = connection::parts(self.cloud, from, to, Direction::Ingress);
            (
                senders,
                connection::parts(self.cloud, to, from, Direction::Egress),
            )
        };
        let part = |host, addresses| Part { host, addresses };
        for sender in &senders {
            for receiver in &receivers {
                let (from, to) = (part(from, sender), part(to, receiver));
                let is_same = connection::is_same_port((from.host, sender), (to.host, receiver));
                if self.is_about_one_port || !is_same {
                    self.judge_parts(from, to, &ways, asked);
                }
            }
        }
    }

    fn judge_parts(&mut self, from: Part<'a, '_>, to: Part<'a, '_>, ways: &[Way], asked: &Traffic) {
        let ends = [from, to].map(|it| End::new(it.host, it.addresses));
        // Asked "who?", every empty group might get an admitted address. That is no answer.
        let is_guess = |part: Part, party: &Party| party.is_anyone && part.host.is_unplaced();
        let is_guess = is_guess(from, &self.question.from) || is_guess(to, &self.question.to);
        let (mut bounds, mut stops) = (Bounds::default(), Vec::new());
        for way in ways {
            match connection::judge(ends[0], ends[1], way, asked) {
                Ok(mut passage) => {
                    if is_guess && passage.doubts.contains(UNKNOWN_ADDRESS) {
                        passage.bounds.possible = passage.bounds.sure.clone();
                        passage.doubts.clear();
                    }
                    // A later way is of interest only for what the earlier ones do not carry.
                    if !passage.bounds.possible.is_subset(&bounds.sure) {
                        bounds.add(&passage.bounds);
                        if !self.is_like_the_internet(from.host, way, &passage.bounds) {
                            self.evidence.add_flow(from, to, way, passage);
                        }
                    }
                }
                Err(stop) => stops.push(stop),
            }
        }
        if bounds.possible.is_empty() && !self.question.is_open_ended() {
            let stop = stops.first().copied().unwrap_or(Stop::Path);
            self.evidence.add_stop(from, to, stop);
        }
        let tally = if from.host.is_unplaced() || to.host.is_unplaced() {
            self.unplaced.entry(from.host.family).or_default()
        } else {
            &mut self.tally
        };
        tally.add(Tally {
            passes: !bounds.sure.is_empty(),
            fails: bounds.possible != *asked,
            doubts: bounds.possible != bounds.sure,
        });
    }

    /// Every port with a way out reaches what the internet does. The internet's flow says so.
    fn is_like_the_internet(&self, from: &Host, way: &Way, bounds: &Bounds) -> bool {
        let is_forwarded = matches!(way.destination, Nat::Forwarded { .. });
        way.is_external
            && !from.is_outside()
            && !is_forwarded
            && bounds.possible.is_subset(&self.public)
    }

    fn finish(mut self) -> Answer {
        // A port that does not exist yet is taken to get the families that the rules are for.
        let is_used = |it: &Tally| it.passes || it.doubts;
        let has_used = self.unplaced.values().any(is_used);
        for family in FAMILIES {
            match self.unplaced.get(&family) {
                Some(tally) if is_used(tally) || !has_used => self.tally.add(*tally),
                _ => self.evidence.forget_unplaced_stops(family),
            }
        }
        let mut notes = Vec::new();
        if self.question.has_family_gap() {
            self.tally.fails = true;
            if !self.question.is_open_ended() {
                notes.push("not every pair has addresses of one family".to_owned());
            }
        }
        let parties = [&self.question.from, &self.question.to];
        let unseen = parties.iter().filter_map(|it| it.doubt.clone());
        let unseen: Vec<_> = unseen.chain(self.cloud.gaps.clone()).collect();
        self.tally.fails &= self.cloud.gaps.is_empty();
        self.tally.doubts |= !unseen.is_empty();
        notes.extend(parties.iter().flat_map(|it| it.notes.clone()));
        self.evidence
            .into_answer(self.tally.verdict(), notes, unseen)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Partly => "partly",
            Self::Unknown => "unknown",
        })
    }
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.passes |= other.passes;
        self.fails |= other.fails;
        self.doubts |= other.doubts;
    }

    fn verdict(self) -> Verdict {
        if self.passes && self.fails {
            Verdict::Partly
        } else if self.doubts {
            Verdict::Unknown
        } else if self.passes {
            Verdict::Allowed
        } else {
            Verdict::Denied
        }
    }
}
