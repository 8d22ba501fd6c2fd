//! What a search may find.

use super::Found::{Added, Held, Refused};
use super::*;
use crate::lane::network::RemoteAddress;
use std::sync::atomic::AtomicBool;

#[test]
fn an_entry_serves_its_own_bytes_and_no_others() {
    with_cache(100, |bench| {
        let memory = fresh(1);
        let (whole, part) = (memory.slice(100, 1000), memory.slice(600, 500));
        let mut keys =
            |bytes| bench.lease(bytes, NO_RIGHTS, Admission::IfRoom).unwrap().keys(bytes);
        let Keys { local, start } = keys(whole);
        let start = RemoteAddress { address: start.address + 500, ..start };
        assert_eq!(keys(part), Keys { local, start });
        assert_eq!([99, 101].map(|at| bench.find(memory.slice(at, 1000))), [Added, Added]);

        // A larger entry replaces those inside it.
        assert_eq!((bench.find(memory), bench.cache.held.len()), (Added, 1));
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
fn no_thread_holds_an_entry_that_was_found_dead() {
    const ROUNDS: u64 = 100;
    let (table, bytes) = (Table::new(), Raw::new(std::ptr::null_mut(), 8));
    let dead: Vec<_> = (0..=ROUNDS).map(|_| AtomicBool::new(false)).collect();
    let publish = |local| {
        let keys = Keys { local, start: RemoteAddress { address: 0, key: 0 } };
        let entry = Entry::new(span(bytes), Vec::new(), NO_RIGHTS, keys);
        table.publish(vec![entry.clone()]);
        entry
    };
    let search = || loop {
        if let Some(lease) = table.lease(&span(bytes), NO_RIGHTS) {
            let round = lease.keys(bytes).local;
            std::thread::yield_now();
            assert!(!dead[round as usize].load(Relaxed));
            if round == ROUNDS {
                return;
            }
        }
        std::thread::yield_now();
    };
    std::thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(search)));
        for round in 0..ROUNDS {
            let entry = publish(round);
            std::thread::yield_now();
            entry.close();
            while !entry.is_dead() {
                std::thread::yield_now();
            }
            dead[round as usize].store(true, Relaxed);
        }
        publish(ROUNDS);
    });
}
