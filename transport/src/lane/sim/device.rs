//! One rank's way into the fabric.
//!
//! A NIC works while its CPU does, so time passes after each post and before each poll and arming.

use super::fabric::Fabric;
use super::{
    Buffer, Capacity, Completion, Depths, Device, Keys, Limits, Path, Port, QueuePair, Receives,
    Request, Rights, lock,
};
use crate::{Rank, Raw, Result, error};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};

pub(super) struct SimDevice {
    rank: Rank,
    fabric: Arc<Mutex<Fabric>>,
}

impl SimDevice {
    pub fn boxed(rank: Rank, fabric: Arc<Mutex<Fabric>>) -> Box<dyn Device> {
        Box::new(Self { rank, fabric })
    }

    /// The fabric, unless this device has failed.
    fn working(&self) -> Result<MutexGuard<'_, Fabric>> {
        let fabric = lock(&self.fabric);
        fabric.nics[self.rank].check()?;
        Ok(fabric)
    }
}

impl Device for SimDevice {
    fn describe(&self) -> String {
        format!("sim{} port 1, GID index 0", self.rank)
    }

    fn limits(&self) -> Limits {
        lock(&self.fabric).nics[self.rank].limits
    }

    fn capacity(&self) -> Capacity {
        let profile = lock(&self.fabric).profile;
        Capacity { queue_pairs: profile.queue_pairs.1, locked_memory: profile.locked_memory }
    }

    fn port(&self) -> Port {
        lock(&self.fabric).nics[self.rank].port
    }

    fn create_queues(&mut self, depths: Depths) -> Result<u32> {
        self.working()?.nics[self.rank].create_queues(depths)
    }

    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Keys> {
        let mut fabric = self.working()?;
        let (key, limit) = (fabric.fresh_key(), fabric.profile.locked_memory);
        let nic = &mut fabric.nics[self.rank];
        nic.require(!memory.is_empty(), format_args!("it cannot register 0 bytes"))?;
        let (wanted, pinned) = (memory.len(), nic.memory.pinned);
        if wanted > limit - pinned {
            return Err(error!(
                Resource,
                "cannot register {wanted} bytes: {pinned} are already pinned and the simulated \
                 locked-memory limit is {limit}"
            ));
        }
        // SAFETY: the caller keeps it valid until `deregister` removes it or `drop` kills the device.
        Ok(unsafe { nic.memory.insert(key, memory, rights) })
    }

    fn deregister(&mut self, key: u32) {
        lock(&self.fabric).deregister(self.rank, key);
    }

    fn create_queue_pair(&mut self, depth: u32) -> Result<QueuePair> {
        self.working()?.create_pair(self.rank, depth)
    }

    fn connect(&mut self, queue_pair: u32, path: &Path) -> Result<()> {
        self.working()?.connect(self.rank, queue_pair, path)
    }

    fn destroy_queue_pair(&mut self, queue_pair: u32) {
        lock(&self.fabric).destroy_pair(self.rank, queue_pair);
    }

    unsafe fn post(&mut self, queue_pair: u32, request: &Request, more: &[Buffer]) -> Result<()> {
        let mut fabric = self.working()?;
        let mut inline = Vec::new();
        if let Buffer { bytes, key: None } = request.buffer {
            let (len, most) = (bytes.len(), fabric.profile.inline);
            let complaint = format_args!("at most {most} bytes go inline, not {len}");
            fabric.nics[self.rank].require(len <= most, complaint)?;
            inline.resize(len, 0);
            // SAFETY: the caller keeps an inline buffer valid during the call; `inline` is ours.
            unsafe { Raw::of_mut(&mut inline).copy_from(bytes) };
        }
        fabric.post(self.rank, queue_pair, request, more, inline)?;
        fabric.tick();
        Ok(())
    }

    unsafe fn post_datagram(
        &mut self,
        id: u64,
        to: &Port,
        number: u32,
        from: Buffer,
    ) -> Result<()> {
        let mut fabric = self.working()?;
        fabric.post_datagram(self.rank, id, to, number, from)?;
        fabric.tick();
        Ok(())
    }

    unsafe fn post_receive(&mut self, queue: Receives, id: u64, into: Buffer) -> Result<()> {
        let mut fabric = self.working()?;
        fabric.nics[self.rank].post_receive(queue, id, into)?;
        fabric.tick();
        Ok(())
    }

    fn poll(&mut self, completions: &mut [Completion]) -> Result<usize> {
        let mut fabric = lock(&self.fabric);
        fabric.spin();
        fabric.nics[self.rank].check()?;
        fabric.nics[self.rank].depths()?;
        Ok(fabric.poll(self.rank, completions))
    }

    fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        Ok(Vec::new())
    }

    fn arm(&mut self, everything: bool) -> Result<()> {
        let mut fabric = lock(&self.fabric);
        fabric.tick();
        fabric.nics[self.rank].arm(everything)
    }
}

impl Drop for SimDevice {
    fn drop(&mut self) {
        lock(&self.fabric).kill(self.rank);
    }
}
