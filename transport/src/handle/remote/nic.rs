//! The general path of atomics on words, and above all of those that run on the owner's NIC.
//!
//! A NIC has only fetch-add and compare-and-swap. Any other action is a loop of those, which waits
//! for each round trip and so is complete before its call returns.

use super::{Remote, WordAtomic};
use crate::lane::network::Rdma;
use crate::protocol::rma::accumulate::Atomic;
use crate::protocol::rma::accumulate::apply::{load, store};
use crate::protocol::rma::accumulate::operand::Operand;
use crate::protocol::rma::key::Usage;
use crate::{Accumulate, Data, Ordering, Part, Raw, Result, Ticket, error};
use bytemuck::bytes_of_mut;

impl Remote {
    /// Starts an atomic that [`Remote::try_word`] could not do.
    ///
    /// # Safety
    /// `atomic` must be from this region's [`Remote::word_atomic`]. `result` must be empty, or 8 bytes
    /// that stay valid until the ticket is done.
    #[inline(always)]
    pub unsafe fn start_word(
        &self,
        (WordAtomic(atomic), ordering): (WordAtomic, Ordering),
        offset: usize,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller keeps `result`, which is empty or 8 bytes, valid until the ticket is
        // done, and has the atomic from this region's `word_atomic`.
        unsafe {
            match atomic {
                _ if !self.atomics_are_nics => self.start_on_cpu(atomic, offset, result),
                Atomic::Add(amount) => self.add_on_nic(amount, ordering, offset, result),
                Atomic::Keep => self.add_on_nic(0, ordering, offset, result),
                Atomic::CompareSwap { new, expected } => {
                    self.swap_on_nic([expected, new], ordering, offset, result)
                }
                Atomic::Replace(new) => self.swap_until(ordering, (offset, result), &|_| Some(new)),
                Atomic::AddFloat(_) => unreachable!("a NIC's words are integers"),
            }
        }
    }

    /// An outlined copy of [`Remote::start_word`].
    ///
    /// # Safety
    /// `result` must be empty, or 8 bytes that stay valid until the ticket is done.
    #[inline(never)]
    pub(super) unsafe fn submit_atomic(
        &self,
        (atomic, ordering): (Atomic, Ordering),
        offset: usize,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: callers have checked that the region takes the atomic, and keep `result` valid.
        unsafe { self.start_word((WordAtomic(atomic), ordering), offset, result) }
    }

    /// # Safety
    /// `result` must be empty, or 8 bytes that stay valid until the ticket is done.
    #[inline(never)]
    unsafe fn start_on_cpu(&self, atomic: Atomic, offset: usize, result: Raw) -> Result<Ticket> {
        // SAFETY: the caller guarantees that `result` is empty, or 8 bytes that stay writable until
        // the ticket is done. `directly` checks the word and keeps it mapped, and `launch` enters
        // the worker that the attachment came from.
        unsafe {
            if self.is_direct {
                let word = (Usage::Atomic, offset, 8);
                store(
                    result,
                    self.directly(word, |it, node| it.atomic_mapped(node, offset, atomic))?,
                );
                return Ok(Ticket::DONE);
            }
            self.launch(
                #[inline(always)]
                |worker| worker.cpu_atomic(atomic, (self, offset), result),
            )
        }
    }

    /// [`Remote::start_on_nic`], compiled for a fetch-add.
    ///
    /// # Safety
    /// `result` must be empty, or 8 bytes that stay valid until the ticket is done.
    #[inline(never)]
    unsafe fn add_on_nic(
        &self,
        amount: u64,
        ordering: Ordering,
        offset: usize,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller keeps `result`, which is empty or 8 bytes, valid until the ticket is done.
        unsafe { self.start_on_nic((Rdma::FetchAdd(amount), ordering), offset, result) }
    }

