//! What the layers above need for `FARSIDE_CHAOS` and `FARSIDE_CHECK`.

pub(crate) mod deferred;
pub(crate) mod footprint;

use crate::job::settings::Settings;
use crate::{Error, ErrorKind, Rank, Result, Task, TaskHandle, Transport, Worker, error};
use std::time::Duration;

/// A task that is always active, so that every round of progress advances the deferred operations.
pub(crate) struct Releaser;

impl Releaser {
    /// Starts deferring operations, if either setting is on. The handle must be kept until the job
    /// ends.
    pub fn start(transport: &Transport, settings: &Settings) -> Option<TaskHandle<Self>> {
        transport.has_checks().then(|| {
            transport.0.lock.unbias();
            transport.with(|worker| worker.begin_deferring(settings));
            TaskHandle::new(transport.clone(), Self)
        })
    }
}

impl Task for Releaser {
    fn advance(&mut self, worker: &mut Worker) -> bool {
        // An error can be ignored here, because it has already failed the job.
        matches!(worker.with_deferred(|deferred, worker| deferred.advance(worker)), Some(Ok(true)))
    }

    fn is_active(&self) -> bool {
        true
    }

    fn name_peers(&self, _: &mut Worker) {}

    fn describe(&self) -> String {
        "whatever FARSIDE_CHAOS or FARSIDE_CHECK holds back".into()
    }

    fn end(&mut self, _: &mut Worker) {}
}

impl Transport {
    /// Whether `FARSIDE_CHAOS` is set.
    #[inline]
    pub fn is_chaotic(&self) -> bool {
        self.0.chaotic
    }

    /// Whether `FARSIDE_CHECK` is on.
    #[inline]
    pub fn is_checking(&self) -> bool {
        self.0.checking
    }

    /// Whether `FARSIDE_CHAOS` or `FARSIDE_CHECK` is on.
    #[inline]
    pub fn has_checks(&self) -> bool {
        self.0.chaotic | self.0.checking
    }

    /// Keeps the next short messages to `peer` from being read until this rank next makes progress.
    pub fn hold_up(&self, peer: Rank) -> Result<()> {
        self.with(|worker| worker.draw_delay()).into_iter().for_each(std::thread::sleep);
        self.attempt(|worker| worker.hold_up(peer))
    }

    /// The error to give for a `mismatch` that this rank has met. Under `FARSIDE_CHECK` another rank
    /// is about to fail the job with a better account of it, for which this waits a while.
    #[cold]
    pub fn await_finding(&self, mismatch: Error) -> Error {
        if !self.is_checking() {
            return mismatch;
        }
        let host = self.0.node.host();
        let deadline = host.now() + Duration::from_secs(5);
        self.wait(|_| Ok((host.now() >= deadline).then_some(()))).err().unwrap_or(mismatch)
    }
}

impl Worker<'_> {
    /// Prints what `FARSIDE_CHECK` has found and fails the job, unless it has failed already.
    /// Returns the error that all calls will now give.
    #[cold]
    pub fn report(&mut self, kind: ErrorKind, finding: &str) -> Error {
        if self.check().is_ok() {
            error::say(&format!("farside: FARSIDE_CHECK: {finding}\n"));
        }
        self.fail(Error::new(kind, finding))
    }
}
