//! One channel and its reliable connection, with its one-sided transfers and flushes. [`frames`](super::frames) has the rest.

use super::admission::Turn;
use super::closing::Fins;
use super::credits::Credits;
use super::device::{Buffer, Verb};
use super::handshake::Handshake;
use super::mail::Owed;
use super::nic::Nic;
use super::partners::Partner;
use super::replies::Replies;
use super::ring::Cursor;
use super::send_queue::{SendQueue, Slot};
use super::wire::{Address, Offer, Stage};
use super::work::Work;
use crate::lane::BODY_MAX;
use crate::lane::network::{Channel, Rdma, RemoteAddress, Transfer};
use crate::{Rank, Raw, Result};

/// The longest request that goes inline, whatever the device would take.
pub(super) const INLINE_MAX: usize = 512;

pub(super) struct Connection {
    pub rank: Rank,
    pub address: Address,
    /// How far our end has come, or `None` once it is broken.
    pub stage: Option<Stage>,
    /// The other end, from [`Stage::Listening`] on.
    pub peer: Offer,
    pub queue: SendQueue,
    /// The longest request that goes inline, which is at most [`INLINE_MAX`].
    pub inline_max: usize,
    /// The longest single read, which is at most the longest request.
    pub read_max: usize,
    pub credits: Credits,
    /// Where the next frame in each direction would lie in a ring.
    pub sent: Cursor,
    pub received: Cursor,
    pub partner: Partner,
    /// Whether it is on the lane's list of debtors.
    pub listed: bool,
    pub fins: Fins,
    pub handshake: Handshake,
    pub turn: Turn,
    pub owed: Owed,
}

impl Connection {
    /// A channel that is closed.
    pub fn new(rank: Rank, address: Address) -> Self {
        Self {
            rank,
            address,
            stage: Some(Stage::Closed),
            peer: Offer::default(),
            queue: SendQueue::closed(),
            inline_max: 0,
            read_max: 0,
            credits: Credits::new(1),
            sent: Cursor::default(),
            received: Cursor::default(),
            partner: Partner::STRANGER,
            listed: false,
            fins: Fins::default(),
            handshake: Handshake::default(),
            turn: Turn::default(),
            owed: Owed::default(),
        }
    }

    /// Gives a closed channel a queue pair, and lets the peer send so many frames at first.
    pub fn open(&mut self, nic: &mut Nic, channel: Channel, window: u16) -> Result<()> {
        self.queue.open(nic, Work::Request(channel).id_in(self.handshake.incarnation))?;
        self.inline_max = self.queue.queue_pair.inline.min(INLINE_MAX);
        self.credits = Credits::new(window);
        Ok(())
    }