    /// [`Remote::start_on_nic`], compiled for a compare-and-swap.
    ///
    /// # Safety
    /// `result` must be empty, or 8 bytes that stay valid until the ticket is done.
    #[inline(never)]
    unsafe fn swap_on_nic(
        &self,
        [expected, new]: [u64; 2],
        ordering: Ordering,
        offset: usize,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller keeps `result`, which is empty or 8 bytes, valid until the ticket is done.
        unsafe {
            self.start_on_nic((Rdma::CompareSwap { expected, new }, ordering), offset, result)
        }
    }

    /// # Safety
    /// `result` must be empty, or 8 bytes that stay valid until the ticket is done.
    #[inline(always)]
    unsafe fn start_on_nic(
        &self,
        op: (Rdma, Ordering),
        offset: usize,
        result: Raw,
    ) -> Result<Ticket> {
        let ticket = self.launch(
            // SAFETY: `launch` enters the worker that the attachment came from, and the caller keeps
            // `result` valid.
            #[inline(always)]
            |worker| unsafe { worker.nic_atomic(op, (self, offset), result) },
        )?;
        // It carries its operands by value, so with no result it is locally complete already.
        Ok(if result.is_empty() { Ticket::DONE } else { ticket })
    }

    /// A compare-and-swap loop. It replaces the word at `offset` by `after` of its value, unless
    /// that is `None`, and stores the old value in `result`.
    ///
    /// # Safety
    /// `result` must be empty, or 8 bytes that are valid for writes.
    #[inline(never)]
    unsafe fn swap_until(
        &self,
        ordering: Ordering,
        (offset, result): (usize, Raw),
        after: &dyn Fn(u64) -> Option<u64>,
    ) -> Result<Ticket> {
        let fetch = |atomic| {
            let mut before = 0u64;
            let into = Raw::of_mut(bytes_of_mut(&mut before));
            // SAFETY: the word on this stack outlives the wait.
            let ticket = unsafe { self.submit_atomic((atomic, ordering), offset, into) }?;
            self.transport.complete(ticket).map(|()| before)
        };
        let mut expected = fetch(Atomic::Keep)?;
        while let Some(new) = after(expected) {
            match fetch(Atomic::CompareSwap { expected, new })? {
                found if found == expected => break,
                found => expected = found,
            }
        }
        // SAFETY: the caller guarantees that `result` is empty or 8 writable bytes.
        unsafe { store(result, expected) };
        Ok(Ticket::DONE)
    }

    /// Starts a checked accumulate as a NIC's atomic for each word.
    ///
    /// # Safety
    /// The operand must be valid during the call, and the result until the ticket is done.
    #[inline(never)]
    pub(super) unsafe fn start_words(
        &self,
        accumulate: Accumulate,
        target: &Part<'_>,
        operand: &Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let (mut targets, mut results) = (target.cursor(), result.map(Data::cursor));
        let (mut room, mut last, ordering) = ([0; 16], Ticket::DONE, accumulate.ordering);
        for index in 0..target.size() / 8 {
            let offset = targets.bytes(8).filter(|&(_, len)| len == 8).map(|(offset, _)| offset);
            let into = match &mut results {
                Some(results) => results.memory(8).filter(|into| into.len() == 8),
                None => Some(Raw::EMPTY),
            };
            let started = match offset.zip(into) {
                // SAFETY: the caller guarantees that the operand is readable during this call,
                // which suffices because an atomic copies its operands. `into` is empty, or 8 bytes
                // of the result, which the caller keeps valid until the ticket is done.
                Some((offset, into)) => unsafe {
                    let operand = operand.view(&accumulate, 8 * index, 8, Raw::of_mut(&mut room));
                    let after = |before| accumulate.word_after(before, operand);
                    match accumulate.as_atomic(|index| load(operand, index)) {
                        Some(atomic) => self.submit_atomic((atomic, ordering), offset, into),
                        None => self.swap_until(ordering, (offset, into), &after),
                    }
                },
                None => Err(error!(Mismatch, "a layout does not consist of 8-byte integers")),
            };
            // The region may be revoked between two words. Earlier results may then still be in
            // flight, so wait for them before returning the error.
            last = started.or_else(|error| self.transport.complete(last).and(Err(error)))?;
        }
        Ok(last)
    }
}
