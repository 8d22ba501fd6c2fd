//! Put, get, flush and signals.

use crate::data::{assert_same, pattern};
use crate::exposed::{Exposed, KINDS, Kind, attach_all, attach_one, fetch, hear, key_of, tell};
use crate::lab::Lab;
use farside::{Access, Comm, Result};

cases! {
    also rxm, device: [3],
    puts_and_gets_move_their_bytes_and_no_others: [1, 2, 3],
    an_empty_region_can_be_used: [1, 2, 3],
    after_a_flush_a_third_rank_sees_the_put: [3, 4],
    flush_all_covers_every_owner_and_region: [3, 4],
    a_signal_covers_earlier_puts: [1, 2, 3],
    a_signal_needs_nothing_more_of_its_origin: [2, 3],
    a_flush_covers_a_signal: [2, 3],
    everything_completes_while_the_owner_computes: [2, 3, 5],
}

/// Sizes around each threshold: an inline write, data that travels with its signal, a full active
/// message of each lane, registration for one operation, and a full mailbox.
const SIZES: &[usize] = &[
    0, 1, 8, 9, 63, 257, 1024, 1025, 8192, 8193, 32_768, 32_769, 131_071, 131_072, 300_001,
    3_000_017,
];

const GUARD: usize = 67;

fn puts_and_gets_move_their_bytes_and_no_others(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, next) = (lab.rank, lab.above(1));
    for kind in KINDS {
        let sizes = lab.sizes(SIZES);
        let len = sizes.iter().max().unwrap() + 2 * GUARD;
        let [mut mine, mut theirs] = [me, next].map(|owner| pattern(owner, len));
        let revoked = kind.expose(world, &mine.clone(), Access::Write, |region| {
            let remote = attach_all(world, region)?.swap_remove(next);
            assert_eq!((remote.owner(), remote.len()), (next, len));
            for &size in &sizes {
                let at = [0, len - size, lab.agree(len - size)][lab.agree(3)];
                let mut source = pattern((next, size), size);
                theirs[at..][..size].copy_from_slice(&source);
                remote.put(at, &source)?;
                source.fill(0); // it may be reused at once
                remote.flush()?;
                world.barrier()?;
                mine[at..][..size].copy_from_slice(&pattern((me, size), size));
                assert_same(&region.contents(), &mine, ("put", kind, at, size));

                let from = lab.choose(len - size + 1);
                let mut sink = pattern("guard", size + 2 * GUARD);
                let mut expected = sink.clone();
                remote.get(from, &mut sink[GUARD..][..size])?;
                expected[GUARD..][..size].copy_from_slice(&theirs[from..][..size]);
                assert_same(&sink, &expected, ("get", kind, from, size));
                world.barrier()?;
            }
            Ok(())
        })?;
        assert_same(&revoked, &mine, kind);
    }
    Ok(())
}

fn an_empty_region_can_be_used(world: &Comm, _: &Lab) -> Result<()> {
    for kind in KINDS {
        let revoked = kind.expose::<u64>(world, &[], Access::Write, |region| {
            for remote in attach_all(world, region)? {
                assert!(remote.is_empty());
                remote.put(0, &[])?;
                remote.get(0, &mut [])?;
                remote.flush()?;
            }
            world.barrier()
        })?;
        assert_eq!(revoked, []);
    }
    Ok(())
}

/// The origin's next message to the owner would push the put through, so it sends none.
fn after_a_flush_a_third_rank_sees_the_put(world: &Comm, lab: &Lab) -> Result<()> {
    for kind in KINDS {
        kind.expose(world, &[0u8; 9000], Access::Write, |region| {
            for (owner, remote) in attach_all(world, region)?.iter().enumerate() {
                let [origin, witness] = [1, 2].map(|distance| (owner + distance) % lab.size);
                for round in 0..lab.times(40) {
                    let data = pattern((owner, round), [8, 200, 9000][round % 3]);
                    if lab.rank == origin {
                        remote.put(0, &data)?;
                        remote.flush()?;
                        tell(world, witness)?;
                        hear(world, witness)?;
                    } else if lab.rank == witness {
                        hear(world, origin)?;
                        assert_same(&fetch(remote, 0, data.len())?, &data, (kind, round));
                        tell(world, origin)?;
                    }
                }
            }
            world.barrier()
        })?;
    }
    Ok(())
}

fn flush_all_covers_every_owner_and_region(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 2000;
    let vector = world.expose(vec![0u8; LEN], Access::Write);
    let buffer = world.expose(world.allocate::<u8>(LEN)?, Access::Write);
    let mut remotes = attach_all(world, &vector)?;
    remotes.extend(attach_all(world, &buffer)?);
    for round in 0..lab.times(60) {
        let [origin, witness] = [round % lab.size, (round + 1) % lab.size];
        let data = |index: usize| pattern((round, index), LEN);
        if lab.rank == origin {
            for (index, remote) in remotes.iter().enumerate() {
                remote.put(0, &data(index))?;
            }
            world.flush_all()?;
            tell(world, witness)?;
        } else if lab.rank == witness {
            hear(world, origin)?;
            for (index, remote) in remotes.iter().enumerate().rev() {
                assert_same(&fetch(remote, 0, LEN)?, &data(index), (round, index));
            }
        }
    }
    world.barrier()
}

