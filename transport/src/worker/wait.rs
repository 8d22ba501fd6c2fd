//! The one way to wait: spin briefly, then yield, then sleep.
//!
//! A waiter drives its worker's progress, and now and then that of the rank's others. It leaves the lock between polls, so the agent and
//! other threads can get in. At growing intervals it wakes the peers that it waits for, which also
//! finds those that have died. When ranks outnumber cores, it yields from the start. If it gets
//! nowhere for long, it says what it waits for.

use crate::lane::shm::mailbox::sleeper;
use crate::protocol::wake::Urgency;
use crate::worker::lock::BiasedGuard;
use crate::worker::{Core, Shared, Tripwire};
use crate::{Result, StallTimer, Worker};
use std::time::Duration;

/// Polls between looks at the clock, while a waiter spins.
pub(crate) const BURST: u32 = 64;
/// How long a waiter spins before it yields, and before it first wakes its peers.
const SPIN: Duration = Duration::from_micros(16);
/// The longest time between the wake-ups that it sends, and so the longest sleep.
const WAKE_INTERVAL_MAX: Duration = Duration::from_millis(100);
/// Network peers are woken only after this long, because there is no telling whether they need it.
/// It is also the time between the wake-ups that a waiter sends while it sees progress.
const NETWORK_WAKE_AFTER: Duration = Duration::from_micros(300);
/// The first sleep after setting the alarm. See the mailbox for why it is short.
const DOZE: Duration = Duration::from_micros(100);
/// The longest sleep of a waiter that watches memory, or waits for room in a mailbox.
const NAP: Duration = Duration::from_millis(2);
/// The most tests between looks at the clock.
const STRIDE_MAX: u32 = 32;

impl Shared {
    /// Makes progress until `ready` gives a value or an error, or the job fails. If it stalls,
    /// `what` says what it waits for.
    #[inline(always)]
    pub fn wait<R>(
        &self,
        stall: &mut StallTimer,
        what: impl Fn(&mut Core) -> String,
        mut ready: impl FnMut(&mut Core) -> Result<Option<R>>,
    ) -> Result<R> {
        let tripwire = Tripwire(self);
        let mut polls = 0;
        let outcome = loop {
            let mut core = self.lock.enter();
            core.progress();
            if let Some(outcome) = outcome_of(&mut ready, &mut core) {
                break outcome;
            }
            polls += 1;
            if polls > BURST || self.crowded {
                break self.wait_long(core, stall, what, ready);
            }
        };
        tripwire.disarm();
        outcome.map_err(|error| self.spread_failure(error))
    }

    #[cold]
    #[inline(never)]
    fn wait_long<R>(
        &self,
        core: BiasedGuard<'_, Core>,
        stall: &mut StallTimer,
        what: impl Fn(&mut Core) -> String,
        mut ready: impl FnMut(&mut Core) -> Result<Option<R>>,
    ) -> Result<R> {
        let mut outcome = None;
        LongWait::run(self, core, stall, &what, &mut |core| {
            outcome = outcome_of(&mut ready, core);
            outcome.is_some()
        });
        outcome.expect("only an outcome ends a wait")
    }

    /// Makes one round of progress, and asks `ready`. A program that only ever tests still wakes
    /// its peers, notices their death, and shares its core.
    #[inline(always)]
    pub fn test(&self, ready: impl FnOnce(&mut Core) -> Result<bool>) -> Result<bool> {
        self.test_here(ready).map_err(|error| self.spread_failure(error))
    }

    #[inline(always)]
    fn test_here(&self, ready: impl FnOnce(&mut Core) -> Result<bool>) -> Result<bool> {
        let tripwire = Tripwire(self);
        let mut core = self.lock.enter();
        core.progress();
        let is_ready = ready(&mut core);
        tripwire.disarm();
        let is_ready = is_ready?;
        core.pace.tests_left -= 1;
        if core.pace.tests_left == 0 {
            return self.look_around(core, is_ready);
        }
        if is_ready { Ok(true) } else { core.worker.check().map(|()| false) }
    }

