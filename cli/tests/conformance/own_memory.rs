//! Collectives on the program's own vectors and closures: what is lent when, and what is refused.

use crate::data::assert_fails;
use crate::lab::Lab;
use crate::reference::compose;
use farside::Boundary::Periodic;
use farside::ErrorKind::{Argument, Mismatch, Phase};
use farside::{Collective, Comm, Layout, Op, Order, Reduction, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

cases! {
    device: [3],
    a_grid_swaps_its_own_halo: [1, 2, 3],
    elements_may_have_any_size: [1, 2, 3, 5],
    a_dropped_collective_still_does_its_part: [2, 3, 5],
    bad_buffers_are_refused_before_anything_moves: [1, 3],
    a_block_of_the_wrong_length_is_an_error: [2, 3],
    ranks_may_say_the_same_in_other_words: [2, 3],
}

whole_jobs! {
    [rxe]: [2],
    a_closure_that_panics_fails_the_job: [2, 3],
    a_closure_that_panics_in_a_short_call_fails_the_job: [2, 3],
    a_rank_that_finishes_does_its_part_first: [2, 3],
}

/// The agent may be the one to panic, and a simulation would count that as its own failure.
mod a_panic_that_escapes_a_kept_plan_fails_the_job {
    tests!([shm ofi], [2], Script::WholeJob(super::a_panic_that_escapes_a_kept_plan_fails_the_job));
}

/// Columns 0 and `WIDTH - 1` are ghosts. A column is too long for a slot.
fn a_grid_swaps_its_own_halo(world: &Comm, lab: &Lab) -> Result<()> {
    const HEIGHT: usize = 700;
    const WIDTH: usize = 5;
    let ring = world.cartesian([0], [Periodic])?;
    let column = |at| {
        Layout::subarray(&[HEIGHT, WIDTH], &[HEIGHT, 1], &[0, at], Order::C, &Layout::of::<usize>())
            .unwrap()
    };
    let swap = Collective::neighbour_alltoall(&ring, &[HEIGHT; 2], &[HEIGHT; 2])?
        .sending([1, WIDTH - 2].map(column))
        .receiving([0, WIDTH - 1].map(column));
    let cell = |rank: usize, run: usize, at: usize| (rank * 10 + run) * HEIGHT * WIDTH + at;
    let mut halo = ring.plan_in_place(&swap, vec![0; HEIGHT * WIDTH])?;
    for run in 0..3 {
        halo.start_recv()?;
        assert_fails(halo.part(WIDTH..WIDTH + 2), Phase, "the library is using");
        for inside in (0..HEIGHT).map(|row| row * WIDTH + 1..(row + 1) * WIDTH - 1) {
            halo.part_mut(inside.clone())?
                .iter_mut()
                .zip(inside)
                .for_each(|(it, at)| *it = cell(lab.rank, run, at));
        }
        halo.start()?;
        assert_eq!(halo.part(1..4)?[2], cell(lab.rank, run, 3));
        assert_fails(halo.part_mut(2..4), Phase, "the library is using");
        halo.part_mut(2..3)?[0] = 0;
        halo.wait_recv()?;
        assert_fails(halo.values(), Phase, "the library is using");
        for start in (0..HEIGHT).map(|row| row * WIDTH) {
            let row = halo.part(start..start + WIDTH)?;
            assert_eq!(row[0], cell(lab.above(lab.size - 1), run, start + WIDTH - 2));
            assert_eq!(row[WIDTH - 1], cell(lab.above(1), run, start + 1));
        }
        halo.wait()?;
    }
    assert_fails(halo.part(0..HEIGHT * WIDTH + 1), Argument, "outside");
    assert_eq!(halo.into_values()?[1], cell(lab.rank, 2, 1));
    Ok(())
}

/// One size divides no segment, and the other is more than a slot.
fn elements_may_have_any_size(world: &Comm, lab: &Lab) -> Result<()> {
    fn check<const N: usize>(world: &Comm, len: usize) -> Result<()> {
        let input = |rank: usize, at: usize| [((rank + 1) * (at + 3)) as u64 * 0x1_0000_0003; N];
        let each = |left: [u64; N], right: [u64; N]| {
            std::array::from_fn(|at| compose(left[at], right[at]))
        };
        let mut values = Vec::from_iter((0..len).map(|at| input(world.rank(), at)));
        world.allreduce(&mut values, Reduction::ordered(each))?;
        let expected = |at| (0..world.size()).map(|rank| input(rank, at)).reduce(each).unwrap();
        assert!(values.into_iter().eq((0..len).map(expected)), "{len} elements of {N} words");
        Ok(())
    }
    check::<3>(world, 5)?;
    check::<3>(world, if lab.is_quick() { 30_001 } else { 401 })?;
    check::<600>(world, 3)
}

fn a_dropped_collective_still_does_its_part(world: &Comm, lab: &Lab) -> Result<()> {
    for len in [1, 5000] {
        let pending =
            world.start_in_place(&Collective::allreduce(len, Op::Sum), vec![1usize; len])?;
        match (lab.rank, len) {
            (0, 1) => std::mem::forget(pending),
            (0, _) => drop(pending),
            _ => assert_eq!(pending.wait()?, vec![lab.size; len]),
        }
        world.start_barrier()?.wait()?;
    }
    Ok(())
}

/// Only one rank makes these calls, so none of them may count as a collective.
fn bad_buffers_are_refused_before_anything_moves(world: &Comm, lab: &Lab) -> Result<()> {
    let ring = world.cartesian([0], [Periodic])?;
    if lab.rank == 0 {
        let (sum, swap) = (
            Collective::allreduce(2, Op::Sum),
            Collective::neighbour_alltoall(&ring, &[1; 2], &[1; 2])?,
        );
        let refused = |collective: &Collective<i32>, words| {
            assert_fails(ring.run_in_place(collective, &mut [0; 4]), Argument, words);
            assert_fails(ring.start_in_place(collective, vec![0; 4]), Argument, words);
            assert_fails(ring.plan_in_place(collective, vec![0; 4]), Argument, words);
        };
        refused(&sum, "needs a receive buffer of 8 bytes on this rank, not 16");
        refused(&sum.clone().receiving([0..1, 2..3]), "one block");
        refused(&sum.receiving(std::iter::once(3..5)), "the buffer has 16");
        refused(&swap, "needs the blocks to send and to receive");
        refused(&swap.sending([0..1, 1..2]).receiving([1..2, 3..4]), "overlap");
        refused(&Collective::allgatherv(&[1; 9]), "a count each");
        refused(&Collective::gather(usize::MAX, 0), "larger than");
        assert_fails(
            Collective::<u8>::neighbour_allgather(world, 1, &[]),
            Argument,
            "no neighbours",
        );
    }
    let pending = ring.start_in_place(&Collective::scan(1, Op::Sum), vec![1])?;
    assert_eq!(pending.wait()?, [lab.rank + 1]);
    world.barrier()
}

fn a_block_of_the_wrong_length_is_an_error(world: &Comm, lab: &Lab) -> Result<()> {
    let own = if lab.rank == 1 { 3 } else { 2 };
    let (gather, mut all) =
        (Collective::gatherv(own, &vec![2; lab.size], 0), vec![0u8; 2 * lab.size]);
    let outcome = world.run(&gather, &vec![1; own], &mut all);
    if lab.rank == 0 {
        assert_fails(outcome, Mismatch, "rank 1 sends 3 bytes where 2 are due");
    }
    world.barrier()
}

fn a_closure_that_panics_fails_the_job(lab: &Lab) {
    reduce_by_panicking(lab, 50_000);
}

fn a_closure_that_panics_in_a_short_call_fails_the_job(lab: &Lab) {
    reduce_by_panicking(lab, 1);
}

fn reduce_by_panicking(lab: &Lab, len: usize) {
    let outcome = lab.run(|world| {
        world.barrier()?;
        let fails = |_: u8, _| resume_unwind(Box::new("deliberate"));
        let first = world.allreduce(&mut vec![0; len], Reduction::ordered(fails));
        assert!(world.barrier().is_err(), "the job has outlived {first:?}");
        first
    });
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("reduction panicked") || message.contains("failed"), "{message}");
}

