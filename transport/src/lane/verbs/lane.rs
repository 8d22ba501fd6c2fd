//! The lane: its channels, and what it does with each completion.
//!
//! What the lane owes its peers (hellos, credits and news of rings) is paid at the end of the poll that made room
//! for it, before the caller can take that room. So no amount of traffic starves it.

use super::connection::{Connection, INLINE_MAX};
use super::device::{BATCH, Completion, Device, GRH_LEN};
use super::handshake::Retry;
use super::inbound::BROKEN_PROTOCOL;
use super::nic::Nic;
use super::replies::{PROBE_WORD, Replies};
use super::wire::{Address, Hello, WAKE_UP, Warning};
use super::work::{FLUSHED, Work, explain};
use crate::job::settings::Settings;
use crate::lane::Payload;
use crate::lane::gather::Gather;
use crate::lane::network::{
    Channel, Event, Network, Registration, RemoteAddress, Rights, Transfer,
};
use crate::{Error, Rank, Raw, Result, Stats, error};
use std::collections::HashMap;
use std::fmt::Display;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// A [`Network`] on one port of an RDMA device. A peer costs nothing until it is connected.
pub(crate) struct VerbsLane {
    pub(super) nic: Nic,
    pub(super) rank: Rank,
    pub(super) size: usize,
    pub(super) job: u64,
    /// By channel.
    pub(super) connections: Vec<Connection>,
    pub(super) channels: HashMap<Rank, Channel>,
    /// Channels that were not ready at the last tick.
    pub(super) retries: Vec<Retry>,
    /// Channels that owe their peers something. It has the capacity for all.
    pub(super) debtors: Vec<Channel>,
    /// Channels that have broken since the last poll.
    failures: Vec<(Channel, Error)>,
    completions: [Completion; BATCH],
    inline_max: usize,
}

impl VerbsLane {
    /// Opens the lane of `rank`, in the job `job` of `size` ranks.
    pub fn open(
        device: Box<dyn Device>,
        rank: Rank,
        size: usize,
        job: u64,
        settings: &Settings,
    ) -> Result<Self> {
        let mut nic = Nic::open(device, size, settings)?;
        // Only creating a queue pair tells how much it takes inline.
        let sample = nic.device.create_queue_pair(nic.sizes.send_depth)?;
        nic.device.destroy_queue_pair(sample.handle);
        Ok(Self {
            nic,
            rank,
            size,
            job,
            connections: Vec::new(),
            channels: HashMap::new(),
            retries: Vec::new(),
            debtors: Vec::new(),
            failures: Vec::new(),
            completions: [Completion::default(); BATCH],
            inline_max: sample.inline.min(INLINE_MAX),
        })
    }

    /// Readies it for a job that may have a wire between two of its ports.
    pub fn spanning_hosts(mut self, spans_hosts: bool) -> Self {
        self.nic.limits.atomics &= !spans_hosts || self.nic.limits.retries_well;
        self
    }

    /// Whether a channel's connection stands, so that what it is given starts at once.
    pub fn stands(&self, channel: Channel) -> bool {
        self.connections[channel].is_ready()
    }

