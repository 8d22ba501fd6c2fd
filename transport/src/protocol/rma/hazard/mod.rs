//! Hazard pointers, which let any thread use a mapped region with no lock and no atomic instruction.
//!
//! Each thread that does so has a [`Slot`]. Most find theirs in a static table by their thread's
//! number, because a thread-local variable would cost a shared library a call. A thread whose place
//! there is taken has a spare slot, and so has every thread if the kernel lacks `membarrier`.
//!
//! Invariant: a slot is in the registry before its thread first uses it, and until that has ended.

mod slot;

pub(crate) use slot::Hazard;

use crate::sync::{MembarrierCommand, membarrier, this_thread};
use parking_lot::Mutex;
use slot::Slot;
use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

const TABLE_BITS: u32 = 7;

static TABLE: [Slot; 1 << TABLE_BITS] = [const { Slot::new() }; 1 << TABLE_BITS];
static REGISTRY: Mutex<Registry> = Mutex::new(Registry { used: Vec::new(), spare: Vec::new() });
static HAS_MEMBARRIER: LazyLock<bool> =
    LazyLock::new(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok());

struct Registry {
    used: Vec<&'static Slot>,
    /// Slots outside the table, whose threads have ended.
    spare: Vec<&'static Slot>,
}

/// Gives its thread's slot back when that ends.
struct Lease;

thread_local! {
    static OWN: Cell<Option<&'static Slot>> = const { Cell::new(None) };
    static LEASE: Lease = const { Lease };
}

#[inline(always)]
fn place_of(thread: usize) -> &'static Slot {
    &TABLE[((thread as u32).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize]
}

/// Says that this thread is about to use `object`. It must then check that it may.
#[inline(always)]
pub(crate) fn protect<T>(object: &T) -> Hazard<'static> {
    try_protect(object).unwrap_or_else(|| protect_elsewhere(std::ptr::from_ref(object).addr()))
}

/// The same, if that takes no call.
#[inline(always)]
pub(crate) fn try_protect<T>(object: &T) -> Option<Hazard<'static>> {
    let (thread, address) = (this_thread(), std::ptr::from_ref(object).addr());
    let slot = place_of(thread);
    if slot.is_of(thread) { Some(slot.protect(address)) } else { None }
}

#[cold]
#[inline(never)]
fn protect_elsewhere(address: usize) -> Hazard<'static> {
    let hazard = OWN.get().unwrap_or_else(register).protect(address);
    if !*HAS_MEMBARRIER {
        fence(SeqCst);
    }
    hazard
}

#[cold]
fn register() -> &'static Slot {
    let (thread, mut registry) = (this_thread(), REGISTRY.lock());
    let place = Some(place_of(thread)).filter(|slot| slot.is_of(0) && *HAS_MEMBARRIER);
    let slot = place.or_else(|| registry.spare.pop());
    let slot = slot.unwrap_or_else(|| Box::leak(Box::new(Slot::new())));
    slot.thread.store(thread, Relaxed);
    registry.used.push(slot);
    OWN.set(Some(slot));
    let _ = LEASE.try_with(|_| ()); // a thread that is ending keeps its slot for good
    slot
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (Some(slot), mut registry) = (OWN.take(), REGISTRY.lock()) else { return };
        registry.used.retain(|&other| !std::ptr::eq(other, slot));
        if !std::ptr::eq(slot, place_of(this_thread())) {
            registry.spare.push(slot);
        }
        slot.thread.store(0, Relaxed);
    }
}

/// Waits until no other thread is using `object`. The caller has withdrawn the permission to.
///
/// A thread that registers later sees that through the mutex. So if no other thread has a slot, this
/// makes no system call.
pub(crate) fn wait_until_unused<T>(object: &T) {
    let (thread, registry) = (this_thread(), REGISTRY.lock());
    let mut others = registry.used.iter().filter(|slot| !slot.is_of(thread)).peekable();
    if others.peek().is_some() {
        if *HAS_MEMBARRIER {
            slot::fence_all_threads()
        } else {
            fence(SeqCst)
        }
        others.for_each(|slot| slot.wait_for(std::ptr::from_ref(object).addr()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, AtomicUsize};
    use std::thread;

    /// There are more threads than the table has places, so some have spare slots.
    #[test]
    fn a_revoker_waits_for_every_thread_that_saw_its_permission() {
        const THREADS: usize = TABLE.len() + 8;
        let (is_allowed, inside) = (AtomicBool::new(true), AtomicUsize::new(0));
        let all_inside = Barrier::new(THREADS + 1);
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    let _hazard = protect(&is_allowed);
                    inside.fetch_add(1, Relaxed);
                    all_inside.wait();
                    while is_allowed.load(Relaxed) {
                        thread::yield_now();
                    }
                    inside.fetch_sub(1, Relaxed);
                });
            }
            all_inside.wait();
            is_allowed.store(false, Relaxed);
            wait_until_unused(&is_allowed);
            assert_eq!(inside.load(Relaxed), 0);
        });
    }
}
