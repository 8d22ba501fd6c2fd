//! The part of a file that a rank sees (MPI 5.0, section 14.3).

use crate::Result;
use crate::error::error;
use crate::rows::Rows;
use farside_datatype::Layout;
use std::ops::Range;

/// Instances of a layout that tile a file from some displacement on. Their packed bytes form one
/// stream, in which positions count *units*: the size of MPI's etype.
#[derive(Clone)]
pub struct View {
    displacement: u64,
    unit: usize,
    tile: Layout,
}

/// All the bytes of the file.
impl Default for View {
    fn default() -> Self {
        Self { displacement: 0, unit: 1, tile: Layout::of::<u8>() }
    }
}

impl View {
    /// The bytes of `tile` may be in any order, and it may have none.
    pub fn new(displacement: u64, unit: usize, tile: Layout) -> Result<Self> {
        let size = tile.size();
        if unit == 0 || !size.is_multiple_of(unit) {
            return Err(error!(
                Type,
                "a filetype of {size} bytes is not made of etypes of {unit}. Build it from the etype"
            ));
        }
        let first = displacement.checked_add_signed(tile.true_lower_bound() as i64);
        if size > 0 && (first.is_none() || tile.extent() < 0) {
            return Err(error!(Type, "the filetype reaches before the start of the file"));
        }
        Ok(Self { displacement, unit, tile })
    }

    /// Where in the file the first tile is.
    pub fn displacement(&self) -> u64 {
        self.displacement
    }

    /// How many units `size` bytes of data are.
    pub(crate) fn units_in(&self, size: usize) -> Result<u64> {
        let unit = self.unit;
        match size.is_multiple_of(unit) {
            true => Ok((size / unit) as u64),
            false => Err(error!(Type, "{size} bytes of data are not whole etypes of {unit} bytes")),
        }
    }

    /// The `size` bytes of the stream from `position` on.
    pub(crate) fn select(&self, position: u64, size: usize) -> Result<Selection> {
        if size == 0 {
            return Ok(Selection { view: self.clone(), tiles: 0, skip: 0, size });
        }
        if self.tile.size() == 0 {
            return Err(error!(Type, "the view's filetype is empty, so no data fits in it"));
        }
        let select = || {
            let skip = usize::try_from(position).ok()?.checked_mul(self.unit)?;
            let tiles = skip.checked_add(size)?.div_ceil(self.tile.size());
            let end = self.displacement.checked_add_signed(self.tile.span(tiles)?.end as i64)?;
            i64::try_from(end).is_ok().then(|| Selection { view: self.clone(), tiles, skip, size })
        };
        select().ok_or_else(|| {
            error!(Argument, "{size} bytes at offset {position} lie past the end of any file")
        })
    }

    /// Where in the file the unit at `position` begins. In an empty view that is the displacement.
    pub fn offset_of(&self, position: u64) -> Result<u64> {
        let selection = self.select(position, self.tile.size().min(1))?;
        Ok(selection.rows().next().map_or(self.displacement, |row| row.at))
    }

    /// The first position that begins at or after `offset` in the file.
    pub(crate) fn position_of(&self, offset: u64) -> u64 {
        let (mut low, mut high) = (0, if self.tile.size() == 0 { 0 } else { offset });
        while low < high {
            let middle = low + (high - low) / 2;
            let is_before = self.offset_of(middle).is_ok_and(|it| it < offset);
            (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

/// The bytes of a file that one read or write names. All their offsets fit an `i64`.
pub struct Selection {
    view: View,
    tiles: usize,
    skip: usize,
    size: usize,
}

/// What one walk over a [`Selection`] finds.
pub struct Survey {
    /// From its lowest byte to just past its highest. If it has none, the start is above the end.
    pub span: Range<u64>,
    pub rows: u64,
    pub runs: u64,
    /// Whether each byte lies after the one before it.
    pub ascends: bool,
}

impl Selection {
    pub fn rows(&self) -> Rows<'_> {
        Rows::new(self.view.tile.blocks(self.tiles, self.skip), self.view.displacement, self.size)
    }

    pub fn survey(&self) -> Survey {
        let (mut start, mut end, mut rows, mut runs, mut ascends) = (u64::MAX, 0, 0, 0, true);
        for row in self.rows() {
            ascends &= row.at >= end;
            (start, end) = (start.min(row.at), end.max(row.end()));
            (rows, runs) = (rows + 1, runs + row.count);
        }
        Survey { span: start..end, rows, runs, ascends }
    }
}
