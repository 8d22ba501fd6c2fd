//! Operations on a region that this rank maps. They are over when they return, and need no worker.
//!
//! A *guard* is what keeps the region mapped: the worker, or a [hazard pointer](super::hazard).

use super::accumulate::Atomic;
use super::accumulate::apply::share;
use super::accumulate::operand::Operand;
use super::accumulate::target::{Accumulator, TargetMemory};
use crate::lane::network::Rdma;
use crate::lane::shm::mailbox::sleeper;
use crate::lane::shm::node::Node;
use crate::protocol::am::Grant;
use crate::{Accumulate, Attachment, Data, Part, Raw, Result};
use std::mem::MaybeUninit;
use std::sync::atomic::{Ordering::Acquire, fence};

/// The bytes that pass through the stack at a time, between two sides with gaps.
const RELAY: usize = 4096;

impl Attachment {
    /// Where the `len` bytes at `offset` are, if it is mapped and has them.
    #[inline(always)]
    pub(super) fn bytes_at(&self, offset: usize, len: usize) -> Raw {
        Raw::new(self.bytes.ptr().wrapping_add(offset), len)
    }

    #[inline(always)]
    pub(crate) fn target<'a>(&'a self, node: &'a Node) -> TargetMemory<'a> {
        self.try_target(node).expect("it is mapped")
    }

    #[inline(always)]
    fn try_target<'a>(&'a self, node: &'a Node) -> Option<TargetMemory<'a>> {
        let Grant { address, access, order, .. } = self.grant;
        let locks = self.neighbour.as_ref()?.0.locks();
        Some(TargetMemory {
            bytes: self.bytes,
            address: address as usize,
            access,
            order,
            locks,
            node,
        })
    }

    /// Wakes the owner, which may be waiting for a store to its memory.
    #[inline(always)]
    pub(crate) fn alert(&self, node: &Node) {
        #[cold]
        #[inline(never)]
        fn wake(node: &Node, member: usize) {
            node.alert(member, sleeper::ANY);
        }
        if let Some((mailbox, member)) = &self.neighbour
            && mailbox.has_alarm(sleeper::ANY)
        {
            wake(node, *member);
        }
    }

    /// Copies between `local` and the bytes at `offset`, as `op` says: a write or a read.
    ///
    /// # Safety
    /// The attachment must be mapped, and have admitted the access under a guard that is still held.
    /// `local` must be valid.
    #[inline(always)]
    pub(crate) unsafe fn copy_mapped(&self, op: Rdma, offset: usize, local: Raw) {
        let remote = self.bytes_at(offset, local.len());
        // SAFETY: the admitted bytes are mapped, and the caller vouches for `local`.
        unsafe {
            if op == Rdma::Read {
                local.copy_from(remote);
                fence(Acquire); // it is complete, so later reads must not pass it
            } else {
                remote.copy_from(local);
            }
        }
    }

    /// The same for any two sides of one packed size.
    ///
    /// # Safety
    /// The attachment must be mapped, and have admitted the access under a guard that is still held.
    /// `local` must be valid.
    pub(crate) unsafe fn copy_mapped_part(&self, op: Rdma, part: &Part<'_>, local: &Data) {
        let remote = part.within(self.bytes);
        // SAFETY: the admitted bytes are mapped, and the caller vouches for `local`.
        unsafe {
            if op == Rdma::Read {
                copy(local, &remote);
                fence(Acquire); // it is complete, so later reads must not pass it
            } else {
                copy(&remote, local);
            }
        }
    }

    /// Runs `atomic` on the word at `offset`, and returns what that held.
    ///
    /// # Safety
    /// The attachment must be mapped, and have admitted the access under a guard that is still held.
    #[inline(always)]
    pub(crate) unsafe fn atomic_mapped(
        &self,
        node: &Node,
        offset: usize,
        atomic: Atomic,
    ) -> Result<u64> {
        // SAFETY: the admitted word is mapped.
        let before = unsafe { self.target(node).atomic(offset, atomic) }?;
        self.alert(node);
        Ok(before)
    }

    /// The same if it need not wait and does not fail. The caller must then [alert](Self::alert).
    ///
    /// # Safety
    /// The attachment must be mapped, and have admitted the access under a guard that is still held.
    #[inline(always)]
    pub(crate) unsafe fn try_atomic_mapped(
        &self,
        node: &Node,
        offset: usize,
        atomic: Atomic,
    ) -> Option<u64> {
        // SAFETY: the admitted word is mapped.
        unsafe { self.try_target(node)?.try_atomic(offset, atomic) }
    }

