//! Short messages in the usual case: no gaps, nothing queued, and received in order.
//!
//! Invariant: each shortcut does just what the general way would have done, or nothing at all.

use super::{Envelope, Fit, Operation, Request, Selector, Stage, Status, index};
use crate::endpoint::EndpointId;
use crate::lane::network::Network;
use crate::lane::shm::ShmLane;
use crate::lane::{BODY_MAX, Route};
use crate::protocol::State;
use crate::protocol::am::{Am, Label};
use crate::{Raw, Worker};

/// How often a receive looks for its message before it takes the general way: about a microsecond.
const POLLS: usize = 1024;

impl Worker<'_> {
    /// Gives a message to its lane, if it may go eagerly, would pass no other work and finds room.
    ///
    /// # Safety
    /// `bytes` must be valid for reads.
    #[inline(always)]
    pub(crate) unsafe fn send_at_once(&mut self, to: Envelope, bytes: Raw) -> bool {
        let Self { lanes, state, .. } = self;
        let Some(member) = state.node.index_of(to.peer) else {
            // SAFETY: the same contract.
            return unsafe { self.send_far_at_once(to, bytes) };
        };
        let endpoint = &mut state.endpoints[member];
        let is_eager = state.messages.is_eager(endpoint, ShmLane::BODY_MAX, bytes.len());
        if !is_eager || !endpoint.is_clear() || state.closed.is_some() {
            return false;
        }
        let head = Am::Message(to.label()).encode();
        // SAFETY: the same contract.
        let sent = unsafe { lanes.shm.send(member, head.bytes(), bytes) };
        endpoint.eager_owed += if sent { bytes.len() } else { 0 };
        sent
    }

    #[inline(never)]
    unsafe fn send_far_at_once(&mut self, to: Envelope, bytes: Raw) -> bool {
        let Self { lanes, state, .. } = self;
        let Some(id) = state.endpoints.over_network(to.peer) else { return false };
        let (endpoint, head) = (&mut state.endpoints[id], Am::Message(to.label()).encode());
        let Route::Network(channel) = endpoint.route else { return false };
        let is_eager = state.messages.is_eager(endpoint, BODY_MAX, bytes.len());
        if !is_eager || !endpoint.is_clear() || state.closed.is_some() {
            return false;
        }
        // SAFETY: the same contract.
        let sent = unsafe { lanes.network().send(channel, head.bytes(), bytes, None) };
        endpoint.eager_owed += if matches!(sent, Ok(true)) { bytes.len() } else { 0 };
        sent.map_err(|fault| self.fail(fault)).unwrap_or(false)
    }

    /// Receives the node's next frame, if that comes soon and is the message for this receive.
    ///
    /// # Safety
    /// `bytes` must be valid for writes.
    #[inline(always)]
    pub(crate) unsafe fn recv_at_once(
        &mut self,
        from: Selector,
        bytes: Raw,
        fit: Fit,
    ) -> Option<Status> {
        let Self { lanes, state, .. } = self;
        let is_first = state.messages.posted.is_empty() && state.messages.unexpected.is_empty();
        let is_near = || from.peer.is_some_and(|peer| state.node.index_of(peer).is_some());
        let is_idle = state.closed.is_none() && !state.leaving && !state.endpoints.is_backlogged();
        if !is_first || !is_idle || lanes.network.is_some() && !is_near() {
            return None;
        }
        (0..POLLS).find(|_| lanes.shm.has_frame())?;
        let status = lanes.shm.take(
            #[inline(always)]
            |endpoint, head, body| {
                let label = Am::decode_message(head)
                    .filter(|it| from.selects(state.endpoints[endpoint].rank, it))?;
                let status =
                    Some(fit.status(&label, body.len(), bytes.len())).filter(|it| !it.refused)?;
                // SAFETY: the same contract.
                unsafe { bytes.copy_from(Raw::of(body).take(status.received)) };
                state.count_taken(endpoint, status.sent);
                Some(status)
            },
        )?;
        if self.is_backlogged() {
            self.pump();
        }
        Some(status)
    }

    /// # Safety
    /// As for [`Worker::start_recv`].
    #[inline(always)]
    pub(crate) unsafe fn post_at_once(
        &mut self,
        from: Selector,
        bytes: Raw,
        fit: Fit,
    ) -> Option<Request> {
        let state = &mut self.state;
        if !state.messages.unexpected.is_empty() || state.closed.is_some() {
            return None;
        }
        let endpoint = match from.peer {
            Some(peer) => Some(state.node.index_of(peer)?),
            None => None,
        };
        let request =
            state.messages.operations.add(Stage::Posted(from, fit), bytes.into(), endpoint);
        state.messages.posted.push_back(index(request.0));
        Some(request)
    }

    #[inline(always)]
    pub(crate) fn collect_at_once(&mut self, request: &Request) -> Option<Status> {
        let messages = &mut self.state.messages;
        let is_working = messages.is_working();
        let Operation { stage: Stage::Complete, pinned: None, keeper: None, status, .. } =
            *messages.operations.find(request.0)?
        else {
            return None;
        };
        if is_working || status.sent != status.received {
            return None;
        }
        messages.operations.remove(index(request.0));
        Some(status)
    }
}

impl State {
    /// Gives an eager message to the oldest posted receive, if that takes all of it as it is.
    #[inline(always)]
    pub(in crate::protocol) fn deliver_at_once(
        &mut self,
        endpoint: EndpointId,
        label: Label,
        body: &[u8],
    ) -> Option<()> {
        let (messages, rank) = (&mut self.messages, self.endpoints[endpoint].rank);
        let operation = &mut messages.operations[*messages.posted.front()?];
        let Operation { stage: Stage::Posted(from, Fit::Cut), keeper: None, .. } = operation else {
            return None;
        };
        let fits = |room: &Raw| from.selects(rank, &label) && body.len() <= room.len();
        let room = operation.data.contiguous().filter(fits)?;
        operation.status = Fit::Cut.status(&label, body.len(), room.len());
        (operation.stage, operation.endpoint) = (Stage::Complete, Some(endpoint));
        messages.posted.pop_front();
        // SAFETY: the request was not complete, so its memory is valid.
        unsafe { room.copy_from(Raw::of(body)) };
        self.count_taken(endpoint, body.len());
        Some(())
    }
}
