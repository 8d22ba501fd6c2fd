//! The head of a long message, which hides the wait for its receiver's word.
//!
//! On one node, a sender that will have to stream copies its first bytes to the mailbox right behind
//! its announcement. A receive that was already posted keeps them, and says so as it clears the rest.
//! Otherwise they are dropped and sent again. So they need no credit, and are never stored.

use super::send::{PIECE_MIN, piece_of};
use super::{Request, Stage};
use crate::endpoint::EndpointId;
use crate::lane::Route;
use crate::protocol::State;
use crate::protocol::am::{Am, Announcement, Reach};
use crate::{Raw, Worker};

/// Copying this much takes longer than a round trip.
const HEAD_MAX: usize = 16 << 10;

impl Worker<'_> {
    /// Sends the head of a message that was just announced, if it can go at once.
    ///
    /// # Safety
    /// `bytes` must be valid for reads.
    pub(super) unsafe fn send_head(&mut self, endpoint: EndpointId, request: &Request, bytes: Raw) {
        let (endpoint, frame) = (&self.state.endpoints[endpoint], Am::Data { receive: 0 }.encode());
        let head = piece_of(bytes.len()).min(HEAD_MAX);
        if let Route::Shm(member) = endpoint.route
            && bytes.len() > PIECE_MIN
            && endpoint.is_clear()
            && self.state.closed.is_none()
            // SAFETY: the same contract.
            && unsafe { self.lanes.shm.send(member, frame.bytes(), bytes.take(head)) }
        {
            self.state.messages.own(request).stage = Stage::Announced { head };
        }
    }
}

impl State {
    /// Clears a message that the receive at `index` has matched as it came, if a head may follow.
    pub(super) fn await_head(&mut self, endpoint: EndpointId, index: usize) {
        let operation = &mut self.messages.operations[index];
        if let Stage::Matched(Announcement { send, len, reach: Reach::Served }) = operation.stage
            && operation.status.received as u64 == len
            && len > PIECE_MIN as u64
        {
            (operation.stage, self.endpoints[endpoint].heir) =
                (Stage::Collecting { done: 0 }, Some(operation.id));
            self.endpoints
                .tell(endpoint, Am::Cts { send, receive: operation.id, len, keeps_head: true });
        }
    }
}
