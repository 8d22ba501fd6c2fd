//! Telling the user of a start-up that gets nowhere.
//!
//! Start-up waits inside the launcher's library or the program's allgather, where it cannot look at
//! a clock. So a thread keeps the time for as long as the wait lasts.

use crate::Rank;
use crate::job::settings::Settings;
use std::fmt::Arguments;
use std::sync::mpsc::{RecvTimeoutError, channel};

/// Watches `rank` while it runs `barrier`, which every rank must reach.
pub(super) fn watch_barrier<T>(rank: Rank, barrier: impl FnOnce() -> T) -> T {
    let what = "all ranks to get as far in start-up. One that prints no such line has not called \
                MPI_Init yet, or is stuck in it";
    watch(format_args!("rank {rank}"), what, barrier)
}

/// Runs `wait`. If that outlasts `FARSIDE_STALL`, says once that `who` is waiting for `what`.
pub(super) fn watch<T>(who: Arguments, what: &str, wait: impl FnOnce() -> T) -> T {
    // Start-up itself reports settings that it cannot read.
    let limit = Settings::from_env().unwrap_or_default().0.stall;
    let seconds = limit.as_secs_f64();
    let line = format!("farside: {who} has waited {seconds} s (FARSIDE_STALL) for {what}\n");
    std::thread::scope(|scope| {
        let (_waiting, ended) = channel::<()>();
        let keep_time = move || {
            if !limit.is_zero() && ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                crate::error::say(&line);
            }
        };
        // If there is no thread to be had, the wait goes on unwatched.
        let _ = std::thread::Builder::new().spawn_scoped(scope, keep_time);
        wait()
    })
}
