//! Both ends of a message that waits at its sender until a receive has matched it.

use super::operations::{Operation, Stage};
use super::{Messages, Request};
use crate::endpoint::{Body, EndpointId, Ticket, Work};
use crate::lane::Route;
use crate::lane::network::{Rdma, Rights};
use crate::protocol::State;
use crate::protocol::am::{Am, Label, Offer, Reach};
use crate::{Data, Rank, Result, Worker};

/// What a network carries in the round trip that the rest of a message waits for.
const NETWORK_LEAD: usize = 32 << 10;
/// From this length, a read's round trip counts for too little to copy a lead.
const READ_WITHOUT_LEAD: usize = 128 << 10;
/// On a node, copying this much takes longer than a round trip.
const NODE_LEAD: usize = 16 << 10;

/// A stream that would take under four frames is cut finer, so that its two ends copy at once.
fn piece_of(len: usize) -> usize {
    len.div_ceil(4).max(8 << 10)
}

/// The sender's end.
impl Worker<'_> {
    /// Sends the `Rts` and the lead. A rank that `is_receiving` too, or has posted a receive, has
    /// copying enough to do, and sends no lead of what a NIC can read.
    ///
    /// # Safety
    /// `data` must be valid for reads until the request has ended or the worker has closed.
    #[inline(never)]
    pub(super) unsafe fn offer(
        &mut self,
        to: Rank,
        label: Label,
        data: Data,
        is_receiving: bool,
    ) -> Result<Request> {
        let peer = self.endpoint_to(to)?;
        let (len, route) = (data.size(), self.state.endpoints[peer].route);
        let (mut reach, mut pinned) = (Reach::Served, None);
        let bytes = data.contiguous().filter(|bytes| !bytes.is_empty());
        let wished = match route {
            Route::Shm(member) if member == self.state.node.index() => 0,
            Route::Shm(_) if len <= piece_of(0) => len,
            Route::Shm(_) => {
                let offset = bytes.and_then(|bytes| self.state.node.shared_file().locate(bytes));
                reach = offset.map_or(reach, Reach::Mapped);
                match offset {
                    Some(_) => 0,
                    None if len <= route.body_max() => len,
                    None => piece_of(len).min(NODE_LEAD),
                }
            }
            Route::Network(_) => {
                let rights = Rights { remote_read: true, ..Rights::default() };
                // SAFETY: the request keeps the bytes pinned only while the caller keeps them valid.
                pinned = bytes.and_then(|bytes| unsafe { self.pin(bytes, rights) });
                reach = pinned.as_ref().map_or(reach, |pinned| Reach::Nic(pinned.start));
                let is_receiving = is_receiving || !self.state.messages.posted.is_empty();
                let is_all_read = pinned.is_some() && (is_receiving || len >= READ_WITHOUT_LEAD);
                if is_all_read { 0 } else { NETWORK_LEAD }
            }
        };
        // Leads leave half the credit to eager messages, whose senders may not expect to wait.
        let messages = &mut self.state.messages;
        let wished = wished.min(len).min(messages.eager_max);
        let lead = if messages.spend(peer, wished, messages.credit / 2) { wished } else { 0 };

        let stage = |ticket| Stage::Offered { lead: (lead, ticket), is_cancelling: false };
        let (body, operations) =
            (Body::from(data.part(0, lead)), &mut self.state.messages.operations);
        let (index, send) = operations.add(stage(Ticket::DONE), data, Some(peer));
        operations[index].pinned = pinned;
        let rts =
            Am::Rts { label, len: len as u64, lead: lead as u32, offer: Offer { send, reach } };
        // Where there is more to ask for, the receiver does that while the lead is being copied.
        let head = if 0 < lead && lead < len {
            self.state.endpoints.tell(peer, rts);
            Am::More
        } else {
            rts
        };
        // SAFETY: the request outlasts the ticket: every answer follows the lead, and so does giving up.
        let ticket = unsafe { self.state.endpoints.queue(peer, Work::Am(head.encode(), body)) };
        self.state.messages.operations[index].stage = stage(ticket);
        self.pump();
        Ok(Request(send))
    }
}

/// The receiver's answers. Each returns `None` if it is invalid. A send that is unknown was withdrawn.
impl State {
    /// The receiver wants the bytes between the lead and `end`.
    pub(in crate::protocol) fn stream(
        &mut self,
        peer: EndpointId,
        (send, receive): (u64, u64),
        end: u64,
    ) -> Option<()> {
        let Some(index) = self.messages.operations.named_by(peer, send) else { return Some(()) };
        let Operation { stage, data, .. } = &self.messages.operations[index];
        let Stage::Offered { lead: (mut start, _), .. } = *stage else { return None };
        let end = usize::try_from(end).ok().filter(|&end| start < end && end <= data.size())?;
        // The outbox cuts a longer body into whole frames.
        let is_cut = piece_of(end) < self.endpoints[peer].route.body_max();
        let (piece, mut ticket) = (if is_cut { piece_of(end) } else { end }, Ticket::DONE);
        while start < end {
            let part = data.part(start, piece.min(end - start));
            start += part.size();
            let work = Work::Am(Am::Data { receive }.encode(), part.into());
            // SAFETY: the request is not complete, so its memory is valid, and it waits for the ticket.
            ticket = unsafe { self.endpoints.queue(peer, work) };
        }
        self.messages.wait_for(index, peer, ticket, None);
        Some(())
    }

