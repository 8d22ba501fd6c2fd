//! The lane: its channels, its polls, and how a channel breaks.
//!
//! All channels share one endpoint, so the requests of one cannot be cancelled. A broken channel is
//! reported only once the provider has given them all back. If it will not, the whole lane fails.
//!
//! A receive that fails does not say whose message it has lost. So the lane greets every peer again,
//! which brings each one's counts afresh, and breaks a channel whose next frame then stays missing.

use super::alarm::Alarm;
use super::fabric::{Fabric, Polled};
use super::library::Library;
use super::offer::Offer;
use super::outbound::Pending;
use super::peer::Peer;
use super::sharing::Sizes;
use super::slots::{Slot, Slots};
use super::sys::{Opaque, fi_cq_msg_entry};
use super::wire::{Address, Kind};
use crate::job::bootstrap::Identity;
use crate::job::limits::suspect_descriptors;
use crate::job::settings::Settings;
use crate::lane::Payload;
use crate::lane::network::{Channel, Event, Network, Registration, Rights, Transfer};
use crate::{Rank, Raw, Result, Stats, error};
use bytemuck::Zeroable;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// The most completions that one poll handles.
const BATCH: usize = 16;
/// Up to here, copying a write costs less than waiting for its completion.
const INLINE_MAX: usize = 256;
/// Providers that make connections do not report a dead peer: they refuse every request while they
/// try to connect again. This is how long that may last for a peer that was reached before.
const RECONNECTING: Duration = Duration::from_secs(2);
/// The same for a first contact, where the peer may be starting slowly or stopped in a debugger.
const CONNECTING: Duration = Duration::from_secs(300);
/// The most time that one tick counts. A longer gap means that this process was stopped.
const TICK_MAX: Duration = Duration::from_millis(500);

/// A [`Network`] on one reliable, unconnected endpoint of libfabric.
pub(crate) struct OfiLane {
    /// It closes before the memory that it reaches is freed.
    pub(super) fabric: Fabric,
    pub(super) slots: Slots,
    /// The key of each slot.
    pub(super) keys: Vec<u64>,
    /// The slots before this one are a reserve that is not yet registered.
    pub(super) unopened: Slot,
    /// What peers read in order to flush. It stays zero.
    _flush_word: Slots,
    pub(super) sizes: Sizes,
    pub(super) rank: Rank,
    pub(super) job: u64,
    address: Vec<u8>,
    /// By channel.
    pub(super) peers: Vec<Peer>,
    /// By rank.
    pub(super) channels: Vec<Option<u32>>,
    /// By slot.
    pub(super) pending: Vec<Pending>,
    /// Request slots that are not in use, and receive slots that are not posted.
    pub(super) free: Vec<Slot>,
    pub(super) idle: Vec<Slot>,
    /// Buffers for frames that come early.
    pub(super) copies: Vec<Vec<u8>>,
    /// Channels with a control message to send. It has the capacity for all.
    control_queue: Vec<Channel>,
    /// Channels that are broken but not yet reported, and for how long.
    breaking: Vec<(Channel, Duration)>,
    /// Why a receive last failed, if any has.
    loss: Option<String>,
    last_tick: Duration,
    alarm: Alarm,
    pub(super) stats: Stats,
}

impl OfiLane {
    pub(super) fn on(
        library: Library,
        offer: &Offer,
        me: Identity,
        settings: &Settings,
    ) -> Result<Self> {
        let sizes = Sizes::new(&offer.terms, settings, me.size);
        let count = sizes.requests + sizes.receives;
        let (slots, flush_word) = (Slots::new(count)?, Slots::new(1)?);
        let mut fabric = Fabric::open(library, offer, me.size, count)?;
        let usual = slots.range(sizes.reserve..count);
        let public = Rights { remote_read: true, ..Rights::default() };
        // SAFETY: both outlive the fabric, here and in the lane.
        let (own, shown) = unsafe {
            (
                fabric.register(usual, Rights::PRIVATE)?,
                fabric.register(flush_word.all().take(8), public)?,
            )
        };
        let mut lane = Self {
            address: Address { flush_word: shown.start, name: fabric.name()? }.encode(),
            alarm: Alarm::new(fabric.wait_fd())?,
            fabric,
            slots,
            keys: vec![own.local_key; count],
            unopened: sizes.reserve,
            _flush_word: flush_word,
            sizes,
            rank: me.rank,
            job: me.job,
            peers: Vec::new(),
            channels: vec![None; me.size],
            pending: vec![Pending::NONE; sizes.requests],
            free: (sizes.reserve..sizes.requests).rev().collect(),
            idle: (sizes.requests..count).rev().collect(),
            copies: Vec::new(),
            control_queue: Vec::new(),
            breaking: Vec::new(),
            loss: None,
            last_tick: Duration::ZERO,
            stats: Stats::default(),
        };
        lane.post_receives()?;
        Ok(lane)
    }

