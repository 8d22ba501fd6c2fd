//! What calls must have in common to share a schedule.
//!
//! That is never the team or the buffers. Where only the two ends of an edge know its length, it is
//! not the lengths either: the schedule then depends only on which blocks are empty. And short
//! calls share the schedule of the next power of two, whose count is scaled down.

use crate::algorithms::{Overrides, Shape, Side};
use crate::schedule::{Action, Buffer, Place, SLOT_MAX, Schedule, Step};
use crate::{Call, Collective, Reducer};
use farside_transport::Result;

/// A call's arguments, as far as its schedule and its built-in operation depend on them.
#[derive(Clone, Default)]
pub(crate) struct Pattern {
    words: [u64; 6],
    /// For each block of an irregular collective.
    lists: Vec<u64>,
}

/// The kind of [`Collective::Across`] and [`Collective::Relayed`], whose arguments a pattern does not hold.
const ACROSS: u64 = 17;

impl Pattern {
    /// Becomes that of `call`, whose arguments need not have been checked.
    #[inline(always)]
    pub fn describe(&mut self, call: &Call<'_>, shape: &Shape) {
        use Collective::*;
        self.lists.clear();
        let (kind, root, size) = match call.collective {
            Barrier => (0, 0, 0),
            Broadcast { root, bytes } => (1, root, bytes),
            Gather { root, bytes } => (2, root, bytes),
            Scatter { root, bytes } => (3, root, bytes),
            Allgather { bytes } => (4, 0, bytes),
            Alltoall { bytes } => (5, 0, bytes),
            Reduce { root, count, .. } => (6, root, count),
            Allreduce { count, .. } => (7, 0, count),
            ReduceScatterBlock { count, .. } => (8, 0, count),
            Scan { count, .. } => (9, 0, count),
            Exscan { count, .. } => (10, 0, count),
            _ => self.list(call),
        };
        let (operation, element) = match &call.reducer {
            None => (0, 0),
            Some(Reducer::Builtin(element, op)) => ((*element as u64) << 4 | (*op as u64 + 1), 0),
            Some(Reducer::Custom(it)) => {
                (u64::from(it.operands().commutes) << 4, it.operands().size)
            }
        };
        let flags = [call.in_place, shape.one_node, shape.shares_cores];
        let flags = flags.into_iter().fold(0, |bits, flag| bits << 1 | u64::from(flag));
        self.words = [
            (shape.node_size as u64) << 32 | flags << 16 | operation << 5 | kind,
            shape.size as u64,
            shape.rank as u64,
            root as u64,
            size as u64,
            element as u64,
        ];
    }

    /// Fills in the lists. Returns the kind, the root and what else there is to say of the sizes.
    #[inline(never)]
    fn list(&mut self, call: &Call<'_>) -> (u64, usize, usize) {
        use Collective::*;
        let most = if Outline::suits(call) { 1 } else { usize::MAX };
        let mut add =
            |lens: &[usize]| self.lists.extend(lens.iter().map(|&it| it.min(most) as u64));
        let (kind, root, own, lens) = match call.collective {
            Gatherv { root, own, lens } => (11, root, own.min(1), lens),
            Scatterv { root, own, lens } => (12, root, own.min(1), lens),
            Allgatherv { lens } => (13, 0, 0, lens),
            ReduceScatter { counts, .. } => (14, 0, 0, counts),
            Alltoallv { send_lens, recv_lens } => {
                add(send_lens);
                (15, 0, send_lens.len(), recv_lens)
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
                return (16, 0, 0);
            }
            _ => return (ACROSS, 0, 0),
        };
        add(lens);
        (kind, root, own)
    }

    /// The elements or bytes in a block of a regular collective.
    #[inline]
    pub fn count(&self) -> usize {
        self.words[4] as usize
    }

    /// Becomes that of the same call with `count`.
    #[inline]
    pub fn set_count(&mut self, count: usize) {
        self.words[4] = count as u64;
    }

