//! Accumulates and other atomics.
//!
//! All accumulates on a region are atomic with each other, element by element, from whichever rank
//! and over whichever lane they come, provided that they agree on where its elements begin.

use super::{Remote, in_registers};
use crate::check::deferred::RmaOp;
use crate::lane::network::Rdma;
use crate::protocol::rma::accumulate::apply::{load, store};
use crate::protocol::rma::accumulate::operand::Operand;
use crate::protocol::rma::accumulate::{Atomic, ELEMENT_MAX};
use crate::protocol::rma::check_sizes;
use crate::protocol::rma::key::Usage;
use crate::{Accumulate, Action, Atomicity, Data, Part, Raw, Result, Ticket, error};
use bytemuck::{bytes_of, bytes_of_mut};
use farside_datatype::{Element, Op};

/// An atomic on one word, with its operands.
#[derive(Clone, Copy)]
pub struct WordAtomic(pub(super) Atomic);

impl Remote {
    /// Updates the element at `offset`, and waits until `result` has what that held.
    ///
    /// `operand` is one packed element; none for [`Action::Keep`]; and for [`Action::CompareSwap`]
    /// the new value and then the expected one.
    #[inline(always)]
    pub fn fetch(
        &self,
        accumulate: Accumulate,
        offset: usize,
        operand: &[u8],
        result: &mut [u8],
    ) -> Result<()> {
        check_sizes(accumulate.unit(), "result", result.len())?;
        let (target, result) = ((offset, result.len()), Raw::of_mut(result));
        // SAFETY: `operand` and `result` are borrowed until this call returns, and it first waits
        // for local completion.
        let started = unsafe { self.start_on_array(accumulate, target, Raw::of(operand), result) };
        self.transport.complete(started?)
    }

    /// Adds to the word at `offset`, wrapping, and returns what it held.
    #[inline(always)]
    pub fn fetch_add(&self, offset: usize, value: u64) -> Result<u64> {
        let mut before = 0;
        self.fetch(Accumulate::ADD_WORD, offset, bytes_of(&value), bytes_of_mut(&mut before))?;
        Ok(before)
    }

    /// Stores `new` if the word at `offset` holds `expected`, and returns what it held.
    #[inline(always)]
    pub fn compare_swap(&self, offset: usize, expected: u64, new: u64) -> Result<u64> {
        let (operands, mut before) = ([new, expected], 0);
        self.fetch(Accumulate::SWAP_WORD, offset, bytes_of(&operands), bytes_of_mut(&mut before))?;
        Ok(before)
    }

    /// Starts to update each element of `target` with the next of `operand`: MPI's accumulate. With
    /// a `result`, which gets what the elements held, it is MPI's get-accumulate.
    ///
    /// All three must consist of the accumulate's elements, and have the same packed size; but
    /// [`Action::Keep`] ignores `operand`. An element that occurs twice in `target` is updated twice.
    ///
    /// With a result, the accumulate has taken effect once it is locally complete.
    ///
    /// # Safety
    /// The operands and any result must stay valid until the operation is locally complete. Until
    /// then the operands must not change, and the result must not be used.
    #[inline(always)]
    pub unsafe fn start_accumulate(
        &self,
        accumulate: Accumulate,
        target: &Part<'_>,
        operand: &Data,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let ignores_operand = accumulate.action == Action::Keep;
        // SAFETY: the caller keeps the operand and the result valid until the operation is locally
        // complete.
        unsafe {
            if target.gaps().is_none()
                && !accumulate.is_padded()
                && target.element().is_none_or(|it| it == accumulate.element)
                && let Some(operand) = operand.contiguous()
                && let Some(into) = result.map_or(Some(Raw::EMPTY), Data::contiguous)
                && into.is_empty() == result.is_none()
            {
                return self.start_on_array(
                    accumulate,
                    (target.start, target.size()),
                    operand,
                    into,
                );
            }
            let operand = if ignores_operand { Raw::EMPTY.into() } else { operand.clone() };
            in_registers(self.start_on_part(accumulate, *target, operand.into(), result.cloned()))
        }
    }

