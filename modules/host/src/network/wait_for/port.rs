//! A TCP port, as the task's host sees it.

use std::net::IpAddr;
use std::time::Duration;

use gatewright_api::{Context, Failure, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::step::{read, step};

const LONGEST_GREETING: u64 = 65536;

/// The states of a connection, numbered as in /proc/net/tcp.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum TcpState {
    Established = 1,
    SynSent,
    SynRecv,
    FinWait1,
    FinWait2,
    TimeWait,
}

pub(super) struct Port<'a> {
    pub(super) address: &'a str,
    pub(super) number: u16,
}

impl Port<'_> {
    /// `None` if it is closed; else what it says within `listen` seconds.
    pub(super) async fn probe(
        &self,
        connect_limit: u64,
        listen: u64,
        context: &Context,
    ) -> Result<Option<String>> {
        if !context.host.is_local() {
            // A forwarded connection does not tell an open port from one that never answers.
            let numbers = [self.number.into(), connect_limit, listen].map(|it| it.to_string());
            let script = step!("probe.sh").arg(self.address).args(numbers);
            let reply = read(script, "trying the port", context).await?;
            let said = reply.get("open");
            return Ok(said.map(|said| said.strip_prefix('\n').unwrap_or(said).to_owned()));
        }
        let connecting = TcpStream::connect((self.address, self.number));
        let Ok(Ok(stream)) = timeout(Duration::from_secs(connect_limit), connecting).await else {
            return Ok(None);
        };
        let mut said = Vec::new();
        if listen > 0 {
            let mut stream = stream.take(LONGEST_GREETING);
            // However the reading ends, what has come so far counts.
            let _ = timeout(Duration::from_secs(listen), stream.read_to_end(&mut said)).await;
        }
        Ok(Some(String::from_utf8_lossy(&said).into_owned()))
    }

    /// Whether no peer, apart from the excluded ones, has a connection in one of these states.
    pub(super) async fn is_drained(
        &self,
        states: &[TcpState],
        excluded: &[String],
        context: &Context,
    ) -> Result<bool> {
        let everyone = excluded.iter().map(String::as_str).chain([self.address]);
        let names = everyone.filter(|name| name.parse::<IpAddr>().is_err());
        let script = step!("connections.sh").args(names);
        let reply = read(script, "listing the connections", context).await?;
        let resolve = |name: &str| {
            let listed = reply.get(&format!("name {name}")).unwrap_or(name).lines();
            let first_words = listed.filter_map(|line| line.split_whitespace().next());
            let found: Vec<IpAddr> = first_words.filter_map(|it| it.parse().ok()).collect();
            if found.is_empty() {
                Err(Failure::new(format!("the host cannot resolve {name}")))
            } else {
                Ok(found)
            }
        };
        let own = resolve(self.address)?;
        let excluded: Vec<_> = excluded
            .iter()
            .map(|it| resolve(it))
            .collect::<Result<_>>()?;
        let excluded = excluded.concat();
        let is_active = |line: &str| {
            let mut words = line.split_whitespace().skip(1);
            let ((local, port), (peer, _)) = (endpoint(words.next()?)?, endpoint(words.next()?)?);
            let state = u8::from_str_radix(words.next()?, 16).ok()?;
            Some(
                port == self.number
                    && own.iter().any(|own| *own == local || own.is_unspecified())
                    && !excluded.contains(&peer)
                    && states.iter().any(|wanted| *wanted as u8 == state),
            )
        };
        let mut connections = reply.text("connections").lines();
        Ok(!connections.any(|line| is_active(line) == Some(true)))
    }
}

/// `0100007F:1F90`: the address is in words of four bytes, each the little end first.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let address = match <[u8; 4]>::try_from(&*bytes) {
        Ok(four) => IpAddr::from(four),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&*bytes).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
