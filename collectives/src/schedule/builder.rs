//! Turns a straight-line program into a schedule.
//!
//! Invariant: in whatever order the schedule's steps run, each reads the bytes that it would have
//! read in the order of the calls here. Steps that share no bytes, or only read them, stay
//! independent.

use super::hazards::Hazards;
use super::{Action, After, Buffer, Few, Peer, Place, Schedule, Scratch, Step};
use std::ops::Range;

/// Consecutive bytes of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes {
    place: Place,
    len: usize,
}

impl Buffer {
    /// The bytes of this buffer in `range`.
    pub fn at(self, range: Range<usize>) -> Bytes {
        Bytes { place: Place { buffer: self, offset: range.start }, len: range.len() }
    }
}

impl Bytes {
    /// How many there are.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Those in `range`, counted from the first.
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.len, "{range:?} goes past {self:?}");
        self.place.buffer.at(self.place.offset + range.start..self.place.offset + range.end)
    }

    fn range(self) -> Range<usize> {
        self.place.offset..self.place.offset + self.len
    }

    /// Whether the two share none.
    fn is_apart_from(self, other: Bytes) -> bool {
        self.place.buffer != other.place.buffer
            || self.range().end <= other.range().start
            || other.range().end <= self.range().start
    }
}

/// A rank alone stands for its edges with tag 0.
impl From<usize> for Peer {
    fn from(rank: usize) -> Self {
        Self { rank, tag: 0 }
    }
}

/// A schedule under construction.
///
/// A call that would move no bytes adds no step: empty edges come only from [`signal`] and
/// [`wait`]. A call panics if it goes past a buffer's end, writes the send buffer, or has operands
/// of unequal length.
///
/// [`signal`]: Self::signal
/// [`wait`]: Self::wait
#[derive(Debug)]
pub struct Builder {
    schedule: Schedule,
    /// Of the receive buffer, and then of each scratch buffer. Nothing writes the send buffer.
    hazards: Few<Hazards>,
    /// The first step that writes each scratch buffer.
    leaders: Vec<Option<usize>>,
    /// The steps of the stream's last turn, until the next step has waited for them.
    last_turn: Few<After>,
}

impl Builder {
    /// Begins a schedule with no steps, which does not claim to synchronize.
    pub fn new(algorithm: &'static str, segment: usize, send_len: usize, recv_len: usize) -> Self {
        let steps = Vec::new();
        Self {
            schedule: Schedule {
                algorithm,
                steps,
                segment,
                send_len,
                recv_len,
                scratch: Vec::new(),
                synchronizing: false,
                frugal: false,
            },
            hazards: smallvec::smallvec![Hazards::default()],
            leaders: Vec::new(),
            last_turn: Few::new(),
        }
    }

    /// Sets [`Schedule::synchronizing`].
    pub fn synchronizing(mut self, claim: bool) -> Self {
        self.schedule.synchronizing = claim;
        self
    }

    /// Sets [`Schedule::frugal`].
    pub fn frugal(mut self, frugal: bool) -> Self {
        self.schedule.frugal = frugal;
        self
    }

    /// A new scratch buffer of `len` bytes, all in memory at once.
    pub fn scratch(&mut self, len: usize) -> Bytes {
        self.add_scratch(Scratch { len, is_stream: false })
    }

    /// A new stream of `len` bytes. Every step that uses it must use all of it.
    pub fn stream(&mut self, len: usize) -> Bytes {
        self.add_scratch(Scratch { len, is_stream: true })
    }

    /// The one stream of a frugal schedule, for a new block of `len` bytes. The next step must fill
    /// it, and waits until the block before has passed.
    pub fn turn(&mut self, len: usize) -> Bytes {
        let Some(stream) = self.schedule.scratch.first_mut().filter(|_| len > 0) else {
            return self.stream(len);
        };
        stream.len = stream.len.max(len);
        let leader = &self.schedule.steps[self.leaders[0].take().expect("a step has filled it")];
        self.last_turn
            .extend(leader.trailed_by.iter().map(|&step| After { step, by_segment: false }));
        Buffer::Scratch(0).at(0..len)
    }

