//! Which ranks failed, why, and which was first.
//!
//! A dying rank closes its PMI connection before it exits, and its peers may exit in between. So the
//! first sign of failure decides which rank was first, but the report of a closed connection waits for
//! the exit status, which may give a better cause.
//!
//! Invariant: each failed rank is described once.

use farside_transport::Rank;
use nix::sys::signal::Signal;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// What a rank did wrong, as the PMI server sees it.
pub enum Fault {
    Abort(Option<i32>),
    Protocol(String),
    Unfinalized,
    MissedBarrier,
}

enum RankState {
    Running,
    Succeeded,
    /// It is at fault, and has yet to exit.
    Suspect(Fault),
    Failed(u8),
}

pub struct Verdict {
    ranks: Vec<RankState>,
    first: Option<Rank>,
}

/// The methods that record an event return the message for the user, if there is one.
impl Verdict {
    pub fn new(size: usize) -> Self {
        Self { ranks: (0..size).map(|_| RankState::Running).collect(), first: None }
    }

    pub fn any_failed(&self) -> bool {
        self.first.is_some()
    }

    /// The status of the first rank that failed.
    pub fn status(&self) -> Option<u8> {
        Some(if let RankState::Failed(status) = self.ranks[self.first?] { status } else { 1 })
    }

    pub fn fault(&mut self, rank: Rank, fault: Fault) -> Option<String> {
        self.first.get_or_insert(rank);
        match (&self.ranks[rank], &fault) {
            (RankState::Suspect(_) | RankState::Failed(_), _) => None,
            (RankState::Running, Fault::Unfinalized | Fault::MissedBarrier) => {
                self.ranks[rank] = RankState::Suspect(fault);
                None
            }
            _ => Some(self.fail(rank, fault.describe())),
        }
    }

    pub fn exit(&mut self, rank: Rank, status: ExitStatus) -> Option<String> {
        match &self.ranks[rank] {
            RankState::Failed(_) => None,
            _ if !status.success() => Some(self.fail(rank, describe_exit(status))),
            RankState::Suspect(_) => self.overdue(rank),
            RankState::Running | RankState::Succeeded => {
                self.ranks[rank] = RankState::Succeeded;
                None
            }
        }
    }

    /// Stops waiting for the exit status of `rank`, and reports its fault if it is a suspect.
    pub fn overdue(&mut self, rank: Rank) -> Option<String> {
        let RankState::Suspect(fault) = &self.ranks[rank] else { return None };
        Some(self.fail(rank, fault.describe()))
    }

    fn fail(&mut self, rank: Rank, (status, cause): (u8, String)) -> String {
        self.first.get_or_insert(rank);
        self.ranks[rank] = RankState::Failed(status);
        format!("rank {rank} {cause}")
    }
}

impl Fault {
    fn describe(&self) -> (u8, String) {
        match self {
            // Only the low byte reaches the shell, and it must not read as success.
            Self::Abort(Some(code)) => ((*code as u8).max(1), format!("aborted with code {code}")),
            Self::Abort(None) => (1, "aborted".into()),
            Self::Protocol(cause) => (1, format!("broke the PMI protocol: {cause}")),
            Self::Unfinalized => (1, "left the job without finalizing".into()),
            Self::MissedBarrier => (1, "left while other ranks wait for it in a barrier".into()),
        }
    }
}

fn describe_exit(status: ExitStatus) -> (u8, String) {
    let Some(number) = status.signal() else {
        let code = status.code().unwrap_or(1);
        return (code as u8, format!("exited with status {code}"));
    };
    let name = Signal::try_from(number).map_or(format!("signal {number}"), |it| it.to_string());
    let core = if status.core_dumped() { " (core dumped)" } else { "" };
    (128 + number as u8, format!("was killed by {name}{core}"))
}
