//! The bytes of a region that an operation names.

use crate::memory::cursor::Cursor;
use crate::{Accumulate, ByteOrder, Data, Raw, Result, error};
use farside_datatype::{Element, Layout};
use std::ops::Range;

/// Bytes of a region, in the order in which they travel: the target side of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// The offset of the lowest byte, and the distance from there to just past the highest.
    pub(crate) start: usize,
    pub(crate) reach: usize,
    size: usize,
    /// The packed bytes of its layout's instances that come before it.
    skip: usize,
    /// The base, layout and count, if the bytes do not lie as they are packed.
    gaps: Option<(usize, &'a Layout, usize)>,
    values: Values<'a>,
}

/// What is known of the types in a part.
#[derive(Clone, Copy, Debug)]
enum Values<'a> {
    Bytes,
    Array(Element),
    Typed(&'a Layout),
}

impl<'a> Part<'a> {
    /// The `len` bytes at `offset`. Puts and gets never convert these.
    #[inline]
    pub const fn bytes(offset: usize, len: usize) -> Self {
        Self { start: offset, reach: len, size: len, skip: 0, gaps: None, values: Values::Bytes }
    }

    /// The array of elements in the `len` bytes at `offset`, padding and all. For an accumulate of
    /// padded pairs, use [`Part::typed`].
    #[inline]
    pub const fn array(offset: usize, len: usize, element: Element) -> Self {
        Self { values: Values::Array(element), ..Self::bytes(offset, len) }
    }

    /// `count` instances of `layout`, whose base is `offset` bytes into the region. Fails if any of
    /// their bytes would lie before the region, or beyond any memory.
    #[inline]
    pub fn typed(offset: isize, count: usize, layout: &'a Layout) -> Result<Self> {
        #[cold]
        fn outside(offset: isize, count: usize, layout: &Layout) -> crate::Error {
            let (low, extent) = (layout.true_lower_bound(), layout.extent());
            error!(
                Range,
                "{count} instances at byte {offset}, of a layout that starts at {low} and has an \
                 extent of {extent}, are outside any region"
            )
        }
        let part = || {
            let (size, values) = (layout.packed_size(count)?, Values::Typed(layout));
            let start = |low| usize::try_from(offset.checked_add(low)?).ok();
            Some(match layout.as_contiguous(count) {
                _ if size == 0 => Self::bytes(0, 0),
                Some(low) => Self { values, ..Self::bytes(start(low)?, size) },
                None => {
                    let (span, gaps) =
                        (layout.span(count)?, Some((offset as usize, layout, count)));
                    Self {
                        start: start(span.start)?,
                        reach: span.len(),
                        size,
                        skip: 0,
                        gaps,
                        values,
                    }
                }
            })
        };
        part().ok_or_else(|| outside(offset, count, layout))
    }

    /// The number of packed bytes.
    #[inline]
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The least range of the region that holds it.
    #[inline]
    pub const fn span(&self) -> Range<usize> {
        self.start..self.start.saturating_add(self.reach)
    }

    /// Some of its packed bytes. It costs by their blocks, of which evenly spaced ones count as one.
    ///
    /// # Panics
    /// If it does not have them.
    pub fn slice(&self, packed: Range<usize>) -> Self {
        assert!(packed.start <= packed.end && packed.end <= self.size, "a part has its slices");
        if packed.len() == self.size {
            return *self;
        }
        let whole = Self { size: packed.len(), skip: self.skip + packed.start, ..*self };
        let mut cursor = self.cursor_over(packed);
        let (mut start, mut end, mut count) = (usize::MAX, 0, 0);
        while let Some(blocks) = cursor.strided(usize::MAX) {
            let span = blocks.span(blocks.len).unwrap_or(0..usize::MAX);
            (start, end, count) = (start.min(span.start), end.max(span.end), count + blocks.count);
        }
        let start = start.min(end);
        Self { start, reach: end - start, gaps: self.gaps.filter(|_| count > 1), ..whole }
    }

    /// The same bytes, counted from a point that lies `distance` earlier. They must not come before it.
    #[inline]
    pub fn shifted(&self, distance: isize) -> Self {
        let shift = |offset: usize| offset.wrapping_add_signed(distance);
        let gaps = self.gaps.map(|(base, layout, count)| (shift(base), layout, count));
        Self { start: shift(self.start), gaps, ..*self }
    }

