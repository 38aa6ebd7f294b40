//! An HTTP proxy in front of one server. It records the requests, and lets a test break any one.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use tokio::net::TcpSocket;

use super::http::Message;

/// Whether a fault strikes before the server has the request, or after it has acted.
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
}

/// Each fault that takes no waiting, at each moment that it can strike.
pub const QUICK_FAULTS: [(Fault, Moment); 5] = [
    (Fault::Reset, Moment::Request),
    (Fault::Reset, Moment::Reply),
    (Fault::Error500, Moment::Request),
    (Fault::Error500, Moment::Reply),
    (Fault::CutBody, Moment::Reply),
];

pub struct Proxy {
    pub address: String,
    calls: Arc<Mutex<Vec<Message>>>,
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
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            calls: Arc::default(),
        };
        let (server, calls) = (server.to_owned(), Arc::clone(&proxy.calls));
        let serve = Arc::new(move |client: TcpStream| {
            let request = Message::read(&client)?;
            let number = {
                let mut calls = calls.lock().unwrap();
                calls.push(request.clone());
                calls.len() - 1
            };
            relay(client, &request, &server, |now| hook(number, &request, now))
        });
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(client));
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn calls(&self) -> Vec<Message> {
        self.calls.lock().unwrap().clone()
    }

    /// `call` is a method and a path.
    pub fn count(&self, call: &str) -> usize {
        self.calls().iter().filter(|seen| seen.is(call)).count()
    }
}

/// Passes one request on and its reply back, unless `fault_at` has a fault for either moment.
pub fn relay(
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
        Some(Fault::Reset) => return TcpSocket::from_std_stream(client).set_zero_linger(),
        Some(Fault::Stall) => return client.read(&mut [0]).map(drop),
        Some(Fault::CutBody) => bytes.truncate(bytes.len() - reply.text().len() / 2 - 1),
        Some(Fault::Error500) | None => {}
    }
    client.write_all(&bytes)
}
