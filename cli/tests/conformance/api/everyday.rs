//! The everyday calls, and their forms for any sizes.

use super::{LONG, block, neighbours};
use crate::data::assert_fails;
use crate::lab::Lab;
use farside::{Comm, ErrorKind, Message, Op::Sum, Result};

pub fn the_everyday_collectives_are_methods(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, size, root) = (lab.rank, lab.size, lab.agree(lab.size));
    let sum_below = |ranks: usize| (1..=ranks).sum::<usize>();
    let (mut reduced, mut scanned, mut before) = ([me + 1], [me + 1], [7]);
    world.reduce(&mut reduced, Sum, root)?;
    world.scan(&mut scanned, Sum)?;
    world.exscan(&[me + 1], &mut before, Sum)?;
    assert_eq!(reduced, [if me == root { sum_below(size) } else { me + 1 }]);
    assert_eq!((scanned, before), ([sum_below(me + 1)], [if me == 0 { 7 } else { sum_below(me) }]));

    let sent = Vec::from_iter((0..size).flat_map(|to| block(me, to, 3)));
    let mut all = vec![0; 3 * size];
    world.alltoall(&sent, &mut all)?;
    assert_eq!(all, Vec::from_iter((0..size).flat_map(|from| block(from, me, 3))));
    let (mut gathered, mut own) = (vec![0; if me == root { 3 * size } else { 0 }], [0; 3]);
    world.gather(&block(me, root, 3), &mut gathered, root)?;
    assert!(me != root || gathered == all);
    world.scatter(&sent, &mut own, root)?;
    assert_eq!(own[..], block(root, me, 3));
    world.reduce_scatter(&sent, &mut own, Sum)?;
    assert_eq!(own[2], (0..size).map(|from| block(from, me, 3)[2]).sum());
    assert_fails(world.alltoall(&sent, &mut all[1..]), ErrorKind::Argument, "receive buffer");
    Ok(())
}

pub fn blocks_of_any_sizes_arrive_in_rank_order(world: &Comm, lab: &Lab) -> Result<()> {
    let (me, size) = (lab.rank, lab.size);
    for most in [1, 4, 5, 12, 14, 100, LONG / 4] {
        let (root, lens) =
            (lab.agree(size), Vec::from_iter((0..size * size).map(|_| lab.agree(most))));
        let between = |from, to| block(from, to, lens[from * size + to]);
        let mine = Vec::from_iter((0..size).map(|to| between(me, to)));
        let due = |to| {
            let blocks = Vec::from_iter((0..size).map(|from| between(from, to)));
            (blocks.concat(), Vec::from_iter(blocks.iter().map(Vec::len)))
        };
        assert_eq!(world.alltoallv(&mine)?, due(me).0);
        assert_eq!(world.alltoallv_with_lens(&mine)?, due(me));
        assert_eq!(world.allgatherv(&mine[0])?, due(0).0);
        assert_eq!(world.allgatherv_with_lens(&mine[0])?, due(0));
        assert_eq!(world.gatherv(&mine[root], root)?, (me == root).then(|| due(root).0));
        assert_eq!(world.gatherv_with_lens(&mine[root], root)?, (me == root).then(|| due(root)));
        assert_eq!(world.scatterv(&mine, root)?, between(root, me));
        let mut values = Vec::with_capacity(most);
        values.extend(&mine[0]);
        let memory = values.as_ptr();
        world.broadcast_vec(&mut values, root)?;
        assert_eq!((values.as_ptr(), values), (memory, between(root, 0)));
    }
    // Around the most bytes that travel with their size, in blocks that lie back to back.
    for len in 23..=25 {
        let bytes = Vec::from_iter((0..len * size).map(|index| index as u8));
        let blocks = Vec::from_iter(bytes.chunks(len));
        assert_eq!(world.scatterv(&blocks, 0)?, blocks[me]);
        assert_eq!(world.alltoallv(&blocks)?, blocks[me].repeat(size));
        let mut values = if me == 0 { blocks[0].to_vec() } else { Vec::new() };
        world.broadcast_vec(&mut values, 0)?;
        assert_eq!(values, blocks[0]);
    }
    assert_fails(world.alltoallv(&vec![[0u8]; size + 1]), ErrorKind::Argument, "a block each");
    assert_fails(world.gatherv(&[0u8], size), ErrorKind::Argument, "no root");
    let mut kept = vec![7];
    assert_fails(world.broadcast_vec(&mut kept, size), ErrorKind::Argument, "no root");
    assert_eq!(kept, [7]);
    if me == 0 {
        assert_eq!(world.allgatherv(&[1u8; 3])?.len(), 3 + 8 * (size - 1));
        [3, 99].into_iter().try_for_each(|len| world.broadcast_vec(&mut vec![1u8; len], 0))?;
    } else {
        assert_fails(world.allgatherv(&[1u64]), ErrorKind::Mismatch, "no whole number of `u64`");
        for mut values in [vec![7u64], vec![7; 20]] {
            assert_fails(world.broadcast_vec(&mut values, 0), ErrorKind::Mismatch, "no whole");
            assert!(values.is_empty());
        }
    }
    Ok(())
}

pub fn a_ring_swaps_long_messages_in_one_call(world: &Comm, lab: &Lab) -> Result<()> {
    let (next, previous) = neighbours(lab);
    for len in [0, 1, LONG] {
        let mut ghost = vec![0; len + 1];
        let status =
            world.sendrecv((next, 5, &block(lab.rank, next, len)), (previous, None, &mut ghost))?;
        assert_eq!((status.source, status.tag, status.count::<u64>()), (previous, 5, len));
        assert_eq!(ghost[..len], block(previous, lab.rank, len));
    }
    assert_fails(
        world.sendrecv((next, 0, &[0]), (lab.size, 0, &mut [0])),
        ErrorKind::Argument,
        "rank",
    );
    // Two ranks that refuse each other's long message do not wait for each other.
    if lab.size <= 2 {
        let refused = world.sendrecv((next, 6, &vec![0u64; LONG]), (previous, None, &mut [0u64]));
        assert_fails(refused, ErrorKind::Mismatch, "do not fit");
    }
    Ok(())
}

pub fn a_matched_message_is_kept_from_other_receives(world: &Comm, lab: &Lab) -> Result<()> {
    let (next, previous) = neighbours(lab);
    assert!(world.try_matched_probe(None, 9)?.is_none());
    let sends = [LONG, 2, LONG, 3]
        .map(|len| world.start_send(next, 1, block(lab.rank, next, len)).unwrap());
    let first = world.matched_probe(previous, None)?;
    assert_eq!(world.recv_vec::<u64>(previous, 1)?.0, block(previous, lab.rank, 2));
    let refusal = first.recv_into(&mut [0u64; 2]).unwrap_err();
    let first: Message = refusal.take_buffers().unwrap();
    assert_eq!((refusal.kind(), first.status().count::<u64>()), (ErrorKind::Mismatch, LONG));
    assert_eq!(first.recv_vec::<u64>()?, block(previous, lab.rank, LONG));
    drop(world.matched_probe(previous, 1)?); // its sender must not wait for ever
    let mut last = [0; 4];
    assert_eq!(world.matched_probe(previous, 1)?.recv_into(&mut last)?.count::<u64>(), 3);
    assert_eq!(last[..3], block(previous, lab.rank, 3));
    farside::wait_all(sends).map(drop)
}