    /// Returns whether it was progress. A wake-up is not, or a waiter would keep itself awake.
    #[inline]
    fn complete(&mut self, done: Completion, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        match Work::of(done.id) {
            Work::Request(channel) if done.status != 0 => {
                self.fail(channel, explain(done.status));
            }
            Work::Request(channel) => {
                let connection = &mut self.connections[channel];
                if connection.is_broken() {
                    return Ok(true);
                }
                if let Some(serial) = connection.queue.retire(&mut self.nic) {
                    sink(Event::Completed { channel, serial });
                } else if let Replies::Garbled(fetched) = connection.queue.replies {
                    let cause = format!(
                        "an atomic fetched {fetched:#x} from a word of {PROBE_WORD:#x}. Expose regions \
                         with Access::Write, which needs no atomics of the NIC"
                    );
                    self.fail(channel, cause);
                }
            }
            Work::FrameIn(buffer) => {
                if done.status != 0 {
                    self.blame(done.queue_pair, &explain(done.status));
                } else if self.deliver(buffer, done, sink).is_none() {
                    self.blame(done.queue_pair, BROKEN_PROTOCOL);
                }
                self.nic.recycle_frame(buffer);
            }
            // Any other failure is a stranger's datagram that did not fit.
            Work::DatagramIn(buffer) if done.status != FLUSHED => {
                let len = if done.status == 0 { done.len } else { 0 };
                // SAFETY: the receive has completed, and what is decoded is a copy.
                let bytes = unsafe { self.nic.datagrams_in.received(buffer, len) };
                let hello = bytes.get(GRH_LEN..).and_then(Hello::decode);
                let warning = bytes.get(GRH_LEN..).and_then(Warning::decode);
                self.nic.expect_datagram(buffer)?;
                match (hello, warning) {
                    (Some(hello), _) => self.hear(&hello, sink)?,
                    (_, Some(Warning { job, culprit }))
                        if job == self.job && culprit < self.size =>
                    {
                        sink(Event::Warned { culprit });
                    }
                    _ => return Ok(false),
                }
            }
            Work::DatagramOut(buffer) if done.status == 0 => {
                self.nic.datagrams_out.give_back(buffer);
                return Ok(false);
            }
            Work::DatagramIn(_) | Work::DatagramOut(_) => {
                let (device, cause) = (self.nic.device.describe(), explain(done.status));
                return Err(error!(Device, "datagrams have failed on {device}: {cause}"));
            }
        }
        Ok(true)
    }

    pub(super) fn list_debtor(&mut self, channel: Channel) {
        if !std::mem::replace(&mut self.connections[channel].listed, true) {
            self.debtors.push(channel);
        }
    }

    /// Sends what is owed, as far as there is room.
    pub(super) fn pay_debts(&mut self) -> Result<()> {
        let mut unpaid = 0;
        for at in 0..self.debtors.len() {
            let channel = self.debtors[at];
            if self.pay(channel)? {
                self.connections[channel].listed = false;
            } else {
                self.debtors[unpaid] = channel;
                unpaid += 1;
            }
        }
        self.debtors.truncate(unpaid);
        Ok(())
    }

    fn pay(&mut self, channel: Channel) -> Result<bool> {
        let connection = &self.connections[channel];
        if connection.owes_hello
            && !connection.is_broken()
            && !self.nic.datagrams_out.is_exhausted()
        {
            self.greet(channel);
        }
        let connection = &mut self.connections[channel];
        if connection.is_broken() {
            return Ok(true);
        }
        let told = connection.pay_partner(&mut self.nic)?;
        let credited = !connection.credits.are_due(self.nic.sizes.window)
            || connection.send_headless(&mut self.nic, &[])?;
        Ok(told && credited && !connection.owes_hello)
    }

    /// Breaks a channel, unless it is broken already. The next poll reports it.
    #[cold]
    pub(super) fn fail(&mut self, channel: Channel, cause: impl Display) {
        let connection = &mut self.connections[channel];
        if connection.stage.take().is_some() {
            connection.queue.close(&mut self.nic);
            connection.partner.free_ring(&mut self.nic, channel);
            let (ours, rank, device) = (self.rank, connection.rank, self.nic.device.describe());
            let error = error!(
                PeerFailed(rank),
                "rank {ours} cannot reach rank {rank} through {device}: {cause}"
            );
            self.failures.push((channel, error));
        }
    }

    /// Breaks the channel of a queue pair.
    #[cold]
    fn blame(&mut self, queue_pair: u32, cause: &str) {
        let owns = |it: &Connection| !it.is_broken() && it.queue.queue_pair.number == queue_pair;
        if let Some(channel) = self.connections.iter().position(owns) {
            self.fail(channel, cause);
        }
    }
}

impl Network for VerbsLane {
    fn address(&self) -> Vec<u8> {
        self.nic.address.encode()
    }

    fn has_atomics(&self) -> bool {
        self.nic.limits.atomics
    }

    fn inline_max(&self) -> usize {
        self.inline_max
    }

