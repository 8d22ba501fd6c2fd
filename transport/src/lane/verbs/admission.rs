//! Which channels get a queue pair, and which lose theirs to make room.
//!
//! A closed channel waits in one queue if it has work, and in another if its peer has called. The
//! two take turns. While the [budget](super::budget) has nothing for them, open connections are
//! [closed](super::closing): idle ones by the clock algorithm, and busy ones if that frees nothing.
//!
//! Invariant: a connection is not closed in the poll that opened it. So the work that it was opened
//! for gets a turn, however many others wait.

use super::budget::Permit;
use super::lane::VerbsLane;
use super::wire::{Stage, WAKE_UP};
use crate::job::settings::CONNECTIONS_MIN;
use crate::lane::network::Channel;
use crate::{Error, Result, error};
use std::collections::VecDeque;
use std::time::Duration;

/// The most connections that one search for an idle one looks at.
const LOOKS_MAX: usize = 32;
/// How long channels may wait with none admitted, before a busy connection is closed for them. A
/// device that has refused a queue pair is asked again as often.
const STALL: Duration = Duration::from_millis(4);
/// After so many refusals, a rank that has no queue pair says why it waits.
const STUCK_MAX: u32 = 16;

/// A lane's queues. An entry whose channel has since changed its stage is dropped when it comes up.
#[derive(Default)]
pub(super) struct Admission {
    calls: VecDeque<Channel>,
    answers: VecDeque<Channel>,
    /// Open connections, from the clock's hand on.
    pub open: VecDeque<Channel>,
    /// How many connections are closing.
    pub closing: usize,
    is_calls_turn: bool,
    /// Whether the lane holds a permit for the first of `calls`.
    may_call: bool,
    /// Whether the last admission ended for want of a queue pair.
    is_full: bool,
    /// Whether the device has refused one, and the lane has freed none since.
    pub is_refused: bool,
    /// How often it has refused a process that had none.
    stuck: u32,
    /// The tick at which a stall was first seen.
    stalled_since: Option<Duration>,
}

impl Admission {
    pub fn is_waiting(&self) -> bool {
        !self.calls.is_empty() || !self.answers.is_empty()
    }
}

/// One channel's part in these rules.
#[derive(Default)]
pub(super) struct Turn {
    /// Whether it has had work since it was last admitted.
    pub has_work: bool,
    /// Whether it is in each of the queues.
    in_calls: bool,
    in_answers: bool,
    in_open: bool,
    /// The poll in which it was opened.
    pub opened_in: u64,
    /// Its traffic when the hand last found that changed, and the poll in which it did.
    seen: Option<(u64, u64)>,
}

impl VerbsLane {
    /// Queues a closed channel that has work.
    pub(super) fn queue_call(&mut self, channel: Channel) {
        let turn = &mut self.connections[channel].turn;
        (turn.has_work, self.has_chores) = (true, true);
        if !std::mem::replace(&mut turn.in_calls, true) {
            self.admission.calls.push_back(channel);
        }
    }

    /// Queues a closed channel whose peer is calling.
    pub(super) fn queue_answer(&mut self, channel: Channel) {
        if !std::mem::replace(&mut self.connections[channel].turn.in_answers, true) {
            self.admission.answers.push_back(channel);
        }
        self.has_chores = true;
    }

    /// Notes that a connection has become ready.
    pub(super) fn note_open(&mut self, channel: Channel) {
        let turn = &mut self.connections[channel].turn;
        (turn.opened_in, turn.seen) = (self.polls, None);
        if !std::mem::replace(&mut turn.in_open, true) {
            self.admission.open.push_back(channel);
        }
    }

    /// Whether a call would start at once, and cost no other connection.
    pub(super) fn has_room(&self) -> bool {
        let permits = [Permit::QueuePair, Permit::Call];
        !self.admission.is_waiting() && permits.iter().all(|&it| self.share.free(it) > 0)
    }

    /// Whether half of the budget is free, so that a connection which is only a help takes nothing
    /// that others will soon need.
    pub fn has_room_to_spare(&self) -> bool {
        let is_half_free = |permit| self.share.free(permit) > self.share.most(permit) / 2;
        !self.admission.is_waiting()
            && self.share.free(Permit::QueuePair) > CONNECTIONS_MIN
            && [Permit::QueuePair, Permit::Call].into_iter().all(is_half_free)
    }

