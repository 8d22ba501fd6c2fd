//! The agent makes progress for a rank whose program is busy elsewhere.
//!
//! It sleeps until a peer that has waited a while rings it. It then goes *on duty*: every frame,
//! signal and completion wakes it directly, so only the first request pays for the wait. It goes
//! off duty when it finds that the program has been back in the library.

use crate::endpoint::Urgency;
use crate::lane::shm::mailbox::sleeper;
use crate::progress::{Core, Shared, Tripwire};
use std::sync::Arc;
use std::time::Duration;

/// How often it looks for dead ranks and stuck work when nobody rings.
const TICK: Duration = Duration::from_millis(500);
/// How long it polls for the next request before it sleeps.
const LINGER: Duration = Duration::from_micros(20);
/// The shortest time between its nudges, and between its tries at a full queue or a handshake.
const RETRY: Duration = Duration::from_millis(1);

pub(crate) struct Agent {
    shared: Arc<Shared>,
    on_duty: bool,
    rounds_seen: u64,
    /// When its sleep would have ended if nothing had happened.
    due: Duration,
    next_nudge: Duration,
    /// It grows while nothing happens, so two agents cannot keep each other awake.
    interval: Duration,
}

impl Agent {
    pub fn new(shared: Arc<Shared>) -> Self {
        let (due, next_nudge) = (Duration::ZERO, Duration::ZERO);
        Self { shared, on_duty: false, rounds_seen: 0, due, next_nudge, interval: RETRY }
    }

    /// See [`crate::host::AgentRound`].
    pub fn round(&mut self) -> Option<Duration> {
        let shared = self.shared.clone();
        shared.node.silence_bell();
        let tripwire = Tripwire(&shared);
        let mut core = shared.gate.visit();
        core.endpoint.in_background = true;
        let sleep = self.work(&mut core);
        core.endpoint.in_background = false;
        drop(core);
        tripwire.disarm();
        // A sleeping waiter must poll again, and renew the request for events that this replaced.
        shared.node.alert(shared.node.index(), sleeper::WAITER);
        sleep
    }

    fn work(&mut self, core: &mut Core) -> Option<Duration> {
        let Shared { node, crowded, gate, .. } = &*self.shared;
        let (host, mailbox) = (node.host(), node.me().mailbox());
        let mut now = host.now();
        let unattended =
            if self.on_duty { core.rounds == self.rounds_seen } else { now < self.due };
        self.on_duty = unattended && core.waiters == 0;

        let mut last_progress = None;
        loop {
            let busy = core.progress();
            now = host.now();
            last_progress = if busy { Some(now) } else { last_progress };
            let lingers =
                self.on_duty && !crowded && last_progress.is_some_and(|at| now < at + LINGER);
            if !(busy || lingers) || gate.is_awaited() {
                break;
            }
        }
        if last_progress.is_some() {
            core.endpoint.stats.agent_rounds += 1;
            self.interval = RETRY;
            self.next_nudge = self.next_nudge.min(now + RETRY);
        }
        let mut unfinished = core.endpoint.is_backlogged();
        if now >= self.next_nudge {
            unfinished |= core.nudge(Urgency::Network, now);
            self.interval = (2 * self.interval).min(TICK);
            self.next_nudge = now + self.interval;
        }

        if self.on_duty {
            mailbox.set_alarm(sleeper::AGENT);
        } else {
            mailbox.clear_alarm(sleeper::AGENT);
        }
        core.endpoint.arm(self.on_duty);
        let more = core.progress() && self.on_duty;
        self.rounds_seen = core.rounds;
        core.endpoint.check().ok()?;
        let sleep = match (more, unfinished) {
            (true, _) => Duration::ZERO,
            (false, true) => self.interval,
            (false, false) => TICK,
        };
        self.due = now + sleep;
        Some(sleep)
    }
}