    fn connect(&mut self, rank: Rank, address: &[u8]) -> Result<Channel> {
        debug_assert!(rank < self.size && !self.channels.contains_key(&rank));
        self.call(rank, Address::decode(rank, address)?)
    }

    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Registration> {
        // SAFETY: the caller's contract.
        let keys = unsafe { self.nic.device.register(memory, rights) }?;
        self.nic.stats.registrations += 1;
        let start = RemoteAddress { address: memory.address(), key: keys.remote.into() };
        Ok(Registration { local_key: keys.local.into(), start })
    }

    fn deregister(&mut self, registration: Registration) {
        self.nic.stats.deregistrations += 1;
        self.nic.device.deregister(registration.local_key as u32);
    }

    #[inline(always)]
    unsafe fn send(
        &mut self,
        channel: Channel,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        // SAFETY: the caller's contract.
        unsafe { self.connections[channel].send(&mut self.nic, head, body, serial) }
    }

    #[inline(always)]
    unsafe fn transfer(
        &mut self,
        channel: Channel,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        // SAFETY: the caller's contract. The queue is closed before the channel is reported broken.
        unsafe { self.connections[channel].transfer(&mut self.nic, transfer, serial) }
    }

    #[inline]
    unsafe fn write_and_send(
        &mut self,
        channel: Channel,
        write: &Transfer,
        serial: u64,
        head: &[u8],
    ) -> Result<bool> {
        // SAFETY: as for `transfer`.
        unsafe { self.connections[channel].write_and_send(&mut self.nic, write, serial, head) }
    }

    unsafe fn gather(
        &mut self,
        channel: Channel,
        gather: &mut Gather,
        serial: u64,
    ) -> Result<bool> {
        // SAFETY: as for `transfer`.
        unsafe { self.connections[channel].gather(&mut self.nic, gather, serial) }
    }

    #[inline]
    fn flush(&mut self, channel: Channel, serial: u64) -> Result<bool> {
        self.connections[channel].flush(&mut self.nic, serial)
    }

    fn poll(&mut self, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        self.nic.expect_frames()?;
        let count = self.nic.device.poll(&mut self.completions)?;
        let freed = count == 0 && self.nic.forget_orphans();
        let mut busy = count == self.completions.len(); // more may be waiting
        let handled = (0..count)
            .try_for_each(|at| self.complete(self.completions[at], sink).map(|it| busy |= it));
        handled?;
        busy |= self.poll_rings(sink);
        // Otherwise the caller acts on its frames first.
        if self.nic.lags() {
            self.nic.expect_frames()?;
        }
        if !self.debtors.is_empty() {
            self.pay_debts()?;
        }
        let failed = !self.failures.is_empty();
        if failed {
            self.failures
                .drain(..)
                .for_each(|(channel, error)| sink(Event::Broken { channel, error }));
        }
        Ok(busy || freed || failed)
    }

    fn wake(&mut self, channel: Channel) -> Result<()> {
        // Until a connection stands, its hellos wake the peer.
        if self.connections[channel].is_ready() {
            self.nic.send_datagram(&self.connections[channel].address, WAKE_UP)?;
        }
        // The caller may be waiting for room that is held by sends to other peers, which stall
        // while those peers' receive queues are empty.
        if self.nic.bounces.is_exhausted() || self.nic.outstanding >= self.nic.sizes.requests {
            for holder in self.connections.iter().filter(|it| it.queue.is_busy()) {
                self.nic.send_datagram(&holder.address, WAKE_UP)?;
            }
        }
        Ok(())
    }

    fn warn(&mut self, channel: Channel, culprit: Rank) {
        let warning = Warning { job: self.job, culprit }.encode();
        let _ = self.nic.send_datagram(&self.connections[channel].address, &warning);
    }

    fn tick(&mut self, now: Duration) -> Result<bool> {
        self.nic.relieve_starvation();
        self.repeat_hellos(now)?;
        Ok(!self.retries.is_empty() || !self.failures.is_empty())
    }

    fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        self.nic.device.event_fds()
    }

    fn arm(&mut self, everything: bool) -> Result<()> {
        self.nic.device.arm(everything)?;
        if everything { self.stop_polling() } else { Ok(()) }
    }

    fn stats(&self) -> Stats {
        self.nic.stats
    }
}
