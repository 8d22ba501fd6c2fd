//! The receiver's half of a message.

use super::matching::{Arrival, Claimed, Content};
use super::{Fit, Messages, Operation, Request, Selector, Stage, Status, index};
use crate::endpoint::{EndpointId, Ticket};
use crate::lane::Route;
use crate::lane::network::{Rdma, Rights};
use crate::protocol::State;
use crate::protocol::am::{Am, Announcement, Label, Reach};
use crate::{Data, Rank, Raw, Result, Worker, error};

impl Worker<'_> {
    /// Starts to receive.
    ///
    /// # Safety
    /// `data` must be valid for writes until the request has ended or this has closed.
    #[inline]
    pub unsafe fn start_recv(&mut self, from: Selector, data: Data, fit: Fit) -> Result<Request> {
        let endpoint = self.endpoint_for(from)?;
        let state = &mut self.state;
        let request = state.messages.operations.add(Stage::Posted(from, fit), data, endpoint);
        let Some(at) = state.oldest_unexpected(from) else {
            state.messages.posted.push_back(index(request.0));
            return Ok(request);
        };
        self.take_unexpected(&request, at);
        Ok(request)
    }

    #[inline(never)]
    fn take_unexpected(&mut self, request: &Request, at: usize) {
        let arrival = self.state.messages.unexpected.remove(at).expect("it was just found");
        self.take_queued(request, arrival, at);
    }

    /// Starts to receive a message that was claimed, and cuts it if it is too long.
    ///
    /// # Safety
    /// As for [`Worker::start_recv`], and the message must be from this worker.
    pub unsafe fn start_recv_claimed(&mut self, message: Claimed, data: Data) -> Result<Request> {
        self.check()?;
        let from = Selector { peer: None, context: message.0.label.context, tag: None };
        let request = self.state.messages.operations.add(Stage::Posted(from, Fit::Cut), data, None);
        self.take_queued(&request, message.0, 0);
        Ok(request)
    }

    /// Gives a receive the message that was queued `at` that place, where it returns if refused.
    #[inline]
    fn take_queued(&mut self, request: &Request, arrival: Arrival, at: usize) {
        let state = &mut self.state;
        if !state.deliver(index(request.0), &arrival) {
            state.messages.unexpected.insert(at, arrival);
        } else if let Content::Eager(buffer) = arrival.content {
            state.endpoints.recycle(buffer);
        }
        if state.messages.is_working() || state.endpoints.is_backlogged() {
            self.pump();
        }
    }

    /// The oldest message that `from` selects and no receive has matched. It stays queued.
    pub fn probe(&mut self, from: Selector) -> Result<Option<Status>> {
        Ok(self.look_for(from)?.map(|at| self.state.messages.unexpected[at].status()))
    }

    /// The same, but the message leaves the queue.
    pub fn claim_message(&mut self, from: Selector) -> Result<Option<Claimed>> {
        let found = self.look_for(from)?;
        Ok(found.and_then(|at| self.state.messages.unexpected.remove(at)).map(Claimed))
    }

    fn look_for(&mut self, from: Selector) -> Result<Option<usize>> {
        match self.endpoint_for(from)? {
            Some(endpoint) => self.state.endpoints[endpoint].wanted = true,
            None => self.state.messages.wants_anyone = true,
        }
        Ok(self.state.oldest_unexpected(from))
    }

    /// Connecting is what lets this rank hear that the peer has left or died.
    #[inline]
    fn endpoint_for(&mut self, from: Selector) -> Result<Option<EndpointId>> {
        self.check()?;
        from.peer.map(|peer| self.endpoint_to(peer)).transpose()
    }

    /// Fails if all the ranks that `from` selects, other than this one, have finished.
    pub fn check_senders(&mut self, from: Selector) -> Result<()> {
        let tag = || from.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let advice = "that this rank waits for. Every receive needs a send";
        let endpoint = self.endpoint_for(from)?;
        let last = if endpoint.is_none() { self.last_to_leave() } else { None };
        match (endpoint.map(|endpoint| &self.state.endpoints[endpoint]), last) {
            (Some(endpoint), _) if endpoint.left => Err(error!(
                PeerLeft(endpoint.rank),
                "rank {} finished without sending the message ({}) {advice}",
                endpoint.rank,
                tag()
            )),
            (None, Some(rank)) => Err(error!(
                PeerLeft(rank),
                "all other ranks finished without sending the message ({}) {advice}",
                tag()
            )),
            _ => self.check(),
        }
    }

    /// Starts to move an announced message, by the best way that both ends allow.
    pub(super) fn fetch(
        &mut self,
        index: usize,
        endpoint: EndpointId,
        offer: Announcement,
    ) -> Result<Stage> {
        let State { messages, endpoints, node, .. } = &mut self.state;
        let moving = |ticket| Stage::Moving { ticket, send: Some(offer.send) };
        if endpoint == node.index() && messages.copy_own(index, endpoint, offer.send).is_some() {
            return Ok(moving(Ticket::DONE));
        }
        let operation = &messages.operations[index];
        let (len, receive) = (operation.status.received, operation.id);
        match (offer.reach, endpoints[endpoint].route, operation.data.contiguous()) {
            _ if len == 0 => return Ok(moving(Ticket::DONE)),
            (Reach::Mapped(offset), Route::Shm(member), _) => {
                if let Some(source) = messages.windows.view(&node.members()[member], offset, len) {
                    // SAFETY: the request is not complete, and the view was just made or checked.
                    unsafe { operation.data.unpack(0, source) };
                    return Ok(moving(Ticket::DONE));
                }
            }
            (Reach::Nic(start), Route::Network(_), Some(bytes)) => {
                let (bytes, rights) =
                    (bytes.take(len), Rights { local_write: true, ..Rights::default() });
                // SAFETY: the request keeps the bytes pinned, and covers the ticket, only while its
                // caller keeps them valid.
                unsafe {
                    let pinned = self.pin(bytes, rights);
                    let into = pinned.as_ref().map_or(bytes.into(), |pinned| pinned.local);
                    self.state.messages.operations[index].pinned = pinned;
                    return self.rdma(endpoint, Rdma::Read, start, 0, into).map(moving);
                }
            }
            _ => {}
        }
        endpoints.tell(
            endpoint,
            Am::Cts { send: offer.send, receive, len: len as u64, keeps_head: false },
        );
        Ok(Stage::Collecting { done: 0 })
    }
}

