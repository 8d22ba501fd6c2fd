//! The bytes of a region that an operation names.

use crate::memory::cursor::Cursor;
use crate::{ByteOrder, Data, Raw, Result, Update, error};
use farside_datatype::{Element, Layout};
use std::ops::Range;

/// Bytes of a region, in the order in which they travel: the target side of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// The offset of the lowest byte, and the distance from there to just past the highest.
    pub(crate) start: usize,
    pub(crate) reach: usize,
    size: usize,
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
        Self { start: offset, reach: len, size: len, gaps: None, values: Values::Bytes }
    }

    /// The array of elements in the `len` bytes at `offset`, padding and all. For an update of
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
                    Self { start: start(span.start)?, reach: span.len(), size, gaps, values }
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
            Values::Typed(layout) => layout.swap_bytes(0, packed).map_err(|cause| {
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

    /// Fails unless it consists of the update's elements. Values of no known type do, unless a gap
    /// divides one.
    pub(crate) fn check_elements(&self, update: &Update) -> Result<()> {
        let wanted = update.element;
        let is_whole = |(_, len)| !update.tight && update.floor(len) == len;
        let mut cursor = self.cursor();
        match (self.element(), self.values) {
            _ if self.size == 0 => Ok(()),
            (Some(found), _) if found != wanted => {
                Err(error!(Mismatch, "the target holds {found}, but the update is of {wanted}"))
            }
            (Some(_), Values::Typed(_)) => Ok(()),
            _ if self.gaps.is_none() && self.size == update.unit() => Ok(()),
            _ if std::iter::from_fn(|| cursor.bytes(usize::MAX)).all(is_whole) => Ok(()),
            _ => Err(error!(Mismatch, "the target's blocks do not consist of whole {wanted}")),
        }
    }

    pub(crate) fn keep(&self) -> KeptPart {
        let (values, layout) = match self.values {
            Values::Bytes => (Values::Bytes, None),
            Values::Array(element) => (Values::Array(element), None),
            Values::Typed(layout) => (Values::Bytes, Some(layout.clone())),
        };
        let Self { start, reach, size, gaps, .. } = *self;
        let plain = Part { start, reach, size, gaps: None, values };
        KeptPart { plain, layout, gaps: gaps.map(|(base, _, count)| (base, count)) }
    }

    pub(crate) fn cursor(&self) -> Cursor<'a> {
        match self.gaps {
            Some((base, layout, count)) => Cursor::over(base, layout, count, 0),
            None => Cursor::along(self.start, self.size),
        }
    }

    /// The same bytes as local memory, given all of a region that holds them.
    pub(crate) fn within(&self, region: Raw) -> Data {
        match self.gaps {
            Some((base, layout, count)) => {
                Data::typed(region.ptr().wrapping_add(base), count, layout)
                    .expect("its size was checked")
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

impl Update {
    /// The next stretch of whole elements, cut to `most` bytes, which hold at least one. Pairs
    /// without their padding come one at a time.
    #[inline]
    pub(crate) fn next_stretch(
        &self,
        cursor: &mut Cursor<'_>,
        most: usize,
    ) -> Option<(usize, usize)> {
        if !self.tight {
            return cursor.bytes(self.floor(most));
        }
        let unit = self.unit();
        let (at, mut len) = cursor.bytes(unit)?;
        while len < unit {
            len += cursor.bytes(unit - len)?.1;
        }
        Some((at, len))
    }
}
