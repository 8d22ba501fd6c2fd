//! Progress for collectives that reduce by the program's own operation.
//!
//! Only a call of the program may run that, so the agent cannot advance them. And a program may poll
//! with calls that never wait, such as a flush of mapped memory. So while one of them is active,
//! every MPI call begins with a round of progress.

use crate::job::running;
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static ACTIVE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread has started one, and is not inside an operation now. Other threads may be
    /// ones that the program allows no more than `MPI_Initialized` and the like.
    static MAY_ADVANCE: Cell<bool> = const { Cell::new(false) };
}

/// Stands for such a collective while it is active.
pub struct NeedsCalls(());

impl NeedsCalls {
    pub fn begin() -> Self {
        MAY_ADVANCE.set(true);
        ACTIVE.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for NeedsCalls {
    fn drop(&mut self) {
        ACTIVE.fetch_sub(1, Relaxed);
    }
}

/// Whether a call should begin with [`advance`].
#[inline(always)]
pub fn is_due() -> bool {
    ACTIVE.load(Relaxed) != 0
}

/// Makes a round of progress at the start of the call named `symbol`, if this thread may.
#[cold]
pub fn advance(symbol: &str) {
    // An abort may come from a signal handler, and so from inside the library.
    if MAY_ADVANCE.get()
        && symbol != "MPI_Abort"
        && let Ok(job) = running()
    {
        let _ = job.transport.test(|_| Ok(false)); // a failure shows in the requests
    }
}

/// Runs the program's operation. It is inside the library, so the calls that it makes advance nothing.
pub fn without_progress(operation: impl FnOnce()) {
    let before = MAY_ADVANCE.replace(false);
    operation();
    MAY_ADVANCE.set(before);
}
