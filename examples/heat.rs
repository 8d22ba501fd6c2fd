//! Steady heat flow in a square plate with one hot edge, by Jacobi iteration.
//!
//! Each rank owns a tile. It sweeps the tile's interior while the halos travel, and a persistent
//! allreduce finds the largest change. At the end every rank compares its tile with a serial run.
//!
//!     farside run -n 4 heat [POINTS_PER_EDGE]

use farside::{Boundary::Open, Comm, Op::Max};
use std::error::Error;
use std::ops::Range;
use std::time::Instant;

const HOT: f64 = 100.0;
const TOLERANCE: f64 = 0.05;

fn main() -> Result<(), Box<dyn Error>> {
    let points = match std::env::args().nth(1) {
        Some(text) => text.parse().map_err(|_| format!("`{text}` is not a number of points"))?,
        None => 128,
    };
    farside::run(|world| solve(world, points))
}

fn solve(world: &Comm, points: usize) -> Result<(), Box<dyn Error>> {
    let cart = world.cartesian([0, 0], [Open, Open])?;
    let ([rows, columns], [row, column]) = (cart.dims(), cart.coords());
    if points < rows.max(columns) {
        return Err(
            format!("{rows} x {columns} ranks need more than {points} points an edge").into()
        );
    }
    let share = |part: usize, parts: usize| part * points / parts..(part + 1) * points / parts;
    let mut tile = Tile::new(share(row, rows), share(column, columns));
    let mut halo = cart.plan_exchange::<f64>(&tile.face_lens())?;
    let mut largest = cart.plan_allreduce::<f64>(1, Max)?;

    let began = Instant::now();
    let mut steps = 0;
    loop {
        halo.start_recv()?; // neighbours may write from here on
        for (side, face) in halo.send_buf()? {
            tile.pack(side, face);
        }
        halo.start()?;
        let inner = tile.sweep_interior();
        for (side, face) in halo.wait_recv()? {
            tile.unpack(side, face); // sends may still be in flight
        }
        let edges = tile.sweep_edges();
        halo.wait()?;

        largest.send_buf()?[0] = inner.max(edges);
        largest.start()?;
        tile.swap();
        steps += 1;
        if largest.wait()?[0] < TOLERANCE {
            break;
        }
    }
    let elapsed = began.elapsed();

    // The arithmetic at each point is the same, so the two must agree to the last bit.
    let (plate, serial_steps) = solve_serially(points);
    largest.send_buf()?[0] = tile.distance_from(&plate);
    largest.start()?;
    let difference = largest.wait()?[0];
    if difference != 0.0 || steps != serial_steps {
        let serial = format!("the serial run ({serial_steps} steps)");
        return Err(format!("after {steps} steps, the result is {difference} from {serial}").into());
    }
    if world.rank() == 0 {
        println!("heat: {points} x {points} points on {rows} x {columns} ranks, {steps} steps");
        println!("check: passed, identical to the serial run");
        println!("time: {elapsed:.1?}, {:.1?} a step", elapsed / steps);
    }
    Ok(())
}

fn solve_serially(points: usize) -> (Tile, u32) {
    let mut plate = Tile::new(0..points, 0..points);
    let mut steps = 0;
    loop {
        let change = plate.sweep(1..points + 1, 1..points + 1);
        plate.swap();
        steps += 1;
        if change < TOLERANCE {
            return (plate, steps);
        }
    }
}

/// A rectangle of the plate, with a border of one point for its halo or the plate's edge.
struct Tile {
    /// Where it lies in the plate.
    origin: [usize; 2],
    height: usize,
    width: usize,
    now: Vec<f64>,
    next: Vec<f64>,
}

impl Tile {
    fn new(rows: Range<usize>, columns: Range<usize>) -> Self {
        let (height, width) = (rows.len(), columns.len());
        let mut now = vec![0.0; (height + 2) * (width + 2)];
        if rows.start == 0 {
            now[..width + 2].fill(HOT);
        }
        Self { origin: [rows.start, columns.start], height, width, next: now.clone(), now }
    }

    fn at(&self, row: usize, column: usize) -> usize {
        row * (self.width + 2) + column
    }

    /// The sides are top, bottom, left and right.
    fn face_lens(&self) -> [usize; 4] {
        [self.width, self.width, self.height, self.height]
    }

    /// The start and stride of the line along a side: the border at `depth` 0, our own at 1.
    fn line(&self, side: usize, depth: usize) -> (usize, usize) {
        match side {
            0 => (self.at(depth, 1), 1),
            1 => (self.at(self.height + 1 - depth, 1), 1),
            2 => (self.at(1, depth), self.width + 2),
            _ => (self.at(1, self.width + 1 - depth), self.width + 2),
        }
    }

    fn pack(&self, side: usize, face: &mut [f64]) {
        let (start, stride) = self.line(side, 1);
        face.iter_mut().zip(self.now[start..].iter().step_by(stride)).for_each(|(to, t)| *to = *t);
    }

    fn unpack(&mut self, side: usize, face: &[f64]) {
        let (start, stride) = self.line(side, 0);
        self.now[start..].iter_mut().step_by(stride).zip(face).for_each(|(to, t)| *to = *t);
    }

    /// Computes the next temperatures of some points, and returns the largest change.
    fn sweep(&mut self, rows: Range<usize>, columns: Range<usize>) -> f64 {
        let (down, mut largest) = (self.width + 2, 0.0f64);
        for row in rows {
            for i in self.at(row, columns.start)..self.at(row, columns.end) {
                let now = &self.now;
                self.next[i] = 0.25 * (now[i - down] + now[i + down] + now[i - 1] + now[i + 1]);
                largest = largest.max((self.next[i] - now[i]).abs());
            }
        }
        largest
    }

    /// Sweeps the points that need no halo.
    fn sweep_interior(&mut self) -> f64 {
        self.sweep(2..self.height, 2..self.width)
    }

    fn sweep_edges(&mut self) -> f64 {
        let (bottom, right) = (self.height, self.width);
        let rows = [1, bottom].map(|row| self.sweep(row..row + 1, 1..right + 1));
        let columns = [1, right].map(|column| self.sweep(2..bottom, column..column + 1));
        rows.into_iter().chain(columns).fold(0.0, f64::max)
    }

    fn swap(&mut self) {
        std::mem::swap(&mut self.now, &mut self.next);
    }

    /// The largest difference from the same points of the whole plate.
    fn distance_from(&self, plate: &Tile) -> f64 {
        let [top, left] = self.origin;
        let points = (1..=self.height).flat_map(|row| (1..=self.width).map(move |col| (row, col)));
        let gap =
            |(row, col)| self.now[self.at(row, col)] - plate.now[plate.at(top + row, left + col)];
        points.map(gap).map(f64::abs).fold(0.0, f64::max)
    }
}
