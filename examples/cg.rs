//! Poisson's equation on a square, by conjugate gradients.
//!
//! Each rank owns some rows. The search direction has a ghost row above and below, which a persistent
//! halo exchange fills in place. One allreduce gives each dot product. The right-hand side comes from
//! a known solution.
//!
//!     farside run -n 4 cg [POINTS_PER_EDGE]

use farside::{Boundary::Open, Collective, Comm, InPlace, Op::Sum, Plan};
use std::error::Error;

const TOLERANCE: f64 = 1e-10;

fn main() -> Result<(), Box<dyn Error>> {
    let points = match std::env::args().nth(1) {
        Some(text) => text.parse().map_err(|_| format!("`{text}` is not a number of points"))?,
        None => 64,
    };
    farside::run(|world| solve(world, points))
}

/// Solves on a square of `width` points an edge, and checks the result.
pub fn solve(world: &Comm, width: usize) -> Result<(), Box<dyn Error>> {
    let (rank, size) = (world.rank(), world.size());
    if width < size {
        return Err(format!("{size} ranks need more than {width} points an edge").into());
    }
    let rows = rank * width / size..(rank + 1) * width / size;
    let mut operator = Laplacian::new(world, rows.len(), width)?;
    let mut sum = world.plan_allreduce(1, Sum)?;

    let exact = Vec::from_iter((rows.start * width..rows.end * width).map(|at| (at as f64).sin()));
    let (mut x, mut residual) = (vec![0.0; exact.len()], vec![0.0; exact.len()]);
    operator.input()?.copy_from_slice(&exact);
    operator.apply(&mut residual)?;
    operator.input()?.copy_from_slice(&residual);

    let (mut image, mut norm) = (vec![0.0; exact.len()], dot(&mut sum, &residual, &residual)?);
    let (goal, mut steps) = (norm * TOLERANCE * TOLERANCE, 0);
    while norm > goal && steps < width * width {
        operator.apply(&mut image)?;
        let direction = operator.input()?;
        let alpha = norm / dot(&mut sum, direction, &image)?;
        x.iter_mut().zip(&*direction).for_each(|(x, p)| *x += alpha * p);
        residual.iter_mut().zip(&image).for_each(|(r, q)| *r -= alpha * q);
        let next = dot(&mut sum, &residual, &residual)?;
        direction.iter_mut().zip(&residual).for_each(|(p, r)| *p = r + next / norm * *p);
        (norm, steps) = (next, steps + 1);
    }

    x.iter_mut().zip(&exact).for_each(|(x, exact)| *x -= exact);
    let error = (dot(&mut sum, &x, &x)? / (width * width) as f64).sqrt();
    if error.is_nan() || error > 1e-6 {
        return Err(format!("after {steps} steps, the error is still {error:e}").into());
    }
    if rank == 0 {
        println!("cg: {width} x {width} points on {size} ranks, {steps} steps");
        println!("check: passed, with an error of {error:.1e}");
    }
    Ok(())
}

fn dot(sum: &mut Plan<f64>, left: &[f64], right: &[f64]) -> farside::Result<f64> {
    sum.send_buf()?[0] = left.iter().zip(right).map(|(l, r)| l * r).sum();
    sum.start()?;
    Ok(sum.wait()?[0])
}

/// The five-point stencil, with zeros beyond the square, and the vector that it applies to.
struct Laplacian {
    /// Rows 1 to `height` are this rank's.
    vector: InPlace<f64>,
    height: usize,
    width: usize,
}

impl Laplacian {
    fn new(world: &Comm, height: usize, width: usize) -> farside::Result<Self> {
        let line = world.cartesian([0], [Open])?;
        let row = |row: usize| row * width..(row + 1) * width;
        let halo = Collective::neighbour_alltoall(&line, &[width; 2], &[width; 2])?
            .sending([1, height].map(row))
            .receiving([0, height + 1].map(row));
        Ok(Self {
            vector: line.plan_in_place(&halo, vec![0.0; (height + 2) * width])?,
            height,
            width,
        })
    }

    fn input(&mut self) -> farside::Result<&mut [f64]> {
        Ok(&mut self.vector.values()?[self.width..][..self.height * self.width])
    }

    /// The inner rows are done while the ghost rows travel.
    fn apply(&mut self, out: &mut [f64]) -> farside::Result<()> {
        self.vector.start()?;
        (2..self.height).try_for_each(|row| self.apply_to_row(row, out))?;
        self.vector.wait_recv()?;
        [1, self.height].into_iter().try_for_each(|row| self.apply_to_row(row, out))?;
        self.vector.wait().map(drop)
    }

    fn apply_to_row(&self, row: usize, out: &mut [f64]) -> farside::Result<()> {
        let width = self.width;
        let near = self.vector.part((row - 1) * width..(row + 2) * width)?;
        let (above, own, below) = (&near[..width], &near[width..2 * width], &near[2 * width..]);
        for (at, out) in out[(row - 1) * width..][..width].iter_mut().enumerate() {
            let beside =
                own.get(at.wrapping_sub(1)).unwrap_or(&0.0) + own.get(at + 1).unwrap_or(&0.0);
            *out = 4.0 * own[at] - above[at] - below[at] - beside;
        }
        Ok(())
    }
}