    /// Like [`Remote::start_accumulate`], for the `len` contiguous bytes at `offset` and contiguous
    /// local buffers. An empty `result` means that nothing is fetched.
    ///
    /// # Safety
    /// The operands and any result must stay valid until the operation is locally complete. Until
    /// then the operands must not change, and the result must not be used.
    #[inline(always)]
    pub unsafe fn start_on_array(
        &self,
        accumulate: Accumulate,
        (offset, len): (usize, usize),
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        let operand = if matches!(accumulate.action, Action::Keep) { Raw::EMPTY } else { operand };
        // SAFETY: the caller keeps the operand and the result valid until the operation is locally
        // complete.
        unsafe {
            if len == 8
                && operand.len() == accumulate.operand_len(8)
                && matches!(result.len(), 0 | 8)
                && let Some(atomic) = self.atomic_of(
                    accumulate,
                    #[inline(always)]
                    |index| load(operand, index),
                )
            {
                return self.start_atomic(accumulate, atomic, offset, result);
            }
            in_registers(self.start_on_elements(accumulate, (offset, len), operand, result))
        }
    }

    /// Starts to store `new` in the element at `offset`, if that has the bits of `expected`.
    /// `result` gets what the element held. Each is one packed element, and `new` and `expected`
    /// may be reused on return.
    ///
    /// # Safety
    /// The operands and any result must stay valid until the operation is locally complete. Until
    /// then the operands must not change, and the result must not be used.
    #[inline(always)]
    pub unsafe fn start_compare_swap(
        &self,
        accumulate: Accumulate,
        offset: usize,
        [new, expected, result]: [Raw; 3],
    ) -> Result<Ticket> {
        let unit = accumulate.unit();
        check_sizes(unit, "operand", new.len())?;
        check_sizes(unit, "operand", expected.len())?;
        check_sizes(unit, "result", result.len())?;
        let operand = |index| if index == 0 { new } else { expected };
        // SAFETY: all three buffers hold one element, by the checks above, and `atomic_of` loads
        // from them only if that is an 8-byte word. The caller keeps them valid until the operation
        // is locally complete.
        unsafe {
            if let Some(atomic) = self.atomic_of(accumulate, |index| load(operand(index), 0)) {
                return self.start_atomic(accumulate, atomic, offset, result);
            }
            in_registers(self.swap_element(accumulate, offset, [new, expected, result]))
        }
    }

    /// Starts a compare-and-swap that cannot run as an atomic on one word.
    ///
    /// # Safety
    /// `new` and `expected` must be readable during the call, and `result` writable until the
    /// ticket is done. Each must be one element.
    #[inline(never)]
    unsafe fn swap_element(
        &self,
        accumulate: Accumulate,
        offset: usize,
        [new, expected, result]: [Raw; 3],
    ) -> Result<Ticket> {
        let (unit, mut room) = (accumulate.unit(), [0; 2 * ELEMENT_MAX]);
        let both = Raw::of_mut(&mut room).take(2 * unit);
        // SAFETY: the caller guarantees that `new` and `expected` are readable, and keeps `result`
        // valid until the ticket is done. `room` holds two elements. A compare-and-swap copies its
        // operands when it starts, so `room` need not outlive this call.
        unsafe {
            both.copy_from(new);
            both.skip(unit).copy_from(expected);
            self.start_on_elements(accumulate, (offset, unit), both, result)
        }
    }

    /// As [`Remote::start_accumulate`] with a sum, but each element of `operand` is first multiplied
    /// by the one in `factor`: `x += a * y`. The product is rounded before it is added.
    ///
    /// # Safety
    /// The operands and any result must stay valid until the operation is locally complete. Until
    /// then the operands must not change, and the result must not be used.
    pub unsafe fn start_scaled(
        &self,
        sum: Accumulate,
        target: &Part<'_>,
        factor: &[u8],
        operand: &Data,
    ) -> Result<Ticket> {
        if sum.action != Action::Combine(Op::Sum) {
            return Err(error!(Argument, "only a sum can be scaled, not {:?}", sum.action));
        }
        let operand = Operand::scaled(operand.clone(), sum.element, factor)?;
        // SAFETY: the caller keeps the operand valid until it is locally complete.
        unsafe { self.start_on_part(sum, *target, operand, None) }
    }

