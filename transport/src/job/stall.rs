//! Telling the user of a wait that gets nowhere.
//!
//! A stall is not an error, because a slow rank cannot be told from one that will never come.

use crate::Rank;
use std::time::Duration;

/// Follows one wait, and says once what it is for when it has stood still for `FARSIDE_STALL`.
#[derive(Default)]
pub struct StallTimer(Option<Standstill>);

struct Standstill {
    since: Duration,
    /// What the count of the wait's steps has been since then.
    steps: u64,
    is_told: bool,
}

impl StallTimer {
    /// Notes that a wait of `rank` goes on. It has moved if `steps` has changed. A `limit` of zero
    /// is none.
    pub(crate) fn note(
        &mut self,
        (rank, limit): (Rank, Duration),
        now: Duration,
        steps: u64,
        what: impl FnOnce() -> String,
    ) {
        let still = self.0.get_or_insert(Standstill { since: now, steps, is_told: false });
        if still.steps != steps {
            (still.since, still.steps) = (now, steps);
        }
        if !still.is_told && !limit.is_zero() && now - still.since >= limit {
            still.is_told = true;
            let seconds = limit.as_secs_f64();
            crate::error::say(&format!(
                "farside: rank {rank} has waited {seconds} s (FARSIDE_STALL) for {}\n",
                what()
            ));
        }
    }
}

/// The most things that a report lists.
const LISTED: usize = 6;

/// The first few of `items`, with a count of the rest.
pub(crate) fn list(items: &[String], separator: &str) -> String {
    let (listed, rest) = items.split_at(items.len().min(LISTED));
    let rest = (!rest.is_empty()).then(|| format!("and {} more", rest.len()));
    Vec::from_iter(listed.iter().cloned().chain(rest)).join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wait_that_stands_still_is_told_of_and_only_once() {
        let pause = Duration::from_millis(2);
        for (limit, moves, due) in [(pause, true, 0), (pause, false, 1), (Duration::ZERO, false, 0)]
        {
            let (mut stall, mut told) = (StallTimer::default(), 0);
            for step in 0..5 {
                stall.note((0, limit), pause * step, if moves { step.into() } else { 0 }, || {
                    told += 1;
                    "this test to end".into()
                });
            }
            assert_eq!(told, due);
        }
    }
}
