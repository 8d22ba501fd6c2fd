//! Regions with no window: waiting on them, overlapping in them, and which way they are reached.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{Exposed, KINDS, ORDERS, attach_all, attach_one, fetch, key_of};
use crate::lab::Lab;
use crate::pinning::limit_locked_memory;
use farside::{Access, Atomicity, Comm, Completion, ErrorKind, Op::Sum, Result, Strided};
use farside_transport::{Accumulate, Exposure, Memory, Part, Raw};
use std::time::Duration;

cases! {
    device: [3],
    a_notified_put_may_have_gaps_and_any_byte_order: [1, 2, 3],
    a_count_follows_earlier_accumulates: [1, 2, 3],
    places_may_be_empty: [2, 3],
    a_waiter_sees_every_kind_of_write: [2, 3],
    overlapping_accesses_harm_nothing_beside_them: [3, 4],
    library_memory_that_is_lent_back_is_mapped: [1, 2, 3],
    regions_on_the_same_memory_are_pinned_once: [2, 3],
    the_size_of_blocks_decides_how_they_move: [2, 3],
    a_flush_costs_by_the_peers_written_to: [3, 5],
    thousands_of_starts_need_no_wait_between_them: [2, 3],
}

mod a_rank_dies_with_a_lock {
    tests!([shm], [3], Script::WholeJob(super::a_rank_dies_with_a_lock));
}

mod a_region_may_exceed_the_memlock_limit {
    tests!([shm rxe], [2], Script::WholeJob(super::a_region_may_exceed_the_memlock_limit));
}

fn a_notified_put_may_have_gaps_and_any_byte_order(world: &Comm, lab: &Lab) -> Result<()> {
    for (kind, access) in KINDS.into_iter().zip([Access::Write, Access::Words, Access::Write]) {
        let (count, block) = [(1, 3), (300, 1), (3, 300)][lab.agree(3)];
        let (place, values) =
            (Strided { start: 1, block, stride: block + 1, count }, vec![0x0102; count * block]);
        let orders = [ORDERS[lab.agree(2)], ORDERS[lab.agree(2)]];
        kind.expose_in(orders[0], world, &[0i32; 1000], access, |inbox| {
            let counted = KINDS[lab.agree(3)].expose_in(
                orders[1],
                world,
                &[0u64],
                Access::Write,
                |counter| {
                    let (inboxes, counters) =
                        (attach_all(world, inbox)?, attach_all(world, counter)?);
                    inboxes[lab.above(1)].put_signal(place, &values, &counters[lab.above(1)], 0)?;
                    assert_eq!(counter.wait_until(0, 1)?, 1);
                    let is_put =
                        |at: usize| !at.is_multiple_of(block + 1) && at < count * (block + 1);
                    let expected = (0..1000).map(|at| if is_put(at) { 0x0102 } else { 0 });
                    assert!(expected.eq(inbox.contents()), "{kind:?}, {orders:?}, {place:?}");
                    world.barrier()
                },
            );
            assert_eq!(counted?, [1]);
            Ok(())
        })?;
    }
    Ok(())
}

/// A NIC lets a frame pass its atomics.
fn a_count_follows_earlier_accumulates(world: &Comm, lab: &Lab) -> Result<()> {
    for access in [Access::Write, Access::Words] {
        let sums = world.expose(vec![0u64; 4], access);
        let counter = world.expose(world.allocate::<u64>(1)?, Access::Write);
        let to_sums = attach_all(world, &sums)?.swap_remove(lab.above(1));
        let to_counter = attach_all(world, &counter)?.swap_remove(lab.above(1));
        for round in 1..=lab.times(80) as u64 {
            to_sums.accumulate(0, &[1; 3], Sum)?;
            to_sums.put_signal(3, &[round], &to_counter, 0)?;
            counter.wait_until(0, round)?;
            assert_eq!(sums.contents(), [round; 4], "{access:?}");
            world.barrier()?;
        }
    }
    Ok(())
}

