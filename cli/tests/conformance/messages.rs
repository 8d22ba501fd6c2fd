//! Tagged messages.

use crate::data::{assert_fails, assert_same, pattern};
use crate::lab::Lab;
use farside::{Boundary, Comm, ErrorKind, Group, Layout, Op, Rank, Record, Result};

/// The longest frame on a network.
const FRAME: usize = 8192;
/// The default of `FARSIDE_UNEXPECTED_MAX`.
const UNEXPECTED_MAX: usize = 256 << 10;

cases! {
    also rxm, device: [3],
    every_size_reaches_every_rank_in_order: [1, 2, 3, 5],
    tags_are_received_in_any_order: [1, 2, 3],
    a_flood_passes_while_the_receiver_computes: [2, 3, 4],
    ranks_may_flood_each_other_and_themselves: [1, 2, 3],
    a_message_of_the_wrong_size_stays: [1, 2, 3],
    communicators_keep_their_traffic_apart: [1, 2, 3],
    long_and_short_messages_keep_their_order: [1, 2, 3],
    long_messages_move_while_the_other_end_computes: [2, 3],
    long_messages_are_not_copied_on_the_way: [2, 3],
    wildcards_take_the_oldest: [1, 2, 3, 4],
    a_synchronous_send_waits_for_its_receive: [2, 3],
    envelopes_flow_past_the_bound_on_unexpected_bytes: [2, 3],
    empty_messages_cost_credit: [2, 3],
    a_message_may_be_matched_while_it_comes_in: [1, 2, 3],
    layouts_differ_between_the_ends: [1, 2, 3],
    records_layouts_and_groups_travel: [3],
    a_dropped_receive_takes_nothing_and_a_dropped_send_arrives: [1, 2, 3],
}

fn receive(world: &Comm, from: Rank, tag: u32) -> Result<Vec<u8>> {
    let mut room = vec![0; FRAME + 1];
    let len = world.recv_into(from, tag, &mut room)?.bytes;
    assert_same(&room[len..], &[0; FRAME + 1][len..], "the room behind a message");
    room.truncate(len);
    Ok(room)
}

fn every_size_reaches_every_rank_in_order(world: &Comm, lab: &Lab) -> Result<()> {
    let sizes = [0, 1, 8, 24, 25, 32, 33, 200, 513, 4096, FRAME - 1, FRAME, 0, 3];
    for (size, to) in sizes.into_iter().flat_map(|size| (0..lab.size).map(move |to| (size, to))) {
        world.send(to, 0, &pattern((lab.rank, to, size), size))?;
    }
    for (from, size) in (0..lab.size).flat_map(|from| sizes.map(|size| (from, size))) {
        assert_same(
            &receive(world, from, 0)?,
            &pattern((from, lab.rank, size), size),
            (from, size),
        );
    }
    Ok(())
}

fn tags_are_received_in_any_order(world: &Comm, lab: &Lab) -> Result<()> {
    let tags = [0, 1, 1 << 20, u32::MAX];
    for (round, tag) in (0..3).flat_map(|round| tags.map(|tag| (round, tag))) {
        world.send(lab.above(1), tag, &[tag, round])?;
    }
    for (tag, round) in tags.into_iter().rev().flat_map(|tag| [0, 1, 2].map(|round| (tag, round))) {
        assert_eq!(world.recv::<[u32; 2]>(lab.above(lab.size - 1), tag)?, [tag, round]);
    }
    Ok(())
}

/// More messages than a mailbox or a receive queue holds, and then nearly all that may be unexpected.
fn flood(lab: &Lab, from: Rank) -> impl Iterator<Item = Vec<u8>> + use<> {
    let short = if lab.is_simulated() { 70 } else { lab.times(3000) };
    (0..short + 28).map(move |at| pattern((from, at), if at < short { 8 } else { FRAME }))
}

fn expect_flood(world: &Comm, lab: &Lab, from: Rank) -> Result<()> {
    flood(lab, from).enumerate().try_for_each(|(index, message)| {
        receive(world, from, 0).map(|found| assert_same(&found, &message, (from, index)))
    })
}

fn a_flood_passes_while_the_receiver_computes(world: &Comm, lab: &Lab) -> Result<()> {
    if lab.rank != 0 {
        flood(lab, lab.rank).try_for_each(|message| world.send(0, 0, &message))?;
    }
    lab.meet();
    lab.others().filter(|_| lab.rank == 0).try_for_each(|from| expect_flood(world, lab, from))
}

fn ranks_may_flood_each_other_and_themselves(world: &Comm, lab: &Lab) -> Result<()> {
    flood(lab, lab.rank).try_for_each(|message| world.send(lab.above(1), 0, &message))?;
    expect_flood(world, lab, lab.above(lab.size - 1))
}

