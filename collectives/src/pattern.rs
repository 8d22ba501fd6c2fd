//! What calls must have in common to share a schedule.
//!
//! That is never the team or the buffers. Where only the two ends of an edge know its length, it is
//! not the lengths either: the schedule then depends only on which blocks are empty. And short
//! calls share the schedule of the next power of two, whose count is scaled down.

use crate::algorithms::{Overrides, Shape, Side};
use crate::context::GOLDEN;
use crate::schedule::{Buffer, Place, SLOT_MAX, Schedule, Step};
use crate::{Call, Collective, Operands, Reducer};
use farside_transport::Result;

/// A call's arguments, as far as its schedule and its built-in operation depend on them.
#[derive(Clone, Default)]
pub(crate) struct Pattern {
    /// The two of a [`Gist`], the count, and the two of [`Pattern::words_of`].
    words: [u64; 5],
    /// For each block of an irregular collective.
    lists: Vec<u64>,
}

/// The kind of any irregular collective, until its lists have been read.
const IRREGULAR: u64 = 31;

/// The kind of [`Collective::Across`] and [`Collective::Relayed`], whose arguments a pattern does not hold.
const ACROSS: u64 = 17;

/// What a pattern needs of a regular call. Where the call is made, most of this is constant.
#[derive(Clone, Copy)]
pub(crate) struct Gist {
    /// The root, the flag for in place, the operation and the kind; and the size of an element.
    words: [u64; 2],
    /// The elements or bytes in a block.
    pub count: usize,
}

impl Gist {
    /// That of `call`, whose arguments need not have been checked.
    #[inline(always)]
    pub fn of(call: &Call<'_>) -> Self {
        use Collective::*;
        const BYTES: Operands = Operands { size: 1, commutes: true };
        let (kind, root, count, of) = match call.collective {
            Barrier => (0, 0, 0, BYTES),
            Broadcast { root, bytes } => (1, root, bytes, BYTES),
            Gather { root, bytes } => (2, root, bytes, BYTES),
            Scatter { root, bytes } => (3, root, bytes, BYTES),
            Allgather { bytes } => (4, 0, bytes, BYTES),
            Alltoall { bytes } => (5, 0, bytes, BYTES),
            Reduce { root, count, of } => (6, root, count, of),
            Allreduce { count, of } => (7, 0, count, of),
            ReduceScatterBlock { count, of } => (8, 0, count, of),
            Scan { count, of } => (9, 0, count, of),
            Exscan { count, of } => (10, 0, count, of),
            other => (IRREGULAR, other.root().unwrap_or(0), 0, other.operands().unwrap_or(BYTES)),
        };
        let operation = match &call.reducer {
            None => 0,
            Some(Reducer::Builtin(element, op)) => (*element as u64) << 4 | (*op as u64 + 1),
            Some(Reducer::Custom(_)) => u64::from(of.commutes) << 4,
        };
        // No team has so many ranks, so a root that is cut stays wrong.
        let root = root.min(u32::MAX as usize) as u64;
        let first = root << 32 | u64::from(call.in_place) << 16 | operation << 5 | kind;
        Self { words: [first, of.size as u64], count }
    }

    /// The count of the schedule that it would share with others, if the call is short.
    pub fn rounded(&self) -> Option<usize> {
        let (count, size) = (self.count, self.words[1] as usize);
        let rounded = (1..=SLOT_MAX).contains(&count).then(|| count.next_power_of_two());
        rounded.filter(|rounded| size <= SLOT_MAX && rounded * size <= SLOT_MAX)
    }

    /// A hash of its kind, root and operation, whose high bits are good.
    #[inline(always)]
    pub fn hash(&self) -> u64 {
        self.words[0].wrapping_mul(GOLDEN)
    }
}

impl Pattern {
    /// What a pattern holds of a team.
    pub fn words_of(shape: &Shape) -> [u64; 2] {
        let flags = u64::from(shape.one_node) << 1 | u64::from(shape.shares_cores);
        [(shape.size as u64) << 32 | shape.rank as u64, (shape.node_size as u64) << 2 | flags]
    }

