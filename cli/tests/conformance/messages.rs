//! Tagged messages.

use crate::data::{assert_fails, assert_same, pattern};
use crate::lab::Lab;
use farside::{Boundary, Comm, ErrorKind, MESSAGE_MAX, Rank, Result};

cases! {
    device: [3],
    every_size_reaches_every_rank_in_order: [1, 2, 3, 5],
    tags_are_received_in_any_order: [1, 2, 3],
    a_flood_passes_while_the_receiver_computes: [2, 3, 4],
    ranks_may_flood_each_other_and_themselves: [1, 2, 3],
    a_message_of_the_wrong_size_stays: [1, 2, 3],
    communicators_keep_their_traffic_apart: [1, 2, 3],
}

fn receive(world: &Comm, from: Rank, tag: u64) -> Result<Vec<u8>> {
    let mut room = vec![0; MESSAGE_MAX + 1];
    let len = world.recv_into(from, tag, &mut room)?;
    assert_same(&room[len..], &[0; MESSAGE_MAX + 1][len..], "the room behind a message");
    room.truncate(len);
    Ok(room)
}

fn every_size_reaches_every_rank_in_order(world: &Comm, lab: &Lab) -> Result<()> {
    let sizes = [0, 1, 8, 24, 25, 32, 33, 200, 513, 4096, MESSAGE_MAX - 1, MESSAGE_MAX, 0, 3];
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
    let tags = [0, 1, 1 << 40, u64::MAX];
    for (round, tag) in (0..3).flat_map(|round| tags.map(|tag| (round, tag))) {
        world.send(lab.above(1), tag, &[tag, round])?;
    }
    for (tag, round) in tags.into_iter().rev().flat_map(|tag| [0, 1, 2].map(|round| (tag, round))) {
        assert_eq!(world.recv::<[u64; 2]>(lab.above(lab.size - 1), tag)?, [tag, round]);
    }
    Ok(())
}

/// More messages than a mailbox or a receive queue holds, and then more bytes.
fn flood(lab: &Lab, from: Rank) -> impl Iterator<Item = Vec<u8>> + use<> {
    let short = if lab.is_simulated() { 70 } else { lab.times(3000) };
    (0..short + 40).map(move |at| pattern((from, at), if at < short { 8 } else { MESSAGE_MAX }))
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
    assert_fails(world.send(to, 0, &[0u8; MESSAGE_MAX + 1]), ErrorKind::Argument, "at most 8192");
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
