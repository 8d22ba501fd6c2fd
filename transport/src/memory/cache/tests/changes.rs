//! Every way in which an address loses its page.

use super::Found::{Added, Held, Refused};
use super::*;
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::Advice;
use rustix::process::{Pid, WaitOptions, waitpid};
use std::thread;

const REPLACE: MapFlags = MapFlags::PRIVATE.union(MapFlags::FIXED);
const FILL: MapFlags = MapFlags::PRIVATE.union(MapFlags::FIXED_NOREPLACE);

#[test]
fn a_change_by_any_thread_ends_just_the_entries_that_it_touches() {
    // Each leaves memory at the address.
    let changes: [fn(Raw); 7] = [
        |bytes| {
            unmap(bytes);
            assert!(map(bytes, FILL));
        },
        |bytes| assert!(map(bytes, REPLACE)),
        |bytes| advise(bytes, Advice::LinuxDontNeed),
        |bytes| advise(bytes, Advice::LinuxFree),
        |bytes| relocate(fresh(1), bytes, MremapFlags::empty()),
        |bytes| relocate(bytes, fresh(1), MremapFlags::DONTUNMAP),
        |bytes| {
            relocate(bytes, fresh(2), MremapFlags::empty());
            assert!(map(bytes, FILL));
        },
    ];
    with_cache(100, |bench| {
        for (index, change) in changes.into_iter().enumerate() {
            let memory = fresh(4);
            let parts = [unit(memory, 0), memory.slice(UNIT, UNIT + 1), unit(memory, 3)];
            parts.into_iter().for_each(|part| bench.hold(part));
            change(unit(memory, 2));
            assert_eq!(parts.map(|part| bench.find(part)), [Held, Added, Held], "{index}");
            thread::spawn(move || change(unit(memory, 2))).join().unwrap();
            assert_eq!(parts.map(|part| bench.find(part)), [Held, Added, Held], "{index}");
        }
    });
}

/// Puts a System V segment there, of which the kernel tells nobody.
fn attach_segment(bytes: Raw) {
    // SAFETY: no reference points there.
    unsafe {
        let id = libc::shmget(libc::IPC_PRIVATE, bytes.len(), 0o600);
        let attached = libc::shmat(id, bytes.ptr().cast(), libc::SHM_REMAP);
        libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
        assert_eq!(attached, bytes.ptr().cast());
    }
}

#[test]
fn a_mapping_that_shmat_replaces_loses_its_entries() {
    alone(THROUGH_LIBC, || {
        let bench = &mut Bench::new(100);
        let memory = fresh(3);
        let parts = [unit(memory, 0), memory.skip(UNIT)];
        parts.into_iter().for_each(|part| bench.hold(part));
        attach_segment(unit(memory, 2));
        assert_eq!(parts.map(|part| bench.find(part)), [Held, Refused]);

        // Private memory comes back, and is watched for the sake of another entry.
        let memory = fresh(2);
        bench.hold(unit(memory, 0));
        attach_segment(memory);
        assert!(map(memory, REPLACE));
        bench.hold(unit(memory, 1));
        assert_eq!(bench.find(unit(memory, 0)), Added);
    });
}

#[test]
fn a_mapping_that_grows_over_a_detached_segment_has_new_pages() {
    alone(THROUGH_LIBC, || {
        let (mut bench, memory) = (Bench::new(100), fresh(2));
        bench.hold(unit(memory, 1));
        attach_segment(unit(memory, 1));
        // SAFETY: no reference points there, and the addresses after the first unit become free.
        unsafe {
            assert_eq!(libc::shmdt(unit(memory, 1).ptr().cast()), 0);
            mm::mremap(memory.ptr().cast(), UNIT, 2 * UNIT, MremapFlags::empty()).unwrap();
        }
        assert_eq!(bench.find(unit(memory, 1)), Added);
    });
}

