//! What the steady state may cost, in allocations, registrations, copies and work requests.

use crate::exposed::{attach_one, hear, tell};
use crate::lab::{Lab, Lane};
use crate::reference::{Kind, Model, Operation};
use crate::trial::{Home, Task, Trial};
use farside::{Access, Comm, Result};
use farside_rma::{Backing, RawWindow};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

cases! {
    processes only, device: [2, 3],
    an_iteration_neither_allocates_nor_registers: [1, 2, 3, 4],
    a_repeated_blocking_call_does_not_allocate: [2, 3],
    a_mapped_window_neither_allocates_nor_sends: [2, 3],
    a_small_window_is_neither_mapped_nor_registered: [2, 3],
    small_one_sided_operations_do_not_allocate: [2, 3],
    a_neighbour_that_computes_is_not_woken_for_each_put: [2],
    a_large_halo_is_not_copied: [2, 3],
    large_collectives_are_not_staged: [2, 3, 4],
    plans_on_the_same_buffers_pin_them_once: [2],
    a_small_operation_is_one_work_request: [2, 3],
}

/// By all threads of the process, so the agent's too.
pub static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

static HEAP: AtomicU64 = AtomicU64::new(0);

/// The bytes that the process has allocated and not freed.
pub fn heap_bytes() -> u64 {
    HEAP.load(Relaxed)
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        HEAP.fetch_add(layout.size() as u64, Relaxed);
        // SAFETY: the caller passes a layout whose size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size() as u64, Relaxed);
        // SAFETY: the caller passes a live block and its layout, and `alloc` took every block from
        // `System`.
        unsafe { System.dealloc(ptr, layout) }
    }
}

const LARGE: usize = 300_000;

/// Waits out what allocates besides: the end of earlier cases' regions, and the start of the agent's
/// thread. That has started once it takes a message.
fn quieten(world: &Comm, lab: &Lab) -> Result<()> {
    lab.settle(world)?;
    let rounds = world.stats().agent_rounds;
    tell(world, lab.rank)?;
    while world.stats().agent_rounds == rounds {
        lab.compute(Duration::from_millis(5));
    }
    hear(world, lab.rank)
}

/// Some runs have a straggler, so that sleeping, nudging and the agent are counted too.
fn an_iteration_neither_allocates_nor_registers(world: &Comm, lab: &Lab) -> Result<()> {
    quieten(world, lab)?;

    // None is dropped meanwhile, since taking a plan apart may allocate on its partners.
    let tasks = [Task::Barrier, Task::Allreduce(8), Task::Allreduce(LARGE), Task::Halo(LARGE)];
    let mut trials = tasks.map(|task| Trial::new(world, lab, task, Home::Library).unwrap());
    for (task, trial) in tasks.iter().zip(&mut trials) {
        trial.run(lab)?;
        world.barrier()?;
        trial.fill()?;
        lab.meet();
        let counts = || (ALLOCATIONS.load(Relaxed), world.stats().registrations);
        let before = counts();
        for run in 0..lab.times(60) {
            let straggle = |at| {
                if run % 6 == at && run / 6 % lab.size == lab.rank {
                    lab.compute(Duration::from_millis(5));
                }
            };
            if run % 2 == 0 {
                trial.plan.start_recv()?;
            }
            straggle(0);
            trial.plan.start()?;
            straggle(3);
            trial.plan.wait_recv()?;
            trial.plan.wait()?;
        }
        assert_eq!(counts(), before, "allocations and registrations in {task:?}");
        lab.meet();
        trial.finish()?;
    }
    assert!(ALLOCATIONS.load(Relaxed) > 0, "the allocator counts");
    Ok(())
}

