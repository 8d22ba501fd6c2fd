//! A communicator whose ranks form a grid.

use crate::{Boundary, Comm, Exchange, Pod, Rank, Result};
use farside_comm::{Communicator, Grid, Topology, fill_dims};
use farside_transport::error;
use std::ops::Deref;

/// A [`Comm`] laid out as a grid of `D` dimensions.
///
/// A rank has `2 * D` *sides*: side `2 * d` faces the lower coordinate in dimension `d`, and side
/// `2 * d + 1` the higher.
pub struct Cart<const D: usize>(Comm);

impl Comm {
    /// Lays the ranks out as a grid, in row-major order. A 0 in `dims` is chosen to make the grid
    /// as even as possible. Collective, though it never waits.
    pub fn cartesian<const D: usize>(
        &self,
        dims: [usize; D],
        boundaries: [Boundary; D],
    ) -> Result<Cart<D>> {
        let grid = Grid::new(&fill_dims(self.size(), &dims)?, &boundaries)?;
        Ok(Cart::new(self.0.cartesian(grid)?.expect("the grid holds every rank")))
    }
}

impl<const D: usize> Cart<D> {
    fn new(communicator: Communicator) -> Self {
        Self(Comm(communicator))
    }

    fn grid(&self) -> &Grid {
        let Some(Topology::Grid(grid)) = self.0.0.topology() else { unreachable!() };
        grid
    }

    /// The number of ranks along each dimension.
    pub fn dims(&self) -> [usize; D] {
        std::array::from_fn(|d| self.grid().dims()[d])
    }

    /// This rank's place in the grid.
    pub fn coords(&self) -> [usize; D] {
        let coords = self.grid().coords(self.rank()).expect("the grid holds every rank");
        std::array::from_fn(|d| coords[d])
    }

    /// The rank on a side, unless that is an open end of the grid or no side at all.
    pub fn neighbour(&self, side: usize) -> Option<Rank> {
        self.shift(side / 2, [-1, 1][side % 2]).ok()?.1
    }

    /// The ranks that this one receives from and sends to, when all send `by` places up a
    /// dimension. Past an open end there is none.
    pub fn shift(&self, dimension: usize, by: isize) -> Result<(Option<Rank>, Option<Rank>)> {
        self.grid().shift(self.rank(), dimension, by)
    }

    /// The same grid in a new context. Collective, though it never waits.
    pub fn dup(&self) -> Self {
        Self(self.0.dup())
    }

    /// The part of the grid that passes through this rank along `dimensions`, which must rise.
    /// Collective, though it never waits.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let grid = world.cartesian([0, 0], [farside::Boundary::Open; 2])?;
    /// let row = grid.sub([1])?;
    /// assert_eq!(row.rank(), grid.coords()[1]);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    pub fn sub<const K: usize>(&self, dimensions: [usize; K]) -> Result<Cart<K>> {
        if !dimensions.iter().chain([&D]).is_sorted_by(|a, b| a < b) {
            return Err(error!(
                Argument,
                "the dimensions {dimensions:?} must rise, and be under {D}"
            ));
        }
        let keep: [bool; D] = std::array::from_fn(|d| dimensions.contains(&d));
        self.0.0.sub_grid(&keep).map(Cart::new)
    }

    /// Swaps faces of equal length with the neighbours, and waits for them alone. Both slices have
    /// a face for each side; one with no neighbour is left untouched. Collective.
    pub fn exchange<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.0.0.exchange(send, recv)
    }

    /// Plans to swap `lens[side]` elements with the neighbour on each side. It waits for the
    /// neighbours alone, now and in every run. Collective, with lengths that neighbours agree on.
    pub fn plan_exchange<T: Pod>(&self, lens: &[usize]) -> Result<Exchange<T>> {
        Exchange::new(self, lens, lens)
    }
}

impl<const D: usize> Deref for Cart<D> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.0
    }
}
