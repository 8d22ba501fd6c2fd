//! Cartesian topologies. Ranks are never reordered.

use super::Comm;
use super::making::NewComm;
use crate::abi::*;
use crate::argument::{Out, OutArray};
use crate::error::{Error, Result};
use crate::group::member;
use crate::info::Info;
use farside_comm::{Boundary, Grid, Topology, fill_dims};
use std::ffi::c_int;

impl Comm {
    fn grid(&self) -> Result<&Grid> {
        match self.inner.topology() {
            Some(Topology::Grid(grid)) => Ok(grid),
            _ => Err(error!(MPI_ERR_TOPOLOGY, "`comm` is no grid. Make one with MPI_Cart_create")),
        }
    }

    fn dimensions(&self) -> Result<usize> {
        Ok(self.grid()?.dims().len())
    }

    /// The number of dimensions, if arrays of `maxdims` can hold them.
    fn room(&self, maxdims: c_int) -> Result<usize> {
        match self.dimensions()? {
            needed if needed as c_int <= maxdims => Ok(needed),
            needed => Err(error!(MPI_ERR_ARG, "`maxdims` is {maxdims}, but the grid has {needed}")),
        }
    }

    /// Builds the grid, and checks that the communicator has enough ranks for it.
    fn fitting(&self, dims: &[c_int], periods: &[c_int]) -> Result<Grid> {
        let boundary = |&period| if period == 0 { Boundary::Open } else { Boundary::Periodic };
        let boundaries: Vec<_> = periods.iter().map(boundary).collect();
        let grid = Grid::new(&naturals(dims)?, &boundaries).map_err(bad_dims)?;
        let (needed, size) = (grid.size(), self.size());
        if needed > size {
            return Err(error!(MPI_ERR_DIMS, "the grid {dims:?} needs {needed} ranks, not {size}"));
        }
        Ok(grid)
    }
}

fn natural(number: c_int) -> Result<usize> {
    number.try_into().map_err(|_| error!(MPI_ERR_DIMS, "a grid's sizes cannot be {number}"))
}

fn naturals(numbers: &[c_int]) -> Result<Vec<usize>> {
    numbers.iter().copied().map(natural).collect()
}

pub(super) fn ints(numbers: &[usize]) -> impl Iterator<Item = c_int> {
    numbers.iter().map(|&number| number as c_int)
}

fn bad_dims(cause: farside_transport::Error) -> Error {
    error!(MPI_ERR_DIMS, "{cause}")
}

export!(
    fn MPI_Topo_test(comm: &Comm, status: Out<c_int>) -> Result<()> {
        status.give(match comm.inner.topology() {
            Some(Topology::Grid(_)) => MPI_CART,
            Some(Topology::Graph(_)) => MPI_DIST_GRAPH,
            Some(Topology::Adjacency(_)) => MPI_GRAPH,
            None => MPI_UNDEFINED,
        })
    }

    fn MPI_Dims_create(
        nnodes: c_int,
        _ndims: c_int,
        #[len(natural(_ndims)?)] dims: &mut [c_int],
    ) -> Result<()> {
        let filled = fill_dims(natural(nnodes)?, &naturals(dims)?).map_err(bad_dims)?;
        dims.iter_mut().zip(ints(&filled)).for_each(|(dim, size)| *dim = size);
        Ok(())
    }

    fn MPI_Cart_create(
        comm: &Comm,
        _ndims: c_int,
        #[len(natural(_ndims)?)] dims: &[c_int],
        #[len(_ndims)] periods: &[c_int],
        _reorder: c_int,
        newcomm: NewComm,
    ) -> Result<()> {
        let inner = comm.intra()?.cartesian(comm.fitting(dims, periods)?)?;
        newcomm.give(comm.child(inner, &Info::default())?)
    }

    fn MPI_Cart_map(
        comm: &Comm,
        _ndims: c_int,
        #[len(natural(_ndims)?)] dims: &[c_int],
        #[len(_ndims)] periods: &[c_int],
        newrank: Out<c_int>,
    ) -> Result<()> {
        let on_it = comm.rank() < comm.fitting(dims, periods)?.size();
        newrank.give(if on_it { comm.rank() as c_int } else { MPI_UNDEFINED })
    }

    fn MPI_Cart_sub(
        comm: &Comm,
        #[len(comm.dimensions()?)] remain_dims: &[c_int],
        newcomm: NewComm,
    ) -> Result<()> {
        let keep: Vec<_> = remain_dims.iter().map(|&keep| keep != 0).collect();
        newcomm.give(comm.child(Some(comm.inner.sub_grid(&keep)?), &Info::default())?)
    }

    fn MPI_Cartdim_get(comm: &Comm, ndims: Out<c_int>) -> Result<()> {
        ndims.give(comm.dimensions()? as c_int)
    }

    fn MPI_Cart_get(
        comm: &Comm,
        _maxdims: c_int,
        #[len(comm.room(_maxdims)?)] dims: OutArray<c_int>,
        #[len(comm.room(_maxdims)?)] periods: OutArray<c_int>,
        #[len(comm.room(_maxdims)?)] coords: OutArray<c_int>,
    ) -> Result<()> {
        let grid = comm.grid()?;
        dims.give(ints(grid.dims()))?;
        periods.give(grid.boundaries().iter().map(|&end| (end == Boundary::Periodic).into()))?;
        coords.give(ints(&grid.coords(comm.rank())?))
    }

    fn MPI_Cart_coords(
        comm: &Comm,
        rank: c_int,
        _maxdims: c_int,
        #[len(comm.room(_maxdims)?)] coords: OutArray<c_int>,
    ) -> Result<()> {
        coords.give(ints(&comm.grid()?.coords(member(rank, comm.size())?)?))
    }

    fn MPI_Cart_rank(
        comm: &Comm,
        #[len(comm.dimensions()?)] coords: &[c_int],
        rank: Out<c_int>,
    ) -> Result<()> {
        let coords: Vec<_> = coords.iter().map(|&coord| coord as isize).collect();
        rank.give(comm.grid()?.rank(&coords)? as c_int)
    }

    fn MPI_Cart_shift(
        comm: &Comm,
        direction: c_int,
        disp: c_int,
        source: Out<c_int>,
        dest: Out<c_int>,
    ) -> Result<()> {
        let dimension = usize::try_from(direction)
            .map_err(|_| error!(MPI_ERR_ARG, "the grid has no dimension {direction}"))?;
        let (from, to) = comm.grid()?.shift(comm.rank(), dimension, disp as isize)?;
        let [from, to] = [from, to].map(|end| end.map_or(MPI_PROC_NULL, |rank| rank as c_int));
        source.set(from);
        dest.give(to)
    }
);