    /// Becomes that of a call with `count`, on a team with those words.
    #[inline(always)]
    pub fn describe(&mut self, (call, gist): (&Call<'_>, &Gist), count: usize, team: [u64; 2]) {
        self.lists.clear();
        self.words = [gist.words[0], gist.words[1], count as u64, team[0], team[1]];
        if gist.words[0] & 31 == IRREGULAR {
            let (kind, own) = self.list(call);
            (self.words[0], self.words[2]) = (gist.words[0] & !31 | kind, own as u64);
        }
    }

    /// Fills in the lists. Returns the kind, and what else there is to say of the sizes.
    #[inline(never)]
    fn list(&mut self, call: &Call<'_>) -> (u64, usize) {
        use Collective::*;
        let most = if Outline::suits(call) { 1 } else { usize::MAX };
        let mut add =
            |lens: &[usize]| self.lists.extend(lens.iter().map(|&it| it.min(most) as u64));
        let (kind, own, lens) = match call.collective {
            Gatherv { own, lens, .. } => (11, own.min(1), lens),
            Scatterv { own, lens, .. } => (12, own.min(1), lens),
            Allgatherv { lens } => (13, 0, lens),
            ReduceScatter { counts, .. } => (14, 0, counts),
            Alltoallv { send_lens, recv_lens } => {
                add(send_lens);
                (15, send_lens.len(), recv_lens)
            }
            Exchange(sides) => {
                let half = |rank: Option<usize>, len: usize, tag: u32| {
                    let flags = u64::from(rank.is_some()) << 1 | u64::from(len > 0);
                    [rank.unwrap_or(0) as u64, u64::from(tag) << 2 | flags]
                };
                for side in sides {
                    self.lists.extend(half(side.to, side.send_len, side.send_tag));
                    self.lists.extend(half(side.from, side.recv_len, side.recv_tag));
                }
                return (16, 0);
            }
            _ => return (ACROSS, 0),
        };
        add(lens);
        (kind, own)
    }

    /// Whether it is that of a regular call on a team with those words, if the count is left aside.
    #[inline(always)]
    pub fn is_like(&self, gist: &Gist, team: [u64; 2]) -> bool {
        let [call, size, _, ranks, nodes] = self.words;
        are_same(&[call, size, ranks, nodes], &[gist.words[0], gist.words[1], team[0], team[1]])
    }

    /// The count of a regular call.
    pub fn count(&self) -> usize {
        self.words[2] as usize
    }

    /// Becomes that of the same regular call with `count`.
    pub fn set_count(&mut self, count: usize) {
        self.words[2] = count as u64;
    }

    /// Whether it says all that a schedule depends on, so that one can be kept under it.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.words[0] & 31 != ACROSS
    }

    /// Sixteen bits of it that all ranks share: the kind, and a built-in operation with its element.
    #[inline]
    pub fn signature(&self) -> u32 {
        self.words[0] as u32 & 0xffff
    }

    /// A hash whose high bits are good.
    #[inline]
    pub fn hash(&self) -> u64 {
        let add = |hash: u64, word: &u64| (hash.rotate_left(23) ^ word).wrapping_mul(GOLDEN);
        let [call, _, count, ranks, _] = self.words;
        self.lists.iter().fold(add(add(0, &(call ^ ranks >> 12)), &count), add)
    }
}

impl PartialEq for Pattern {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        are_same(&self.words, &other.words)
            && (self.lists.is_empty() && other.lists.is_empty()
                || self.lists.iter().eq(&other.lists))
    }
}

/// Compares word by word, because a wide load of words that were just stored would stall.
#[inline(always)]
pub(crate) fn are_same<const N: usize>(ours: &[u64; N], theirs: &[u64; N]) -> bool {
    for index in 0..N {
        if ours[index] != theirs[index] {
            return false;
        }
    }
    true
}

/// The most bytes of an allreduce for which one rank may as well do all the work.
const FUNNELLED_MAX: usize = 256;

/// Shrinks a schedule whose count is a power of two, and whose steps all move whole blocks.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    log_count: u32,
}

