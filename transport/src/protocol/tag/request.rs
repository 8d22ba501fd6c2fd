//! What a caller can do with a send or receive that it has started.

use super::operations::{Operation, Stage};
use super::{Messages, Status};
use crate::protocol::am::Am;
use crate::{Data, Result, Worker, error};
use std::any::Any;

/// A send or receive that has been started. It must be collected, withdrawn or abandoned.
#[derive(Debug)]
#[must_use]
pub struct Request(pub(super) u64);

impl Request {
    /// A send that was complete at once.
    pub(crate) const SENT: Self = Self(0);

    /// Whether it is a send that was complete at once, and so needs no more calls.
    #[inline]
    pub fn was_instant(&self) -> bool {
        self.0 == 0
    }
}

impl Messages {
    #[inline(always)]
    fn place(&self, request: &Request) -> usize {
        self.operations.place_of(request.0).expect("a request is used with its own worker")
    }

    /// Its operation, unless it was instant.
    #[inline(always)]
    fn own(&self, request: &Request) -> Option<&Operation> {
        (!request.was_instant()).then(|| &self.operations[self.place(request)])
    }
}

impl Worker<'_> {
    /// Whether a request can be collected. If not, its peer's library is wanted.
    #[inline(always)]
    pub fn is_complete(&mut self, request: &Request) -> bool {
        request.was_instant() || self.is_complete_at(self.state.messages.place(request))
    }

    #[inline(always)]
    pub(super) fn is_complete_at(&mut self, index: usize) -> bool {
        let messages = &mut self.state.messages;
        let operation = &messages.operations[index];
        match (&operation.stage, operation.endpoint) {
            (Stage::Complete, _) => return true,
            // Only the NIC is waited for.
            (Stage::Moving { .. }, Some(peer)) if messages.peers[peer].lead.is_none() => {}
            (_, Some(peer)) => self.state.endpoints.want(peer),
            (_, None) => messages.wants_anyone = true,
        }
        false
    }

    /// Fails if no wait for a request can end, because its peer's program is over.
    #[inline(always)]
    pub fn check_hope(&mut self, request: &Request) -> Result<()> {
        if self.state.any_left { self.check_peer_of(request) } else { Ok(()) }
    }

    #[cold]
    fn check_peer_of(&mut self, request: &Request) -> Result<()> {
        let Some(operation) = self.state.messages.own(request) else { return Ok(()) };
        match (operation.stage, operation.endpoint.map(|peer| &self.state.endpoints[peer])) {
            (Stage::Posted(..), _) => self.check_senders(self.selector_of(operation)),
            (Stage::Offered { lead: (_, ticket), is_cancelling: false }, Some(peer))
                if peer.left && self.is_done(ticket) =>
            {
                Err(error!(
                    PeerLeft(peer.rank),
                    "rank {} finished without receiving the message that this rank is sending. \
                     Every send needs a receive",
                    peer.rank
                ))
            }
            _ => Ok(()),
        }
    }

    /// Ends a request that is complete.
    #[inline(always)]
    pub fn collect(&mut self, request: Request) -> Status {
        if request.was_instant() {
            return Status::default();
        }
        let index = self.state.messages.place(&request);
        assert!(matches!(self.state.messages.operations[index].stage, Stage::Complete));
        self.remove_operation(index)
    }

    /// Ends a request if it is complete, and else wants its peer. Once it has ended it must not be used.
    #[inline(always)]
    pub(crate) fn try_collect(&mut self, request: &Request) -> Option<Status> {
        let index = self.state.messages.place(request);
        self.is_complete_at(index).then(|| self.remove_operation(index))
    }

    /// Whether a request is complete. If no wait for it can end, this withdraws it and fails.
    #[inline(always)]
    pub(crate) fn is_complete_or_withdrawn(&mut self, request: &Request) -> Result<bool> {
        if self.is_complete(request) {
            return Ok(true);
        }
        let hope = self.check().and_then(|()| self.check_hope(request));
        hope.map(|()| false).inspect_err(|_| self.withdraw(Request(request.0)))
    }

    /// The status that [`Worker::collect`] will give for a request that is complete.
    pub fn status(&mut self, request: &Request) -> Status {
        self.state.messages.own(request).map(|operation| operation.status).unwrap_or_default()
    }

    /// Completes a receive that no message has matched yet. Returns whether it was one.
    pub fn cancel(&mut self, request: &Request) -> bool {
        let messages = &mut self.state.messages;
        let Some(&Operation { stage: Stage::Posted(pattern, _), .. }) = messages.own(request)
        else {
            return false;
        };
        let index = messages.place(request);
        pattern.into_iter().for_each(|pattern| messages.posted.remove(index, pattern));
        messages.operations[index].status.cancelled = true;
        messages.complete(index);
        true
    }

    /// Asks for a send back. It then completes with no help from its receiver's program: cancelled, or
    /// else because it was eager or has been matched.
    pub fn cancel_send(&mut self, request: &Request) {
        if request.was_instant() {
            return;
        }
        let index = self.state.messages.place(request);
        let operation = &mut self.state.messages.operations[index];
        if let (Stage::Offered { is_cancelling, .. }, Some(peer)) =
            (&mut operation.stage, operation.endpoint)
            && !std::mem::replace(is_cancelling, true)
            && self.state.closed.is_none()
        {
            self.state.endpoints.tell(peer, Am::Cancel { send: request.0 });
            self.pump();
            // A rank answers itself at once, which takes a round for each way.
            let is_own = self.state.endpoints[peer].rank == self.state.me.rank;
            while is_own && !self.is_complete(request) && self.poll() {
                self.events += 1;
            }
        }
    }

    /// Gives a receive other memory of the same size, if no message has matched it yet. Returns
    /// whether it did.
    ///
    /// # Safety
    /// `data` must be valid for writes until the request has ended or the worker has closed.
    pub unsafe fn redirect(&mut self, receive: &Request, data: Data) -> bool {
        let index = self.state.messages.place(receive);
        let operation = &mut self.state.messages.operations[index];
        matches!(operation.stage, Stage::Posted(..)).then(|| operation.data = data).is_some()
    }

    /// Ends a request after [`Worker::check`] or [`Worker::check_hope`] has failed. Nothing
    /// touches its memory afterwards.
    #[cold]
    pub fn withdraw(&mut self, request: Request) {
        // A frame that has come meanwhile gives an unmatched receive new hope, but no message yet.
        let unmatched = self.cancel(&request);
        assert!(unmatched || self.check().and_then(|()| self.check_hope(&request)).is_err());
        if !self.is_complete(&request) {
            let index = self.state.messages.place(&request);
            self.state.messages.operations.complete(index);
        }
        self.collect(request);
    }

    /// Lets a request finish unattended. `keeper`, which owns its memory, is dropped then.
    pub fn abandon(&mut self, request: Request, keeper: Box<dyn Any + Send>) {
        if self.is_complete(&request) {
            self.collect(request);
        } else if self.check().is_err() {
            self.withdraw(request);
        } else {
            let index = self.state.messages.place(&request);
            self.state.messages.operations[index].keeper = Some(keeper);
        }
    }

    /// The first place, from `first` on, of an abandoned request that is under way and whose keeper is
    /// `chosen`. Its peer is wanted.
    pub(crate) fn next_abandoned(
        &mut self,
        first: usize,
        chosen: impl Fn(&dyn Any) -> bool,
    ) -> Option<usize> {
        (first..self.state.messages.operations.places()).find(|&index| {
            let it = &self.state.messages.operations[index];
            let is_chosen = it.keeper.as_deref().is_some_and(|keeper| chosen(keeper));
            let is_due = is_chosen && !matches!(it.stage, Stage::Posted(..));
            is_due && self.check_hope(&Request(it.id)).is_ok() && !self.is_complete_at(index)
        })
    }

    #[inline(always)]
    pub(super) fn remove_operation(&mut self, index: usize) -> Status {
        let operation = &self.state.messages.operations[index];
        // Field by field: a wide load of what narrow stores have just written would wait for them.
        let Status { source, tag, sent, received, refused, cancelled } = operation.status;
        if operation.holds_anything() {
            self.let_go(index);
        }
        self.state.messages.operations.remove(index);
        Status { source, tag, sent, received, refused, cancelled }
    }

    #[inline(never)]
    pub(super) fn let_go(&mut self, index: usize) {
        let operation = &mut self.state.messages.operations[index];
        let (pinned, _keeper) = (operation.pinned.take(), operation.keeper.take());
        pinned.into_iter().for_each(|pinned| self.unpin(pinned));
    }
}
