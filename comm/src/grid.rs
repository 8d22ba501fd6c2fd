//! Cartesian topologies: which rank sits where, and who its neighbours are.
//!
//! Ranks are in row-major order, as in MPI: the last coordinate varies fastest. Side 2d of a rank
//! faces its lower neighbour in dimension d, and side 2d + 1 its upper one.

use farside_collectives::algorithms::Side;
use farside_transport::{Result, error};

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
    pub const DIMS_MAX: usize = 32;

    /// The most ranks that a grid can have.
    pub const SIZE_MAX: usize = u32::MAX as usize;

    /// Arranges `size` ranks with `dims[d]` of them along dimension d.
    ///
    /// Zeros in `dims` are filled in as evenly as possible, largest first, as by `MPI_Dims_create`.
    pub fn new(size: usize, dims: &[usize], boundaries: &[Boundary]) -> Result<Self> {
        let count = dims.len();
        if !(1..=Self::SIZE_MAX).contains(&size) {
            return Err(error!(Argument, "a grid has 1 to {} ranks, not {size}", Self::SIZE_MAX));
        }
        if count > Self::DIMS_MAX {
            let max = Self::DIMS_MAX;
            return Err(error!(Argument, "a grid has at most {max} dimensions, not {count}"));
        }
        if boundaries.len() != count {
            return Err(error!(
                Argument,
                "the grid {dims:?} needs one boundary for each dimension: pass {count}, not {}",
                boundaries.len()
            ));
        }
        let fixed = dims.iter().fold(1, |product: usize, &dim| product.saturating_mul(dim.max(1)));
        let free = dims.iter().filter(|&&dim| dim == 0).count();
        if free == 0 && fixed != size {
            return Err(error!(
                Argument,
                "the grid {dims:?} does not hold exactly {size} ranks: make the product of its \
                 dimensions {size}, or pass 0 for a dimension to have it chosen"
            ));
        }
        if !size.is_multiple_of(fixed) {
            return Err(error!(
                Argument,
                "the grid {dims:?} cannot hold exactly {size} ranks: the product of the dimensions \
                 that are not 0 must divide {size}"
            ));
        }
        let mut dims = dims.to_vec();
        let unset = dims.iter_mut().filter(|dim| **dim == 0);
        unset.zip(even_factors(size / fixed, free)).for_each(|(dim, factor)| *dim = factor);
        Ok(Self { dims, boundaries: boundaries.to_vec() })
    }

    /// How many ranks lie along each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The coordinates of `rank`.
    ///
    /// # Panics
    /// If the grid has no such rank.
    pub fn coords(&self, rank: usize) -> Vec<usize> {
        self.check(rank).unwrap();
        (0..self.dims.len()).map(|d| rank / self.stride(d) % self.dims[d]).collect()
    }

    /// The rank at `coords`, if they name a point of the grid.
    pub fn rank(&self, coords: &[usize]) -> Option<usize> {
        if coords.len() != self.dims.len() {
            return None;
        }
        let mut axes = coords.iter().zip(&self.dims);
        axes.try_fold(0, |rank, (&coord, &dim)| (coord < dim).then(|| rank * dim + coord))
    }

    /// The neighbour of `rank` on `side`, unless that side faces an open boundary.
    ///
    /// # Panics
    /// If the grid has no such rank or side.
    pub fn neighbour(&self, rank: usize, side: usize) -> Option<usize> {
        self.check(rank).unwrap();
        let (d, upper) = (side / 2, side % 2 == 1);
        assert!(d < self.dims.len(), "the grid {:?} has no side {side}", self.dims);
        let (dim, stride) = (self.dims[d], self.stride(d));
        let here = rank / stride % dim;
        let (end, step) = if upper { (dim - 1, 1) } else { (0, dim - 1) };
        let exists = here != end || self.boundaries[d] == Boundary::Periodic;
        exists.then(|| rank - here * stride + (here + step) % dim * stride)
    }

    /// The sides of `rank` in an exchange that sends and receives `lens_in_bytes[s]` on side s.
    ///
    /// A block is tagged with the side that it leaves by, and arrives on the opposite one. That
    /// keeps the two apart when both neighbours in a dimension are the same rank.
    pub fn sides(&self, rank: usize, lens_in_bytes: &[usize]) -> Result<Vec<Side>> {
        self.check(rank)?;
        let count = 2 * self.dims.len();
        if lens_in_bytes.len() != count {
            return Err(error!(
                Argument,
                "the grid {:?} needs a length for the lower and the upper side of each dimension: \
                 pass {count}, not {}",
                self.dims,
                lens_in_bytes.len()
            ));
        }
        let describe = |side: usize| {
            let (neighbour, opposite) = (self.neighbour(rank, side), side ^ 1);
            let (len, opposite_len) = (lens_in_bytes[side], lens_in_bytes[opposite]);
            if neighbour == Some(rank) && len != opposite_len {
                return Err(error!(
                    Mismatch,
                    "rank {rank} is its own neighbour in dimension {}, so sides {side} and \
                     {opposite} must be equally long, not {len} and {opposite_len} bytes",
                    side / 2
                ));
            }
            let (send_tag, recv_tag) = (side as u32, opposite as u32);
            Ok(Side { rank: neighbour, send_len: len, recv_len: len, send_tag, recv_tag })
        };
        (0..count).map(describe).collect()
    }

    /// How far apart in rank the neighbours in dimension `d` are.
    fn stride(&self, d: usize) -> usize {
        self.dims[d + 1..].iter().product()
    }

    fn check(&self, rank: usize) -> Result<()> {
        let size: usize = self.dims.iter().product();
        if rank >= size {
            return Err(error!(Argument, "the grid has ranks 0 to {}, not {rank}", size - 1));
        }
        Ok(())
    }
}

