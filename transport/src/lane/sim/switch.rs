//! A handle on a fabric that one thread drives.

use super::fabric::Fabric;
use super::{lock, nanos};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// What joins the devices of [`Sim::devices`](super::Sim::devices). It names them by their index.
#[derive(Clone)]
pub struct Switch(Arc<Mutex<Fabric>>);

impl Switch {
    pub(super) fn new(fabric: Arc<Mutex<Fabric>>) -> Self {
        Self(fabric)
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(lock(&self.0).now)
    }

    /// Lets the devices work for `duration`, with nobody polling.
    pub fn advance(&self, duration: Duration) {
        let mut fabric = lock(&self.0);
        let until = fabric.now + nanos(duration);
        fabric.run_until(until);
        fabric.spins = 0;
    }

    /// Whether `device` has raised an event that [`arm`](super::Device::arm) has not consumed.
    pub fn has_event(&self, device: usize) -> bool {
        lock(&self.0).nics[device].has_event
    }

    /// The most reliable queue pairs that `device` has had at a time.
    pub fn most_queue_pairs(&self, device: usize) -> usize {
        lock(&self.0).nics[device].most_pairs
    }

    /// How often a send has found its target's receive queue empty, and backed off.
    pub fn shortages(&self) -> u64 {
        lock(&self.0).shortages
    }

    /// Gives `device` a P_Key in place of the default, 0xffff. Packets between ports whose keys do
    /// not match are dropped.
    pub fn set_pkey(&self, device: usize, pkey: u16) {
        lock(&self.0).nics[device].pkey = pkey;
    }

    /// Stops `device` for good. Its calls fail, and requests to it end with status 12.
    pub fn kill(&self, device: usize) {
        lock(&self.0).kill(device);
    }
}
