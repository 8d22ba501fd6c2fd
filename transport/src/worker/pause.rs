//! Waiting for something that wakes nobody, such as a change to a word in a peer's memory.

use crate::{Result, Transport};
use std::time::Duration;

impl Transport {
    /// Time since some fixed moment. Under a simulator, it is the simulated time.
    pub fn now(&self) -> Duration {
        self.0.node.host().now()
    }

    /// Makes a round of progress, and lets any thread that waits for this core have it.
    pub fn yield_now(&self) -> Result<()> {
        self.test(|worker| worker.check().map(|()| true))?;
        self.0.node.host().yield_now();
        Ok(())
    }

    /// Makes progress for at least `duration`, unless the job fails. However short that is, ranks
    /// that share this one's core get a turn.
    pub fn pause(&self, duration: Duration) -> Result<()> {
        let (end, mut has_waited) = (self.now() + duration, false);
        self.wait_for(
            |_| format!("the end of a pause of {duration:?}"),
            |_| Ok((std::mem::replace(&mut has_waited, true) && self.now() >= end).then_some(())),
        )
    }
}
