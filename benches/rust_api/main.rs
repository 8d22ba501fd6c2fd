//! Times calls of the Rust API beside the same work through MPI, in the same processes.
//!
//!     cargo bench --bench rust_api --no-run
//!     MPI_LIBRARY=PREFIX/mpi/lib/libmpi_abi.so farside run -n 2 BINARY [CASE...]
//!
//! The two sides take turns, so both meet the same machine. A figure is the median of the samples, and
//! a ratio above 1 means that the Rust call is faster. `CASE` chooses by the start of a name. Without
//! `MPI_LIBRARY`, only `gups` runs, which compares batched random updates with single ones.

#[macro_use]
mod mpi;
mod cases;

use farside::{Comm, Op, Result};
use mpi::{BYTE, LIBRARY, WORLD};
use std::time::{Duration, Instant};

/// The elements of 8 bytes in a message, a block or a batch.
const LENS: [usize; 5] = [1, 12, 100, 2000, 1 << 17];
const SAMPLES: usize = 31;
const SAMPLE_TIME: Duration = Duration::from_millis(2);

/// Does some work that many times, and then meets the other ranks.
type Side<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

fn main() -> Result<()> {
    let Some(path) = std::env::var_os("MPI_LIBRARY") else { return farside::run(gups) };
    // SAFETY: loading an MPI library runs nothing that has preconditions.
    LIBRARY.get_or_init(|| unsafe { libloading::Library::new(path) }.expect("MPI_LIBRARY loads"));
    let (mut rank, mut size) = (0i32, 0i32);
    mpi!(Init(std::ptr::null::<i32>(), std::ptr::null::<u8>()));
    mpi!(Comm_rank(WORLD, &raw mut rank));
    mpi!(Comm_size(WORLD, &raw mut size));
    let allgather = |mine: &[u8], all: &mut [u8]| {
        let len = mine.len() as i32;
        mpi!(Allgather(mine.as_ptr(), len, BYTE, all.as_mut_ptr(), len, BYTE, WORLD));
        Result::<()>::Ok(())
    };
    farside::run_with(rank as usize, size as usize, allgather, |world| {
        LENS.into_iter().try_for_each(|len| cases::run_all(world, len))?;
        gups(world)
    })?;
    mpi!(Finalize());
    Ok(())
}

fn is_chosen(name: &str) -> bool {
    let mut chosen = std::env::args().skip(1).filter(|it| !it.starts_with('-')).peekable();
    chosen.peek().is_none() || chosen.any(|start| name.starts_with(&start))
}

/// The slowest rank's seconds for one turn of the work.
fn time(world: &Comm, side: Side<'_>, count: usize) -> Result<f64> {
    world.barrier()?;
    let began = Instant::now();
    side(count)?;
    let mut seconds = [began.elapsed().as_secs_f64() / count as f64];
    world.allreduce(&mut seconds, Op::Max).map(|()| seconds[0])
}

/// Prints the nanoseconds of each side for one of the `parts` of its work, and their ratio.
fn compare(world: &Comm, (name, parts): (&str, usize), mut sides: [Side<'_>; 2]) -> Result<()> {
    if !is_chosen(name) {
        return Ok(());
    }
    let mut counts = [1; 2];
    for (side, count) in sides.iter_mut().zip(&mut counts) {
        for _ in 0..4 {
            *count = (SAMPLE_TIME.as_secs_f64() / time(world, side, *count)?).ceil() as usize;
        }
    }
    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        let ours = time(world, sides[0], counts[0])?;
        let theirs = time(world, sides[1], counts[1])?;
        samples.push([ours, theirs, theirs / ours]);
    }
    let [ours, theirs, ratio] = [0, 1, 2].map(|column| {
        samples.sort_by(|one, other| one[column].total_cmp(&other[column]));
        samples[SAMPLES / 2][column]
    });
    if world.rank() == 0 {
        let [ours, theirs] = [ours, theirs].map(|seconds| seconds * 1e9 / parts as f64);
        println!("{name:32} {ours:12.1} ns {theirs:12.1} ns {ratio:8.2}");
    }
    Ok(())
}

/// `count` indices below `len`, spread evenly at random.
fn random_indices(world: &Comm, len: usize, count: usize) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(world.rank() as u64);
    Vec::from_iter((0..count).map(|_| random.usize(..len)))
}

/// Random updates as in HPC Challenge's RandomAccess, with one flush at the end. Times are per update.
fn gups(world: &Comm) -> Result<()> {
    const UPDATES: usize = 1 << 17;
    for (name, op, bits) in [
        ("xor", Op::BitXor, 16),
        ("xor", Op::BitXor, 20),
        ("sum", Op::Sum, 20),
        ("xor", Op::BitXor, 23),
    ] {
        let table = world.distributed_array::<u64>(world.size() << bits)?;
        let indices = random_indices(world, table.len(), UPDATES);
        let values = Vec::from_iter(indices.iter().map(|&index| index as u64));
        let mut batched = |count| {
            (0..count).try_for_each(|_| table.accumulate_each(&indices, &values, op))?;
            table.sync()
        };
        let mut single = |count| {
            let updates = (0..count).flat_map(|_| &indices);
            updates
                .into_iter()
                .try_for_each(|&index| table.accumulate(index, &[index as u64], op))?;
            table.sync()
        };
        compare(world, (&format!("gups.{name}.2^{bits}"), UPDATES), [&mut batched, &mut single])?;
    }
    Ok(())
}
