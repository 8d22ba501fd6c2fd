//! Eager messages that need no request: a send that the lane takes at once, and a receive whose
//! message has come or comes next.
//!
//! Such a receive is in no table, and works straight from the frame. That saves most of the work
//! between a message's arrival and its answer. Blocking receives and collectives try these first.

use super::matching::{Header, Pattern};
use super::{CHARGE_MIN, Envelope, Selector};
use crate::endpoint::EndpointId;
use crate::lane::Route;
use crate::lane::network::{Event, Network};
use crate::memory::crossing;
use crate::protocol::State;
use crate::protocol::am::Am;
use crate::{Raw, Result, Worker};

/// Each is a few microseconds at most, for which other threads and tasks have to wait.
const MAILBOX_POLLS: usize = 1024;
const NETWORK_POLLS: usize = 256;

/// Is shown a whole message: its source and tag, and its bytes. It takes that by giving a value.
pub trait Accept<R>: FnMut((u32, u32), &[u8]) -> Option<R> {}

impl<R, F: FnMut((u32, u32), &[u8]) -> Option<R>> Accept<R> for F {}

/// A copy for a call that is not inlined. The original can then stay in registers.
#[inline(always)]
fn anew<R>(mut accept: impl Accept<R>) -> impl Accept<R> {
    move |label, bytes: &[u8]| accept(label, bytes)
}

/// The messages that a receive selects.
#[derive(Clone, Copy)]
struct Wanted {
    sender: Option<EndpointId>,
    context: u64,
    tag: Option<u32>,
    /// Whether posted receives may come before it.
    has_rivals: bool,
}

impl State {
    /// What `from` selects, if a receive may go without a request now.
    #[inline(always)]
    fn wanted(&self, from: Selector, has_rivals: bool) -> Option<Wanted> {
        let sender = match from.peer {
            Some(rank) => Some(self.endpoints.of_rank(rank)?),
            None => None,
        };
        let is_ready = self.closed.is_none() && !self.leaving;
        is_ready.then_some(Wanted { sender, context: from.context, tag: from.tag, has_rivals })
    }

    /// Shows a frame to `accept`, if it is all of a message that no other receive takes first.
    #[inline(always)]
    fn take_whole<R>(
        &mut self,
        (wanted, accept): (Wanted, &mut impl Accept<R>),
        sender: EndpointId,
        (head, body): (&[u8], &[u8]),
    ) -> Option<R> {
        let header @ Header { label, len, .. } = Header::of_eager(sender, head)?;
        let is_selected = label.context == wanted.context
            && wanted.sender.is_none_or(|it| it == sender)
            && wanted.tag.is_none_or(|it| it == label.tag);
        if !is_selected
            || len != body.len()
            || wanted.has_rivals && self.messages.posted.wants(&header)
        {
            return None;
        }
        let taken = accept((label.source, label.tag), body)?;
        self.earn(&header);
        Some(taken)
    }

    /// The same for the unexpected message `at`.
    #[inline(always)]
    fn take_arrived<R>(&mut self, at: usize, mut accept: impl Accept<R>) -> Option<R> {
        let arrival = &self.messages.unexpected.arrivals[at];
        let Header { label, len, offer, .. } = &arrival.header;
        (offer.is_none() && *len == arrival.kept.len()).then_some(())?;
        let taken = accept((label.source, label.tag), &arrival.kept)?;
        self.discard(at);
        Some(taken)
    }
}

