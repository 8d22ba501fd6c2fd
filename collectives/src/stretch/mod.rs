//! How one schedule serves calls with other lengths.
//!
//! Calls with nearly the same count share the schedule of a [`Class`], which is scaled down. Where only the
//! two ends of an edge know its length, a schedule depends only on which blocks are empty: its [`Outline`].

#[cfg(test)]
mod tests;

use crate::algorithms::{Overrides, Shape, Side};
use crate::schedule::{Action, Buffer, Place, SLOT_MAX, Schedule, Step};
use crate::{Call, Collective};
use farside_transport::Result;

/// The most bytes of an allreduce for which one rank may as well do all the work.
const FUNNELLED_MAX: usize = 256;

/// The most bytes in a block of a call whose schedule is scaled.
const SCALED_MAX: usize = 4 << 20;

/// Counts that share the schedule of the greatest. Short calls have a class for each power of two, and
/// longer ones four, since their algorithm and segment matter more.
#[derive(Clone, Copy)]
pub(crate) struct Class {
    pub least: usize,
    pub most: usize,
    /// Of an element.
    size: usize,
}

impl Class {
    /// That of so many elements of that `size`, unless they are so many that building a schedule hardly counts.
    pub fn of(count: usize, size: usize) -> Option<Self> {
        (count > 0 && count.saturating_mul(size.max(1)) <= SCALED_MAX).then_some(())?;
        let most = count.next_power_of_two();
        if most * size <= SLOT_MAX {
            return Some(Self { least: most / 2 + 1, most, size });
        }
        let width = Some(most / 8).filter(|&width| width > 1)?;
        let most = count.next_multiple_of(width);
        // The limit is on the class, so that a rank which has its schedule agrees with one that has not.
        (most * size <= SCALED_MAX).then_some(Self { least: most - width + 1, most, size })
    }

    /// The schedule that serves `call` and the rest of the class, if one can. All ranks find the same.
    pub fn schedule(self, call: &Call<'_>, shape: Shape) -> Result<Option<(Schedule, Stretch)>> {
        let count = self.most;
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
        let is_short = count * self.size <= SLOT_MAX;
        let divides = match (call.collective, schedule.algorithm) {
            (Allreduce { .. }, "direct" | "rabenseifner" | "ring" | "rails") => true,
            (Allreduce { .. }, "two_level") => !is_short,
            (_, algorithm) => algorithm == "split",
        };
        // In a long class, a share of two elements keeps one.
        if schedule.frugal || divides && (is_short || count < 2 * shape.size) {
            return Ok(None);
        }
        let block = count * self.size;
        let is_whole = |step: &Step| {
            step.len.is_multiple_of(block)
                && step.action.places().all(|it| it.offset.is_multiple_of(block))
        };
        let share = schedule.steps.iter().find_map(|step| match step.action {
            Action::Fold { with, into: Place { buffer: Buffer::Scratch(_), .. }, .. }
                if divides =>
            {
                Some(with.offset)
            }
            _ => None,
        });
        let fits = match divides {
            true => schedule.scratch.len() == share.iter().count(),
            false => schedule.steps.iter().all(is_whole),
        };
        assert!(fits, "a step moves whole blocks, or a known part of the vector");
        let stretch = match is_short && count.is_power_of_two() {
            true => Stretch::Blocks { log_most: count.ilog2(), count },
            false => Stretch::Ratio { class: self, count, scratch_at: share.unwrap_or(0) },
        };
        Ok(Some((schedule, stretch)))
    }

    /// Where an offset of its schedule lies in a call with `count`. No range grows, so a short edge stays
    /// short, and the two ends of an edge name the same range of the vector or else whole blocks.
    #[inline(always)]
    fn shrink(&self, offset: usize, count: usize) -> usize {
        let elements = offset / self.size;
        let (blocks, rest) = (elements / self.most, elements % self.most);
        (blocks * count + (rest * count).div_ceil(self.most)) * self.size
    }

    /// The same for the offset and length of a range, which is counted from `base`.
    #[inline(never)]
    fn shrink_range(
        &self,
        base: usize,
        (offset, len): (usize, usize),
        count: usize,
    ) -> (usize, usize) {
        let [base, start, end] = [0, offset, offset + len].map(|it| self.shrink(base + it, count));
        (start - base, end - start)
    }
}

/// How a kept schedule's offsets and lengths become those of a call.
pub(crate) enum Stretch {
    None,
    /// Whole blocks, from a power of two to the call's count.
    Blocks {
        log_most: u32,
        count: usize,
    },
    /// Anything, from the greatest count of the class to the call's. Scratch that holds a share of the
    /// vector shrinks as the share at its offset does.
    Ratio {
        class: Class,
        count: usize,
        scratch_at: usize,
    },
    Outline(Outline),
}

impl Stretch {
    /// Becomes that of a call of its pattern.
    #[inline(always)]
    pub fn measure(&mut self, (call, count): (&Call<'_>, usize), shape: &Shape) {
        match self {
            Self::None => {}
            Self::Blocks { count: last, .. } | Self::Ratio { count: last, .. } => *last = count,
            Self::Outline(outline) => outline.measure(call, *shape),
        }
    }

    /// The offset and the length in bytes of `len` at `place`.
    #[inline(always)]
    pub fn range(&self, Place { buffer, offset }: Place, len: usize) -> (usize, usize) {
        match self {
            Self::None => (offset, len),
            &Self::Blocks { log_most, count } => {
                ((offset >> log_most) * count, (len >> log_most) * count)
            }
            &Self::Ratio { ref class, count, scratch_at } => {
                let base = if let Buffer::Scratch(_) = buffer { scratch_at } else { 0 };
                class.shrink_range(base, (offset, len), count)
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
    pub fn suits(call: &Call<'_>) -> bool {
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
