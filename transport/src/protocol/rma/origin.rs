//! The origin's side of accumulates, under the contract of [`super`].
//!
//! An origin that maps the region runs an accumulate at once, and any other sends it down one
//! endpoint. So one origin's accumulates take effect in order with no more ado. Only a NIC's atomics
//! need a fence.

use super::accumulate::Atomic;
use super::accumulate::apply::store;
use super::accumulate::operand::Operand;
use super::accumulate::wire::{Header, Stream};
use super::attachment::Path;
use super::key::Usage;
use super::layout::check_sizes;
use crate::endpoint::{Body, Work};
use crate::lane::network::{Rdma, Transfer};
use crate::protocol::am::Am;
use crate::{
    Accumulate, Action, Attachment, Data, Ordering, Part, Raw, Result, Ticket, Worker, error,
};

impl Attachment {
    /// Checks an accumulate that has been [suited](Accumulate::suited_to) to the region, given the
    /// sizes of its operand and its result.
    #[inline(always)]
    pub(crate) fn admit_accumulate(
        &self,
        (accumulate, part): (&Accumulate, &Part<'_>),
        operand: usize,
        result: Option<usize>,
    ) -> Result<()> {
        let (size, unit) = (part.size(), accumulate.unit());
        let reach = if size == unit { part.reach.max(accumulate.reach(unit)) } else { part.reach };
        self.admit(accumulate.usage(), part.start, reach)?;
        check_sizes(accumulate.operand_len(size), "operand", operand)?;
        check_sizes(size, "result", result.unwrap_or(size))?;
        part.check_elements(accumulate)?;
        if accumulate.action == Action::CompareSwap && size != unit {
            return Err(error!(Argument, "a compare-and-swap works on exactly one element"));
        }
        if self.access().is_for_words() {
            part.blocks().try_for_each(|block| self.admit_word(accumulate.usage(), block.start))?;
        }
        Ok(())
    }
}

impl Atomic {
    /// The same as one of a NIC's atomics, if it has that.
    #[inline(always)]
    pub(crate) fn on_nic(self) -> Option<Rdma> {
        match self {
            Self::Add(amount) => Some(Rdma::FetchAdd(amount)),
            Self::Keep => Some(Rdma::FetchAdd(0)),
            Self::CompareSwap { new, expected } => Some(Rdma::CompareSwap { expected, new }),
            Self::AddFloat(_) | Self::Replace(_) => None,
        }
    }
}

impl Worker<'_> {
    /// Starts an atomic on the word at `offset`. If `result` is not empty, it gets what the word
    /// held, and the ticket proves that the atomic has taken effect.
    ///
    /// # Safety
    /// See [`Worker::put`]. `result` is empty or has 8 bytes.
    ///
    /// # Panics
    /// If the region has a NIC's atomics, and this is not [one of those](Atomic::on_nic).
    #[inline(always)]
    pub(crate) unsafe fn atomic(
        &mut self,
        (atomic, ordering): (Atomic, Ordering),
        (to, offset): (&Attachment, usize),
        result: Raw,
    ) -> Result<Ticket> {
        let admitted = match to.access().is_for_words() {
            true => to.admit_word(Usage::Atomic, offset),
            false => to.admit(Usage::Atomic, offset, 8),
        };
        admitted.map_err(|cause| self.explain(cause))?;
        // SAFETY: the word was admitted inside the worker. The caller vouches for `result`, and the
        // sink outlasts the lanes.
        unsafe {
            match to.path {
                Path::Nic(start) if to.access().is_for_words() => {
                    let op = atomic.on_nic().expect("a NIC is asked only for what it has");
                    let local = if result.is_empty() { self.state.sink.bytes() } else { result };
                    let (remote, fenced) = (start.skip(offset), ordering == Ordering::Program);
                    let transfer = Transfer { op, local, local_key: None, remote, fenced };
                    self.transfer(to.endpoint, transfer)
                }
                Path::Nic(_) | Path::Served => self.request_atomic(atomic, (to, offset), result),
                Path::Mapped(_) => {
                    let before = to.atomic_mapped(&self.state.node, offset, atomic);
                    store(result, before.map_err(|cause| self.explain(cause))?);
                    Ok(Ticket::DONE)
                }
            }
        }
    }

