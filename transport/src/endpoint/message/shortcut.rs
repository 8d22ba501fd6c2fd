//! Short messages on one node, with no request and no queued work.
//!
//! Invariant: each shortcut does just what the general way would have done, or nothing at all.

use super::{Fit, Selector, Status};
use crate::endpoint::Endpoint;
use crate::endpoint::link::LinkId;
use crate::frame::{Frame, Label};
use crate::lane::Route;
use crate::{Data, Raw};

/// How often a receive looks for its message before it takes the general way: about a microsecond.
const POLLS: usize = 1024;

impl Endpoint {
    /// Puts an eager message into a mailbox, unless it would pass other work or finds no room.
    ///
    /// # Safety
    /// `data` must be valid for reads.
    #[inline(always)]
    pub(super) unsafe fn send_at_once(&mut self, link: LinkId, label: Label, data: &Data) -> bool {
        let link = &self.state.links[link];
        match (link.route, data.contiguous()) {
            (Route::Shm(member), Some(bytes)) if link.is_clear() => {
                // SAFETY: the same contract.
                unsafe {
                    self.lanes.shm.send(member, Frame::Message(label).encode().bytes(), bytes)
                }
            }
            _ => false,
        }
    }

    /// Receives the node's next frame, if that comes soon and is the message for this receive.
    ///
    /// # Safety
    /// `data` must be valid for writes.
    #[inline(always)]
    pub(crate) unsafe fn recv_at_once(
        &mut self,
        from: Selector,
        data: &Data,
        fit: Fit,
    ) -> Option<Status> {
        let Self { lanes, state, .. } = self;
        let is_first = state.messages.posted.is_empty() && state.messages.unexpected.is_empty();
        let is_near = || from.peer.is_some_and(|peer| state.node.index_of(peer).is_some());
        let is_idle = state.closed.is_none() && !state.leaving && !state.links.is_backlogged();
        if !is_first || !is_idle || lanes.network.is_some() && !is_near() {
            return None;
        }
        (0..POLLS).find(|_| lanes.shm.has_frame())?;
        let status = lanes.shm.take(|link, head, body| {
            let label = Frame::decode_message(head)
                .filter(|it| from.selects(state.links[link].rank, it))?;
            let status =
                Some(fit.status(&label, body.len(), data.size())).filter(|it| !it.refused)?;
            // SAFETY: the same contract.
            unsafe { data.unpack(0, Raw::of(body).take(status.received)) };
            state.count_taken(link, status.sent);
            Some(status)
        })?;
        if self.is_backlogged() {
            self.pump();
        }
        Some(status)
    }
}