    /// The index that the next step will have.
    pub(crate) fn next_step(&self) -> usize {
        self.schedule.steps.len()
    }

    fn add_scratch(&mut self, scratch: Scratch) -> Bytes {
        if scratch.len == 0 {
            return Buffer::Recv.at(0..0);
        }
        self.schedule.scratch.push(scratch);
        self.hazards.push(Hazards::default());
        self.leaders.push(None);
        Buffer::Scratch(self.leaders.len() - 1).at(0..scratch.len)
    }

    /// Sends `from` to a peer.
    pub fn send(&mut self, to: impl Into<Peer>, from: Bytes) {
        self.add(Action::Send { to: to.into(), from: from.place }, from.len, &[from], None);
    }

    /// The same, once step `after` has finished.
    pub(crate) fn send_after(&mut self, to: impl Into<Peer>, from: Bytes, after: Option<usize>) {
        let index = self.next_step();
        self.send(to, from);
        if let (Some(send), Some(step)) = (self.schedule.steps.get_mut(index), after) {
            send.after.push(After { step, by_segment: false });
        }
    }

    /// Fills `into` from a peer.
    pub fn recv(&mut self, from: impl Into<Peer>, into: Bytes) {
        self.add(Action::Recv { from: from.into(), into: into.place }, into.len, &[], Some(into));
    }

    /// Reduces a peer's elements with `with`, giving `into`, which it returns. The two are the same
    /// or apart.
    pub fn fold(
        &mut self,
        from: impl Into<Peer>,
        with: Bytes,
        into: Bytes,
        theirs_first: bool,
    ) -> Bytes {
        let action =
            Action::Fold { from: from.into(), with: with.place, into: into.place, theirs_first };
        self.add(action, into.len, &[with], Some(into));
        into
    }

    /// Reduces `left` with `right`, giving `into`. Each operand is `into` itself or apart from it.
    pub fn combine(&mut self, left: Bytes, right: Bytes, into: Bytes) {
        let action = Action::Combine { left: left.place, right: right.place, into: into.place };
        self.add(action, into.len, &[left, right], Some(into));
    }

    /// Copies `from` to `into`, which is apart from it or else needs no copy.
    pub fn copy(&mut self, from: Bytes, into: Bytes) {
        let action = Action::Copy { from: from.place, into: into.place };
        if from != into {
            self.add(action, into.len, &[from], Some(into));
        }
    }

    /// Sends on an empty edge, once step `after` has finished.
    pub fn signal(&mut self, to: impl Into<Peer>, after: Option<usize>) {
        let from = Place { buffer: Buffer::Send, offset: 0 };
        self.add_empty(Action::Send { to: to.into(), from }, after);
    }

    /// Receives on an empty edge, once step `after` has finished. Returns the new step's index.
    pub fn wait(&mut self, from: impl Into<Peer>, after: Option<usize>) -> usize {
        let into = Place { buffer: Buffer::Recv, offset: 0 };
        self.add_empty(Action::Recv { from: from.into(), into }, after)
    }

    /// The schedule.
    pub fn finish(self) -> Schedule {
        self.schedule
    }

    /// Notes that `step` uses `bytes`, and returns their buffer's hazards.
    fn touch(&mut self, step: usize, bytes: Bytes) -> Option<&mut Hazards> {
        let index = match bytes.place.buffer {
            Buffer::Send => return None,
            Buffer::Recv => return Some(&mut self.hazards[0]),
            Buffer::Scratch(index) => index,
        };
        let leader = *self.leaders[index].get_or_insert(step);
        let is_stream = self.schedule.scratch[index].is_stream;
        let len = self.schedule.steps.get(leader).map_or(bytes.len, |leader| leader.len);
        assert!(!is_stream || bytes.range() == (0..len), "step {step} uses a part of a stream");
        if is_stream && leader != step {
            self.schedule.steps[leader].trailed_by.push(step);
        }
        Some(&mut self.hazards[1 + index])
    }

