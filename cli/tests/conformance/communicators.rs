//! Making communicators, using several at once, and dropping them.

use crate::data::{assert_fails, assert_same, pattern};
use crate::lab::Lab;
use crate::trial::{Home, Task, Trial};
use farside::ErrorKind::Argument;
use farside::{Comm, Group, Likeness, Op, Rank, Result};

cases! {
    device: [4],
    split_orders_by_key_and_then_by_rank: [1, 2, 4, 5, 8],
    a_node_has_the_ranks_that_share_memory: [1, 3, 4],
    disjoint_groups_are_created_in_one_call: [2, 4, 5],
    a_group_needs_no_other_rank: [3, 4],
    contexts_keep_messages_apart: [1, 2, 4],
    overlapping_parts_run_collectives_at_once: [4, 6],
    dropping_does_not_disturb_a_slower_rank: [2, 3, 4],
}

/// Checks that `comm` has these ranks of the world, by its group and by what they send.
pub fn check_members(comm: &Comm, lab: &Lab, members: &[Rank]) -> Result<()> {
    assert_eq!(Vec::from_iter(comm.group().job_ranks()), members);
    assert_eq!((members[comm.rank()], comm.size()), (lab.rank, members.len()));
    let mut heard = vec![0; members.len()];
    comm.allgather(&[lab.rank], &mut heard)?;
    assert_eq!(heard, members);

    let (above, below) =
        ((comm.rank() + 1) % comm.size(), (comm.rank() + comm.size() - 1) % comm.size());
    comm.send(above, 0, &[lab.rank])?;
    assert_eq!(comm.recv::<Rank>(below, 0)?, members[below]);
    assert_fails(comm.send(comm.size(), 0, &[0u8]), Argument, "no rank");
    Ok(())
}

/// Each round splits what the last one left.
fn split_orders_by_key_and_then_by_rank(world: &Comm, lab: &Lab) -> Result<()> {
    for _ in 0..lab.times(10) {
        let (mut comm, mut members) = (Some(world.dup()), Vec::from_iter(0..lab.size));
        for _ in 0..2 {
            let colour = || [None, Some(0), Some(0), Some(0), Some(usize::MAX)][lab.agree(5)];
            let choices = (0..lab.size).map(|_| (colour(), [i64::MIN, -1, 0, 7][lab.agree(4)]));
            let (colours, keys): (Vec<_>, Vec<_>) = choices.unzip();
            let Some(parent) = comm else { continue };
            comm = parent.split(colours[lab.rank], keys[lab.rank])?;
            assert_eq!(comm.is_some(), colours[lab.rank].is_some());
            members.retain(|&rank| colours[rank] == colours[lab.rank]);
            members.sort_by_key(|&rank| keys[rank]);
            comm.iter().try_for_each(|comm| check_members(comm, lab, &members))?;
        }
    }
    Ok(())
}

fn a_node_has_the_ranks_that_share_memory(world: &Comm, lab: &Lab) -> Result<()> {
    let reversed = world.split(Some(0), -(lab.rank as i64))?.unwrap();
    let node = reversed.split_by_node();
    let near = (0..lab.size).rev().filter(|&rank| !lab.are_apart(rank, lab.rank));
    check_members(&node, lab, &Vec::from_iter(near))?;
    assert!(node.team().shape().one_node);
    assert_eq!(reversed.team().shape().one_node, node.size() == lab.size);
    Ok(())
}

fn disjoint_groups_are_created_in_one_call(world: &Comm, lab: &Lab) -> Result<()> {
    let members = Vec::from_iter((1..lab.size).rev().filter(|rank| rank % 2 == lab.rank % 2));
    let group =
        if lab.rank == 0 { Group::EMPTY } else { world.group().include(members.clone())? };
    let part = world.create(&group)?;
    assert_eq!(part.is_none(), lab.rank == 0);
    if let Some(part) = part {
        assert_fails(part.create(world.group()), Argument, "job rank 0");
        assert_fails(part.create_group(world.group(), 0), Argument, "job rank 0");
        check_members(&part.dup(), lab, &members)?;
    }
    // The rank that was left out is still in step.
    let copy = world.dup();
    assert_eq!(copy.group().compare(world.group()), Likeness::Identical);
    check_members(&copy, lab, &Vec::from_iter(0..lab.size))
}

