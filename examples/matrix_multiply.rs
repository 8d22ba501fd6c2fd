//! `C = αAB` on distributed matrices, in the style of Global Arrays.
//!
//! Each rank holds a band of rows of every matrix. Ranks take products of tiles from a shared
//! counter, fetch the two tiles by strided gets, and add their product to `C` by a scaled
//! accumulate. The next tiles are on their way while the last are multiplied.
//!
//!     farside run -n 4 matrix_multiply

use farside::{Access, Buffer, Comm, Key, Pending, Pod, Region, Remote, Result, Strided};

const ALPHA: f64 = 0.5;

fn main() -> Result<()> {
    farside::run(|world| multiply_and_check(world, Shape { tiles: 8, tile: 64 }))
}

/// A square matrix of `tiles` by `tiles` tiles, each of `tile` by `tile` elements.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The tiles along a side.
    pub tiles: usize,
    /// The elements along a side of one.
    pub tile: usize,
}

impl Shape {
    fn order(self) -> usize {
        self.tiles * self.tile
    }
}

/// Attaches every rank's region, and returns the handles by rank. Collective.
fn attach_all<T: Pod, S>(world: &Comm, mine: &Region<T, S>) -> Result<Vec<Remote<T>>> {
    let mut keys: Vec<Key> = vec![mine.key(); world.size()];
    world.allgather(&[mine.key()], &mut keys)?;
    keys.into_iter().map(|key| world.attach(key)).collect()
}

struct GlobalArray {
    shape: Shape,
    /// The rows of tiles in each rank's band. The last bands may reach past the matrix.
    band: usize,
    bands: Vec<Remote<f64>>,
    _mine: Region<f64, Buffer<f64>>,
}

impl GlobalArray {
    /// Collective.
    fn new(world: &Comm, shape: Shape, element: impl Fn(usize, usize) -> f64) -> Result<Self> {
        let (band, order) = (shape.tiles.div_ceil(world.size()), shape.order());
        let mut rows = world.allocate(band * shape.tile * order)?;
        let first = world.rank() * band * shape.tile;
        for (at, value) in rows.iter_mut().enumerate() {
            *value = element(first + at / order, at % order);
        }
        let mine = world.expose(rows, Access::Write);
        Ok(Self { shape, band, bands: attach_all(world, &mine)?, _mine: mine })
    }

    /// The band that holds a tile, and its place there.
    fn locate(&self, row: usize, column: usize) -> (&Remote<f64>, Strided) {
        let (tile, stride) = (self.shape.tile, self.shape.order());
        let start = (row % self.band * stride + column) * tile;
        (&self.bands[row / self.band], Strided { start, block: tile, stride, count: tile })
    }

    fn start_get(&self, row: usize, column: usize) -> Result<Pending<Vec<f64>>> {
        let (band, place) = self.locate(row, column);
        band.start_get(place, vec![0.0; self.shape.tile.pow(2)])
    }

    fn add_scaled(&self, row: usize, column: usize, factor: f64, tile: &[f64]) -> Result<()> {
        let (band, place) = self.locate(row, column);
        band.add_scaled(place, factor, tile)
    }
}

fn product(a: &[f64], b: &[f64], side: usize) -> Vec<f64> {
    let mut c = vec![0.0; side * side];
    for (c_row, a_row) in c.chunks_mut(side).zip(a.chunks(side)) {
        for (&factor, b_row) in a_row.iter().zip(b.chunks(side)) {
            c_row.iter_mut().zip(b_row).for_each(|(sum, &term)| *sum += factor * term);
        }
    }
    c
}

/// `c += αab`. Collective.
fn multiply(world: &Comm, [a, b, c]: [&GlobalArray; 3]) -> Result<()> {
    let Shape { tiles, tile } = c.shape;
    let counter = world.expose(vec![0u64], Access::Counter);
    let counters = attach_all(world, &counter)?;
    let take = || -> Result<_> {
        let task = counters[0].fetch_add(0, 1)? as usize;
        let (i, j, k) = (task / tiles / tiles, task / tiles % tiles, task % tiles);
        (i < tiles).then(|| Ok((i, j, a.start_get(i, k)?, b.start_get(k, j)?))).transpose()
    };
    let mut next = take()?;
    while let Some((i, j, left, right)) = next {
        next = take()?;
        c.add_scaled(i, j, ALPHA, &product(&left.wait()?, &right.wait()?, tile))?;
    }
    world.flush_all()?;
    world.barrier()
}

/// The elements are small whole numbers, so the result is exact in any order of adding.
pub fn multiply_and_check(world: &Comm, shape: Shape) -> Result<()> {
    let a_at = |row: usize, column: usize| ((row + 2 * column) % 7) as f64;
    let b_at = |row: usize, column: usize| ((3 * row + column) % 5) as f64 - 2.0;
    let (a, b) = (GlobalArray::new(world, shape, a_at)?, GlobalArray::new(world, shape, b_at)?);
    let c = GlobalArray::new(world, shape, |_, _| 0.0)?;
    multiply(world, [&a, &b, &c])?;

    let Shape { tiles, tile } = shape;
    for at in (world.rank()..tiles * tiles).step_by(world.size()) {
        let (i, j) = (at / tiles, at % tiles);
        for (index, found) in c.start_get(i, j)?.wait()?.into_iter().enumerate() {
            let (row, column) = (i * tile + index / tile, j * tile + index % tile);
            let sum: f64 = (0..shape.order()).map(|k| a_at(row, k) * b_at(k, column)).sum();
            assert_eq!(found, ALPHA * sum, "element {row}, {column}");
        }
    }
    if world.rank() == 0 {
        println!("the product of two matrices of order {} is right", shape.order());
    }
    world.barrier() // nobody reads this rank's bands any more
}
