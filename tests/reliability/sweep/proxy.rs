//! A proxy with a port for each server. It lists the requests, and breaks the one it is told to.

use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use crate::support::http::Message;
use crate::support::proxy::{self, Moment, relay};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    /// The ports are closed for less time than gatewright keeps trying.
    Refused,
    /// The ports are closed for longer than that.
    Outage,
    ResetBefore,
    // The server has acted by the time that the rest strike.
    ResetAfter,
    Error500,
    /// Silence, until the client gives up.
    Stall,
    CutBody,
}

impl Fault {
    pub(super) const ALL: [Self; 7] = [
        Self::Refused,
        Self::Outage,
        Self::ResetBefore,
        Self::ResetAfter,
        Self::Error500,
        Self::Stall,
        Self::CutBody,
    ];

    /// What it does to a request at this moment.
    fn strike(self, now: Moment) -> Option<proxy::Fault> {
        let (fault, moment) = match self {
            Self::Refused | Self::Outage => return None,
            Self::ResetBefore => (proxy::Fault::Reset, Moment::Request),
            Self::ResetAfter => (proxy::Fault::Reset, Moment::Reply),
            Self::Error500 => (proxy::Fault::Error500, Moment::Reply),
            Self::Stall => (proxy::Fault::Stall, Moment::Reply),
            Self::CutBody => (proxy::Fault::CutBody, Moment::Reply),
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

/// A request as it can be told again in another run, where IDs and the hosts' order differ.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    server: usize,
    /// The method and the path, without its query and with `ID` for each ID.
    pub(super) call: String,
    /// How many such requests came before it.
    repeat: usize,
}

struct Shared {
    steps: Mutex<Vec<Step>>,
    /// Taken when it strikes. A fault that closes the ports strikes just after its step.
    plan: Mutex<Option<(Step, Fault)>>,
    is_open: watch::Sender<bool>,
    /// Read-locked while a request is passed on.
    in_flight: RwLock<()>,
}

pub(super) struct Proxy {
    pub(super) addresses: Vec<SocketAddr>,
    shared: Arc<Shared>,
    runtime: Runtime,
}

impl Proxy {
    pub(super) fn start(servers: Vec<String>) -> Self {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().unwrap();
        let shared = Arc::new(Shared {
            steps: Mutex::default(),
            plan: Mutex::default(),
            is_open: watch::Sender::new(true),
            in_flight: RwLock::default(),
        });
        let mut addresses = Vec::new();
        for server in servers.into_iter().enumerate() {
            // It never listens. It keeps the port ours while the listener is closed.
            let placeholder = TcpSocket::new_v4().unwrap();
            placeholder.set_reuseaddr(true).unwrap();
            placeholder.bind(([127, 0, 0, 1], 0).into()).unwrap();
            addresses.push(placeholder.local_addr().unwrap());
            runtime.spawn(listen(placeholder, server, Arc::clone(&shared)));
        }
        let proxy = Self {
            addresses,
            shared,
            runtime,
        };
        proxy.heal();
        proxy
    }

    /// Has `fault` strike the last of `steps`, which are those of an undisturbed run up to there.
    pub(super) fn plan(&self, fault: Fault, steps: &[Step]) {
        let trigger = match (fault.closes_ports_for(), steps) {
            (None, [.., step]) | (Some(_), [.., step, _]) => step,
            (length, _) => {
                let _inside = self.runtime.enter();
                return self.shared.close_ports(length.unwrap());
            }
        };
        *self.shared.plan.lock().unwrap() = Some((trigger.clone(), fault));
    }

    pub(super) fn steps(&self) -> Vec<Step> {
        self.shared.steps.lock().unwrap().clone()
    }

    /// Ends the fault, waits until the servers are idle, and tells whether the fault struck.
    pub(super) fn heal(&self) -> bool {
        let has_struck = self.shared.plan.lock().unwrap().take().is_none();
        self.shared.is_open.send_replace(true);
        for address in &self.addresses {
            while TcpStream::connect(address).is_err() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        drop(self.shared.in_flight.write());
        has_struck
    }
}

impl Shared {
    /// Lists the request, and gives its fault if it has one.
    fn admit(&self, server: usize, request: &Message) -> Option<Fault> {
        let path = request.path().split('?').next().unwrap().split('/');
        let path = path.map(|part| uuid::Uuid::try_parse(part).map_or(part, |_| "ID"));
        let call = format!("{} {}", request.method(), Vec::from_iter(path).join("/"));
        let mut steps = self.steps.lock().unwrap();
        let is_alike = |step: &&Step| step.server == server && step.call == call;
        let step = Step {
            repeat: steps.iter().filter(is_alike).count(),
            server,
            call,
        };
        let due = self.plan.lock().unwrap().take_if(|plan| plan.0 == step);
        steps.push(step);
        due.map(|(_, fault)| fault)
    }

    fn close_ports(&self, length: Duration) {
        let is_open = self.is_open.clone();
        is_open.send_replace(false);
        tokio::spawn(async move {
            tokio::time::sleep(length).await;
            is_open.send_replace(true);
        });
        // Time for the listeners to notice.
        std::thread::sleep(Duration::from_millis(50));
    }
}

async fn listen(placeholder: TcpSocket, server: (usize, String), shared: Arc<Shared>) {
    let address = placeholder.local_addr().unwrap();
    let mut is_open = shared.is_open.subscribe();
    loop {
        is_open.wait_for(|is_open| *is_open).await.unwrap();
        let listener = TcpListener::bind(address).await.unwrap();
        while let Ok((client, _)) = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = is_open.wait_for(|is_open| !is_open) => Err(std::io::ErrorKind::Other.into()),
        } {
            let client = client.into_std().unwrap();
            client.set_nonblocking(false).unwrap();
            let (server, shared) = (server.clone(), Arc::clone(&shared));
            tokio::task::spawn_blocking(move || serve(client, &server, &shared));
        }
    }
}

fn serve(client: TcpStream, server: &(usize, String), shared: &Shared) -> std::io::Result<()> {
    let request = Message::read(&client)?;
    let fault = shared.admit(server.0, &request);
    let _working = shared.in_flight.read();
    relay(client, &request, &server.1, |now| {
        if let Some(length) = fault?.closes_ports_for().filter(|_| now == Moment::Reply) {
            shared.close_ports(length);
        }
        fault?.strike(now)
    })
}
