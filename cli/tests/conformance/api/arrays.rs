//! Distributed arrays.

use crate::data::assert_fails;
use crate::lab::Lab;
use farside::scalar::F64I32;
use farside::{Action, Comm, ErrorKind, Op, Pod, Result, Scalar};
use std::fmt::Debug;

pub fn an_array_is_reached_across_its_owners(world: &Comm, lab: &Lab) -> Result<()> {
    for len in [0, 1, 4, 1001] {
        let mut array = world.distributed_array::<u64>(len)?;
        let (own, size) = (array.local_range(), lab.size as u64);
        assert!((0..lab.size).flat_map(|rank| array.range_of(rank)).eq(0..len));
        assert!(own.clone().all(|index| array.owner(index) == Some(lab.rank)));
        if lab.rank == lab.size - 1 {
            array.put(0, &Vec::from_iter(0..len as u64))?;
        }
        array.sync()?;
        array.accumulate(0, &vec![1; len], Op::Sum)?;
        array.with_local(|values| values.iter_mut().for_each(|value| *value *= 2))?;
        let mut all = vec![0; len];
        array.get(0, &mut all)?;
        assert!(all.iter().copied().eq((0..len as u64).map(|index| 2 * (index + size))));
        assert_eq!(array.into_local()?[..], all[own]);
    }
    let array = world.distributed_array::<i32>(2 * lab.size)?;
    let at = 2 * lab.above(1) + 1;
    let held = [
        array.fetch_add(at, 5)?,
        array.fetch_op(at, 3, Op::Prod)?,
        array.compare_swap(at, 0, 1)?,
        array.compare_swap(at, 15, 2)?,
        array.swap(at, -4)?,
        array.load(at)?,
    ];
    assert_eq!(held, [0, 5, 15, 15, 2, -4]);
    array.sync()
}

/// One rank runs batches with repeated indices, and compares with `combine` on a vector.
fn replay<T: Scalar + Debug + PartialEq>(
    (world, lab): (&Comm, &Lab),
    (len, count): (usize, usize),
    (action, combine): (Action, fn(T, T) -> T),
    value: fn(usize) -> T,
) -> Result<()> {
    let array = world.distributed_array::<T>(len)?;
    if lab.rank == lab.agree(lab.size) {
        let indices = Vec::from_iter((0..count).map(|_| lab.choose(len)));
        let values = Vec::from_iter((0..count).map(|_| value(lab.choose(100))));
        let mut model = vec![T::zeroed(); len];
        let mut update = |(&index, &value): (&usize, &T)| {
            let after = combine(model[index], value);
            std::mem::replace(&mut model[index], after)
        };
        indices.iter().zip(&values).for_each(|entry| _ = update(entry));
        let due = Vec::from_iter(indices.iter().zip(&values).map(update));

        let mut seen = vec![T::zeroed(); count];
        array.accumulate_each(&indices, &values, action)?;
        array.fetch_op_each(&indices, &values, &mut seen, action)?;
        assert!(seen == due, "{action:?} on {len}");
        array.get_each(&indices, &mut seen)?;
        assert!(seen.iter().eq(indices.iter().map(|&index| &model[index])));
    }
    array.sync()
}

fn scatter_and_gather<T: Pod + PartialEq>(
    world: &Comm,
    lab: &Lab,
    len: usize,
    value: fn(usize) -> T,
) -> Result<()> {
    let array = world.distributed_array::<T>(len)?;
    let mine = Vec::from_iter((lab.rank..len).step_by(lab.size).rev());
    array.put_each(&mine, &Vec::from_iter(mine.iter().map(|&index| value(index))))?;
    array.sync()?;
    let mut all = vec![T::zeroed(); len];
    array.get_each(&Vec::from_iter(0..len), &mut all)?;
    assert!(all.into_iter().eq((0..len).map(value)));
    array.sync()
}