    /// Converts an accumulate of one element to an atomic on a word, if the region can run it that
    /// way. `operand` loads the operand with a given index.
    #[inline(always)]
    fn atomic_of(&self, accumulate: Accumulate, operand: impl Fn(usize) -> u64) -> Option<Atomic> {
        let suits = self.takes_atomics
            && accumulate.atomicity != Atomicity::Whole
            && !accumulate.is_copy()
            && (accumulate.element != Element::F64 || !self.access().is_for_words());
        if suits { accumulate.as_atomic(operand) } else { None }
    }

    /// Starts `atomic` on the word at `offset`, with the ordering of `accumulate`.
    ///
    /// # Safety
    /// `result` must be empty, or 8 bytes that stay valid until the ticket is done.
    #[inline(always)]
    unsafe fn start_atomic(
        &self,
        accumulate: Accumulate,
        atomic: Atomic,
        offset: usize,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the caller guarantees that `result` is empty, or 8 bytes that stay writable until
        // the ticket is done.
        unsafe {
            match self.try_atomic(atomic, offset, result) {
                true => Ok(Ticket::DONE),
                false => {
                    in_registers(self.submit_atomic((atomic, accumulate.ordering), offset, result))
                }
            }
        }
    }

    /// The inlined fast path of an atomic. It either does the whole operation on mapped memory and
    /// returns true, or does nothing.
    ///
    /// # Safety
    /// `result` must be empty, or 8 bytes that are valid for writes.
    #[inline(always)]
    unsafe fn try_atomic(&self, atomic: Atomic, offset: usize, result: Raw) -> bool {
        let node = &*self.transport.0.node;
        let Some((hazard, region)) = self.try_directly(Usage::Atomic, offset, 8) else {
            return false;
        };
        // SAFETY: `try_directly` has checked the word's range and rights, and `hazard` keeps it
        // mapped. The caller guarantees that `result` is empty or 8 writable bytes.
        unsafe {
            let Some(before) = region.try_atomic_mapped(node, offset, atomic) else { return false };
            drop(hazard);
            store(result, before);
        }
        region.alert(node);
        true
    }

    /// The fast path of [`Remote::fetch_add`], which cannot fail or panic. `None` means that it did
    /// nothing.
    #[inline(always)]
    pub fn try_fetch_add(&self, offset: usize, value: u64) -> Option<u64> {
        self.try_fetch(offset, Atomic::Add(value))
    }

    /// The fast path of [`Remote::compare_swap`], which cannot fail or panic. `None` means that it
    /// did nothing.
    #[inline(always)]
    pub fn try_compare_swap(&self, offset: usize, expected: u64, new: u64) -> Option<u64> {
        self.try_fetch(offset, Atomic::CompareSwap { new, expected })
    }

    #[inline(always)]
    fn try_fetch(&self, offset: usize, atomic: Atomic) -> Option<u64> {
        let mut before = 0;
        let result = Raw::of_mut(bytes_of_mut(&mut before));
        // SAFETY: the result is a word on this stack.
        (self.takes_atomics && unsafe { self.try_atomic(atomic, offset, result) }).then_some(before)
    }

    /// An accumulate or a compare-and-swap on one word as an atomic, if the region can run it that way.
    ///
    /// # Safety
    /// The operands that the action takes must be valid for reads of 8 bytes.
    #[inline(always)]
    pub unsafe fn word_atomic(
        &self,
        accumulate: Accumulate,
        operands: [*const u8; 2],
    ) -> Option<WordAtomic> {
        // SAFETY: `atomic_of` loads only the operands that the action takes, each of which the
        // caller guarantees to be 8 readable bytes.
        let operand = |index: usize| unsafe { load(Raw::new(operands[index].cast_mut(), 8), 0) };
        self.atomic_of(accumulate, operand).map(WordAtomic)
    }

    /// The fast path of such an atomic, which cannot fail or panic. It either does the whole operation
    /// and returns true, or does nothing.
    ///
    /// # Safety
    /// `atomic` must be from this region's [`Remote::word_atomic`]. `result` must be empty, or 8 bytes
    /// that are valid for writes.
    #[inline(always)]
    pub unsafe fn try_word(&self, atomic: WordAtomic, offset: usize, result: Raw) -> bool {
        // SAFETY: the caller guarantees that `result` is empty or 8 writable bytes.
        unsafe { self.try_atomic(atomic.0, offset, result) }
    }

