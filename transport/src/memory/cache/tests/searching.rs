//! What a search may find.

use super::Found::{Added, Held, Refused};
use super::*;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::AtomicBool;

#[test]
fn an_entry_serves_its_own_bytes_and_no_others() {
    with_cache(100, |bench| {
        let memory = fresh(1);
        let (whole, part) = (memory.slice(100, 1000), memory.slice(600, 500));
        let mut keys = |bytes| {
            let (lease, keys) = bench.lease(bytes, NO_RIGHTS, Admission::IfRoom).unwrap();
            bench.cache.release(lease);
            keys
        };
        let Keys { local, start } = keys(whole);
        let start = RemoteAddress { address: start.address + 500, ..start };
        assert_eq!(keys(part), Keys { local, start });
        assert_eq!([99, 101].map(|at| bench.find(memory.slice(at, 1000))), [Added, Added]);

        // A larger entry replaces those inside it.
        assert_eq!((bench.find(memory), bench.cache.table.count()), (Added, 1));
    });
}

#[test]
fn an_entry_has_the_rights_asked_for_and_peers_never_write() {
    with_cache(100, |bench| {
        let memory = fresh(1);
        for (rights, expected) in [
            (NO_RIGHTS, Added),
            (Rights { local_write: true, ..NO_RIGHTS }, Added),
            (Rights { remote_read: true, ..NO_RIGHTS }, Added),
            (Rights { local_write: true, ..NO_RIGHTS }, Held),
            (NO_RIGHTS, Held),
            (Rights { remote_write: true, ..NO_RIGHTS }, Refused),
            (Rights { remote_atomic: true, ..NO_RIGHTS }, Refused),
        ] {
            assert_eq!(bench.find_with(memory, rights, Admission::IfRoom), expected, "{rights:?}");
        }
    });
}

#[test]
fn a_hit_makes_no_system_call() {
    static HAS_HIT: AtomicBool = AtomicBool::new(false);
    alone(&WAYS, || {
        let hitter = std::thread::spawn(|| {
            let (mut bench, memory) = (Bench::new(100), fresh(1));
            bench.hold(memory);
            filter(libc::SYS_exit, libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_KILL_PROCESS);
            HAS_HIT.store((0..1000).all(|_| bench.find(memory) == Held), Relaxed);
            // SAFETY: it ends only this thread, whose values are leaked.
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        });
        // SAFETY: the thread is joined once: its handle is given up.
        unsafe { libc::pthread_join(hitter.into_pthread_t(), std::ptr::null_mut()) };
        assert!(HAS_HIT.load(Relaxed));
    });
}
