//! An HTTP proxy in front of one agent. It records the requests, and lets a test break any one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) token: String,
    pub(crate) body: String,
}

/// Whether a fault strikes before the server has the request, or after it has acted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    Request,
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Drop,
    Error500,
    CutBody,
    /// Keeps the connection open and silent until the client gives up.
    Stall,
}

pub(crate) struct Proxy {
    pub(crate) address: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Call {
    pub(crate) fn is(&self, method: &str, path: &str) -> bool {
        self.method == method && self.path.strip_prefix("/v1/") == Some(path)
    }

    /// The whole reply, headers included. HTTP/1.0 keeps it free of chunks.
    pub(crate) fn send(&self, address: &str) -> std::io::Result<String> {
        let Self {
            method,
            path,
            token,
            body,
        } = self;
        let length = body.len();
        let headers = format!("X-Consul-Token: {token}\r\nContent-Length: {length}");
        let mut server = TcpStream::connect(address)?;
        server
            .write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        let mut reply = String::new();
        server.read_to_string(&mut reply).map(|_| reply)
    }

    fn read(client: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(client);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let length = header("Content-Length: ").map_or(0, |length| length.parse().unwrap());
        let mut body = String::new();
        reader.take(length).read_to_string(&mut body).ok()?;
        let mut words = head.first()?.split(' ').map(str::to_owned);
        Some(Self {
            method: words.next()?,
            path: words.next()?,
            token: header("X-Consul-Token: ").unwrap_or_default().to_owned(),
            body,
        })
    }
}

impl Proxy {
    pub(crate) fn recording(server: &str) -> Self {
        Self::start(server, |_, _, _| None)
    }

    /// `hook` gets each request's number at both moments, and may take its time.
    pub(crate) fn start(
        server: &str,
        hook: impl Fn(usize, &Call, Moment) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            calls: Arc::default(),
        };
        let shared = Arc::new((server.to_owned(), Arc::clone(&proxy.calls), hook));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || serve(client, &shared.0, &shared.1, &shared.2));
            }
        });
        proxy
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub(crate) fn count(&self, method: &str, path: &str) -> usize {
        let calls = self.calls();
        calls.iter().filter(|call| call.is(method, path)).count()
    }
}

fn serve(
    mut client: TcpStream,
    server: &str,
    calls: &Mutex<Vec<Call>>,
    hook: &impl Fn(usize, &Call, Moment) -> Option<Fault>,
) -> Option<()> {
    let call = Call::read(&client)?;
    let number = {
        let mut calls = calls.lock().unwrap();
        calls.push(call.clone());
        calls.len() - 1
    };
    let mut reply = String::new();
    let mut fault = hook(number, &call, Moment::Request);
    if fault.is_none() {
        reply = call.send(server).ok()?;
        fault = hook(number, &call, Moment::Reply);
    }
    let reply = match fault {
        None => &reply,
        Some(Fault::Drop) => "",
        Some(Fault::Error500) => "HTTP/1.0 500 Oops\r\n\r\ninjected fault",
        Some(Fault::CutBody) => "HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{\"ID\":",
        Some(Fault::Stall) => return client.read(&mut [0]).ok().map(drop),
    };
    client.write_all(reply.as_bytes()).ok()
}