    /// An outlined copy of [`Remote::check_and_start`], specialized for contiguous buffers.
    ///
    /// # Safety
    /// The operand and the result must stay valid until it is locally complete.
    #[inline(never)]
    unsafe fn start_on_elements(
        &self,
        accumulate: Accumulate,
        (offset, len): (usize, usize),
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        let result = (!result.is_empty()).then(|| result.into());
        // SAFETY: the caller keeps the operand and the result valid until the operation is locally
        // complete.
        unsafe {
            self.check_and_start(
                accumulate,
                &Part::bytes(offset, len),
                &Data::from(operand).into(),
                result.as_ref(),
            )
        }
    }

    /// An outlined copy of [`Remote::check_and_start`] for any layouts. It takes its arguments by
    /// value, so that callers need not spill theirs to memory.
    ///
    /// # Safety
    /// The operand and the result must stay valid until it is locally complete.
    #[inline(never)]
    unsafe fn start_on_part(
        &self,
        accumulate: Accumulate,
        target: Part<'_>,
        operand: Operand,
        result: Option<Data>,
    ) -> Result<Ticket> {
        // SAFETY: the caller keeps the operand and the result valid until the operation is locally
        // complete.
        unsafe { self.check_and_start(accumulate, &target, &operand, result.as_ref()) }
    }

    /// Checks and starts an accumulate of any elements.
    ///
    /// # Safety
    /// The operand and the result must stay valid until it is locally complete.
    #[inline(always)]
    unsafe fn check_and_start(
        &self,
        accumulate: Accumulate,
        target: &Part<'_>,
        operand: &Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let accumulate = accumulate.suited_to(self.access())?.in_order(self.order());
        let (operand_len, result_len) = (operand.data.size(), result.map(Data::size));
        let admitted = self.admit_accumulate((&accumulate, target), operand_len, result_len);
        admitted.map_err(|cause| self.explain(cause))?;
        // SAFETY: `admit_accumulate` has checked the rights, range and sizes. The caller keeps the
        // operand and the result valid until the operation is locally complete.
        unsafe {
            match self.order().is_foreign() {
                _ if target.size() == 0 => Ok(Ticket::DONE),
                true => self.accumulate_foreign(accumulate, target, operand.clone(), result),
                false => self.start_admitted(accumulate, target, operand, result),
            }
        }
    }

    /// Starts an accumulate that has been checked, and is not empty.
    ///
    /// # Safety
    /// The operand and the result must stay valid until it is locally complete.
    #[inline(always)]
    pub(super) unsafe fn start_admitted(
        &self,
        accumulate: Accumulate,
        target: &Part<'_>,
        operand: &Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let (usage, is_copy) = (accumulate.usage(), accumulate.is_copy() && operand.is_plain());
        // SAFETY: the caller keeps the operand and the result valid until the operation is locally
        // complete. `directly` checks the range and keeps it mapped, and `launch` enters the worker
        // that the attachment came from.
        unsafe {
            match (usage, result) {
                _ if self.has_nic_atomics() => {
                    self.start_words(accumulate, target, operand, result)
                }
                (Usage::Put, None) if is_copy => {
                    self.start_copy(Rdma::Write, target, &operand.data)
                }
                (Usage::Get, Some(into)) if is_copy => self.start_copy(Rdma::Read, target, into),
                _ if self.is_direct => self.directly(
                    (usage, target.start, target.reach),
                    #[inline(always)]
                    |region, node| {
                        region.accumulate_mapped(node, (accumulate, target), operand, result)?;
                        Ok(Ticket::DONE)
                    },
                ),
                _ if self.is_deferred => self.defer(
                    RmaOp::Accumulate(accumulate),
                    target,
                    (operand.clone(), result.cloned()),
                ),
                _ => self.launch(|it| {
                    it.accumulate(accumulate, (self, target), operand.clone(), result)
                }),
            }
        }
    }
}
