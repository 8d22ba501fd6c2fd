//! A distributed hash table that counts keys, filled from several threads in each rank.
//!
//! Each rank holds a share of the slots, and no rank ever answers a request: a thread claims a slot
//! by compare-and-swap, and counts by an accumulate.
//!
//!     farside run -n 4 hash_table

use farside::{Access, Comm, Key, Op::Sum, Remote, Result};
use std::thread;

const THREADS: u64 = 4;
/// A slot is two words: its key, or this if it is free, and then the key's count.
const FREE: u64 = 0;

fn main() -> Result<()> {
    farside::run(|world| fill_and_check(world, 20_000))
}

struct Table {
    /// By rank. All are equally long.
    shares: Vec<Remote<u64>>,
}

impl Table {
    /// Linear probing: yields every slot once, from the home slot of `key`, as a share and the index
    /// of the slot's key in it.
    fn probe(&self, key: u64) -> impl Iterator<Item = (&Remote<u64>, usize)> {
        let each = self.shares[0].len() / 2;
        let all = each * self.shares.len();
        let home = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % all;
        (home..all).chain(0..home).map(move |slot| (&self.shares[slot / each], slot % each * 2))
    }

    /// Adds to the count of `key`, which is not [`FREE`]. It takes effect by the next flush.
    fn add(&self, key: u64, amount: u64) -> Result<()> {
        for (share, index) in self.probe(key) {
            if [FREE, key].contains(&share.compare_swap(index, FREE, key)?) {
                return share.accumulate(index + 1, &[amount], Sum);
            }
        }
        panic!("the table is full");
    }

    /// The count of `key`, while nobody adds.
    fn count(&self, key: u64) -> Result<Option<u64>> {
        let mut slot = [0; 2];
        for (share, index) in self.probe(key) {
            share.get(index, &mut slot)?;
            match slot {
                [FREE, _] => break,
                [found, count] if found == key => return Ok(Some(count)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Every thread adds `key` to the count of each of the same `keys` keys, so they race for slots.
pub fn fill_and_check(world: &Comm, keys: u64) -> Result<()> {
    let slots = (2 * keys as usize).div_ceil(world.size());
    // All the atomics here are on 8-byte integers, so a NIC can do them.
    let share = world.expose(world.allocate::<u64>(2 * slots)?, Access::Words);
    let mut all: Vec<Key> = vec![share.key(); world.size()];
    world.allgather(&[share.key()], &mut all)?;
    let table =
        &Table { shares: all.into_iter().map(|key| world.attach(key)).collect::<Result<_>>()? };

    thread::scope(|scope| {
        let fill = |first| {
            move || {
                (0..keys).map(|at| (first + at) % keys + 1).try_for_each(|key| table.add(key, key))
            }
        };
        let threads: Vec<_> =
            (0..THREADS).map(|it| scope.spawn(fill(it * keys / THREADS))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })?;
    world.flush_all()?;
    world.barrier()?;

    let adders = THREADS * world.size() as u64;
    for key in (1..=2 * keys).skip(world.rank()).step_by(world.size()) {
        assert_eq!(table.count(key)?, (key <= keys).then_some(key * adders), "key {key}");
    }
    if world.rank() == 0 {
        println!("{adders} threads counted {keys} keys");
    }
    world.barrier() // nobody reads this rank's share any more
}