    /// The provider's name, with the layers on it.
    pub fn provider(&self) -> &str {
        &self.fabric.terms.provider
    }

    /// The provider's name for the device or interface.
    pub fn domain(&self) -> &str {
        &self.fabric.terms.domain
    }

    pub(super) fn add_peer(&mut self, rank: Rank, to: &Address, first: Kind) -> Result<Channel> {
        let channel = self.peers.len();
        self.peers.push(Peer::new(rank, self.fabric.insert(&to.name)?, to.flush_word));
        self.channels[rank] = Some(channel as u32);
        self.control_queue.reserve(self.peers.len());
        self.stats.connections += 1;
        self.alarm.stir();
        self.queue_control(channel, first);
        Ok(channel)
    }

    /// Queues a control message, which the end of each poll tries to send. Each kind serves as the
    /// lesser ones too.
    pub(super) fn queue_control(&mut self, channel: Channel, kind: Kind) {
        let peer = &mut self.peers[channel];
        if !peer.told_goodbye {
            if peer.control.is_none() {
                self.control_queue.push(channel);
            }
            peer.control = peer.control.max(Some(kind));
        }
    }

    fn send_controls(&mut self) {
        for at in (0..self.control_queue.len()).rev() {
            let channel = self.control_queue[at];
            let kind = self.peers[channel].control.expect("a queued channel has a control message");
            let body = if kind == Kind::Hello { Raw::of(&self.address) } else { Raw::EMPTY };
            let is_last = kind == Kind::Goodbye;
            let is_void =
                if is_last { !self.peers[channel].is_in_touch() } else { self.discards(channel) };
            // SAFETY: the address never changes.
            if is_void || unsafe { self.post_message(channel, kind, (&[], body), None) } {
                let peer = &mut self.peers[self.control_queue.swap_remove(at)];
                (peer.control, peer.refused_for, peer.told_goodbye) =
                    (None, Duration::ZERO, is_last);
            }
        }
    }

    /// Breaks a channel, unless it is broken already. A later poll reports it.
    #[cold]
    pub(super) fn fail(&mut self, channel: Channel, cause: &str) {
        let (ours, peer, terms) = (self.rank, &mut self.peers[channel], &self.fabric.terms);
        if peer.fault.is_none() {
            let rank = peer.rank;
            peer.fault = Some(suspect_descriptors(error!(
                PeerFailed(rank),
                "rank {ours} cannot reach rank {rank} through {terms}: {cause}"
            )));
            self.breaking.push((channel, Duration::ZERO));
        }
    }

    /// Breaks the channels whose frames were lost with a failed receive. Returns whether any
    /// other is missing one so far.
    fn find_losers(&mut self, step: Duration) -> bool {
        let Some(cause) = self.loss.clone() else { return false };
        let mut in_doubt = false;
        for channel in 0..self.peers.len() {
            match self.peers[channel].missing_for(step) {
                Some(waited) if waited > RECONNECTING => {
                    self.fail(channel, &format!("a message from it was lost: {cause}"));
                }
                missing => in_doubt |= missing.is_some(),
            }
        }
        in_doubt
    }

    /// Reports the broken channels that touch no memory any more. Returns whether there were any.
    #[cold]
    fn report_broken(&mut self, sink: &mut impl FnMut(Event<'_>)) -> bool {
        let is_quiet = |&mut (channel, _): &mut (Channel, _)| self.peers[channel].in_flight == 0;
        let quiet: Vec<_> = self.breaking.extract_if(.., is_quiet).collect();
        for &(channel, _) in &quiet {
            self.retire(channel, sink);
            let error = self.peers[channel].fault.clone().expect("it broke for a reason");
            sink(Event::Broken { channel, error });
        }
        !quiet.is_empty()
    }

    #[inline]
    fn slot_of(&self, context: Opaque, cause: &str) -> Result<Slot> {
        let slot = self.slots.find(context);
        slot.ok_or_else(|| error!(Device, "{} has failed: {cause}", self.fabric.terms))
    }

    /// What is given to a broken channel is discarded, and so counts as taken.
    #[inline]
    fn discards(&self, channel: Channel) -> bool {
        self.peers[channel].fault.is_some()
    }
}

impl Network for OfiLane {
    fn address(&self) -> Vec<u8> {
        self.address.clone()
    }

    /// Asking for atomics costs `ofi_rxm` its ordering, and most providers run them on the
    /// target's CPU in any case.
    fn has_atomics(&self) -> bool {
        false
    }

    fn inline_max(&self) -> usize {
        self.fabric.terms.inject_max.min(INLINE_MAX)
    }

    fn connect(&mut self, rank: Rank, address: &[u8]) -> Result<Channel> {
        let channel = self.add_peer(rank, &Address::decode(rank, address)?, Kind::Hello)?;
        self.send_controls();
        Ok(channel)
    }

