//! Windows and their epochs, and the separate memory model.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{fetch, hear, key_of, tell};
use crate::lab::Lab;
use farside::ErrorKind::{Epoch, Range};
use farside::Lock::{Exclusive, Shared};
use farside::{Access, ByteOrder, Comm, ErrorKind, Model, Op, Rank, Result, WindowOptions};
use std::time::Duration;

cases! {
    device: [3],
    a_fence_completes_puts_for_all: [1, 2, 3, 5],
    completing_covers_puts_through_the_nodes_nic: [1, 3],
    lock_all_takes_only_what_it_touches: [3, 8],
    lock_all_passes_waiting_writers: [3],
    ranks_may_differ_in_byte_order: [2, 3],
    a_call_outside_its_epoch_changes_nothing: [1, 3],
    a_put_and_a_store_to_its_neighbour_both_last: [2, 3],
    a_window_publishes_and_refreshes_by_the_range: [2, 3],
    containers_come_and_go_in_a_dynamic_window: [1, 2, 3],
}

whole_jobs! {
    [mixed]: [3],
    an_epoch_with_a_rank_that_has_finished_fails: [2, 3],
}

const SEPARATE: WindowOptions = WindowOptions::USUAL.with_model(Model::Separate);

fn a_fence_completes_puts_for_all(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 3000;
    let window = world.window(world.allocate::<u8>(LEN * lab.size)?)?;
    let mut found = vec![0; LEN * lab.size];
    for round in 0..lab.times(30) {
        window.fence()?;
        let mine = pattern((round, lab.rank), LEN);
        (0..lab.size).try_for_each(|rank| window.put(rank, LEN * lab.rank, &mine))?;
        window.fence()?;
        window.read(0, &mut found)?;
        let parts = Vec::from_iter((0..lab.size).map(|rank| pattern((round, rank), LEN)));
        assert_same(&found, &parts.concat(), round);
    }
    assert_same(&window.free()?, &found, "what comes back");
    Ok(())
}

/// With a NIC's atomics, a put to this node goes through the NIC, while the signal of `complete` is a
/// CPU store.
fn completing_covers_puts_through_the_nodes_nic(world: &Comm, lab: &Lab) -> Result<()> {
    let options = WindowOptions::USUAL.with_nic_atomics(true);
    let window = world.window_with(vec![0u64], options)?;
    let (own, mut found) = (world.group().include([lab.rank])?, [0]);
    for round in 1..=lab.times(30) as u64 {
        window.post(&own).and_then(|()| window.start(&own))?;
        window.put(lab.rank, 0, &[round])?;
        window.complete().and_then(|()| window.wait())?;
        window.read(0, &mut found)?;
        assert_eq!(found, [round]);
    }
    window.free().map(drop)
}

/// The others hold their own locks all the while, so taking any of those would hang.
fn lock_all_takes_only_what_it_touches(world: &Comm, lab: &Lab) -> Result<()> {
    let window = world.window(vec![0u64])?;
    if lab.rank > 1 {
        window.lock(lab.rank, Exclusive)?;
    }
    world.barrier()?;
    if lab.rank == 0 {
        let epoch = || {
            window.lock_all()?;
            window.put(1, 0, &[5])?;
            window.flush_all()?;
            window.flush(lab.size - 1)?;
            window.unlock_all()
        };
        epoch()?;
        let before = world.stats().connections;
        epoch()?;
        if lab.keeps_connections() {
            assert_eq!(world.stats().connections, before);
        }
    }
    lab.meet();
    if lab.rank > 1 {
        window.unlock(lab.rank)?;
    }
    assert_eq!(window.free()?, [if lab.rank == 1 { 5 } else { 0 }]);
    Ok(())
}

