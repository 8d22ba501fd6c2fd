//! A layout's runs of memory, one at a time, for gather lists and transfers block by block.
//!
//! Invariant: `ahead` holds the runs that follow packed byte `offset`, as far as they have been
//! found. When it runs out the map is searched again from its root, so no stack is needed.

use std::iter::FusedIterator;

use super::Layout;
use super::map::{Map, Shape};

/// The iterator of [`Layout::blocks`]. It gives the displacement and length of each run in packed
/// order. No run is empty, and none begins where the one before it ends.
#[derive(Clone)]
pub struct Blocks<'a> {
    layout: &'a Layout,
    offset: usize,
    end: usize,
    /// The run that starts at `offset`, if that is before `end`.
    run: (isize, usize),
    ahead: Siblings<'a>,
}

/// The runs that follow one in its parent.
#[derive(Clone)]
enum Siblings<'a> {
    /// `left` more runs of `len` bytes, `stride` apart. `at` is the displacement of the run before
    /// them.
    Repeated { at: isize, len: usize, stride: isize, left: usize },
    /// The remaining parts of a list whose displacement is `at`. They count only up to the first
    /// that is not a run.
    Listed { at: isize, parts: &'a [Map] },
}

impl Siblings<'_> {
    const NONE: Self = Self::Listed { at: 0, parts: &[] };

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        match self {
            Self::Repeated { at, len, stride, left } => {
                *left = left.checked_sub(1)?;
                *at = at.wrapping_add(*stride);
                Some((*at, *len))
            }
            Self::Listed { at, parts } => {
                let part = parts.split_off_first().filter(|part| part.is_run())?;
                Some((at.wrapping_add(part.at), part.size))
            }
        }
    }
}

impl<'a> Blocks<'a> {
    pub(super) fn new(layout: &'a Layout, count: usize, offset: usize) -> Self {
        let end = layout.packed_size(count).expect("the packed size fits an isize");
        let mut blocks = Self { layout, offset, end, run: (0, 0), ahead: Siblings::NONE };
        if offset < end {
            match layout.as_contiguous(count) {
                Some(at) => blocks.run = (at.wrapping_add_unsigned(offset), end - offset),
                None => blocks.seek(),
            }
        }
        blocks
    }

    /// Returns the next row of equal, evenly spaced runs, as its first run, its stride and its
    /// count. Unlike [`next`](Self::next), it does not join runs that touch.
    pub fn next_row(&mut self) -> Option<((isize, usize), isize, usize)> {
        let run = Some(self.run).filter(|_| self.offset < self.end)?;
        let (mut row_stride, mut count) = (0, 1);
        if let Siblings::Repeated { len, stride, left, .. } = self.ahead
            && len == run.1
        {
            (row_stride, count, self.ahead) = (stride, 1 + left, Siblings::NONE);
        }
        self.advance(count * run.1);
        Some((run, row_stride, count))
    }

    /// Advances by `len` packed bytes, to the start of the next run.
    #[inline]
    fn advance(&mut self, len: usize) {
        self.offset += len;
        match self.ahead.next() {
            Some(run) => self.run = run,
            None if self.offset < self.end => self.seek(),
            None => {}
        }
    }

    /// Skips the runs that continue the pattern of `last`: those of the same length, at a constant
    /// stride, within one level of the layout. It skips at most `room` bytes, and returns the
    /// stride and the number of runs.
    #[inline]
    pub fn skip_repeats(&mut self, last: (isize, usize), room: usize) -> (isize, usize) {
        let Siblings::Repeated { at, len, stride, left } = &mut self.ahead else { return (0, 0) };
        let (len, stride) = (*len, *stride);
        if self.offset >= self.end
            || len != last.1
            || self.run != (last.0.wrapping_add(stride), len)
        {
            return (0, 0);
        }
        let count = (*left + 1).min(room / len);
        self.offset += count * len;
        if count <= *left {
            (*at, *left) = (at.wrapping_add(stride.wrapping_mul(count as isize)), *left - count);
            self.run.0 = *at;
        } else if self.offset < self.end {
            self.seek();
        }
        (stride, count)
    }

    /// Finds the run that holds packed byte `offset`, and its siblings.
    fn seek(&mut self) {
        // Steps into the copy of `inner` that holds byte `skip` of `size`.
        let enter = |at: isize, skip: usize, size: usize, stride: isize, inner: &'a Map| {
            let (index, len) = (skip / inner.size, inner.size);
            let at = at.wrapping_add(stride.wrapping_mul(index as isize));
            let left = size / len - index - 1;
            (inner, at, skip % len, Siblings::Repeated { at, len, stride, left })
        };
        let root = &self.layout.0.map;
        let (mut map, mut at, mut skip, mut ahead) =
            enter(root.at, self.offset, self.end, self.layout.extent(), root);
        loop {
            (map, at, skip, ahead) = match &map.shape {
                Shape::Run => break,
                Shape::Repeat(repeat) => enter(at, skip, map.size, repeat.stride, &repeat.inner),
                Shape::List(list) => {
                    let (parts, skip) = list.seek(skip);
                    let ahead = Siblings::Listed { at, parts: &parts[1..] };
                    (&parts[0], at.wrapping_add(parts[0].at), skip, ahead)
                }
            };
        }
        (self.run, self.ahead) = ((at.wrapping_add_unsigned(skip), map.size - skip), ahead);
    }
}

impl Iterator for Blocks<'_> {
    type Item = (isize, usize);

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        let (at, mut len) = (self.run.0, 0);
        while self.offset < self.end && self.run.0 == at.wrapping_add_unsigned(len) {
            len += self.run.1;
            self.advance(self.run.1);
        }
        (len > 0).then_some((at, len))
    }
}

impl FusedIterator for Blocks<'_> {}
