//! Accumulates and layouts: every element, gaps on all sides, both byte orders, and all guarantees.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{KINDS, ORDERS, attach_all, attach_one, fetch, key_of};
use crate::lab::Lab;
use farside::Op::{self, Sum};
use farside::{Access, Action, Atomicity, ByteOrder, Comm, Completion, ErrorKind, Layout, Order};
use farside::{Ordering, Result, Strided};
use farside_datatype::{Element, F64I32, I16I32, Kernel};
use farside_transport::{Accumulate, Data, Exposure, Memory, Part, Raw};

cases! {
    device: [3],
    layouts_select_the_target: [1, 2, 3],
    many_small_blocks_arrive: [2, 3],
    evenly_spaced_blocks_are_updated_as_by_a_loop: [1, 2, 3],
    every_element_takes_every_action: [1, 2, 3],
    pairs_keep_their_padding: [1, 2, 3],
    swaps_form_one_chain: [3, 4],
    accumulates_keep_their_order: [2, 3],
    sums_of_all_ranks_are_atomic: [2, 3, 4],
    whole_operations_are_never_seen_in_part: [3, 4],
    bad_updates_change_nothing: [1, 2, 3],
}

/// The blocks run either way, overlap or not, and cross the borders of locks and of frames.
fn evenly_spaced_blocks_are_updated_as_by_a_loop(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 30_000;
    let shapes = [(1, 2), (1, -3), (3, 7), (5, -5), (2, 1), (1, 0), (33, 40), (2, 5000)];
    for kind in KINDS {
        let mut expected = vec![0u32; LEN];
        kind.expose(world, &expected.clone(), Access::Write, |region| {
            let remote = attach_all(world, region)?.swap_remove(lab.above(1));
            for (block, stride) in shapes {
                let step = isize::unsigned_abs(stride);
                let count = ((LEN - 50) / step.max(1)).min(lab.times(5000).max(300));
                let start = lab.choose(10) + if stride < 0 { (count - 1) * step } else { 0 };
                let layout = Layout::vector(count, block, stride, &Layout::of::<u32>())?;
                let firsts = (0..count).map(|at| start.wrapping_add_signed(at as isize * stride));
                let indices = Vec::from_iter(firsts.flat_map(|first| first..first + block));
                let values = Vec::from_iter((0..indices.len()).map(|_| lab.choose(1000) as u32));
                for action in [Sum.into(), Action::Replace] {
                    let mut before = vec![0; values.len()];
                    remote.get_accumulate((start, &layout), &values, &mut before, action)?;
                    for ((&index, &value), &fetched) in indices.iter().zip(&values).zip(&before) {
                        assert_eq!(fetched, expected[index], "{kind:?}, {block}, {stride}");
                        expected[index] =
                            value + if action == Action::Replace { 0 } else { fetched };
                    }
                    assert!(fetch(&remote, 0, LEN)? == expected, "{kind:?}, {block}, {stride}");
                }
            }
            world.barrier()
        })?;
    }
    Ok(())
}

fn layouts_select_the_target(world: &Comm, lab: &Lab) -> Result<()> {
    let blocks = Layout::indexed(&[(2, 2), (2, 6)], &Layout::of::<f64>())?;
    let tile = Layout::subarray(&[4, 4], &[2, 2], &[1, 1], Order::C, &Layout::of::<i32>())?;
    for kind in KINDS {
        for (order, distance) in
            ORDERS.into_iter().zip([0, 1]).chain(ORDERS.into_iter().zip([1, 0]))
        {
            let sums = kind.expose_in(order, world, &[10.0; 8], Access::Write, |region| {
                let target = &attach_all(world, region)?[lab.above(distance)];
                target.accumulate((0, &blocks), &[1.0, 2.0, 3.0, 4.0], Sum)?;
                target.flush()?;
                lab.meet();
                Ok(())
            })?;
            assert_eq!(
                sums,
                [10.0, 10.0, 11.0, 12.0, 10.0, 10.0, 13.0, 14.0],
                "{kind:?}, {order:?}"
            );
            let matrix = kind.expose_in(order, world, &[0; 16], Access::Write, |region| {
                let target = attach_all(world, region)?[lab.above(distance)]
                    .with_completion(Completion::Remote);
                target.put((0, &tile), &[1, 2, 3, 4])?;
                lab.meet();
                Ok(())
            })?;
            assert_eq!(
                matrix,
                [0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 0, 0, 0],
                "{kind:?}, {order:?}"
            );
        }
    }
    Ok(())
}

