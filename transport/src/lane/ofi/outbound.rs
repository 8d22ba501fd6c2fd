//! Requests to peers: starting them, and reporting them in order.
//!
//! A provider completes requests in any order. Those that a serial must cover form a list per
//! peer, and retire from its front. The lane's own messages have slots set aside and join no list,
//! so a receipt can be sent however much else waits for one.

use super::fabric::{Request, Verb};
use super::lane::OfiLane;
use super::offer::Visibility;
use super::slots::Slot;
use super::wire::{Header, Kind};
use crate::Raw;
use crate::lane::BODY_MAX;
use crate::lane::Payload;
use crate::lane::network::{Channel, Event, Rdma, Transfer};

/// What a request is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    /// A message that nothing waits for.
    Message,
    /// A frame that is complete once the peer has taken this many.
    Registered(u32),
    Write,
    /// A read, and where its bytes go if they come through the slot's buffer.
    Read(Raw),
}

/// The request that occupies a slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pending {
    pub channel: Channel,
    purpose: Purpose,
    serial: Option<u64>,
    is_complete: bool,
    next: Option<Slot>,
}

impl Pending {
    pub const NONE: Self =
        Self { channel: 0, purpose: Purpose::Message, serial: None, is_complete: true, next: None };
}

/// The memory of a request.
#[derive(Clone, Copy)]
enum Bytes {
    /// The start of the slot's buffer.
    Staged(usize),
    Direct(Raw, Option<u64>),
}

impl OfiLane {
    /// Posts a request in the last free slot, and returns whether the provider took it.
    ///
    /// # Safety
    /// Direct bytes, and the destination of a read, must be valid until the request completes.
    #[inline]
    unsafe fn post(
        &mut self,
        channel: Channel,
        verb: Verb,
        bytes: Bytes,
        purpose: Purpose,
        serial: Option<u64>,
    ) -> bool {
        let slot = *self.free.last().expect("the caller found a vacancy");
        let (bytes, local_key) = match bytes {
            Bytes::Staged(len) => (self.slots.buffer(slot).take(len), Some(self.keys[slot])),
            Bytes::Direct(bytes, key) => (bytes, key),
        };
        let (peer, context) = (&mut self.peers[channel], self.slots.context(slot));
        let request = Request { verb, peer: peer.number, bytes, local_key, context };
        // SAFETY: the slot is taken until the request completes, and outlives the fabric.
        match unsafe { self.fabric.post(request) } {
            Ok(true) => {}
            // With nothing in flight this is no full queue. A receipt tests whether it lasts.
            Ok(false) if peer.in_flight == 0 => {
                self.queue_control(channel, Kind::Receipt);
                return false;
            }
            Ok(false) => return false,
            Err(cause) => {
                self.fail(channel, &cause);
                return false;
            }
        }
        self.free.pop();
        self.pending[slot] = Pending { channel, purpose, serial, is_complete: false, next: None };
        self.stats.work_requests += 1;
        peer.in_flight += 1;
        peer.was_reached = true;
        match purpose {
            Purpose::Message => return true,
            Purpose::Registered(_) => {}
            Purpose::Write => peer.writes += 1,
            Purpose::Read(_) => peer.reads += 1,
        }
        if let Some((_, last)) = peer.queue {
            self.pending[last].next = Some(slot);
        }
        peer.queue = Some((peer.queue.map_or(slot, |(first, _)| first), slot));
        peer.queued += 1;
        true
    }