/// Before Linux 6.13 the kernel refuses this advice, and the entry goes all the same.
#[test]
fn guard_pages_that_come_and_go_end_an_entry() {
    const INSTALL_AND_REMOVE: [c_int; 2] = [102, 103];
    alone(THROUGH_LIBC, || {
        let (mut bench, memory) = (Bench::new(100), fresh(2));
        let parts = [unit(memory, 0), unit(memory, 1)];
        parts.into_iter().for_each(|part| bench.hold(part));
        for advice in INSTALL_AND_REMOVE {
            // SAFETY: no reference points there.
            unsafe { libc::madvise(parts[1].ptr().cast(), UNIT, advice) };
        }
        assert_eq!(parts.map(|part| bench.find(part)), [Held, Added]);
    });
}

#[test]
fn advice_that_keeps_pages_keeps_entries() {
    with_cache(100, |bench| {
        let memory = fresh(1);
        bench.hold(memory);
        for advice in [Advice::WillNeed, Advice::LinuxDontFork, Advice::LinuxDoFork] {
            advise(memory, advice);
            assert_eq!(bench.find(memory), Held);
        }
    });
}

#[test]
fn every_cache_of_a_process_hears_of_a_change() {
    with_cache(100, |bench| {
        let (mut other, memory) = (Bench::new(100), fresh(1));
        for _ in 0..3 {
            bench.hold(memory);
            thread::scope(|scope| scope.spawn(|| other.hold(memory)).join().unwrap());
            advise(memory, Advice::LinuxDontNeed);
        }
    });
}

#[test]
fn a_buffer_across_two_mappings_is_cached() {
    with_cache(100, |bench| {
        let memory = fresh(2);
        advise(unit(memory, 1), Advice::LinuxDontDump);
        bench.hold(memory.skip(1));
    });
}

#[test]
fn a_mapping_with_an_entry_inside_can_still_be_resized() {
    alone(&[Way::OwnInstructions], || {
        let bench = &mut Bench::new(100);
        let memory = fresh(3);
        bench.hold(unit(memory, 1));
        let resize = |from, to| {
            // SAFETY: no reference points there, and the addresses after it are free.
            unsafe { mm::mremap(memory.ptr().cast(), from * UNIT, to * UNIT, MremapFlags::empty()) }
        };
        resize(3, 4).unwrap();
        assert_eq!(bench.find(unit(memory, 1)), Held);
        resize(4, 1).unwrap();
        resize(1, 3).unwrap();
        assert_eq!(bench.find(unit(memory, 1)), Added);
    });
}

#[test]
fn a_heap_that_shrinks_loses_its_entries() {
    // SAFETY: only the main thread's allocator uses the break, and that thread waits.
    let sbrk = |units: isize| unsafe { libc::sbrk(units * UNIT as isize) };
    with_cache(100, |bench| {
        let grown = Raw::new(sbrk(2).cast(), 2 * UNIT);
        bench.hold(unit(grown, 1));
        sbrk(-2);
        assert_eq!(sbrk(2), grown.ptr().cast());
        assert_eq!(bench.find(unit(grown, 1)), Added);
    });
}

#[test]
fn memory_that_the_allocator_returns_is_deregistered_by_a_sweep() {
    with_cache(100, |bench| {
        let vector = vec![0u8; 64 << 20];
        bench.hold(Raw::of(&vector[..UNIT]));
        drop(vector);
        bench.sweep();
        assert_eq!(bench.units(), 0);
    });
}

#[test]
fn the_shared_file_is_cached_until_its_segment_is_dropped() {
    with_cache(100, |bench| {
        let segment = bench.shared.allocate(UNIT).unwrap();
        bench.hold(segment.bytes());
        advise(segment.bytes(), Advice::LinuxRemove);
        bench.hold(segment.bytes());
        drop(segment);
        bench.sweep();
        assert_eq!(bench.units(), 0);
    });
}