fn places_may_be_empty(world: &Comm, lab: &Lab) -> Result<()> {
    let (no_blocks, no_indices) = (Strided { start: 1, block: 2, stride: 3, count: 0 }, &[0; 0]);
    let empty_blocks = Strided { block: 0, count: 3, ..no_blocks };
    for kind in KINDS {
        let ends = kind.expose(world, &[5u32; 2], Access::Write, |region| {
            let (remote, mut mine) = (&attach_all(world, region)?[lab.above(1)], [7; 2]);
            for place in [no_blocks, empty_blocks] {
                remote.put_from(place, &mine, no_indices)?;
                remote.put_from(no_indices, &mine, place)?;
                remote.get_into(place, &mut mine, place)?;
                remote.accumulate_from(place, &mine, place, Sum)?;
                remote.get_accumulate(place, &[], &mut [], Sum)?;
            }
            remote.flush()?;
            assert_eq!(mine, [7; 2]);
            world.barrier()
        })?;
        assert_eq!(ends, [5; 2]);
    }
    Ok(())
}

/// The writer first computes for long enough that the waiter sleeps, and sends nothing afterwards.
fn a_waiter_sees_every_kind_of_write(world: &Comm, lab: &Lab) -> Result<()> {
    for access in [Access::Write, Access::Words] {
        let mut word = world.allocate::<i64>(1)?;
        word[0] = 5;
        let region = world.expose(word, access);
        let remote = attach_one(world, 0, &region)?.with_completion(Completion::Remote);
        for (step, value) in [-1, 7, 3].into_iter().enumerate() {
            if lab.rank == lab.size - 1 {
                lab.compute(Duration::from_millis(5));
                match step {
                    0 => remote.put(0, &[value])?,
                    1 => remote.accumulate(0, &[8], Sum)?,
                    _ => drop(remote.swap(0, value)?),
                }
            } else if lab.rank == 0 {
                assert_eq!(region.wait_for(0, |word| word == value)?, value);
            }
            lab.meet();
        }
    }
    Ok(())
}

/// Puts, gets and sums that are not atomic all hit the odd elements at once.
fn overlapping_accesses_harm_nothing_beside_them(world: &Comm, lab: &Lab) -> Result<()> {
    let odd = Strided { start: 1, block: 1, stride: 2, count: 500 };
    for kind in KINDS {
        let ends = kind.expose(world, &[77u16; 1001], Access::Write, |region| {
            let remote = attach_one(world, 0, region)?.with_atomicity(Atomicity::None);
            let mut values = [lab.rank as u16; 500];
            world.barrier()?;
            for _ in 0..lab.times(100) {
                remote.put(odd, &values)?;
                remote.accumulate(odd, &values, Sum)?;
                remote.get(odd, &mut values)?;
            }
            remote.flush()?;
            world.barrier()
        })?;
        assert!(ends.iter().step_by(2).all(|&even| even == 77), "{kind:?}");
    }
    Ok(())
}

fn library_memory_that_is_lent_back_is_mapped(world: &Comm, lab: &Lab) -> Result<()> {
    let mut buffer = world.allocate::<u8>(20_000)?;
    let (inner, bytes) = (5001..15_000, pattern("lent", 9999));
    world.with_exposed(&mut buffer[inner.clone()], Access::Write, |region| {
        let (remote, frames) = (attach_one(world, 0, region)?, || world.stats().shm_frames);
        lab.meet();
        if lab.rank == 1.min(lab.size - 1) {
            let before = frames();
            remote.accumulate(0, &bytes, Sum)?;
            remote.flush()?;
            assert_same(&fetch(&remote, 0, bytes.len())?, &bytes, "the get");
            assert_eq!(frames(), before);
        }
        lab.meet();
        Ok::<_, farside::Error>(())
    })?;
    if lab.rank == 0 {
        assert_same(&buffer, &[&[0; 5001], &bytes[..], &[0; 5000]].concat(), "the buffer");
    }
    Ok(())
}

fn regions_on_the_same_memory_are_pinned_once(world: &Comm, lab: &Lab) -> Result<()> {
    let (transport, mut bytes) = (world.team().transport(), vec![0u8; 9000]);
    let all = Raw::of_mut(&mut bytes);
    // SAFETY: `bytes` is not used again until every region has been revoked.
    let expose =
        |bytes, access| transport.expose(unsafe { Memory::borrowed(bytes) }, Exposure::new(access));
    let whole = expose(all, Access::Write);
    let before = world.stats().registrations;
    let (again, part) = (expose(all, Access::Read), expose(all.slice(4100, 4000), Access::Write));
    assert_eq!(world.stats().registrations, before);
    whole.revoke()?;
    again.revoke()?;

    let remote = transport.attach(key_of(world, 0, part.key())?)?;
    if lab.rank == lab.size - 1 {
        remote.put(1, &pattern("part", 3999))?;
        remote.flush()?;
    }
    lab.meet();
    part.revoke()?;
    if lab.rank == 0 {
        assert_same(
            &bytes,
            &[&[0; 4101], &pattern("part", 3999)[..], &[0; 900]].concat(),
            "the part",
        );
    }
    Ok(())
}

