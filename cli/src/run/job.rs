//! The event loop that follows a job from its start to its last rank's exit.
//!
//! Invariant: once a rank has failed or the job has been stopped, there is a deadline, at which
//! every process that is left is killed. The loop blocks nowhere but in `poll`.

use super::keeper::Keeper;
use super::output::Output;
use super::server::Server;
use super::signals::{Caught, Signals};
use super::tree;
use super::verdict::{Fault, Verdict};
use crate::failure::{Failure, Result};
use farside_transport::Rank;
use nix::sys::signal::Signal;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

/// How long an interrupted launcher waits for its output to be taken.
const LAST_WORDS: Duration = Duration::from_secs(1);

// An event's token is a rank, with one of these in its low bits.
const KINDS: u64 = 4;
const REQUEST: u64 = 0;
const SIGNAL: u64 = 1;
const OUTPUT_LOST: u64 = 2;
const KEEPER_LOST: u64 = 3;

pub struct Job {
    /// The ranks that have not been waited for, by their process ids, which so cannot be reused.
    running: BTreeMap<u32, Rank>,
    /// Whether any child is left: a rank, or something that one has left behind.
    has_children: bool,
    verdict: Verdict,
    server: Server,
    output: Output,
    signals: Signals,
    keeper: Keeper,
    /// How long ranks have to exit by themselves.
    grace: Duration,
    interrupt: Option<Caught>,
    /// The launcher is ending the ranks, so how they end is no fault of theirs.
    stopping: bool,
    deadline: Option<Instant>,
}

impl Job {
    pub fn new(
        ranks: Vec<u32>,
        server: Server,
        output: Output,
        signals: Signals,
        keeper: Keeper,
        grace: Duration,
    ) -> Self {
        Self {
            verdict: Verdict::new(ranks.len()),
            running: ranks.into_iter().zip(0..).collect(),
            has_children: true,
            server,
            output,
            signals,
            keeper,
            grace,
            interrupt: None,
            stopping: false,
            deadline: None,
        }
    }

    pub fn run(mut self) -> Result<ExitCode> {
        let epoll = self.watch()?;
        let mut events = Vec::with_capacity(self.running.len() + KINDS as usize);
        while self.goes_on() {
            let left = self.deadline.map(|at| at.saturating_duration_since(Instant::now()));
            let timeout = left.map(TryInto::try_into).transpose()?;
            match poll(&mut [PollFd::new(&epoll, PollFlags::IN)], timeout.as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            // The kernel does not say in which order children ended. But a rank hangs up as it ends,
            // and events come in the order in which they happened. That tells who failed first.
            let mut exits = self.take_signals_and_exits()?;
            epoll::wait(&epoll, spare_capacity(&mut events), Some(&Timespec::default()))?;
            for token in events.drain(..).map(|event| event.data.u64()) {
                let rank = (token / KINDS) as Rank;
                match token % KINDS {
                    REQUEST => match exits.remove(&rank) {
                        Some(status) => self.on_exit(rank, status),
                        None => self.on_request(rank),
                    },
                    OUTPUT_LOST => self.stop(Some(Signal::SIGTERM)),
                    KEEPER_LOST => {
                        tree::kill_all(&BTreeSet::new());
                        return Ok(ExitCode::FAILURE);
                    }
                    _ => {}
                }
            }
            exits.into_iter().for_each(|(rank, status)| self.on_exit(rank, status));
            if self.deadline.is_some_and(|at| at <= Instant::now()) {
                self.kill();
            }
        }
        self.finish()
    }

    /// What the ranks of a failed job have left behind has their grace too: it may be saving output.
    fn goes_on(&self) -> bool {
        !self.running.is_empty() || self.has_children && self.deadline.is_some()
    }

    /// Acts on the signals that have come, and returns the ranks that have ended. It looks for
    /// signals last, or ranks that die of the same Ctrl-C would be blamed.
    fn take_signals_and_exits(&mut self) -> Result<BTreeMap<Rank, ExitStatus>> {
        let mut exits = BTreeMap::new();
        loop {
            self.has_children = tree::reap(|id, status| {
                exits.extend(self.running.remove(&id).map(|rank| (rank, status)));
            });
            let Some(signals) = self.signals.pending()? else { return Ok(exits) };
            signals.into_iter().for_each(|caught| self.on_signal(caught));
        }
    }

    fn watch(&self) -> Result<OwnedFd> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let add = |fd: BorrowedFd, rank: Rank, kind, flags| {
            let token = EventData::new_u64(rank as u64 * KINDS + kind);
            epoll::add(&epoll, fd, token, EventFlags::IN | flags)
        };
        add(self.signals.as_fd(), 0, SIGNAL, EventFlags::empty())?;
        add(self.output.lost(), 0, OUTPUT_LOST, EventFlags::ONESHOT)?;
        add(self.keeper.as_fd(), 0, KEEPER_LOST, EventFlags::empty())?;
        for &rank in self.running.values() {
            // Edge-triggered, so that a socket once served keeps no place in the order of events.
            let socket = self.server.socket(rank).expect("nobody has hung up yet");
            add(socket.as_fd(), rank, REQUEST, EventFlags::ET)?;
        }
        Ok(epoll)
    }

