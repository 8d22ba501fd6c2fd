//! Tagged messages, matched in MPI's order: a receive takes the oldest message that it selects, and
//! a message goes to the oldest receive that selects it.
//!
//! A short message travels *eagerly*, with its envelope, while its sender has credit for the bytes
//! that the receiver may have to keep. Any other is *announced*, and stays where it is until a
//! receive matches it. The receiver then copies it from mapped memory or its own, or reads it by
//! RDMA, and says that it is done; or, failing those, clears the sender to stream it in frames.
//! Envelopes need no credit, so a receive never waits behind messages that nobody has asked for.
//!
//! A request's memory must stay valid until it is collected or withdrawn, or the worker closes.

mod describe;
mod head;
mod matching;
mod operations;
mod receive;
mod send;
mod shortcut;

pub use matching::{Aside, Claimed, Envelope, Fit, Selector, context_beside};

use super::Worker;
use super::pinning::Pinned;
use crate::endpoint::{EndpointId, Ticket};
use crate::job::settings::Settings;
use crate::lane::shm::windows::Windows;
use crate::protocol::am::{Am, Announcement};
use crate::{Data, Result, error};
use matching::Arrival;
use operations::Operations;
use std::any::Any;
use std::collections::VecDeque;

/// A send or receive that has been started. It must be collected, withdrawn or abandoned.
#[derive(Debug)]
#[must_use]
pub struct Request(u64);

impl Request {
    /// A send that was complete at once.
    pub(crate) const SENT: Self = Self(0);

    /// Whether it is a send that was complete at once, and so needs no more calls.
    #[inline]
    pub fn was_instant(&self) -> bool {
        self.0 == 0
    }
}

/// What a receive or a probe found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's [`Envelope::source`].
    pub source: u32,
    /// The message's tag.
    pub tag: u32,
    /// The bytes in the message.
    pub sent: usize,
    /// The bytes that were stored: fewer than `sent` if the message was cut.
    pub received: usize,
    /// Whether the message did not [`Fit`], and so is still to be received.
    pub refused: bool,
    /// Whether the receive was cancelled before any message matched it.
    pub cancelled: bool,
}

#[derive(Clone, Copy)]
enum Stage {
    /// A send that waits for its receiver's word.
    Announced {
        /// The bytes that it has sent unasked.
        head: usize,
    },
    /// A send that was cleared, and has given so many of `len` bytes to the endpoint.
    Streaming {
        receive: u64,
        done: usize,
        len: usize,
    },
    /// A receive that no message has matched.
    Posted(Selector, Fit),
    /// A receive that has yet to act on an announcement.
    Matched(Announcement),
    /// A receive that has had so many bytes of its stream.
    Collecting {
        done: usize,
    },
    /// Complete with the ticket. Then the sender, if this is a receive, must be told.
    Moving {
        ticket: Ticket,
        send: Option<u64>,
    },
    Complete,
}

struct Operation {
    /// The index in the table, under a serial number that makes stale ids miss.
    id: u64,
    stage: Stage,
    data: Data,
    /// Absent for a receive from any rank, until it matches.
    endpoint: Option<EndpointId>,
    status: Status,
    pinned: Option<Pinned>,
    /// Present once nobody will collect it. It keeps the memory alive.
    keeper: Option<Box<dyn Any + Send>>,
}

pub(super) struct Messages {
    operations: Operations,
    /// Posted receives, oldest first.
    posted: VecDeque<usize>,
    /// Messages that no receive has matched, oldest first.
    unexpected: VecDeque<Arrival>,
    /// Operations that [`Worker::advance_messages`] must look at.
    working: Vec<usize>,
    windows: Windows,
    eager_max: usize,
    /// The most eager bytes that one peer may have to keep for this rank.
    credit: usize,
    /// Whether a receive from any rank has been waited for since peers were last woken.
    pub wants_anyone: bool,
}

impl Messages {
    pub fn new(settings: &Settings) -> Self {
        Self {
            operations: Operations::default(),
            posted: VecDeque::new(),
            unexpected: VecDeque::new(),
            working: Vec::new(),
            windows: Windows::default(),
            eager_max: settings.eager_max,
            credit: settings.unexpected_max,
            wants_anyone: false,
        }
    }

    /// The operation that a peer names, if it is on that peer's endpoint.
    #[inline]
    fn find(&mut self, endpoint: EndpointId, id: u64) -> Option<&mut Operation> {
        self.operations.find(id).filter(|op| op.endpoint == Some(endpoint))
    }

    #[inline]
    fn own(&mut self, request: &Request) -> &mut Operation {
        self.operations.find(request.0).expect("a request is used with its own worker")
    }

    /// Moves an operation on. The next pump does what that leaves to do.
    #[inline]
    fn enter(&mut self, index: usize, stage: Stage) {
        let operation = &mut self.operations[index];
        operation.stage = stage;
        let is_tidy = operation.pinned.is_none() && operation.keeper.is_none();
        if !(matches!(stage, Stage::Complete) && is_tidy) {
            self.working.push(index);
        }
    }

    #[inline]
    pub fn is_working(&self) -> bool {
        !self.working.is_empty()
    }

    /// Leaves the receives that are posted unmatched for good.
    pub fn stop_matching(&mut self) {
        self.posted.clear();
    }
}

#[inline]
fn index(id: u64) -> usize {
    id as u32 as usize
}