/// Rank 0 holds its lock until rank 2 has read, and rank 1 waits for that lock meanwhile.
fn lock_all_passes_waiting_writers(world: &Comm, lab: &Lab) -> Result<()> {
    let (window, mut value) = (world.window(vec![1u64])?, [0]);
    match lab.rank {
        0 => {
            window.lock(0, Shared)?;
            tell(world, 1)?;
            hear(world, 2)?;
            window.unlock(0)?;
        }
        1 => {
            window.lock(2, Shared).and_then(|()| window.unlock(2))?;
            hear(world, 0)?;
            tell(world, 2)?;
            window.lock(0, Exclusive)?;
            window.put(0, 0, &[2])?;
            window.unlock(0)?;
        }
        _ => {
            hear(world, 1)?;
            lab.compute(Duration::from_millis(30)); // so that the writer is likely to be queued
            window.lock_all()?;
            window.get(0, 0, &mut value)?;
            window.unlock_all()?;
            assert_eq!(value, [1]);
            tell(world, 0)?;
        }
    }
    assert_eq!(window.free()?, [if lab.rank == 0 { 2 } else { 1 }]);
    Ok(())
}

fn ranks_may_differ_in_byte_order(world: &Comm, lab: &Lab) -> Result<()> {
    let order = [ByteOrder::Big, ByteOrder::Little][lab.rank % 2];
    let window = world.window_with(vec![0u32; 2], WindowOptions::USUAL.with_order(order))?;
    let mut found = [0; 2];
    window.write(0, &[0x01ff])?;
    window.fence()?;
    window.with(lab.above(1), |remote| remote.accumulate(0, &[1], Op::Sum))?;
    window.put(lab.above(1), 1, &[0x0102])?;
    window.fence()?;
    window.read(0, &mut found)?;
    assert_eq!(found, [0x0200, 0x0102]);
    let stored = if order == ByteOrder::Big { u32::to_be } else { u32::to_le };
    assert_eq!(window.free()?, found.map(stored));
    Ok(())
}

fn a_call_outside_its_epoch_changes_nothing(world: &Comm, lab: &Lab) -> Result<()> {
    let (mut window, next) = (world.window(vec![0u32; 2])?, lab.above(1));
    assert_fails(window.put(next, 0, &[1]), Epoch, "no epoch is open");
    assert_fails(window.with(next, |remote| remote.put(0, &[1])), Epoch, "no epoch is open");
    assert_fails(window.flush(next), Epoch, "passive epoch");
    assert_fails(window.unlock(next), Epoch, "has not called lock");
    assert_fails(window.complete(), Epoch, "Call start first");
    assert_fails(window.wait(), Epoch, "Call post first");
    assert_fails(window.lock(lab.size, Shared), ErrorKind::Argument, "no rank");
    assert_fails(window.private(), ErrorKind::Access, "unified");
    assert_fails(window.write(2, &[1]), Range, "not inside");

    window.fence()?;
    assert_fails(window.put(next, 1, &[1, 1]), Range, "window of 8 bytes");
    assert_fails(window.put(next, usize::MAX, &[1]), Range, "window of 8 bytes");
    window.lock(next, Shared)?; // the refused puts opened no epoch
    assert_fails(window.fence(), Epoch, "Unlock it first");
    window.unlock(next)?;
    assert_eq!((window.len_at(next)?, window.free()?), (2, vec![0, 0]));

    if lab.size > 1 {
        let options = if lab.rank == 1 { SEPARATE } else { WindowOptions::USUAL };
        assert_fails(world.window_with(vec![0u8], options), ErrorKind::Mismatch, "memory model");
        let order = if lab.rank == 1 { ByteOrder::FOREIGN } else { ByteOrder::NATIVE };
        let options = WindowOptions::USUAL.with_order(order);
        let kind = if lab.rank == 1 { ErrorKind::Argument } else { ErrorKind::Resource };
        assert_fails(world.window_with(vec![[0u8; 3]], options), kind, "window of numbers");
        assert_fails(world.dynamic_window::<[u8; 3], Vec<_>>(options), kind, "window of numbers");
    }
    Ok(())
}

