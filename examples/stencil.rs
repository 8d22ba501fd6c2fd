//! Jacobi sweeps on an `ndarray` grid that is split by columns. Each rank swaps its edge columns, which
//! have gaps, straight from the grid while it updates the interior.
//!
//!     cargo build --example stencil --features ndarray
//!     farside run -n 4 stencil

#![allow(clippy::reversed_empty_ranges, reason = "ndarray counts a negative index from the end")]

use farside::{Comm, Result};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Zip, s};

fn main() -> Result<()> {
    farside::run(|world| solve_and_check(world, (256, 64), 100))
}

/// Sets each cell of `new` to the mean of its neighbours in `old`, which has one more on every side.
fn sweep(old: ArrayView2<f64>, new: ArrayViewMut2<f64>) {
    Zip::from(new).and(old.windows((3, 3))).for_each(|cell, near| {
        *cell = 0.25 * (near[[0, 1]] + near[[2, 1]] + near[[1, 0]] + near[[1, 2]]);
    });
}

/// Runs `steps` sweeps. The first and last rows stay fixed, and the columns wrap round the ranks.
fn solve(world: &Comm, mut grid: Array2<f64>, steps: usize) -> Result<Array2<f64>> {
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let mut next = grid.clone();
    for _ in 0..steps {
        let (left_ghost, own, right_ghost) =
            grid.multi_slice_mut((s![.., 0], s![.., 1..-1], s![.., -1]));
        world.scope(|scope| {
            scope.recv(left, 0, left_ghost)?;
            scope.recv(right, 1, right_ghost)?;
            scope.send(right, 0, own.slice(s![.., -1]))?;
            scope.send(left, 1, own.slice(s![.., 0]))?;
            sweep(own.view(), next.slice_mut(s![1..-1, 2..-2]));
            Ok(())
        })?;
        sweep(grid.slice(s![.., ..3]), next.slice_mut(s![1..-1, 1..2]));
        sweep(grid.slice(s![.., -3..]), next.slice_mut(s![1..-1, -2..-1]));
        std::mem::swap(&mut grid, &mut next);
    }
    Ok(grid)
}

/// Solves with `width` columns a rank, and compares with the same sweeps on the whole grid.
pub fn solve_and_check(world: &Comm, (height, width): (usize, usize), steps: usize) -> Result<()> {
    let mut whole = Array2::from_shape_fn((height, width * world.size() + 2), |(row, column)| {
        ((row * 31 + column * 17) % 101) as f64
    });
    let first = width * world.rank();
    let mine = solve(world, whole.slice(s![.., first..first + width + 2]).to_owned(), steps)?;

    for _ in 0..steps {
        let mut old = whole.clone();
        old.slice_mut(s![.., 0]).assign(&whole.slice(s![.., -2]));
        old.slice_mut(s![.., -1]).assign(&whole.slice(s![.., 1]));
        sweep(old.view(), whole.slice_mut(s![1..-1, 1..-1]));
    }
    assert_eq!(mine.slice(s![.., 1..-1]), whole.slice(s![.., first + 1..=first + width]));
    if world.rank() == 0 {
        println!("{steps} sweeps on {} ranks agree with those on one", world.size());
    }
    Ok(())
}
