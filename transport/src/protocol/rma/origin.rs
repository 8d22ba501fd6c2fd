//! The origin's side of updates, under the contract of [`super`].
//!
//! An origin that maps the region runs an update at once, and any other sends it down one endpoint. So
//! one origin's updates take effect in order with no more ado. Only a NIC's atomics need a fence.

use super::layout::check_sizes;
use crate::endpoint::{Body, Work};
use crate::lane::network::{Rdma, Transfer};
use crate::protocol::am::Am;
use crate::protocol::rma::attachment::Path;
use crate::protocol::rma::key::Usage;
use crate::protocol::rma::update::operand::Operand;
use crate::protocol::rma::update::site::{Site, share};
use crate::protocol::rma::update::wire::{Header, Stream};
use crate::{
    Action, Attachment, Data, Error, ErrorKind, Ordering, Part, Raw, Result, Ticket, Update,
    Worker, error,
};
use std::mem::MaybeUninit;

/// The bytes of an operand or a result with gaps that pass through the stack at a time.
const RELAY: usize = 4096;

impl Worker<'_> {
    /// Checks an update that has been [suited](Update::suited_to) to its region.
    pub(crate) fn admit_update(
        &self,
        update: &Update,
        (to, part): (&Attachment, &Part<'_>),
        operand: usize,
        result: Option<usize>,
    ) -> Result<()> {
        let (size, unit) = (part.size(), update.unit());
        let reach = if size == unit { part.reach.max(update.reach(unit)) } else { part.reach };
        self.admit(to, update.usage(), part.start, reach)?;
        check_sizes(update.operand_len(size), "operand", operand)?;
        check_sizes(size, "result", result.unwrap_or(size))?;
        part.check_elements(update)?;
        if update.action == Action::CompareSwap && size != unit {
            return Err(error!(Argument, "a compare-and-swap works on exactly one element"));
        }
        if to.access().is_for_words() {
            let mut cursor = part.cursor();
            while let Some((offset, _)) = cursor.bytes(usize::MAX) {
                self.admit_word(to, update.usage(), offset)?;
            }
        }
        Ok(())
    }

    /// Starts an update of one element, on a region without a NIC's atomics. It has copied the
    /// operand on return.
    ///
    /// # Safety
    /// See [`Worker::put`]. The operand and any result have the lengths that `update` needs.
    #[inline(always)]
    pub(crate) unsafe fn update_one(
        &mut self,
        update: &Update,
        (to, offset): (&Attachment, usize),
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        let reach = update.reach(update.unit());
        // SAFETY: the shortcut checks the range, and the caller vouches for the rest.
        unsafe {
            if to.shortcut(update.usage(), offset, reach).is_some()
                && let Some(site) = to.site(&self.state.node)
            {
                site.one(update, offset, operand, result).map_err(|cause| self.give_up(cause))?;
                self.alert(to);
                return Ok(Ticket::DONE);
            }
            self.request_one(*update, (to, offset), operand, result)
        }
    }

    #[inline(never)]
    unsafe fn request_one(
        &mut self,
        update: Update,
        (to, offset): (&Attachment, usize),
        operand: Raw,
        result: Raw,
    ) -> Result<Ticket> {
        self.admit(to, update.usage(), offset, update.reach(update.unit()))?;
        if to.access().is_for_words() {
            self.admit_word(to, update.usage(), offset)?;
        }
        let header = Header::new(&update, !result.is_empty(), to.spot(offset), update.unit());
        // SAFETY: the caller vouches for `operand` and `result`, and the work owns its memory.
        unsafe {
            let mut sent = Ticket::DONE;
            if !self.send_now(to.endpoint, Am::Update(header), operand) {
                let mut body = self.state.endpoints.buffer(operand.len());
                body.resize(operand.len(), 0);
                Raw::of_mut(&mut body).copy_from(operand);
                sent = self.submit(
                    to.endpoint,
                    Work::Am(Am::Update(header).encode(), Body::Owned(body)),
                )?;
            }
            Ok(self.conclude(to, sent, (!result.is_empty()).then(|| result.into())))
        }
    }

    /// Starts an admitted update of some elements, on a region without a NIC's atomics.
    ///
    /// # Safety
    /// See [`Worker::put`].
    pub(crate) unsafe fn update(
        &mut self,
        update: Update,
        (to, part): (&Attachment, &Part<'_>),
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        // SAFETY: the same contract.
        unsafe {
            let Some(site) = to.site(&self.state.node) else {
                return self.request(update, (to, part), operand, result);
            };
            run(site, update, part, &operand, result).map_err(|cause| self.give_up(cause))?;
        }
        self.alert(to);
        Ok(Ticket::DONE)
    }

    /// Asks the owner for an admitted update, which is not empty.
    pub(super) unsafe fn request(
        &mut self,
        update: Update,
        (to, part): (&Attachment, &Part<'_>),
        operand: Operand,
        result: Option<&Data>,
    ) -> Result<Ticket> {
        let header = Header::new(&update, result.is_some(), to.spot(part.start), part.size());
        let is_one_stretch =
            part.gaps().is_none() && (!update.tight || part.size() == update.unit());
        let fits =
            is_one_stretch && part.size() <= self.state.endpoints[to.endpoint].route.body_max();
        let work = match operand.in_place().filter(|_| fits) {
            Some(bytes) => Work::Am(Am::Update(header).encode(), Body::Borrowed(bytes)),
            None => Work::Stream(Box::new(Stream::new(update, header, part, operand))),
        };
        // SAFETY: the caller vouches for `operand` and `result`.
        unsafe {
            let sent = self.submit(to.endpoint, work)?;
            Ok(self.conclude(to, sent, result.cloned()))
        }
    }

    /// Starts one of a NIC's atomics. Its completion proves that it has taken effect.
    ///
    /// # Safety
    /// See [`Worker::put`]. The region has such atomics, and `before` is empty or 8 bytes.
    pub(crate) unsafe fn update_by_nic(
        &mut self,
        (op, ordering): (Rdma, Ordering),
        (to, offset): (&Attachment, usize),
        before: Raw,
    ) -> Result<Ticket> {
        self.admit_word(to, Usage::Atomic, offset)?;
        let Path::Nic(start) = to.path else { unreachable!("the region has a NIC's atomics") };
        let local = if before.is_empty() { self.state.sink.bytes() } else { before };
        let remote = start.skip(offset);
        let transfer =
            Transfer { op, local, local_key: None, remote, fenced: ordering == Ordering::Program };
        // SAFETY: the word was admitted, and the sink outlasts the lanes.
        unsafe { self.submit(to.endpoint, Work::Transfer(transfer)) }
    }

    /// Fails the job if a lock's holder has died.
    #[cold]
    fn give_up(&mut self, cause: Error) -> Error {
        if matches!(cause.kind(), ErrorKind::PeerFailed(_)) { self.fail(cause) } else { cause }
    }
}

/// Runs an admitted update on a mapped region.
///
/// # Safety
/// The region, the operand and the result must be valid.
unsafe fn run(
    site: Site<'_>,
    update: Update,
    part: &Part<'_>,
    operand: &Operand,
    result: Option<&Data>,
) -> Result<()> {
    let mut relays = MaybeUninit::<[u8; 2 * RELAY]>::uninit();
    let relays = Raw::new(relays.as_mut_ptr().cast(), 2 * RELAY);
    let in_place = result.map_or(Some(Raw::EMPTY), Data::contiguous);
    let needs_relay = operand.in_place().is_none() || in_place.is_none();
    let step = if needs_relay { update.floor(RELAY) } else { part.size() };
    let (mut pass, mut cursor) = (site.begin(update, part.span())?, part.cursor());
    for offset in (0..part.size()).step_by(step) {
        let len = step.min(part.size() - offset);
        let results =
            in_place.map_or_else(|| relays.slice(RELAY, len), |all| share(all, offset, len));
        // SAFETY: the same contract, and the relays are ours.
        unsafe {
            let (operands, mut done) = (operand.view(&update, offset, len, relays.take(RELAY)), 0);
            while let Some(stretch) =
                (done < len).then(|| update.next_stretch(&mut cursor, len - done)).flatten()
            {
                let operand = share(operands, done, update.operand_len(stretch.1));
                pass.stretch(stretch, operand, share(results, done, stretch.1))?;
                done += stretch.1;
            }
            if let (Some(result), None) = (result, in_place) {
                result.unpack(offset, results);
            }
        }
    }
    Ok(())
}
