//! One launcher's connection, shared by a rank's workers.

use super::Bootstrap;
use crate::{Rank, Result};
use parking_lot::Mutex;
use std::sync::Arc;

/// The name under which `worker` publishes what the first worker publishes under `name`.
pub(crate) fn record_name(name: &str, worker: usize) -> String {
    match worker {
        0 => name.into(),
        _ => format!("w{}{name}", char::from(b'a' + worker as u8)),
    }
}

/// One worker's share. Its records are those of the same worker on other ranks.
pub(crate) struct Share {
    whole: Arc<Mutex<Box<dyn Bootstrap + Send>>>,
    worker: usize,
}

impl Share {
    /// The shares of workers 0, 1 and so on.
    pub fn all(whole: Box<dyn Bootstrap + Send>) -> impl Iterator<Item = Self> {
        let whole = Arc::new(Mutex::new(whole));
        (0..).map(move |worker| Self { whole: whole.clone(), worker })
    }
}

impl Bootstrap for Share {
    fn rank(&self) -> Rank {
        self.whole.lock().rank()
    }

    fn size(&self) -> usize {
        self.whole.lock().size()
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        self.whole.lock().node_ranks()
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.whole.lock().publish(&record_name(name, self.worker), record)
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        self.whole.lock().lookup(&record_name(name, self.worker), rank)
    }

    fn check(&mut self) -> Result<()> {
        self.whole.lock().check()
    }

    fn own_up(&mut self) {
        self.whole.lock().own_up();
    }

    /// The first worker ends last, and speaks for all.
    fn finish(&mut self) -> Result<()> {
        if self.worker == 0 { self.whole.lock().finish() } else { Ok(()) }
    }
}
