//! Threads that pass one baton.
//!
//! Invariant: only the thread that holds the baton runs. When it gives way it runs the agents that
//! are due, with no lock of the simulator held, and then unparks the next rank itself. The state is
//! locked before the fabric.

use super::fabric::Fabric;
use super::timetable::{Actor, Bounds, LISTED, Timetable, Wait};
use super::{lock, misuse};
use crate::Rank;
use crate::job::host::AgentRound;
use std::any::Any;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::Duration;

/// Turns that destructors may spend on waiting, after a run has failed.
const GRACE_TURNS: u64 = 1_000_000;

/// The payload that unwinds the ranks of a failed run.
struct Cancelled;

struct State {
    table: Timetable,
    /// Who holds the baton.
    running: Option<Actor>,
    threads: Vec<Thread>,
    /// An agent's round is absent while it runs.
    rounds: Vec<Option<AgentRound>>,
    killed: Vec<bool>,
    /// The first thing that went wrong.
    failure: Option<String>,
    /// Whether that was a hang, which may have kept a rank from reporting the panic behind it.
    hung: bool,
    /// How many more ranks show where they hung, if `RUST_BACKTRACE` asks for it.
    witnesses: usize,
}

pub(super) struct Scheduler {
    /// Names the run in messages.
    title: String,
    pub fabric: Arc<Mutex<Fabric>>,
    state: Mutex<State>,
}

impl Scheduler {
    pub fn new(title: String, fabric: Arc<Mutex<Fabric>>, bounds: Bounds) -> Self {
        let ranks = lock(&fabric).nics.len();
        let state = State {
            table: Timetable::new(&mut lock(&fabric), bounds),
            running: None,
            threads: Vec::new(),
            rounds: (0..ranks).map(|_| None).collect(),
            killed: vec![false; ranks],
            failure: None,
            hung: false,
            witnesses: 0,
        };
        Self { title, fabric, state: Mutex::new(state) }
    }