/// `count` factors of `product` in falling order, each as small as those before it allow.
fn even_factors(product: usize, count: usize) -> Vec<usize> {
    /// The same, with factors from the rising list `divisors` only.
    fn search(product: usize, count: usize, divisors: &[usize]) -> Option<Vec<usize>> {
        if product == 1 {
            return Some(vec![1; count]);
        }
        divisors.iter().enumerate().find_map(|(index, &first)| {
            if !product.is_multiple_of(first) || first.saturating_pow(count as u32) < product {
                return None;
            }
            let mut factors = search(product / first, count - 1, &divisors[..=index])?;
            factors.insert(0, first);
            Some(factors)
        })
    }
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<_> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    search(product, count, &divisors).expect("the product and ones are such factors")
}

#[cfg(test)]
mod tests {
    use super::Boundary::{Open, Periodic};
    use super::*;
    use farside_collectives::algorithms::{Shape, exchange};
    use farside_collectives::schedule::Action;

    fn open(size: usize, dims: &[usize]) -> Result<Grid> {
        Grid::new(size, dims, &vec![Open; dims.len()])
    }

    #[test]
    fn zeros_are_filled_in_evenly() {
        let cases: [(usize, &[usize], &[usize]); 9] = [
            (1, &[], &[]),
            (1, &[0, 0], &[1, 1]),
            (6, &[0, 0], &[3, 2]),
            (7, &[0, 0], &[7, 1]),
            (6, &[0, 3, 0], &[2, 3, 1]),
            (72, &[0, 0], &[9, 8]),
            (16, &[0, 0, 0], &[4, 2, 2]),
            (432, &[0, 0, 0], &[9, 8, 6]),
            (1 << 20, &[0, 0, 0], &[128, 128, 64]),
        ];
        for (size, dims, filled) in cases {
            assert_eq!(open(size, dims).unwrap().dims(), filled);
        }
    }