/// Rank 0 stays out of the library, and rank 1 has one more communicator in its history.
fn a_group_needs_no_other_rank(world: &Comm, lab: &Lab) -> Result<()> {
    let members = Vec::from_iter(1..lab.size);
    if lab.rank == 1 {
        check_members(&world.create_group(&world.group().include([1])?, 5)?.unwrap(), lab, &[1])?;
        assert!(world.create_group(&world.group().include([2])?, 5)?.is_none());
    }
    if lab.rank != 0 {
        let group = world.group().exclude([0])?;
        let tags = if lab.rank == 1 { [5, 6, 5] } else { [5, 5, 6] };
        let mut parts = tags.map(|tag| (tag, world.create_group(&group, tag).unwrap().unwrap()));
        parts.sort_by_key(|(tag, _)| *tag);
        check_apart(&parts.map(|(_, part)| part), |part| check_members(part, lab, &members))?;
    }
    lab.meet();
    world.dup().barrier()
}

/// Leaves a message in each of `comms` while `work` uses them, and receives those in reverse.
fn check_apart(comms: &[Comm], work: impl Fn(&Comm) -> Result<()>) -> Result<()> {
    let partner = |comm: &Comm| comm.size() - 1 - comm.rank();
    for (index, comm) in comms.iter().enumerate() {
        comm.send(partner(comm), 1, &[index])?;
    }
    for (index, comm) in comms.iter().enumerate().rev() {
        work(comm)?;
        assert_eq!(comm.recv::<usize>(partner(comm), 1)?, index);
    }
    Ok(())
}

fn contexts_keep_messages_apart(world: &Comm, _: &Lab) -> Result<()> {
    let (first, all) = (world.dup(), world.group());
    let comms = [
        first.dup(),
        first.create_group(all, 0)?.unwrap(),
        world.dup(),
        world.create(all)?.unwrap(),
        world.create_group(all, 0)?.unwrap(),
        world.split(Some(0), 0)?.unwrap(),
        first,
    ];
    check_apart(&comms, Comm::barrier)
}

/// Every rank is in a pair, in a half of reversed order, and in the world.
fn overlapping_parts_run_collectives_at_once(world: &Comm, lab: &Lab) -> Result<()> {
    let pair = world.split(Some(lab.rank / 2), 0)?.unwrap();
    let half = world.split(Some(lab.rank % 2), -(lab.rank as i64))?.unwrap();
    let mut sums = Vec::new();
    for (comm, len) in [&pair, &half].into_iter().flat_map(|comm| [(comm, 1), (comm, 3000)]) {
        let mut sum = comm.plan_allreduce::<u64>(len, Op::BitOr)?;
        sum.send_buf()?.fill(1 << lab.rank);
        sums.push((sum, vec![comm.group().job_ranks().map(|rank| 1 << rank).sum::<u64>(); len]));
    }
    let mut trial = Trial::new(world, lab, Task::Allgather(5000), Home::Either)?;
    drop(pair);
    for run in 0..lab.times(10) {
        sums.rotate_left(lab.choose(4));
        sums.iter_mut().try_for_each(|(sum, _)| sum.start())?;
        trial.start()?;
        lab.dawdle();
        let mut root = [(lab.rank + run) as u32; 2000];
        half.broadcast(&mut root, 0)?;
        assert_eq!(root, [(half.group().job_rank(0)? + run) as u32; 2000]);
        trial.finish()?;
        for (sum, expected) in &mut sums {
            assert_eq!(sum.wait()?, expected);
            sum.recv_buf()?.fill(0);
        }
    }
    Ok(())
}

fn dropping_does_not_disturb_a_slower_rank(world: &Comm, lab: &Lab) -> Result<()> {
    for round in 0..lab.times(40) {
        let (comm, len, root) =
            (world.dup(), [8, 5000, 140_000][lab.agree(3)], lab.agree(lab.size));
        let (kind, expected) = (lab.agree(4), pattern(round, len));
        for _ in 0..=lab.agree(2) {
            let mut values = if lab.rank == root { expected.clone() } else { vec![0; len] };
            let mut all = vec![0; len * lab.size];
            lab.dawdle();
            match kind {
                0 => comm.broadcast(&mut values, root)?,
                1 => comm.allreduce(&mut values, Op::BitXor)?,
                2 => {
                    comm.allgather(&values, &mut all)?;
                    values = all[root * len..][..len].to_vec();
                }
                _ => {
                    comm.barrier()?;
                    continue;
                }
            }
            assert_same(&values, &expected, (round, kind));
        }
    }
    Ok(())
}
