//! Blocking collectives on the caller's memory.
//!
//! A call cuts its data into pieces. It copies each into a cached plan, runs that, and copies the
//! result out, so its memory is bounded whatever the count. A plan has *room* for a little more
//! than its piece, so that calls of similar sizes share it; the rest travels along unread. The
//! neighbour [`exchange`] alone works otherwise.
//!
//! Invariant: pieces and their room follow from arguments that all ranks share.

mod cache;
mod exchange;
mod payload;

pub(crate) use cache::Cache;
pub use cache::{CACHED_BYTES_MAX, CACHED_PLANS_MAX};
pub(crate) use exchange::Pending;
pub use payload::{Payload, payload};

use crate::schedule::SLOT_MAX;
use crate::{Collective, Operands, Team};
use farside_datatype::{Element, Kernel, Op};
use farside_transport::{Rank, Result, error};
use std::sync::PoisonError;

/// The most bytes in a piece of a blocking collective. Every piece but a block's last is a multiple
/// of [`PIECE_MIN`].
pub const PIECE_MAX: usize = 1 << 20;

/// A block of up to this many bytes is never cut.
pub const PIECE_MIN: usize = 64;

/// Blocking collectives. All ranks must call them in the same order, with the same arguments but
/// for the payload. With no bytes to move, a call only checks its arguments.
impl Team {
    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        self.run((Collective::Barrier, None), &mut (), |_, _| (), |_, _| ())
    }

    /// Copies `bytes` from `root` to every other rank.
    #[inline]
    pub fn broadcast(
        &self,
        root: Rank,
        bytes: usize,
        data: &mut (impl Payload + ?Sized),
    ) -> Result<()> {
        Collective::Broadcast { root, bytes }.check(self.shape())?;
        let is_root = self.rank() == root;
        pieces(bytes, PIECE_MAX).try_for_each(|(offset, len)| {
            self.run(
                (Collective::Broadcast { root, bytes: room(len) }, None),
                data,
                |data, send| _ = is_root.then(|| data.fill(0, offset, &mut send[..len])),
                |data, recv| _ = (!is_root).then(|| data.drain(0, offset, &recv[..len])),
            )
        })
    }

    /// Gives every rank `bytes` from each.
    #[inline]
    pub fn allgather(&self, bytes: usize, data: &mut (impl Payload + ?Sized)) -> Result<()> {
        Collective::Allgather { bytes }.check(self.shape())?;
        let share = (2 * PIECE_MAX) >> self.size().next_power_of_two().ilog2();
        pieces(bytes, share.clamp(PIECE_MIN, PIECE_MAX)).try_for_each(|(offset, len)| {
            let bytes = room(len);
            self.run(
                (Collective::Allgather { bytes }, None),
                data,
                |data, send| data.fill(self.rank(), offset, &mut send[..len]),
                |data, recv| {
                    for rank in 0..self.size() {
                        data.drain(rank, offset, &recv[rank * bytes..][..len]);
                    }
                },
            )
        })
    }

    /// Combines the ranks' `count` elements, one by one. Every rank gets the same bits, in every
    /// call with the same count and team layout. The payload sees whole, aligned elements.
    #[inline]
    pub fn allreduce(
        &self,
        count: usize,
        element: Element,
        op: Op,
        data: &mut (impl Payload + ?Sized),
    ) -> Result<()> {
        // Planning checks the operation, so a call that finds its plan need not.
        let size = element.size();
        if !(1..=PIECE_MAX).contains(&count) {
            Kernel::new(element, op).map_err(|e| error!(Argument, "{e}"))?;
            allreduce(count, element).check(self.shape())?;
        }
        debug_assert!(size.is_power_of_two() && size <= PIECE_MIN);
        pieces(count * size, PIECE_MAX).try_for_each(|(offset, len)| {
            self.run(
                (allreduce(room(len) >> size.ilog2(), element), Some((element, op))),
                data,
                |data, send| data.fill(0, offset, &mut send[..len]),
                |data, recv| data.drain(0, offset, &recv[..len]),
            )
        })
    }

    /// One run of a cached plan.
    #[inline]
    fn run<P: ?Sized>(
        &self,
        collective: cache::Key,
        data: &mut P,
        fill: impl FnOnce(&mut P, &mut [u8]),
        drain: impl FnOnce(&mut P, &[u8]),
    ) -> Result<()> {
        // A payload that panics leaves the plan idle, and so fit for use.
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = cache.plan(self, collective)?;
        fill(data, plan.send_buf()?);
        plan.start()?;
        drain(data, plan.wait()?);
        Ok(())
    }
}

pub(crate) fn allreduce(count: usize, element: Element) -> Collective<'static> {
    Collective::Allreduce { count, of: Operands { size: element.size(), commutes: true } }
}

/// The offset and length of each piece of `bytes`.
#[inline]
fn pieces(bytes: usize, longest: usize) -> impl Iterator<Item = (usize, usize)> {
    let offsets = std::iter::successors(Some(0), move |offset| Some(offset + longest));
    offsets.take_while(move |&at| at < bytes).map(move |at| (at, longest.min(bytes - at)))
}

/// The bytes of the plan for a piece of `len`: a power of two while latency is the cost, and then
/// at most a quarter more than `len`.
#[inline]
fn room(len: usize) -> usize {
    let power = len.next_power_of_two();
    if power <= SLOT_MAX { power } else { len.next_multiple_of(power / 8) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_plans_hold_every_piece_with_little_waste() {
        let mut rooms: Vec<_> = (1..=PIECE_MAX).map(room).collect();
        let fits =
            |(room, len): (&usize, usize)| (len..=SLOT_MAX.max(len + len / 4)).contains(room);
        assert!(rooms.iter().zip(1..).all(fits));
        rooms.dedup();
        assert_eq!((rooms.len(), rooms.last()), (45, Some(&PIECE_MAX)));
    }

    #[test]
    fn pieces_reach_past_32_bits() {
        assert_eq!(pieces(0, PIECE_MAX).count(), 0);
        assert_eq!(pieces((1 << 33) + 5, PIECE_MAX).last(), Some((1 << 33, 5)));
    }

    #[test]
    fn pieces_hold_whole_elements() {
        assert!(Element::ALL.iter().all(|element| PIECE_MIN.is_multiple_of(element.size())));
    }
}