    /// Ends a test with what most can skip.
    #[cold]
    #[inline(never)]
    fn look_around(&self, mut core: BiasedGuard<'_, Core>, is_ready: bool) -> Result<bool> {
        let host = self.node.host();
        let now = host.now();
        let is_time = core.pace.is_time_to_wake(now, self.crowded);
        if is_time {
            core.wake_peers(Urgency::Probe, now);
        }
        if !is_ready {
            core.worker.check()?;
        }
        let turn = core.pace.looks;
        drop(core);
        let tripwire = Tripwire(self);
        self.help_others(turn, is_time);
        tripwire.disarm();
        if self.crowded && !is_ready {
            host.yield_now();
        }
        Ok(is_ready)
    }

    /// Advances one other worker, or with `visits` all. Returns whether that got anywhere.
    fn help_others(&self, turn: u32, visits: bool) -> bool {
        self.advance_another(turn) | (visits && self.visit_others())
    }

    /// Makes one round of progress and asks `ready`, for a thread that waits inside another worker.
    pub(super) fn poll_within_a_wait(&self, ready: impl FnOnce(&mut Worker) -> bool) -> bool {
        let mut core = self.lock.enter();
        core.progress();
        let (is_ready, now) = (ready(&mut core.worker), self.node.host().now());
        if core.pace.is_time_to_wake(now, false) {
            core.wake_peers(Urgency::Probe, now);
        }
        is_ready
    }
}

/// How a wait ends, if it ends now.
#[inline(always)]
fn outcome_of<R>(
    ready: &mut impl FnMut(&mut Core) -> Result<Option<R>>,
    core: &mut Core,
) -> Option<Result<R>> {
    match ready(core) {
        Ok(Some(value)) => Some(Ok(value)),
        Ok(None) => core.worker.check().err().map(Err),
        Err(error) => Some(Err(error)),
    }
}

/// When tests look at the clock, which costs more than the rest of one. Tests that come seldom all
/// look, and of those in a tight loop only a few.
pub(crate) struct Pace {
    /// Until the next look. It is at least 1 between tests.
    tests_left: u32,
    stride: u32,
    last_look: Duration,
    /// How many looks there have been.
    looks: u32,
    next_wake: Duration,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            tests_left: 1,
            stride: 1,
            looks: 0,
            last_look: Duration::ZERO,
            next_wake: Duration::ZERO,
        }
    }

    /// Notes a look at the clock. On a `crowded` core every test takes one, since it also yields.
    fn is_time_to_wake(&mut self, now: Duration, crowded: bool) -> bool {
        let is_tight = !crowded && now < self.last_look + SPIN;
        self.stride = if is_tight { STRIDE_MAX.min(2 * self.stride) } else { 1 };
        (self.tests_left, self.last_look) = (self.stride, now);
        self.looks = self.looks.wrapping_add(1);
        let is_time = now >= self.next_wake;
        if is_time {
            self.next_wake = now + 4 * NETWORK_WAKE_AFTER;
        }
        is_time
    }
}

/// A wait that has outlasted its first polls.
struct LongWait<'a> {
    shared: &'a Shared,
    began: Duration,
    last_progress: Duration,
    next_wake: Duration,
    interval: Duration,
    /// The alarm's value and the longest sleep, once a sleep is prepared.
    armed: Option<(u32, Duration)>,
    /// How many pauses there have been.
    pauses: u32,
    /// Whether the last one found it time to visit the other workers.
    is_visit_due: bool,
}