    /// Asks the owner for an admitted atomic.
    ///
    /// # Safety
    /// `result` must stay valid for writes until the ticket is done or this has closed.
    #[inline(never)]
    unsafe fn request_atomic(
        &mut self,
        atomic: Atomic,
        (to, offset): (&Attachment, usize),
        result: Raw,
    ) -> Result<Ticket> {
        let (element, action, operands) = atomic.parts();
        let accumulate = Accumulate::new(element, action)?;
        let header = Header::new(&accumulate, !result.is_empty(), to.at(offset), 8);
        let mut body = self.state.endpoints.buffer(size_of_val(&operands));
        body.extend_from_slice(bytemuck::bytes_of(&operands));
        body.truncate(accumulate.operand_len(8));
        // SAFETY: the work owns its memory, and the caller vouches for `result`.
        unsafe {
            let sent = self.submit(
                to.endpoint,
                Work::Am(Am::Accumulate(header).encode(), Body::Owned(body)),
            )?;
            Ok(self.conclude(to, sent, (!result.is_empty()).then(|| result.into())))
        }
    }

    /// Starts an accumulate that is not empty and has been [checked](Attachment::admit_accumulate),
    /// on a region without a NIC's atomics. It copies the operands of a compare-and-swap.
    ///
    /// # Safety
    /// See [`Worker::put`].
    pub(crate) unsafe fn accumulate(
        &mut self,
        accumulate: Accumulate,
        (to, part): (&Attachment, &Part<'_>),
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        // It may have been revoked since it was checked.
        self.admit(to, accumulate.usage(), part.start, part.reach)?;
        // SAFETY: the part was admitted inside the worker, and the caller vouches for the rest.
        unsafe {
            if to.mapped().is_none() {
                return self.request(accumulate, (to, part), operand, result);
            }
            let done = to.accumulate_mapped(&self.state.node, (accumulate, part), &operand, result);
            done.map(|()| Ticket::DONE).map_err(|cause| self.explain(cause))
        }
    }

    /// Asks the owner for an admitted accumulate, which is not empty.
    ///
    /// # Safety
    /// The operand and the result must stay valid until the ticket is done or this has closed.
    pub(super) unsafe fn request(
        &mut self,
        accumulate: Accumulate,
        (to, part): (&Attachment, &Part<'_>),
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let header = Header::new(&accumulate, result.is_some(), to.at(part.start), part.size());
        let is_one_block = part.size() == accumulate.unit() && accumulate.is_padded()
            || part.gaps().is_none() && !accumulate.is_padded();
        let fits =
            is_one_block && part.size() <= self.state.endpoints[to.endpoint].route.body_max();
        let frame = Am::Accumulate(header).encode();
        let work = if accumulate.action == Action::CompareSwap {
            let mut body = self.state.endpoints.buffer(operand.data.size());
            body.resize(operand.data.size(), 0);
            // SAFETY: the caller vouches for the operand, and the body is ours.
            unsafe { operand.fill(0, Raw::of_mut(&mut body)) };
            Work::Am(frame, Body::Owned(body))
        } else if let Some(bytes) = operand.in_place().filter(|_| fits) {
            Work::Am(frame, Body::Borrowed(bytes))
        } else {
            Work::Stream(Box::new(Stream::new(accumulate, header, part, operand)))
        };
        // SAFETY: the caller vouches for `operand` and `result`.
        unsafe {
            let sent = self.submit(to.endpoint, work)?;
            Ok(self.conclude(to, sent, result.cloned()))
        }
    }
}
