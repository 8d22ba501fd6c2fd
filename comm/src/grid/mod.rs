//! Cartesian topologies: which rank sits where, and who its neighbours are.
//!
//! Ranks are in row-major order, as in MPI: the last coordinate varies fastest. Side 2d of a rank
//! faces its lower neighbour in dimension d, and side 2d + 1 its upper one.

mod dims;
#[cfg(test)]
mod tests;

pub use dims::fill_dims;

use crate::Neighbours;
use farside_collectives::schedule::Peer;
use farside_transport::{Rank, Result, error};

/// What lies past the ends of a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// Nothing: the first and last ranks lack a neighbour.
    Open,
    /// The other end: the first and last ranks are neighbours.
    Periodic,
}

/// A Cartesian grid of ranks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    dims: Vec<usize>,
    boundaries: Vec<Boundary>,
}

impl Grid {
    /// The most dimensions that a grid can have.
    const DIMS_MAX: usize = 32;

    /// The most ranks that a grid can have.
    const SIZE_MAX: usize = u32::MAX as usize;

    /// The grid with `dims[d]` ranks along dimension d. With no dimensions it has one rank.
    pub fn new(dims: &[usize], boundaries: &[Boundary]) -> Result<Self> {
        check_limits(dims.iter().fold(1, |size, &dim| dim.saturating_mul(size)), dims.len())?;
        let grid = Self { dims: dims.to_vec(), boundaries: boundaries.to_vec() };
        grid.check_each("boundary", boundaries.len())?;
        Ok(grid)
    }

    /// How many ranks it has.
    pub fn size(&self) -> usize {
        self.dims.iter().product()
    }

    /// How many ranks lie along each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// What lies past the ends of each dimension.
    pub fn boundaries(&self) -> &[Boundary] {
        &self.boundaries
    }

    /// The coordinates of `rank`.
    pub fn coords(&self, rank: Rank) -> Result<Vec<usize>> {
        self.check(rank)?;
        Ok((0..self.dims.len()).map(|d| self.coord(rank, d)).collect())
    }

    /// The rank at `coords`, which wrap around in periodic dimensions.
    pub fn rank(&self, coords: &[isize]) -> Result<Rank> {
        self.check_each("coordinate", coords.len())?;
        let rank = (0..coords.len()).try_fold(0, |rank, d| self.line(rank, d)(coords[d] as i128));
        rank.ok_or_else(|| {
            let dims = &self.dims;
            error!(Argument, "the coordinates {coords:?} lie outside the grid {dims:?}")
        })
    }

    /// The source and the target of `rank` when all ranks send `by` places up a dimension. Past an
    /// open boundary there is none.
    #[inline]
    pub fn shift(
        &self,
        rank: Rank,
        dimension: usize,
        by: isize,
    ) -> Result<(Option<Rank>, Option<Rank>)> {
        self.check(rank)?;
        if dimension >= self.dims.len() {
            return Err(error!(Argument, "the grid {:?} has no dimension {dimension}", self.dims));
        }
        let moved = self.line(rank, dimension);
        Ok((moved(-(by as i128)), moved(by as i128)))
    }

    /// Returns the sub-grid that passes through `rank` along the dimensions to `keep`, and the
    /// ranks that its members have in this grid.
    pub fn sub(&self, rank: Rank, keep: &[bool]) -> Result<(Self, Vec<Rank>)> {
        self.check(rank)?;
        self.check_each("choice", keep.len())?;
        let kept = (0..keep.len()).filter(|&d| keep[d]);
        let (dims, boundaries) = kept.clone().map(|d| (self.dims[d], self.boundaries[d])).unzip();
        let ranks = kept.fold(vec![rank], |ranks, d| {
            let (stride, here) = (self.stride(d), self.coord(rank, d));
            let line = |on| (0..self.dims[d]).map(move |at| on + at * stride - here * stride);
            ranks.into_iter().flat_map(line).collect()
        });
        Ok((Self { dims, boundaries }, ranks))
    }

    /// The neighbours of `rank`, in the order of its sides.
    ///
    /// A block is tagged with the side that it leaves by, and arrives on the opposite one. That
    /// keeps the two apart when both neighbours in a dimension are the same rank.
    pub(crate) fn neighbours(&self, rank: Rank) -> Neighbours {
        let peer = |side: usize, tag: usize| {
            let rank = self.line(rank, side / 2)([-1, 1][side % 2])?;
            Some(Peer { rank, tag: tag as u32 })
        };
        let sides = (0..2 * self.dims.len()).map(|side| (peer(side, side ^ 1), peer(side, side)));
        let (sources, targets) = sides.unzip();
        Neighbours { sources, targets }
    }

    /// Gives the rank that is so many steps from `rank` in dimension `d`, if the grid has one.
    #[inline(always)]
    fn line(&self, rank: Rank, d: usize) -> impl Fn(i128) -> Option<Rank> {
        let (here, stride, len) = (self.coord(rank, d), self.stride(d), self.dims[d] as i128);
        let is_periodic = self.boundaries[d] == Boundary::Periodic;
        move |by| {
            let there = match here as i128 + by {
                there if (0..len).contains(&there) => there,
                _ if !is_periodic => return None,
                -1 => len - 1,
                there if there == len => 0,
                there => there.rem_euclid(len), // which is slow
            };
            Some(rank - here * stride + there as usize * stride)
        }
    }

    #[inline(always)]
    fn coord(&self, rank: Rank, d: usize) -> usize {
        rank / self.stride(d) % self.dims[d]
    }

    /// How far apart in rank the neighbours in dimension `d` are.
    fn stride(&self, d: usize) -> usize {
        self.dims[d + 1..].iter().product()
    }

    fn check(&self, rank: Rank) -> Result<()> {
        if rank >= self.size() {
            return Err(error!(
                Argument,
                "the grid has ranks 0 to {}, not {rank}",
                self.size() - 1
            ));
        }
        Ok(())
    }

    fn check_each(&self, thing: &str, given: usize) -> Result<()> {
        let (dims, count) = (&self.dims, self.dims.len());
        if given != count {
            return Err(error!(
                Argument,
                "the grid {dims:?} needs one {thing} for each dimension: pass {count}, not {given}"
            ));
        }
        Ok(())
    }
}

fn check_limits(size: usize, dimensions: usize) -> Result<()> {
    if dimensions > Grid::DIMS_MAX {
        let max = Grid::DIMS_MAX;
        return Err(error!(Argument, "a grid has at most {max} dimensions, not {dimensions}"));
    }
    if !(1..=Grid::SIZE_MAX).contains(&size) {
        return Err(error!(Argument, "a grid has 1 to {} ranks, not {size}", Grid::SIZE_MAX));
    }
    Ok(())
}