    /// The receiver has all that it wants of a send, or has let it be cancelled.
    pub(in crate::protocol) fn finish_send(
        &mut self,
        peer: EndpointId,
        send: u64,
        cancelled: bool,
    ) -> Option<()> {
        let Some(index) = self.messages.operations.named_by(peer, send) else { return Some(()) };
        let operation = &mut self.messages.operations[index];
        let Stage::Offered { lead: (_, ticket), .. } = operation.stage else { return None };
        operation.status.cancelled = cancelled;
        self.endpoints.is_done(ticket).then(|| self.messages.complete(index))
    }
}

/// The receiver's end.
impl Worker<'_> {
    /// Starts to move what follows the lead of a matched message, by the best way that both ends allow.
    pub(super) fn fetch(
        &mut self,
        index: usize,
        peer: EndpointId,
        offer: Offer,
        lead: usize,
    ) -> Result<()> {
        let State { messages, endpoints, node, .. } = &mut self.state;
        let Operation { id: receive, data, status, .. } = &messages.operations[index];
        let (receive, end) = (*receive, status.received);
        let ticket = match (offer.reach, endpoints[peer].route, data.contiguous()) {
            _ if end <= lead => Some(Ticket::DONE),
            _ if peer == node.index() => messages.copy_own(index, peer, offer.send),
            (Reach::Mapped(offset), Route::Shm(member), _) => {
                messages.windows.view(&node.members()[member], offset, end).map(|source| {
                    // SAFETY: the request is not complete, and the view was just made or checked.
                    unsafe { data.unpack(lead, source.skip(lead)) };
                    Ticket::DONE
                })
            }
            // SAFETY: the request keeps the bytes pinned, and covers the ticket, only while its
            // caller keeps them valid.
            (Reach::Nic(start), Route::Network(_), Some(bytes)) => unsafe {
                let rights = Rights::PRIVATE;
                let pinned = self.pin(bytes.take(end), rights);
                let into = pinned.as_ref().map_or(bytes.into(), |pinned| pinned.local);
                self.state.messages.operations[index].pinned = pinned;
                Some(self.rdma(peer, Rdma::Read, start, lead, into.slice(lead, end - lead))?)
            },
            _ => None,
        };
        let (state, fin) = (&mut self.state, Some(offer.send));
        match ticket {
            Some(ticket) if ticket.was_instant() => {
                state.messages.operations[index].stage = Stage::Moving { ticket, fin };
                state.settle(index, peer);
            }
            Some(ticket) => state.messages.wait_for(index, peer, ticket, fin),
            None => {
                state.messages.operations[index].stage = Stage::Collecting(lead);
                state.endpoints.tell(peer, Am::Cts { send: offer.send, receive, end: end as u64 });
            }
        }
        Ok(())
    }
}

impl Messages {
    /// Fills the receive at `index` straight from this rank's own `send`, unless both have gaps.
    fn copy_own(&mut self, index: usize, me: EndpointId, send: u64) -> Option<Ticket> {
        let from = &self.operations[self.operations.named_by(me, send)?].data;
        let Operation { data: into, status, .. } = &self.operations[index];
        // SAFETY: neither request is complete, and both have room for the bytes received.
        unsafe {
            match from.contiguous() {
                Some(bytes) => into.unpack(0, bytes.take(status.received)),
                None => from.pack(0, into.contiguous()?.take(status.received)),
            }
        }
        Some(Ticket::DONE)
    }

    /// The next `len` bytes of a stream have come, which `store` puts at their offset in data that is
    /// valid for writes. Returns `None` if the frame is invalid.
    #[inline]
    pub(in crate::protocol) fn collect_part(
        &mut self,
        peer: EndpointId,
        receive: u64,
        len: usize,
        store: impl FnOnce(&Data, usize),
    ) -> Option<()> {
        let index = self.operations.named_by(peer, receive)?;
        let operation = &mut self.operations[index];
        let Stage::Collecting(done) = operation.stage else { return None };
        let missing = (operation.status.received - done).checked_sub(len)?;
        store(&operation.data, done);
        operation.stage = Stage::Collecting(done + len);
        if missing == 0 {
            self.peers[peer].lead.is_none().then(|| self.complete(index))?;
        }
        Some(())
    }
}

impl State {
    /// Drops a message that its sender wants back, unless a receive has matched it.
    pub(in crate::protocol) fn recall(&mut self, peer: EndpointId, send: u64) -> Option<()> {
        self.messages.peers[peer].lead.is_none().then_some(())?;
        if let Some(index) = self.messages.unexpected.offered_by(peer, send) {
            self.discard(index);
            self.endpoints.tell(peer, Am::Cancelled { send });
        }
        Some(())
    }
}
