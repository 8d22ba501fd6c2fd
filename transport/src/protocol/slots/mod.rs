//! Standing slots between two ranks of a node, for data whose receiver knows what it waits for.
//!
//! A slot has a key, and its receiver looks for that key in the [ring] of one sender. So there
//! is no queue, no request and no matching. All communicators of a worker share its rings.
//!
//! A rank that has sent to a peer a few times carves a ring from its arena, and offers it in a tagged
//! message. Until the peer has accepted, and whenever no slot is free, there is no [`Vacancy`], and
//! the caller sends a tagged message instead. So nothing waits for set-up.
//!
//! Invariant: a ring lasts as long as its worker. Bytes that do not fit a slot lie in a [`Slab`], which
//! the receiver keeps, or else in a block of the sender's arena, which it keeps until the slot has been taken.

mod ring;

use super::Worker;
use crate::lane::shm::mailbox::{MappedMailbox, sleeper};
use crate::memory::arena::Block;
use crate::memory::headroom::Need;
use crate::memory::mapping::Mapping;
use crate::{Envelope, Fit, Rank, Raw, Result, Selector, Slab, error};
use ring::{INLINE_MAX, Ring, SLOTS, Taken};
use std::sync::Arc;

/// The context of the messages that offer rings.
const OFFERS: u64 = 0x736c_6f74_735f_6f66;

/// A peer is offered a ring when it has been sent to this often.
const OFFERED_AFTER: u32 = 4;

/// A slot keeps a block of up to this many bytes for its next use. Longer ones go back to the arena.
const KEPT_MAX: usize = 4096;

/// In a slot, marks the word of a slab. Without it, the slot has an offset in its sender's shared file.
const IN_SLAB: u64 = 1 << 63;

/// Each end asks for the lines of the slot that is so many after its own. A stream of calls would
/// otherwise wait for one line at a time.
const AHEAD: u64 = 4;

/// How often a sender looks at a full ring in vain, before it takes its receiver to be elsewhere.
const PATIENCE: u32 = 500;

/// Another rank of this node.
#[derive(Clone, Copy, Debug)]
pub struct SlotPeer(usize);

impl SlotPeer {
    #[inline]
    pub(super) fn member(self) -> usize {
        self.0
    }
}

/// Whether a sender can have a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vacancy {
    /// The next one is free.
    Free,
    /// None is, but it pays to ask again at once. That answer is given only so many times.
    Soon,
    /// Send a message.
    None,
}

/// Room for the bytes of a slot that is still to be filled.
pub struct SlotRoom(Room);

enum Room {
    Block(Block),
    Slab(Slab),
}

impl SlotRoom {
    /// Its bytes, which are the holder's alone. They may be more than were asked for.
    #[inline]
    pub fn bytes(&self) -> Raw {
        match &self.0 {
            Room::Block(block) => block.bytes(),
            Room::Slab(slab) => slab.bytes(),
        }
    }
}

/// A slot that has been found.
pub struct Filled {
    number: u64,
    /// A word that its sender chose.
    pub note: u32,
    /// They are the receiver's, to read and write, until it takes the slot or finds another.
    pub bytes: Raw,
}

#[derive(Default)]
pub(super) struct Slots {
    /// By the index among the node's members, as far as any has been asked for.
    peers: Vec<Peer>,
    /// The long blocks of slots that may not have been taken, with their peers and numbers.
    lent: Vec<(usize, u64, Block)>,
}

#[derive(Default)]
struct Peer {
    /// How often it was sent to while it had no ring.
    uses: u32,
    outbox: Option<Box<Outbox>>,
    inbox: Option<Inbox>,
}

struct Outbox {
    ring: Block,
    /// The number of the last slot that was filled.
    sent: u64,
    /// As last seen. Looking again costs a cache miss.
    taken: Taken,
    /// The last number that this leaves room for.
    limit: u64,
    patience: u32,
    /// The receiver's count of messages that found no slot, as last seen.
    overflow: u32,
    receiver: MappedMailbox,
    kept: [Option<Block>; SLOTS as usize],
}

