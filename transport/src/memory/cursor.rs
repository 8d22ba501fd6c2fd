//! A walk over the bytes of a buffer or a region, in the order in which they are packed.

use crate::Raw;
use farside_datatype::{Blocks, Layout};
use std::ops::Range;

/// Evenly spaced blocks of one length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided {
    /// The offset or address of the first.
    pub offset: usize,
    pub stride: isize,
    pub len: usize,
    pub count: usize,
}

impl Strided {
    #[inline]
    pub fn single((offset, len): (usize, usize)) -> Self {
        Self { offset, stride: 0, len, count: 1 }
    }

    /// The number of packed bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.len * self.count
    }

    /// The blocks after the first `count`.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        let offset = self.offset.wrapping_add(count.wrapping_mul(self.stride as usize));
        Self { offset, count: self.count - count, ..self }
    }

    /// Appends the blocks of `next`, if they continue the pattern, and returns whether they did.
    #[inline]
    pub fn extend(&mut self, next: Self) -> bool {
        let gap = next.offset.wrapping_sub(self.offset) as isize;
        let both = Self { stride: if self.count == 1 { gap } else { self.stride }, ..*self };
        let continues = next.len == self.len
            && next.offset == both.skip(self.count).offset
            && (next.count == 1 || next.stride == both.stride);
        if continues {
            *self = Self { count: self.count + next.count, ..both };
        }
        continues
    }

    /// The smallest range that holds all the blocks, if each covers `reach` bytes. It is `None` on
    /// overflow.
    #[inline]
    pub fn span(self, reach: usize) -> Option<Range<usize>> {
        let steps = isize::try_from(self.count.checked_sub(1)?).ok()?;
        let last = self.offset.checked_add_signed(self.stride.checked_mul(steps)?)?;
        Some(self.offset.min(last)..self.offset.max(last).checked_add(reach)?)
    }
}

/// Yields the packed bytes in order, as contiguous *blocks*. A block is an offset or an address,
/// and a length.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    base: usize,
    /// What is left of the current block, and how many bytes follow that.
    rest: (usize, usize),
    later: usize,
    blocks: Option<Blocks<'a>>,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn along(start: usize, len: usize) -> Self {
        Self { base: 0, rest: (start, len), later: 0, blocks: None }
    }

    /// A cursor over the range `packed` of the packed bytes of `count` instances at `base`.
    pub fn over(base: usize, layout: &'a Layout, count: usize, packed: Range<usize>) -> Self {
        let blocks = Some(layout.blocks(count, packed.start));
        Self { base, rest: (0, 0), later: packed.len(), blocks }
    }

    /// The next block, cut to `most` bytes.
    #[inline(always)]
    pub fn bytes(&mut self, most: usize) -> Option<(usize, usize)> {
        if self.rest.1 == 0 {
            let (at, len) = self.blocks.as_mut().filter(|_| self.later > 0)?.next()?;
            self.rest = (self.base.wrapping_add_signed(at), len.min(self.later));
            self.later -= self.rest.1;
        }
        let (at, len) = (self.rest.0, self.rest.1.min(most));
        self.rest = (at.wrapping_add(len), self.rest.1 - len);
        Some((at, len))
    }

    /// The next block together with the evenly spaced blocks that follow it, up to `most` bytes in
    /// all. It takes constant time.
    #[inline(always)]
    pub fn strided(&mut self, most: usize) -> Option<Strided> {
        let (offset, len) = self.bytes(most)?;
        let (stride, more) = match &mut self.blocks {
            Some(blocks) if self.rest.1 == 0 => {
                let last = (offset.wrapping_sub(self.base) as isize, len);
                blocks.skip_repeats(last, self.later.min(most - len))
            }
            _ => (0, 0),
        };
        self.later -= more * len;
        Some(Strided { offset, stride, len, count: 1 + more })
    }

    /// As [`Cursor::bytes`], for a walk over addresses.
    #[inline]
    pub fn memory(&mut self, most: usize) -> Option<Raw> {
        self.bytes(most).map(|(at, len)| Raw::new(std::ptr::with_exposed_provenance_mut(at), len))
    }

    /// Returns the mean length of the first few blocks, and whether those were all of them.
    pub fn sample(mut self) -> (usize, bool) {
        const SAMPLE: usize = 16;
        let lens = std::iter::from_fn(|| self.bytes(usize::MAX)).take(SAMPLE);
        let (count, sum) = lens.fold((0, 0), |(count, sum), (_, len)| (count + 1, sum + len));
        (sum / count.max(1), count < SAMPLE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    fn nested(random: &mut Rng) -> Layout {
        (0..random.usize(1..4)).fold(Layout::of::<u8>(), |inner, _| {
            let mut block = || (random.usize(1..4), random.isize(-9..9));
            let (blocks, count) = ([block(), block(), block()], random.usize(1..6));
            match random.bool() {
                true => Layout::vector(count, blocks[0].0, blocks[0].1, &inner).unwrap(),
                false => Layout::indexed(&blocks, &inner).unwrap(),
            }
        })
    }

    #[test]
    fn strided_blocks_are_the_bytes_of_the_layout_in_order() {
        const BASE: usize = 1 << 30;
        let (mut random, mut repeats) = (Rng::with_seed(3), 0);
        for _ in 0..3000 {
            let (layout, count) = (nested(&mut random), random.usize(1..4));
            let runs = layout.blocks(count, 0).map(|(at, len)| (BASE.wrapping_add_signed(at), len));
            let all = Vec::from_iter(runs.flat_map(|(at, len)| at..at + len));
            let start = random.usize(..all.len());
            let packed = start..random.usize(start..=all.len());
            let (mut cursor, mut found) =
                (Cursor::over(BASE, &layout, count, packed.clone()), vec![]);
            while let most = random.usize(1..40)
                && let Some(blocks) = cursor.strided(most)
            {
                assert!((1..=most).contains(&blocks.size()));
                let starts = (0..blocks.count).map(|index| blocks.skip(index).offset);
                found.extend(starts.flat_map(|at| at..at + blocks.len));
                repeats += blocks.count - 1;
            }
            assert_eq!(found, all[packed]);
        }
        assert!(repeats > 3000, "only {repeats} blocks were repeats");
    }
}
