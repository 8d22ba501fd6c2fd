//! Requests that must fail, change no memory, and leave the job as it was.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{KINDS, attach_all, attach_one, fetch, key_of};
use crate::lab::Lab;
use farside::{Access, Boundary, Comm, ErrorKind, Key, Op, Result};
use farside_transport::Job;
use farside_transport::sim::Sim;

cases! {
    device: [3],
    a_corrupt_or_foreign_key: [1, 2, 3],
    a_stale_key: [1, 2, 3],
    the_wrong_type: [1, 2, 3],
    the_wrong_access: [1, 2, 3],
    a_range_outside_the_region: [1, 2, 3],
    a_signal_for_another_owner: [2, 3],
    arguments_that_make_no_sense: [1, 2, 3],
    plans_that_differ: [2, 3],
}

/// The key of the first region of rank 0 in some other job.
fn foreign_key() -> Result<Key> {
    let job = |node| {
        let job = Job::start_simulated(node)?;
        farside::run_in(job, |world| Ok(world.expose(vec![0u8], Access::Write).key()))
    };
    Sim::new(0).run(1, job).remove(0)
}

#[test]
fn a_device_without_atomics_cannot_use_those_of_another() {
    let outcomes = Sim::new(0).atomics(true).run(2, |node| {
        if node.bootstrap.rank() == 1 {
            node.control.remove_atomics();
        }
        farside::run_in(Job::start_simulated(node)?, |world| {
            let region = world.expose(vec![0u64], Access::Counter);
            let with = world.attach::<u64>(key_of(world, 0, region.key())?);
            match world.rank() {
                0 => assert_eq!(with?.fetch_add(0, 1)?, 0),
                _ => assert_fails(with, ErrorKind::Device, "one kind of device"),
            }
            world.attach::<u64>(key_of(world, 1, region.key())?)?.fetch_add(0, 1)?;
            world.barrier()?;
            region.revoke()
        })
    });
    assert_eq!(outcomes.into_iter().collect::<Result<Vec<_>>>().unwrap(), [[1], [2]]);
}

fn a_corrupt_or_foreign_key(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(pattern(0, 100), Access::Write);
    let key = key_of(world, 0, region.key())?;
    for byte in 0..size_of::<Key>() {
        let mut corrupt = key;
        bytemuck::bytes_of_mut(&mut corrupt)[byte] ^= 1 << (byte % 8 * lab.choose(8) % 8);
        assert_fails(world.attach::<u8>(corrupt), ErrorKind::Key, "corrupt");
    }
    assert_fails(world.attach::<u8>(bytemuck::Zeroable::zeroed()), ErrorKind::Key, "corrupt");
    assert_fails(world.attach::<u8>(foreign_key()?), ErrorKind::Key, "another job");
    assert_same(&fetch(&world.attach(key)?, 0, 100)?, &pattern(0, 100), "the true key");
    world.barrier()
}

/// The successor takes the old region's place in the owner's tables, and likely in its memory.
fn a_stale_key(world: &Comm, _: &Lab) -> Result<()> {
    for kind in KINDS {
        let mut stale = None;
        kind.expose(world, &[1u64; 4], Access::Write, |region| {
            stale = Some((key_of(world, 0, region.key())?, attach_one(world, 0, region)?));
            world.barrier()
        })?;
        let (key, remote) = stale.unwrap();
        let successor = kind.expose(world, &[2u64; 4], Access::Write, |_| {
            world.barrier()?;
            assert_fails(world.attach::<u64>(key), ErrorKind::Key, "revoked");
            assert_fails(remote.put(0, &[3]), ErrorKind::Key, "rank 0 has revoked");
            assert_fails(remote.get(0, &mut [0]), ErrorKind::Key, "revoked");
            assert_fails(remote.put_signal(0, &[3], &remote, 1), ErrorKind::Key, "revoked");
            assert_fails(remote.fetch_add(0, 1), ErrorKind::Key, "revoked");
            assert_fails(remote.compare_swap(0, 2, 3), ErrorKind::Key, "revoked");
            world.flush_all()?;
            world.barrier()
        })?;
        assert_eq!(successor, [2; 4]);
    }
    Ok(())
}

fn the_wrong_type(world: &Comm, _: &Lab) -> Result<()> {
    for kind in KINDS {
        let revoked = kind.expose(world, &[1.5f64; 4], Access::Write, |region| {
            let key = key_of(world, 0, region.key())?;
            assert_fails(world.attach::<u64>(key), ErrorKind::Mismatch, "holds f64, not u64");
            assert_fails(world.attach::<f32>(key), ErrorKind::Mismatch, "not f32");
            assert_fails(world.attach::<[f64; 2]>(key), ErrorKind::Mismatch, "16 bytes");
            assert_eq!(fetch(&world.attach::<f64>(key)?, 0, 4)?, [1.5; 4]);
            world.barrier()
        })?;
        assert_eq!(revoked, [1.5; 4]);
    }
    Ok(())
}

