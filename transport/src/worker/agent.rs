//! The agent makes progress for a rank whose program is busy elsewhere.
//!
//! It sleeps until a peer that has waited a while wakes it. It then goes *on duty*: every frame,
//! signal and completion wakes it directly, so only the first request pays for the wait. It goes
//! off duty when it finds that the program has been back in the library.
//!
//! It also looks for dead ranks, since others may be waiting for this one to tell them of a death.
//!
//! With `FARSIDE_PROGRESS=thread` it needs no waking: it polls for as long as the program does not.
//!
//! One thread serves all of a rank's workers, and leaves those alone that do not need it.

use crate::job::host::AgentRound;
use crate::job::settings::Progress;
use crate::lane::shm::mailbox::{Fate, sleeper};
use crate::protocol::wake::Urgency;
use crate::worker::{Core, Shared, Tripwire};
use crate::{Result, Transport};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

/// How often it looks for dead ranks and stuck work when nobody wakes it.
const TICK: Duration = Duration::from_millis(500);
/// How long it polls for the next request before it sleeps.
const LINGER: Duration = Duration::from_micros(20);
/// The shortest time between the wake-ups that it sends, and between its tries at a full queue or a handshake.
const RETRY: Duration = Duration::from_millis(1);
/// How long a polling agent stands aside when it finds the program in the library.
const STANDBY: Duration = Duration::from_micros(50);

/// Starts the agent of a rank's `workers`. It ends once all have closed.
pub(crate) fn start(workers: &[Transport], progress: Progress) -> Result<()> {
    let node = workers[0].0.node.clone();
    let (mut events, mut duties) = (vec![node.wakeup_fd()?], Vec::new());
    for worker in workers {
        let event_fds = || worker.with(|worker| worker.event_fds());
        events.extend(event_fds()?);
        let own = if workers.len() > 1 { event_fds()? } else { Vec::new() };
        duties.push(Duty::new(worker.0.clone(), progress, own));
    }
    let round: AgentRound = Box::new(move || {
        node.clear_wakeups();
        let mut sleep = Duration::MAX;
        duties.retain_mut(|duty| {
            duty.rest().or_else(|| duty.round()).inspect(|&it| sleep = sleep.min(it)).is_some()
        });
        (!duties.is_empty()).then_some(sleep)
    });
    workers[0].0.node.host().start_agent(events, round)
}

/// The agent's work for one worker.
struct Duty {
    shared: Arc<Shared>,
    /// Those of its network, if the rank has other workers.
    events: Vec<OwnedFd>,
    progress: Progress,
    on_duty: bool,
    rounds_seen: u64,
    /// When its sleep would have ended if nothing had happened.
    due: Duration,
    next_wake: Duration,
    /// It grows while nothing happens, so two agents cannot keep each other awake.
    interval: Duration,
}

impl Duty {
    fn new(shared: Arc<Shared>, progress: Progress, events: Vec<OwnedFd>) -> Self {
        if progress == Progress::Thread {
            shared.lock.unbias();
        }
        let (due, next_wake) = (Duration::ZERO, Duration::ZERO);
        Self {
            shared,
            events,
            progress,
            on_duty: false,
            rounds_seen: 0,
            due,
            next_wake,
            interval: RETRY,
        }
    }

    /// How long it has left to sleep, if the agent must have woken for another worker. A visit would
    /// interrupt the thread that uses this one.
    fn rest(&self) -> Option<Duration> {
        let Shared { node, pool, .. } = &*self.shared;
        let mailbox = node.me().mailbox();
        let is_needed = || {
            let mut events =
                Vec::from_iter(self.events.iter().map(|it| PollFd::new(it, PollFlags::IN)));
            mailbox.needs_agent()
                || mailbox.fate() != Fate::Running
                || node.failure().is_some()
                || !events.is_empty() && poll(&mut events, Some(&Timespec::default())) != Ok(0)
        };
        let polls = self.progress == Progress::Thread;
        if !pool.has_several() || polls || self.on_duty || is_needed() {
            return None;
        }
        self.due.checked_sub(node.host().now())
    }

    /// As an [`AgentRound`].
    fn round(&mut self) -> Option<Duration> {
        let shared = self.shared.clone();
        let tripwire = Tripwire(&shared);
        let mut core = shared.lock.visit();
        if let Some(fault) = shared.node.failure() {
            core.worker.fail(fault.clone());
        }
        core.worker.in_background = true;
        let sleep = match self.progress {
            Progress::Agent => self.work(&mut core),
            Progress::Thread => self.poll(&mut core),
        };
        core.worker.in_background = false;
        drop(core);
        tripwire.disarm();
        // A sleeping waiter must poll again, and renew the request for events that this replaced.
        if self.progress == Progress::Agent {
            shared.node.alert(shared.node.index(), sleeper::WAITER);
        }
        sleep
    }

