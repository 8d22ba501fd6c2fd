//! Locks in exposed words, with no window.

use crate::data::assert_fails;
use crate::exposed::{KINDS, Kind, attach_one, fetch, hear, tell};
use crate::lab::Lab;
use farside::Lock::{Exclusive, Shared};
use farside::{Access, Comm, ErrorKind, Remote, Result};
use std::time::Duration;

cases! {
    device: [3],
    writers_exclude_all_and_complete_their_puts: [1, 2, 3, 4],
    readers_hold_a_lock_together: [2, 3],
    a_lock_is_granted_while_its_owner_computes: [2, 3],
    waiters_take_a_lock_in_the_order_of_asking: [3, 5],
    revoking_a_lock_fails_its_waiters: [2, 3],
}

whole_jobs! {
    [rxe]: [3],
    a_holder_that_dies_fails_the_waiters: [3],
}

/// Locks on the owner's CPU, in mapped memory, and on its NIC.
const PLACES: [(Kind, Access); 3] =
    [(KINDS[0], Access::Write), (KINDS[1], Access::Write), (KINDS[1], Access::Counter)];

/// Computes until `length` ranks wait for the lock at index 0.
fn await_queue(lab: &Lab, locks: &Remote<u64>, length: usize) -> Result<()> {
    while (locks.fetch_add(0, 0)? >> 22) & 0xffff != length as u64 {
        lab.compute(Duration::from_micros(200));
    }
    Ok(())
}

/// The lock guards a block at another rank, each of whose words counts the writers so far.
fn writers_exclude_all_and_complete_their_puts(world: &Comm, lab: &Lab) -> Result<()> {
    const WORDS: usize = 300;
    let (each, keeper) = (lab.times(40), lab.size - 1);
    for (kind, access) in PLACES {
        let guarded = world.expose(vec![0usize; WORDS], Access::Write);
        let block = attach_one(world, keeper, &guarded)?;
        let words = kind.expose(world, &[7u64, 0], access, |region| {
            let locks = attach_one(world, 0, region)?;
            for lock in (0..each).flat_map(|_| [Exclusive, Shared]) {
                let held = locks.lock(1, lock)?;
                let counts = fetch(&block, 0, WORDS)?;
                assert_eq!(counts, [counts[0]; WORDS], "{kind:?}, {access:?}");
                if lock == Exclusive {
                    block.put(0, &[counts[0] + 1; WORDS])?;
                }
                if lab.choose(2) == 0 { held.unlock()? } else { drop(held) }
            }
            assert_fails(locks.lock(2, Shared), ErrorKind::Range, "index 2");
            world.barrier()
        })?;
        let total = if lab.rank == keeper { each * lab.size } else { 0 };
        assert_eq!((words, guarded.revoke()?), (vec![7, 0], vec![total; WORDS]));
    }
    Ok(())
}

fn readers_hold_a_lock_together(world: &Comm, _: &Lab) -> Result<()> {
    let region = world.expose(vec![0u64], Access::Counter);
    let locks = attach_one(world, 0, &region)?;
    let held = locks.lock(0, Shared)?;
    world.barrier()?;
    assert_eq!(locks.fetch_add(0, 0)?, world.size() as u64);
    world.barrier()?;
    held.unlock()?;
    world.barrier()
}

fn a_lock_is_granted_while_its_owner_computes(world: &Comm, lab: &Lab) -> Result<()> {
    for (kind, access) in PLACES {
        let words = kind.expose(world, &[0u64], access, |region| {
            let locks = attach_one(world, 0, region)?;
            for _ in (0..3).filter(|_| lab.rank > 0) {
                locks.lock(0, Exclusive)?.unlock()?;
            }
            lab.meet();
            Ok(())
        })?;
        assert_eq!(words, [0]);
    }
    Ok(())
}

/// Rank 0 is a reader, so a lock that favoured readers would let the even ranks in at once.
fn waiters_take_a_lock_in_the_order_of_asking(world: &Comm, lab: &Lab) -> Result<()> {
    for (kind, access) in PLACES {
        kind.expose(world, &[0u64, 0], access, |region| {
            let words = attach_one(world, lab.size - 1, region)?;
            if lab.rank > 0 {
                hear(world, 0)?;
            }
            let held = words.lock(0, [Shared, Exclusive][lab.rank % 2])?;
            assert_eq!(words.fetch_add(1, 1)?, lab.rank as u64, "{kind:?}, {access:?}");
            for rank in (1..lab.size).filter(|_| lab.rank == 0) {
                tell(world, rank)?;
                await_queue(lab, &words, rank)?;
            }
            held.unlock()?;
            world.barrier()
        })?;
    }
    Ok(())
}

fn revoking_a_lock_fails_its_waiters(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(world.allocate::<u64>(1)?, Access::Write);
    let locks = attach_one(world, 0, &region)?;
    let held = (lab.rank == 0).then(|| locks.lock(0, Exclusive)).transpose()?;
    world.barrier()?;
    if let Some(held) = held {
        await_queue(lab, &locks, lab.size - 1)?;
        region.revoke()?;
        assert_fails(held.unlock(), ErrorKind::Key, "revoked");
    } else {
        assert_fails(locks.lock(0, Shared), ErrorKind::Key, "revoked");
    }
    world.barrier()
}

fn a_holder_that_dies_fails_the_waiters(lab: &Lab) {
    let outcome = lab.run(|world| {
        let region = world.expose(world.allocate::<u64>(1)?, Access::Counter);
        let locks = attach_one(world, 1, &region)?;
        let held = (lab.rank == 0).then(|| locks.lock(0, Exclusive)).transpose()?;
        world.barrier()?;
        if held.is_some() {
            await_queue(lab, &locks, lab.size - 1)?;
            lab.die();
            std::mem::forget(held);
            return Err(farside::Error::new(ErrorKind::PeerFailed(0), "rank 0 died"));
        }
        locks.lock(0, Exclusive).map(drop)
    });
    assert_fails(outcome, ErrorKind::PeerFailed(0), "rank 0");
}
