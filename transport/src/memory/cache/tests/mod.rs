//! The cache on this machine's kernel and libc, above a device that only counts.

mod changes;
mod hooking;
mod room;
mod searching;

use super::userfault::Userfault;
use super::*;
use crate::memory::registration::RemoteAddress;
use crate::memory::shared::SharedFile;
use libc::c_int;
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A whole number of pages on any machine.
const UNIT: usize = 64 << 10;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

const NO_RIGHTS: Rights = Rights::NONE;

/// How a test changes its mappings, and whether the process is denied a userfaultfd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    OwnInstructions,
    Libc,
    LibcWithoutEvents,
    SyscallWithoutEvents,
}

const WAYS: [Way; 4] =
    [Way::OwnInstructions, Way::Libc, Way::LibcWithoutEvents, Way::SyscallWithoutEvents];
const THROUGH_LIBC: &[Way] = WAYS.split_at(1).1;

/// It names the way of a test that is alone in its process.
const ALONE: &str = "CACHE_TEST_WAY";

fn way() -> Way {
    WAYS.into_iter().find(|way| std::env::var(ALONE) == Ok(format!("{way:?}"))).unwrap()
}

/// The monitor is the process's. So a test runs again for each of `ways`, as the only one of a process.
fn alone(ways: &[Way], test: impl FnOnce()) {
    let has_events = Userfault::open().is_ok();
    if std::env::var_os(ALONE).is_some() {
        if has_events && matches!(way(), Way::LibcWithoutEvents | Way::SyscallWithoutEvents) {
            filter(
                libc::SYS_userfaultfd,
                libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
                libc::SECCOMP_RET_ALLOW,
            );
        }
        return test();
    }
    for way in ways.iter().filter(|&&way| has_events || way != Way::OwnInstructions) {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]);
        let ended = again.env(ALONE, format!("{way:?}")).output().unwrap();
        let report = String::from_utf8_lossy(&ended.stdout);
        assert!(report.contains("ok. 1 passed"), "{way:?}: {}\n{report}", ended.status);
    }
}

