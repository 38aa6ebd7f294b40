//! Just enough HTTP to pass a message on, or to cut it short: one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value as Json;

/// A request or a reply.
pub(super) struct Message {
    first_line: String,
    headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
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

    pub(super) fn read(stream: &TcpStream) -> io::Result<Self> {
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

    /// A request's method and path are words 0 and 1. A reply's status is word 1.
    pub(super) fn word(&self, index: usize) -> &str {
        self.first_line.split(' ').nth(index).unwrap()
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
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

    pub(super) fn send(&self, address: &str) -> Self {
        let mut server = TcpStream::connect(address).unwrap();
        server.write_all(&self.to_bytes()).unwrap();
        Self::read(&server).unwrap()
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body of a reply that must be a success. An empty one is null.
    #[track_caller]
    pub(super) fn json(&self) -> Json {
        assert!(self.word(1).starts_with('2'), "{}", self.text());
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Asks a server directly. `call` is a method and a path.
pub(super) fn ask(address: &str, call: &str, token: (&str, &str), body: &str) -> Message {
    let kind = ("Content-Type", "application/json");
    let headers = [("Host", address), kind, token];
    Message::new(&format!("{call} HTTP/1.0"), &headers, body).send(address)
}

/// The `HOST:PORT` of a plain URL.
pub(super) fn address_of(url: &str) -> String {
    url.trim().split('/').nth(2).unwrap().to_owned()
}

#[track_caller]
pub(super) fn items(list: &Json) -> &[Json] {
    list.as_array().unwrap()
}

#[track_caller]
pub(super) fn text(value: &Json) -> &str {
    value.as_str().unwrap()
}
