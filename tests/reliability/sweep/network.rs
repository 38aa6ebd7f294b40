//! A proxy in front of each server of a play, and the one request at which a trial breaks them.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::support::http::Message;
use crate::support::proxy::{Fault, Moment, Proxy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scenario {
    /// The ports are closed for less time than gatewright keeps trying.
    Refused,
    /// The ports are closed for longer than that.
    Outage,
    ResetBefore,
    // In the rest, the server has already acted.
    ResetAfter,
    Error500,
    /// Silence, until the client gives up.
    Stall,
    CutBody,
}

impl Scenario {
    pub(super) const ALL: [Self; 7] = [
        Self::Refused,
        Self::Outage,
        Self::ResetBefore,
        Self::ResetAfter,
        Self::Error500,
        Self::Stall,
        Self::CutBody,
    ];

    fn fault_at(self, now: Moment) -> Option<Fault> {
        let (fault, moment) = match self {
            Self::Refused | Self::Outage => return None,
            Self::ResetBefore => (Fault::Reset, Moment::Request),
            Self::ResetAfter => (Fault::Reset, Moment::Reply),
            Self::Error500 => (Fault::Error500, Moment::Reply),
            Self::Stall => (Fault::Stall, Moment::Reply),
            Self::CutBody => (Fault::CutBody, Moment::Reply),
        };
        (now == moment).then_some(fault)
    }

    fn closes_ports_for(self) -> Option<Duration> {
        match self {
            Self::Refused => Some(Duration::from_millis(700)),
            Self::Outage => Some(Duration::from_secs(5)),
            _ => None,
        }
    }
}

/// Identifies a request across runs, in which IDs and the hosts' order differ.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RequestKey {
    server: usize,
    /// The method and the path, without its query and with `ID` for each ID.
    pub(super) call: String,
    /// How many such requests came before it.
    repeat: usize,
}

pub(super) struct Network {
    pub(super) addresses: Vec<SocketAddr>,
    proxies: Vec<Proxy>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steps: Vec<RequestKey>,
    /// Cleared when its request arrives. An outage begins just after its request.
    planned: Option<(RequestKey, Scenario)>,
    /// The server and request number at which the plan applies, once that request has arrived.
    active: Option<(usize, usize, Scenario)>,
}

impl Network {
    pub(super) fn start(servers: &[String]) -> Arc<Self> {
        Arc::new_cyclic(|network: &Weak<Self>| {
            let proxy = |(server, address): (usize, &String)| {
                let network = network.clone();
                Proxy::start(address, move |number, request, moment| {
                    network.upgrade()?.fault(server, number, request, moment)
                })
            };
            let proxies = Vec::from_iter(servers.iter().enumerate().map(proxy));
            Self {
                addresses: proxies.iter().map(|proxy| proxy.port.address).collect(),
                proxies,
                state: Mutex::default(),
            }
        })
    }

    /// Aims `scenario` at the last of `steps`, which are those of an undisturbed run up to there.
    pub(super) fn plan(self: &Arc<Self>, scenario: Scenario, steps: &[RequestKey]) {
        let trigger = match (scenario.closes_ports_for(), steps) {
            (None, [.., step]) | (Some(_), [.., step, _]) => step,
            (length, _) => return self.close_ports(length.unwrap()),
        };
        self.state.lock().planned = Some((trigger.clone(), scenario));
    }

    pub(super) fn steps(&self) -> Vec<RequestKey> {
        self.state.lock().steps.clone()
    }

    /// Ends the scenario, waits until the servers are idle, and tells whether it was reached.
    pub(super) fn restore(&self) -> bool {
        let was_reached = self.state.lock().planned.take().is_none();
        self.proxies.iter().for_each(Proxy::wait_until_idle);
        self.open_ports();
        was_reached
    }

    fn fault(
        self: &Arc<Self>,
        server: usize,
        number: usize,
        request: &Message,
        moment: Moment,
    ) -> Option<Fault> {
        let mut state = self.state.lock();
        if moment == Moment::Request
            && let Some(scenario) = state.record(server, request)
        {
            state.active = Some((server, number, scenario));
        }
        let (.., scenario) = state.active.filter(|it| (it.0, it.1) == (server, number))?;
        if moment == Moment::Reply
            && let Some(length) = scenario.closes_ports_for()
        {
            self.close_ports(length);
        }
        scenario.fault_at(moment)
    }

    fn close_ports(self: &Arc<Self>, length: Duration) {
        self.proxies.iter().for_each(|proxy| proxy.port.close());
        let network = Arc::clone(self);
        std::thread::spawn(move || {
            std::thread::sleep(length);
            network.open_ports();
        });
    }

    fn open_ports(&self) {
        self.proxies.iter().for_each(|proxy| proxy.port.open());
    }
}

impl State {
    /// Lists the request, and returns the scenario that is planned for it.
    fn record(&mut self, server: usize, request: &Message) -> Option<Scenario> {
        let path = request.path().split('?').next().unwrap().split('/');
        let path = path.map(|part| uuid::Uuid::try_parse(part).map_or(part, |_| "ID"));
        let call = format!("{} {}", request.method(), Vec::from_iter(path).join("/"));
        let is_alike = |step: &&RequestKey| step.server == server && step.call == call;
        let step = RequestKey {
            repeat: self.steps.iter().filter(is_alike).count(),
            server,
            call,
        };
        let due = self.planned.take_if(|(trigger, _)| *trigger == step);
        self.steps.push(step);
        due.map(|(_, scenario)| scenario)
    }
}
