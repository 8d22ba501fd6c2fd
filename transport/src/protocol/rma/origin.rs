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
use crate::endpoint::{Body, EndpointId, Work};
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

impl Worker<'_> {
    /// Starts one of a NIC's atomics on the word at `offset`. If `result` is not empty, it gets what
    /// the word held. The ticket proves that the atomic has taken effect.
    ///
    /// # Safety
    /// The attachment must be this worker's. `result`, of 0 or 8 bytes, must stay valid until the
    /// ticket is done or the worker has closed.
    ///
    /// # Panics
    /// If the region is not reached through a NIC. It must [have its atomics](Attachment::has_nic_atomics).
    #[inline(always)]
    pub(crate) unsafe fn nic_atomic(
        &mut self,
        (op, ordering): (Rdma, Ordering),
        (to, offset): (&Attachment, usize),
        result: Raw,
    ) -> Result<Ticket> {
        to.admit_word(Usage::Atomic, offset).map_err(|cause| self.explain(cause))?;
        let Path::Nic(start) = to.path else { unreachable!("the region has a NIC's atomics") };
        let word = if result.is_empty() { self.state.sink.bytes() } else { result };
        let (local, remote) = (Raw::new(word.ptr(), 8), start.skip(offset));
        let fenced = ordering == Ordering::Program;
        // SAFETY: the caller keeps a result of 8 bytes valid until the ticket is done, and the sink is
        // a word that outlasts the lanes.
        unsafe {
            self.transfer(to.endpoint, Transfer { op, local, local_key: None, remote, fenced })
        }
    }

    /// Starts an atomic on the word at `offset` of any other region. If `result` is not empty, it gets
    /// what the word held, and the ticket proves that the atomic has taken effect.
    ///
    /// # Safety
    /// The attachment must be this worker's. `result`, of 0 or 8 bytes, must stay valid until the
    /// ticket is done or the worker has closed.
    #[inline(always)]
    pub(crate) unsafe fn cpu_atomic(
        &mut self,
        atomic: Atomic,
        (to, offset): (&Attachment, usize),
        result: Raw,
    ) -> Result<Ticket> {
        debug_assert!(!to.has_nic_atomics());
        let admitted = match to.access().is_for_words() {
            true => to.admit_word(Usage::Atomic, offset),
            false => to.admit(Usage::Atomic, offset, 8),
        };
        admitted.map_err(|cause| self.explain(cause))?;
        // SAFETY: the word was admitted inside the worker, and the caller keeps `result` valid.
        unsafe {
            if to.mapped().is_some() {
                let before = to.atomic_mapped(&self.state.node, offset, atomic);
                store(result, before.map_err(|cause| self.explain(cause))?);
                return Ok(Ticket::DONE);
            }
            let (element, action, operands) = atomic.parts();
            let accumulate = Accumulate::plain(element, action);
            let header = Header::new(&accumulate, !result.is_empty(), to.at(offset), 8);
            let operands = &bytemuck::bytes_of(&operands)[..accumulate.operand_len(8)];
            let sent = self.send_copy(to.endpoint, Am::Accumulate(header), operands)?;
            Ok(self.conclude(to, sent, (!result.is_empty()).then(|| result.into())))
        }
    }

    /// Sends one frame whose body may be reused at once. It is copied aside only if it must wait.
    #[inline(always)]
    fn send_copy(&mut self, to: EndpointId, am: Am, body: &[u8]) -> Result<Ticket> {
        let (endpoint, bytes) = (&self.state.endpoints[to], Raw::of(body));
        // SAFETY: the body is borrowed, and the lane copies it during the call.
        let sent = unsafe {
            match (endpoint.is_clear(), endpoint.route) {
                (false, _) => Ok(false),
                // With its length known, a word is not copied by a call.
                (_, route) if body.len() == 8 => {
                    self.lanes.send_inline(route, am.encode().bytes(), bytes.take(8), None)
                }
                (_, route) => self.lanes.send(route, am.encode().bytes(), bytes, None),
            }
        };
        if sent.map_err(|fault| self.fail(fault))? {
            return Ok(Ticket::DONE);
        }
        let mut copy = self.state.endpoints.buffer(body.len());
        copy.extend_from_slice(body);
        // SAFETY: the work owns its memory.
        unsafe { self.submit(to, Work::Am(am.encode(), Body::Owned(copy))) }
    }

    /// Starts an accumulate that is not empty and has been [checked](Attachment::admit_accumulate),
    /// on a region without a NIC's atomics. It copies the operands of a compare-and-swap.
    ///
    /// # Safety
    /// The attachment and any registration must be this worker's. The operand and `result` must stay
    /// valid until the ticket is done or the worker has closed.
    pub(crate) unsafe fn accumulate(
        &mut self,
        accumulate: Accumulate,
        (to, part): (&Attachment, &Part<'_>),
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        // It may have been revoked since it was checked.
        self.admit(to, accumulate.usage(), part.start, part.reach)?;
        // SAFETY: the part was admitted inside the worker. The caller has the attachment from this
        // worker, and keeps the operand and the result valid until the ticket is done.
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
