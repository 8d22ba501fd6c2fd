//! A communicator whose ranks form a grid.

use crate::comm::bytes_of;
use crate::{Comm, Exchange, Pod, Rank, Result};
use farside_comm::Grid;
use std::ops::Deref;

/// A [`Comm`] laid out as a grid of `D` dimensions.
///
/// A rank has `2 * D` *sides*: side `2 * d` faces the lower coordinate in dimension `d`, and side
/// `2 * d + 1` the higher.
pub struct Cart<const D: usize> {
    comm: Comm,
    grid: Grid,
}

impl<const D: usize> Cart<D> {
    pub(crate) fn new(comm: Comm, grid: Grid) -> Self {
        Self { comm, grid }
    }

    /// The number of ranks along each dimension.
    pub fn dims(&self) -> [usize; D] {
        std::array::from_fn(|d| self.grid.dims()[d])
    }

    /// This rank's place in the grid.
    pub fn coords(&self) -> [usize; D] {
        let coords = self.grid.coords(self.rank());
        std::array::from_fn(|d| coords[d])
    }

    /// The rank on a side, unless that is an open end of the grid or no side at all.
    pub fn neighbour(&self, side: usize) -> Option<Rank> {
        (side < 2 * D).then(|| self.grid.neighbour(self.rank(), side))?
    }

    /// Plans to swap `lens[side]` elements with the neighbour on each side. It waits for the
    /// neighbours alone, now and in every run. Collective, with lengths that neighbours agree on.
    pub fn plan_exchange<T: Pod>(&self, lens: &[usize]) -> Result<Exchange<T>> {
        let bytes = lens.iter().map(|&len| bytes_of::<T>(len)).collect::<Result<Vec<_>>>()?;
        Exchange::new(self.team(), &self.grid.sides(self.rank(), &bytes)?, lens)
    }
}

impl<const D: usize> Deref for Cart<D> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}