    /// Sends a message from the last free slot.
    ///
    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline]
    pub(super) unsafe fn post_message(
        &mut self,
        channel: Channel,
        kind: Kind,
        (head, body): (&[u8], impl Payload),
        serial: Option<u64>,
    ) -> bool {
        let Some(slot) = self.free_slot(0) else { return false };
        let (sent, taken) = (self.peers[channel].sent, self.peers[channel].taken);
        let (job, rank, head_len) = (self.job, self.rank as u32, head.len() as u8);
        let header = Header { job, rank, sent, taken, kind, head_len }.encode();
        let mut len = 0;
        for part in [Raw::of(&header), Raw::of(head)] {
            // SAFETY: the slot is free, and the part is borrowed.
            unsafe { self.slots.buffer(slot).skip(len).copy_from(part) };
            len += part.len();
        }
        // SAFETY: the slot is free, and the caller vouches for `body`.
        unsafe { body.copy_to(self.slots.buffer(slot).skip(len)) };
        len += body.len();
        let purpose =
            serial.map_or(Purpose::Message, |_| Purpose::Registered(sent.wrapping_add(1)));
        // SAFETY: the bytes are the lane's own.
        let posted = unsafe { self.post(channel, Verb::Send, Bytes::Staged(len), purpose, serial) };
        if posted {
            self.peers[channel].told = taken;
        }
        posted
    }

    /// # Safety
    /// The frame's body must be valid for reads during the call.
    #[inline]
    pub(super) unsafe fn send_frame(
        &mut self,
        channel: Channel,
        frame: (&[u8], impl Payload),
        serial: Option<u64>,
    ) -> bool {
        let peer = &self.peers[channel];
        let would_overtake = serial.is_some() && peer.reads > 0
            || self.fabric.terms.visibility == Visibility::Delivered && peer.writes > 0;
        if would_overtake || !peer.has_credit() || self.vacancy(channel).is_none() {
            return false;
        }
        let kind = if serial.is_some() { Kind::Registered } else { Kind::Frame };
        // SAFETY: the caller keeps the frame's body readable during the call.
        let posted = unsafe { self.post_message(channel, kind, frame, serial) };
        if posted {
            self.peers[channel].sent = self.peers[channel].sent.wrapping_add(1);
            self.stats.staged_bytes += frame.1.len() as u64;
        }
        posted
    }

    /// Starts the piece of `transfer` that begins at `offset`, and returns its length.
    ///
    /// # Safety
    /// `transfer.local` must be valid until the operation completes or the lane is dropped.
    #[inline]
    pub(super) unsafe fn start_piece(
        &mut self,
        channel: Channel,
        transfer: &Transfer,
        offset: usize,
        serial: u64,
    ) -> Option<usize> {
        let slot = self.vacancy(channel)?;
        let &Transfer { op, local, local_key, remote, .. } = transfer;
        let (rest, remote, is_write) = (local.skip(offset), remote.skip(offset), op == Rdma::Write);
        let is_injected = is_write && local_key.is_none() && self.fabric.can_inject(rest.len());
        let is_staged =
            local_key.is_none() && !is_injected && (is_write || self.fabric.wants_local_keys());
        let piece = rest.take(if is_staged { BODY_MAX } else { self.fabric.terms.piece_max });
        let len = piece.len();
        let bytes = if is_staged { Bytes::Staged(len) } else { Bytes::Direct(piece, local_key) };
        let (verb, purpose) = match (is_write, is_injected) {
            (true, true) => (Verb::Inject(remote), Purpose::Write),
            (true, false) => (Verb::Write(remote), Purpose::Write),
            _ => (Verb::Read(remote), Purpose::Read(if is_staged { piece } else { Raw::EMPTY })),
        };
        let reports = len == rest.len() && !(is_write && local_key.is_none());
        // SAFETY: the slot is free, and the caller vouches for the piece.
        unsafe {
            if is_staged && is_write {
                self.slots.buffer(slot).copy_from(piece);
            }
            self.post(channel, verb, bytes, purpose, reports.then_some(serial)).then_some(())?;
        }
        self.stats.rdma_bytes += len as u64;
        self.stats.staged_bytes += if is_staged { len as u64 } else { 0 };
        Some(len)
    }

    /// Reads the peer's flush word. That follows earlier writes, or else retires behind them.
    #[inline]
    pub(super) fn read_flush_word(&mut self, channel: Channel, serial: u64) -> bool {
        let peer = &self.peers[channel];
        // An old serial only asks for a sign of life.
        let is_probe = serial <= peer.reported;
        // A peer that died before it answered our hello shows that only when it is greeted again.
        if is_probe && !peer.is_heard && peer.fault.is_none() && peer.in_flight == 0 {
            self.queue_control(channel, Kind::Hello);
            return false;
        }
        if is_probe && peer.reads > 0 {
            return true; // any read will give it
        }
        let (verb, purpose) = (Verb::Read(peer.flush_word), Purpose::Read(Raw::EMPTY));
        // SAFETY: the bytes are the lane's own.
        self.vacancy(channel).is_some()
            && unsafe { self.post(channel, verb, Bytes::Staged(8), purpose, Some(serial)) }
    }

    /// Takes a request back from the provider.
    #[inline]
    pub(super) fn complete(&mut self, slot: Slot, sink: &mut impl FnMut(Event<'_>)) {
        self.pending[slot].is_complete = true;
        let Pending { channel, purpose, .. } = self.pending[slot];
        let peer = &mut self.peers[channel];
        peer.in_flight -= 1;
        match purpose {
            Purpose::Message => return self.free.push(slot),
            Purpose::Registered(_) => {}
            Purpose::Write => peer.writes -= 1,
            Purpose::Read(into) => {
                peer.reads -= 1;
                // SAFETY: `into` is valid until the channel is reported broken, which waits for this.
                unsafe { into.copy_from(self.slots.buffer(slot).take(into.len())) };
            }
        }
        self.retire(channel, sink);
    }

    /// Frees the finished requests at the front of a peer's list, and reports them.
    #[inline]
    pub(super) fn retire(&mut self, channel: Channel, sink: &mut impl FnMut(Event<'_>)) {
        let peer = &mut self.peers[channel];
        while let Some((first, last)) = peer.queue {
            let Pending { purpose, serial, is_complete, next, .. } = self.pending[first];
            let is_awaited = matches!(purpose, Purpose::Registered(n) if !peer.has_confirmed(n));
            if !is_complete || is_awaited && peer.fault.is_none() {
                break;
            }
            peer.queue = next.map(|next| (next, last));
            peer.queued -= 1;
            self.free.push(first);
            if let Some(serial) = serial.filter(|_| peer.fault.is_none()) {
                peer.reported = peer.reported.max(serial);
                sink(Event::Completed { channel, serial });
            }
        }
    }
}
