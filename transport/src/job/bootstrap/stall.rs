//! Telling the user of a start-up that gets nowhere.
//!
//! Start-up waits inside the launcher's library, a device's or the program's allgather, where it cannot
//! look at a clock. So a thread keeps the time for as long as the wait lasts.

use crate::Rank;
use crate::job::census;
use crate::job::settings::Settings;
use std::fmt::Arguments;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Barrier, Condvar, Mutex, PoisonError};

/// Watches `rank` while it runs the `barrier` that ends the publishing of the records called `name`.
pub(super) fn watch_barrier<T>(rank: Rank, name: &str, barrier: impl FnOnce() -> T) -> T {
    let what = match name {
        census::RECORD => {
            "all ranks to begin start-up. One that prints no such line has not called MPI_Init yet"
        }
        _ => "all ranks to open their lanes. One that waits for something else holds up the rest",
    };
    watch(&own_settings(), format_args!("rank {rank}"), what, barrier)
}

/// Start-up itself reports settings that it cannot read.
pub(super) fn own_settings() -> Settings {
    Settings::from_env().unwrap_or_default().0
}

/// Runs `wait`. If that outlasts `FARSIDE_STALL`, says once that `who` is waiting for `what`.
pub(crate) fn watch<T>(
    settings: &Settings,
    who: Arguments,
    what: &str,
    wait: impl FnOnce() -> T,
) -> T {
    let (limit, seconds) = (settings.stall, settings.stall.as_secs_f64());
    if limit.is_zero() {
        return wait();
    }
    let line = format!("farside: {who} has waited {seconds} s (FARSIDE_STALL) for {what}\n");
    let (has_begun, is_over, news) = (Barrier::new(2), Mutex::new(false), Condvar::new());
    let keep_time = || {
        has_begun.wait();
        let is_over = is_over.lock().unwrap_or_else(PoisonError::into_inner);
        if news.wait_timeout_while(is_over, limit, |it| !*it).is_ok_and(|(_, end)| end.timed_out())
        {
            crate::error::say(&line);
        }
    };
    std::thread::scope(|scope| {
        // If there is no thread to be had, the wait goes on unwatched. A thread needs the dynamic
        // loader to start, and the wait may be inside that.
        if std::thread::Builder::new().spawn_scoped(scope, keep_time).is_ok() {
            has_begun.wait();
        }
        let outcome = catch_unwind(AssertUnwindSafe(wait));
        *is_over.lock().unwrap_or_else(PoisonError::into_inner) = true;
        news.notify_one();
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    })
}