    /// The ranges of the region that hold it, in packed order.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || cursor.bytes(usize::MAX))
            .map(|(at, len)| at..at.saturating_add(len))
    }

    /// Whether its first `len` packed bytes are whole values.
    pub fn is_boundary(&self, len: usize) -> bool {
        match (self.values, self.element()) {
            (Values::Array(element), _) => len.is_multiple_of(element.size()),
            (_, Some(element)) => len.is_multiple_of(element.packed_size()),
            (Values::Typed(layout), None) => layout.boundary(self.skip + len) == self.skip + len,
            (Values::Bytes, None) => true,
        }
    }

    #[inline]
    pub(crate) const fn gaps(&self) -> Option<(usize, &'a Layout, usize)> {
        self.gaps
    }

    /// Whether its values must be converted for a region with that byte order.
    #[inline]
    pub(crate) fn converts_to(&self, order: ByteOrder) -> bool {
        order.is_foreign() && !matches!(self.values, Values::Bytes)
    }

    /// Swaps the byte order of its packed form. Fails unless its types are known.
    pub(crate) fn swap(&self, packed: &mut [u8]) -> Result<()> {
        match self.values {
            Values::Bytes => {}
            Values::Array(element) if self.size.is_multiple_of(element.size()) => {
                element.swap_bytes(packed)
            }
            Values::Array(element) => {
                return Err(error!(
                    Mismatch,
                    "{} bytes are no whole number of {element}", self.size
                ));
            }
            Values::Typed(layout) => layout.swap_bytes(self.skip, packed).map_err(|cause| {
                error!(Argument, "the region has the other byte order, and {cause}")
            })?,
        }
        Ok(())
    }

    /// The one type of its values, if that is known.
    #[inline]
    pub(crate) fn element(&self) -> Option<Element> {
        match self.values {
            Values::Bytes => None,
            Values::Array(element) => Some(element),
            Values::Typed(layout) => layout.element(),
        }
    }

    /// Fails unless it consists of the accumulate's elements. Values of no known type do, unless a gap
    /// divides one.
    #[inline(always)]
    pub(crate) fn check_elements(&self, accumulate: &Accumulate) -> Result<()> {
        let wanted = accumulate.element;
        let is_whole = |len| !accumulate.is_padded() && accumulate.floor(len) == len;
        match (self.element(), self.values) {
            _ if self.size == 0 => Ok(()),
            (Some(found), _) if found != wanted => {
                Err(error!(Mismatch, "the target holds {found}, but the update is of {wanted}"))
            }
            (Some(_), Values::Typed(_)) => Ok(()),
            _ if self.gaps.is_none() && (is_whole(self.size) || self.size == accumulate.unit()) => {
                Ok(())
            }
            _ if self.blocks().all(|block| is_whole(block.len())) => Ok(()),
            _ => Err(error!(Mismatch, "the target's blocks do not consist of whole {wanted}")),
        }
    }

    pub(crate) fn keep(&self) -> KeptPart {
        let (values, layout) = match self.values {
            Values::Bytes => (Values::Bytes, None),
            Values::Array(element) => (Values::Array(element), None),
            Values::Typed(layout) => (Values::Bytes, Some(layout.clone())),
        };
        let Self { start, reach, size, skip, gaps, .. } = *self;
        let plain = Part { start, reach, size, skip, gaps: None, values };
        KeptPart { plain, layout, gaps: gaps.map(|(base, _, count)| (base, count)) }
    }

    #[inline]
    pub(crate) fn cursor(&self) -> Cursor<'a> {
        self.cursor_over(0..self.size)
    }

    /// A walk over some of its packed bytes.
    #[inline]
    pub(crate) fn cursor_over(&self, Range { start, end }: Range<usize>) -> Cursor<'a> {
        match self.gaps {
            Some((base, layout, count)) => {
                Cursor::over(base, layout, count, self.skip + start..self.skip + end)
            }
            None => Cursor::along(self.start + start, end - start),
        }
    }

    /// The same bytes as local memory, given all of a region that holds them.
    pub(crate) fn within(&self, region: Raw) -> Data {
        match self.gaps {
            Some((base, layout, count)) => {
                Data::typed(region.ptr().wrapping_add(base), count, layout)
                    .expect("its size was checked")
                    .part(self.skip, self.size)
            }
            None => region.slice(self.start, self.size).into(),
        }
    }
}

/// A part that has its own handle on its layout.
pub(crate) struct KeptPart {
    /// All but what refers to the layout.
    plain: Part<'static>,
    layout: Option<Layout>,
    gaps: Option<(usize, usize)>,
}

impl KeptPart {
    pub fn get(&self) -> Part<'_> {
        let Some(layout) = &self.layout else { return self.plain };
        let gaps = self.gaps.map(|(base, count)| (base, layout, count));
        Part { gaps, values: Values::Typed(layout), ..self.plain }
    }
}
