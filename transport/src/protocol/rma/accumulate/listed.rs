//! Many short accumulates on one region as one operation: a *list*, each of whose entries has its own
//! offset. A list of puts or gets travels so too, as accumulates of bytes.
//!
//! A list takes all the locks that it needs once, and then works in groups: it gathers their blocks,
//! updates them with one call of a kernel, and scatters them. No offset occurs twice in a group, so
//! the entries take effect in order.

use super::apply::{STRIDED_MAX, share};
use super::target::TargetMemory;
use super::wire::Header;
use super::{Accumulate, Action, Atomicity};
use crate::endpoint::{Body, EndpointId, Work};
use crate::protocol::State;
use crate::protocol::am::Am;
use crate::{Access, Attachment, Raw, Result, Ticket, Worker};
use std::mem::MaybeUninit;

/// The bytes of an entry's offset, which is little-endian. Its operand follows.
const OFFSET: usize = 8;
/// The most bytes in the blocks of a group.
const GROUP: usize = 1024;
/// The bits of the hash that finds an offset twice in a group. A false match only ends the group early.
const HASH_BITS: u32 = 12;

/// How many entries ahead a block is prefetched. In a large table nearly every one misses the cache.
const AHEAD: usize = 32;

/// Whole entries, each for one block of whole elements.
#[derive(Clone, Copy)]
pub(crate) struct List<'a> {
    pub accumulate: Accumulate,
    pub block: usize,
    entries: &'a [u8],
}

impl<'a> List<'a> {
    /// The list in `entries`, if they make one.
    pub fn new(accumulate: Accumulate, block: usize, entries: &'a [u8]) -> Option<Self> {
        let is_whole = match accumulate.is_padded() {
            true => block == accumulate.unit(),
            false => block > 0 && accumulate.floor(block) == block,
        };
        let list = Self { accumulate, block, entries };
        (is_whole && block < 1 << 32 && entries.len().is_multiple_of(list.stride())).then_some(list)
    }

    /// Whether it can run as one operation. Otherwise each entry must be one.
    pub fn is_groupable(self) -> bool {
        let Accumulate { action, atomicity, .. } = self.accumulate;
        self.block <= STRIDED_MAX
            && !self.accumulate.is_padded()
            && action != Action::CompareSwap
            && atomicity != Atomicity::Whole
    }

    #[inline(always)]
    fn stride(self) -> usize {
        OFFSET + self.accumulate.operand_len(self.block)
    }

    /// The packed bytes of all its blocks, and so of its result.
    pub fn size(self) -> usize {
        (self.entries.len() / self.stride()).saturating_mul(self.block)
    }

    /// Each entry's offset and operand.
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.entries.chunks_exact(self.stride()).map(|entry| {
            let (offset, operand) = entry.split_first_chunk().expect("an entry has an offset");
            (u64::from_le_bytes(*offset) as usize, operand)
        })
    }

    /// How many bytes of the region, from its start, hold all its blocks.
    pub fn reach(self) -> usize {
        self.entries().map(|(offset, _)| offset).fold(0, usize::max).saturating_add(self.block)
    }
}

impl TargetMemory<'_> {
    /// Runs a groupable list.
    ///
    /// # Safety
    /// The region must be valid, have [`Access::Write`], and be as long as the list's reach. `result`
    /// must be empty, or valid for writes of the list's size.
    pub unsafe fn run_list(self, list: List<'_>, result: Raw) -> Result<()> {
        let addresses = list.entries().map(|(offset, _)| self.address.wrapping_add(offset));
        let _guards = match list.accumulate.atomicity {
            Atomicity::None => Vec::new(),
            _ => self.locks.take_each(addresses, self.node)?,
        };
        // SAFETY: the caller vouches for the memory, and the locks are held. Each arm is compiled
        // apart, so that the commonest blocks are copied by one load and one store.
        unsafe {
            match list.block {
                4 => self.run_groups(List { block: 4, ..list }, result),
                8 => self.run_groups(List { block: 8, ..list }, result),
                _ => self.run_groups(list, result),
            }
        }
        Ok(())
    }

    /// # Safety
    /// The region must be valid and hold every block, whose locks must be held if it needs them.
    /// `result` must be empty, or valid for writes of the list's size.
    #[inline(always)]
    unsafe fn run_groups(self, list: List<'_>, result: Raw) {
        let List { accumulate, block, .. } = list;
        let changes = accumulate.action != Action::Keep;
        let mut room = MaybeUninit::<[[u8; GROUP]; 2]>::uninit();
        let [values, operands] =
            [0, GROUP].map(|at| room.as_mut_ptr().cast::<u8>().wrapping_add(at));
        let at = |base: *mut u8, offset: usize| Raw::new(base.wrapping_add(offset), block);
        // The number of the group that last had each hash.
        let (mut seen, mut group) = ([0u8; 1 << HASH_BITS], 0u8);
        let (mut rest, mut done) = (list, 0);
        let prefetch = |(offset, _)| at(self.bytes.ptr(), offset).prefetch_to_write();
        let mut ahead =
            List { entries: if changes { list.entries } else { &[] }, ..list }.entries();
        ahead.by_ref().take(AHEAD).for_each(prefetch);
        while !rest.entries.is_empty() {
            group = group.wrapping_add(1);
            let mut count = 0;
            for (offset, operand) in rest.entries().take(GROUP / block) {
                let hash = offset.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - HASH_BITS);
                if std::mem::replace(&mut seen[hash], group) == group && count > 0 {
                    break;
                }
                // SAFETY: the block lies in the region, which only racing copies reach. A group fits
                // each half of the room, and an entry that changes its block has an operand as long.
                unsafe {
                    at(values, count * block).copy_from(at(self.bytes.ptr(), offset));
                    if changes {
                        operands
                            .add(count * block)
                            .copy_from_nonoverlapping(operand.as_ptr(), block);
                    }
                }
                ahead.next().into_iter().for_each(prefetch);
                count += 1;
            }
            let len = count * block;
            // SAFETY: that much of the room has just been filled, and the caller vouches for `result`.
            unsafe {
                let operands = Raw::new(operands, accumulate.operand_len(len));
                accumulate.on_block(Raw::new(values, len), operands, share(result, done, len));
            }
            for (index, (offset, _)) in
                rest.entries().take(if changes { count } else { 0 }).enumerate()
            {
                // SAFETY: the block lies in the region, and its new value in the room.
                unsafe { at(self.bytes.ptr(), offset).copy_from(at(values, index * block)) };
            }
            (rest.entries, done) = (&rest.entries[count * list.stride()..], done + len);
        }
    }
}

