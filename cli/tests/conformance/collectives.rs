//! What each collective gives, for every size, memory and mix of styles.

use crate::data::{assert_same, pattern, tile};
use crate::exposed::{hear, tell};
use crate::lab::Lab;
use crate::trial::{Home, Task, Trial};
use farside::Boundary::{self, Open, Periodic};
use farside::{Comm, Op, Result, Scalar};
use farside_collectives::algorithms::{NETWORK_SEGMENT, NODE_SEGMENT};
use farside_collectives::schedule::SLOT_MAX;
use std::time::Duration;

cases! {
    device: [3, 4],
    no_rank_leaves_a_barrier_before_all_arrive: [1, 2, 3, 4, 5, 8],
    broadcast: [1, 2, 3, 4, 5, 8],
    allgather: [1, 2, 3, 4, 5, 8],
    allreduce: [1, 2, 3, 4, 5, 8],
    halo: [1, 2, 3, 5, 8],
    typed_plans_count_in_elements: [1, 2, 3, 5],
    grids_pair_opposite_sides: [1, 2, 4, 6, 8],
    a_float_sum_has_the_same_bits_everywhere: [2, 3, 5, 8],
    plans_start_in_any_order: [2, 3, 5],
    a_root_may_run_far_ahead: [2, 3, 5],
}

/// Sizes around a slot's first cache line, a whole slot, and segments of both sizes.
const SIZES: &[usize] = &[
    0,
    1,
    56,
    57,
    SLOT_MAX,
    SLOT_MAX + 1,
    3 * SLOT_MAX + 4,
    NODE_SEGMENT,
    NODE_SEGMENT + 1,
    2 * NODE_SEGMENT + 1,
    NETWORK_SEGMENT + 1,
    3 * NETWORK_SEGMENT + 5,
    5 * NETWORK_SEGMENT + 9,
];

fn at_every_size(world: &Comm, lab: &Lab, task: impl Fn(usize) -> Task) -> Result<()> {
    let homes = [Home::Library, Home::Heap, Home::Either].into_iter().cycle();
    for size in lab.sizes(SIZES) {
        let count = if lab.is_quick() && size < NETWORK_SEGMENT { 3 } else { 1 };
        for home in homes.clone().skip(lab.agree(3)).take(count) {
            let mut trial = Trial::new(world, lab, task(size), home)?;
            let runs = if size <= NODE_SEGMENT { 12 } else { 3 };
            (0..lab.times(runs)).try_for_each(|_| trial.run(lab))?;
        }
    }
    Ok(())
}

fn broadcast(world: &Comm, lab: &Lab) -> Result<()> {
    at_every_size(world, lab, |size| Task::Broadcast(lab.agree(lab.size), size))
}

fn allgather(world: &Comm, lab: &Lab) -> Result<()> {
    at_every_size(world, lab, |size| Task::Allgather(size.min(2 * NETWORK_SEGMENT + 1)))
}

fn allreduce(world: &Comm, lab: &Lab) -> Result<()> {
    at_every_size(world, lab, Task::Allreduce)
}

fn halo(world: &Comm, lab: &Lab) -> Result<()> {
    at_every_size(world, lab, Task::Halo)
}

fn no_rank_leaves_a_barrier_before_all_arrive(world: &Comm, lab: &Lab) -> Result<()> {
    let mut plan = world.plan_barrier()?;
    for round in 0..lab.times(100) {
        if round % 3 == 2 {
            plan.start_recv()?; // this does not count as arriving at the barrier
        }
        if lab.agree(lab.size) == lab.rank {
            lab.compute(Duration::from_micros(500));
        }
        lab.arrive();
        if round % 3 == 0 {
            world.barrier()?;
        } else {
            plan.start()?;
            plan.wait()?;
        }
        assert!(lab.all_have_arrived(), "round {round}");
    }
    Ok(())
}

fn reduce<T: Scalar>(world: &Comm, op: Op, input: &[T]) -> Result<Vec<T>> {
    let mut plan = world.plan_allreduce(input.len(), op)?;
    plan.send_buf()?.copy_from_slice(input);
    plan.start()?;
    Ok(plan.wait()?.to_vec())
}

fn typed_plans_count_in_elements(world: &Comm, lab: &Lab) -> Result<()> {
    let (rank, size, root) = (lab.rank as u8, lab.size as u8, lab.size - 1);
    assert_eq!(reduce(world, Op::Min, &[-(rank as i8), 3, rank as i8])?, [1 - size as i8, 3, 0]);
    assert_eq!(reduce(world, Op::Max, &[f32::from(rank); 1025])?, [f32::from(size - 1); 1025]);
    assert_eq!(reduce(world, Op::Prod, &[2.0f64; 513])?, [f64::from(1 << size); 513]);
    assert_eq!(reduce(world, Op::BitOr, &[1u16 << rank])?, [(1 << size) - 1]);

    let mut gather = world.plan_allgather::<[u8; 3]>(2)?;
    gather.send_buf()?.fill([rank; 3]);
    gather.start()?;
    assert_eq!(gather.wait()?, Vec::from_iter((0..2 * size).map(|at| [at / 2; 3])));

    let mut broadcast = world.plan_broadcast::<u64>(3, root)?;
    let (sent, received) = if lab.rank == root { (3, 0) } else { (0, 3) };
    assert_eq!(broadcast.send_buf()?, vec![0; sent]);
    broadcast.send_buf()?.fill(7);
    broadcast.start()?;
    assert_eq!(broadcast.wait()?, vec![7; received]);
    Ok(())
}

