//! What a rank costs in a very large job, or with very long vectors, on the simulated device.

mod arenas;
mod million;
mod scratch;

use farside_collectives::{Call, Collective, Placement, Reducer, Team};
use farside_datatype::{Element, Op};
use farside_transport::Job;
use farside_transport::sim::Sim;
use million::{Part, Planned, SIZE};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

thread_local! {
    /// All that this thread has ever allocated, whether or not it is free again.
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every block comes from `System` and returns to it with its layout unchanged. Counting
// neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller of `GlobalAlloc::alloc` guarantees that `layout` has a non-zero size.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: the caller passes a live block from `alloc`, which `System` allocated with this
        // layout.
        unsafe { System.dealloc(ptr, layout) }
    }
}

/// Arenas are counted for the whole process, so the tests take turns.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The heap and the shared memory that `work` takes.
fn bytes_of<T>(work: impl FnOnce() -> T) -> usize {
    let (shared, heap) = (arenas::bytes(), ALLOCATED.get());
    let _kept = work();
    let heap = ALLOCATED.get() - heap;
    heap + arenas::bytes() - shared
}

#[test]
fn an_idle_peer_takes_no_memory_and_no_queue_pair() {
    let _turn = take_turn();
    let start = |size| {
        Sim::new(0).gentle().run(1, |node| {
            bytes_of(|| {
                let job = Part::join(node, &[0], size);
                let team = Team::world(job.transport().clone()).derive();
                assert_eq!((team.size(), job.transport().stats().connections), (size, 0));
                (team, job)
            })
        })[0]
    };
    let (few, many) = (start(1 << 10), start(SIZE));
    assert!(many <= few + 1024, "{few} bytes among 1,024 ranks, and {many} among {SIZE}");
}

#[test]
fn one_rank_of_a_million_plans_in_little_memory() {
    let _turn = take_turn();
    for planned in Planned::ALL {
        let bytes = planned.watch(0, |plan| bytes_of(plan));
        println!("| {planned:?} | {} | {} KiB |", planned.partners().len(), bytes.div_ceil(1024));
        assert!(bytes < 1 << 20, "{planned:?} takes {bytes} bytes");
    }
}

/// From start-up to the last barrier. Returns the most connections that any rank made.
fn whole_job(sim: Sim, size: usize) -> u64 {
    let _turn = take_turn();
    // Each rank has several descriptors.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let connections = sim.run(size, |node| {
        let job = Job::start_simulated(node).unwrap();
        let team = Team::world(job.transport().clone());
        let (rank, root) = (team.rank() as u64, 0);
        team.barrier().unwrap();
        let mut word = (rank + 7).to_le_bytes();
        team.broadcast(root, word.len(), &mut word[..]).unwrap();
        assert_eq!(u64::from_le_bytes(word), 7);

        let sum = Reducer::Builtin(Element::U64, Op::Sum);
        let collective = Collective::Allreduce { count: 1, of: sum.operands() };
        let call = Call { collective, in_place: false, reducer: Some(sum) };
        let mut plan = team.plan(call, &Placement::default(), 1).unwrap();
        for run in 1..=2 {
            plan.send_buf().unwrap().copy_from_slice(&(run * rank).to_ne_bytes());
            plan.start().and_then(|()| plan.wait()).unwrap();
            let expected = run * (size * (size - 1) / 2) as u64;
            assert_eq!(plan.recv_buf().unwrap(), expected.to_ne_bytes());
        }
        let connections = job.transport().stats().connections;
        job.finish().unwrap();
        connections
    });
    connections.into_iter().max().unwrap()
}

#[test]
fn a_job_of_64_ranks_connects_only_partners() {
    assert_eq!(whole_job(Sim::new(1), 64), 2 * 6 - 1);
}

#[test]
fn a_job_of_1024_ranks_connects_only_partners_full_only() {
    assert_eq!(whole_job(Sim::new(1).gentle(), 1024), 2 * 10 - 1);
}
