//! Sorts records across all ranks: a sample sort, whose exchanges have sizes that nobody knows beforehand.
//!
//!     farside run -n 4 sample_sort

use farside::{Comm, Op::Sum, Pod, Result};

/// The samples that each rank gives. More make the buckets more even.
const SAMPLES: usize = 64;

#[derive(Clone, Copy, Pod, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
struct Item {
    key: u64,
    origin: u64,
}

fn main() -> Result<()> {
    let world = farside::init()?;
    sort_and_check(&world, 1_000_000)?;
    world.finish()
}

/// Returns this rank's share of all ranks' `items`. Every item of a lower rank comes before it.
fn sort(world: &Comm, mut items: Vec<Item>) -> Result<Vec<Item>> {
    items.sort_unstable();
    let step = items.len().div_ceil(SAMPLES).max(1);
    let mut samples = world.allgatherv(&Vec::from_iter(items.iter().copied().step_by(step)))?;
    samples.sort_unstable();

    // Each rank's bucket is a slice of the sorted items, so nothing is copied to send it.
    let (mut buckets, mut rest) = (Vec::new(), &items[..]);
    for rank in 1..world.size() {
        let splitter = samples.get(rank * samples.len() / world.size());
        let (bucket, above) = rest.split_at(rest.partition_point(|item| Some(item) < splitter));
        buckets.push(bucket);
        rest = above;
    }
    buckets.push(rest);

    let mut mine = world.alltoallv(&buckets)?;
    mine.sort(); // the stable sort merges the runs that it finds
    Ok(mine)
}

/// Sorts about `len` items a rank, and checks the order and that none was lost.
pub fn sort_and_check(world: &Comm, len: u64) -> Result<()> {
    let rank = world.rank() as u64;
    let scramble = |n: u64| (n ^ n >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let item = |origin| Item { key: scramble(scramble(origin)) % (4 * len), origin };
    let items = Vec::from_iter((0..len + rank).map(|index| item(rank << 32 | index)));

    let digest = |items: &[Item]| -> Result<[u64; 2]> {
        let hashes = items.iter().map(|item| scramble(item.key ^ scramble(item.origin)));
        let mut digest = [items.len() as u64, hashes.fold(0, u64::wrapping_add)];
        world.allreduce(&mut digest, Sum).map(|()| digest)
    };
    let before = digest(&items)?;
    let sorted = sort(world, items)?;
    assert!(sorted.is_sorted());
    assert_eq!(digest(&sorted)?, before);

    let ends = Vec::from_iter([sorted.first(), sorted.last()].into_iter().flatten().copied());
    if let Some(ends) = world.gatherv(&ends, 0)? {
        assert!(ends.is_sorted());
        println!("sorted {} items on {} ranks", before[0], world.size());
    }
    Ok(())
}