impl Messages {
    #[inline]
    fn oldest_posted(&self, from: Rank, label: &Label) -> Option<usize> {
        self.posted.iter().position(|&index| {
            matches!(self.operations[index].stage, Stage::Posted(it, _) if it.selects(from, label))
        })
    }

    /// Fills the receive at `index` straight from this rank's own `send`, unless both have gaps.
    #[inline(never)]
    fn copy_own(&mut self, index: usize, endpoint: EndpointId, send: u64) -> Option<()> {
        let from = self.find(endpoint, send)?.data.clone();
        let Operation { data: into, status, .. } = &self.operations[index];
        // SAFETY: neither request is complete, and both have room for the bytes received.
        unsafe {
            match from.contiguous() {
                Some(bytes) => into.unpack(0, bytes.take(status.received)),
                None => from.pack(0, into.contiguous()?.take(status.received)),
            }
        }
        Some(())
    }
}

impl State {
    #[inline]
    fn oldest_unexpected(&self, from: Selector) -> Option<usize> {
        self.messages
            .unexpected
            .iter()
            .position(|arrival| from.selects(arrival.from, &arrival.label))
    }

    /// Gives a message to the posted receive at `index`, which ends either way. Returns whether it
    /// took the message.
    #[inline]
    fn deliver(&mut self, index: usize, arrival: &Arrival<impl AsRef<[u8]>>) -> bool {
        let operation = &mut self.messages.operations[index];
        let Stage::Posted(_, fit) = operation.stage else { unreachable!("it was posted") };
        let status = fit.status(&arrival.label, arrival.len(), operation.data.size());
        (operation.status, operation.endpoint) = (status, Some(arrival.endpoint));
        let stage = match &arrival.content {
            _ if status.refused => Stage::Complete,
            Content::Announced(announcement) => Stage::Matched(*announcement),
            Content::Eager(bytes) => {
                // SAFETY: the request is not complete, so its memory is valid.
                unsafe { operation.data.unpack(0, Raw::of(bytes.as_ref()).take(status.received)) };
                self.count_taken(arrival.endpoint, status.sent);
                Stage::Complete
            }
        };
        self.messages.enter(index, stage);
        !status.refused
    }

    /// Returns credit for an eager message that was received, once there is enough to be worth a frame.
    #[inline(always)]
    pub(super) fn count_taken(&mut self, endpoint: EndpointId, bytes: usize) {
        let taken = &mut self.endpoints[endpoint].eager_taken;
        *taken += bytes;
        if *taken > self.messages.credit / 4 {
            let credit = Am::Credit(std::mem::take(taken) as u64);
            self.endpoints.tell(endpoint, credit);
        }
    }

    /// A message has come: with its bytes, unless it is only `announced`.
    #[inline(never)]
    pub(in crate::protocol) fn arrive(
        &mut self,
        endpoint: EndpointId,
        label: Label,
        announced: Option<Announcement>,
        bytes: &[u8],
    ) {
        let from = self.endpoints[endpoint].rank;
        self.endpoints[endpoint].heir = None;
        let content = announced.map_or(Content::Eager(bytes), Content::Announced);
        let arrival = Arrival { from, endpoint, label, content };
        while let Some(at) = self.messages.oldest_posted(from, &label) {
            let posted = &mut self.messages.posted;
            let found = if at == 0 { posted.pop_front() } else { posted.remove(at) };
            let index = found.expect("it was just found");
            if self.deliver(index, &arrival) {
                return self.await_head(endpoint, index);
            }
        }
        let content = announced.map_or_else(
            || {
                let mut kept = self.endpoints.buffer(bytes.len());
                kept.extend_from_slice(bytes);
                Content::Eager(kept)
            },
            Content::Announced,
        );
        self.messages.unexpected.push_back(Arrival { from, endpoint, label, content });
    }

    /// The next `len` bytes of a stream have come, which `store` puts at their offset in data that is
    /// valid for writes. A [head](super::head) names no receive. Returns `None` if the frame is invalid.
    #[inline]
    pub(in crate::protocol) fn collect_part(
        &mut self,
        endpoint: EndpointId,
        receive: u64,
        len: usize,
        store: impl FnOnce(&Data, usize),
    ) -> Option<()> {
        let is_head = receive == 0;
        let receive = if is_head { self.endpoints[endpoint].heir } else { Some(receive) };
        let Some(receive) = receive else { return Some(()) };
        let operation = self.messages.find(endpoint, receive)?;
        let Stage::Collecting { done } = operation.stage else { return None };
        let missing = (operation.status.received - done).checked_sub(len)?;
        store(&operation.data, done);
        operation.stage = Stage::Collecting { done: done + len };
        if is_head {
            self.endpoints[endpoint].heir = None;
        }
        if missing == 0 {
            self.messages.enter(index(receive), Stage::Complete);
        }
        Some(())
    }
}
