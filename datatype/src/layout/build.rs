//! The constructors of layouts (MPI 5.0, sections 5.1.2, 5.1.3 and 5.1.7).
//!
//! Invariant: each is made of repeating, listing and resizing, and those check for overflow before
//! they touch a map or a signature.

use std::sync::Arc;

use bytemuck::Pod;

use super::bounds::{Bounds, Interval, scale};
use super::{Layout, Map, Parts, Signature};
use crate::Element;
use crate::Error::{self, Overflow};

/// The order in which a multidimensional array is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last index varies fastest.
    C,
    /// The first index varies fastest.
    Fortran,
}

impl Order {
    /// The indices of that many dimensions.
    pub(super) fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        (0..rank).map(move |step| if self == Self::C { rank - 1 - step } else { step })
    }
}

/// One value of the element. The padding of a pair is a gap, as it is in MPI.
impl From<Element> for Layout {
    fn from(element: Element) -> Self {
        let (map, high) = match element.pair() {
            None => (Map::run(element.size()), element.size()),
            Some((value, index)) => {
                let at = element.index_offset();
                let parts = vec![Map::run(value.size()), Map::run(index.size()).shift(at as isize)];
                (Map::list(parts), at + index.size())
            }
        };
        let bounds = Bounds::element(high as isize, element.align());
        Self::new(map, Signature::Typed(element), bounds).expect("an element is small")
    }
}

/// Every constructor that returns a `Result` fails if a size, bound or extent would overflow an
/// `isize`, or if the layout would nest deeper than [`MAX_DEPTH`](Self::MAX_DEPTH).
impl Layout {
    /// One `T`: its [`Element`] if it is a [`Scalar`](crate::Scalar), and else one
    /// [`basic`](Self::basic) element.
    pub fn of<T: Pod>() -> Self {
        let opaque = || Self::basic(size_of::<T>(), align_of::<T>()).expect("it is a type's");
        Element::of::<T>().map_or_else(opaque, Self::from)
    }

    /// One indivisible element of no known type, or nothing if `size` is 0. Fails unless `align` is
    /// a power of two that divides `size`.
    pub fn basic(size: usize, align: usize) -> Result<Self, Error> {
        if !align.is_power_of_two() || !size.is_multiple_of(align) {
            return Err(Error::Alignment { size, align });
        }
        let bounds = match size.try_into().or(Err(Overflow))? {
            0 => Bounds::EMPTY,
            high => Bounds::element(high, align),
        };
        Self::new(Map::run(size), Signature::Opaque(size), bounds)
    }

    /// `count` instances of `inner`.
    pub fn contiguous(count: usize, inner: &Self) -> Result<Self, Error> {
        inner.repeat(count, inner.extent())
    }

    /// `count` blocks of `block` instances of `inner`, which start `stride` of its extents apart.
    pub fn vector(count: usize, block: usize, stride: isize, inner: &Self) -> Result<Self, Error> {
        let stride = if count > 1 && block > 0 { inner.extents(stride)? } else { 0 };
        Self::strided(count, block, stride, inner)
    }

    /// Like [`vector`](Self::vector), with `stride` in bytes.
    pub fn strided(count: usize, block: usize, stride: isize, inner: &Self) -> Result<Self, Error> {
        match if count > 0 { block } else { 0 } {
            1 => inner.repeat(count, stride),
            block => Self::contiguous(block, inner)?.repeat(count, stride),
        }
    }

    /// For each `(len, displacement)`, that many instances of `inner`, that many of its extents
    /// from the base.
    pub fn indexed(blocks: &[(usize, isize)], inner: &Self) -> Result<Self, Error> {
        inner.scatter(blocks, inner.extent())
    }

    /// Like [`indexed`](Self::indexed), with displacements in bytes.
    pub fn indexed_bytes(blocks: &[(usize, isize)], inner: &Self) -> Result<Self, Error> {
        inner.scatter(blocks, 1)
    }

    /// For each `(len, displacement, layout)`, that many instances of the layout, that many bytes
    /// from the base. The extent is padded as a C struct's is, unless a field was resized.
    pub fn structure(fields: &[(usize, isize, Self)]) -> Result<Self, Error> {
        Self::list(fields.iter().map(|(len, at, layout)| (*len, *at, layout)))
    }

