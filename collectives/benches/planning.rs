//! How long one rank of 2^20 takes to plan, on the simulated device, without waiting for partners.
//!
//! Each sample needs a job of its own, which takes far longer than the plan. So this prints a table
//! of its own, and does not use criterion.

#[path = "../tests/scale/million.rs"]
mod million;

use million::Planned;
use std::time::Instant;

const SAMPLES: usize = 9;

fn main() {
    println!("| Plan | Partners | Median | Slowest of {SAMPLES} |\n|---|---|---|---|");
    for planned in Planned::ALL {
        let mut times: [_; SAMPLES] = std::array::from_fn(|seed| {
            planned.watch(seed as u64, |plan| {
                let (start, _plan) = (Instant::now(), plan());
                start.elapsed().as_micros()
            })
        });
        times.sort_unstable();
        let (partners, median, slowest) =
            (planned.partners().len(), times[SAMPLES / 2], times[SAMPLES - 1]);
        println!("| {planned:?} | {partners} | {median} µs | {slowest} µs |");
    }
}