impl Scale {
    /// The schedule of `call` with `count`, unless its algorithm divides blocks. All ranks find the same.
    pub fn schedule(
        call: &Call<'_>,
        shape: Shape,
        count: usize,
    ) -> Result<Option<(Schedule, Self)>> {
        use Collective::*;
        let mut rounded = call.clone();
        match &mut rounded.collective {
            Broadcast { bytes, .. } | Gather { bytes, .. } | Scatter { bytes, .. } => {
                *bytes = count
            }
            Allgather { bytes } | Alltoall { bytes } => *bytes = count,
            Reduce { count: it, .. } | Allreduce { count: it, .. } => *it = count,
            ReduceScatterBlock { count: it, .. } => *it = count,
            Scan { count: it, .. } | Exscan { count: it, .. } => *it = count,
            _ => unreachable!("it is regular"),
        }
        let mut schedule = rounded.schedule(shape)?;
        // With so few bytes, a funnel takes the same two rounds, and divides nothing.
        if matches!(call.collective, Allreduce { .. })
            && (schedule.algorithm == "direct" && schedule.recv_len <= FUNNELLED_MAX)
        {
            let overrides = Overrides::parse("allreduce:funnel").expect("it is a rule");
            schedule = rounded.schedule(Shape { overrides, ..shape })?;
        }
        let divides = match call.collective {
            Allreduce { .. } => {
                ["direct", "rabenseifner", "ring", "rails"].contains(&schedule.algorithm)
            }
            _ => schedule.algorithm == "split",
        };
        let is_whole = |step: &Step| {
            step.len.is_multiple_of(count)
                && step.action.places().all(|it| it.offset.is_multiple_of(count))
        };
        assert!(divides || schedule.steps.iter().all(is_whole), "a step moves whole blocks");
        Ok((!divides).then_some((schedule, Self { log_count: count.ilog2() })))
    }
}

/// How a kept schedule's offsets and lengths become those of a call.
pub(crate) enum Stretch {
    None,
    /// With the call's count.
    Scale(Scale, usize),
    Outline(Outline),
}

impl Stretch {
    /// Becomes that of a call of its pattern.
    #[inline(always)]
    pub fn measure(&mut self, (call, count): (&Call<'_>, usize), shape: &Shape) {
        match self {
            Self::None => {}
            Self::Scale(_, last) => *last = count,
            Self::Outline(outline) => outline.measure(call, *shape),
        }
    }

    /// The offset and the length in bytes of `len` at `place`.
    #[inline(always)]
    pub fn range(&self, Place { buffer, offset }: Place, len: usize) -> (usize, usize) {
        match self {
            Self::None => (offset, len),
            &Self::Scale(Scale { log_count }, count) => {
                ((offset >> log_count) * count, (len >> log_count) * count)
            }
            Self::Outline(Outline(bounds)) => {
                let bounds = &bounds[usize::from(buffer == Buffer::Recv)];
                (bounds[offset], bounds[offset + len] - bounds[offset])
            }
        }
    }
}

/// Where the blocks that are not empty lie in the send and the receive buffer: the start of each, and
/// then the end of the last. It stretches a schedule in which each of them has one byte.
#[derive(Default)]
pub(crate) struct Outline([Vec<usize>; 2]);

impl Outline {
    /// Whether every step of the call's schedule moves one whole block, whatever the lengths.
    fn suits(call: &Call<'_>) -> bool {
        use Collective::*;
        match call.collective {
            Gatherv { .. } | Scatterv { .. } | Exchange(_) => true,
            Alltoallv { .. } => !call.in_place,
            _ => false,
        }
    }

