//! The registration cache under real transfers, in which a stale entry would move the old pages.

use crate::data::assert_same;
use crate::exposed::{attach_one, fetch};
use crate::lab::Lab;
use farside::{Access, Comm, Remote, Result};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, ftruncate, memfd_create};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use rustix::process::{Pid, Resource, Rlimit, WaitOptions, setrlimit, waitpid};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use std::ffi::c_void;
use std::ptr::null_mut;

cases! {
    processes only, device: [3],
    a_buffer_is_registered_once: [3],
    new_pages_at_an_old_address_are_the_ones_used: [3],
    a_hole_in_a_file_is_noticed: [3],
    a_fork_leaves_buffers_and_regions_working: [3],
}

tests!(
    @test #[ignore = "needs an RDMA device: run under soft-roce-ci/run"]
    under_a_small_memlock_limit, Rxe, [2], Script::WholeJob(old_entries_give_way)
);

const LEN: usize = 256 << 10;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Runs `work` on the last rank, with a region of rank 0.
fn on_last_rank(world: &Comm, work: impl FnOnce(&Remote<u8>) -> Result<()>) -> Result<()> {
    let region = world.expose(vec![0u8; LEN], Access::Write);
    let remote = attach_one(world, 0, &region)?;
    if world.rank() == world.size() - 1 {
        work(&remote)?;
    }
    world.barrier()
}

fn must_cache(lab: &Lab) -> bool {
    lab.are_apart(0, lab.rank)
}

/// Puts from `buffer` and gets into it, by what the device has registered there.
fn round_trip(remote: &Remote<u8>, buffer: &mut [u8], value: u8) -> Result<()> {
    let expected = vec![value; buffer.len()];
    buffer.fill(value);
    remote.put(0, buffer)?;
    remote.flush()?;
    assert_same(&fetch(remote, 0, 16)?, &expected[..16], ("put", value));
    buffer.fill(0);
    remote.get(0, buffer)?;
    assert_same(buffer, &expected, ("get", value));
    Ok(())
}