    unsafe fn register(&mut self, memory: Raw, rights: Rights) -> Result<Registration> {
        // SAFETY: the caller keeps `memory` valid for `rights` until it is deregistered.
        let registration = unsafe { self.fabric.register(memory, rights) }?;
        self.stats.registrations += 1;
        Ok(registration)
    }

    fn deregister(&mut self, registration: Registration) {
        self.stats.deregistrations += 1;
        self.fabric.deregister(registration.local_key);
    }

    #[inline(never)]
    unsafe fn send(
        &mut self,
        channel: Channel,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        // SAFETY: the caller keeps `body` readable during the call, which copies it.
        Ok(unsafe { self.send_frame(channel, (head, body), serial) } || self.discards(channel))
    }

    #[inline]
    unsafe fn transfer(
        &mut self,
        channel: Channel,
        transfer: &Transfer,
        serial: u64,
    ) -> Result<usize> {
        assert!(!transfer.op.is_atomic(), "this lane has no atomics");
        let (mut taken, len) = (0, transfer.local.len());
        while taken < len {
            // SAFETY: the caller keeps `transfer.local` valid until it completes or the lane is dropped.
            let piece = unsafe { self.start_piece(channel, transfer, taken, serial) };
            let Some(piece) = piece else { break };
            taken += piece;
        }
        Ok(if self.discards(channel) { len } else { taken })
    }

    #[inline]
    fn flush(&mut self, channel: Channel, serial: u64) -> Result<bool> {
        Ok(self.read_flush_word(channel, serial) || self.discards(channel))
    }

    fn poll(&mut self, sink: &mut impl FnMut(Event<'_>)) -> Result<bool> {
        let mut entries = [fi_cq_msg_entry::zeroed(); BATCH];
        let count = match self.fabric.poll(&mut entries)? {
            Polled::Done(count) => count,
            // It ends like any other request. A failed receive counts as empty.
            Polled::Failed(context, cause) => {
                if let Some(request) = self.pending.get(self.slot_of(context, &cause)?) {
                    self.fail(request.channel, &cause);
                } else {
                    self.loss = Some(cause);
                    (0..self.peers.len())
                        .for_each(|channel| self.queue_control(channel, Kind::Hello));
                }
                entries[0] = fi_cq_msg_entry { op_context: context, ..Zeroable::zeroed() };
                1
            }
        };
        for entry in &entries[..count] {
            let slot = self.slot_of(entry.op_context, "it completed an unknown request")?;
            if slot < self.sizes.requests {
                self.complete(slot, sink);
            } else {
                self.receive(slot, entry.len, sink)?;
                self.idle.push(slot);
            }
            self.alarm.stir();
        }
        self.post_receives()?;
        if !self.control_queue.is_empty() {
            self.send_controls();
        }
        Ok((!self.breaking.is_empty() && self.report_broken(sink)) || count > 0)
    }

    /// The peer's agent wakes by itself: see [`Alarm`].
    fn wake(&mut self, _: Channel) -> Result<()> {
        Ok(())
    }

    fn tick(&mut self, now: Duration) -> Result<bool> {
        let step = now.saturating_sub(std::mem::replace(&mut self.last_tick, now)).min(TICK_MAX);
        self.send_controls();
        for at in 0..self.control_queue.len() {
            let channel = self.control_queue[at];
            let peer = &mut self.peers[channel];
            // While the queue that all peers share is nearly full, a refusal means nothing.
            if peer.in_flight == 0 && self.free.len() > self.sizes.spare {
                peer.refused_for += step;
            }
            if peer.was_reached && peer.refused_for > RECONNECTING {
                self.fail(channel, "the connection was lost. See that rank's output");
            } else if peer.refused_for > CONNECTING {
                self.fail(channel, "it does not answer. Check the route and the firewall");
            }
        }
        for (channel, waited) in &mut self.breaking {
            *waited += step;
            let peer = &self.peers[*channel];
            if let Some(fault) = &peer.fault
                && *waited > RECONNECTING
                && peer.in_flight > 0
            {
                return Err(fault.clone());
            }
        }
        Ok(self.find_losers(step) || !self.control_queue.is_empty() || !self.breaking.is_empty())
    }

    fn event_fds(&self) -> Result<Vec<OwnedFd>> {
        Ok(vec![self.alarm.fd()?])
    }

    fn arm(&mut self, everything: bool) -> Result<()> {
        if !everything {
            return self.alarm.look_in_later(self.fabric.wait_fd());
        }
        // No event tells when a request that was refused can be made.
        let suffices =
            self.fabric.try_wait() && self.control_queue.is_empty() && self.idle.is_empty();
        self.alarm.listen(self.fabric.wait_fd(), suffices)
    }

    fn stats(&self) -> Stats {
        Stats { doorbells: self.stats.work_requests, ..self.stats }
    }
}