    /// The count of the schedule that `call` would share with others, if it is a short regular one.
    #[inline]
    pub fn rounded_count(&self, call: &Call<'_>) -> Option<usize> {
        let is_regular = (1..=10).contains(&(self.words[0] & 31));
        let count = Some(self.count()).filter(|it| is_regular && (1..=SLOT_MAX).contains(it))?;
        let element = call.collective.operands().map_or(1, |of| of.size);
        Some(count.next_power_of_two()).filter(|it| it.saturating_mul(element) <= SLOT_MAX)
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
        let add = |hash: u64, word: &u64| {
            (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let [kind, ranks, _, root, size, _] = self.words;
        self.lists.iter().fold(add(add(0, &(kind ^ ranks << 20 ^ root << 40)), &size), add)
    }
}

impl PartialEq for Pattern {
    /// Word by word, because a wide load of words that were just stored would stall.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).all(|(ours, theirs)| ours == theirs)
            && self.lists.iter().eq(&other.lists)
    }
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
        Ok((!divides).then_some((schedule, Self { log_count: count.ilog2() })))
    }

    /// A step's action and length in a call of `count`.
    #[inline]
    pub fn shrink(self, step: &Step, count: usize) -> (Action, usize) {
        let scaled = |bytes: usize| {
            assert!(bytes.trailing_zeros() >= self.log_count, "a step moves whole blocks");
            (bytes >> self.log_count) * count
        };
        let mut action = step.action;
        let mut shrink = |place: &mut Place| place.offset = scaled(place.offset);
        match &mut action {
            Action::Send { from: place, .. } | Action::Recv { into: place, .. } => shrink(place),
            Action::Fold { with: from, into, .. } | Action::Copy { from, into } => {
                [from, into].into_iter().for_each(&mut shrink)
            }
            Action::Combine { left, right, into } => {
                [left, right, into].into_iter().for_each(&mut shrink)
            }
        }
        (action, scaled(step.len))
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

    /// Becomes that of a call of its pattern, and returns whether that is a change.
    pub fn measure(&mut self, call: &Call<'_>, shape: Shape) -> bool {
        use Collective::*;
        fn fill(bounds: &mut Vec<usize>, lens: impl IntoIterator<Item = usize>) -> bool {
            let (mut end, mut count, mut has_changed) = (0usize, 1, bounds.is_empty());
            bounds.resize(bounds.len().max(1), 0);
            for len in lens.into_iter().filter(|&len| len > 0) {
                end = end.saturating_add(len);
                if count == bounds.len() {
                    bounds.push(0);
                }
                has_changed |= std::mem::replace(&mut bounds[count], end) != end;
                count += 1;
            }
            has_changed
        }
        let [send, recv] = &mut self.0;
        let (sent, received) = match &call.collective {
            Gatherv { own, lens, .. } => (std::slice::from_ref(own), *lens),
            Scatterv { root, own, lens } => {
                (if *root == shape.rank { *lens } else { &[] }, std::slice::from_ref(own))
            }
            Alltoallv { send_lens, recv_lens } => (*send_lens, *recv_lens),
            Exchange(sides) => {
                return fill(send, sides.iter().map(|side| side.send_len))
                    | fill(recv, sides.iter().map(|side| side.recv_len));
            }
            _ => unreachable!("it has an outline"),
        };
        fill(send, sent.iter().copied()) | fill(recv, received.iter().copied())
    }

    /// A step's action and length in bytes.
    #[inline]
    pub fn stretch(&self, step: &Step) -> (Action, usize) {
        let of = |Place { buffer, offset }| {
            let bounds = &self.0[usize::from(buffer == Buffer::Recv)];
            (Place { buffer, offset: bounds[offset] }, bounds[offset + step.len] - bounds[offset])
        };
        match step.action {
            Action::Send { to, from } => (Action::Send { to, from: of(from).0 }, of(from).1),
            Action::Recv { from, into } => (Action::Recv { from, into: of(into).0 }, of(into).1),
            Action::Copy { from, into } => {
                (Action::Copy { from: of(from).0, into: of(into).0 }, of(into).1)
            }
            Action::Fold { .. } | Action::Combine { .. } => unreachable!("it reduces nothing"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
                found.steps.iter_mut().for_each(|it| (it.action, it.len) = outline.stretch(it));
                let due = call.schedule(shape).unwrap();
                assert_eq!((found.steps, found.segment), (due.steps, due.segment), "{call}");
            }
        }
    }
}