struct Inbox {
    ring: Raw,
    _mapping: Arc<Mapping>,
    taken: Taken,
    overflow: u32,
    /// The mapping that held the last block, and its offset in the sender's file.
    view: (u64, Arc<Mapping>),
}

impl Outbox {
    #[inline]
    fn ring(&self) -> &Ring {
        // SAFETY: the block is large and aligned enough, was zeroed, and lives as long as `self`. The
        // peer changes only a ring's atomics and cells.
        unsafe { &*self.ring.bytes().ptr().cast() }
    }

    fn is_taken(&mut self, number: u64) -> bool {
        self.taken.includes(number) || self.look_again().includes(number)
    }

    #[inline(always)]
    fn look_again(&mut self) -> Taken {
        let taken = self.ring().taken();
        self.hear(taken);
        self.taken
    }

    #[inline(always)]
    fn hear(&mut self, taken: Taken) {
        if taken > self.taken {
            (self.taken, self.limit, self.patience) = (taken, taken.limit(), PATIENCE);
        }
    }

    /// Whether the next slot is known to be free.
    #[inline(always)]
    fn has_room(&self) -> bool {
        self.sent < self.limit
    }

    /// The same after a new look, if need be.
    #[inline(always)]
    fn finds_room(&mut self) -> bool {
        self.has_room() || self.look_again().limit() > self.sent
    }

    /// The bytes of the next slot.
    #[inline(always)]
    fn next_body(&self) -> Raw {
        assert!(self.has_room());
        self.ring().slot(self.sent + 1).body()
    }

    /// Hands the next slot to its receiver, and returns whether that may be asleep.
    #[inline(always)]
    fn publish(&mut self, label: (u64, u32), len: usize, inbox: &Option<Inbox>) -> bool {
        let number = self.sent + 1;
        let taken_back = inbox.as_ref().map_or(Taken::default(), |inbox| inbox.taken);
        let (ring, is_far_ahead) = (self.ring(), number + AHEAD > self.limit);
        ring.slot(number).publish(number, label, len as u32, taken_back);
        if !is_far_ahead {
            ring.slot(number + AHEAD).lines(len).for_each(Raw::prefetch_to_write);
        }
        self.sent = number;
        self.receiver.has_alarm(sleeper::ANY)
    }

    /// Fetches the lines that the next slot's bytes are likely to be written to, while this rank has
    /// time to spare. Its receiver had them last.
    #[inline]
    fn prepare(&self, len: usize) {
        if let Some(next) = &self.kept[((self.sent + 1) % SLOTS) as usize]
            && self.has_room()
        {
            let bytes = next.bytes().take(len);
            (0..bytes.len()).step_by(64).for_each(|at| bytes.skip(at).prefetch_to_write());
        }
    }
}

impl Inbox {
    #[inline]
    fn ring(&self) -> &Ring {
        // SAFETY: these are the bytes of the sender's ring, aligned and mapped for as long as `self`
        // lives. The sender changes only a ring's atomics and cells.
        unsafe { &*self.ring.ptr().cast() }
    }
}

/// The offset in a shared file at which `mapping` starts, given that `part` of it lies at `offset`.
fn view_of(offset: u64, part: Raw, mapping: Arc<Mapping>) -> (u64, Arc<Mapping>) {
    (offset - (part.ptr().addr() - mapping.bytes().ptr().addr()) as u64, mapping)
}