#[test]
fn what_can_change_without_an_event_is_not_cached() {
    with_cache(100, |bench| {
        let file = memfd_create("file", MemfdFlags::CLOEXEC).unwrap();
        ftruncate(&file, UNIT as u64).unwrap();
        for flags in [MapFlags::SHARED, MapFlags::PRIVATE] {
            let (memory, flags) = (fresh(2), flags | MapFlags::FIXED);
            // SAFETY: no reference points there.
            unsafe { mm::mmap(unit(memory, 1).ptr().cast(), UNIT, READ_WRITE, flags, &file, 0) }
                .unwrap();
            let parts = [memory, unit(memory, 1), unit(memory, 0)];
            assert_eq!(parts.map(|part| bench.find(part)), [Refused, Refused, Added]);
        }
        let (shared, holed) = (fresh(1), fresh(3));
        assert!(map(shared, MapFlags::SHARED | MapFlags::FIXED));
        unmap(unit(holed, 1));
        let foreign = SharedFile::new().unwrap().allocate(UNIT).unwrap();
        for bytes in [shared, holed, foreign.bytes()] {
            assert_eq!(bench.find(bytes), Refused);
        }
    });
}

#[test]
fn what_another_userfaultfd_watches_is_not_cached_meanwhile() {
    alone(&[Way::OwnInstructions], || {
        let (mut bench, taken, rival) = (Bench::new(100), fresh(1), Userfault::open().unwrap());
        rival.watch(span(taken)).unwrap();
        assert_eq!(bench.find(taken), Refused);
        drop(rival);
        assert!((0..REFUSALS_LAST).any(|_| bench.find(taken) == Added));
    });
}

#[test]
fn an_address_that_is_reused_during_its_unmapping_is_never_a_hit() {
    alone(THROUGH_LIBC, || {
        let bench = &mut Bench::new(100);
        let memory = fresh(1);
        for _ in 0..100 {
            assert_ne!(bench.find(memory), Refused);
            let changer = thread::spawn(move || unmap(memory));
            while !map(memory, FILL) {
                thread::yield_now();
            }
            assert_ne!(bench.find(memory), Held);
            changer.join().unwrap();
        }
    });
}

#[test]
fn a_change_that_has_left_the_log_still_counts() {
    with_cache(100, |bench| {
        let memory = fresh(2);
        bench.hold(unit(memory, 0));
        advise(unit(memory, 0), Advice::LinuxDontNeed);
        (0..monitor::LOG_LEN).for_each(|_| advise(unit(memory, 1), Advice::LinuxDontNeed));
        assert_eq!(bench.find(unit(memory, 0)), Added);
    });
}

#[test]
fn page_faults_do_not_reach_the_monitor() {
    alone(&[Way::OwnInstructions], || {
        let (memory, events) = (fresh(2), Userfault::open().unwrap());
        events.watch(span(memory)).unwrap();
        // Nobody reads events, so a fault that raised one would never end.
        // SAFETY: the memory is mapped, and this test's alone.
        let bytes = unsafe { std::slice::from_raw_parts_mut(memory.ptr(), memory.len()) };
        let (by_program, by_kernel) = bytes.split_at_mut(UNIT);
        by_program.fill(1);
        rustix::rand::getrandom(by_kernel, rustix::rand::GetRandomFlags::empty()).unwrap();
        assert_eq!(events.next(), Ok(None));
    });
}

#[test]
fn the_child_of_a_fork_neither_caches_nor_disturbs_its_parent() {
    with_cache(100, |bench| {
        let memory = fresh(1);
        bench.hold(memory);
        // SAFETY: the child neither allocates nor locks.
        let child = unsafe {
            let child = libc::fork();
            if child == 0 {
                let leased = bench.find(memory) != Refused;
                unmap(memory);
                libc::_exit(leased.into());
            }
            Pid::from_raw(child)
        };
        let (_, status) = waitpid(child, WaitOptions::empty()).unwrap().unwrap();
        let expected = if system::forks_leave_pins() { Held } else { Added };
        assert_eq!((status.exit_status(), bench.find(memory)), (Some(0), expected));
    });
}
