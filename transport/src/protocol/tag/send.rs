//! Starting a send.

use super::operations::Stage;
use super::{CHARGE_MIN, Envelope, Messages, Request};
use crate::endpoint::{Body, EndpointId, Ticket, Work};
use crate::protocol::am::Am;
use crate::{Data, Raw, Result, Worker};

/// Empty messages may spend this much more, so that a signal passes data that has taken all the credit.
const OVERDRAFT: usize = 256 * CHARGE_MIN;

impl Messages {
    /// Spends credit, if that leaves no more than `limit` of it spent.
    #[inline(always)]
    pub(super) fn spend(&mut self, peer: EndpointId, credit: usize, limit: usize) -> bool {
        let spent = &mut self.peers[peer].spent;
        let is_allowed = *spent + credit <= limit;
        *spent += if is_allowed { credit } else { 0 };
        is_allowed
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
        // SAFETY: the caller keeps the data valid for as long as the request lasts.
        unsafe {
            match data.contiguous() {
                Some(bytes) => self.send_message::<Raw>(&to, bytes, synchronous),
                None => self.send_message::<Data>(&to, data, synchronous),
            }
        }
    }

    /// It is compiled apart for bytes with no gaps, which then travel in registers.
    #[inline(never)]
    unsafe fn send_message<D: Into<Data>>(
        &mut self,
        to: &Envelope,
        data: D,
        synchronous: bool,
    ) -> Result<Request> {
        let (peer, data) = (self.endpoint_to(to.peer)?, data.into());
        let (messages, len) = (&mut self.state.messages, data.size());
        let limit = messages.credit + if len == 0 { OVERDRAFT } else { 0 };
        let is_eager = !synchronous
            && len <= messages.eager_max
            && messages.spend(peer, len.max(CHARGE_MIN), limit);
        // SAFETY: the caller keeps the data valid until the request ends, which covers the ticket.
        unsafe {
            if !is_eager {
                return self.offer(peer, to.label(), data);
            }
            let head = Am::Eager { label: to.label(), len: len as u32 }.encode();
            let ticket = self.submit(peer, Work::Am(head, Body::from(data)))?;
            Ok(if ticket.was_instant() { Request::SENT } else { self.request_for(peer, ticket) })
        }
    }

    /// The request of an eager send that waits for room.
    #[inline(never)]
    fn request_for(&mut self, peer: EndpointId, ticket: Ticket) -> Request {
        let (messages, stage) = (&mut self.state.messages, Stage::Moving { ticket, fin: None });
        let (index, id) = messages.operations.add(stage, Raw::EMPTY.into(), Some(peer));
        messages.wait_for(index, peer, ticket, None);
        Request(id)
    }
}
