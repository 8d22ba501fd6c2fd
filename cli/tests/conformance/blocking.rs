//! Blocking collectives: their results at every size, and what their edges go through.

use crate::data::{assert_fails, assert_same, pattern};
use crate::exposed::{hear, tell};
use crate::lab::{Lab, Lane};
use farside::ErrorKind::{Argument, Mismatch};
use farside::{Access, Collective, Comm, Op, Reduction, Result};

cases! {
    device: [3],
    each_gives_its_result_at_every_size: [1, 2, 3, 5, 8],
    long_data_goes_in_pieces: [1, 2, 3],
    a_sum_has_the_same_bits_whoever_is_late: [3, 4],
    many_ranks_share_few_cores: [3, 8],
    any_call_on_a_fresh_communicator_goes_through_slots: [2, 3],
    slots_and_messages_mix_when_a_root_runs_ahead: [2, 3],
    a_collective_that_waits_holds_up_no_other: [2, 3],
    blocking_and_nonblocking_calls_keep_their_own_orders: [2, 3],
    a_wrong_count_is_an_error_wherever_its_data_goes: [2, 3, 4],
    an_operation_may_own_handles: [1, 2, 3],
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

fn each_gives_its_result_at_every_size(world: &Comm, lab: &Lab) -> Result<()> {
    let sizes = lab.sizes(&[0, 1, 8, 5, 96, 97, 4096, 2049, 5120, 4097, 140_001]);
    sizes.into_iter().try_for_each(|len| check_all(world, lab, len))
}

fn long_data_goes_in_pieces(world: &Comm, lab: &Lab) -> Result<()> {
    let comm = world.dup();
    check_all(&comm, lab, (1 << 20) + 12)?;
    if lab.is_quick() && lab.size == 2 {
        check_all(&comm, lab, 1 << 20)?;
        check_all(&comm, lab, (8 << 20) + 100_004)?;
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

/// More shapes go round than any cache could keep. On one node, none sends so much as a message.
fn any_call_on_a_fresh_communicator_goes_through_slots(world: &Comm, lab: &Lab) -> Result<()> {
    (0..10).try_for_each(|_| check_all(world, lab, 8))?;
    lab.settle(world)?;
    let before = (world.stats().shm_frames, world.stats().registrations);
    for round in 0..lab.times(300) {
        let comm = world.dup();
        check_all(&comm, lab, 1 + 13 * round)?;
        let sum = comm.start_in_place(&Collective::allreduce(1, Op::Sum), vec![round])?;
        assert_eq!(sum.wait()?, [round * lab.size]);
        assert_eq!(comm.team().plans_made(), 0);
    }
    let after = (world.stats().shm_frames, world.stats().registrations);
    assert!(lab.lane != Lane::Shm || after == before, "{after:?}, not {before:?}");
    lab.meet();
    Ok(())
}

/// The root makes all its calls before any other rank makes one, and that is more than slots hold.
fn slots_and_messages_mix_when_a_root_runs_ahead(world: &Comm, lab: &Lab) -> Result<()> {
    (0..6).try_for_each(|_| check_all(world, lab, 8))?;
    if lab.rank != 0 {
        hear(world, 0)?;
    }
    for (round, len) in [8, 1000, 96].into_iter().cycle().take(50).enumerate() {
        let mut values = if lab.rank == 0 { pattern(round, len) } else { vec![0; len] };
        world.broadcast(&mut values, 0)?;
        assert_same(&values, &pattern(round, len), round);
    }
    lab.others().filter(|_| lab.rank == 0).try_for_each(|rank| tell(world, rank))
}

/// The early collective's data lies in slots, untaken, while many later ones pass it.
fn a_collective_that_waits_holds_up_no_other(world: &Comm, lab: &Lab) -> Result<()> {
    (0..6).try_for_each(|_| check_all(world, lab, 8))?;
    for len in [1, 40_000] {
        let (other, sum) = (world.dup(), Collective::allreduce(len, Op::Sum));
        let start = || other.start_in_place(&sum, vec![lab.rank as u64; len]);
        let early = (lab.rank == 0).then(start).transpose()?;
        (0..lab.times(12)).try_for_each(|round| check_all(world, lab, [8, 70_000][round % 2]))?;
        let sums = early.map_or_else(start, Ok)?.wait()?;
        assert!(sums.iter().all(|&it| it == (0..lab.size as u64).sum()));
    }
    Ok(())
}

/// As in mpi4py's `Iagree`.
fn blocking_and_nonblocking_calls_keep_their_own_orders(world: &Comm, lab: &Lab) -> Result<()> {
    for first in 0..2 * lab.size {
        let sum = Collective::allreduce(1, Op::Sum);
        let start = || world.start_in_place(&sum, vec![first + lab.rank]);
        let early = (lab.rank == first % lab.size).then(start).transpose()?;
        check_all(world, lab, 8)?;
        assert_eq!(
            early.map_or_else(start, Ok)?.wait()?,
            [(first..first + lab.size).sum::<usize>()]
        );
    }
    Ok(())
}

/// No rank gets bytes of an earlier call, not even one that only hears through another.
fn a_wrong_count_is_an_error_wherever_its_data_goes(world: &Comm, lab: &Lab) -> Result<()> {
    for _ in 0..6 {
        world.broadcast(&mut [1, 2, 3, 1234u64], 0)?;
        let mut values = [5, 6, 7, 0u64];
        match lab.rank {
            0 => world.broadcast(&mut values[..3], 0)?,
            _ => assert_fails(world.broadcast(&mut values, 0), Mismatch, "rank"),
        }
        assert_eq!(values, [5, 6, 7, 0]);
    }
    check_all(world, lab, 12)
}

/// Dropping a region enters the library, so the operation that owns it must be dropped outside.
fn an_operation_may_own_handles(world: &Comm, lab: &Lab) -> Result<()> {
    let sum = || {
        let region = world.expose(vec![1u64], Access::Read);
        let add = move |left: u64, right: u64| (&region, left + right).1;
        Collective::allreduce(1, Reduction::commutative(add))
    };
    let plan = world.plan(&sum())?;
    drop(plan);
    world.run_in_place(&sum(), &mut [1])?;
    let waited = world.start_in_place(&sum(), vec![1])?;
    assert_eq!(waited.wait()?, [lab.size as u64]);
    // Rank 0 drops its collective before that can finish, so a round of progress ends it.
    if lab.rank != 0 {
        hear(world, 0)?;
    }
    let dropped = world.start_in_place(&sum(), vec![1])?;
    drop(dropped);
    lab.others().filter(|_| lab.rank == 0).try_for_each(|rank| tell(world, rank))?;
    world.barrier()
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
        assert_fails(
            comm.run(&Collective::allgather(usize::MAX), &[0u8], &mut []),
            Argument,
            "larger than",
        );
    }
    if lab.size == 2 {
        assert_fails(comm.allreduce(&mut [1], Op::ALL[lab.rank]), Mismatch, "another operation");
    }
    check_all(&comm, lab, 12)
}