fn the_size_of_blocks_decides_how_they_move(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![0u8; 50_000], Access::Write);
    let remote = attach_one(world, 0, &region)?;
    let uses_rdma = lab.are_apart(0, lab.rank) && lab.registers_everything();
    let blocks = |block, count| Strided { start: 0, block, stride: block + 8, count };
    // The blocks of the target and of the origin, and whether the NIC moves them alone.
    let ways = [
        (blocks(2000, 20), blocks(40_000, 1), true),
        (blocks(40_000, 1), blocks(100, 400), true),
        (blocks(2000, 20), blocks(8, 5000), true),
        (blocks(8, 4), blocks(32, 1), true),
        (blocks(8, 3000), blocks(24_000, 1), false),
    ];
    lab.meet();
    for (way, (target, origin, is_direct)) in ways.into_iter().enumerate() {
        if lab.rank == lab.size - 1 {
            let (sent, mut back) = (pattern(way, 80_000), vec![0; 80_000]);
            let before = world.stats().rdma_bytes;
            remote.put_from(target, &sent, origin)?;
            remote.flush()?;
            remote.get_into(target, &mut back, origin)?;
            let moved = 2 * target.block * target.count * usize::from(is_direct);
            assert!(!uses_rdma || world.stats().rdma_bytes - before == moved as u64, "way {way}");
            let is_used =
                |at: usize| at % origin.stride < origin.block && at / origin.stride < origin.count;
            let expected =
                Vec::from_iter((0..).zip(sent).map(|(at, it)| it * u8::from(is_used(at))));
            assert_same(&back, &expected, way);
        }
    }
    lab.meet();
    Ok(())
}

fn a_flush_costs_by_the_peers_written_to(world: &Comm, lab: &Lab) -> Result<()> {
    let region = world.expose(vec![0u64; lab.size], Access::Write);
    let remotes = attach_all(world, &region)?;
    let sent = || world.stats().shm_frames + world.stats().work_requests;
    world.flush_all()?;
    lab.meet();
    if lab.rank == lab.size - 1 {
        remotes[0].put(0, &[1])?;
        remotes[1].put(0, &[1])?;
        let mut costs = Vec::new();
        for flush in
            [&|| world.flush(0), &|| world.flush(0), &|| world.flush_all(), &|| world.flush_all()]
                as [&dyn Fn() -> Result<()>; 4]
        {
            let before = sent();
            flush()?;
            costs.push(sent() - before);
        }
        // A lane may return credits meanwhile, but only if a flush has let it poll.
        assert_eq!(costs[1] + costs[3], 0, "{costs:?}");
        // Closing a connection flushes it too.
        assert!(costs[0] > 0 && costs[2] > 0 || !lab.keeps_connections(), "{costs:?}");
    }
    lab.meet();
    assert_eq!(region.revoke()?[0], u64::from(lab.rank < 2));
    Ok(())
}

/// The owner computes, and the origin neither tests nor waits until the end.
fn thousands_of_starts_need_no_wait_between_them(world: &Comm, lab: &Lab) -> Result<()> {
    const COUNT: u64 = 1100;
    let region = world.expose(vec![0u64], Access::Write);
    let remote = attach_one(world, 0, &region)?;
    lab.meet();
    if lab.rank == lab.size - 1 {
        let adds = (0..COUNT).map(|_| remote.start_get_accumulate(0, vec![1], vec![0], Sum));
        let adds = adds.collect::<Result<Vec<_>>>()?;
        assert!(adds[0].test()?, "the starts made no progress");
        for (add, count) in adds.into_iter().zip(0..) {
            assert_eq!(add.wait()?[1], [count]);
        }
    }
    lab.meet();
    Ok(())
}

