//! How peers share the slots for requests, so that those which have stopped cannot take them all.
//!
//! A peer may hold as many slots as are still free, up to its depth, so each leaves some for the next.
//! It can also always have a few. If none is free for that, the lane opens more from a reserve, which
//! costs no memory until then.

use super::lane::OfiLane;
use super::offer::Terms;
use super::slots::Slot;
use crate::job::settings::Settings;
use crate::lane::network::{Channel, Rights};

/// The requests that a peer can have whatever the others hold.
const ASSURED: usize = 4;
/// The most slots in the reserve, and how many of them are opened at a time.
const RESERVE_MAX: usize = 4096;
const RESERVE_STEP: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// Slots for requests to peers. They come first, and those for receives after them.
    pub requests: usize,
    /// How many of the first of them are the reserve.
    pub reserve: usize,
    pub receives: usize,
    /// The requests that one peer may have.
    pub depth: usize,
    /// The slots that only the lane's own messages may take.
    pub spare: usize,
}

impl Sizes {
    pub fn new(terms: &Terms, settings: &Settings, ranks: usize) -> Self {
        // All peers also share the provider's queue, so the reserve must fit in that.
        let usual = (2 * settings.send_depth as usize).min(terms.send_depth / 2).max(2);
        let room = terms.send_depth.saturating_sub(usual).min(RESERVE_MAX);
        let reserve = room.min((ASSURED + 1) * ranks);
        let receives = (settings.recv_depth as usize).min(terms.recv_depth).max(1);
        Self {
            requests: usual + reserve,
            reserve,
            receives,
            depth: usual / 2,
            spare: usual.div_ceil(8),
        }
    }
}

impl OfiLane {
    /// The slot that the caller's next request on `channel` will take, if it may make one.
    #[inline]
    pub(super) fn vacancy(&mut self, channel: Channel) -> Option<Slot> {
        let (peer, Sizes { depth, spare, .. }) = (&self.peers[channel], self.sizes);
        let (held, free) = (peer.queued.max(peer.in_flight), self.free.len().saturating_sub(spare));
        let may_have_one =
            peer.is_heard && peer.fault.is_none() && held < depth.min(free.max(ASSURED));
        if may_have_one { self.free_slot(spare) } else { None }
    }

    /// The last free slot, if taking it leaves `spare` others.
    #[inline]
    pub(super) fn free_slot(&mut self, spare: usize) -> Option<Slot> {
        while self.free.len() <= spare {
            self.open_more()?;
        }
        self.free.last().copied()
    }

    #[cold]
    fn open_more(&mut self) -> Option<()> {
        // If they cannot be registered, the reserve is given up.
        let end = Some(std::mem::take(&mut self.unopened)).filter(|&end| end != 0)?;
        let start = end.saturating_sub(RESERVE_STEP);
        // SAFETY: the slots outlive the fabric.
        let opened =
            unsafe { self.fabric.register(self.slots.range(start..end), Rights::PRIVATE) }.ok()?;
        self.keys[start..end].fill(opened.local_key);
        self.free.extend(start..end);
        self.unopened = start;
        Some(())
    }
}
