//! Leaves the program some of the mappings that the kernel allows a process (`vm.max_map_count`).
//!
//! When none are left, `malloc` fails and the process ends, so the library refuses its own mappings
//! before that. Counting a process's mappings is slow, so after each count the library uses half of
//! the free ones without counting again.

use parking_lot::Mutex;
use rustix::io::Errno;
use std::fs::{File, read_to_string};
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

/// The program keeps the limit divided by this.
const RESERVED: isize = 16;
/// The number of mappings that are made before the first count.
const UNCOUNTED: isize = 256;
/// How long to trust a count that found no room, unless the library unmaps something.
const BELIEVED: Duration = Duration::from_secs(1);

struct Budget {
    /// How many more may be made before the next count. Below 0, vital ones are using the reserve.
    left: isize,
    found_full: Option<Instant>,
}

static BUDGET: Mutex<Budget> = Mutex::new(Budget { left: UNCOUNTED, found_full: None });

/// What happens if a mapping is refused.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// A call fails, or takes a slower path.
    Optional,
    /// The job fails. So such a mapping may use the program's reserve.
    Vital,
}

/// Counts a mapping that is about to be made, unless there is no room for it.
pub(super) fn take(need: Need) -> Result<(), Errno> {
    let mut budget = BUDGET.lock();
    if budget.left <= 0 && budget.found_full.is_none_or(|at| at.elapsed() > BELIEVED) {
        budget.left = room().map_or(UNCOUNTED, |room| room.min(UNCOUNTED.max(room / 2)));
        budget.found_full = (budget.left <= 0).then(Instant::now);
    }
    if budget.left <= 0 && matches!(need, Need::Optional) {
        return Err(Errno::NOMEM);
    }
    budget.left -= 1;
    Ok(())
}

/// Counts a mapping that has been unmapped.
pub(super) fn give_back() {
    // In the child of a fork, a thread that is gone may hold the lock.
    if let Some(mut budget) = BUDGET.try_lock() {
        budget.left += 1;
    }
}

/// How many more mappings the library may make, if the system tells.
fn room() -> Option<isize> {
    let limit: isize = read_to_string("/proc/sys/vm/max_map_count").ok()?.trim().parse().ok()?;
    let lines = BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n');
    Some(limit - limit / RESERVED - lines.map_while(Result::ok).count() as isize)
}
