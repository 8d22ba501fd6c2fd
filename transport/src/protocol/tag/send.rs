//! Starting a send.

use super::operations::Stage;
use super::{CHARGE_MIN, Envelope, Messages, Request};
use crate::endpoint::{EndpointId, Ticket};
use crate::lane::Payload;
use crate::protocol::am::{Am, Label};
use crate::{Data, Rank, Raw, Result, Worker};

/// Empty messages may spend this much more, so that a signal passes data that has taken all the credit.
const OVERDRAFT: usize = 256 * CHARGE_MIN;

impl Messages {
    /// Spends credit, if that leaves no more than `limit` of it spent.
    #[inline(always)]
    pub(super) fn spend(&mut self, peer: EndpointId, credit: usize, limit: usize) -> bool {
        let spent = &mut self.peers[peer].spent;
        (*spent + credit <= limit).then(|| *spent += credit).is_some()
    }

    #[inline(always)]
    pub(super) fn may_send_eagerly(&mut self, peer: EndpointId, len: usize) -> bool {
        len <= self.eager_max
            && (self.spend(peer, len.max(CHARGE_MIN), self.credit)
                || len == 0 && self.spend(peer, CHARGE_MIN, self.credit + OVERDRAFT))
    }
}

impl Worker<'_> {
    /// Starts to send. A `synchronous` send completes only once a receive has matched it.
    ///
    /// # Safety
    /// `data` must be valid for reads until the request has ended or this has closed.
    #[inline(always)]
    pub unsafe fn start_send(
        &mut self,
        to: Envelope,
        data: Data,
        synchronous: bool,
    ) -> Result<Request> {
        let label = to.label();
        // SAFETY: the caller keeps the data valid for as long as the request lasts.
        unsafe {
            match data.into_contiguous() {
                Ok(bytes) if !synchronous => {
                    self.send_message(to.peer, label.encode().into(), bytes)
                }
                Err(data) if !synchronous => {
                    self.send_message(to.peer, label.encode().into(), &data)
                }
                data => {
                    self.offer(to.peer, label, data.map_or_else(|data| data, Data::from), false)
                }
            }
        }
    }

    /// Starts to send for a rank that is receiving about as much. Its processor would have to copy
    /// both ways, so a NIC reads all of the bytes where they are, if they are worth registering.
    ///
    /// # Safety
    /// `data` must be valid for reads until the request has ended or this has closed.
    #[inline(always)]
    pub unsafe fn start_exchange(&mut self, to: Envelope, data: Data) -> Result<Request> {
        let is_for_nic = self.may_pin(data.size())
            && data.contiguous().is_some()
            && self.slot_peer(to.peer).is_none();
        // SAFETY: the caller keeps the data valid for as long as the request lasts.
        unsafe {
            match is_for_nic {
                true => self.offer(to.peer, to.label(), data, true),
                false => self.start_send(to, data, false),
            }
        }
    }

    /// It is compiled apart for bytes with no gaps. Like the words of the label, those travel in registers.
    ///
    /// # Safety
    /// `body` must be valid for reads until the request ends.
    #[inline(never)]
    unsafe fn send_message(
        &mut self,
        to: Rank,
        (context, rest): (u64, u64),
        body: impl Payload,
    ) -> Result<Request> {
        let (peer, label) = (self.endpoint_to(to)?, Label::decode(context, rest));
        // SAFETY: the caller keeps the body valid until the request ends, which covers the ticket.
        unsafe {
            if !self.state.messages.may_send_eagerly(peer, body.len()) {
                return self.offer(to, Label::decode(context, rest), body.to_data(), false);
            }
            let eager = Am::Eager { label, len: body.len() as u32 };
            match self.state.endpoints.send(&mut self.lanes, peer, &eager, body) {
                Ok(ticket) if ticket.was_instant() => Ok(Request::SENT),
                Ok(ticket) => Ok(self.request_for(peer, ticket)),
                Err(fault) => Err(self.fail(fault)),
            }
        }
    }

    /// The request of an eager send that waits for room.
    #[inline(never)]
    fn request_for(&mut self, peer: EndpointId, ticket: Ticket) -> Request {
        let (messages, stage) = (&mut self.state.messages, Stage::Moving { ticket, fin: None });
        let (index, id) = messages.operations.add(stage, Raw::EMPTY, Some(peer));
        messages.wait_for(index, peer, ticket, None);
        Request(id)
    }
}
