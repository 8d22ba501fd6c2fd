//! A walk over the bytes of a buffer or a region, in the order in which they are packed.

use crate::Raw;
use farside_datatype::{Blocks, Layout};

/// Hands out packed bytes in order, as *stretches* of adjacent ones: an offset or an address, and
/// a length.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    base: usize,
    /// What is left of the current block.
    rest: (usize, usize),
    blocks: Option<Blocks<'a>>,
}

impl<'a> Cursor<'a> {
    pub fn along(start: usize, len: usize) -> Self {
        Self { base: 0, rest: (start, len), blocks: None }
    }

    /// It begins at packed byte `from`.
    pub fn over(base: usize, layout: &'a Layout, count: usize, from: usize) -> Self {
        Self { base, rest: (0, 0), blocks: Some(layout.blocks(count, from)) }
    }

    /// The next stretch, cut to `most` bytes.
    #[inline]
    pub fn bytes(&mut self, most: usize) -> Option<(usize, usize)> {
        if self.rest.1 == 0 {
            let (at, len) = self.blocks.as_mut()?.next()?;
            self.rest = (self.base.wrapping_add_signed(at), len);
        }
        let (at, len) = (self.rest.0, self.rest.1.min(most));
        self.rest = (at.wrapping_add(len), self.rest.1 - len);
        Some((at, len))
    }

    /// As [`Cursor::bytes`], for a walk over addresses.
    #[inline]
    pub fn memory(&mut self, most: usize) -> Option<Raw> {
        self.bytes(most).map(|(at, len)| Raw::new(std::ptr::with_exposed_provenance_mut(at), len))
    }

    /// The mean length of the first few stretches, and whether those are all.
    pub fn sample(mut self) -> (usize, bool) {
        const SAMPLE: usize = 16;
        let lens = std::iter::from_fn(|| self.bytes(usize::MAX)).take(SAMPLE);
        let (count, sum) = lens.fold((0, 0), |(count, sum), (_, len)| (count + 1, sum + len));
        (sum / count.max(1), count < SAMPLE)
    }
}