    #[test]
    fn the_largest_grids_are_filled_in() {
        for size in [Grid::SIZE_MAX, 3_491_888_400, 4_294_967_291, 1_441_440 * 2969] {
            for count in [3, 8, Grid::DIMS_MAX] {
                let grid = open(size, &vec![0; count]).unwrap();
                assert_eq!(grid.dims().iter().product::<usize>(), size);
            }
        }
    }

    #[test]
    fn errors_name_their_cause() {
        let line = Grid::new(1, &[1], &[Periodic]).unwrap();
        let cases = [
            (open(6, &[2, 2]).err(), "does not hold exactly 6 ranks"),
            (open(6, &[usize::MAX, 2]).err(), "does not hold exactly 6 ranks"),
            (open(7, &[0, 3, 0]).err(), "must divide 7"),
            (open(0, &[0]).err(), "ranks, not 0"),
            (open(1, &[1; 33]).err(), "at most 32 dimensions"),
            (Grid::new(4, &[2, 2], &[Open]).err(), "pass 2, not 1"),
            (line.sides(1, &[8, 8]).err(), "ranks 0 to 0, not 1"),
            (line.sides(0, &[8]).err(), "pass 2, not 1"),
            (line.sides(0, &[8, 16]).err(), "not 8 and 16 bytes"),
        ];
        for (error, cause) in cases {
            let message = error.expect(cause).to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn ranks_are_row_major() {
        let grid = open(24, &[2, 3, 4]).unwrap();
        assert_eq!(grid.coords(6), [0, 1, 2]);
        assert!((0..24).all(|rank| grid.rank(&grid.coords(rank)) == Some(rank)));
        assert_eq!(grid.rank(&[0, 3, 0]), None);
        assert_eq!(grid.rank(&[0, 0]), None);
    }

    #[test]
    fn only_periodic_dimensions_wrap() {
        let grid = Grid::new(6, &[2, 3], &[Open, Periodic]).unwrap();
        let around = |rank| [0, 1, 2, 3].map(|side| grid.neighbour(rank, side));
        assert_eq!(around(0), [None, Some(3), Some(2), Some(1)]);
        assert_eq!(around(5), [Some(2), None, Some(4), Some(3)]);
    }

    /// What each rank of a line receives, into blocks of -1, when each sends one number a side.
    fn exchange_on_line(boundary: Boundary, inputs: &[[i32; 2]]) -> Vec<[i32; 2]> {
        let size = inputs.len();
        let grid = Grid::new(size, &[0], &[boundary]).unwrap();
        let actions = |rank| {
            let sides = grid.sides(rank, &[1, 1]).unwrap();
            let schedule = exchange(Shape { rank, size, one_node: true }, &sides);
            schedule.steps.into_iter().map(|step| step.action)
        };
        let sent = |sender: usize, receiver, tag| {
            actions(sender).find_map(|action| match action {
                Action::Send { to, from } if (to.rank, to.tag) == (receiver, tag) => {
                    Some(inputs[sender][from.offset])
                }
                _ => None,
            })
        };
        let mut results = vec![[-1; 2]; size];
        for (rank, result) in results.iter_mut().enumerate() {
            for action in actions(rank) {
                match action {
                    Action::Copy { from, into } => result[into.offset] = inputs[rank][from.offset],
                    Action::Recv { from, into } => {
                        result[into.offset] = sent(from.rank, rank, from.tag).unwrap();
                    }
                    _ => {}
                }
            }
        }
        results
    }

    #[test]
    fn blocks_cross_over_on_rings_of_one_and_two() {
        assert_eq!(exchange_on_line(Periodic, &[[1, 2]]), [[2, 1]]);
        assert_eq!(exchange_on_line(Periodic, &[[1, 2], [11, 12]]), [[12, 11], [2, 1]]);
    }

    #[test]
    fn blocks_at_open_ends_stay_untouched() {
        let results = exchange_on_line(Open, &[[10, 10], [11, 11], [12, 12]]);
        assert_eq!(results, [[-1, 11], [10, 12], [11, -1]]);
    }
}