impl Worker<'_> {
    /// Whether a request can be collected. If not, its peer's library is wanted.
    #[inline(always)]
    pub fn is_complete(&mut self, request: &Request) -> bool {
        if request.was_instant() {
            return true;
        }
        let operation = self.state.messages.own(request);
        match (operation.stage, operation.endpoint) {
            (Stage::Complete, _) => return true,
            (Stage::Moving { .. }, _) => {}
            (_, Some(endpoint)) => self.state.endpoints[endpoint].wanted = true,
            (_, None) => self.state.messages.wants_anyone = true,
        }
        false
    }

    /// Fails if no wait for a request can end, because its peer's program is over.
    #[inline]
    pub fn check_hope(&mut self, request: &Request) -> Result<()> {
        if !self.state.any_left || request.was_instant() {
            return Ok(());
        }
        let operation = self.state.messages.own(request);
        match (operation.stage, operation.endpoint.map(|endpoint| &self.state.endpoints[endpoint]))
        {
            (Stage::Posted(selector, _), _) => self.check_senders(selector),
            (Stage::Announced { .. }, Some(endpoint)) if endpoint.left => Err(error!(
                PeerLeft(endpoint.rank),
                "rank {} finished without receiving the message that this rank is sending. Every \
                 send needs a receive",
                endpoint.rank
            )),
            _ => Ok(()),
        }
    }

    /// Ends a request that is complete.
    #[inline(always)]
    pub fn collect(&mut self, request: Request) -> Status {
        if request.was_instant() {
            return Status::default();
        }
        assert!(matches!(self.state.messages.own(&request).stage, Stage::Complete));
        self.remove_operation(index(request.0))
    }

    /// The status that [`Worker::collect`] will give for a request that is complete.
    pub fn status(&mut self, request: &Request) -> Status {
        if request.was_instant() {
            Status::default()
        } else {
            self.state.messages.own(request).status
        }
    }

    /// Completes a receive that no message has matched yet. Returns whether it was one.
    pub fn cancel(&mut self, request: &Request) -> bool {
        let messages = &mut self.state.messages;
        if request.was_instant() || !matches!(messages.own(request).stage, Stage::Posted(..)) {
            return false;
        }
        messages.posted.retain(|&other| other != index(request.0));
        messages.own(request).status.cancelled = true;
        messages.enter(index(request.0), Stage::Complete);
        true
    }

    /// Gives a receive other memory of the same size, if no message has matched it yet. Returns
    /// whether it did.
    ///
    /// # Safety
    /// As for [`Worker::start_recv`].
    pub unsafe fn redirect(&mut self, receive: &Request, data: Data) -> bool {
        let operation = self.state.messages.own(receive);
        matches!(operation.stage, Stage::Posted(..)).then(|| operation.data = data).is_some()
    }

    /// Ends a request after [`Worker::check`] or [`Worker::check_hope`] has failed. Nothing
    /// touches its memory afterwards.
    pub fn withdraw(&mut self, request: Request) {
        // A frame that has come meanwhile gives an unmatched receive new hope, but no message yet.
        let unmatched = self.cancel(&request);
        assert!(unmatched || self.check().and_then(|()| self.check_hope(&request)).is_err());
        if !request.was_instant() {
            self.remove_operation(index(request.0));
        }
    }

    /// Lets a request finish unattended. `keeper`, which owns its memory, is dropped then.
    pub fn abandon(&mut self, request: Request, keeper: Box<dyn Any + Send>) {
        if self.is_complete(&request) {
            self.collect(request);
        } else if self.check().is_err() {
            self.withdraw(request);
        } else {
            self.state.messages.own(&request).keeper = Some(keeper);
        }
    }

    #[inline(always)]
    fn remove_operation(&mut self, index: usize) -> Status {
        let messages = &mut self.state.messages;
        if messages.is_working() {
            messages.working.retain(|&other| other != index);
        }
        let operation = &mut messages.operations[index];
        let status = operation.status;
        if operation.pinned.is_some() || operation.keeper.is_some() {
            self.let_go(index);
        }
        self.state.messages.operations.remove(index);
        status
    }

    #[inline(never)]
    fn let_go(&mut self, index: usize) {
        let operation = &mut self.state.messages.operations[index];
        let (pinned, _keeper) = (operation.pinned.take(), operation.keeper.take());
        pinned.into_iter().for_each(|pinned| self.unpin(pinned));
    }

    /// Does what needs a lane, which frames could not do while the lanes were being polled.
    pub(super) fn advance_messages(&mut self) -> Result<bool> {
        let (mut moved, mut at) = (false, 0);
        while let Some(&index) = self.state.messages.working.get(at) {
            let operation = &self.state.messages.operations[index];
            let next = match (operation.stage, operation.endpoint) {
                (Stage::Streaming { receive, done, len }, Some(endpoint)) => {
                    self.stream(index, endpoint, receive, done..len)?
                }
                (Stage::Matched(announcement), Some(endpoint)) => {
                    Some(self.fetch(index, endpoint, announcement)?)
                }
                (Stage::Moving { ticket, send }, Some(endpoint)) if self.is_done(ticket) => {
                    if let Some(send) = send {
                        self.state.endpoints.tell(endpoint, Am::Fin { send });
                    }
                    Some(Stage::Complete)
                }
                (Stage::Moving { .. }, _) => None,
                _ => {
                    self.state.messages.working.swap_remove(at);
                    self.tidy(index);
                    continue;
                }
            };
            match next {
                Some(stage) => (self.state.messages.operations[index].stage, moved) = (stage, true),
                None => at += 1,
            }
        }
        Ok(moved)
    }

    fn tidy(&mut self, index: usize) {
        let operation = &mut self.state.messages.operations[index];
        if matches!(operation.stage, Stage::Complete) {
            if operation.keeper.is_some() {
                self.remove_operation(index);
            } else {
                self.let_go(index);
            }
        }
    }
}
