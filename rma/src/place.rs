//! Which elements of a region, or of a slice, an operation works on.

use crate::shape;
use bytemuck::Pod;
use farside_datatype::{Element, Layout};
use farside_transport::{Data, Part, Raw, Result, error};

/// A selection of elements in a region or a slice, in the order in which they are transferred.
///
/// | Place | Elements |
/// |---|---|
/// | `usize` | Adjacent ones, from that index on. |
/// | [`Strided`] | Evenly spaced blocks, such as a tile of a matrix. |
/// | `&[usize]` | Those at the indices: a scatter or a gather. |
/// | `(usize, &Layout)` | One instance of any layout, based at that index. |
///
/// A stride or a list of indices is turned into a layout by each call. To repeat an access with no
/// allocation, make the [`Layout`] once.
pub trait Place: sealed::Locate {}

/// `count` blocks of `block` elements, which begin `stride` elements apart, from index `start` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The index of the first element.
    pub start: usize,
    /// The elements in each block.
    pub block: usize,
    /// The distance from the start of one block to the start of the next.
    pub stride: usize,
    /// The number of blocks.
    pub count: usize,
}

pub(crate) mod sealed {
    use super::{Layout, Pod, Result};

    pub trait Locate {
        /// Returns its base index, and its layout unless the elements are contiguous.
        fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)>;
    }
}

use sealed::Locate;

impl Place for usize {}
impl Place for Strided {}
impl Place for &[usize] {}
impl Place for &Vec<usize> {}
impl<const N: usize> Place for &[usize; N] {}
impl Place for (usize, &Layout) {}

impl Locate for usize {
    #[inline(always)]
    fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)> {
        Ok((*self, None))
    }
}

impl Locate for Strided {
    fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)> {
        let layout =
            Layout::vector(self.count, self.block, signed(self.stride)?, &Layout::of::<T>());
        Ok((self.start, Some(layout?)))
    }
}

impl Locate for &[usize] {
    fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)> {
        let blocks = self.iter().map(|&index| Ok((1, signed(index)?)));
        let layout = Layout::indexed(&blocks.collect::<Result<Vec<_>>>()?, &Layout::of::<T>());
        Ok((0, Some(layout?)))
    }
}

impl Locate for &Vec<usize> {
    fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)> {
        (&self[..]).locate::<T>()
    }
}

impl<const N: usize> Locate for &[usize; N] {
    fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)> {
        (&self[..]).locate::<T>()
    }
}

impl Locate for (usize, &Layout) {
    #[inline]
    fn locate<T: Pod>(&self) -> Result<(usize, Option<Layout>)> {
        Ok((self.0, Some(self.1.clone())))
    }
}

fn signed(index: usize) -> Result<isize> {
    isize::try_from(index).map_err(|_| error!(Range, "index {index} is outside any memory"))
}

#[cold]
fn past_the_end(index: usize, len: usize) -> farside_transport::Error {
    error!(Argument, "index {index} is past the end of a buffer of {len}")
}

/// What both sides of an operation know of its elements.
#[derive(Clone, Copy)]
pub(crate) struct Elements {
    /// Their type, if it is a scalar.
    pub element: Option<Element>,
    /// The number of elements in the region.
    pub len: usize,
}

/// The two sides of an operation, with their elements located.
pub(crate) struct Sides {
    remote: (usize, Option<Layout>),
    local: (usize, Option<Layout>),
    /// The layout of one element, if its padding must be left out.
    pair: Option<Layout>,
}

impl Sides {
    /// Locates both sides. The padding of a pair is transferred only by a put or get of contiguous
    /// elements, and is skipped otherwise.
    #[inline(always)]
    pub fn new<T: Pod>(
        elements: Elements,
        (remote, local): (impl Place, impl Place),
        is_copy: bool,
    ) -> Result<Self> {
        let (remote, local) = (remote.locate::<T>()?, local.locate::<T>()?);
        let is_plain = is_copy && remote.1.is_none() && local.1.is_none();
        let pair = match elements.element {
            Some(it) if !is_plain && it.packed_size() < it.size() => Some(Layout::from(it)),
            _ => None,
        };
        Ok(Self { remote, local, pair })
    }

    /// Whether the elements have padding that does not travel.
    #[inline(always)]
    pub fn omits_padding(&self) -> bool {
        self.pair.is_some()
    }

    /// The local side, in a slice of `T` that has these bytes.
    #[inline(always)]
    pub fn data<T>(&self, bytes: Raw) -> Result<Data> {
        let (index, layout) = &self.local;
        let len = bytes.len() / size_of::<T>();
        if *index > len {
            return Err(past_the_end(*index, len));
        }
        let bytes = bytes.skip(index * size_of::<T>());
        match (layout, &self.pair) {
            (None, Some(pair)) => {
                let count = bytes.len() / size_of::<T>();
                Ok(Data::typed(bytes.ptr(), count, pair).expect("a slice fits in memory"))
            }
            (layout, _) => Data::within(bytes, layout.as_ref()),
        }
    }

    /// The remote side, given the local one.
    #[inline(always)]
    pub fn part<T>(&self, elements: Elements, local: &Data) -> Result<Part<'_>> {
        let (index, layout) = &self.remote;
        let count = match (layout, &self.pair) {
            (Some(_), _) => 0,
            (None, Some(pair)) => local.size() / pair.size(),
            (None, None) => local.size() / size_of::<T>(),
        };
        let offset = shape::offset::<T>(*index, count, elements.len)?;
        match (layout, &self.pair, elements.element) {
            (Some(layout), ..) => Part::typed(offset as isize, 1, layout),
            (None, Some(pair), _) => Part::typed(offset as isize, count, pair),
            (None, None, Some(element)) => Ok(Part::array(offset, local.size(), element)),
            (None, None, None) => Ok(Part::bytes(offset, local.size())),
        }
    }
}