fn a_message_of_the_wrong_size_stays(world: &Comm, lab: &Lab) -> Result<()> {
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    assert_fails(world.send(lab.size, 0, &[0u8]), ErrorKind::Argument, "no rank");
    world.send(to, 0, &[1u16, 2, 3])?;
    world.send(to, 0, &[4u64])?;

    let (mut short, mut wide) = ([9u16; 2], [9u32; 4]);
    assert_fails(world.recv::<u64>(from, 0), ErrorKind::Mismatch, "sent 6 bytes");
    assert_fails(world.recv::<u16>(from, 0), ErrorKind::Mismatch, "sent 6 bytes");
    assert_fails(world.recv_into(from, 0, &mut short), ErrorKind::Mismatch, "sent 6 bytes");
    assert_fails(world.recv_into(from, 0, &mut wide), ErrorKind::Mismatch, "sent 6 bytes");
    assert_eq!((short, wide), ([9; 2], [9; 4]));
    assert_eq!(world.recv::<[u16; 3]>(from, 0)?, [1, 2, 3]);
    assert_eq!(world.recv::<u64>(from, 0)?, 4);
    Ok(())
}

fn communicators_keep_their_traffic_apart(world: &Comm, lab: &Lab) -> Result<()> {
    let line = |parent: &Comm| parent.cartesian([0], [Boundary::Open]);
    let (child, sibling) = (line(world)?, line(world)?);
    let grandchild = line(&child)?;
    let all: [&Comm; 4] = [world, &child, &sibling, &grandchild];
    for (index, comm) in all.iter().enumerate() {
        comm.send(lab.above(1), 0, &[index])?;
    }
    for (index, comm) in all.iter().enumerate().rev() {
        comm.barrier()?; // planning it uses messages too
        assert_eq!(comm.recv::<usize>(lab.above(lab.size - 1), 0)?, index);
    }
    Ok(())
}

/// Around the eager limits of both lanes, and the size from which memory is registered.
const LONG: [usize; 7] =
    [FRAME + 1, 32 << 10, (32 << 10) + 1, 100_003, 128 << 10, 300_001, 3 << 20];

fn long_and_short_messages_keep_their_order(world: &Comm, lab: &Lab) -> Result<()> {
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    for size in lab.sizes(&LONG) {
        let mut mapped = world.allocate::<u8>(size)?;
        mapped.copy_from_slice(&pattern((lab.rank, 1), size));
        let mut first = world.plan_send(to, 0, pattern((lab.rank, 0), size))?;
        let mut second = world.plan_send(to, 0, mapped)?;
        let mut inbox = world.plan_recv(from, 0, vec![0u8; size + 1])?;
        for receive_first in [false, true] {
            if receive_first {
                inbox.start()?;
                world.barrier()?;
            }
            first.start()?;
            second.start()?;
            assert_fails(first.buf(), ErrorKind::Phase, "call wait first");
            world.send(to, 0, &[size])?;
            lab.dawdle();
            if !receive_first {
                inbox.start()?;
            }
            assert_eq!(inbox.wait()?.bytes, size);
            assert_same(inbox.buf()?, &[pattern((from, 0), size), vec![0]].concat(), size);
            assert_fails(world.recv::<u64>(from, 0), ErrorKind::Mismatch, "still there");
            assert_same(&world.recv_vec(from, 0)?.0, &pattern((from, 1), size), size);
            assert_eq!(world.recv::<usize>(from, 0)?, size);
            first.wait()?;
            second.wait()?;
        }
    }
    Ok(())
}

fn long_messages_move_while_the_other_end_computes(world: &Comm, lab: &Lab) -> Result<()> {
    for size in lab.sizes(&[40_000, 700_000]) {
        let message = pattern(size, size);
        if lab.rank == 0 {
            let mut outbox = world.plan_send(1, 0, message.clone())?;
            let mut inbox = world.plan_recv(1, 0, vec![0u8; size])?;
            outbox.start()?;
            inbox.start()?;
            lab.meet();
            assert_same(&inbox.into_inner()?, &message, size);
        } else {
            if lab.rank == 1 {
                assert_same(&world.recv_vec(0, 0)?.0, &message, size);
                world.send(0, 0, &message)?;
            }
            lab.meet();
        }
    }
    world.barrier()
}

