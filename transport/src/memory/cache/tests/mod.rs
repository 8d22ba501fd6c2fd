//! The cache on this machine's kernel, above a simulated device.

mod changes;
mod room;
mod searching;

use super::userfault::Userfault;
use super::*;
use crate::job::settings::Settings;
use crate::lane::sim::Sim;
use crate::lane::verbs::VerbsLane;
use crate::memory::shared::SharedFile;
use rustix::mm::{self, MapFlags, ProtFlags};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A whole number of pages on any machine.
const UNIT: usize = 64 << 10;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

const NO_RIGHTS: Rights =
    Rights { local_write: false, remote_read: false, remote_write: false, remote_atomic: false };

/// Private memory at addresses that the kernel gives to nobody else, even once they are unmapped.
fn fresh(units: usize) -> Raw {
    static NEXT: AtomicUsize = AtomicUsize::new(0x10_0000_0000);
    let start = std::ptr::with_exposed_provenance_mut(NEXT.fetch_add(1 << 24, Relaxed));
    let bytes = Raw::new(start, units * UNIT);
    assert!(map(bytes, MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE));
    bytes
}

fn map(bytes: Raw, flags: MapFlags) -> bool {
    // SAFETY: the addresses come from `fresh`, and no reference points there.
    unsafe { mm::mmap_anonymous(bytes.ptr().cast(), bytes.len(), READ_WRITE, flags) }.is_ok()
}

fn unmap(bytes: Raw) {
    // SAFETY: as for `map`.
    unsafe { mm::munmap(bytes.ptr().cast(), bytes.len()) }.unwrap();
}

fn unit(bytes: Raw, index: usize) -> Raw {
    bytes.slice(index * UNIT, UNIT)
}

#[derive(Debug, PartialEq, Eq)]
enum Found {
    Held,
    Added,
    Refused,
}

struct Bench {
    cache: Cache,
    lane: VerbsLane,
    shared: Arc<SharedFile>,
}

/// Runs `test` with a cache of `units`. Where the kernel allows no monitor, nothing may be cached.
fn with_cache(units: usize, test: impl FnOnce(&mut Bench)) {
    with_device(Sim::new(0), units, test);
}

/// The monitor is the process's, and one test's changes would make another's cache stand aside. So
/// each test runs again, as the only one of a process.
fn with_device(sim: Sim, units: usize, test: impl FnOnce(&mut Bench)) {
    const ALONE: &str = "CACHE_TEST_IS_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]).env(ALONE, "1");
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let settings = Settings { send_depth: 1, recv_depth: 1, ..Settings::default() };
    let lane = VerbsLane::open(sim.devices(1).1.remove(0), 0, 1, 0, &settings).unwrap();
    let shared = SharedFile::new().unwrap();
    let cache = Cache { memlock_left: || None, ..Cache::new(units * UNIT, shared.file()) };
    let mut bench = Bench { cache, lane, shared };
    if Userfault::open().is_ok() {
        test(&mut bench);
    } else {
        assert_eq!(bench.find(fresh(1)), Found::Refused);
    }
}

impl Bench {
    fn lease(&mut self, bytes: Raw, rights: Rights, admission: Admission) -> Option<Lease> {
        // SAFETY: the device is given no work, so it touches no memory.
        unsafe { self.cache.lease(&mut self.lane, bytes, rights, admission) }
    }

    fn find_with(&mut self, bytes: Raw, rights: Rights, admission: Admission) -> Found {
        let (hits, registrations) = (self.cache.hits, self.registrations());
        let leased = self.lease(bytes, rights, admission).is_some();
        match (leased, self.cache.hits - hits, self.registrations() - registrations) {
            (true, 1, 0) => Found::Held,
            (true, 0, 1) => Found::Added,
            (false, 0, 0) => Found::Refused,
            other => panic!("leased, hits and registrations are {other:?}"),
        }
    }

    fn find(&mut self, bytes: Raw) -> Found {
        self.find_with(bytes, NO_RIGHTS, Admission::Evicting)
    }

    /// Brings `bytes` into the cache.
    #[track_caller]
    fn hold(&mut self, bytes: Raw) {
        assert_eq!([self.find(bytes), self.find(bytes)], [Found::Added, Found::Held]);
    }

    fn registrations(&self) -> u64 {
        let mut stats = Stats::default();
        self.lane.count(&mut stats);
        stats.registrations
    }

    fn units(&self) -> usize {
        self.cache.size() as usize / UNIT
    }
}