pub fn batches_agree_with_single_operations(world: &Comm, lab: &Lab) -> Result<()> {
    let on = (world, lab);
    let many = if lab.is_quick() { 40_000 } else { 2500 };
    for sizes in [(1, 300), (7, 1), (7, 30), (50_000, many)] {
        replay(on, sizes, (Op::BitXor.into(), |x, y| x ^ y), |n| n as u64)?;
        replay(on, sizes, (Op::Sum.into(), |x, y| x + y), |n| n as f32)?;
    }
    replay(on, (99, 700), (Op::Sum.into(), u8::wrapping_add), |n| n as u8)?;
    replay(on, (99, 700), (Action::Replace, |_, y| y), |n| n as i16)?;
    replay(on, (99, 700), (Action::Keep, |x, _| x), |n| n as f64)?;
    for len in [20, lab.times(300) * lab.size] {
        scatter_and_gather(world, lab, len, |n| [n as u8; 3])?;
        scatter_and_gather(world, lab, len, |n| [n as u64; 32])?;
    }

    let pairs = world.distributed_array::<F64I32>(lab.size)?;
    pairs.accumulate_each(
        &[0],
        &[F64I32::new(1.0 + lab.rank as f64, lab.rank as i32)],
        Op::MaxLoc,
    )?;
    pairs.sync()?;
    assert_eq!(pairs.load(0)?.index as usize, lab.size - 1);
    pairs.sync()
}

pub fn batches_are_atomic_with_single_operations(world: &Comm, lab: &Lab) -> Result<()> {
    // Far enough apart to have different locks.
    let (array, rounds) = (world.distributed_array::<u64>(30_000)?, lab.times(200));
    let hot = Vec::from_iter((0..30_000).step_by(2500));
    let indices = hot.repeat(25);
    for _ in 0..rounds {
        array.accumulate_each(&indices, &vec![1; indices.len()], Op::Sum)?;
        hot.iter().try_for_each(|&index| array.accumulate(index, &[1], Op::Sum))?;
    }
    array.sync()?;
    for &index in &hot {
        assert_eq!(array.load(index)? as usize, 26 * rounds * lab.size);
    }
    array.sync()
}

pub fn a_batch_takes_a_work_request_for_hundreds_of_updates(world: &Comm, lab: &Lab) -> Result<()> {
    let array = world.distributed_array::<u64>(1000 * lab.size)?;
    let theirs = array.range_of(lab.above(1));
    let indices = Vec::from_iter((0..5000).map(|_| theirs.start + lab.choose(theirs.len())));
    array.load(theirs.start)?; // it attaches
    array.sync()?;
    let before = world.stats().work_requests;
    array.accumulate_each(&indices, &vec![1; indices.len()], Op::BitXor)?;
    let posted = world.stats().work_requests - before;
    assert!(posted < 50, "{posted} work requests");
    array.sync()
}

pub fn an_array_refuses_bad_arguments(world: &Comm, lab: &Lab) -> Result<()> {
    assert_fails(world.distributed_array::<u8>(lab.rank), ErrorKind::Mismatch, "asks for an array");
    assert_fails(world.distributed_array::<u64>(usize::MAX), ErrorKind::Argument, "more than any");
    let array = world.distributed_array::<f64>(10)?;
    assert_fails(array.put(9, &[1.0; 2]), ErrorKind::Range, "an array of 10");
    assert_fails(array.load(usize::MAX), ErrorKind::Range, "an array of 10");
    assert_fails(array.put_each(&[0, 10], &[1.0; 2]), ErrorKind::Range, "index 10");
    assert_fails(array.get_each(&[0], &mut [0.0; 2]), ErrorKind::Argument, "as many values");
    assert_fails(array.accumulate_each(&[0], &[1.0], Op::BitXor), ErrorKind::Argument, "");
    array.sync()?;
    assert_eq!((array.load(0)?, array.load(9)?, array.owner(10)), (0.0, 0.0, None));
    array.sync()?;
    let array = (lab.rank > 0).then_some(array);
    lab.settle(world)?;
    array.iter().for_each(|it| assert_fails(it.load(0), ErrorKind::Key, "dropped its part"));
    Ok(())
}
