//! Layouts: where the bytes of a value lie in memory, and in which order they are packed.
//!
//! A [`Layout`] is MPI's type map (MPI 5.0, section 5.1), kept as three separate summaries: `map`
//! says where the bytes are, `signature` which elements they are, and `bounds` how instances follow
//! one another. `build` makes all three and `serial` sends them; `pack` and `blocks` walk the map,
//! and `swap` the signature.
//!
//! Invariant: the size, every bound and both extents fit an `isize`, and neither tree is deeper
//! than [`Layout::MAX_DEPTH`].

mod blocks;
mod bounds;
mod build;
mod copy;
mod distributed;
mod map;
mod pack;
mod serial;
mod signature;
mod swap;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use self::blocks::Blocks;
use self::bounds::Bounds;
pub use self::build::Order;
#[doc(hidden)]
pub use self::copy::strided as copy_strided;
pub use self::distributed::Deal;
use self::map::Map;
use self::signature::Signature;
use crate::Element;

/// A sequence of elements, each at a displacement in bytes from some base: an MPI type map.
///
/// Its *packed* form is those elements' bytes, in sequence and without gaps. Of several
/// *instances*, each lies one [`extent`](Self::extent) after the one before.
///
/// A layout's memory is proportional to the length of its description, however many elements that
/// describes. Its clones share that memory.
///
/// ```
/// # use farside_datatype as farside;
/// use farside::Layout;
///
/// let matrix = [[1u8, 2, 3], [4, 5, 6]];
/// let column = Layout::vector(2, 1, 3, &Layout::of::<u8>())?;
/// let mut transposed = [0; 6];
/// column.resized(0, 1)?.pack_into(&matrix, 3, &mut transposed)?;
/// assert_eq!(transposed, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), farside_datatype::Error>(())
/// ```
#[derive(Clone)]
pub struct Layout(Arc<Parts>);

struct Parts {
    map: Map,
    signature: Signature,
    bounds: Bounds,
    lower_bound: isize,
    extent: isize,
}

impl Layout {
    /// How deep layouts may nest. Levels that collapse, such as `resized` or a contiguous run of
    /// contiguous runs, do not count; a vector may count as two.
    pub const MAX_DEPTH: usize = 128;

    /// The packed bytes of one instance.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.map.size
    }

    /// The packed bytes of `count` instances, or `None` if that overflows an `isize`.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Option<usize> {
        self.size().checked_mul(count).filter(|&bytes| isize::try_from(bytes).is_ok())
    }

    /// Where an instance nominally begins: at its lowest byte, unless it was
    /// [`resized`](Self::resized).
    #[inline]
    pub fn lower_bound(&self) -> isize {
        self.0.lower_bound
    }

    /// The lower bound plus the extent.
    #[inline]
    pub fn upper_bound(&self) -> isize {
        self.0.lower_bound + self.0.extent
    }

    /// The distance from one instance to the next. It is the range that the extents of its parts
    /// cover, rounded up to the strictest alignment of any element. There is no rounding if the
    /// layout or a part of it was [`resized`](Self::resized).
    #[inline]
    pub fn extent(&self) -> isize {
        self.0.extent
    }

    /// The displacement of the lowest byte, or 0 if there is none.
    #[inline]
    pub fn true_lower_bound(&self) -> isize {
        self.0.bounds.data.map_or(0, |data| data.low)
    }

    /// The distance from the lowest byte to just past the highest. Never negative.
    #[inline]
    pub fn true_extent(&self) -> isize {
        self.0.bounds.data.map_or(0, |data| data.high - data.low)
    }

    /// The least range of displacements that holds every byte of `count` instances (`0..0` if they
    /// have none). `None` if its ends, its length or their packed size overflow an `isize`.
    #[inline]
    pub fn span(&self, count: usize) -> Option<Range<isize>> {
        if self.packed_size(count)? == 0 {
            return Some(0..0);
        }
        let all = self.0.bounds.data?.repeat(count, self.extent())?;
        all.length().map(|_| all.low..all.high)
    }

    /// If `count` instances lie in memory exactly as they are packed, returns the displacement of
    /// that single run. Empty data counts as contiguous.
    #[inline]
    #[doc(hidden)]
    pub fn as_contiguous(&self, count: usize) -> Option<isize> {
        let Parts { map, extent, .. } = &*self.0;
        if map.is_run() && (map.size as isize == *extent || count <= 1 || map.size == 0) {
            Some(map.at)
        } else {
            (count == 0).then_some(0)
        }
    }

    /// The number of elements in the first `bytes` bytes of a packed sequence of instances. It is
    /// `None` if those bytes end inside an element, or if the layout is empty and `bytes` is not 0.
    #[doc(hidden)]
    pub fn elements_in(&self, bytes: usize) -> Option<u64> {
        match self.size() {
            0 => (bytes == 0).then_some(0),
            _ => {
                let boundary = self.0.signature.boundary(bytes);
                (boundary.bytes == bytes).then_some(boundary.elements as u64)
            }
        }
    }

    /// Rounds `offset` down to the start of an element, in a packed sequence of instances. The
    /// value and the index of a pair count as two elements, and a complex number as one.
    #[doc(hidden)]
    pub fn boundary(&self, offset: usize) -> usize {
        if self.size() == 0 { 0 } else { self.0.signature.boundary(offset).bytes }
    }

    /// The type of all its values, if it was built from just one. The packed form then holds one in
    /// every [`Element::packed_size`] bytes.
    #[inline]
    pub fn element(&self) -> Option<Element> {
        if let Signature::Typed(element) = self.0.signature { Some(element) } else { None }
    }

    /// The runs of memory that hold `count` instances, from byte `offset` of their packed form on.
    ///
    /// # Panics
    ///
    /// If [`packed_size`](Self::packed_size) overflows.
    #[doc(hidden)]
    pub fn blocks(&self, count: usize, offset: usize) -> Blocks<'_> {
        Blocks::new(self, count, offset)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layout")
            .field("size", &self.size())
            .field("lower_bound", &self.lower_bound())
            .field("extent", &self.extent())
            .finish_non_exhaustive()
    }
}
