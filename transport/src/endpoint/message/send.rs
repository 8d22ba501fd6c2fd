//! The sender's half of a message.

use super::{Envelope, Request, Stage, index};
use crate::endpoint::link::{Body, LinkId, Ticket, Work};
use crate::endpoint::{Endpoint, State};
use crate::frame::{Announcement, Frame, Label, Reach};
use crate::lane::Route;
use crate::lane::network::Rights;
use crate::{Data, Raw, Result};
use std::ops::Range;

impl Endpoint {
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
        let id = self.link_to(to.peer)?;
        let label = Label { context: to.context, source: to.source, tag: to.tag };
        let (link, messages, len) = (&mut self.state.links[id], &self.state.messages, data.size());
        let is_short = len <= messages.eager_max.min(link.route.body_max());
        if synchronous || !is_short || len > 0 && link.eager_owed + len > messages.credit {
            // SAFETY: the same contract.
            return unsafe { self.announce(id, label, data) };
        }
        link.eager_owed += len;
        // SAFETY: the same contract.
        if unsafe { self.send_at_once(id, label, &data) } {
            return Ok(Request::SENT);
        }
        // SAFETY: the same contract.
        unsafe { self.send_eagerly(id, label, data) }
    }

    #[inline(never)]
    unsafe fn send_eagerly(&mut self, id: LinkId, label: Label, data: Data) -> Result<Request> {
        let len = data.size();
        // SAFETY: the request covers the ticket.
        let ticket = unsafe { self.send_part(id, Frame::Message(label), &data, 0..len) }?;
        if ticket.was_instant() {
            return Ok(Request::SENT);
        }
        let stage = Stage::Moving { ticket, send: None };
        let request = self.state.messages.add(stage, data, Some(id));
        self.state.messages.enter(index(request.0), stage);
        Ok(request)
    }

    /// Sends a range of packed bytes: of any length if they are contiguous, else one frame's worth.
    #[inline]
    unsafe fn send_part(
        &mut self,
        link: LinkId,
        frame: Frame,
        data: &Data,
        part: Range<usize>,
    ) -> Result<Ticket> {
        let body = match data.contiguous() {
            Some(bytes) => Body::Borrowed(bytes.slice(part.start, part.len())),
            None => {
                let mut packed = self.state.links.buffer();
                packed.reserve(part.len());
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
        unsafe { self.submit(link, Work::Frame(frame, body)) }
    }

    #[inline(never)]
    unsafe fn announce(&mut self, link: LinkId, label: Label, data: Data) -> Result<Request> {
        let (len, mut pinned) = (data.size() as u64, None);
        let bytes = data.contiguous().filter(|bytes| !bytes.is_empty());
        let reach = bytes.and_then(|bytes| match self.state.links[link].route {
            Route::Shm(_) => self.state.node.arena().locate(bytes).map(Reach::Mapped),
            Route::Network(_) => {
                // SAFETY: the request keeps the bytes pinned only while the caller keeps them valid.
                pinned =
                    unsafe { self.pin(bytes, Rights { remote_read: true, ..Rights::default() }) };
                pinned.as_ref().map(|pinned| Reach::Nic(pinned.start))
            }
        });
        let request = self.state.messages.add(Stage::Announced, data, Some(link));
        self.state.messages.own(&request).pinned = pinned;
        let announcement =
            Announcement { send: request.0, len, reach: reach.unwrap_or(Reach::Served) };
        self.state.links.tell(link, Frame::Announce(label, announcement));
        self.pump();
        Ok(request)
    }

    /// Gives the link more of a cleared send, and returns its next stage if it got anywhere.
    pub(super) fn stream(
        &mut self,
        index: usize,
        link: LinkId,
        receive: u64,
        rest: Range<usize>,
    ) -> Result<Option<Stage>> {
        let data = self.state.messages.operations[index].data.clone();
        let end = match data.contiguous() {
            Some(_) => rest.end,
            // Packing no further ahead than the link can take keeps the memory for it small.
            None if self.is_done(self.state.links.emptied(link)) => {
                rest.end.min(rest.start + self.state.links[link].route.body_max())
            }
            None => return Ok(None),
        };
        // SAFETY: the request is not complete, so its memory is valid, and will cover the ticket.
        let ticket =
            unsafe { self.send_part(link, Frame::Data { receive }, &data, rest.start..end) }?;
        Ok(Some(match end == rest.end {
            true => Stage::Moving { ticket, send: None },
            false => Stage::Streaming { receive, done: end, len: rest.end },
        }))
    }
}

impl State {
    /// The receiver wants `stream` as (its request, bytes), or with none, has all that it wants. A
    /// send that is unknown was withdrawn. Returns `None` if the frame is invalid.
    pub(in crate::endpoint) fn hear_from_receiver(
        &mut self,
        link: LinkId,
        send: u64,
        stream: Option<(u64, u64)>,
    ) -> Option<()> {
        let Some(operation) = self.messages.find(link, send) else { return Some(()) };
        let size = matches!(operation.stage, Stage::Announced).then_some(operation.data.size())?;
        let stage = match stream {
            Some((receive, len)) => {
                let len = usize::try_from(len).ok().filter(|&len| len <= size)?;
                Stage::Streaming { receive, done: 0, len }
            }
            None => Stage::Complete,
        };
        self.messages.enter(index(send), stage);
        Some(())
    }
}