fn many_small_blocks_arrive(world: &Comm, lab: &Lab) -> Result<()> {
    const COUNT: usize = 50_000;
    let (evens, values) =
        (Vec::from_iter((0..COUNT).map(|i| 2 * i)), Vec::from_iter(1..=COUNT as i32));
    for kind in [KINDS[lab.agree(2)], KINDS[2]] {
        let slots = kind.expose(world, &[0; 2 * COUNT], Access::Write, |region| {
            let target = attach_one(world, 0, region)?;
            if lab.rank == lab.size - 1 {
                target.put(&evens, &values)?;
                target.flush()?;
                let mut back = vec![0; COUNT];
                target.get(&evens, &mut back)?;
                assert!(back == values, "{kind:?}");
            }
            lab.meet();
            Ok(())
        })?;
        assert!(lab.rank != 0 || slots.chunks(2).zip(&values).all(|(two, &i)| two == [i, 0]));
    }
    Ok(())
}

/// Against the kernels themselves, on two blocks of elements that lie at an odd address.
fn every_element_takes_every_action(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 1 + 7 * 32;
    let transport = world.team().transport();
    let actions = Op::ALL.iter().map(|&op| op.into()).chain([Action::Replace, Action::Keep]);
    let all = Element::ALL.iter().flat_map(|&it| actions.clone().map(move |action| (it, action)));
    let all: Vec<_> = all.filter(|&(it, action)| Accumulate::new(it, action).is_ok()).collect();
    for (order, in_library) in ORDERS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let len = LEN * lab.size;
        let memory =
            if in_library { transport.allocate(len)? } else { Memory::from_vec(vec![0u8; len]) };
        let region = transport.expose(memory, Exposure { order, ..Exposure::new(Access::Write) });
        let (remote, mine) = (transport.attach(key_of(world, 0, region.key())?)?, LEN * lab.rank);
        for &(element, action) in all.iter().filter(|_| lab.is_quick() || lab.choose(16) == 0) {
            let (one, size) = (Layout::from(element), element.size());
            // With these bytes no float is NaN, whose payload would be unspecified.
            let values = |name| {
                Vec::from_iter(pattern((name, element), 7 * size).iter().map(|it| it & 0x3f | 0x80))
            };
            let (before, operand) = (values(0), values(1));
            let mut after = before.clone();
            match action {
                Action::Combine(op) => {
                    let (kernel, after) = (Kernel::new(element, op)?, after.as_mut_ptr());
                    // SAFETY: both hold seven elements.
                    unsafe { kernel.apply(after, operand.as_ptr(), after, 7 * size) };
                }
                Action::Replace => after.clone_from(&operand),
                _ => {}
            }
            let blocks = Layout::vector(2, 3, 4, &one)?;
            let (mut packed, mut expected) = (vec![0; blocks.size()], before.clone());
            blocks.pack_into(&after, 1, &mut packed)?;
            blocks.unpack_from(&mut expected, 1, &packed)?;

            let (mut stored, mut fetched) = (before.clone(), vec![0; blocks.size()]);
            let convert = |bytes: &mut [u8]| order.is_foreign().then(|| element.swap_bytes(bytes));
            convert(&mut stored);
            remote.put(mine + 1, &stored)?;
            remote.flush()?;
            let part = Part::typed(mine as isize + 1, 1, &blocks)?;
            let (from, into) =
                (Data::within(Raw::of(&operand), Some(&blocks))?, Raw::of_mut(&mut fetched).into());
            // SAFETY: the flush completes it within the borrows.
            unsafe {
                remote.start_accumulate(
                    Accumulate::new(element, action)?,
                    &part,
                    &from,
                    Some(&into),
                )
            }?;
            remote.flush_local()?;
            blocks.pack_into(&before, 1, &mut packed)?;
            assert_same(&fetched, &packed, ("fetched", element, action, order));
            remote.get(mine + 1, &mut stored)?;
            convert(&mut stored);
            assert_same(&stored, &expected, (element, action, order));
        }
        lab.meet();
    }
    Ok(())
}