fn a_repeated_blocking_call_does_not_allocate(world: &Comm, lab: &Lab) -> Result<()> {
    quieten(world, lab)?;
    let (mut values, mut all) = ([0u64; 8], vec![0; 8 * lab.size]);
    let mut calls = |len: usize| {
        world.broadcast(&mut values[..len], 0)?;
        world.allgather(&values[..len], &mut all[..len * lab.size])?;
        world.allreduce(&mut values[..len], farside::Op::Max)?;
        world.barrier()
    };
    (0..10).try_for_each(|_| calls(8))?;
    lab.meet();
    let counts = || (ALLOCATIONS.load(Relaxed), world.team().plans_made());
    let before = counts();
    (0..lab.times(60)).try_for_each(|run| calls(5 + run % 4))?;
    assert_eq!(counts(), before, "allocations and plans");
    lab.meet();
    Ok(())
}

/// That holds in every kind of epoch. Over a network, it only registers nothing.
fn a_mapped_window_neither_allocates_nor_sends(world: &Comm, lab: &Lab) -> Result<()> {
    quieten(world, lab)?;
    let (window, next) = (world.window(world.allocate::<u64>(1)?)?, lab.above(1));
    let access = || window.with(next, |remote| remote.put(0, &[remote.fetch_add(0, 1)?]));
    let epochs = || {
        window.lock(next, farside::Lock::Exclusive).and_then(|()| access())?;
        window.flush(next).and_then(|()| window.unlock(next))?;
        window.lock_all().and_then(|()| access()).and_then(|()| window.unlock_all())?;
        window.fence().and_then(|()| access()).and_then(|()| window.fence())?;
        window.post(world.group()).and_then(|()| window.start(world.group()))?;
        access().and_then(|()| window.complete()).and_then(|()| window.wait())
    };
    epochs()?;
    lab.meet();
    let counts = || (ALLOCATIONS.load(Relaxed), world.stats().shm_frames);
    let (before, registrations) = (counts(), world.stats().registrations);
    (0..lab.times(20)).try_for_each(|_| epochs())?;
    assert!(lab.lane != Lane::Shm || counts() == before, "{:?}, not {before:?}", counts());
    assert_eq!(world.stats().registrations, registrations);
    lab.meet();
    window.free().map(drop)
}

/// It still starts on a page and holds zeroes, whatever had its memory before.
fn a_small_window_is_neither_mapped_nor_registered(world: &Comm, lab: &Lab) -> Result<()> {
    let make = || -> Result<RawWindow> {
        let window =
            RawWindow::new(world.team(), Backing::Allocated(5000), (1, 0), <_>::default())?;
        let own = window.own().unwrap();
        // SAFETY: the window has these bytes, and no epoch is open.
        let bytes = unsafe { std::slice::from_raw_parts_mut(own.ptr(), own.len()) };
        assert!(own.address() % 4096 == 0 && bytes == [0; 5000]);
        bytes.fill(7);
        Ok(window)
    };
    let mappings =
        || std::fs::read_to_string("/proc/self/maps").unwrap().matches("memfd:farside").count();
    // These leave the arena with room for those that follow.
    let several = Vec::from_iter((0..8).map(|_| make().unwrap()));
    several.into_iter().try_for_each(|window| window.free().map(drop))?;
    lab.settle(world)?;
    let before = (mappings(), world.stats().registrations);
    for _ in 0..lab.times(20) {
        let window = make()?;
        assert!(mappings() <= before.0 && world.stats().registrations == before.1);
        window.free()?;
    }
    Ok(())
}