/// The sender's half.
impl Worker<'_> {
    /// `rank` as the other end of slots, if it shares memory with this one.
    #[inline]
    pub fn slot_peer(&mut self, rank: Rank) -> Option<SlotPeer> {
        let member = self.state.node.members().binary_search_by_key(&rank, |it| it.rank).ok()?;
        let peers = &mut self.slots.peers;
        if peers.len() <= member {
            peers.resize_with(member + 1, Peer::default);
        }
        Some(SlotPeer(member))
    }

    /// Whether the next slot to `peer` can be filled.
    #[inline(always)]
    pub fn vacancy(&mut self, peer: SlotPeer) -> Result<Vacancy> {
        match &self.slots.peers[peer.0].outbox {
            Some(outbox) if outbox.has_room() => Ok(Vacancy::Free),
            _ => self.look_for_vacancy(peer),
        }
    }

    #[inline(never)]
    fn look_for_vacancy(&mut self, peer: SlotPeer) -> Result<Vacancy> {
        let Peer { uses, outbox, .. } = &mut self.slots.peers[peer.0];
        let Some(outbox) = outbox else {
            *uses = (*uses + 1) % OFFERED_AFTER;
            return if *uses == 0 { self.offer_ring(peer) } else { Ok(()) }.map(|()| Vacancy::None);
        };
        if outbox.finds_room() {
            return Ok(Vacancy::Free);
        }
        // A receiver that is taking messages will come back to the ring, unless more are sent meanwhile.
        let overflow = outbox.ring().overflow();
        if std::mem::replace(&mut outbox.overflow, overflow) != overflow {
            outbox.patience = PATIENCE;
        }
        Ok(if outbox.taken.is_accepted() && outbox.patience > 0 && !self.in_background {
            outbox.patience -= 1;
            Vacancy::Soon
        } else {
            Vacancy::None
        })
    }

    /// Offers `peer` a ring, if the arena has room. The message has no bytes: its envelope says where
    /// the ring lies.
    #[cold]
    fn offer_ring(&mut self, peer: SlotPeer) -> Result<()> {
        let Some(ring) = self.state.node.arena().carve(size_of::<Ring>()) else { return Ok(()) };
        // SAFETY: a block that was just carved is valid, and nobody else has it.
        unsafe { ring.bytes().ptr().write_bytes(0, size_of::<Ring>()) };
        let (source, tag) = (ring.offset() as u32, (ring.offset() >> 32) as u32);
        let (taken, patience, overflow, kept) = Default::default();
        let receiver = self.state.node.members()[peer.0].mailbox().clone();
        let outbox = Outbox { ring, sent: 0, taken, limit: 0, patience, overflow, receiver, kept };
        self.slots.peers[peer.0].outbox = Some(Box::new(outbox));
        let to = Envelope { peer: self.rank_of(peer), context: OFFERS, source, tag };
        // SAFETY: it names no memory.
        let request = unsafe { self.start_send(to, Raw::EMPTY.into(), false) }?;
        self.abandon(request, Box::new(()));
        Ok(())
    }

    fn rank_of(&self, peer: SlotPeer) -> Rank {
        self.state.node.members()[peer.0].rank
    }

    /// Room for `len` bytes of a later slot to `peer`, if there is any. Blocks that have been taken
    /// return first, so that the same few stay in the caches.
    pub fn slot_room(&mut self, peer: SlotPeer, len: usize) -> Option<SlotRoom> {
        if let Some(slab) = (len > KEPT_MAX).then(|| self.take_slab(peer, len)).flatten() {
            return Some(SlotRoom(Room::Slab(slab)));
        }
        let Slots { peers, lent } = &mut self.slots;
        lent.retain(|&(peer, number, _)| {
            peers[peer].outbox.as_mut().is_some_and(|outbox| !outbox.is_taken(number))
        });
        self.state.node.arena().carve(len.next_power_of_two()).map(|it| SlotRoom(Room::Block(it)))
    }

    /// Gives back a room that no slot to `peer` has taken.
    ///
    /// # Safety
    /// It must be from this worker, and its bytes must not be used again.
    pub unsafe fn return_room(&mut self, peer: SlotPeer, room: SlotRoom) {
        if let Room::Slab(slab) = room.0 {
            // SAFETY: the caller has it from this worker, and is done with it.
            unsafe { self.keep_slab(peer, Some(slab)) };
        }
    }

    /// Sends `len` bytes in the next slot: those that are `prepared`, or else those that `fill`
    /// writes. The `label` is its key and its note. Returns the slot's number, unless there is no memory for the bytes.
    ///
    /// # Panics
    /// Unless the [vacancy](Worker::vacancy) is free, and a prepared room holds `len` bytes.
    #[inline(always)]
    pub fn fill_slot(
        &mut self,
        peer: SlotPeer,
        label: (u64, u32),
        len: usize,
        prepared: Option<SlotRoom>,
        fill: impl FnOnce(Raw),
    ) -> Option<u64> {
        let is_prepared = prepared.is_some();
        let (room, offset) = if !is_prepared && len <= INLINE_MAX {
            std::mem::forget(prepared); // there is none, and this spares the look at it
            (None, 0)
        } else {
            self.block_for(peer, len, prepared).map(|(room, offset)| (Some(room), offset))?
        };
        let Peer { outbox, inbox, .. } = &mut self.slots.peers[peer.0];
        let outbox = outbox.as_mut().expect("it has a vacancy");
        let body = outbox.next_body();
        if !is_prepared {
            fill(room.unwrap_or(body).slice(0, len));
        }
        if let Some(room) = room {
            let offset = offset.to_ne_bytes();
            // SAFETY: the slot is free, so its body is this rank's alone, and so is the block.
            unsafe {
                body.copy_from(if len <= INLINE_MAX {
                    room.slice(0, len)
                } else {
                    Raw::of(&offset)
                })
            };
        }
        let (may_sleep, number) = (outbox.publish(label, len, inbox), outbox.sent);
        if (INLINE_MAX + 1..=KEPT_MAX).contains(&len) {
            outbox.prepare(len);
        }
        self.note_slot(peer, if is_prepared { 0 } else { len }, may_sleep);
        Some(number)
    }

    /// Sends `bytes` in the next slot, if that is free now. It never offers a ring.
    ///
    /// # Safety
    /// They must be valid for reads during the call.
    #[inline(always)]
    pub unsafe fn try_fill_slot(&mut self, peer: SlotPeer, label: (u64, u32), bytes: Raw) -> bool {
        let Peer { outbox: Some(outbox), inbox, .. } = &mut self.slots.peers[peer.0] else {
            return false;
        };
        if !outbox.finds_room() {
            return false;
        }
        // SAFETY: the caller vouches for the bytes, and the room is this rank's until it is published.
        let fill = move |room: Raw| unsafe { room.copy_from(bytes) };
        if bytes.len() > INLINE_MAX {
            return self.fill_block(peer, label, bytes.len(), fill);
        }
        if !bytes.is_empty() {
            fill(outbox.next_body());
        }
        let may_sleep = outbox.publish(label, bytes.len(), inbox);
        self.note_slot(peer, bytes.len(), may_sleep);
        true
    }

    #[inline(never)]
    fn fill_block(
        &mut self,
        peer: SlotPeer,
        label: (u64, u32),
        len: usize,
        fill: impl FnOnce(Raw),
    ) -> bool {
        self.fill_slot(peer, label, len, None, fill).is_some()
    }

    #[inline(always)]
    fn note_slot(&mut self, peer: SlotPeer, copied: usize, may_sleep: bool) {
        self.stats.staged_bytes += copied as u64;
        if may_sleep {
            self.state.node.alert(peer.0, sleeper::ANY);
        }
    }

    /// Bytes that the next slot to `peer` can have until it is taken, and the word that leads to them.
    #[inline(never)]
    fn block_for(
        &mut self,
        peer: SlotPeer,
        len: usize,
        prepared: Option<SlotRoom>,
    ) -> Option<(Raw, u64)> {
        let outbox = self.slots.peers[peer.0].outbox.as_mut()?;
        let number = outbox.sent + 1;
        // The block that is kept for this slot may still be its receiver's.
        assert!(outbox.has_room());
        if prepared.is_none() && len <= KEPT_MAX {
            let kept = &mut outbox.kept[(number % SLOTS) as usize];
            if kept.as_ref().is_none_or(|block| block.bytes().len() < len) {
                *kept = self.state.node.arena().carve(len.next_power_of_two());
            }
            return kept.as_ref().map(|block| (block.bytes(), block.offset()));
        }
        let room = prepared.or_else(|| self.slot_room(peer, len))?;
        let bytes = room.bytes().slice(0, len);
        Some(match room.0 {
            Room::Slab(slab) => (bytes, IN_SLAB | slab.into_word()),
            Room::Block(block) => {
                let offset = block.offset();
                self.slots.lent.push((peer.0, number, block));
                (bytes, offset)
            }
        })
    }

    /// Whether `peer` has taken the slot with that number, which had 4 KiB at least. If not,
    /// its library is wanted, and it is
    /// an error if its program is over.
    pub fn is_slot_taken(&mut self, peer: SlotPeer, number: u64) -> Result<bool> {
        if self.slots.peers[peer.0].outbox.as_mut().is_none_or(|outbox| outbox.is_taken(number)) {
            return Ok(true);
        }
        let from = Selector { peer: Some(self.rank_of(peer)), context: OFFERS, tag: None };
        let endpoint = self.endpoint_to(self.rank_of(peer))?;
        self.state.endpoints.want(endpoint);
        self.check_senders(from).map(|()| false)
    }
}

