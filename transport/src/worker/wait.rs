//! The one way to wait: spin briefly, then yield, then sleep.
//!
//! A waiter drives all of its rank's progress. It leaves the lock between polls, so the agent and
//! other threads can get in. At growing intervals it nudges the peers that it waits for, which also
//! finds those that have died. When ranks outnumber cores, it yields from the start. If it gets
//! nowhere for long, it says what it waits for.

use crate::lane::shm::mailbox::sleeper;
use crate::protocol::wake::Urgency;
use crate::worker::lock::BiasedGuard;
use crate::worker::{Core, Shared, Tripwire};
use crate::{Result, StallTimer};
use std::time::Duration;

/// Polls between looks at the clock, while a waiter spins.
pub(crate) const BURST: u32 = 64;
/// How long a waiter spins before it yields, and before its first nudge.
const SPIN: Duration = Duration::from_micros(16);
/// The longest time between nudges, and so the longest sleep.
const NUDGE_MAX: Duration = Duration::from_millis(100);
/// Network peers are rung only after this long, because a ring costs them a wake-up even when it
/// is not needed. It is also the time between the nudges of a waiter that sees progress.
const RING_AFTER: Duration = Duration::from_micros(300);
/// The first sleep after setting the alarm. See the mailbox for why it is short.
const DOZE: Duration = Duration::from_micros(100);
/// The longest sleep of a waiter that watches memory, or waits for room in a mailbox.
const NAP: Duration = Duration::from_millis(2);

impl Shared {
    /// Makes progress until `ready` gives a value or an error, or the job fails. If it stalls,
    /// `what` says what it waits for.
    #[inline]
    pub fn wait<R>(
        &self,
        stall: &mut StallTimer,
        what: impl Fn(&mut Core) -> String,
        mut ready: impl FnMut(&mut Core) -> Result<Option<R>>,
    ) -> Result<R> {
        let tripwire = Tripwire(self);
        let mut long = None;
        let (mut polls, mut busy) = (if self.crowded { 0 } else { BURST }, false);
        let mut core = self.lock.enter();
        let outcome = loop {
            busy |= core.progress();
            match ready(&mut core) {
                Ok(Some(value)) => break Ok(value),
                Ok(None) => {}
                Err(error) => break Err(error),
            }
            if let Err(closed) = core.worker.check() {
                break Err(closed);
            }
            if polls > 0 {
                polls -= 1;
                drop(core);
            } else {
                let long = long.get_or_insert_with(|| LongWait::begin(self, &mut core));
                let spins = long.pause(core, std::mem::take(&mut busy), stall, &what);
                polls = if spins { BURST } else { 0 };
            }
            core = self.lock.enter();
        };
        if long.is_some() {
            core.waiters -= 1;
            core.announce();
            if core.waiters == 0 {
                self.node.me().mailbox().clear_alarm(sleeper::WAITER);
            }
        }
        tripwire.disarm();
        outcome
    }

    /// Makes one round of progress, and asks `ready`. A program that only ever tests still wakes
    /// its peers, notices their death, and shares its core.
    #[inline]
    pub fn test(&self, ready: impl FnOnce(&mut Core) -> Result<bool>) -> Result<bool> {
        let tripwire = Tripwire(self);
        let mut core = self.lock.enter();
        core.progress();
        let is_ready = ready(&mut core);
        tripwire.disarm();
        if is_ready? {
            return Ok(true);
        }
        let now = self.node.host().now();
        if now >= core.next_test_nudge {
            core.next_test_nudge = now + 4 * RING_AFTER;
            core.nudge(Urgency::Probe, now);
        }
        core.worker.check()?;
        drop(core);
        if self.crowded {
            self.node.host().yield_now();
        }
        Ok(false)
    }
}

/// A wait that has outlasted its first polls.
struct LongWait<'a> {
    shared: &'a Shared,
    began: Duration,
    last_progress: Duration,
    next_nudge: Duration,
    interval: Duration,
    /// The alarm's value and the longest sleep, once a sleep is prepared.
    armed: Option<(u32, Duration)>,
}

impl<'a> LongWait<'a> {
    #[cold]
    fn begin(shared: &'a Shared, core: &mut Core) -> Self {
        core.waiters += 1;
        core.announce();
        let now = shared.node.host().now();
        let next_nudge = now + SPIN;
        Self { shared, began: now, last_progress: now, next_nudge, interval: SPIN, armed: None }
    }

    /// Returns whether it is still time to spin.
    #[inline(never)]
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
            self.interval = self.interval.min(RING_AFTER);
            self.next_nudge = self.next_nudge.min(now + RING_AFTER);
        }
        if now >= self.next_nudge {
            let urgency =
                if now - self.began < RING_AFTER { Urgency::Node } else { Urgency::Probe };
            if urgency == Urgency::Probe {
                stall.keep(node, core.steps(), || what(&mut core));
            }
            core.nudge(urgency, now);
            self.interval = (4 * self.interval).min(NUDGE_MAX);
            self.next_nudge = now + self.interval;
        }

        let idle = now - self.last_progress;
        let is_watching = core.worker.take_watching();
        if let Some((alarm, longest)) = self.armed.take() {
            core.worker.stats.yields += 1;
            drop(core);
            let longest =
                if is_watching { longest.min((idle / 8).clamp(DOZE, NAP)) } else { longest };
            host.sleep(mailbox.alarm(), alarm, longest.min(self.next_nudge - now));
        } else if idle >= *patience && !busy {
            // What arrived before this raises no alarm, so the sleep comes after one more poll.
            let (alarm, is_new) = mailbox.set_alarm(sleeper::WAITER);
            self.armed = Some((alarm, if is_new { DOZE } else { NUDGE_MAX }));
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
