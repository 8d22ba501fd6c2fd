//! Taking memory back, and dropping or forgetting what refers to it.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{KINDS, attach_all, attach_one, fetch, hear, key_of, tell};
use crate::lab::Lab;
use farside::{Access, Comm, ErrorKind, Op, Remote, Result};
use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

cases! {
    device: [3],
    revoking_needs_no_help_from_computing_peers: [2, 3, 4],
    every_put_that_succeeded_is_in_the_revoked_memory: [2, 3],
    every_atomic_that_succeeded_is_in_the_revoked_memory: [2, 3],
    attaching_may_race_with_revoking: [2, 3],
    a_remote_may_be_dropped_or_forgotten_with_puts_in_flight: [1, 2, 3],
    a_region_may_be_dropped_or_forgotten_while_it_is_used: [1, 2, 3],
    a_panic_revokes_borrowed_memory: [1, 2, 3],
}

mod a_refused_fetch_leaves_its_result_alone {
    tests!(@test sim, Sim, [2], Script::WholeJob(super::a_refused_fetch_leaves_its_result_alone));
}

mod revoking_waits_for_threads_that_take_no_lock {
    use super::revoking_waits_for_threads_that_take_no_lock as case;
    tests!([shm], [1, 2], Script::WholeJob(case));
}

/// The puts are long, so most revocations come in the middle of one.
fn revoking_waits_for_threads_that_take_no_lock(lab: &Lab) {
    const LEN: usize = 1 << 17;
    let round = |world: &Comm| {
        let region = world.expose(world.allocate::<u64>(2 * LEN)?, Access::Write);
        let remote = attach_one::<u64>(world, 0, &region)?;
        let fill = |half: usize| {
            let put = |count: u64| remote.put(half * LEN, &vec![count + 1; LEN]);
            let (count, error) = (0..).find_map(|it| Some((it, put(it).err()?))).unwrap();
            assert_fails::<()>(Err(error), ErrorKind::Key, "revoked");
            count
        };
        let (revoked, mut counts) = std::thread::scope(|scope| {
            let is_origin = lab.rank == lab.size - 1;
            let threads = [0, 1].map(|half| is_origin.then(|| scope.spawn(move || fill(half))));
            let revoked = (lab.rank == 0).then(|| {
                region.wait_until(0, 1).and(region.wait_until(LEN, 1)).unwrap();
                let memory = region.revoke().unwrap();
                [0, LEN - 1, LEN, 2 * LEN - 1].map(|index| memory[index])
            });
            (revoked, threads.map(|thread| thread.map_or(0, |it| it.join().unwrap())))
        });
        world.allreduce(&mut counts, Op::Sum)?;
        assert!(revoked.is_none_or(|it| it == [counts[0], counts[0], counts[1], counts[1]]));
        Ok(())
    };
    lab.run(|world| (0..20).try_for_each(|_| round(world))).unwrap();
}

/// A NIC fetches word by word, so the region goes while the call has hundreds under way.
fn a_refused_fetch_leaves_its_result_alone(lab: &Lab) {
    const LEN: usize = 1100;
    let main = |world: &Comm| {
        let region = world.expose(vec![7u64; LEN], Access::Words);
        let (words, mut before) = (attach_one(world, 0, &region)?, vec![0; LEN]);
        if lab.rank == 0 {
            region.wait_until(0, 8)?;
            region.revoke()?;
        } else {
            until_revoked(lab, |_| words.get_accumulate(0, &[1; LEN], &mut before, Op::Sum));
            before.fill(0);
        }
        world.flush_all()?;
        assert!(before == [0; LEN], "a result arrived after its call had failed");
        Ok(())
    };
    lab.run(main).unwrap();
}

/// Repeats `operation` until its region is revoked, and returns how often it succeeded.
fn until_revoked(lab: &Lab, mut operation: impl FnMut(usize) -> Result<()>) -> usize {
    let failure = (0..).find_map(|count| {
        if count % 16 == 15 {
            lab.compute(Duration::from_micros(count as u64));
        }
        operation(count).err().map(|error| (count, error))
    });
    let (count, error) = failure.unwrap();
    assert_fails::<()>(Err(error), ErrorKind::Key, "revoked");
    count
}

fn revoking_needs_no_help_from_computing_peers(world: &Comm, lab: &Lab) -> Result<()> {
    const EACH: usize = 20_000;
    for kind in KINDS {
        let mut remotes = None;
        let counter = world.expose(vec![0u64], Access::Counter);
        let revoked = kind.expose(world, &vec![0; EACH * lab.size], Access::Write, |region| {
            let (data, count) = (attach_one(world, 0, region)?, attach_one(world, 0, &counter)?);
            count.fetch_add(0, 1)?;
            data.put(EACH * lab.rank, &pattern(lab.rank, EACH))?; // and no flush
            remotes = Some((data, count));
            lab.meet();
            if lab.rank != 0 {
                lab.meet();
            }
            Ok(())
        })?;
        let counted = counter.revoke()?;
        if lab.rank == 0 {
            let expected: Vec<_> = (0..lab.size).map(|rank| pattern(rank, EACH)).collect();
            assert_same(&revoked, &expected.concat(), kind);
            assert_eq!(counted, [lab.size as u64]);
            lab.meet();
        }
        let (data, count) = remotes.unwrap();
        assert_fails(data.put(0, &[1]), ErrorKind::Key, "revoked");
        assert_fails(count.fetch_add(0, 1), ErrorKind::Key, "revoked");
    }
    Ok(())
}

