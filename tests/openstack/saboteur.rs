//! A proxy that breaks one request at the level of the connection, which wiremock cannot.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Damage {
    ResetBefore,
    ResetAfter,
    ErrorBefore,
    ErrorAfter,
    StallBefore,
    StallAfter,
    CutBody,
}

pub(crate) struct Saboteur {
    pub(crate) url: String,
    seen: Arc<AtomicUsize>,
}

const ERROR: &[u8] = b"HTTP/1.1 500 Oops\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

impl Saboteur {
    /// Passes requests on to `server`, and damages those that `choose` picks by their number
    /// (from 0) and text.
    pub(crate) fn start(
        server: &str,
        choose: impl Fn(usize, &str) -> Option<Damage> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = server.trim_start_matches("http://").to_owned();
        let seen = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&seen);
        let serve = Arc::new(move |mut client: TcpStream| {
            let request = read_request(&client)?;
            let damage = choose(counter.fetch_add(1, Ordering::SeqCst), &request);
            relay(&mut client, &request, &server, damage)
        });
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(client));
            }
        });
        Self { url, seen }
    }

    pub(crate) fn requests(&self) -> usize {
        self.seen.load(Ordering::SeqCst)
    }
}

/// One request, changed to ask that the connection be closed after it.
fn read_request(client: &TcpStream) -> io::Result<String> {
    let mut reader = BufReader::new(client);
    let (mut request, mut length) = (String::new(), 0);
    for line in reader.by_ref().lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        if let Some(number) = line.to_lowercase().strip_prefix("content-length: ") {
            length = number.parse().unwrap();
        }
        request += &format!("{line}\r\n");
    }
    request += "Connection: close\r\n\r\n";
    reader.take(length).read_to_string(&mut request)?;
    Ok(request)
}

fn relay(
    client: &mut TcpStream,
    request: &str,
    server: &str,
    damage: Option<Damage>,
) -> io::Result<()> {
    use Damage::*;
    let mut reply = Vec::new();
    if !matches!(damage, Some(ResetBefore | ErrorBefore | StallBefore)) {
        let mut server = TcpStream::connect(server)?;
        server.write_all(request.as_bytes())?;
        server.read_to_end(&mut reply)?;
        // Unless told, the client may send its next request into this connection as it closes.
        let status_end = reply.iter().position(|byte| *byte == b'\n').unwrap() + 1;
        reply.splice(status_end..status_end, *b"Connection: close\r\n");
    }
    match damage {
        None => client.write_all(&reply),
        Some(ResetBefore | ResetAfter) => Ok(()),
        Some(ErrorBefore | ErrorAfter) => client.write_all(ERROR),
        Some(StallBefore | StallAfter) => client.read_to_end(&mut reply).map(drop),
        Some(CutBody) => client.write_all(&reply[..reply.len() - 3]),
    }
}
