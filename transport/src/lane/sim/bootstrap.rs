//! The launcher of a simulated job. As under PMI, a record is hidden until all ranks have published.

use super::lock;
use super::scheduler::Scheduler;
use super::timetable::Wait;
use crate::job::bootstrap::{Bootstrap, check_record};
use crate::{Rank, Result, error};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// Records by name and rank.
pub(super) type Board = Mutex<BTreeMap<String, BTreeMap<Rank, Vec<u8>>>>;

pub(super) struct SimBootstrap {
    rank: Rank,
    size: usize,
    scheduler: Arc<Scheduler>,
    board: Arc<Board>,
    finished: bool,
}

impl SimBootstrap {
    pub fn new(rank: Rank, scheduler: Arc<Scheduler>, board: Arc<Board>) -> Self {
        let size = scheduler.fabric().nics.len();
        Self { rank, size, scheduler, board, finished: false }
    }

    fn check_open(&self) -> Result<()> {
        if self.finished {
            return Err(error!(Launcher, "rank {} has told the launcher that it ended", self.rank));
        }
        Ok(())
    }

    fn is_complete(&self, name: &str) -> bool {
        lock(&self.board).get(name).is_some_and(|records| records.len() == self.size)
    }
}

impl Bootstrap for SimBootstrap {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        Ok(Some(vec![self.rank]))
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.check_open()?;
        check_record(name, record)?;
        let mut board = lock(&self.board);
        let records = board.entry(name.to_owned()).or_default();
        if records.contains_key(&self.rank) {
            return Err(error!(Argument, "rank {} has published {name:?} before", self.rank));
        }
        records.insert(self.rank, record.to_vec());
        drop(board);
        if self.is_complete(name) {
            self.scheduler.wake_publishers();
            self.scheduler.wait(self.rank, Wait::Yield);
        } else {
            self.scheduler.wait(self.rank, Wait::Publish);
        }
        if !self.is_complete(name) {
            return Err(error!(Ended, "the run failed before all ranks had published {name:?}"));
        }
        Ok(())
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        self.check_open()?;
        let board = lock(&self.board);
        let records = board.get(name).filter(|records| records.len() == self.size);
        let record = records.and_then(|records| records.get(&rank)).cloned();
        record.ok_or_else(|| error!(Launcher, "no record {name:?} of rank {rank} is visible"))
    }

    fn finish(&mut self) -> Result<()> {
        self.check_open()?;
        self.finished = true;
        Ok(())
    }
}