fn long_messages_are_not_copied_on_the_way(world: &Comm, lab: &Lab) -> Result<()> {
    const SIZE: usize = 200_000;
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    let mut outbox = world.plan_send(to, 0, world.allocate::<u8>(SIZE)?)?;
    outbox.buf()?.copy_from_slice(&pattern(lab.rank, SIZE));
    let mut room = vec![0u8; SIZE];
    world.barrier()?;
    let before = world.stats();
    outbox.start()?;
    world.recv_into(from, 0, &mut room)?;
    outbox.wait()?;
    let after = world.stats();
    assert_same(&room, &pattern(from, SIZE), "the message");
    if lab.registers_everything() {
        assert_eq!(after.staged_bytes, before.staged_bytes);
        let read = (after.rdma_bytes - before.rdma_bytes) as usize;
        assert_eq!(read, if lab.are_apart(lab.rank, from) { SIZE } else { 0 });
    }
    lab.meet();
    Ok(())
}

fn wildcards_take_the_oldest(world: &Comm, lab: &Lab) -> Result<()> {
    assert_eq!(world.try_probe(None, 9)?, None);
    (1..=3).try_for_each(|tag| world.send(0, tag, &vec![lab.rank; tag as usize]))?;
    if lab.rank == 0 {
        let mut next = vec![1; lab.size];
        for _ in 0..lab.size {
            let status = world.probe(None, 2)?;
            assert_eq!((status.tag, status.count::<usize>()), (2, 2));
            assert_eq!(world.try_probe(None, 2)?, Some(status));
            assert_eq!(world.recv::<[usize; 2]>(None, 2)?, [status.source; 2]);
        }
        for _ in 0..2 * lab.size {
            let (values, status) = world.recv_vec::<usize>(None, None)?;
            assert_eq!(values, vec![status.source; next[status.source]]);
            assert_eq!(status.tag as usize, next[status.source]);
            next[status.source] += 2;
        }
    }
    world.barrier()?;

    // Of two receives that select a message, the one that was started first takes it.
    let from = lab.above(lab.size - 1);
    let mut any = world.plan_recv(None, None, vec![0u8])?;
    let mut exact = world.plan_recv(from, 5, vec![0u8])?;
    any.start()?;
    exact.start()?;
    world.barrier()?;
    [1u8, 2].into_iter().try_for_each(|value| world.send(lab.above(1), 5, &[value]))?;
    assert_eq!((any.into_inner()?, exact.into_inner()?), (vec![1], vec![2]));
    Ok(())
}

fn a_synchronous_send_waits_for_its_receive(world: &Comm, lab: &Lab) -> Result<()> {
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    for len in [0, 1] {
        let mut outbox = world.plan_send_sync(to, 0, vec![7u8; len])?;
        outbox.start()?;
        world.probe(from, 0)?;
        world.barrier()?;
        assert!(!outbox.test()?);
        world.barrier()?;
        assert_eq!(world.recv_vec::<u8>(from, 0)?.0, vec![7; len]);
        while !outbox.test()? {}
    }
    match lab.rank {
        0 => world.send_sync(1, 0, &[8u8]),
        1 => world.recv::<u8>(0, 0).map(|value| assert_eq!(value, 8)),
        _ => Ok(()),
    }
}

fn envelopes_flow_past_the_bound_on_unexpected_bytes(world: &Comm, lab: &Lab) -> Result<()> {
    const COUNT: usize = UNEXPECTED_MAX / FRAME + 8;
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    for round in 0..2 {
        let plan = |at| world.plan_send(to, 0, pattern((lab.rank, round, at), FRAME));
        let mut sends = (0..COUNT).map(plan).collect::<Result<Vec<_>>>()?;
        sends.iter_mut().try_for_each(|send| send.start())?;
        world.send(to, 1, &[0u8; 0])?;
        world.recv::<[u8; 0]>(from, 1)?;
        world.barrier()?;
        let gone =
            sends.iter_mut().map(|send| send.test().map(usize::from)).sum::<Result<usize>>()?;
        // A receiver returns credit a quarter at a time.
        assert!(
            (UNEXPECTED_MAX / 2..=UNEXPECTED_MAX).contains(&(gone * FRAME)),
            "{gone} have gone"
        );
        world.barrier()?;
        for at in 0..COUNT {
            assert_same(&receive(world, from, 0)?, &pattern((from, round, at), FRAME), at);
        }
        sends.iter_mut().try_for_each(|send| send.wait().map(drop))?;
    }
    Ok(())
}

fn empty_messages_cost_credit(world: &Comm, lab: &Lab) -> Result<()> {
    const FEW: usize = 20;
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    // Other messages take whatever credit there is, past which 256 empty ones may go.
    let filling =
        [FRAME; UNEXPECTED_MAX / FRAME].into_iter().chain((3..13).rev().map(|it| 1 << it));
    let lens = Vec::from_iter(filling.chain([0; 256 + FEW]));
    let plan = |&len| world.plan_send(to, 0, vec![0u8; len]);
    let mut sends = lens.iter().map(plan).collect::<Result<Vec<_>>>()?;
    sends.iter_mut().try_for_each(|send| send.start())?;
    world.barrier()?;
    for send in sends.iter_mut().rev().take(FEW) {
        assert!(!send.test()?, "the last ones wait for their receives");
    }
    world.barrier()?;
    lens.iter().try_for_each(|&len| receive(world, from, 0).map(|it| assert_eq!(it.len(), len)))?;
    sends.iter_mut().try_for_each(|send| send.wait().map(drop))
}