    /// Polls until the program wants the lock, or until it is time to wake peers. A thread of the program
    /// that waits does all this itself, except that it relies on the agent for the network's events.
    fn poll(&mut self, core: &mut Core) -> Option<Duration> {
        let shared = self.shared.clone();
        let Shared { node, crowded, lock, pool, .. } = &*shared;
        if core.waiters > 0 {
            let sleep = self.work(core)?;
            node.alert(node.index(), sleeper::WAITER);
            return Some(sleep.min(RETRY));
        }
        let mut is_alone = core.rounds == self.rounds_seen;
        if is_alone {
            let until =
                node.host().now() + if *crowded || pool.has_several() { LINGER } else { RETRY };
            let mut now;
            loop {
                core.worker.stats.agent_rounds += u64::from(core.progress());
                (now, is_alone) = (node.host().now(), !lock.is_awaited());
                if now >= until || !is_alone {
                    break;
                }
            }
            if now >= self.next_wake {
                self.next_wake = now + RETRY;
                core.wake_peers(Urgency::Probe, now);
            }
        }
        self.rounds_seen = core.rounds;
        core.worker.check().ok()?;
        Some(if is_alone && !crowded { Duration::ZERO } else { STANDBY })
    }

    fn work(&mut self, core: &mut Core) -> Option<Duration> {
        let Shared { node, crowded, lock, .. } = &*self.shared;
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
            if !(busy || lingers) || lock.is_awaited() {
                break;
            }
        }
        if last_progress.is_some() {
            core.worker.stats.agent_rounds += 1;
            self.interval = RETRY;
            self.next_wake = self.next_wake.min(now + RETRY);
        }
        let mut unfinished = core.worker.is_backlogged();
        if now >= self.next_wake {
            unfinished |= core.wake_peers(Urgency::Probe, now);
            self.interval = (2 * self.interval).min(TICK);
            self.next_wake = now + self.interval;
        }

        if self.on_duty {
            mailbox.set_alarm(sleeper::AGENT);
        } else {
            mailbox.clear_alarm(sleeper::AGENT);
        }
        core.worker.arm(self.on_duty);
        let more = core.progress() && self.on_duty;
        self.rounds_seen = core.rounds;
        core.worker.check().ok()?;
        let sleep = match (more, unfinished) {
            (true, _) => Duration::ZERO,
            (false, true) => self.interval,
            (false, false) => TICK,
        };
        self.due = now + sleep;
        Some(sleep)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::settings::Settings;
    use crate::{Job, Task, TaskHandle, Worker};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::thread::sleep;
    use std::time::Instant;

    /// It counts its turns in the background, and ends at its first in a call of the program.
    struct Shy(Arc<AtomicUsize>, bool);

    impl Task for Shy {
        fn advance(&mut self, worker: &mut Worker) -> bool {
            self.0.fetch_add(worker.is_in_background().into(), Relaxed);
            self.1 = !worker.is_in_background();
            self.1
        }

        fn is_active(&self) -> bool {
            !self.1
        }

        fn name_peers(&self, _: &mut Worker) {}

        fn end(&mut self, _: &mut Worker) {}
    }

    /// How long the program must stay away for a task to have so many turns.
    fn time_for(turns: usize, progress: Progress) -> Duration {
        let job = Job::alone(&Settings { progress, ..Settings::default() });
        let (count, began) = (Arc::new(AtomicUsize::new(0)), Instant::now());
        let task = TaskHandle::new(job.transport().clone(), Shy(count.clone(), false));
        while count.load(Relaxed) < turns {
            assert!(began.elapsed().as_secs() < 60, "only {count:?} turns");
            sleep(RETRY);
        }
        let elapsed = began.elapsed();
        task.wait(|task| Ok(task.1)).unwrap();
        drop(task);
        job.finish().unwrap();
        elapsed
    }

    #[test]
    fn the_agent_sleeps_beside_a_task_that_needs_the_program() {
        assert!(time_for(5, Progress::Agent) >= TICK, "a round gives a task two turns");
    }

    /// A sleeping agent would need hours.
    #[test]
    fn a_progress_thread_polls_unasked() {
        time_for(20_000, Progress::Thread);
    }
}