/// With no window. Rank 0 stores the even bytes, and its peer puts the odd ones.
fn a_put_and_a_store_to_its_neighbour_both_last(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 2100;
    let mut region = world.expose_separate(vec![9u8; LEN], Access::Write)?;
    let remote = world.attach::<u8>(key_of(world, 0, region.key())?)?;
    let (is_owner, is_peer) = (lab.rank == 0, lab.rank == lab.size - 1);
    if is_peer {
        [1, 1023, 1025, LEN - 1].into_iter().try_for_each(|index| remote.put(index, &[2]))?;
        remote.flush()?;
    }
    world.barrier()?;
    if is_owner {
        assert_eq!(region[..], [9; LEN], "a put reached the private copy");
        region.iter_mut().step_by(2).for_each(|byte| *byte = 1);
        region.publish(..1025)?;
        region.refresh(1..=1023)?;
        assert_eq!([&region[..4], &region[1022..1026]], [[1, 2, 1, 9], [1, 2, 1, 9]]);
        assert_fails(region.publish(1..LEN + 1), Range, "not inside");
    }
    world.barrier()?;
    assert_eq!(fetch(&remote, 1022, 5)?, [1, 2, 1, 2, 9]);
    world.barrier()?;
    let end = region.revoke()?.split_off(LEN - 3);
    assert_eq!(end, if is_owner { [9, 1, 2] } else { [9; 3] });
    Ok(())
}

fn a_window_publishes_and_refreshes_by_the_range(world: &Comm, lab: &Lab) -> Result<()> {
    let (mut window, next) = (world.window_with(vec![0u16; 4], SEPARATE)?, lab.above(1));
    let public = |window: &farside::Window<u16>| window.with(next, |remote| fetch(remote, 0, 4));
    window.lock_all()?;
    world.barrier()?;
    window.private()?[..2].fill(1);
    window.put(next, 2, &[2, 2])?;
    window.flush(next)?;
    world.barrier()?;
    assert_eq!(window.private()?, [1, 1, 0, 0]);
    window.publish(..1)?;
    window.refresh(3..)?;
    world.barrier()?;
    assert_eq!((public(&window)?, window.private()?), (vec![1, 0, 2, 2], &mut [1, 1, 0, 2][..]));
    world.barrier()?;
    window.sync()?;
    world.barrier()?;
    assert_eq!((public(&window)?, window.private()?), (vec![1, 1, 2, 2], &mut [1, 1, 2, 2][..]));
    window.unlock_all()?;
    window.free().map(drop)
}

/// Enough containers are attached and detached that the directory is replaced, and addresses are used
/// again.
fn containers_come_and_go_in_a_dynamic_window(world: &Comm, lab: &Lab) -> Result<()> {
    let options = [WindowOptions::USUAL, SEPARATE][lab.agree(2)];
    let window = world.dynamic_window::<usize, Vec<_>>(options)?;
    let (next, previous) = (lab.above(1), lab.above(lab.size - 1));
    let lasting = window.attach(vec![1])?;
    let put = |rank: Rank, address, value| {
        window.lock(rank, Shared)?;
        let outcome = window.with_attached(rank, address, |remote| remote.put(0, &[value]));
        window.unlock(rank).and(outcome)
    };
    for round in 0..4 {
        (0..25).try_for_each(|_| window.detach(window.attach(vec![0; 1 + round])?).map(drop))?;
        let mine = window.attach(vec![0; 1 + round])?;
        world.send(previous, 0, &[mine])?;
        let theirs: u64 = world.recv(next, 0)?;
        put(next, theirs, round + 10)?;
        assert_fails(put(next, theirs + 1, 0), Range, "starts at");
        world.barrier()?;
        assert_eq!(window.detach(mine)?[0], round + 10);
        assert_fails(window.detach(mine), ErrorKind::Argument, "no memory");
        world.barrier()?;
        assert_fails(put(next, theirs, 0), Range, "has attached");
        world.barrier()?;
    }
    put(lab.rank, lasting, 2)?;
    assert_eq!(window.free_all()?, [[2]]);
    Ok(())
}

fn an_epoch_with_a_rank_that_has_finished_fails(lab: &Lab) {
    let main = |world: &Comm| {
        let (window, first) = (world.window(vec![0u8])?, world.group().include([0])?);
        if lab.rank > 0 {
            window.post(&first)?;
        }
        world.barrier()?;
        if lab.rank > 0 {
            assert_fails(window.wait(), ErrorKind::PeerLeft(0), "the call to complete");
            window.start(&first)?;
            assert_fails(window.put(0, 0, &[1]), ErrorKind::PeerLeft(0), "the call to post");
        }
        Ok(())
    };
    lab.run(main).unwrap();
}
