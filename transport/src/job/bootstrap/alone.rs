//! The job of one rank that a process without a launcher is.

use super::Bootstrap;
use super::ledger::Ledger;
use crate::{Rank, Result};

#[derive(Default)]
pub(crate) struct Alone(Ledger);

impl Bootstrap for Alone {
    fn rank(&self) -> Rank {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        Ok(Some(vec![0]))
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.0.enter(name, record)
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        Ok(self.0.check_lookup(name, rank, 1)?.to_vec())
    }

    fn finish(&mut self) -> Result<()> {
        self.0.close()
    }
}
