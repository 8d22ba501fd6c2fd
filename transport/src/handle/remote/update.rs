//! Nonblocking accumulates and other atomics.
//!
//! All updates of a region are atomic with each other, element by element, from whichever rank
//! and over whichever lane they come, provided that they agree on where its elements begin.

use super::Remote;
use crate::check::deferred::RmaOp;
use crate::lane::network::Rdma;
use crate::protocol::rma::check_sizes;
use crate::protocol::rma::key::Usage;
use crate::protocol::rma::update::operand::Operand;
use crate::protocol::rma::update::site::{load, store};
use crate::{Action, Atomicity, Change, Data, Part, Raw, Result, Ticket, Update, error};
use farside_datatype::Op;

impl Remote {
    /// Starts to update the one element at `offset`: MPI's fetch-and-op, and compare-and-swap.
    ///
    /// `operand` is one packed element; none for [`Action::Keep`]; and for [`Action::CompareSwap`]
    /// the new value and then the expected one. It is copied before the call returns. `result`
    /// gets what the element held, unless it is empty.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
    #[inline(always)]
    pub unsafe fn start_update_one(
        &self,
        update: Update,
        offset: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        // SAFETY: the same contract, and the lengths are checked.
        unsafe {
            if operand.len() == update.operand_len(8)
                && matches!(result.len(), 0 | 8)
                && update.atomicity != Atomicity::Whole
                && let Some(change) =
                    Change::new(update.element, update.action, |at| load(operand.skip(8 * at)))
                && let Some(before) = self.change_at_once(offset, change)
            {
                store(result, before);
                return Ok(Ticket::DONE);
            }
            self.start_any_one(update, offset, operand, result)
        }
    }

    #[inline(never)]
    unsafe fn start_any_one(
        &self,
        update: Update,
        offset: usize,
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        let (update, unit) = (update.suited_to(self.access())?, update.unit());
        check_sizes(update.operand_len(unit), "operand", operand.len())?;
        check_sizes(unit, "result", if result.is_empty() { unit } else { result.len() })?;
        // SAFETY: the same contract, and the attachment is this worker's.
        unsafe {
            if self.order().is_foreign() {
                return self.update_one_foreign(update, offset, operand, result);
            }
            if self.has_nic_atomics() {
                return self.update_word(update, offset, operand, result);
            }
            if self.is_held {
                return self.hold_one(update, offset, operand, result);
            }
            self.launch(
                #[inline(always)]
                |worker| worker.update_one(&update, (self, offset), operand, result),
            )
        }
    }

    /// Starts to update each element of `target` with the next of `operand`: MPI's accumulate. With
    /// a `result`, which gets what the elements held, it is MPI's get-accumulate.
    ///
    /// All three must consist of the update's elements, and have the same packed size; but
    /// [`Action::Keep`] ignores `operand`. An element that occurs twice in `target` is updated twice.
    ///
    /// With a result, the update has taken effect once it is locally complete.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
    #[inline]
    pub unsafe fn start_update(
        &self,
        update: Update,
        target: &Part<'_>,
        operand: &Data,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let nothing = Raw::EMPTY.into();
        let operand = if update.action == Action::Keep { &nothing } else { operand };
        // SAFETY: the same contract.
        unsafe {
            if target.size() == update.unit()
                && !(update.is_copy() && self.is_through_nic())
                && target.element().map_or(target.gaps().is_none(), |it| it == update.element)
                && let Some(operand) = operand.contiguous()
                && let Some(into) = result.map_or(Some(Raw::EMPTY), Data::contiguous)
                && into.is_empty() == result.is_none()
            {
                return self.start_update_one(update, target.start, operand, into);
            }
            self.start_updates(update, target, operand.clone().into(), result)
        }
    }

    /// As [`Remote::start_update`] with a sum, but each element of `operand` is first multiplied by
    /// the one in `factor`: `x += a * y`. The product is rounded before it is added.
    ///
    /// # Safety
    /// See [the contract](Remote#nonblocking-calls).
    pub unsafe fn start_scaled(
        &self,
        sum: Update,
        target: &Part<'_>,
        factor: &[u8],
        operand: &Data,
    ) -> Result<Ticket> {
        if sum.action != Action::Combine(Op::Sum) {
            return Err(error!(Argument, "only a sum can be scaled, not {:?}", sum.action));
        }
        let operand = Operand::scaled(operand.clone(), sum.element, factor)?;
        // SAFETY: the same contract.
        unsafe { self.start_updates(sum, target, operand, None) }
    }

    #[inline(never)]
    pub(super) unsafe fn start_updates(
        &self,
        update: Update,
        target: &Part<'_>,
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let update = update.suited_to(self.access())?.in_order(self.order());
        let (operand_len, result_len) = (operand.data.size(), result.map(Data::size));
        self.transport
            .with(|e| e.admit_update(&update, (self, target), operand_len, result_len))?;
        // SAFETY: the same contract.
        unsafe {
            match self.order().is_foreign() {
                _ if target.size() == 0 => Ok(Ticket::DONE),
                true => self.update_foreign(update, target, operand, result),
                false => self.start_admitted(update, target, operand, result),
            }
        }
    }

    pub(super) unsafe fn start_admitted(
        &self,
        update: Update,
        target: &Part<'_>,
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        // SAFETY: the same contract, and the attachment is this worker's.
        unsafe {
            if self.has_nic_atomics() {
                return self.update_words(&update, target, &operand, result);
            }
            let is_copy = update.is_copy() && operand.is_plain();
            match (update.usage(), result) {
                (Usage::Put, None) if is_copy => {
                    self.start_copy(Rdma::Write, target, &operand.data)
                }
                (Usage::Get, Some(into)) if is_copy => self.start_copy(Rdma::Read, target, into),
                _ if self.is_held => {
                    self.hold(RmaOp::Update(update), target, (operand, result.cloned()))
                }
                _ => self.launch(|worker| {
                    // It may have been revoked since it was admitted.
                    worker.admit(self, update.usage(), target.start, target.reach)?;
                    worker.update(update, (self, target), operand, result)
                }),
            }
        }
    }
}