    /// The schedule with blocks of one byte, if the call has an outline.
    pub fn schedule(call: &Call<'_>, shape: Shape) -> Option<Result<Schedule>> {
        use Collective::*;
        let units = |lens: &[usize]| Vec::from_iter(lens.iter().map(|&len| len.min(1)));
        let of = |collective: Collective<'_>| collective.schedule(shape, call.in_place);
        Some(match Self::suits(call).then_some(call.collective)? {
            Gatherv { root, own, lens } => {
                of(Gatherv { root, own: own.min(1), lens: &units(lens) })
            }
            Scatterv { root, own, lens } => {
                of(Scatterv { root, own: own.min(1), lens: &units(lens) })
            }
            Alltoallv { send_lens, recv_lens } => {
                of(Alltoallv { send_lens: &units(send_lens), recv_lens: &units(recv_lens) })
            }
            Exchange(sides) => {
                let unit = |side: &Side| Side {
                    send_len: side.send_len.min(1),
                    recv_len: side.recv_len.min(1),
                    ..*side
                };
                of(Exchange(&Vec::from_iter(sides.iter().map(unit))))
            }
            _ => unreachable!("it has an outline"),
        })
    }

    /// Becomes that of a call of its pattern.
    fn measure(&mut self, call: &Call<'_>, shape: Shape) {
        use Collective::*;
        fn fill(bounds: &mut Vec<usize>, lens: impl IntoIterator<Item = usize>) {
            let mut end = 0usize;
            bounds.clear();
            bounds.push(end);
            for len in lens.into_iter().filter(|&len| len > 0) {
                end = end.saturating_add(len);
                bounds.push(end);
            }
        }
        let [send, recv] = &mut self.0;
        let (sent, received) = match &call.collective {
            Gatherv { own, lens, .. } => (std::slice::from_ref(own), *lens),
            Scatterv { root, own, lens } => {
                (if *root == shape.rank { *lens } else { &[] }, std::slice::from_ref(own))
            }
            Alltoallv { send_lens, recv_lens } => (*send_lens, *recv_lens),
            Exchange(sides) => {
                fill(send, sides.iter().map(|side| side.send_len));
                return fill(recv, sides.iter().map(|side| side.recv_len));
            }
            _ => unreachable!("it has an outline"),
        };
        fill(send, sent.iter().copied());
        fill(recv, received.iter().copied());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::Action;
    use farside_datatype::{Element, Op};

    #[test]
    fn every_operation_fits_a_signature() {
        assert!(Op::ALL.iter().all(|&op| (op as u64) < 15));
        assert!(Element::ALL.iter().all(|&element| (element as u64) < 127));
    }

    #[test]
    fn a_stretched_outline_is_the_schedule_of_the_real_lengths() {
        use Collective::*;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let size = random.usize(1..40);
            let (shape, root) = (Shape::new(random.usize(..size), size, 4), random.usize(..size));
            let mut lens =
                || Vec::from_iter((0..size).map(|_| [0, 1, 9, 70_000][random.usize(..4)]));
            let (mut send_lens, lens) = (lens(), &lens());
            let own = lens[shape.rank];
            send_lens[shape.rank] = own;
            let side = |rank: usize| Side {
                to: Some(rank),
                from: Some(rank).filter(|&it| it == shape.rank || it % 3 > 0),
                send_len: send_lens[rank],
                recv_len: lens[rank],
                send_tag: 0,
                recv_tag: 0,
            };
            let sides = Vec::from_iter((0..size).map(side));
            for (collective, in_place) in [
                (Gatherv { root, own, lens }, random.bool()),
                (Scatterv { root, own, lens }, random.bool()),
                (Alltoallv { send_lens: &send_lens, recv_lens: lens }, false),
                (Exchange(&sides), false),
            ] {
                let (call, mut outline) =
                    (Call { in_place, ..collective.into() }, Outline::default());
                let mut found = Outline::schedule(&call, shape).unwrap().unwrap();
                outline.measure(&call, shape);
                let stretch = Stretch::Outline(outline);
                for Step { action, len, .. } in &mut found.steps {
                    let units = *len;
                    let mut move_to =
                        |it: &mut Place| (it.offset, *len) = stretch.range(*it, units);
                    match action {
                        Action::Send { from: it, .. } | Action::Recv { into: it, .. } => {
                            move_to(it)
                        }
                        Action::Copy { from, into } => [from, into].into_iter().for_each(move_to),
                        _ => unreachable!("it reduces nothing"),
                    }
                }
                let due = call.schedule(shape).unwrap();
                assert_eq!((found.steps, found.segment), (due.steps, due.segment), "{call}");
            }
        }
    }
}
