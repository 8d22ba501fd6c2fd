//! The sender's half of a message.

use super::{Envelope, Messages, Request, Stage, index};
use crate::endpoint::{Body, Endpoint, EndpointId, Ticket, Work};
use crate::lane::Route;
use crate::lane::network::Rights;
use crate::protocol::State;
use crate::protocol::am::{Am, Announcement, Label, Reach};
use crate::{Data, Raw, Result, Worker};
use std::ops::Range;

pub(super) const PIECE_MIN: usize = 8 << 10;

/// A stream that would take under four frames is cut finer, so that its two ends copy at once.
pub(super) fn piece_of(len: usize) -> usize {
    len.div_ceil(4).max(PIECE_MIN)
}

impl Messages {
    /// Whether a message of `len` bytes may travel with its envelope.
    #[inline(always)]
    pub(super) fn is_eager(&self, endpoint: &Endpoint, body_max: usize, len: usize) -> bool {
        len <= self.eager_max.min(body_max)
            && (len == 0 || endpoint.eager_owed + len <= self.credit)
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
        let is_sent = |bytes| {
            // SAFETY: the same contract.
            !synchronous && unsafe { self.send_at_once(to, bytes) }
        };
        if data.contiguous().is_some_and(is_sent) {
            return Ok(Request::SENT);
        }
        // SAFETY: the same contract.
        unsafe { self.send_by_endpoint(to, data, synchronous) }
    }

    #[inline(never)]
    unsafe fn send_by_endpoint(
        &mut self,
        to: Envelope,
        data: Data,
        synchronous: bool,
    ) -> Result<Request> {
        let (id, label, len) = (self.endpoint_to(to.peer)?, to.label(), data.size());
        let endpoint = &mut self.state.endpoints[id];
        if synchronous || !self.state.messages.is_eager(endpoint, endpoint.route.body_max(), len) {
            // SAFETY: the same contract.
            return unsafe { self.announce(id, label, data) };
        }
        endpoint.eager_owed += len;
        // SAFETY: the request covers the ticket.
        let ticket = unsafe { self.send_part(id, Am::Message(label), &data, 0..len) }?;
        if ticket.was_instant() {
            return Ok(Request::SENT);
        }
        let stage = Stage::Moving { ticket, send: None };
        let request = self.state.messages.operations.add(stage, data, Some(id));
        self.state.messages.enter(index(request.0), stage);
        Ok(request)
    }

    /// Sends a range of packed bytes: of any length if they are contiguous, else one frame's worth.
    #[inline]
    unsafe fn send_part(
        &mut self,
        endpoint: EndpointId,
        frame: Am,
        data: &Data,
        part: Range<usize>,
    ) -> Result<Ticket> {
        let body = match data.contiguous() {
            Some(bytes) => Body::Borrowed(bytes.slice(part.start, part.len())),
            None => {
                let mut packed = self.state.endpoints.buffer(part.len());
                // SAFETY: the caller vouches for `data`, and packing fills the room just reserved.
                unsafe {
                    data.pack(part.start, Raw::new(packed.as_mut_ptr(), part.len()));
                    packed.set_len(part.len());
                }
                self.count_staged(part.len());
                Body::Owned(packed)
            }
        };
        // SAFETY: the caller keeps `data` valid until the ticket is done.
        unsafe { self.submit(endpoint, Work::Am(frame, body)) }
    }

    #[inline(never)]
    unsafe fn announce(
        &mut self,
        endpoint: EndpointId,
        label: Label,
        data: Data,
    ) -> Result<Request> {
        let (len, mut pinned) = (data.size() as u64, None);
        let bytes = data.contiguous().filter(|bytes| !bytes.is_empty());
        let reach = bytes.and_then(|bytes| match self.state.endpoints[endpoint].route {
            Route::Shm(_) => self.state.node.shared_file().locate(bytes).map(Reach::Mapped),
            Route::Network(_) => {
                // SAFETY: the request keeps the bytes pinned only while the caller keeps them valid.
                pinned =
                    unsafe { self.pin(bytes, Rights { remote_read: true, ..Rights::default() }) };
                pinned.as_ref().map(|pinned| Reach::Nic(pinned.start))
            }
        });
        let stage = Stage::Announced { head: 0 };
        let request = self.state.messages.operations.add(stage, data, Some(endpoint));
        self.state.messages.own(&request).pinned = pinned;
        let announcement =
            Announcement { send: request.0, len, reach: reach.unwrap_or(Reach::Served) };
        self.state.endpoints.tell(endpoint, Am::Rts(label, announcement));
        self.pump();
        if let (None, Some(bytes)) = (reach, bytes) {
            // SAFETY: the caller vouches for the bytes.
            unsafe { self.send_head(endpoint, &request, bytes) };
        }
        Ok(request)
    }

    /// Gives the endpoint more of a cleared send, and returns its next stage if it got anywhere.
    pub(super) fn stream(
        &mut self,
        index: usize,
        endpoint: EndpointId,
        receive: u64,
        rest: Range<usize>,
    ) -> Result<Option<Stage>> {
        let data = self.state.messages.operations[index].data.clone();
        let most = self.state.endpoints[endpoint].route.body_max();
        let piece = piece_of(rest.end).min(most);
        let end = match data.contiguous() {
            Some(_) if piece == most => rest.end,
            // Packing no further ahead than the endpoint can take keeps the memory for it small.
            _ if self.is_done(self.state.endpoints.emptied(endpoint)) => {
                rest.end.min(rest.start + piece)
            }
            _ => return Ok(None),
        };
        // SAFETY: the request is not complete, so its memory is valid, and will cover the ticket.
        let ticket =
            unsafe { self.send_part(endpoint, Am::Data { receive }, &data, rest.start..end) }?;
        Ok(Some(match end == rest.end {
            true => Stage::Moving { ticket, send: None },
            false => Stage::Streaming { receive, done: end, len: rest.end },
        }))
    }
}

impl State {
    /// The receiver wants `stream` as (its request, bytes, whether it keeps the head), or with
    /// none, has all that it wants. A send that is unknown was withdrawn. Returns `None` if the frame is invalid.
    pub(in crate::protocol) fn hear_from_receiver(
        &mut self,
        endpoint: EndpointId,
        send: u64,
        stream: Option<(u64, u64, bool)>,
    ) -> Option<()> {
        let Some(operation) = self.messages.find(endpoint, send) else { return Some(()) };
        let Stage::Announced { head } = operation.stage else { return None };
        let stage = match stream {
            Some((receive, len, keeps_head)) => {
                let done = if keeps_head { head } else { 0 };
                let fits = |len: &usize| (done..=operation.data.size()).contains(len);
                Stage::Streaming { receive, done, len: len.try_into().ok().filter(fits)? }
            }
            None => Stage::Complete,
        };
        self.messages.enter(index(send), stage);
        Some(())
    }
}