impl<'a> LongWait<'a> {
    /// Pauses and polls until `is_over`.
    fn run(
        shared: &'a Shared,
        mut core: BiasedGuard<'a, Core>,
        stall: &mut StallTimer,
        what: &dyn Fn(&mut Core) -> String,
        is_over: &mut dyn FnMut(&mut Core) -> bool,
    ) {
        core.waiters += 1;
        core.announce();
        let now = shared.node.host().now();
        let next_wake = now + SPIN;
        let mut wait = Self {
            shared,
            began: now,
            last_progress: now,
            next_wake,
            interval: SPIN,
            armed: None,
            pauses: 0,
            is_visit_due: false,
        };
        let (mut polls, mut busy) = (0, false);
        loop {
            if polls > 0 {
                polls -= 1;
                drop(core);
            } else {
                polls = if wait.pause(core, busy, stall, what) { BURST } else { 0 };
                wait.pauses = wait.pauses.wrapping_add(1);
                busy = shared.help_others(wait.pauses, std::mem::take(&mut wait.is_visit_due));
            }
            core = shared.lock.enter();
            busy |= core.progress();
            if is_over(&mut core) {
                break;
            }
        }
        core.waiters -= 1;
        core.announce();
        if core.waiters == 0 {
            shared.node.me().mailbox().clear_alarm(sleeper::WAITER);
        }
    }

    /// Returns whether it is still time to spin.
    fn pause(
        &mut self,
        mut core: BiasedGuard<'_, Core>,
        busy: bool,
        stall: &mut StallTimer,
        what: &dyn Fn(&mut Core) -> String,
    ) -> bool {
        let Shared { node, crowded, patience, lock, .. } = self.shared;
        let (host, mailbox) = (node.host(), node.me().mailbox());
        let now = host.now();
        if busy {
            (self.last_progress, self.armed) = (now, None);
            self.interval = self.interval.min(NETWORK_WAKE_AFTER);
            self.next_wake = self.next_wake.min(now + NETWORK_WAKE_AFTER);
        }
        if now >= self.next_wake {
            let urgency =
                if now - self.began < NETWORK_WAKE_AFTER { Urgency::Node } else { Urgency::Probe };
            if urgency == Urgency::Probe {
                self.is_visit_due = true;
                node.note_wait(stall, core.steps(), || {
                    what(&mut core) + &core.worker.describe_refusal().unwrap_or_default()
                });
            }
            core.wake_peers(urgency, now);
            self.interval = (4 * self.interval).min(WAKE_INTERVAL_MAX);
            self.next_wake = now + self.interval;
        }

        let idle = now - self.last_progress;
        let is_watching = core.worker.take_watching();
        if let Some((alarm, longest)) = self.armed.take() {
            core.worker.stats.yields += 1;
            drop(core);
            let is_watching = is_watching || self.shared.others_need_help();
            let longest =
                if is_watching { longest.min((idle / 8).clamp(DOZE, NAP)) } else { longest };
            host.sleep(mailbox.alarm(), alarm, longest.min(self.next_wake - now));
        } else if idle >= *patience && !busy {
            // What arrived before this raises no alarm, so the sleep comes after one more poll.
            let (alarm, is_new) = mailbox.set_alarm(sleeper::WAITER);
            self.armed = Some((alarm, if is_new { DOZE } else { WAKE_INTERVAL_MAX }));
            core.worker.arm(true);
        } else if *crowded || idle >= SPIN || lock.is_awaited() {
            core.worker.stats.yields += 1;
            drop(core);
            host.yield_now();
        } else {
            return true;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1000 tests that are `apart` look at the clock.
    fn looks(pace: &mut Pace, apart: Duration, crowded: bool) -> usize {
        let start = pace.last_look;
        let looks = |&test: &u32| {
            pace.tests_left -= 1;
            (pace.tests_left == 0)
                .then(|| pace.is_time_to_wake(start + apart * test, crowded))
                .is_some()
        };
        (1..=1000).filter(looks).count()
    }

    #[test]
    fn only_tests_in_a_tight_loop_skip_the_clock() {
        let (pace, tight) = (&mut Pace::new(), Duration::from_nanos(10));
        assert!(looks(pace, tight, false) < 40);
        assert!(looks(pace, SPIN, false) >= 1000 - STRIDE_MAX as usize);
        assert_eq!(looks(pace, tight, true), 1000);
    }
}