/// Neither at the origin nor at the owner, whose agent serves the vector.
fn small_one_sided_operations_do_not_allocate(world: &Comm, lab: &Lab) -> Result<()> {
    quieten(world, lab)?;
    let column = farside::Layout::vector(4, 1, 2, &farside::Layout::of::<f64>())?;
    let mapped = world.expose(world.allocate::<f64>(8)?, Access::Write);
    let served = world.expose(vec![0.0; 8], Access::Write);
    let remotes = [attach_one::<f64>(world, 0, &mapped)?, attach_one(world, 0, &served)?];
    let calls = |_| {
        for remote in remotes.iter().filter(|_| lab.rank == 1) {
            remote.put(0, &[1.0; 4])?;
            remote.flush()?;
            remote.accumulate(0, &[1.0; 4], farside::Op::Sum)?;
            remote.flush()?;
            remote.get_accumulate(0, &[1.0; 4], &mut [0.0; 4], farside::Op::Max)?;
            remote.fetch_add(4, 1.0)?;
            remote.compare_swap(4, 0.0, 1.0)?;
        }
        if lab.rank == 1 && !lab.are_apart(0, 1) {
            remotes[0].put((0, &column), &[1.0; 4])?;
            remotes[0].accumulate((0, &column), &[1.0; 4], farside::Op::Sum)?;
        }
        Ok::<_, farside::Error>(())
    };
    (0..5).try_for_each(calls)?;
    lab.meet();
    let before = ALLOCATIONS.load(Relaxed);
    (0..lab.times(60)).try_for_each(calls)?;
    lab.meet();
    assert_eq!(ALLOCATIONS.load(Relaxed), before);
    lab.meet();
    Ok(())
}

/// Either end of an edge may move its bytes, so those are counted over all ranks.
fn a_large_halo_is_not_copied(world: &Comm, lab: &Lab) -> Result<()> {
    let mut total = world.plan_allreduce::<u64>(1, farside::Op::Sum)?;
    let mut trial = Trial::new(world, lab, Task::Halo(LARGE), Home::Library)?;
    let (runs, before) = (lab.times(30), world.stats());
    (0..runs).try_for_each(|_| trial.run(lab))?;
    let after = world.stats();
    assert_eq!(after.staged_bytes, before.staged_bytes);

    total.send_buf()?[0] = after.rdma_bytes - before.rdma_bytes;
    total.start()?;
    let crossings =
        (0..lab.size).filter(|&rank| lab.are_apart(rank, (rank + 1) % lab.size)).count();
    assert_eq!(total.wait()?, [(runs * 2 * crossings * LARGE) as u64]);
    Ok(())
}

/// Operands that land in a reduction's scratch are not counted as staged. The vectors of a job on one
/// node must be staged, since no other process can map them.
fn large_collectives_are_not_staged(world: &Comm, lab: &Lab) -> Result<()> {
    let ring = world.cartesian([0], [farside::Boundary::Periodic])?;
    let is_all_network =
        lab.others().all(|rank| lab.are_apart(0, rank) || rank == 0) && lab.are_apart(0, 1);
    for kind in Kind::ALL {
        let (size, root, operation) = (lab.size, lab.agree(lab.size), Operation::Builtin);
        let model = Model { kind, size, len: 9000, root, operation, has_zeros: true, salt: 0 };
        let (input, output) =
            (model.input(lab.rank, 0), model.output(lab.rank, 0).unwrap_or(vec![0; model.len]));
        let collective = model.describe(&ring);
        let mut own = is_all_network
            .then(|| ring.plan_on(&collective, input.clone(), vec![0; output.len()]))
            .transpose()?;
        let mut plan = ring.plan(&collective)?;
        plan.send_buf()?.copy_from_slice(&input);
        lab.meet(); // planning sends messages, which are staged
        let before = world.stats();
        plan.start()?;
        assert!(plan.wait()? == output, "{kind:?}");
        if let Some(own) = &mut own {
            own.start_recv()?;
            own.start()?;
            assert!(own.wait()? == output, "{kind:?}");
        }
        let after = world.stats();
        assert_eq!(
            (after.staged_bytes, after.registrations),
            (before.staged_bytes, before.registrations),
            "{kind:?}"
        );
        lab.meet();
    }
    Ok(())
}

