//! What stays and what goes.

use super::Admission::{Evicting, IfRoom};
use super::Found::{Added, Held, Refused};
use super::*;

#[test]
fn the_least_recently_used_goes_first() {
    with_cache(3, |bench| {
        let memory = fresh(4);
        let found = [0, 1, 2, 0, 3, 0, 2, 1].map(|index| bench.find(unit(memory, index)));
        assert_eq!(found, [Added, Added, Added, Held, Added, Held, Held, Added]);
        assert_eq!((bench.find(memory), bench.units()), (Refused, 3));
        assert_eq!(bench.find_with(unit(memory, 3), NO_RIGHTS, IfRoom), Refused);
    });
}

#[test]
fn entries_are_bounded_in_number() {
    with_cache(10_000, |bench| {
        let memory = fresh(1);
        (0..=ENTRIES_MAX).for_each(|at| assert_eq!(bench.find(memory.slice(at, 1)), Added));
        assert_eq!(bench.cache.table.count(), ENTRIES_MAX);
    });
}

#[test]
fn an_entry_in_use_stays_registered_even_when_stale() {
    with_cache(1, |bench| {
        let (first, second) = (fresh(1), fresh(1));
        let (lease, _) = bench.lease(first, NO_RIGHTS, Evicting).unwrap();
        assert_eq!(bench.find(second), Refused);
        assert!(map(first, MapFlags::PRIVATE | MapFlags::FIXED));
        assert_eq!((bench.find(first), bench.units()), (Refused, 1));
        bench.cache.release(lease);
        bench.sweep();
        assert_eq!(bench.units(), 0);
    });
}

#[test]
fn half_of_what_the_memlock_limit_leaves_stays_free() {
    with_cache(100, |bench| {
        let memory = fresh(5);
        bench.cache.memlock_left = || Some(8 * UNIT as u64);
        assert_eq!([bench.find(memory), bench.find(memory.take(4 * UNIT))], [Refused, Added]);
        bench.cache.memlock_left = || Some(4 * UNIT as u64);
        bench.cache.trim(&mut bench.device);
        assert_eq!(bench.units(), 4);
        bench.cache.memlock_left = || Some(3 * UNIT as u64);
        bench.cache.trim(&mut bench.device);
        assert_eq!(bench.units(), 0);
    });
}

#[test]
fn idle_entries_give_way_to_a_registration_that_would_fail() {
    with_cache(100, |bench| {
        bench.device.room = 16 * UNIT;
        let memory = fresh(16);
        let _in_use = bench.lease(unit(memory, 0), NO_RIGHTS, Evicting).unwrap();
        (1..16).for_each(|index| bench.hold(unit(memory, index)));
        let register = |bench: &mut Bench, units| {
            // SAFETY: the device touches no memory.
            unsafe { bench.cache.register(&mut bench.device, fresh(units), NO_RIGHTS) }.is_ok()
        };
        assert!(register(bench, 4));
        assert_eq!((bench.units(), bench.find(unit(memory, 15))), (12, Held));
        assert!(!register(bench, 14));
        assert_eq!((bench.units(), bench.find(unit(memory, 0))), (1, Held));
    });
}

#[test]
fn a_capacity_of_zero_switches_it_off() {
    with_cache(0, |bench| assert_eq!((bench.find(fresh(1)), bench.cache.misses), (Refused, 0)));
}
