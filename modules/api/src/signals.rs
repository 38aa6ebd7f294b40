//! SIGINT and SIGTERM, and the way for a sequence of writes to finish before they stop the run.

use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use crate::Run;

/// Each hold is a reader, and a signal is the writer.
#[derive(Default)]
struct Holds(Arc<RwLock<()>>);

/// While this lives, SIGINT and SIGTERM do not stop the run.
#[must_use = "signals are held off only while this lives"]
pub struct SignalHold {
    _reader: OwnedRwLockReadGuard<()>,
}

/// A signal has come and every hold has ended. While this lives, no new hold starts.
pub struct Interruption {
    _writer: OwnedRwLockWriteGuard<()>,
}

impl Run {
    /// Call this before the first of several writes that must not stop half done. After a signal
    /// it never returns, so never call it while you already have a hold.
    pub async fn hold_signals(&self) -> SignalHold {
        let holds = Arc::clone(&self.shared::<Holds>().0);
        SignalHold {
            _reader: holds.read_owned().await,
        }
    }

    /// Waits for a signal, and then for the holds. If there are any, `on_wait` gets a notice for
    /// the user.
    pub async fn interruption(&self, on_wait: impl FnOnce(&str)) -> Interruption {
        tokio::select! {
            () = received(SignalKind::interrupt()) => {}
            () = received(SignalKind::terminate()) => {}
        }
        let holds = Arc::clone(&self.shared::<Holds>().0);
        if holds.try_write().is_err() {
            on_wait("interrupted: stopping as soon as the change that is under way is whole");
        }
        Interruption {
            _writer: holds.write_owned().await,
        }
    }
}

async fn received(kind: SignalKind) {
    match signal(kind) {
        Ok(mut signals) => signals.recv().await.unwrap_or_default(),
        Err(_) => std::future::pending().await,
    }
}
