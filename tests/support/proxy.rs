//! An HTTP proxy in front of one server. It records the requests, and lets a test break any one.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustix::process::{Pid, Signal, kill_process};
use tokio::net::TcpSocket;

use super::http::Message;
use super::port::Port;

/// Whether a fault happens before the server has the request, or after it has acted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Request,
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Reset,
    Error500,
    /// Half of the answer. Only at [`Moment::Reply`].
    CutBody,
    /// Keeps the connection open and silent until the client gives up.
    Stall,
    /// Kills the command that [`Proxy::run`] started.
    Kill,
}

/// Each fault that takes no waiting, at each moment that it can happen.
pub const QUICK_FAULTS: [(Fault, Moment); 5] = [
    (Fault::Reset, Moment::Request),
    (Fault::Reset, Moment::Reply),
    (Fault::Error500, Moment::Request),
    (Fault::Error500, Moment::Reply),
    (Fault::CutBody, Moment::Reply),
];

/// A fault at one request of a command.
#[derive(Clone, Copy, Debug)]
pub struct Injection {
    /// Counted from 0, the command's first request.
    pub request: usize,
    pub moment: Moment,
    pub fault: Fault,
}

/// How a command went under [`Proxy::run`].
pub struct InjectedRun {
    pub succeeded: bool,
    pub requests: usize,
    /// The request that got the fault, if the command sent that many.
    pub broken: Option<Message>,
}

pub struct Proxy {
    pub address: String,
    pub port: Port,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    calls: Mutex<Vec<Message>>,
    running: Mutex<Option<Running>>,
    /// Read-locked while a request is passed on.
    in_flight: RwLock<()>,
}

struct Running {
    process: Pid,
    first_request: usize,
    injection: Option<Injection>,
    broken: Option<Message>,
}

impl Shared {
    fn inject(&self, number: usize, request: &Message, moment: Moment) -> Option<Fault> {
        let mut running = self.running.lock();
        let running = running.as_mut()?;
        let first = running.first_request;
        let is_due = |it: &mut Injection| (first + it.request, it.moment) == (number, moment);
        let fault = running.injection.take_if(is_due)?.fault;
        running.broken = Some(request.clone());
        if fault == Fault::Kill {
            kill_process(running.process, Signal::KILL).unwrap();
        }
        Some(fault)
    }
}

impl Proxy {
    pub fn recording(server: &str) -> Self {
        Self::start(server, |_, _, _| None)
    }

    /// Breaks the request with this number, counted from 0.
    pub fn breaking(server: &str, number: usize, (fault, moment): (Fault, Moment)) -> Self {
        Self::start(server, move |seen, _, now| {
            ((seen, now) == (number, moment)).then_some(fault)
        })
    }

    /// `hook` gets each request with its number at both moments, and may take its time.
    pub fn start(
        server: &str,
        hook: impl Fn(usize, &Message, Moment) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::<Shared>::default();
        let (server, state) = (server.to_owned(), Arc::clone(&shared));
        let port = Port::serving(move |client| {
            let request = Message::read(&client)?;
            let _passing_on = state.in_flight.read();
            let number = {
                let mut calls = state.calls.lock();
                calls.push(request.clone());
                calls.len() - 1
            };
            relay(client, &request, &server, |now| {
                hook(number, &request, now).or_else(|| state.inject(number, &request, now))
            })
        });
        Self {
            address: port.address.to_string(),
            port,
            shared,
        }
    }

    /// Runs a command that talks to this proxy, with at most one fault.
    pub fn run(&self, mut command: Command, injection: Option<Injection>) -> InjectedRun {
        let first_request = self.calls().len();
        let mut child = {
            // Locked first, so that the command's first request already sees the injection.
            let mut running = self.shared.running.lock();
            let child = command.stdout(Stdio::null()).spawn().unwrap();
            *running = Some(Running {
                process: Pid::from_child(&child),
                first_request,
                injection,
                broken: None,
            });
            child
        };
        let succeeded = child.wait().unwrap().success();
        let running = self.shared.running.lock().take().unwrap();
        InjectedRun {
            succeeded,
            requests: self.calls().len() - first_request,
            broken: running.broken,
        }
    }

    /// Waits until the server has answered every request that was passed on.
    pub fn wait_until_idle(&self) {
        drop(self.shared.in_flight.write());
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn calls(&self) -> Vec<Message> {
        self.shared.calls.lock().clone()
    }

    /// `call` is a method and a path.
    pub fn count(&self, call: &str) -> usize {
        self.calls().iter().filter(|seen| seen.is(call)).count()
    }
}

/// Passes one request on and its reply back, unless `fault_at` has a fault for either moment.
fn relay(
    mut client: TcpStream,
    request: &Message,
    server: &str,
    fault_at: impl Fn(Moment) -> Option<Fault>,
) -> io::Result<()> {
    let mut reply = Message::new("HTTP/1.0 500 Oops", &[], "injected fault");
    let mut fault = fault_at(Moment::Request);
    if fault.is_none() {
        let answer = request.send(server)?;
        fault = fault_at(Moment::Reply);
        if fault != Some(Fault::Error500) {
            reply = answer;
        }
    }
    let mut bytes = reply.to_bytes();
    match fault {
        Some(Fault::Reset | Fault::Kill) => {
            return TcpSocket::from_std_stream(client).set_zero_linger();
        }
        Some(Fault::Stall) => return client.read(&mut [0]).map(drop),
        Some(Fault::CutBody) => bytes.truncate(bytes.len() - reply.text().len() / 2 - 1),
        Some(Fault::Error500) | None => {}
    }
    client.write_all(&bytes)
}