    pub fn fabric(&self) -> MutexGuard<'_, Fabric> {
        lock(&self.fabric)
    }

    #[track_caller]
    pub fn run<R: Send>(&self, body: impl Fn(Rank) -> R + Sync) -> Vec<R> {
        let (ranks, body) = (self.fabric().nics.len(), &body);
        let results: Vec<Option<R>> = thread::scope(|scope| {
            let mut handles = Vec::new();
            for rank in 0..ranks {
                let builder = thread::Builder::new().name(format!("rank {rank}"));
                match builder.spawn_scoped(scope, move || self.live(rank, body)) {
                    Ok(handle) => handles.push(handle),
                    Err(error) => {
                        let mut state = lock(&self.state);
                        (rank..ranks).for_each(|rank| state.table.finish(rank));
                        self.fail(&mut state, format!("rank {rank} got no thread: {error}"));
                        break;
                    }
                }
            }
            let mut state = lock(&self.state);
            state.threads = handles.iter().map(|handle| handle.thread().clone()).collect();
            self.hand_over(state);
            handles.into_iter().map(|handle| handle.join().ok().flatten()).collect()
        });
        let failure = lock(&self.state).failure.clone();
        if let Some(failure) = failure {
            panic!("{} failed: {failure}", self.title);
        }
        results.into_iter().map(|result| result.expect("no rank failed")).collect()
    }

    /// The whole life of a rank's thread.
    fn live<R>(&self, rank: Rank, body: impl Fn(Rank) -> R) -> Option<R> {
        let actor = Actor::Rank(rank);
        let result = self.guard(actor, || {
            self.await_baton(rank);
            body(rank)
        });
        self.guard(actor, || self.join_agent(rank));
        self.kill(rank);
        let mut state = lock(&self.state);
        state.table.finish(rank);
        self.hand_over(state);
        result
    }

    /// Runs code of the test, and fails the run if that panics.
    fn guard<R>(&self, actor: Actor, work: impl FnOnce() -> R) -> Option<R> {
        let payload = match catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => return Some(result),
            Err(payload) => payload,
        };
        let who = match actor {
            Actor::Rank(rank) => format!("rank {rank}"),
            Actor::Agent(rank) => format!("the agent of rank {rank}"),
        };
        let report = format!("{who} panicked: {}", message(&*payload));
        let mut state = lock(&self.state);
        if !payload.is::<Cancelled>() && take(&mut state.hung) {
            state.failure = state.failure.take().map(|hang| format!("{hang}; {report}"));
        }
        self.fail(&mut state, report);
        None
    }

    /// Gives way until `wait` is over. If the run fails meanwhile, this unwinds, or where the
    /// thread is unwinding already returns early.
    pub fn wait(&self, rank: Rank, wait: Wait) {
        let mut state = lock(&self.state);
        if state.running != Some(Actor::Rank(rank))
            || state.threads[rank].id() != thread::current().id()
        {
            drop(state);
            return misuse(format_args!("only rank {rank}'s own thread may wait, and no agent"));
        }
        // Nothing ends a long wait after a failure, and a spurious wake-up does no harm then.
        let wait = if state.failure.is_some() { Wait::Yield } else { wait };
        state.table.wait(&mut self.fabric(), rank, wait);
        self.hand_over(state);
        self.await_baton(rank);
    }

    /// Wakes `rank` if it sleeps on the word at `address`.
    pub fn wake(&self, rank: Rank, address: usize) {
        let sleeps_there = |wait| matches!(wait, Wait::Sleep(word, _) if word == address);
        lock(&self.state).table.wake(&mut self.fabric(), rank, sleeps_there);
    }

    pub fn wake_publishers(&self) {
        lock(&self.state).table.wake_all(&mut self.fabric(), |wait| wait == Wait::Publish);
    }

    pub fn start_agent(&self, rank: Rank, round: AgentRound) {
        let mut state = lock(&self.state);
        if state.rounds[rank].is_some() {
            drop(state);
            return misuse(format_args!("rank {rank} has an agent already"));
        }
        self.rest_agent(&mut state, rank, round, Duration::ZERO);
    }

    pub fn join_agent(&self, rank: Rank) {
        let mut state = lock(&self.state);
        state.table.stop_agent(rank);
        let round = state.rounds[rank].take();
        // The round may own the device or the host, whose destructors take our locks.
        drop(state);
        drop(round);
    }

    pub fn kill(&self, rank: Rank) {
        self.stop(&mut lock(&self.state), rank);
    }

    fn stop(&self, state: &mut State, rank: Rank) {
        state.killed[rank] = true;
        state.table.stop_agent(rank);
        self.fabric().kill_all_of(rank);
    }

    /// Records the first failure, and has every rank unwind in its next turn. Devices fail too, so
    /// that destructors find nothing to wait for.
    fn fail(&self, state: &mut State, failure: String) {
        if state.failure.is_none() {
            state.failure = Some(failure);
            (0..state.killed.len()).for_each(|rank| self.stop(state, rank));
            state.table.extend(GRACE_TURNS);
            state.table.wake_all(&mut self.fabric(), |_| true);
        }
    }

    /// Runs agents until it is a rank's turn, and gives that rank the baton.
    fn hand_over<'a>(&'a self, mut state: MutexGuard<'a, State>) {
        loop {
            let next = state.table.next(&mut self.fabric());
            state.running = *next.as_ref().unwrap_or(&None);
            match next {
                Ok(None) => return,
                Ok(Some(Actor::Rank(rank))) => {
                    let thread = state.threads[rank].clone();
                    drop(state);
                    return thread.unpark();
                }
                Ok(Some(Actor::Agent(rank))) => {
                    let round = state.rounds[rank].take().expect("an agent that is due exists");
                    drop(state);
                    self.run_agent(rank, round);
                    state = lock(&self.state);
                }
                Err(hang) => {
                    if let Some(failure) = &state.failure {
                        self.abort(failure);
                    }
                    (state.hung, state.witnesses) = (true, LISTED);
                    self.fail(&mut state, hang);
                }
            }
        }
    }

    fn run_agent(&self, rank: Rank, mut round: AgentRound) {
        match self.guard(Actor::Agent(rank), &mut round).flatten() {
            Some(timeout) => self.rest_agent(&mut lock(&self.state), rank, round, timeout),
            None => {
                // The round is dropped by its own rank, where a destructor may wait.
                let mut state = lock(&self.state);
                state.table.stop_agent(rank);
                state.rounds[rank] = Some(round);
            }
        }
    }

    fn rest_agent(&self, state: &mut State, rank: Rank, round: AgentRound, timeout: Duration) {
        state.rounds[rank] = Some(round);
        if !state.killed[rank] {
            state.table.rest_agent(&mut self.fabric(), rank, timeout);
        }
    }

    fn await_baton(&self, rank: Rank) {
        let mut state = lock(&self.state);
        while state.running != Some(Actor::Rank(rank)) {
            drop(state);
            thread::park();
            state = lock(&self.state);
        }
        if state.failure.is_none() || thread::panicking() {
            return;
        }
        let is_witness = state.witnesses > 0;
        state.witnesses -= usize::from(is_witness);
        drop(state);
        let backtrace = if is_witness { Backtrace::capture() } else { Backtrace::disabled() };
        if backtrace.status() == BacktraceStatus::Captured {
            eprintln!("rank {rank} hung here:\n{backtrace}");
        }
        resume_unwind(Box::new(Cancelled));
    }

    /// A thread that unwinds can be neither unwound again nor, as it borrows, left behind.
    fn abort(&self, failure: &str) -> ! {
        use std::io::Write;
        // A test harness would hold back what `eprintln!` prints, and lose it in the abort.
        let title = &self.title;
        let _ = writeln!(std::io::stderr(), "{title} failed: {failure}\nA destructor still waits.");
        std::process::abort()
    }
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)")
}
