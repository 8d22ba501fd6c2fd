//! Finding the region and the bytes that an access to a window names.
//!
//! Invariant: an access that is refused, because its bytes are not all there or no epoch allows it,
//! has started nothing.

use super::epochs::Entry;
use super::{CLOSED, RawWindow, Reach, Target};
use farside_transport::{Error, Part, Rank, Remote, Result, Ticket, error};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

/// One piece of an access to a dynamic window: an attached region, its range of addresses, and the
/// range of the access's packed bytes that lies in it.
type Piece<R> = (Arc<R>, Range<usize>, Range<usize>);

impl<R> Target<R> {
    /// Converts a displacement to an offset in the target's region. It is `None` unless `len`
    /// bytes, and at least one, lie there.
    #[inline(always)]
    fn offset(&self, displacement: usize, len: usize) -> Option<usize> {
        let offset = displacement.checked_mul(self.unit)?;
        (offset.checked_add(len.max(1))? <= self.size).then(|| self.start + offset)
    }
}

impl<R: Reach> RawWindow<R> {
    /// Prepares an access to the `len` bytes at a displacement of `rank`'s memory, and returns
    /// their region and offset. It gives `None` if there is no such rank or the bytes are out of
    /// range, and always in a dynamic window.
    #[inline(always)]
    pub fn locate(
        &self,
        rank: Rank,
        displacement: usize,
        len: usize,
    ) -> Result<Option<(&R, usize)>> {
        let Some(target) = self.targets.get(rank) else { return Ok(None) };
        let Some(offset) = target.offset(displacement, len) else { return Ok(None) };
        Ok(Some((self.region_of(rank, target)?, offset)))
    }

    /// The fast path of [`locate`](Self::locate). It also gives `None` unless the open epoch has
    /// already accessed that rank.
    #[inline(always)]
    pub fn locate_open(&self, rank: Rank, displacement: usize, len: usize) -> Option<(&R, usize)> {
        let target = self.targets.get(rank).filter(|it| it.state.load(Acquire) != CLOSED)?;
        Some((self.attached(target)?, target.offset(displacement, len)?))
    }

    /// Prepares an access to the `len` bytes at a displacement of `rank`'s memory, and returns
    /// their region. The window must not be dynamic.
    #[inline(always)]
    pub(super) fn region(&self, rank: Rank, displacement: usize, len: usize) -> Result<&R> {
        let target = self.target(rank)?;
        let start = displacement.saturating_mul(target.unit);
        match start..start.saturating_add(len) {
            bytes if bytes.end <= target.size => self.region_of(rank, target),
            bytes => Err(self.outside(rank, bytes)),
        }
    }

    #[inline(always)]
    fn region_of<'a>(&'a self, rank: Rank, target: &'a Target<R>) -> Result<&'a R> {
        if target.state.load(Acquire) == CLOSED {
            self.open(rank)?;
        }
        self.data(target).get(&self.transport)
    }

    #[cold]
    fn outside(&self, rank: Rank, bytes: Range<usize>) -> Error {
        let Target { size, unit, .. } = self.targets[rank];
        error!(
            Range,
            "bytes {bytes:?} are not inside rank {rank}'s window of {size} bytes, where a \
             displacement counts units of {unit}"
        )
    }

    /// The byte that a displacement names in `rank`'s memory. In a dynamic window it is an address.
    #[inline]
    pub fn offset_of(&self, rank: Rank, displacement: usize) -> Result<isize> {
        let offset = displacement.saturating_mul(self.target(rank)?.unit);
        offset.try_into().map_err(|_| self.outside(rank, offset..offset))
    }

    /// Starts an access to `part` of `rank`'s memory, which must not be empty. `start` is called
    /// for each region that the access touches, with the region, the part that lies in it, and the
    /// matching range of packed bytes.
    ///
    /// Only a dynamic window has several regions, and an access to several is locally complete on
    /// return.
    #[inline]
    pub fn access(
        &self,
        rank: Rank,
        part: &Part<'_>,
        mut start: impl FnMut(&Remote, &Part<'_>, Range<usize>) -> Result<Ticket>,
    ) -> Result<Ticket> {
        let (target, span) = (self.target(rank)?, part.span());
        if self.listings.is_none() {
            if span.end > target.size {
                return Err(self.outside(rank, span));
            }
            let part = part.shifted(target.start as isize);
            return start(self.region_of(rank, target)?.bytes(), &part, 0..part.size());
        }
        let (region, addresses) = self.attached_at(rank, span.start)?;
        if span.end > addresses.end {
            return self.access_several(rank, part, start);
        }
        self.enter(rank)?;
        start(region.bytes(), &part.shifted(-(addresses.start as isize)), 0..part.size())
    }

    #[inline(never)]
    fn access_several(
        &self,
        rank: Rank,
        part: &Part<'_>,
        mut start: impl FnMut(&Remote, &Part<'_>, Range<usize>) -> Result<Ticket>,
    ) -> Result<Ticket> {
        let (mut pieces, mut done) = (Vec::<Piece<R>>::new(), 0);
        for mut block in part.blocks() {
            while !block.is_empty() {
                if !pieces.last().is_some_and(|piece| piece.1.contains(&block.start)) {
                    let (region, addresses) = self.attached_at(rank, block.start)?;
                    if !part.is_boundary(done) {
                        return Err(error!(
                            Range,
                            "the value at address {:#x} is not inside one region that rank {rank} \
                             has attached",
                            block.start
                        ));
                    }
                    pieces.push((region, addresses, done..done));
                }
                let (_, addresses, packed) = pieces.last_mut().expect("one holds the address");
                let len = block.len().min(addresses.end - block.start);
                (block.start, done) = (block.start + len, done + len);
                packed.end = done;
            }
        }
        self.enter(rank)?;
        let mut tickets = Vec::with_capacity(pieces.len());
        let started = pieces.iter().try_for_each(|(region, addresses, packed)| {
            let piece = part.slice(packed.clone()).shifted(-(addresses.start as isize));
            start(region.bytes(), &piece, packed.clone()).map(|ticket| tickets.push(ticket))
        });
        // Wait for the started pieces even after an error, so that no buffer is still in use when
        // it is returned.
        let completed = tickets.into_iter().try_for_each(|ticket| self.transport.complete(ticket));
        started.and(completed).map(|()| Ticket::DONE)
    }

    /// The region that `rank` has attached around `address` of a dynamic window, and its addresses.
    pub(super) fn attached_at(&self, rank: Rank, address: usize) -> Result<(Arc<R>, Range<usize>)> {
        let target = self.target(rank)?;
        // The target may attach the memory as late as just before its post or its unlock.
        if target.state.load(Acquire) == CLOSED
            && self.epochs.with(|epochs| epochs.entry(rank))? != Entry::Fenced
        {
            self.open(rank)?;
        }
        let signals = target.signals.get(&self.transport)?;
        let listing = &self.listings.as_ref().expect("the window is dynamic")[rank];
        let found = listing.lock().find(signals, address as u64)?;
        found.map(|(region, at)| (region, at.start as usize..at.end as usize)).ok_or_else(|| {
            error!(
                Range,
                "address {address:#x} is not inside a region that rank {rank} has attached"
            )
        })
    }
}