fn plans_on_the_same_buffers_pin_them_once(world: &Comm, lab: &Lab) -> Result<()> {
    let (mut send, mut recv) = (vec![lab.rank as u8; 40_000], vec![0; 80_000]);
    let views = [&mut send, &mut recv].map(|it| farside_transport::Raw::of_mut(it).into());
    let call = farside_collectives::Collective::Allgather { bytes: 40_000 }.into();
    // SAFETY: the plans are closed before the vectors are used again.
    let plan = || unsafe { world.team().plan_lent(&call, views.clone()) };
    let mut plans = vec![plan()?];
    let before = world.stats().registrations;
    plans.extend([plan()?, plan()?]);
    assert_eq!(world.stats().registrations, before);
    for mut plan in plans {
        plan.start().and_then(|()| plan.wait()).and_then(|()| plan.close())?;
    }
    assert_eq!((recv[39_999], recv[40_000]), (0, 1));
    Ok(())
}

/// On one node it is not even a frame, if the memory is the library's.
fn a_small_operation_is_one_work_request(world: &Comm, lab: &Lab) -> Result<()> {
    const BATCH: u64 = 8;
    let data = world.expose(world.allocate::<u64>(1)?, Access::Write);
    let counter = world.expose(world.allocate::<u64>(1)?, Access::Counter);
    let (data, counter) = (attach_one(world, 0, &data)?, attach_one(world, 0, &counter)?);
    let (apart, has_nic) = (lab.are_apart(0, lab.rank), lab.are_apart(0, lab.size - 1));
    type Operation<'a> = &'a dyn Fn() -> Result<()>;
    let operations: [(&str, bool, Operation); 4] = [
        ("put", apart, &|| data.put(0, &[1])),
        ("get", apart, &|| data.get(0, &mut [0])),
        ("fetch_add", has_nic, &|| counter.fetch_add(0, 1).map(drop)),
        ("compare_swap", has_nic, &|| counter.compare_swap(0, 0, 0).map(drop)),
    ];
    world.barrier()?;
    // Without a NIC's atomics, the owner serves them.
    for (name, posts, operation) in operations.into_iter().take(if lab.is_ofi() { 2 } else { 4 }) {
        // A batch may also pay for a connection, a probe or a credit, so the cheapest counts.
        let mut least = (u64::MAX, u64::MAX);
        for _ in 0..5 {
            let before = world.stats();
            (0..BATCH).try_for_each(|_| operation())?;
            let after = world.stats();
            let frames = after.shm_frames - before.shm_frames;
            least = least.min((after.work_requests - before.work_requests, frames));
        }
        let expected = BATCH * u64::from(posts);
        if !lab.keeps_connections() {
            least.0 = least.0.min(expected); // every batch may have to connect again
        }
        assert_eq!(least, (expected, 0), "work requests and frames of a {name}");
    }
    world.barrier()
}

/// On its heap, wherever the kernel lets one rank reach another's. Either way, order is kept.
fn a_neighbour_that_computes_is_not_woken_for_each_put(world: &Comm, lab: &Lab) -> Result<()> {
    const ROUNDS: u64 = 60;
    let region = world.expose(vec![u64::from(std::process::id()), 0], Access::Write);
    let remote = attach_one::<u64>(world, 0, &region)?;
    lab.meet();
    if lab.rank == 1 {
        let (mut word, mut unsent) = ([0], 0);
        remote.get(0, &mut word)?;
        let heap = std::fs::File::options().write(true).open(format!("/proc/{}/mem", word[0]));
        for round in 0..ROUNDS {
            lab.compute(Duration::from_millis(2));
            let frames = world.stats().shm_frames;
            remote.put(1, &[2 * round]).and_then(|()| remote.flush())?;
            unsent += u64::from(world.stats().shm_frames == frames);
            assert_eq!(remote.fetch_add(1, 1)?, 2 * round);
            lab.compute(Duration::from_millis(1));
            remote.get(1, &mut word)?;
            assert_eq!(word, [2 * round + 1]);
        }
        if lab.lane == Lane::Shm {
            assert_eq!(unsent > 0, heap.is_ok(), "{unsent} puts took no frame");
        }
    }
    lab.meet();
    assert_eq!(region.revoke()?[1], if lab.rank == 0 { 2 * ROUNDS - 1 } else { 0 });
    Ok(())
}