    /// Gives waiting channels what queue pairs there are, and starts to free more.
    pub(super) fn admit(&mut self) -> Result<()> {
        self.admission.is_full = false;
        while let Some(is_call) = self.next_turn() {
            if self.admission.is_refused || !self.share.take(Permit::QueuePair) {
                self.admission.is_full = true;
                break;
            }
            let Admission { calls, answers, .. } = &self.admission;
            let channel = if is_call { calls[0] } else { answers[0] };
            let window = self.nic.provide_for(self.share.held(Permit::QueuePair) as u32)?;
            if let Err(cause) = self.connections[channel].open(&mut self.nic, channel, window) {
                self.share.give_back(Permit::QueuePair);
                self.note_refusal(&cause);
                continue;
            }
            (self.admission.is_calls_turn, self.admission.stalled_since) = (!is_call, None);
            self.admission.may_call &= !is_call;
            self.connections[channel].turn.has_work = false;
            self.begin_handshake(channel, is_call);
        }
        let Admission { calls, answers, closing, is_full, may_call, .. } = &self.admission;
        let wanted = if *is_full {
            let calls = calls.len().min(self.share.free(Permit::Call) + usize::from(*may_call));
            (answers.len() + calls).min(self.share.most(Permit::Call))
        } else {
            usize::from(self.share.is_awaited(Permit::QueuePair))
        };
        let missing = wanted.saturating_sub(*closing);
        if !self.admission.is_full || self.admission.is_refused {
            self.share.leave_line(Permit::QueuePair);
        }
        self.close_some(missing, false);
        Ok(())
    }

    /// Whether the next queue pair goes to the first of the calls or of the answers, if to any.
    fn next_turn(&mut self) -> Option<bool> {
        let Self {
            admission: Admission { calls, answers, may_call, .. }, connections, share, ..
        } = self;
        while let Some(&channel) = calls.front()
            && !(connections[channel].is_closed() && connections[channel].turn.has_work)
        {
            connections[channel].turn.in_calls = false;
            calls.pop_front();
        }
        while let Some(&channel) = answers.front()
            && !connections[channel].is_called()
        {
            connections[channel].turn.in_answers = false;
            answers.pop_front();
        }
        if calls.is_empty() {
            share.leave_line(Permit::Call);
            if std::mem::take(may_call) {
                share.give_back(Permit::Call);
            }
        } else {
            *may_call = *may_call || share.take(Permit::Call);
        }
        match (*may_call, !answers.is_empty()) {
            (true, true) => Some(self.admission.is_calls_turn),
            (may_call, is_called) => (may_call || is_called).then_some(may_call),
        }
    }

    #[cold]
    fn note_refusal(&mut self, cause: &Error) {
        self.admission.is_refused = true;
        if self.share.note_refusal(self.now) > 0 {
            return;
        }
        self.admission.stuck = self.admission.stuck.saturating_add(1);
        if self.admission.stuck == STUCK_MAX {
            error::warn(format_args!("rank {} waits for a queue pair: {cause}", self.rank));
        }
    }

    /// Starts to close up to `count` connections. Unless `forced`, they have been idle for a poll.
    fn close_some(&mut self, mut count: usize, forced: bool) {
        let mut looks = LOOKS_MAX.min(self.admission.open.len());
        while count > 0 && looks > 0 {
            let Some(channel) = self.admission.open.pop_front() else { break };
            let connection = &mut self.connections[channel];
            let traffic = connection.queue.posted() + connection.received.offset() as u64;
            let since = match connection.turn.seen {
                Some((seen, since)) if seen == traffic && !connection.queue.is_busy() => since,
                _ => connection.turn.seen.insert((traffic, self.polls)).1,
            };
            if connection.stage != Some(Stage::Ready) {
                connection.turn.in_open = false;
            } else if self.polls > if forced { connection.turn.opened_in } else { since } {
                connection.turn.in_open = false;
                self.begin_closing(channel, true);
                count -= 1;
            } else {
                self.admission.open.push_back(channel);
                looks -= 1;
            }
        }
    }

    /// Ends a stall, and returns whether any lane still waits for this one or with it.
    pub(super) fn relieve_admission(&mut self) -> bool {
        self.share.recover(self.now);
        let is_awaited = self.share.is_awaited(Permit::QueuePair);
        let is_short = self.admission.is_full || is_awaited;
        let since = is_short.then(|| *self.admission.stalled_since.get_or_insert(self.now));
        self.admission.stalled_since = since;
        if since.is_some_and(|since| self.now >= since + STALL) {
            (self.admission.stalled_since, self.admission.is_refused) = (Some(self.now), false);
            self.close_some(1, true);
        }
        if self.admission.is_full {
            self.wake_siblings(false);
        }
        self.has_chores |= is_short;
        is_short || self.admission.is_waiting()
    }

    /// Has the process's other lanes polled, so that they take a permit or give one up.
    pub(super) fn wake_siblings(&mut self, only_waiting: bool) {
        for sibling in self.share.siblings(only_waiting) {
            // If it is lost, the sibling's next tick does the same.
            let _ = self.nic.send_datagram(&sibling, WAKE_UP);
        }
    }
}