fn pairs_keep_their_padding(world: &Comm, lab: &Lab) -> Result<()> {
    let count = 3000; // several frames
    for (kind, order) in
        KINDS.into_iter().zip([ByteOrder::FOREIGN, ByteOrder::NATIVE, ByteOrder::NATIVE])
    {
        let mut blank: I16I32 = bytemuck::cast([0x55u8; 8]);
        (blank.value, blank.index) = (-1, -1);
        let ends = kind.expose_in(order, world, &vec![blank; count], Access::Write, |region| {
            let pairs = attach_one(world, 0, region)?;
            let value = |i: usize| ((i + lab.rank) % lab.size) as i16;
            let mine = Vec::from_iter((0..count).map(|i| I16I32::new(value(i), lab.rank as i32)));
            pairs.accumulate(0, &mine, Op::MaxLoc)?;
            world.flush_all()?;
            lab.meet();
            Ok(())
        })?;
        for (i, pair) in ends.iter().enumerate().filter(|_| lab.rank == 0) {
            let winner = (2 * lab.size - 1 - i % lab.size) % lab.size;
            assert_eq!(*pair, I16I32::new(lab.size as i16 - 1, winner as i32), "{kind:?}");
            assert_eq!(bytemuck::bytes_of(pair)[2..4], [0x55; 2]);
        }
        kind.expose_in(
            order,
            world,
            &vec![F64I32::new(2.0, 7); lab.size],
            Access::Write,
            |region| {
                let (pairs, [two, one]) =
                    (attach_one(world, 0, region)?, [F64I32::new(2.0, 7), F64I32::new(1.0, 9)]);
                assert_eq!(pairs.fetch_op(lab.rank, one, Op::MinLoc)?, two);
                assert_eq!(pairs.compare_swap(lab.rank, two, two)?, one);
                assert_eq!(pairs.compare_swap(lab.rank, one, two)?, one);
                assert_eq!(pairs.load(lab.rank)?, two);
                lab.meet();
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn swaps_form_one_chain(world: &Comm, lab: &Lab) -> Result<()> {
    let ways = [
        (Access::Write, false),
        (Access::Write, true),
        (Access::Words, false),
        (Access::Counter, true),
    ];
    for (access, by_request) in ways {
        let (kind, order, mut fetched) = (KINDS[lab.agree(3)], ORDERS[lab.agree(2)], [0]);
        let last = kind.expose_in(order, world, &[0i64], access, |region| {
            let (word, mine) = (attach_one(world, 0, region)?, vec![lab.rank as i64]);
            if lab.rank != 0 && by_request {
                let pending = word.start_get_accumulate(0, mine, vec![-1], Action::Replace)?;
                while !pending.test()? {}
                fetched[0] = pending.wait()?[1][0];
            } else if lab.rank != 0 {
                word.get_accumulate(0, &mine, &mut fetched, Action::Replace)?;
            }
            lab.meet();
            Ok(())
        })?;
        let mut all = vec![0; lab.size];
        world.allgather(if lab.rank == 0 { &last } else { &fetched }, &mut all)?;
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter(0..lab.size as i64), "{kind:?}, {access:?}, {order:?}");
    }
    Ok(())
}

fn accumulates_keep_their_order(world: &Comm, lab: &Lab) -> Result<()> {
    let each = lab.times(100).max(20) as i64;
    for (kind, access) in KINDS.into_iter().zip([Access::Write, Access::Write, Access::Words]) {
        let ends = kind.expose(world, &[0i64; 3], access, |region| {
            let target = &attach_all(world, region)?[lab.above(1)];
            for step in 1..=each {
                target.accumulate(0, &[1], Sum)?;
                target.accumulate(1, &[step], Action::Replace)?;
            }
            // Each sees the one before, though none is waited for.
            let adds = (0..each).map(|_| target.start_get_accumulate(2, vec![1], vec![-1], Sum));
            for (add, step) in adds.collect::<Result<Vec<_>>>()?.into_iter().zip(0..) {
                assert_eq!(add.wait()?[1], [step], "{kind:?}, {access:?}");
            }
            target.flush()?;
            lab.meet();
            Ok(())
        })?;
        assert_eq!(ends, [each; 3], "{kind:?}, {access:?}");
    }
    Ok(())
}

/// Long, strided, scaled and single sums all at once, across the borders of locks. With signals,
/// which add to the same words.
fn sums_of_all_ranks_are_atomic(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 1200;
    let (rounds, ones) = (lab.times(300) as u64, vec![1u64; LEN]);
    for (kind, order) in
        KINDS.into_iter().zip([ByteOrder::NATIVE, ORDERS[lab.agree(2)], ByteOrder::FOREIGN])
    {
        let sums = kind.expose_in(order, world, &[0u64; LEN], Access::Write, |region| {
            let sums = attach_one(world, 0, region)?.with_ordering(Ordering::None);
            world.barrier()?;
            for _ in 0..rounds {
                sums.accumulate(0, &ones, Sum)?;
                sums.add_scaled(
                    Strided { start: 0, block: 1, stride: 2, count: LEN / 2 },
                    3,
                    &ones[LEN / 2..],
                )?;
                sums.with_atomicity(Atomicity::Whole).accumulate(&[1, LEN - 1, 1], &[1; 3], Sum)?;
                sums.fetch_add(1, 1)?;
                sums.put_signal(0, &[], &sums, 1)?;
            }
            world.flush(0)?;
            world.barrier()
        })?;
        let gain = |i| {
            if i == 1 {
                5
            } else if i == LEN - 1 {
                2
            } else {
                [4, 1][i % 2]
            }
        };
        let expected = (0..LEN).map(|i| gain(i) * rounds * lab.size as u64);
        assert!(lab.rank != 0 || expected.eq(sums), "{kind:?}, {order:?}");
    }
    Ok(())
}

fn whole_operations_are_never_seen_in_part(world: &Comm, lab: &Lab) -> Result<()> {
    const LEN: usize = 10_000; // more than a frame, and many locks
    for kind in [KINDS[0], KINDS[1]] {
        kind.expose(world, &[0u32; LEN], Access::Write, |region| {
            let (whole, mut seen) =
                (attach_one(world, 0, region)?.with_atomicity(Atomicity::Whole), vec![0; LEN]);
            world.barrier()?;
            for round in 0..lab.times(60) {
                let action = [Action::Replace, Sum.into(), Action::Keep][round % 3];
                whole.get_accumulate(0, &[(round + lab.rank) as u32; LEN], &mut seen, action)?;
                assert!(seen == [seen[0]; LEN], "{kind:?}");
            }
            world.barrier()
        })?;
    }
    Ok(())
}

fn bad_updates_change_nothing(world: &Comm, lab: &Lab) -> Result<()> {
    use ErrorKind::{Access as Right, Argument, Key, Mismatch, Range};
    let (ones, floats) = ([1i32; 8], Layout::contiguous(2, &Layout::of::<f32>())?);
    let behind = Layout::indexed(&[(1, 1), (1, -1)], &Layout::of::<i32>())?;
    let split = Layout::vector(4, 2, 4, &Layout::basic(1, 1)?)?;
    for (kind, order) in
        KINDS.into_iter().zip([ORDERS[lab.agree(2)], ByteOrder::NATIVE, ByteOrder::FOREIGN])
    {
        let mut stale = None;
        let ends = kind.expose_in(order, world, &[5i32; 8], Access::Write, |region| {
            let remote = &attach_all(world, region)?[lab.above(1)];
            let beyond = Strided { start: 1, block: 2, stride: 3, count: 3 };
            assert_fails(remote.put(beyond, &ones[..6]), Range, "outside");
            assert_fails(remote.get(beyond, &mut [0; 6]), Range, "outside");
            assert_fails(remote.accumulate(beyond, &ones[..6], Sum), Range, "outside");
            assert_fails(remote.accumulate(&[0, 8], &ones[..2], Sum), Range, "outside");
            assert_fails(remote.accumulate(&[usize::MAX], &ones[..1], Sum), Range, "outside");
            assert_fails(remote.accumulate(1, &ones, Sum), Range, "do not fit");
            assert_fails(remote.put((0, &behind), &ones[..2]), Range, "outside");
            assert_fails(remote.put_from(0, &ones, &[8]), Argument, "the buffer has");
            assert_fails(remote.put(&[0, 2], &ones[..3]), Mismatch, "origin");
            assert_fails(remote.accumulate(&[0, 2], &ones[..1], Sum), Mismatch, "operand");
            assert_fails(
                remote.get_accumulate(&[0, 2], &ones[..2], &mut [0], Sum),
                Mismatch,
                "result",
            );
            assert_fails(remote.accumulate((0, &floats), &ones[..2], Sum), Mismatch, "holds f32");
            assert_fails(remote.accumulate((0, &split), &ones[..2], Sum), Mismatch, "whole i32");
            assert_fails(remote.accumulate(0, &ones, Op::MinLoc), Argument, "MinLoc");
            assert_fails(remote.fetch_op(0, 1, Action::CompareSwap), Mismatch, "operand");
            stale = Some(remote.clone());
            world.barrier()
        })?;
        world.barrier()?;
        assert_fails(stale.unwrap().accumulate(&[0, 2], &ones[..2], Sum), Key, "revoked");
        assert_eq!(ends, [5; 8]);

        for (access, remedy) in [(Access::Read, "Access::Read"), (Access::Words, "8-byte")] {
            let ends = kind.expose_in(order, world, &[5i32; 8], access, |region| {
                let remote = &attach_all(world, region)?[lab.above(1)];
                assert_fails(remote.accumulate(0, &ones, Sum), Right, remedy);
                assert_fails(remote.add_scaled(0, 2, &ones), Right, remedy);
                assert_fails(remote.swap(0, 1), Right, remedy);
                assert_eq!(fetch(remote, 0, 8)?, [5; 8]);
                world.barrier()
            })?;
            assert_eq!(ends, [5; 8]);
        }
    }
    Ok(())
}