/// Has the kernel answer system call `number` in one way and the rest in another, for this thread.
fn filter(number: libc::c_long, that: u32, others: u32) {
    use libc::*;
    let rule = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut rules = [
        rule(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        rule(BPF_JMP | BPF_JEQ, number as u32, 1),
        rule(BPF_RET, that, 0),
        rule(BPF_RET, others, 0),
    ];
    let program = sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    // SAFETY: the program is valid during the call.
    unsafe {
        assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    }
}

/// Private memory at addresses that the kernel gives to nobody else, even once they are unmapped.
fn fresh(units: usize) -> Raw {
    static NEXT: AtomicUsize = AtomicUsize::new(0x10_0000_0000);
    let start = std::ptr::with_exposed_provenance_mut(NEXT.fetch_add(1 << 24, Relaxed));
    let bytes = Raw::new(start, units * UNIT);
    assert!(map(bytes, MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE));
    bytes
}

// Each of these takes addresses that come from `fresh`, to which no reference points.

fn map(bytes: Raw, flags: MapFlags) -> bool {
    let (start, len) = (bytes.ptr().cast(), bytes.len());
    let (access, bits) = (READ_WRITE.bits() as c_int, flags.bits() as c_int | libc::MAP_ANONYMOUS);
    // SAFETY: the addresses are the test's alone.
    unsafe {
        match way() {
            Way::OwnInstructions => mm::mmap_anonymous(start, len, READ_WRITE, flags).is_ok(),
            Way::SyscallWithoutEvents => {
                libc::syscall(libc::SYS_mmap, start, len, access, bits, -1, 0_usize)
                    == start as libc::c_long
            }
            _ => libc::mmap(start, len, access, bits, -1, 0) == start,
        }
    }
}

fn unmap(bytes: Raw) {
    let (start, len) = (bytes.ptr().cast(), bytes.len());
    // SAFETY: the addresses are the test's alone.
    assert!(unsafe {
        match way() {
            Way::OwnInstructions => mm::munmap(start, len).is_ok(),
            Way::SyscallWithoutEvents => libc::syscall(libc::SYS_munmap, start, len) == 0,
            _ => libc::munmap(start, len) == 0,
        }
    });
}

fn advise(bytes: Raw, advice: mm::Advice) {
    let (start, len) = (bytes.ptr().cast(), bytes.len());
    // SAFETY: the addresses are the test's alone.
    assert!(unsafe {
        match way() {
            Way::OwnInstructions => mm::madvise(start, len, advice).is_ok(),
            Way::SyscallWithoutEvents => {
                libc::syscall(libc::SYS_madvise, start, len, advice as c_int) == 0
            }
            _ => libc::madvise(start, len, advice as c_int) == 0,
        }
    });
}

fn relocate(from: Raw, to: Raw, flags: MremapFlags) {
    let (old, new, flags) = (from.ptr().cast(), to.ptr().cast(), flags | MremapFlags::MAYMOVE);
    let bits = flags.bits() as c_int | libc::MREMAP_FIXED;
    // SAFETY: both ranges are the test's alone.
    assert!(unsafe {
        match way() {
            Way::OwnInstructions => mm::mremap_fixed(old, from.len(), to.len(), flags, new).is_ok(),
            Way::SyscallWithoutEvents => {
                libc::syscall(libc::SYS_mremap, old, from.len(), to.len(), bits as usize, new) != -1
            }
            _ => libc::mremap(old, from.len(), to.len(), bits, new) == new,
        }
    });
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

/// It touches no memory.
struct Device {
    /// How many more bytes it takes.
    room: usize,
    /// The length of each registration that it has made, by key.
    lengths: Vec<usize>,
}

impl Registrar for Device {
    unsafe fn pin(&mut self, memory: Raw, _: Rights) -> Result<Registration> {
        let room = self.room.checked_sub(memory.len());
        self.room = room.ok_or_else(|| crate::error!(Resource, "there is no room"))?;
        let key = self.lengths.len() as u64;
        self.lengths.push(memory.len());
        Ok(Registration { local_key: key, start: RemoteAddress { address: memory.address(), key } })
    }

    fn unpin(&mut self, registration: Registration) {
        self.room += self.lengths[registration.local_key as usize];
    }
}

struct Bench {
    cache: Cache,
    device: Device,
    shared: Arc<SharedFile>,
}

/// Runs `test` in every way, with a cache of `units`.
fn with_cache(units: usize, test: impl FnOnce(&mut Bench)) {
    alone(&WAYS, || test(&mut Bench::new(units)));
}

impl Bench {
    fn new(units: usize) -> Self {
        let shared = SharedFile::new().unwrap();
        let cache = Cache { memlock_left: || None, ..Cache::new(units * UNIT, shared.file()) };
        Self { cache, device: Device { room: usize::MAX, lengths: Vec::new() }, shared }
    }

    fn lease(&mut self, bytes: Raw, rights: Rights, admission: Admission) -> Option<(Lease, Keys)> {
        // SAFETY: the device touches no memory.
        unsafe { self.cache.lease(&mut self.device, bytes, rights, admission) }
    }

    fn find_with(&mut self, bytes: Raw, rights: Rights, admission: Admission) -> Found {
        let (hits, registrations) = (self.cache.hits, self.device.lengths.len());
        let lease = self.lease(bytes, rights, admission);
        let leased = lease.map(|(lease, _)| self.cache.release(lease)).is_some();
        match (leased, self.cache.hits - hits, self.device.lengths.len() - registrations) {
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

    fn sweep(&mut self) {
        self.cache.sweep(&mut self.device);
    }

    fn units(&self) -> usize {
        self.cache.table.size() as usize / UNIT
    }
}
