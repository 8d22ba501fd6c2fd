//! Blocking collectives: their results at every size, and the plans that they keep.

use crate::data::{assert_fails, assert_same, pattern};
use crate::lab::Lab;
use farside::ErrorKind::{Argument, Mismatch};
use farside::{Comm, Op, Result};
use farside_collectives::{CACHED_BYTES_MAX, CACHED_PLANS_MAX, PIECE_MAX};

cases! {
    device: [3],
    each_gives_its_result_at_every_size: [1, 2, 3, 5, 8],
    long_data_goes_in_pieces: [1, 2, 3],
    a_sum_has_the_same_bits_whoever_is_late: [3, 4],
    many_ranks_share_few_cores: [3, 8],
    old_plans_make_way_for_new_ones: [2, 3],
    bad_arguments_leave_the_communicator_usable: [2, 3],
}

/// Each collective on `len` bytes a rank.
fn check_all(comm: &Comm, lab: &Lab, len: usize) -> Result<()> {
    let (name, root) = (lab.agree(1 << 30), lab.agree(lab.size));
    let inputs = Vec::from_iter((0..lab.size).map(|rank| pattern((name, rank), len)));
    let own = &inputs[lab.rank];

    let mut values = own.clone();
    comm.broadcast(&mut values, root)?;
    assert_same(&values, &inputs[root], ("broadcast", len));

    let mut all = vec![0; len * lab.size];
    lab.dawdle();
    comm.allgather(own, &mut all)?;
    assert_same(&all, &inputs.concat(), ("allgather", len));

    // Each rank has a stretch of one pattern, and zeros elsewhere.
    let whole = pattern(name, len / 4 * 4);
    let (mut words, count) = (vec![0u32; len / 4], len / 4);
    let stretch = 4 * (count * lab.rank / lab.size)..4 * (count * (lab.rank + 1) / lab.size);
    bytemuck::cast_slice_mut(&mut words)[stretch.clone()].copy_from_slice(&whole[stretch]);
    comm.allreduce(&mut words, Op::Sum)?;
    assert_same(bytemuck::cast_slice(&words), &whole, ("allreduce", len));
    Ok(())
}

/// Neighbouring sizes share a plan, in which the shorter finds the longer's bytes.
fn each_gives_its_result_at_every_size(world: &Comm, lab: &Lab) -> Result<()> {
    let sizes = lab.sizes(&[0, 1, 8, 5, 64, 33, 4096, 2049, 5120, 4097, 140_001]);
    sizes.into_iter().try_for_each(|len| check_all(world, lab, len))
}

fn long_data_goes_in_pieces(world: &Comm, lab: &Lab) -> Result<()> {
    let comm = world.dup();
    check_all(&comm, lab, PIECE_MAX + 12)?;
    if lab.is_quick() && lab.size == 2 {
        check_all(&comm, lab, PIECE_MAX)?;
        check_all(&comm, lab, CACHED_BYTES_MAX + 100_004)?;
    }
    Ok(())
}

/// The sum depends on how its terms are grouped.
fn a_sum_has_the_same_bits_whoever_is_late(world: &Comm, lab: &Lab) -> Result<()> {
    let mut results = Vec::new();
    for _ in 0..lab.times(100) {
        let mut sum = [[1e16, 1.0, -1e16, 1.0f64][lab.rank]];
        lab.dawdle();
        world.allreduce(&mut sum, Op::Sum)?;
        results.extend(sum);
    }
    assert!([0.0, 1.0, 2.0].contains(&results[0]), "{results:?}");
    let mut all = vec![0.0; results.len() * lab.size];
    world.allgather(&results, &mut all)?;
    assert!(all.iter().all(|sum| sum.to_bits() == results[0].to_bits()), "{all:?}");
    Ok(())
}

fn many_ranks_share_few_cores(world: &Comm, lab: &Lab) -> Result<()> {
    let before = world.stats().yields;
    for _ in 0..if lab.is_quick() && lab.size == 8 { 1000 } else { 10 } {
        let mut sum = [lab.rank as u64];
        world.allreduce(&mut sum, Op::Sum)?;
        assert_eq!(sum, [(0..lab.size as u64).sum()]);
    }
    let mut yields = [world.stats().yields - before];
    world.allreduce(&mut yields, Op::Sum)?;
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(yields[0] > 0 || lab.size <= cores || lab.is_simulated(), "no rank gave up its core");
    Ok(())
}

fn old_plans_make_way_for_new_ones(world: &Comm, lab: &Lab) -> Result<()> {
    let comm = world.dup();
    // Each number stands for another plan. A root does not wait, so it evicts ahead of the others.
    let plans = |number: usize| -> Result<bool> {
        let (before, root) = (comm.team().plans_made(), number % 2);
        let mut values = vec![lab.rank as u8; if number < 32 { 1 << (number / 2) } else { 5000 }];
        lab.dawdle();
        comm.team().broadcast(root, values.len(), &mut values[..])?;
        assert_same(&values, &vec![root as u8; values.len()], number);
        Ok(comm.team().plans_made() > before)
    };
    for number in 0..CACHED_PLANS_MAX {
        assert!(plans(number)?);
    }
    assert!(!plans(0)?, "all of them are kept");
    assert!(plans(CACHED_PLANS_MAX)?);
    assert!(!plans(0)? && !plans(2)? && plans(1)?, "the one that was unused for longest is gone");

    if lab.is_quick() {
        let fitting = CACHED_BYTES_MAX / (2 * PIECE_MAX);
        let (before, mut values) = (comm.team().plans_made(), vec![0u8; PIECE_MAX]);
        for index in (0..=fitting).chain([1, 0]) {
            comm.team().allreduce(
                PIECE_MAX,
                farside::Element::U8,
                Op::ALL[index],
                &mut values[..],
            )?;
        }
        assert_eq!(comm.team().plans_made() - before, fitting as u32 + 2);
    }
    Ok(())
}

fn bad_arguments_leave_the_communicator_usable(world: &Comm, lab: &Lab) -> Result<()> {
    let comm = world.dup();
    for len in [0, 3].into_iter().filter(|_| lab.rank == 0) {
        assert_fails(comm.broadcast(&mut vec![0u8; len], lab.size), Argument, "no root");
        assert_fails(comm.allreduce(&mut vec![0f32; len], Op::BitOr), Argument, "f32");
        assert_fails(
            comm.allgather(&[0u8], &mut vec![0; 2 * len + 1]),
            Argument,
            "receive buffer of",
        );
        assert_fails(comm.team().allgather(usize::MAX, &mut [0u8][..]), Argument, "larger than");
    }
    if lab.size == 2 {
        assert_fails(comm.allreduce(&mut [1], Op::ALL[lab.rank]), Mismatch, "planned");
    }
    check_all(&comm, lab, 12)
}