    fn add_empty(&mut self, action: Action, after: Option<usize>) -> usize {
        let index = self.schedule.steps.len();
        assert!(after.is_none_or(|step| step < index), "step {index} waits for a later one");
        let after = after.map(|step| After { step, by_segment: false }).into_iter().collect();
        self.schedule.steps.push(Step { action, len: 0, after, trailed_by: Few::new() });
        index
    }

    fn add(&mut self, action: Action, len: usize, reads: &[Bytes], writes: Option<Bytes>) {
        for bytes in reads.iter().copied().chain(writes) {
            let limit = match bytes.place.buffer {
                Buffer::Send => self.schedule.send_len,
                Buffer::Recv => self.schedule.recv_len,
                Buffer::Scratch(index) => self.schedule.scratch[index].len,
            };
            assert!(bytes.len == len, "{action:?} has operands of unequal length");
            assert!(bytes.range().end <= limit, "{action:?} of {len} bytes goes past {limit}");
        }
        if len == 0 {
            return;
        }
        let step = self.schedule.steps.len();
        let mut after = std::mem::take(&mut self.last_turn);
        // A write already waits for all that a read of the same bytes would.
        for &source in reads.iter().filter(|&&source| Some(source) != writes) {
            assert!(writes.is_none_or(|it| it.is_apart_from(source)), "{action:?} overlaps");
            if let Some(hazards) = self.touch(step, source) {
                hazards.read(step, source.range(), &mut after);
            }
        }
        if let Some(target) = writes {
            let hazards = self.touch(step, target);
            let hazards = hazards.unwrap_or_else(|| panic!("{action:?} writes the send buffer"));
            hazards.write(step, target.range(), &mut after);
        }
        // Of two waits for one step, the one for all of it sorts first and stays.
        after.sort_unstable_by_key(|wait| (wait.step, wait.by_segment));
        after.dedup_by_key(|wait| wait.step);
        self.schedule.steps.push(Step { action, len, after, trailed_by: Few::new() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::Buffer::{Recv, Send};
    use crate::schedule::SLOT_MAX;

    /// Each step's waits, as (step, by_segment).
    fn waits(program: impl FnOnce(&mut Builder)) -> Vec<Vec<(usize, bool)>> {
        let mut builder = Builder::new("test", SLOT_MAX, 100, 100);
        program(&mut builder);
        let of = |step: &Step| step.after.iter().map(|wait| (wait.step, wait.by_segment)).collect();
        builder.finish().steps.iter().map(of).collect()
    }

    #[test]
    fn a_read_waits_for_the_writers_of_its_bytes() {
        let waits = waits(|b| {
            b.recv(1, Recv.at(0..10));
            b.recv(1, Recv.at(10..20));
            b.recv(1, Recv.at(20..30));
            b.send(2, Recv.at(0..20));
            b.send(2, Send.at(0..20));
        });
        assert_eq!(waits, [vec![], vec![], vec![], vec![(0, true), (1, true)], vec![]]);
    }

    #[test]
    fn a_write_waits_for_the_readers_or_else_the_writer() {
        let waits = waits(|b| {
            b.recv(1, Recv.at(0..20));
            b.send(2, Recv.at(0..10));
            b.send(3, Recv.at(5..10));
            b.fold(1, Recv.at(0..10), Recv.at(0..10), true);
            b.recv(1, Recv.at(10..20));
        });
        assert_eq!(waits[3..], [vec![(1, true), (2, true)], vec![(0, false)]]);
    }

    #[test]
    fn one_misaligned_access_makes_the_wait_whole() {
        let waits = waits(|b| {
            b.recv(1, Recv.at(0..20));
            b.copy(Recv.at(0..10), Recv.at(10..20));
        });
        assert_eq!(waits[1], [(0, false)]);
    }

    #[test]
    fn only_signals_make_empty_edges() {
        let waits = waits(|b| {
            b.send(1, Send.at(7..7));
            let heard = b.wait(1, None);
            b.signal(2, Some(heard));
        });
        assert_eq!(waits, [vec![], vec![(0, false)]]);
    }

    #[test]
    #[should_panic(expected = "writes the send buffer")]
    fn the_send_buffer_is_read_only() {
        waits(|b| b.recv(1, Send.at(0..1)));
    }
}