    /// The box of `subsizes` that begins at `starts` in an array of `sizes` instances of `inner`.
    /// Its bounds are those of the whole array. Fails unless the three slices have one length,
    /// which is not 0, and the box lies within the array.
    pub fn subarray(
        sizes: &[usize],
        subsizes: &[usize],
        starts: &[usize],
        order: Order,
        inner: &Self,
    ) -> Result<Self, Error> {
        let rank = sizes.len();
        if rank == 0 || subsizes.len() != rank || starts.len() != rank {
            let (subsizes, starts) = (subsizes.len(), starts.len());
            return Err(Error::Dimensions { sizes: rank, subsizes, starts });
        }
        let (mut layout, mut stride, mut corner) = (inner.clone(), inner.extent(), 0isize);
        for dimension in order.fastest_first(rank) {
            let (size, subsize, start) = (sizes[dimension], subsizes[dimension], starts[dimension]);
            if subsize > size || start > size - subsize {
                return Err(Error::Subarray { dimension, size, subsize, start });
            }
            layout = layout.repeat(subsize, stride)?;
            corner = scale(start, stride).and_then(|by| corner.checked_add(by)).ok_or(Overflow)?;
            stride = scale(size, stride).ok_or(Overflow)?;
        }
        Self::indexed_bytes(&[(1, corner)], &layout)?.resized(0, stride)
    }

    /// The same bytes, with the given bounds in place of any that it had. `extent` may be zero or
    /// negative. Whatever is built from resized layouts takes its bounds from them alone.
    pub fn resized(&self, lower_bound: isize, extent: isize) -> Result<Self, Error> {
        let Parts { map, signature, bounds, .. } = &*self.0;
        let high = lower_bound.checked_add(extent).ok_or(Overflow)?;
        let nominal = Some(Interval { low: lower_bound, high });
        Self::new(map.clone(), signature.clone(), Bounds { nominal, is_resized: true, ..*bounds })
    }

    /// `count` copies, `stride` bytes apart.
    fn repeat(&self, count: usize, stride: isize) -> Result<Self, Error> {
        let Parts { map, signature, bounds, .. } = &*self.0;
        self.packed_size(count).ok_or(Overflow)?;
        let bounds = bounds.repeat(count, stride).ok_or(Overflow)?;
        Self::new(map.clone().repeat(count, stride), signature.clone(), bounds)
    }

    /// Blocks of `(len, displacement)` of this, with displacements in `unit`s of bytes.
    fn scatter(&self, blocks: &[(usize, isize)], unit: isize) -> Result<Self, Error> {
        let (Parts { map, signature, bounds, .. }, extent) = (&*self.0, self.extent());
        // Where instances start, from the lowest to the highest.
        let (mut starts, mut count) = (Interval { low: isize::MAX, high: isize::MIN }, 0usize);
        for &(len, at) in blocks.iter().filter(|&&(len, _)| len > 0) {
            let at = at.checked_mul(unit).ok_or(Overflow)?;
            let block = Interval { low: at, high: at }.repeat(len, extent).ok_or(Overflow)?;
            (starts, count) = (starts.union(block), count.saturating_add(len));
        }
        self.packed_size(count).ok_or(Overflow)?;
        let bounds = if count == 0 { Some(Bounds::EMPTY) } else { bounds.spread(starts) };
        // Empty blocks may lie anywhere, and are dropped from the list.
        let blocks = blocks.iter().map(|&(len, at)| (len, at.wrapping_mul(unit)));
        let maps = match *map {
            Map { at: first, size, .. } if map.is_run() && extent == size as isize => {
                blocks.map(|(len, at)| Map::run(len * size).shift(first.wrapping_add(at))).collect()
            }
            _ => blocks.map(|(len, at)| map.clone().repeat(len, extent).shift(at)).collect(),
        };
        Self::new(Map::list(maps), signature.clone(), bounds.ok_or(Overflow)?)
    }

    /// Blocks of `(len, displacement in bytes, layout)`.
    pub(super) fn list<'a>(
        blocks: impl Iterator<Item = (usize, isize, &'a Self)> + Clone,
    ) -> Result<Self, Error> {
        let (mut size, mut bounds, mut maps) = (0isize, Bounds::EMPTY, Vec::new());
        for (len, at, layout) in blocks.clone() {
            let bytes = layout.packed_size(len);
            size = bytes.and_then(|bytes| size.checked_add_unsigned(bytes)).ok_or(Overflow)?;
            let block = layout.0.bounds.repeat(len, layout.extent());
            bounds = bounds.union(block.and_then(|block| block.shift(at)).ok_or(Overflow)?);
            maps.push(layout.0.map.clone().repeat(len, layout.extent()).shift(at));
        }
        let signatures = blocks.map(|(len, _, layout)| (len * layout.size(), &layout.0.signature));
        Self::new(Map::list(maps), Signature::list(signatures), bounds)
    }

    pub(super) fn new(map: Map, signature: Signature, mut bounds: Bounds) -> Result<Self, Error> {
        let (lower_bound, extent) = bounds.settle().ok_or(Overflow)?;
        if map.depth().max(signature.depth()) > Self::MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        Ok(Self(Arc::new(Parts { map, signature, bounds, lower_bound, extent })))
    }

    /// `count` extents, in bytes.
    fn extents(&self, count: isize) -> Result<isize, Error> {
        count.checked_mul(self.extent()).ok_or(Overflow)
    }
}