/// # Safety
/// No reference may point into the [`LEN`] bytes at `start`, unless that is null.
unsafe fn map(start: *mut c_void) -> *mut c_void {
    let fixed = if start.is_null() { 0 } else { libc::MAP_FIXED };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | fixed;
    // SAFETY: the caller has given up what is replaced.
    let mapped =
        unsafe { libc::mmap(start, LEN, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    assert_ne!(mapped, libc::MAP_FAILED);
    mapped
}

/// # Safety
/// [`LEN`] bytes must be mapped at `start`, and left to the result while it is in use.
unsafe fn bytes<'a>(start: *mut c_void) -> &'a mut [u8] {
    // SAFETY: the caller has `LEN` bytes mapped at `start`, and reaches them only through this slice.
    unsafe { std::slice::from_raw_parts_mut(start.cast(), LEN) }
}

fn a_buffer_is_registered_once(world: &Comm, lab: &Lab) -> Result<()> {
    on_last_rank(world, |remote| {
        let (mut heap, mut library) = (vec![0; LEN], world.allocate(LEN)?);
        for buffer in [&mut heap[..], &mut library[..]] {
            round_trip(remote, buffer, 1)?;
            let before = world.stats();
            round_trip(remote, buffer, 2)?;
            round_trip(remote, &mut buffer[1001..][..32 << 10], 3)?;
            let after = world.stats();
            if must_cache(lab) {
                assert_eq!(after.cache_hits - before.cache_hits, 4);
                assert_eq!(after.cache_misses, before.cache_misses);
                assert_eq!(after.registrations, before.registrations);
            }
        }
        Ok(())
    })
}

fn new_pages_at_an_old_address_are_the_ones_used(world: &Comm, lab: &Lab) -> Result<()> {
    // SAFETY: each touches only the case's own mappings, between uses of them.
    let changes: [fn(*mut c_void); 7] = unsafe {
        [
            |start| {
                assert_eq!(libc::munmap(start, LEN), 0);
                let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
                mm::mmap_anonymous(start, LEN, READ_WRITE, flags).unwrap();
            },
            |start| _ = map(start),
            |start| assert_eq!(libc::madvise(start, LEN, libc::MADV_DONTNEED), 0),
            |start| assert_eq!(libc::madvise(start.byte_add(LEN / 2), 1, libc::MADV_DONTNEED), 0),
            |start| {
                let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
                assert_eq!(libc::mremap(map(null_mut()), LEN, LEN, flags, start), start);
            },
            // Guard pages come and go, on a kernel that has them.
            |start| _ = [102, 103].map(|advice| libc::madvise(start, LEN, advice)),
            // A segment comes and goes, and the mapping below grows over its place.
            |start| {
                let (half, id) = (start.byte_add(LEN / 2), libc::shmget(0, LEN / 2, 0o600));
                assert_eq!(libc::shmat(id, half, libc::SHM_REMAP), half);
                assert_eq!(
                    [libc::shmctl(id, libc::IPC_RMID, null_mut()), libc::shmdt(half)],
                    [0; 2]
                );
                mm::mremap(start, LEN / 2, LEN, MremapFlags::empty()).unwrap();
            },
        ]
    };
    on_last_rank(world, |remote| {
        // SAFETY: nothing is replaced.
        let start = unsafe { map(null_mut()) };
        for (change, value) in changes.into_iter().zip((1..).step_by(2)) {
            // SAFETY: it is mapped, and the borrow ends with the call.
            round_trip(remote, unsafe { bytes(start) }, value)?;
            change(start);
            let registrations = world.stats().registrations;
            // SAFETY: each change leaves it mapped, and the borrow ends with the call.
            round_trip(remote, unsafe { bytes(start) }, value + 1)?;
            assert!(world.stats().registrations > registrations || !must_cache(lab), "{value}");
        }
        // The allocator maps and unmaps vectors of this size, and tends to get the same address.
        (20..23).try_for_each(|value| round_trip(remote, &mut vec![0; 64 << 20][..LEN], value))
    })
}

fn a_hole_in_a_file_is_noticed(world: &Comm, _: &Lab) -> Result<()> {
    on_last_rank(world, |remote| {
        let file = memfd_create("buffer", MemfdFlags::CLOEXEC).unwrap();
        ftruncate(&file, LEN as u64).unwrap();
        // SAFETY: the kernel chooses the address.
        let start = unsafe { mm::mmap(null_mut(), LEN, READ_WRITE, MapFlags::SHARED, &file, 0) };
        for value in [1, 2] {
            // SAFETY: it is mapped, and the borrow ends with the call.
            round_trip(remote, unsafe { bytes(start.unwrap()) }, value)?;
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(&file, punch, 0, LEN as u64).unwrap();
        }
        Ok(())
    })
}

/// Before Linux 5.12, a fork may give pinned pages to the child, so the cache must forget them.
fn forks_leave_pins() -> bool {
    let release = rustix::system::uname().release().to_str().unwrap().to_owned();
    release.split(['.', '-']).take(2).map(|it| it.parse::<u32>().unwrap()).ge([5, 12])
}

/// The child reads the rest of a page that has a region on it, and outlives the parent's stores.
fn a_fork_leaves_buffers_and_regions_working(world: &Comm, lab: &Lab) -> Result<()> {
    // SAFETY: the mapping is new, and used only through this.
    let (window, rest) = unsafe { bytes(map(null_mut())) }.split_at_mut(2048);
    rest.fill(9);
    world.with_exposed(window, Access::Write, |region| {
        let window = attach_one(world, 0, region)?;
        on_last_rank(world, |remote| round_trip(remote, rest, 9))?;
        let (hold, release) = rustix::pipe::pipe().unwrap();
        // SAFETY: the child makes only calls that are safe after a fork.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                drop(release);
                let _ = rustix::io::read(&hold, &mut [0]);
                libc::_exit(rest.iter().any(|&byte| byte != 9).into());
            }
            Pid::from_raw(child)
        };
        region.write(0, &[3])?;
        let before = world.stats();
        on_last_rank(world, |remote| {
            round_trip(remote, rest, 4)?;
            let after = world.stats();
            let is_right = match forks_leave_pins() {
                true => after.cache_hits > before.cache_hits,
                false => after.cache_misses > before.cache_misses,
            };
            assert!(is_right || !must_cache(lab), "{before:?} {after:?}");
            Ok(())
        })?;
        assert_eq!(fetch(&window, 0, 1)?, [3]);
        drop(release);
        let (_, status) = waitpid(child, WaitOptions::empty()).unwrap().unwrap();
        assert_eq!(status.exit_status(), Some(0));
        world.barrier()
    })
}

pub fn limit_locked_memory(bytes: u64) {
    let mut sets = capabilities(None).unwrap();
    // Soft-RoCE takes no requests from a process whose credentials have changed since it opened it.
    if sets.effective.contains(CapabilitySet::IPC_LOCK) {
        sets.effective.remove(CapabilitySet::IPC_LOCK);
        set_capabilities(None, sets).unwrap();
    }
    setrlimit(Resource::Memlock, Rlimit { current: Some(bytes), maximum: Some(bytes) }).unwrap();
}

/// The lane takes over 3 MiB of 6, which leaves the cache between 1 and 1.5.
fn old_entries_give_way(lab: &Lab) {
    limit_locked_memory(6 << 20);
    let main = |world: &Comm| {
        on_last_rank(world, |remote| {
            let mut buffers = vec![vec![1u8; LEN]; 17];
            let hot = buffers.pop().unwrap();
            let before = world.stats();
            for cold in buffers.iter().chain(&buffers[..1]) {
                remote.put(0, &hot)?;
                remote.put(0, cold)?;
            }
            let after = world.stats();
            assert_eq!(after.cache_hits - before.cache_hits, 16);
            assert_eq!(after.registrations - before.registrations, 18);
            assert_eq!(after.staged_bytes, before.staged_bytes);

            // This fits only if the cache gives way.
            let _region = world.expose(vec![0u8; 2 << 20], Access::Write);
            assert_eq!(world.stats().registrations, after.registrations + 1);
            round_trip(remote, &mut buffers[0], 2)
        })
    };
    lab.run(main).unwrap();
}
