//! Running transfers on a thread, so that they go on while the program computes.
//!
//! Work that waits for a disk cannot be a task of the transport, which must never wait.

use crate::Result;
use crate::error::error;
use farside_transport::{Transport, Worker};
use parking_lot::Mutex;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{SendError, Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

type Job = Box<dyn FnOnce() + Send>;

/// A transfer that has been started.
pub struct Pending(Arc<OnceLock<Result<usize>>>);

impl Pending {
    pub(crate) fn done(outcome: Result<usize>) -> Self {
        Self(Arc::new(outcome.into()))
    }

    /// Whether [`Pending::wait`] would return at once. The transport's waiters are woken when it is.
    pub fn is_over(&self) -> bool {
        self.0.get().is_some()
    }

    /// Makes progress until it is over, and returns how many bytes it moved. Its memory is free
    /// afterwards, whatever the outcome.
    pub fn wait(&self, transport: &Transport) -> Result<usize> {
        let what = |_: &mut Worker| "a nonblocking read or write of a file".into();
        // If the job has failed, the thread still has the memory until it gives its own outcome.
        let _ = transport.wait_for(what, |_| Ok(self.is_over().then_some(())));
        self.0.wait().clone()
    }
}

/// Work that is done in the order in which it was started. The thread begins with the first piece.
#[derive(Default)]
pub struct Queue(Mutex<Option<(Sender<Job>, JoinHandle<()>)>>);

impl Queue {
    pub fn start(
        &self,
        transport: &Transport,
        work: impl FnOnce() -> Result<usize> + Send + 'static,
    ) -> Pending {
        let (outcome, transport) = (Arc::new(OnceLock::new()), transport.clone());
        let pending = Pending(outcome.clone());
        let job: Job = Box::new(move || {
            let panicked = |_| Err(error!(Io, "a bug in farside stopped this read or write"));
            outcome.get_or_init(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked));
            transport.wake();
        });
        let mut thread = self.0.lock();
        if thread.is_none() {
            let (sender, jobs) = channel::<Job>();
            let builder = std::thread::Builder::new().name("farside-io".into());
            let spawned = builder.spawn(move || jobs.into_iter().for_each(|job| job()));
            *thread = spawned.ok().map(|handle| (sender, handle));
        }
        // A process that may have no more threads does the work now, which other ranks rely on.
        match &*thread {
            Some((sender, _)) => sender.send(job).unwrap_or_else(|SendError(job)| job()),
            None => job(),
        }
        pending
    }
}

/// Waits for all the work.
impl Drop for Queue {
    fn drop(&mut self) {
        if let Some((sender, handle)) = self.0.get_mut().take() {
            drop(sender);
            let _ = handle.join(); // each job has given its own outcome
        }
    }
}