/// The receiver's half.
impl Worker<'_> {
    /// Whether `peer` can send to this rank in slots. It accepts an offer that has come.
    #[inline]
    pub fn has_slots_from(&mut self, peer: SlotPeer) -> Result<bool> {
        Ok(self.slots.peers[peer.0].inbox.is_some() || self.accept_ring(peer)?)
    }

    #[inline(never)]
    fn accept_ring(&mut self, peer: SlotPeer) -> Result<bool> {
        let from = Selector { peer: Some(self.rank_of(peer)), context: OFFERS, tag: None };
        let Some(offer) = self.probe(from)? else { return Ok(false) };
        // SAFETY: it names no memory.
        let request = unsafe { self.start_recv(from, Raw::EMPTY.into(), Fit::Cut) }?;
        self.abandon(request, Box::new(()));
        let offset = u64::from(offer.tag) << 32 | u64::from(offer.source);
        let mapped =
            self.state.node.members()[peer.0].view(offset, size_of::<Ring>(), Need::Optional).ok();
        // If it cannot be mapped, the peer goes on sending messages.
        let Some((ring, mapping)) = mapped.filter(|(it, _)| it.ptr().cast::<Ring>().is_aligned())
        else {
            return Ok(false);
        };
        let view = view_of(offset, ring, mapping.clone());
        let inbox = Inbox { ring, _mapping: mapping, taken: Taken::NONE, overflow: 0, view };
        inbox.ring().set_taken(Taken::NONE);
        self.slots.peers[peer.0].inbox = Some(inbox);
        Ok(true)
    }

    /// The slot with `key` that `peer` has filled, if there is one.
    #[inline(always)]
    pub fn find_slot(&mut self, peer: SlotPeer, key: u64) -> Result<Option<Filled>> {
        let Some(inbox) = &self.slots.peers[peer.0].inbox else { return Ok(None) };
        let Some(number) = inbox.ring().find(inbox.taken, key) else { return Ok(None) };
        let slot = inbox.ring().slot(number);
        let (note, len) = slot.label();
        if len <= INLINE_MAX {
            return Ok(Some(Filled { number, note, bytes: slot.body().slice(0, len) }));
        }
        let (offset, (start, mapping)) = (slot.word(), &inbox.view);
        let bytes = match mapping.bytes().get(offset.wrapping_sub(*start) as usize, len) {
            Some(bytes) => bytes,
            None => self.find_bytes(peer, offset, len)?,
        };
        Ok(Some(Filled { number, note, bytes }))
    }

    /// Whether `peer` has filled any slot. If that is not the one that is due, it may have sent a
    /// message in place of that.
    #[inline]
    pub fn has_any_slot(&self, peer: SlotPeer) -> bool {
        self.slots.peers[peer.0].inbox.as_ref().is_some_and(|it| it.ring().has_any(it.taken))
    }

    /// The slab that a slot's word names, if it names one.
    #[inline]
    fn slab_in(&self, word: u64, len: usize) -> Option<Slab> {
        // SAFETY: the slot has sent the slab, and only taking the slot keeps it.
        unsafe { self.slab_of(word ^ IN_SLAB, len) }
    }

    /// The bytes of a slot that are not in the mapping that held the last block.
    #[inline(never)]
    fn find_bytes(&mut self, peer: SlotPeer, offset: u64, len: usize) -> Result<Raw> {
        if let Some(slab) = self.slab_in(offset, len) {
            return Ok(slab.bytes());
        }
        let rank = self.rank_of(peer);
        let (bytes, mapping) =
            self.state.node.members()[peer.0].view(offset, len, Need::Vital).map_err(|cause| {
                error!(
                    Resource,
                    "rank {rank}'s buffer cannot be mapped: {cause}. Raise `ulimit -v` or \
                     vm.max_map_count"
                )
            })?;
        let inbox = self.slots.peers[peer.0].inbox.as_mut().expect("it has a filled slot");
        inbox.view = view_of(offset, bytes, mapping);
        Ok(bytes)
    }

    /// Gives `peer` back the slot that was found last. If it `was_early`, the sender may be far ahead.
    #[inline(always)]
    pub fn take_slot(&mut self, peer: SlotPeer, slot: Filled, was_early: bool) {
        let Peer { outbox, inbox, .. } = &mut self.slots.peers[peer.0];
        let inbox = inbox.as_mut().expect("it has a filled slot");
        if let Some(outbox) = outbox {
            outbox.hear(inbox.ring().slot(slot.number).taken_back());
        }
        if was_early {
            inbox.ring().slot(slot.number + AHEAD).lines(slot.bytes.len()).for_each(Raw::prefetch);
        }
        let (before, is_long) = (inbox.taken, slot.bytes.len() >= KEPT_MAX);
        inbox.taken = before.with(slot.number);
        // Telling costs a cache miss if the sender is looking, so short slots are told a few at a time.
        if is_long {
            self.take_long(peer, slot.number);
        } else if inbox.taken.is_news_after(before) {
            inbox.ring().set_taken(inbox.taken);
        }
    }

    /// Notes that a message from `peer` has been taken in place of a slot. Now and then it tells the
    /// sender, who would otherwise stay ahead for good, since messages are quicker to send than to take.
    pub fn note_overflow(&mut self, peer: SlotPeer) {
        let Some(inbox) = &mut self.slots.peers[peer.0].inbox else { return };
        inbox.overflow = inbox.overflow.wrapping_add(1);
        if inbox.overflow.is_multiple_of(SLOTS as u32 / 4) {
            inbox.ring().set_overflow(inbox.overflow);
        }
    }

    /// Keeps the slab of a long slot that has just been taken, and tells its sender, who may be asleep.
    #[inline(never)]
    fn take_long(&mut self, peer: SlotPeer, number: u64) {
        let inbox = self.slots.peers[peer.0].inbox.as_ref().expect("it has a filled slot");
        // Once the sender is told, it may fill the slot again.
        let word = inbox.ring().slot(number).word();
        inbox.ring().set_taken(inbox.taken);
        // SAFETY: the slot's bytes were the caller's only until it was taken.
        unsafe { self.keep_slab(peer, self.slab_in(word, 0)) };
        self.state.node.alert(peer.0, sleeper::ANY);
    }
}
