//! The first polls of a blocking receive.
//!
//! While no other receive is posted and no message waits, the next message to arrive is this receive's
//! if it selects it. So it needs no entry in any table until something else comes first, which saves
//! most of the work between a message's arrival and its answer.

use super::matching::Header;
use super::{Fit, Selector};
use crate::endpoint::EndpointId;
use crate::lane::Route;
use crate::lane::network::{Event, Network};
use crate::memory::crossing;
use crate::protocol::State;
use crate::{Raw, Worker};

/// Each is a few microseconds at most, for which other threads and tasks have to wait.
const MAILBOX_POLLS: usize = 1024;
const NETWORK_POLLS: usize = 256;

#[derive(Clone, Copy)]
struct Receive {
    sender: Option<EndpointId>,
    context: u64,
    tag: Option<u32>,
    room: Raw,
    fit: Fit,
}

/// The source and tag of a message that was taken, and its length. Unlike a status, it fits registers.
type Taken = ((u32, u32), usize);

impl State {
    /// Stores a frame, if it is all of a message that the receive takes with room for all of it.
    ///
    /// # Safety
    /// The receive's room must be valid for writes.
    #[inline(always)]
    unsafe fn take_whole(
        &mut self,
        receive: Receive,
        sender: EndpointId,
        (head, body): (&[u8], &[u8]),
    ) -> Option<Taken> {
        let header @ Header { label, len, .. } = Header::of_eager(sender, head)?;
        let is_selected = label.context == receive.context
            && receive.sender.is_none_or(|it| it == sender)
            && receive.tag.is_none_or(|it| it == label.tag);
        let fits = len <= receive.room.len()
            && !receive.fit.status(&label, len, receive.room.len()).refused;
        (is_selected && len == body.len() && fits).then_some(())?;
        // SAFETY: the caller vouches for the room, which is long enough.
        unsafe { receive.room.copy_from(Raw::of(body)) };
        self.earn(&header);
        Some(((label.source, label.tag), len))
    }
}

impl Worker<'_> {
    /// Receives the next message, if that comes soon, in one frame, and is for this receive.
    ///
    /// # Safety
    /// `room` must be valid for writes during the call.
    #[inline(always)]
    pub(crate) unsafe fn recv_next(
        &mut self,
        from: Selector,
        room: Raw,
        fit: Fit,
    ) -> Option<Taken> {
        let Self { lanes, state, .. } = self;
        let sender = match from.peer {
            Some(rank) => Some(state.endpoints.of_rank(rank)?),
            None => None,
        };
        let is_alone =
            state.messages.posted.is_empty() && state.messages.unexpected.arrivals.is_empty();
        if !is_alone || state.closed.is_some() || state.leaving || state.endpoints.is_backlogged() {
            return None;
        }
        let is_near = |sender| matches!(state.endpoints[sender].route, Route::Shm(_));
        let receive = Receive { sender, context: from.context, tag: from.tag, room, fit };
        let taken = if lanes.network.is_some() && !sender.is_some_and(is_near) {
            // SAFETY: the caller vouches for the room.
            unsafe { self.recv_next_far(Receive { ..receive }) }
        } else {
            lanes.shm.take_within(
                MAILBOX_POLLS,
                #[inline(always)]
                |frame| {
                    // SAFETY: the caller vouches for the room.
                    let taken =
                        unsafe { state.take_whole(receive, frame.from, (frame.head, frame.body)) }?;
                    if frame.goes_back() {
                        crossing::claim(frame.body);
                    }
                    Some(taken)
                },
            )
        }?;
        if self.is_backlogged() {
            self.pump();
        }
        Some(taken)
    }

    /// A network cannot be asked to keep an event, so any other is handled as in a poll, and ends this.
    #[inline(never)]
    unsafe fn recv_next_far(&mut self, receive: Receive) -> Option<Taken> {
        let (mut found, mut is_disturbed) = (None, false);
        for _ in 0..NETWORK_POLLS {
            let Self { lanes, state, .. } = self;
            let polled = lanes.network().poll(&mut |event| {
                if let Event::Frame { channel, head, body } = event
                    && found.is_none()
                    && !is_disturbed
                {
                    let sender = state.endpoints.of_channel(channel);
                    // SAFETY: the caller of `recv_next` vouches for the room.
                    found = unsafe { state.take_whole(receive, sender, (head, body)) };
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
