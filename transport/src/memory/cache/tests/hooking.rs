//! The hooks leave libc's functions working, beside other threads and other libraries' hooks.

use super::Found::{Added, Held};
use super::*;
use crate::memory::cache::hooks::text::redirect;
use std::io::Error;
use std::sync::atomic::AtomicBool;

#[test]
fn hooked_functions_give_what_libc_does() {
    alone(THROUGH_LIBC, || {
        Monitor::get().unwrap();
        let (bad, errno) =
            (std::ptr::without_provenance_mut(1), || Error::last_os_error().raw_os_error());
        // SAFETY: the calls that could change anything of the program's fail.
        unsafe {
            assert_eq!((libc::munmap(bad, 1), errno()), (-1, Some(libc::EINVAL)));
            let unbacked = libc::mmap(std::ptr::null_mut(), 1, 0, libc::MAP_PRIVATE, -1, 0);
            assert_eq!((unbacked, errno()), (libc::MAP_FAILED, Some(libc::EBADF)));
            assert_eq!((libc::syscall(libc::SYS_close, -1), errno()), (-1, Some(libc::EBADF)));
            assert_eq!(libc::syscall(libc::SYS_getpid), std::process::id().into());
            assert_eq!((libc::sbrk(isize::MAX / 2) as isize, errno()), (-1, Some(libc::ENOMEM)));
        }
        // The allocator moves this with `mremap`.
        let mut grown = vec![7u8; 40 << 20];
        grown.reserve(40 << 20);
        assert!(grown.iter().step_by(4096).all(|&byte| byte == 7));
    });
}

#[test]
fn threads_may_be_in_the_functions_while_they_are_hooked() {
    alone(THROUGH_LIBC, || {
        let (rounds, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
        let churn = || {
            let memory = fresh(2);
            while !is_done.load(Relaxed) {
                relocate(unit(memory, 0), unit(memory, 1), MremapFlags::empty());
                assert!(map(unit(memory, 0), MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE));
                rounds.fetch_add(1, Relaxed);
            }
        };
        let await_rounds = || {
            let goal = rounds.load(Relaxed) + 100;
            while rounds.load(Relaxed) < goal {
                std::thread::yield_now();
            }
        };
        std::thread::scope(|scope| {
            (0..3).for_each(|_| drop(scope.spawn(churn)));
            await_rounds();
            let seen = Monitor::get().map(|monitor| monitor.log.count());
            await_rounds();
            is_done.store(true, Relaxed);
            assert!(Monitor::get().unwrap().log.count() > seen.unwrap() + 100);
        });
    });
}

static RIVAL_CALLS: AtomicUsize = AtomicUsize::new(0);

/// Hooks `munmap` and `madvise` as another library would: with no regard for what was there.
fn hook_as_a_rival() {
    extern "C" fn munmap(start: *mut libc::c_void, len: usize) -> c_int {
        RIVAL_CALLS.fetch_add(1, Relaxed);
        // SAFETY: it is the caller's own call.
        -c_int::from(unsafe { mm::munmap(start, len) }.is_err())
    }
    extern "C" fn madvise(start: *mut libc::c_void, len: usize, advice: c_int) -> c_int {
        RIVAL_CALLS.fetch_add(1, Relaxed);
        // SAFETY: it is the caller's own call.
        unsafe { libc::syscall(libc::SYS_madvise, start, len, advice) as c_int }
    }
    let jumps =
        [(libc::munmap as *const (), munmap as *const ()), (libc::madvise as _, madvise as _)];
    // SAFETY: both do what libc's do.
    unsafe {
        redirect(&jumps.map(|(from, to)| (from.expose_provenance(), to.expose_provenance())))
    }
    .unwrap();
}

#[track_caller]
fn assert_both_hear_of_changes(bench: &mut Bench) {
    let changes: [fn(Raw); 2] = [|bytes| advise(bytes, mm::Advice::LinuxDontNeed), unmap];
    for change in changes {
        let (changed, kept) = (fresh(1), fresh(1));
        [changed, kept].into_iter().for_each(|bytes| bench.hold(bytes));
        let (calls, units) = (RIVAL_CALLS.load(Relaxed), bench.units());
        change(changed);
        assert_eq!(RIVAL_CALLS.load(Relaxed), calls + 1);
        assert_eq!((bench.find(kept), bench.units()), (Held, units - 1));
    }
}

#[test]
fn an_earlier_hook_of_another_library_still_runs() {
    alone(&[Way::LibcWithoutEvents], || {
        hook_as_a_rival();
        assert_both_hear_of_changes(&mut Bench::new(100));
    });
}

#[test]
fn a_later_hook_of_another_library_hides_no_change() {
    alone(&[Way::LibcWithoutEvents], || {
        let (mut bench, memory) = (Bench::new(100), fresh(1));
        bench.hold(memory);
        hook_as_a_rival();
        unmap(memory);
        let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
        // SAFETY: nothing is replaced.
        unsafe { mm::mmap_anonymous(memory.ptr().cast(), UNIT, READ_WRITE, flags) }.unwrap();
        assert_eq!(bench.find(memory), Added);
        assert_both_hear_of_changes(&mut bench);
    });
}

#[test]
fn where_code_may_not_change_nothing_is_cached_and_the_cause_is_given() {
    alone(&[Way::Libc], || {
        let mut bench = Bench::new(100);
        let refused = libc::SECCOMP_RET_ERRNO | libc::EACCES as u32;
        filter(libc::SYS_mprotect, refused, libc::SECCOMP_RET_ALLOW);
        let words = Caching::start(&Settings::default()).to_string();
        assert!(words.starts_with("off, since libc cannot be hooked: its code may not"), "{words}");
        assert_eq!(bench.find(fresh(1)), Found::Refused);
    });
}