    /// Adds to the aligned count at `offset`, after all of this thread's earlier stores.
    ///
    /// # Safety
    /// The attachment must be mapped, and have admitted the access under a guard that is still held.
    #[inline]
    pub(crate) unsafe fn count_mapped(
        &self,
        node: &Node,
        offset: usize,
        amount: u64,
    ) -> Result<()> {
        // SAFETY: the admitted word is mapped.
        unsafe { self.target(node).count(offset, amount) }.map(|()| self.alert(node))
    }

    /// Runs an accumulate whose sizes and elements have been checked, and that is not empty.
    ///
    /// # Safety
    /// The attachment must be mapped, and have admitted the access under a guard that is still held.
    /// The operand must be valid for reads, and `result` for writes.
    #[inline(always)]
    pub(crate) unsafe fn accumulate_mapped(
        &self,
        node: &Node,
        (accumulate, part): (Accumulate, &Part<'_>),
        operand: &Operand,
        result: Option<&Data>,
    ) -> Result<()> {
        let mut accumulator = self.target(node).begin(accumulate, part.span())?;
        // SAFETY: the admitted part is mapped, the caller vouches for the operand and the result,
        // and the relays are on this stack.
        unsafe {
            match (operand.in_place(), result.map_or(Some(Raw::EMPTY), Data::contiguous)) {
                (Some(operand), Some(result))
                    if part.gaps().is_none() && !accumulate.is_padded() =>
                {
                    accumulator.block(part.start, part.size(), operand, result)
                }
                _ => relay(&mut accumulator, (accumulate, part), (operand, result)),
            }?;
        }
        drop(accumulator);
        self.alert(node);
        Ok(())
    }
}

/// Updates the blocks of `part` in order. The operand and the result pass through the stack if they
/// have gaps.
///
/// # Safety
/// The region must be valid, the operand for reads, and the result for writes.
#[inline(never)]
unsafe fn relay(
    accumulator: &mut Accumulator<'_>,
    (accumulate, part): (Accumulate, &Part<'_>),
    (operand, result): (&Operand, Option<&Data>),
) -> Result<()> {
    let mut relays = MaybeUninit::<[u8; 2 * RELAY]>::uninit();
    let relays = Raw::new(relays.as_mut_ptr().cast(), 2 * RELAY);
    let in_place = result.map_or(Some(Raw::EMPTY), Data::contiguous);
    let needs_relay = operand.in_place().is_none() || in_place.is_none();
    let step = if needs_relay { accumulate.floor(RELAY) } else { part.size() };
    let mut cursor = part.cursor();
    for offset in (0..part.size()).step_by(step) {
        let len = step.min(part.size() - offset);
        let results =
            in_place.map_or_else(|| relays.slice(RELAY, len), |all| share(all, offset, len));
        // SAFETY: the caller vouches for the operand, and the relay is on this stack.
        let operands = unsafe { operand.view(&accumulate, offset, len, relays.take(RELAY)) };
        let mut left = len;
        let runs = std::iter::from_fn(|| {
            let run = (left > 0).then(|| accumulate.next_blocks(&mut cursor, left))??;
            left -= run.size();
            Some(run)
        });
        // SAFETY: the caller vouches for the region, and both shares are as long as the runs.
        unsafe { accumulator.runs(runs, operands, results) }?;
        if let (Some(result), None) = (result, in_place) {
            // SAFETY: the caller vouches for the result, and the runs have filled the relay.
            unsafe { result.unpack(offset, results) };
        }
    }
    Ok(())
}

/// Copies between two memories of the same packed size, which may overlap.
///
/// # Safety
/// `from` must be valid for reads, and `to` for writes.
unsafe fn copy(to: &Data, from: &Data) {
    let range = |data: &Data| data.span().map(|it| it.address()..it.address() + it.len() as u64);
    let are_apart =
        range(to).zip(range(from)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start);
    // SAFETY: the caller vouches for both sides. Packing never gets memory that overlaps.
    unsafe {
        match (to.contiguous(), from.contiguous()) {
            (Some(to), _) if are_apart => from.pack(0, to),
            (_, Some(from)) if are_apart => to.unpack(0, from),
            _ if to.cursor().sample().0.min(from.cursor().sample().0) >= RELAY / 16 => {
                let mut froms = from.cursor();
                for mut block in to.runs() {
                    while !block.is_empty() {
                        let piece =
                            froms.memory(block.len()).expect("both sides have the same size");
                        block.copy_from(piece);
                        block = block.skip(piece.len());
                    }
                }
            }
            _ => {
                let mut relay = MaybeUninit::<[u8; RELAY]>::uninit();
                for offset in (0..to.size()).step_by(RELAY) {
                    let part = Raw::new(relay.as_mut_ptr().cast(), RELAY.min(to.size() - offset));
                    from.pack(offset, part);
                    to.unpack(offset, part);
                }
            }
        }
    }
}