/// Where a periodic dimension has one or two ranks, both its sides face the same rank.
fn grids_pair_opposite_sides(world: &Comm, lab: &Lab) -> Result<()> {
    exchange(world, lab, [0], [Periodic], &[5, 5])?;
    exchange(world, lab, [0], [Open], &[5000, 5000])?;
    exchange(world, lab, [0, 0], [Periodic, Periodic], &[40_000, 40_000, 1, 1])?;
    exchange(world, lab, [1, 0], [Periodic, Open], &[5000, 5000, 0, 0])?;
    exchange(world, lab, [0, 0, 0], [Open, Periodic, Periodic], &[8, 8, 4097, 4097, 60, 60])
}

fn exchange<const D: usize>(
    world: &Comm,
    lab: &Lab,
    dims: [usize; D],
    boundaries: [Boundary; D],
    lens: &[usize],
) -> Result<()> {
    let grid = world.cartesian(dims, boundaries)?;
    let mut halo = grid.plan_exchange::<u8>(lens)?;
    let facing = Vec::from_iter((0..2 * D).filter(|&side| grid.neighbour(side).is_some()));
    for run in 0..3 {
        if lab.choose(2) == 0 {
            halo.start_recv()?;
        }
        for (side, face) in halo.send_buf()? {
            face.copy_from_slice(&pattern((run, lab.rank, side), lens[side]));
        }
        lab.dawdle();
        halo.start()?;
        let checked = halo.wait_recv()?.map(|(side, face)| {
            let expected = pattern((run, grid.neighbour(side).unwrap(), side ^ 1), lens[side]);
            assert_same(face, &expected, (grid.dims(), side));
            side
        });
        assert_eq!(Vec::from_iter(checked), facing);
        halo.wait()?;
    }
    Ok(())
}

/// The terms differ so much in size that almost any other order would round otherwise.
fn a_float_sum_has_the_same_bits_everywhere(world: &Comm, lab: &Lab) -> Result<()> {
    let terms = |rank: usize| {
        let mut random = fastrand::Rng::with_seed(rank as u64);
        Vec::from_iter((0..61).map(|_| (random.f32() - 0.5) * (1 << random.u8(..12)) as f32))
    };
    let all = Vec::from_iter((0..lab.size).map(terms));
    for len in [61, 30_000] {
        let mut copy = world.plan_broadcast::<f32>(len, 0)?;
        let mut sum = world.plan_allreduce::<f32>(len, Op::Sum)?;
        sum.send_buf()?.copy_from_slice(&tile(&all[lab.rank], len));
        let mut first = None;
        for _ in 0..lab.times(10) {
            lab.dawdle();
            sum.start()?;
            let bits: &[u8] = bytemuck::cast_slice(sum.wait()?);
            assert_same(bits, first.get_or_insert_with(|| bits.to_vec()), "a later run");
        }
        let mine = sum.wait()?;
        for (at, &found) in mine[..61].iter().enumerate() {
            let exact: f64 = all.iter().map(|terms| f64::from(terms[at])).sum();
            assert!((f64::from(found) - exact).abs() < 0.01, "{found} is not {exact}");
        }
        if lab.rank == 0 {
            copy.send_buf()?.copy_from_slice(mine);
        }
        copy.start()?;
        let theirs = bytemuck::cast_slice(copy.wait()?);
        if lab.rank != 0 {
            assert_same(bytemuck::cast_slice(mine), theirs, "rank 0's sum");
        }
    }
    Ok(())
}

fn plans_start_in_any_order(world: &Comm, lab: &Lab) -> Result<()> {
    let twins = [Task::Barrier, Task::Allreduce(8)];
    let tasks = [8, 20_000].into_iter().flat_map(Task::all).chain(twins);
    let trials = tasks.map(|task| Trial::new(world, lab, task, Home::Either));
    let mut trials = trials.collect::<Result<Vec<_>>>()?;
    for _ in 0..lab.times(20) {
        for call in [Trial::start, Trial::finish] {
            for index in 0..trials.len() {
                trials.swap(index, lab.choose(index + 1));
            }
            trials.iter_mut().try_for_each(call)?;
            lab.dawdle();
        }
    }
    Ok(())
}

/// A broadcast's root waits for nobody, so only flow control keeps it from overwriting unread slots.
fn a_root_may_run_far_ahead(world: &Comm, lab: &Lab) -> Result<()> {
    for size in [8, SLOT_MAX, SLOT_MAX + 1] {
        let mut trial = Trial::new(world, lab, Task::Broadcast(0, size), Home::Library)?;
        for run in 0..lab.times(300) {
            if lab.rank != 0 && run % 20 == 0 {
                lab.compute(Duration::from_millis(5));
            }
            trial.start()?;
            trial.finish()?;
        }
    }
    // Eager data still arrives if the root drops its plan before the others start.
    let mut trial = Trial::new(world, lab, Task::Broadcast(0, 100), Home::Library)?;
    if lab.rank != 0 {
        hear(world, 0)?;
    }
    (0..3).try_for_each(|_| trial.start().and_then(|()| trial.finish()))?;
    drop(trial);
    lab.others().filter(|_| lab.rank == 0).try_for_each(|rank| tell(world, rank))
}