impl Worker<'_> {
    /// Sends `bytes` if they can leave at once, and returns whether they did.
    ///
    /// # Safety
    /// They must be valid for reads during the call.
    #[inline(always)]
    pub unsafe fn try_send(&mut self, to: Envelope, bytes: Raw) -> Result<bool> {
        let (peer, len) = (self.endpoint_to(to.peer)?, bytes.len());
        let State { endpoints, messages, .. } = &mut self.state;
        let route = endpoints[peer].route;
        let is_one_frame = endpoints[peer].is_clear() && len <= route.body_max();
        if !is_one_frame || !messages.may_send_eagerly(peer, len) {
            return Ok(false);
        }
        let head = Am::Eager { label: to.label(), len: len as u32 }.encode();
        // SAFETY: the lane copies the bytes before it returns.
        match unsafe { self.lanes.send_inline(route, head.bytes(), bytes, None) } {
            Ok(true) => Ok(true),
            Ok(false) => {
                messages.peers[peer].spent -= len.max(CHARGE_MIN);
                Ok(false)
            }
            Err(fault) => Err(self.fail(fault)),
        }
    }

    /// Shows `accept` the next message that `from` selects, if that is eager and has come. If this
    /// `spins`, it may also come soon, in one frame and before any other. A message that is not
    /// taken stays to be received.
    #[inline(always)]
    pub fn try_recv<R>(
        &mut self,
        from: Selector,
        spins: bool,
        accept: impl Accept<R>,
    ) -> Option<R> {
        let wanted @ Wanted { sender, context, tag, .. } = self.state.wanted(from, true)?;
        let taken = match self.state.messages.unexpected.oldest(Pattern::new(context, sender, tag))
        {
            Some(at) => self.state.take_arrived(at, accept),
            None if spins && !self.is_backlogged() => self.recv_next(wanted, accept),
            None => None,
        };
        taken.inspect(|_| self.pump_backlog())
    }

    /// Whether no receive is posted, and no message waits for one.
    #[inline(always)]
    pub(crate) fn has_empty_queues(&self) -> bool {
        self.state.messages.posted.is_empty() && self.state.messages.unexpected.arrivals.is_empty()
    }

    /// [`Worker::try_recv`] that spins, compiled for [empty queues](Worker::has_empty_queues).
    #[inline(always)]
    pub(crate) fn try_recv_first<R>(
        &mut self,
        from: Selector,
        accept: impl Accept<R>,
    ) -> Option<R> {
        let wanted = self.state.wanted(from, false)?;
        (!self.is_backlogged() && self.has_empty_queues()).then_some(())?;
        let taken = self.recv_next(wanted, accept)?;
        self.pump_backlog();
        Some(taken)
    }

    /// Taking a message may have earned its sender credit.
    #[inline(always)]
    fn pump_backlog(&mut self) {
        if self.is_backlogged() {
            self.pump();
        }
    }

    #[inline(always)]
    fn recv_next<R>(&mut self, wanted: Wanted, mut accept: impl Accept<R>) -> Option<R> {
        let Self { lanes, state, .. } = self;
        let is_near = |sender| matches!(state.endpoints[sender].route, Route::Shm(_));
        if lanes.network.is_some() && !wanted.sender.is_some_and(is_near) {
            return self.recv_far(Wanted { ..wanted }, anew(accept));
        }
        lanes.shm.take_within(
            MAILBOX_POLLS,
            #[inline(always)]
            |frame| {
                let parts = (frame.head, &*frame.body);
                let taken = state.take_whole((wanted, &mut accept), frame.from, parts)?;
                if frame.goes_back() {
                    crossing::claim(frame.body);
                }
                Some(taken)
            },
        )
    }

    /// A network cannot be asked to keep an event, so any other is handled as in a poll, and ends this.
    #[inline(never)]
    fn recv_far<R>(&mut self, wanted: Wanted, mut accept: impl Accept<R>) -> Option<R> {
        let (mut found, mut is_disturbed) = (None, false);
        for _ in 0..NETWORK_POLLS {
            let Self { lanes, state, .. } = self;
            let polled = lanes.network().poll(&mut |event| {
                if let Event::Frame { channel, head, body } = event
                    && found.is_none()
                    && !is_disturbed
                {
                    let sender = state.endpoints.of_channel(channel);
                    found = state.take_whole((wanted, &mut accept), sender, (head, body));
                    state.endpoints[sender].heard = true;
                    if found.is_some() {
                        return;
                    }
                }
                is_disturbed = true;
                state.observe(event);
            });
            state.note(polled);
            if is_disturbed || state.fault.is_some() {
                self.events += 1;
                self.pump();
                break;
            }
            if found.is_some() || lanes.shm.has_frame() {
                break;
            }
        }
        found
    }
}