    /// Destroys the queue pair, and forgets all that belonged to it.
    pub fn close(&mut self, nic: &mut Nic, channel: Channel) {
        self.queue.close(nic);
        self.partner.free_ring(nic, channel);
        (self.sent, self.received, self.fins) = Default::default();
        self.partner = Partner::STRANGER;
        self.handshake.incarnation += 1;
    }

    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        matches!(self.stage, Some(Stage::Closed))
    }

    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        matches!(self.stage, Some(Stage::Ready))
    }

    #[inline(always)]
    pub fn is_broken(&self) -> bool {
        self.stage.is_none()
    }

    /// What the device is given for `chunk`: itself if it has a key or goes inline, and else a
    /// bounce buffer, if one is free. `slot` then holds that.
    ///
    /// # Safety
    /// For a write, `chunk` must be valid for reads.
    #[inline(always)]
    pub unsafe fn stage(
        &self,
        nic: &mut Nic,
        op: Rdma,
        chunk: Buffer,
        slot: &mut Slot,
    ) -> Option<Buffer> {
        let Buffer { bytes, key } = chunk;
        if key.is_some() || op == Rdma::Write && bytes.len() <= self.inline_max {
            return Some(chunk);
        }
        let bounce = *slot.bounce.insert(self.queue.take_bounce(nic)?);
        let buffer = nic.bounces.part(bounce, bytes.len());
        if op == Rdma::Write {
            // SAFETY: the bounce buffer is ours, and the caller keeps the chunk readable.
            unsafe { buffer.bytes.copy_from(bytes) };
        } else {
            nic.destinations[bounce as usize].push(bytes);
        }
        Some(buffer)
    }

    /// Posts one request for [`Network::transfer`](crate::lane::network::Network::transfer), if there
    /// is room, and returns how many bytes that covers.
    ///
    /// # Safety
    /// `transfer.local` must be valid until the operation completes or the queue is closed.
    #[inline(always)]
    pub unsafe fn transfer(
        &mut self,
        nic: &mut Nic,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        let Transfer { op, local, local_key, remote, fenced } = *transfer;
        let (fetches, atomic) = (op != Rdma::Write, op.is_atomic());
        debug_assert!(!atomic || (local.len() == 8 && remote.address.is_multiple_of(8)));
        if !self.is_ready() {
            return Ok(if self.is_broken() { local.len() } else { 0 });
        }
        let is_tested = !atomic || self.queue.replies != Replies::Untested;
        if !(is_tested || self.test_atomics(nic)?) || !self.queue.takes(nic, fenced) {
            return Ok(0);
        }
        // The result of an atomic may need swapping, which is done in its bounce buffer.
        let key = local_key.filter(|_| !atomic).map(|key| key as u32);
        let longest = if fetches { self.read_max } else { nic.limits.message };
        let bytes = match key {
            _ if atomic => local,
            Some(_) => local.take(longest),
            None => local.take(longest.min(BODY_MAX)),
        };
        let reports = bytes.len() == local.len() && (fetches || key.is_some());
        let mut slot =
            Slot { serial: reports.then_some(serial), bounce: None, atomic, proves: fetches };
        // SAFETY: the caller keeps the bytes valid, and a bounce buffer is held by its slot.
        unsafe {
            let Some(buffer) = self.stage(nic, op, Buffer { bytes, key }, &mut slot) else {
                return Ok(0);
            };
            self.queue.post(
                nic,
                Verb::rdma(op, remote),
                (buffer, &[]),
                fenced,
                slot.if_needed(),
            )?;
        }
        self.queue.note(op);
        nic.stats.rdma_bytes += bytes.len() as u64;
        nic.stats.staged_bytes += if key.is_none() { bytes.len() as u64 } else { 0 };
        Ok(bytes.len())
    }

    /// Writes a word of the peer's lane, if there is room. It is signalled, so that a rank which then
    /// sleeps wakes once more, by when the peer can have seen it.
    pub fn write_word(&mut self, nic: &mut Nic, to: RemoteAddress, value: u64) -> Result<bool> {
        self.post_copy(nic, Verb::rdma(Rdma::Write, to), &value.to_ne_bytes())
    }

    /// Posts a signalled write or send of a few bytes, if there is room.
    pub fn post_copy(&mut self, nic: &mut Nic, verb: Verb, bytes: &[u8]) -> Result<bool> {
        let mut slot = Slot::EMPTY;
        if !self.queue.has_room(nic) {
            return Ok(false);
        }
        // SAFETY: the bytes are copied during the call, inline or to a bounce buffer that its slot holds.
        unsafe {
            let from = Buffer { bytes: Raw::of(bytes), key: None };
            let Some(from) = self.stage(nic, Rdma::Write, from, &mut slot) else {
                return Ok(false);
            };
            self.queue.post(nic, verb, (from, &[]), false, Some(slot))?;
        }
        Ok(true)
    }

    /// Starts the [self-test](super::replies), if there is room.
    #[cold]
    fn test_atomics(&mut self, nic: &mut Nic) -> Result<bool> {
        let bounce = self.queue.has_room(nic).then(|| self.queue.take_bounce(nic)).flatten();
        let Some(buffer) = bounce.map(|bounce| nic.bounces.part(bounce, 8)) else {
            return Ok(false);
        };
        let (op, slot) = (Rdma::FetchAdd(0), Slot { bounce, atomic: true, ..Slot::EMPTY });
        self.queue.replies = Replies::Testing;
        // SAFETY: the bounce buffer is held by its slot.
        unsafe { self.queue.post(nic, self.probe(op), (buffer, &[]), false, Some(slot)) }?;
        self.queue.note(op);
        Ok(true)
    }

    /// Reads the peer's probe word. The response cannot pass the writes before it.
    #[inline]
    pub fn flush(&mut self, nic: &mut Nic, serial: u64) -> Result<bool> {
        if !self.is_ready() || !self.queue.has_room(nic) {
            return Ok(self.is_broken());
        }
        self.read_probe(nic, Slot { serial: Some(serial), proves: true, ..Slot::EMPTY })
            .map(|()| true)
    }

    /// Asks the peer's device for a sign of life, unless a completion is on its way in any case.
    pub fn check_life(&mut self, nic: &mut Nic) -> Result<()> {
        let is_connected = matches!(self.stage, Some(Stage::Ready | Stage::Closing));
        if is_connected && !self.queue.is_busy() && self.queue.has_room(nic) {
            self.read_probe(nic, Slot { proves: true, ..Slot::EMPTY })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn read_probe(&mut self, nic: &mut Nic, slot: Slot) -> Result<()> {
        let (verb, into) = (self.probe(Rdma::Read), nic.probes.buffer(1));
        // SAFETY: the word outlasts the device, and nothing reads it.
        unsafe { self.queue.post(nic, verb, (into, &[]), false, Some(slot)) }
    }

    #[inline]
    fn probe(&self, op: Rdma) -> Verb {
        Verb::Rdma { op, address: self.peer.probe_address, key: self.peer.probe_key }
    }
}