/// Each origin fills a ring of blocks again and again, and flushes once in each round.
fn every_put_that_succeeded_is_in_the_revoked_memory(world: &Comm, lab: &Lab) -> Result<()> {
    const RING: usize = 5;
    for (kind, block) in KINDS.into_iter().flat_map(|kind| [(kind, 24), (kind, 9000)]) {
        let place = |rank: usize, count: usize| (rank * RING + count % RING) * block;
        let mut expected = vec![0; lab.size * RING * block];
        let revoked = kind.expose(world, &expected, Access::Write, |region| {
            let remote = attach_one(world, 0, region)?;
            world.barrier()?;
            if lab.rank == 0 {
                lab.compute(Duration::from_micros(1 << lab.choose(11)));
                return Ok(());
            }
            let count = until_revoked(lab, |count| {
                if count % RING == 0 {
                    remote.flush()?;
                }
                remote.put(place(lab.rank, count), &pattern((lab.rank, count), block))
            });
            world.send(0, 0, &[count])
        })?;
        for rank in lab.others().filter(|_| lab.rank == 0) {
            let total: usize = world.recv(rank, 0)?;
            for count in total.saturating_sub(RING)..total {
                let data = pattern((rank, count), block);
                expected[place(rank, count)..][..block].copy_from_slice(&data);
            }
        }
        assert_same(&revoked, &expected, (kind, block));
    }
    Ok(())
}

fn every_atomic_that_succeeded_is_in_the_revoked_memory(world: &Comm, lab: &Lab) -> Result<()> {
    for (kind, access) in KINDS.into_iter().flat_map(|k| [(k, Access::Write), (k, Access::Counter)])
    {
        let revoked = kind.expose(world, &[0u64], access, |region| {
            let remote = attach_one(world, 0, region)?;
            world.barrier()?;
            if lab.rank == 0 {
                lab.compute(Duration::from_micros(1 << lab.choose(11)));
                return Ok(());
            }
            world.send(0, 0, &[until_revoked(lab, |_| remote.fetch_add(0, 1).map(drop)) as u64])
        })?;
        if lab.rank == 0 {
            let total = lab.others().map(|rank| world.recv::<u64>(rank, 0)).sum::<Result<u64>>()?;
            assert_eq!(revoked, [total], "{kind:?}, {access:?}");
        }
    }
    Ok(())
}

fn attaching_may_race_with_revoking(world: &Comm, lab: &Lab) -> Result<()> {
    for kind in KINDS.into_iter().cycle().take(lab.times(60)) {
        kind.expose(world, &[5u64; 3], Access::Read, |region| {
            let key = key_of(world, 0, region.key())?;
            lab.dawdle();
            match world.attach::<u64>(key).and_then(|remote| fetch(&remote, 0, 3)) {
                Ok(values) => assert_eq!(values, [5; 3]),
                refused => assert_fails(refused, ErrorKind::Key, "revoked"),
            }
            Ok(())
        })?;
    }
    world.barrier()
}

fn a_remote_may_be_dropped_or_forgotten_with_puts_in_flight(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 30_000;
    for (kind, end) in
        KINDS.into_iter().flat_map(|k| [drop::<Remote<u8>>, forget].map(|end| (k, end)))
    {
        let revoked = kind.expose(world, &[0; LEN], Access::Write, |region| {
            let remote = attach_all(world, region)?.swap_remove(lab.above(1));
            remote.put(0, &pattern(remote.owner(), LEN))?;
            end(remote);
            lab.meet();
            Ok(())
        })?;
        assert_same(&revoked, &pattern(lab.rank, LEN), kind);
    }
    Ok(())
}

fn a_region_may_be_dropped_or_forgotten_while_it_is_used(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 20_000;
    let data = pattern(0, LEN);
    let mut buffer = world.allocate(LEN)?;
    buffer.copy_from_slice(&data);
    let regions = (world.expose(data.clone(), Access::Read), world.expose(buffer, Access::Read));
    let remotes = [attach_one(world, 0, &regions.0)?, attach_one(world, 0, &regions.1)?];
    world.barrier()?;
    drop(regions);
    let _successors = (vec![0xffu8; LEN], world.allocate::<u8>(LEN)?);
    for remote in remotes {
        until_revoked(lab, |_| {
            fetch(&remote, 0, LEN).map(|got| assert_same(&got, &data, "dropped"))
        });
    }

    // These last until the job ends.
    let regions = (
        world.expose(vec![0u64], Access::Counter),
        world.expose(world.allocate(1)?, Access::Write),
    );
    let remotes = [attach_one(world, 0, &regions.0)?, attach_one(world, 0, &regions.1)?];
    forget(regions);
    remotes.iter().try_for_each(|remote| remote.fetch_add(0, 1).map(drop))?;
    world.barrier()?;
    for remote in remotes {
        assert_eq!(remote.fetch_add(0, 0)?, lab.size as u64);
        forget(remote);
    }
    world.barrier()
}

fn a_panic_revokes_borrowed_memory(world: &Comm, lab: &Lab) -> Result<()> {
    struct Deliberate;
    let (next, previous) = (lab.above(1), lab.above(lab.size - 1));
    let (mut memory, mut remote) = (vec![0u8; 20_000], None);
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        world.with_exposed(&mut memory, Access::Write, |region| -> Result<()> {
            let remote = remote.insert(attach_all(world, region)?.swap_remove(next));
            remote.put(0, &pattern(next, remote.len()))?;
            lab.meet();
            resume_unwind(Box::new(Deliberate))
        })
    }));
    match panicked {
        Ok(failure) => return failure,
        Err(payload) if payload.is::<Deliberate>() => {}
        Err(payload) => resume_unwind(payload),
    }
    assert_same(&memory, &pattern(lab.rank, memory.len()), "the put before the panic");
    tell(world, previous)?;
    hear(world, next)?;
    assert_fails(remote.unwrap().put(0, &[1]), ErrorKind::Key, "revoked");
    Ok(())
}