    fn on_request(&mut self, rank: Rank) {
        self.server.serve(rank);
        self.judge_faults();
    }

    fn on_exit(&mut self, rank: Rank, status: ExitStatus) {
        self.server.serve(rank);
        self.server.hang_up(rank);
        self.judge_faults();
        self.judge(|verdict| verdict.exit(rank, status));
    }

    fn on_signal(&mut self, caught @ Caught { signal, sender }: Caught) {
        match self.interrupt {
            None => {
                self.interrupt = Some(caught);
                self.output.say(format!("ending the job on {signal}"));
                self.stop(sender.map(|_| signal));
            }
            // A signal to the process group comes twice: from its sender, and from the keeper.
            Some(first)
                if signal == Signal::SIGINT && (sender.is_none() || sender == first.sender) =>
            {
                self.kill()
            }
            Some(_) => {}
        }
    }

    fn judge_faults(&mut self) {
        for (rank, fault) in self.server.take_faults() {
            if let Fault::Abort(_) = fault {
                let process = self.running.iter().find(|(_, running)| **running == rank);
                tree::signal(process.map(|(&id, _)| id).into_iter(), Signal::SIGKILL);
            }
            self.judge(|verdict| verdict.fault(rank, fault));
        }
    }

    fn judge(&mut self, news: impl FnOnce(&mut Verdict) -> Option<String>) {
        if self.stopping {
            return;
        }
        if let Some(message) = news(&mut self.verdict) {
            self.output.say(message);
        }
        if self.verdict.any_failed() {
            self.start_grace();
        }
    }

    fn start_grace(&mut self) {
        self.deadline.get_or_insert_with(|| Instant::now() + self.grace);
    }

    /// Stops judging the ranks, and sends them `signal`.
    fn stop(&mut self, signal: Option<Signal>) {
        for rank in Vec::from_iter(self.running.values().copied()) {
            self.judge(|verdict| verdict.overdue(rank));
        }
        self.stopping = true;
        self.start_grace();
        if let Some(signal) = signal {
            let mut roots = tree::children();
            roots.extend(self.running.keys());
            tree::signal(roots.into_iter(), signal);
        }
    }

    fn kill(&mut self) {
        self.stop(Some(Signal::SIGKILL));
        self.deadline = None;
        match self.running.len() {
            0 => {}
            1 => self.output.say("killed 1 rank that was still running".into()),
            count => self.output.say(format!("killed {count} ranks that were still running")),
        }
    }

    fn finish(self) -> Result<ExitCode> {
        self.keeper.follow_in_death()?;
        if let Some(Caught { signal, .. }) = self.interrupt {
            let _ = self.output.finish(LAST_WORDS);
            return self.signals.die_of(signal);
        }
        self.signals.release()?;
        let failed = self.verdict.status();
        match self.output.finish(Duration::MAX) {
            Ok(()) => Ok(failed.unwrap_or(0).into()),
            Err(Errno::PIPE) => Ok(failed.unwrap_or(128 + Signal::SIGPIPE as u8).into()),
            Err(cause) => Err(Failure {
                message: format!("cannot write the job's output: {cause}"),
                status: failed.unwrap_or(1),
            }),
        }
    }
}
