//! Just enough HTTP to pass a message on, or to cut it short: one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value as Json;

/// A request or a reply.
#[derive(Clone)]
pub struct Message {
    first_line: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Message {
    pub(super) fn new(first_line: &str, headers: &[(&str, &str)], body: &str) -> Self {
        let headers = headers.iter();
        Self {
            first_line: first_line.into(),
            headers: Vec::from_iter(headers.map(|&(name, value)| (name.into(), value.into()))),
            body: body.into(),
        }
    }

    pub fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let mut head = lines.take_while(|line| !line.is_empty());
        let first_line = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut message = Self::new(&first_line, &[], "");
        for line in head {
            let (name, value) = line.split_once(':').unwrap();
            message.headers.push((name.into(), value.trim().into()));
        }
        let length = match message.header("Content-Length") {
            Some(length) => length.parse().unwrap(),
            None if first_line.starts_with("HTTP/") => u64::MAX,
            None => 0,
        };
        reader.take(length).read_to_end(&mut message.body)?;
        Ok(message)
    }

    pub fn method(&self) -> &str {
        self.word(0)
    }

    pub fn path(&self) -> &str {
        self.word(1)
    }

    pub fn status(&self) -> u16 {
        self.word(1).parse().unwrap()
    }

    /// A request's method and path, as in `PUT /v1/acl/token`.
    pub fn call(&self) -> String {
        format!("{} {}", self.method(), self.path())
    }

    pub fn is(&self, call: &str) -> bool {
        self.call() == call
    }

    fn word(&self, index: usize) -> &str {
        self.first_line.split(' ').nth(index).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let (_, value) = headers.find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// In HTTP/1.0, which keeps the answer free of chunks.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut head = self.first_line.replace("HTTP/1.1", "HTTP/1.0");
        for (name, value) in &self.headers {
            if !["content-length", "connection"].contains(&name.to_lowercase().as_str()) {
                head += &format!("\r\n{name}: {value}");
            }
        }
        head += &format!("\r\nContent-Length: {}\r\n\r\n", self.body.len());
        [head.as_bytes(), &self.body].concat()
    }

    pub(super) fn send(&self, address: &str) -> io::Result<Self> {
        let mut server = TcpStream::connect(address)?;
        server.write_all(&self.to_bytes())?;
        Self::read(&server)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body of a reply that must be a success. An empty one is null.
    #[track_caller]
    pub fn json(&self) -> Json {
        assert!((200..300).contains(&self.status()), "{}", self.text());
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Asks a server directly. `call` is a method and a path.
pub fn ask(address: &str, call: &str, token: (&str, &str), body: &str) -> Message {
    let kind = ("Content-Type", "application/json");
    let headers = [("Host", address), kind, token];
    let request = Message::new(&format!("{call} HTTP/1.0"), &headers, body);
    request.send(address).unwrap()
}

/// The `HOST:PORT` of a plain URL.
pub fn address_of(url: &str) -> String {
    url.trim().split('/').nth(2).unwrap().to_owned()
}
