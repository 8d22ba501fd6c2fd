//! Making and freeing things over and over leaves nothing behind.

use crate::costs::heap_bytes;
use crate::lab::Lab;
use farside::{Comm, Lock, Op, Result};
use std::fs;
use std::os::unix::fs::MetadataExt;

/// The unused mappings of each neighbour's memory that a rank may keep.
const VIEWS_KEPT: u64 = 12;

mod communicators_windows_and_plans_come_and_go {
    tests!([shm ofi], [3], Script::WholeJob(|lab| super::soak(lab, lab.times(500))));
}

mod full_only {
    tests!([shm], [2], Script::WholeJob(|lab| super::soak(lab, 100_000)));
    tests!(@test ofi, Ofi, [2], Script::WholeJob(|lab| super::soak(lab, 100_000)));
    tests!(@test ofi_mixed, OfiMixed, [3], Script::WholeJob(|lab| super::soak(lab, 3000)));
    tests!([rxe mixed], [3], Script::WholeJob(|lab| super::soak(lab, 100)));
}

/// Each resource that a rank holds: its name, its amount, and how much that may vary with timing.
fn holdings(world: &Comm, lab: &Lab) -> [(&'static str, u64, u64); 6] {
    let neighbours = lab.others().filter(|&rank| !lab.are_apart(lab.rank, rank)).count() as u64;
    let descriptors = Vec::from_iter(fs::read_dir("/proc/self/fd").unwrap().flatten());
    let is_arena = |link: std::path::PathBuf| link.to_string_lossy().starts_with("/memfd:farside");
    let arenas = descriptors.iter().filter(|fd| fs::read_link(fd.path()).is_ok_and(is_arena));
    let shared = arenas.map(|fd| 512 * fs::metadata(fd.path()).unwrap().blocks()).sum();
    let mappings = fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    let resident: u64 = resident.trim_end_matches("kB").trim().parse().unwrap();
    let stats = world.stats();
    [
        ("bytes of heap", heap_bytes(), 8 << 10),
        ("resident bytes", resident << 10, 8 << 20),
        ("bytes of shared memory", shared, 0),
        ("descriptors", descriptors.len() as u64, 0),
        ("mappings", mappings as u64, 8 + VIEWS_KEPT * neighbours),
        ("registrations", stats.registrations - stats.deregistrations, 0),
    ]
}

/// A communicator, and on it a window and a plan, each of them used.
fn one_round(world: &Comm, round: usize) -> Result<()> {
    let comm =
        if round.is_multiple_of(2) { world.dup() } else { world.split(Some(0), 0)?.unwrap() };
    let (rank, size) = (comm.rank(), comm.size());
    let window = comm.window(comm.allocate::<usize>(1)?)?;
    window.lock((rank + 1) % size, Lock::Exclusive)?;
    window.put((rank + 1) % size, 0, &[round])?;
    window.unlock((rank + 1) % size)?;
    assert_eq!(window.free()?[..], [round]);

    let mut plan = comm.plan_allreduce::<usize>([1, 3000][round / 2 % 2], Op::Sum)?;
    plan.send_buf()?.fill(round);
    plan.start()?;
    assert_eq!(plan.wait()?[0], size * round);
    comm.start_barrier()?.wait()
}

fn soak(lab: &Lab, rounds: usize) {
    let outcome = lab.run(|world| {
        let settle = |rounds| {
            (0..rounds).try_for_each(|round| one_round(world, round))?;
            lab.settle(world)?;
            let held = holdings(world, lab);
            lab.meet();
            Result::<_>::Ok(held)
        };
        let (before, after) = (settle(lab.times(200))?, settle(rounds)?);
        for ((what, before, slack), (_, after, _)) in before.into_iter().zip(after) {
            println!("rank {}: {what}: {before}, then {after}", lab.rank);
            assert!(after <= before + slack, "{before} {what} became {after} in {rounds} rounds");
        }
        Ok(())
    });
    outcome.unwrap();
}