/// A probe returns at a message's first frame, so the receive meets the others on their way.
fn a_message_may_be_matched_while_it_comes_in(world: &Comm, lab: &Lab) -> Result<()> {
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    for size in lab.sizes(&[3 * FRAME + 5, 4 * FRAME, 5 * FRAME + 1, 100_000]) {
        for synchronous in [false, true] {
            let message = pattern((lab.rank, size), size);
            let mut send = match synchronous {
                true => world.plan_send_sync(to, 0, message),
                false => world.plan_send(to, 0, message),
            }?;
            send.start()?;
            assert_same(&world.recv_vec(from, 0)?.0, &pattern((from, size), size), size);
            send.wait()?;
        }
    }
    Ok(())
}

fn layouts_differ_between_the_ends(world: &Comm, lab: &Lab) -> Result<()> {
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    let every = |step: isize, count| Layout::vector(count, 1, step, &Layout::of::<u32>()).unwrap();
    for count in lab.sizes(&[1, 5, 2048, 2049, 40_000]) {
        let values = |rank: Rank| (0..3 * count as u32).map(move |at| at + rank as u32);
        let mut mapped = world.allocate::<u32>(count)?;
        mapped.iter_mut().zip(values(lab.rank).step_by(3)).for_each(|(to, value)| *to = value);
        let mut gapped = world.plan_send(to, 0, values(lab.rank).collect::<Vec<_>>())?;
        gapped.set_layout(&every(3, count))?;
        let mut dense = world.plan_send(to, 0, mapped)?;
        gapped.start()?;
        dense.start()?;
        let expected: Vec<_> =
            values(from).step_by(3).flat_map(|value| [value, u32::MAX]).collect();
        for _ in 0..2 {
            let mut room = vec![u32::MAX; 2 * count];
            let too_long = world.recv_layout(from, 0, &mut room, &every(2, count + 1));
            assert_fails(too_long, ErrorKind::Argument, "the buffer has");
            world.recv_layout(from, 0, &mut room, &every(2, count))?;
            assert!(room == expected, "{count} elements");
        }
        gapped.wait()?;
        dense.wait()?;
    }
    world.send_layout(to, 0, &[1u32, 2, 3], &every(2, 2))?;
    assert_eq!(world.recv::<[u32; 2]>(from, 0)?, [1, 3]);
    Ok(())
}

fn records_layouts_and_groups_travel(world: &Comm, lab: &Lab) -> Result<()> {
    #[derive(Record, Debug, PartialEq)]
    struct Cell {
        alive: bool,
        index: usize,
    }
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    let cells = |rank| [false, true].map(|alive| Cell { alive, index: usize::MAX - rank });
    world.send_records(to, 0, &cells(lab.rank))?;
    assert_eq!(world.recv_records::<Cell>(from, 0)?.0, cells(from));
    world.send(to, 0, &[2u8])?;
    assert_fails(
        world.recv_records::<bool>(from, 0),
        ErrorKind::Argument,
        "2 is not a valid `bool`",
    );

    world.send(to, 0, &world.group().exclude([lab.rank])?.to_bytes()?)?;
    let others = Group::from_bytes(&world.recv_vec(from, 0)?.0, lab.size)?;
    assert_eq!(others, world.group().exclude([from])?);
    world.send(to, 0, &Layout::vector(2, 1, 2, &Layout::of::<isize>())?.to_bytes()?)?;
    world.send_layout(
        to,
        1,
        &[-1isize, 0, 1],
        &Layout::from_bytes(&world.recv_vec(from, 0)?.0)?,
    )?;
    let mut values = world.recv::<[isize; 2]>(from, 1)?;
    world.allreduce(&mut values, Op::Sum)?;
    assert_eq!(values, [-3, 3]);
    Ok(())
}

fn a_dropped_receive_takes_nothing_and_a_dropped_send_arrives(
    world: &Comm,
    lab: &Lab,
) -> Result<()> {
    let (to, from) = (lab.above(1), lab.above(lab.size - 1));
    world.plan_recv(from, 0, vec![0u8; 200_000])?.start()?;
    world.barrier()?;
    world.plan_send(to, 0, pattern(lab.rank, 200_000))?.start()?;
    lab.dawdle();
    assert_same(&world.recv_vec(from, 0)?.0, &pattern(from, 200_000), "the message");
    Ok(())
}
