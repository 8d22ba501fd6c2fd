//! Atomics, from every rank at once. The owner takes part, because a NIC's atomics do not exclude
//! its CPU's.

use crate::exposed::{KINDS, attach_one, fetch};
use crate::lab::Lab;
use farside::{Access, Comm, Result};
use std::time::Duration;

cases! {
    device: [3],
    fetch_add_gives_each_value_once: [1, 2, 3, 4],
    atomics_return_what_was_there_and_wrap: [1, 2, 3],
    compare_swap_makes_a_lock: [2, 3, 4],
}

const ACCESSES: [Access; 2] = [Access::Write, Access::Counter];

fn fetch_add_gives_each_value_once(world: &Comm, lab: &Lab) -> Result<()> {
    let each = lab.times(200);
    let total = (each * lab.size) as u64;
    let mut gather = world.plan_allgather::<u64>(each)?;
    for (kind, access) in KINDS.into_iter().flat_map(|kind| ACCESSES.map(|access| (kind, access))) {
        let owner = lab.agree(lab.size);
        let revoked = kind.expose(world, &[7, 0, 7], access, |region| {
            let counter = attach_one(world, owner, region)?;
            world.barrier()?;
            for value in gather.send_buf()? {
                *value = counter.fetch_add(1, 1)?;
            }
            assert!(gather.send_buf()?.is_sorted());
            gather.start()?;
            let fetched = gather.wait()?;
            fetched.sort_unstable();
            assert_eq!(fetched, Vec::from_iter(0..total), "{kind:?}, {access:?}");
            Ok(())
        })?;
        assert_eq!(revoked, [7, if lab.rank == owner { total } else { 0 }, 7]);
    }
    Ok(())
}

fn atomics_return_what_was_there_and_wrap(world: &Comm, lab: &Lab) -> Result<()> {
    const LOPSIDED: i64 = 0x0102_0304_0506_0708;
    for (kind, access) in KINDS.into_iter().flat_map(|kind| ACCESSES.map(|access| (kind, access))) {
        let revoked = kind.expose(world, &vec![i64::MAX; lab.size], access, |region| {
            let (words, mine) = (attach_one(world, 0, region)?, lab.rank);
            assert_eq!(words.fetch_add(mine, 1)?, i64::MAX);
            assert_eq!(words.compare_swap(mine, 0, 5)?, i64::MIN);
            assert_eq!(words.compare_swap(mine, i64::MIN, LOPSIDED)?, i64::MIN);
            assert_eq!(words.fetch_add(mine, -9)?, LOPSIDED);
            world.barrier()
        })?;
        assert_eq!(revoked, vec![if lab.rank == 0 { LOPSIDED - 9 } else { i64::MAX }; lab.size]);
    }
    Ok(())
}

/// The lock guards a count in another rank's memory, which a get and a put increment.
fn compare_swap_makes_a_lock(world: &Comm, lab: &Lab) -> Result<()> {
    let (each, me, keeper) = (lab.times(30), lab.rank as u64 + 1, lab.size - 1);
    for (kind, access) in KINDS.into_iter().flat_map(|kind| ACCESSES.map(|access| (kind, access))) {
        let guarded = world.expose(vec![0usize], Access::Write);
        let count = attach_one(world, keeper, &guarded)?;
        let lock = kind.expose(world, &[0u64], access, |region| {
            let lock = attach_one(world, 0, region)?;
            for _ in 0..each {
                while lock.compare_swap(0, 0, me)? != 0 {
                    lab.compute(Duration::from_micros(1 << lab.choose(10)));
                }
                count.put(0, &[fetch(&count, 0, 1)?[0] + 1])?;
                count.flush()?;
                assert_eq!(lock.compare_swap(0, me, 0)?, me);
            }
            world.barrier()
        })?;
        let total = if lab.rank == keeper { each * lab.size } else { 0 };
        assert_eq!((lock, guarded.revoke()?), (vec![0], vec![total]), "{kind:?}, {access:?}");
    }
    Ok(())
}
