//! A loopback port that a test can close and open again, as a server that restarts would.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use tokio::net::TcpSocket;

type Serve = dyn Fn(TcpStream) -> io::Result<()> + Send + Sync;

pub struct Port {
    pub address: SocketAddr,
    serve: Arc<Serve>,
    listener: Mutex<Option<Listener>>,
    /// Bound but never listening, so that no other test gets the port while it is closed.
    _reservation: TcpSocket,
}

struct Listener {
    thread: JoinHandle<()>,
    is_closing: Arc<AtomicBool>,
}

impl Port {
    /// Serves each connection on a thread of its own.
    pub fn serving(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let reservation = TcpSocket::new_v4().unwrap();
        reservation.set_reuseaddr(true).unwrap();
        reservation.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = Self {
            address: reservation.local_addr().unwrap(),
            serve: Arc::new(serve),
            listener: Mutex::default(),
            _reservation: reservation,
        };
        port.open();
        port
    }

    pub fn open(&self) {
        self.listener.lock().get_or_insert_with(|| {
            let socket = TcpListener::bind(self.address).unwrap();
            let is_closing = Arc::<AtomicBool>::default();
            let (serve, stops) = (Arc::clone(&self.serve), Arc::clone(&is_closing));
            let thread = thread::spawn(move || {
                let clients = socket.incoming().flatten();
                for client in clients.take_while(|_| !stops.load(Ordering::SeqCst)) {
                    let serve = Arc::clone(&serve);
                    thread::spawn(move || serve(client));
                }
            });
            Listener { thread, is_closing }
        });
    }

    /// Returns once new connections are refused. Those already accepted are still served.
    pub fn close(&self) {
        let mut listener = self.listener.lock();
        if let Some(Listener { thread, is_closing }) = listener.take() {
            is_closing.store(true, Ordering::SeqCst);
            // Wakes the thread, unless a client has just done so.
            let _ = TcpStream::connect(self.address);
            thread.join().unwrap();
        }
    }
}