impl Worker<'_> {
    /// Asks the owner for a groupable list that is not empty, in as few frames as hold it.
    ///
    /// # Safety
    /// The entries, and `result` unless it is empty, must stay valid until the ticket is done or this
    /// has closed. `result` must have the list's size.
    pub(crate) unsafe fn request_list(
        &mut self,
        to: &Attachment,
        list: List<'_>,
        result: Raw,
    ) -> Result<Ticket> {
        let List { accumulate, block, entries } = list;
        self.admit(to, accumulate.usage(), 0, list.reach())?;
        let count = self.state.endpoints[to.endpoint].route.body_max() / list.stride().max(block);
        let mut ticket = Ticket::DONE;
        for (number, entries) in entries.chunks(count * list.stride()).enumerate() {
            let len = List { entries, ..list }.size();
            let header = Header::new(&accumulate, !result.is_empty(), to.at(0), len).listing(block);
            let work = Work::Am(Am::Accumulate(header).encode(), Body::Borrowed(Raw::of(entries)));
            let reply = result.get(number * count * block, len).map(Into::into);
            // SAFETY: frames leave and are answered in order, so the last ticket covers them all, and
            // the caller keeps the entries and the result until that is done.
            ticket = unsafe {
                let sent = self.submit(to.endpoint, work)?;
                self.conclude(to, sent, reply)
            };
        }
        Ok(ticket)
    }
}

impl State {
    /// Runs the list in a frame. Returns `None` if that is invalid.
    #[inline(never)]
    pub(in crate::protocol) fn take_list(
        &mut self,
        endpoint: EndpointId,
        header: Header,
        body: &[u8],
    ) -> Option<()> {
        let target = self.regions.target(header.at.region, &self.node)?;
        let accumulate = header.accumulate()?.in_order(target.order);
        let list = List::new(accumulate, header.spacing[1].try_into().ok()?, body)?;
        let len = if header.fetches() { list.size() } else { 0 };
        let is_valid = list.is_groupable()
            && target.access == Access::Write
            && list.reach() <= target.bytes.len()
            && len <= self.endpoints[endpoint].route.body_max();
        is_valid.then_some(())?;
        let mut reply = self.endpoints.buffer(len);
        reply.resize(len, 0);
        // SAFETY: an exposed region is valid, and has just been checked. The reply has the list's size
        // if it is wanted.
        let outcome = unsafe { target.run_list(list, Raw::of_mut(&mut reply)) };
        if outcome.is_ok() && len > 0 {
            self.endpoints.tell_with(endpoint, Am::Reply, reply);
        } else {
            self.endpoints.recycle(reply);
        }
        self.note(outcome.map(|()| true));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_entries_of_whole_elements_are_a_list() {
        let entries = [u64::MAX.to_le_bytes(), [0; 8]];
        let list =
            |block, len| List::new(Accumulate::ADD_WORD, block, &entries.as_flattened()[..len]);
        assert!(
            [(0, 16), (4, 12), (8, 15), (usize::MAX - 7, 0)]
                .iter()
                .all(|it| list(it.0, it.1).is_none())
        );
        assert_eq!(list(8, 16).map(|list| (list.size(), list.reach())), Some((8, usize::MAX)));
    }
}