fn a_rank_that_finishes_does_its_part_first(lab: &Lab) {
    let outcome = lab.run(|world| {
        let sum =
            world.start_in_place(&Collective::allreduce(5000, Op::Sum), vec![1usize; 5000])?;
        if lab.rank > 0 {
            assert_eq!(sum.wait()?, [lab.size; 5000]);
        }
        Ok(())
    });
    outcome.unwrap();
}

/// The panic's payload panics as it is dropped, which is outside the guard around the closure.
fn a_panic_that_escapes_a_kept_plan_fails_the_job(lab: &Lab) {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            resume_unwind(Box::new("deliberate"));
        }
    }
    let outcome = lab.run(|world| {
        let keeps = Reduction::ordered(|left: u8, _| left);
        (0..2).try_for_each(|_| world.allreduce(&mut [0; 50_000], keeps.clone()))?;
        let fails = Reduction::ordered(|_: u8, _| resume_unwind(Box::new(Bomb)));
        let _ = catch_unwind(AssertUnwindSafe(|| world.allreduce(&mut vec![0; 50_000], fails)));
        world.barrier()
    });
    assert!(outcome.is_err());
}

fn ranks_may_say_the_same_in_other_words(world: &Comm, lab: &Lab) -> Result<()> {
    match lab.rank {
        0 => world.run(&Collective::barrier(), &[], &mut [])?,
        _ => world.barrier()?,
    }
    let lens = Vec::from_iter((0..lab.size).map(|rank| usize::from(rank != lab.rank)));
    let ignored = if lab.rank == 0 { vec![0; lab.size] } else { lens.clone() };
    let mut values = vec![lab.rank; lab.size - 1];
    world.run_in_place(&Collective::alltoallv(&ignored, &lens), &mut values)?;
    assert!(values.into_iter().eq((0..lab.size).filter(|&rank| rank != lab.rank)));
    Ok(())
}