/// It works on any lane. A network draws one warning, which names the limit and the bytes wanted.
fn a_region_may_exceed_the_memlock_limit(lab: &Lab) {
    let (log, is_local) = (tempfile::NamedTempFile::new().unwrap(), lab.is_quick());
    limit_locked_memory(if is_local { 64 << 10 } else { 6 << 20 });
    let outcome = lab.run(|world| {
        world.barrier()?; // the lane's own queues need more than the limit
        limit_locked_memory(64 << 10);
        let stderr = rustix::io::dup(std::io::stderr()).unwrap();
        rustix::stdio::dup2_stderr(&log).unwrap();
        let regions = [(); 2].map(|()| world.expose(vec![0u8; 1 << 20], Access::Write));
        rustix::stdio::dup2_stderr(stderr).unwrap();

        let (remotes, bytes) = (attach_all(world, &regions[0])?, pattern("large", 1 << 20));
        remotes[lab.above(1)].put(0, &bytes)?;
        world.flush_all()?;
        assert_same(&fetch(&remotes[lab.above(1)], 0, bytes.len())?, &bytes, "the get");
        lab.meet();
        Ok(())
    });
    outcome.unwrap();
    let said = std::fs::read_to_string(log.path()).unwrap();
    let names_all = ["RLIMIT_MEMLOCK", "65536", "1048576"].iter().all(|it| said.contains(it));
    assert!(
        if is_local { said.is_empty() } else { names_all && said.lines().count() == 1 },
        "{said}"
    );
}

/// Rank 1 is killed in the middle of a sum into rank 0's memory, as it reads its operand.
fn a_rank_dies_with_a_lock(lab: &Lab) {
    extern "C" fn die(_: libc::c_int) {
        // SAFETY: a handler may call this.
        unsafe { libc::raise(libc::SIGKILL) };
    }
    let outcome = lab.run(|world| {
        let transport = world.team().transport();
        let region = transport.expose(transport.allocate(8)?, Exposure::new(Access::Write));
        let remote = transport.attach(key_of(world, 0, region.key())?)?;
        lab.meet();
        if lab.rank == 1 {
            println!("{}", crate::lab::PASSED);
            let sum = Accumulate::new(farside_datatype::Element::U32, Sum)?;
            // SAFETY: the process ends at its first access to the operand.
            unsafe {
                libc::signal(libc::SIGSEGV, die as *const () as libc::sighandler_t);
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
                let page = libc::mmap(std::ptr::null_mut(), 8, libc::PROT_NONE, flags, -1, 0);
                remote.start_accumulate(
                    sum,
                    &Part::bytes(0, 8),
                    &Raw::new(page.cast(), 8).into(),
                    None,
                )?;
            }
            unreachable!("the operand cannot be read");
        }
        loop {
            remote.fetch_add(0, 1)?;
        }
    });
    assert_fails::<()>(outcome, ErrorKind::PeerFailed(1), "rank 1");
}

mod full_only {
    use super::*;

    cases! {
        processes only, device: [2],
        a_count_may_be_longer_than_31_bits: [2],
    }

    /// Only the target takes that much memory: origins use one block over and over.
    fn a_count_may_be_longer_than_31_bits(world: &Comm, lab: &Lab) -> Result<()> {
        const BLOCK: usize = 251 << 10;
        let blocks = if lab.is_quick() { (1 << 31) / BLOCK + 1 } else { 3 };
        let repeated = farside::Layout::vector(blocks, BLOCK, 0, &farside::Layout::of::<u8>())?;
        let (len, block) = (if lab.rank == 0 { blocks * BLOCK } else { 0 }, pattern("long", BLOCK));
        let doubled = Vec::from_iter(block.iter().map(|byte| byte.wrapping_mul(2)));
        for kind in &KINDS[..2] {
            let sums = kind.expose_plainly(world, &vec![0u8; len], Access::Write, |region| {
                let (remote, mut last) = (attach_one(world, 0, region)?, vec![0; BLOCK]);
                if lab.rank == 1 {
                    remote.put_from(0, &block, (0, &repeated))?;
                    remote.flush()?;
                    remote.accumulate_from(0, &block, (0, &repeated), Sum)?;
                    remote.flush()?;
                    remote.get_into(0, &mut last, (0, &repeated))?;
                    assert_same(&last, &doubled, "the last block");
                }
                world.barrier()
            })?;
            assert!(sums.chunks(BLOCK).all(|sums| sums == doubled), "{kind:?}");
        }
        Ok(())
    }
}