fn the_wrong_access(world: &Comm, _: &Lab) -> Result<()> {
    let writable = world.expose(vec![5u64], Access::Write);
    assert_fails(writable.as_slice(), ErrorKind::Access, "read");
    let open = attach_one(world, 0, &writable)?;
    for kind in KINDS {
        for access in [Access::Read, Access::Counter] {
            let named = format!("Access::{access:?}");
            let revoked = kind.expose(world, &[5u64; 2], access, |region| {
                let remote = attach_one(world, 0, region)?;
                assert_fails(remote.put(0, &[1]), ErrorKind::Access, &named);
                assert_fails(remote.put_signal(0, &[1], &open, 0), ErrorKind::Access, &named);
                assert_fails(open.put_signal(0, &[1], &remote, 0), ErrorKind::Access, &named);
                if access == Access::Read {
                    assert_fails(region.wait_until(0, 9), ErrorKind::Access, &named);
                    assert_fails(remote.fetch_add(0, 1), ErrorKind::Access, &named);
                    assert_fails(remote.compare_swap(0, 5, 1), ErrorKind::Access, &named);
                    assert_eq!(fetch(&remote, 0, 2)?, [5; 2]);
                } else {
                    assert_fails(remote.get(0, &mut [0]), ErrorKind::Access, &named);
                    assert_eq!(remote.fetch_add(0, 0)?, 5);
                }
                world.barrier()
            })?;
            assert_eq!(revoked, [5; 2]);
        }
    }
    let constant = world.expose(vec![5u64], Access::Read);
    assert_fails(constant.write(0, &[1]), ErrorKind::Access, "Access::Read");
    assert_eq!((constant.as_slice()?, &writable.revoke()?[..]), (&[5][..], &[5][..]));
    Ok(())
}

fn a_range_outside_the_region(world: &Comm, _: &Lab) -> Result<()> {
    #[track_caller]
    fn outside<T>(outcome: Result<T>) {
        assert_fails(outcome, ErrorKind::Range, "a region of 4");
    }
    for kind in KINDS {
        let revoked = kind.expose(world, &[5u64; 4], Access::Write, |region| {
            let remote = attach_one(world, 0, region)?;
            // The last two are inside if their offsets wrap around.
            for (index, len) in [(4, 1), (3, 2), (0, 5), (5, 0), (usize::MAX, 2), (1 << 61, 1)] {
                let mut values = vec![1; len];
                outside(remote.put(index, &values));
                outside(remote.put_signal(index, &values, &remote, 0));
                outside(remote.get(index, &mut values));
                assert_eq!(values, vec![1; len]);
            }
            for index in [4, usize::MAX, 1 << 61] {
                outside(remote.put_signal(0, &[1], &remote, index));
                outside(remote.fetch_add(index, 1));
                outside(remote.compare_swap(index, 5, 1));
                outside(region.wait_until(index, 0));
            }
            remote.put(4, &[])?;
            assert_eq!(fetch(&remote, 3, 1)?, [5]);
            world.barrier()
        })?;
        assert_eq!(revoked, [5; 4]);
    }
    Ok(())
}

fn a_signal_for_another_owner(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![5u64; 2], Access::Write);
    let remotes = attach_all(world, &region)?;
    let signal = remotes[lab.above(1)].put_signal(0, &[1], &remotes[lab.above(2)], 1);
    assert_fails(signal, ErrorKind::Argument, "its signal to rank");
    world.flush_all()?;
    world.barrier()?;
    assert_eq!(region.revoke()?, [5; 2]);
    Ok(())
}

fn arguments_that_make_no_sense(world: &Comm, lab: &Lab) -> Result<()> {
    use ErrorKind::{Argument, Resource};
    assert_fails(world.send(lab.size, 0, &[0u8]), Argument, "no rank");
    assert_fails(world.recv::<u8>(usize::MAX, 0), Argument, "no rank");
    assert_fails(world.allocate::<u64>(usize::MAX), Argument, "more than any memory");
    assert_fails(world.allocate::<u8>(1 << 60), Resource, "");
    assert_fails(world.allocate::<u8>(usize::MAX), Resource, "");
    assert_fails(world.plan_broadcast::<u8>(1, lab.size), Argument, "no root");
    assert_fails(world.plan_allgather::<u8>(usize::MAX), Argument, "larger than any");
    assert_fails(world.plan_allreduce::<u8>(1 << 60, Op::Sum), Resource, "");
    assert_fails(world.plan_allreduce::<f64>(1, Op::BitXor), Argument, "f64");
    assert_fails(world.cartesian([lab.size + 1], [Boundary::Open]), Argument, "grid");
    let line = world.cartesian([0], [Boundary::Open])?;
    assert_fails(line.plan_exchange::<u8>(&[1]), Argument, "side");
    world.barrier()
}

/// In each of these, every rank exchanges data with a rank that disagrees.
fn plans_that_differ(world: &Comm, lab: &Lab) -> Result<()> {
    use ErrorKind::Mismatch;
    // Only partners compare, so here each rank differs from all the others.
    assert_fails(world.plan_allreduce::<u64>(10 + lab.rank, Op::Sum), Mismatch, "allreduce of 1");
    let op = [Op::Sum, Op::Max, Op::Min][lab.rank];
    assert_fails(world.plan_allreduce::<u64>(1, op), Mismatch, "by M");
    assert_fails(world.plan_allgather::<u8>(5000 + lab.rank), Mismatch, "of 500");
    let other = match lab.rank {
        0 => world.plan_barrier().err(),
        1 => world.plan_allgather::<u8>(1).err(),
        _ => world.plan_allreduce::<u8>(1, Op::Sum).err(),
    };
    assert_fails(other.map_or(Ok(()), Err), Mismatch, "must plan the same");
    let len = if lab.rank == 1 { 2 } else { 1 };
    let ring = world.cartesian([0], [Boundary::Periodic])?;
    assert_fails(ring.plan_exchange::<u8>(&[len, len]), Mismatch, "expects");

    let mut agreed = world.plan_allreduce::<u64>(1, Op::Sum)?;
    agreed.send_buf()?[0] = 1;
    agreed.start()?;
    assert_eq!(agreed.wait()?, [lab.size as u64]);
    Ok(())
}
