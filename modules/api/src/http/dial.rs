//! Opens a connection: by TCP or a Unix socket, through a proxy if there is one, then TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt, service_fn};

use super::proxy::Proxy;
use super::tls::Tls;
use crate::host::Route;

const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) type Connector = BoxCloneSyncService<Uri, Link, BoxError>;

#[derive(Clone)]
pub(super) struct Dialer {
    /// Leads to the proxy if there is one, and else to the server.
    pub(super) route: Route,
    pub(super) proxy: Option<Proxy>,
    pub(super) tls: Option<Tls>,
    pub(super) server_name: Option<String>,
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Link {
    stream: TokioIo<Box<dyn Stream>>,
    /// A proxy that forwards plain HTTP wants whole URLs in requests.
    is_to_proxy: bool,
}

impl Dialer {
    pub(super) fn into_connector(self, limit: Duration) -> Connector {
        Connector::new(service_fn(move |server| {
            let opening = tokio::time::timeout(limit, self.clone().open(server));
            async { opening.await.map_err(|_| timed_out())? }
        }))
    }

    async fn open(self, server: Uri) -> Result<Link, BoxError> {
        let mut stream = match &self.proxy {
            Some(proxy) => self.open_proxy(proxy, &server).await?,
            None => self.connect(server.clone()).await?,
        };
        if is_https(&server) {
            let name = self.server_name.as_deref().unwrap_or(host_of(&server));
            stream = self.secure(name, stream).await?;
        }
        Ok(Link {
            stream: TokioIo::new(stream),
            is_to_proxy: self.proxy.is_some() && !is_https(&server),
        })
    }

    async fn open_proxy(&self, proxy: &Proxy, server: &Uri) -> Result<Box<dyn Stream>, BoxError> {
        let address: Uri = proxy.url.as_str().parse()?;
        let mut stream = self.connect(address.clone()).await?;
        if is_https(&address) {
            stream = self.secure(host_of(&address), stream).await?;
        }
        if !is_https(server) {
            return Ok(stream);
        }
        open_tunnel(proxy, stream, address, server.clone()).await
    }

    async fn connect(&self, address: Uri) -> Result<Box<dyn Stream>, BoxError> {
        if let Route::Socket(socket) = &self.route {
            return Ok(Box::new(UnixStream::connect(socket).await?));
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        Ok(Box::new(tcp.oneshot(address).await?.into_inner()))
    }

    async fn secure(
        &self,
        name: &str,
        stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, BoxError> {
        let tls = self.tls.as_ref().ok_or("TLS is not set up")?;
        Ok(Box::new(tls.handshake(name, stream).await?))
    }
}

fn open_tunnel(
    proxy: &Proxy,
    stream: Box<dyn Stream>,
    proxy_address: Uri,
    server: Uri,
) -> BoxFuture<'static, Result<Box<dyn Stream>, BoxError>> {
    let mut unused = Some(TokioIo::new(stream));
    let connected = service_fn(move |_: Uri| {
        let used = io::Error::from(io::ErrorKind::NotConnected);
        std::future::ready(unused.take().ok_or(used))
    });
    let mut tunnel = Tunnel::new(proxy_address, connected);
    if let Some(authorization) = &proxy.authorization {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    let opening = tunnel.oneshot(server).map_ok(TokioIo::into_inner);
    Box::pin(opening.map_err(BoxError::from))
}

pub(super) fn timed_out() -> BoxError {
    io::Error::from(io::ErrorKind::TimedOut).into()
}

fn is_https(address: &Uri) -> bool {
    address.scheme_str() == Some("https")
}

fn host_of(address: &Uri) -> &str {
    address.host().unwrap_or_default().trim_matches(['[', ']'])
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_to_proxy)
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