/// The earlier put, the signal's own data and its counter may each be reached in another way.
fn a_signal_covers_earlier_puts(world: &Comm, lab: &Lab) -> Result<()> {
    use Kind::{Borrowed, Buffer, Vector};
    let (me, next) = (lab.rank, lab.above(1));
    for kinds @ [first, second, third] in [
        [Buffer, Buffer, Buffer],
        [Vector, Buffer, Buffer],
        [Buffer, Vector, Buffer],
        [Buffer, Buffer, Vector],
        [Borrowed, Borrowed, Borrowed],
    ] {
        let sizes = lab.sizes(&[0, 1, 1024, 1025, 8193, 140_000]);
        let zeroes = vec![0u8; *sizes.iter().max().unwrap()];
        first.expose(world, &zeroes, Access::Write, |earlier| {
            let to_earlier = attach_all(world, earlier)?.swap_remove(next);
            let revoked = second.expose(world, &zeroes, Access::Write, |later| {
                let to_later = attach_all(world, later)?.swap_remove(next);
                let counts = third.expose(world, &[7u64, 0, 7], Access::Write, |counter| {
                    let to_counter = attach_all(world, counter)?.swap_remove(next);
                    for (count, (&one, &other)) in (1..).zip(sizes.iter().zip(sizes.iter().rev())) {
                        to_earlier.put(0, &pattern((next, count), one))?;
                        to_later.put_signal(0, &pattern((next, !count), other), &to_counter, 1)?;
                        assert_eq!(counter.wait_until(1, count)?, count);
                        let what = (kinds, one, other);
                        assert_same(&earlier.contents()[..one], &pattern((me, count), one), what);
                        assert_same(
                            &later.contents()[..other],
                            &pattern((me, !count), other),
                            what,
                        );
                        world.barrier()?;
                    }
                    Ok(())
                })?;
                assert_eq!(counts, [7, sizes.len() as u64, 7]);
                Ok(())
            });
            revoked.map(drop)
        })?;
    }
    Ok(())
}

/// Each burst fills the lane, so that the last count has to queue. Then its origin computes.
fn a_signal_needs_nothing_more_of_its_origin(world: &Comm, lab: &Lab) -> Result<()> {
    let (bytes, mut count) = (vec![1u8; 140_000], 0);
    let now = || world.team().transport().now();
    let data = world.expose(bytes.clone(), Access::Write);
    let counter = world.expose(vec![0u64], Access::Write);
    let (to_data, to_counter) = (attach_one(world, 0, &data)?, attach_one(world, 0, &counter)?);
    for round in 0..lab.times(60) {
        let burst = 1 + lab.agree(20) as u64;
        count += burst;
        if lab.rank == lab.size - 1 {
            (1..burst).try_for_each(|_| to_data.put_signal(0, &[], &to_counter, 0))?;
            to_data.put_signal(0, &bytes[..[2000, bytes.len()][round % 2]], &to_counter, 0)?;
        } else if lab.rank == 0 {
            counter.wait_until(0, count)?;
        }
        let returned = now();
        lab.meet();
        // The origin's agent would find a count that was left behind, but only at its next tick.
        let is_late = lab.rank == lab.size - 1 && (now() - returned).as_millis() > 200;
        assert!(!(lab.is_simulated() && is_late), "the count stayed in the outbox");
    }
    Ok(())
}

fn a_flush_covers_a_signal(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![0u64; 2], Access::Write);
    let remote = attach_all(world, &region)?.swap_remove(lab.above(1));
    for round in 1..=lab.times(30) as u64 {
        lab.meet();
        if lab.rank == 0 {
            remote.put_signal(0, &[round], &remote, 1)?;
            remote.flush()?;
        }
        lab.meet();
        assert_eq!(region.contents(), [if lab.rank == 1 { round } else { 0 }; 2]);
    }
    Ok(())
}

fn everything_completes_while_the_owner_computes(world: &Comm, lab: &Lab) -> Result<()> {
    const EACH: usize = 70_000;
    let origins = lab.size as u64 - 1;
    for kind in KINDS {
        let rounds = world.stats().agent_rounds;
        let words = world.expose(vec![0u64; 3], Access::Write);
        let counter = world.expose(vec![0u64], Access::Counter);
        let initial = vec![0u8; EACH * (lab.size - 1)];
        let revoked = kind.expose(world, &initial, Access::Write, |region| {
            let mut keys = [region.key(), words.key(), counter.key()];
            for key in &mut keys {
                *key = key_of(world, 0, *key)?;
            }
            lab.meet();
            if lab.rank != 0 {
                let data = world.attach::<u8>(keys[0])?;
                let (words, counter) = (world.attach::<u64>(keys[1])?, world.attach(keys[2])?);
                let (at, mine) = (EACH * (lab.rank - 1), pattern(lab.rank, EACH));
                data.put(at + 10, &mine[10..])?;
                data.put_signal(at, &mine[..10], &words, 0)?;
                world.flush_all()?;
                assert_same(&fetch(&data, at, EACH)?, &mine, kind);
                assert!(words.fetch_add(1, 1)? < origins && counter.fetch_add(0, 1u64)? < origins);
                words.compare_swap(2, 0, 9)?;
            }
            lab.meet();
            Ok(())
        })?;
        if lab.rank == 0 {
            let expected: Vec<_> = lab.others().map(|rank| pattern(rank, EACH)).collect();
            assert_same(&revoked, &expected.concat(), kind);
            assert_eq!(
                (words.revoke()?, counter.revoke()?),
                (vec![origins, origins, 9], vec![origins])
            );
            assert!(world.stats().agent_rounds > rounds);
        }
    }
    Ok(())
}
