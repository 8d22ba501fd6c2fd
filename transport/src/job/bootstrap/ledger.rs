//! What this rank has published. The rules of [`Bootstrap`](super::Bootstrap) are checked here, so
//! a misuse fails in the same way under every launcher, and never reaches one.

use super::RECORD_MAX;
use crate::{Rank, Result, error};
use std::collections::BTreeMap;

/// What stands for the record of a rank that has abstained.
pub(super) const ABSENT: &[u8] = &[0];

pub(crate) fn check_record(name: &str, record: &[u8]) -> Result<()> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Err(error!(Argument, "a record's name is lower-case letters, not {name:?}"));
    }
    let len = record.len();
    if !(1..=RECORD_MAX).contains(&len) {
        return Err(error!(Argument, "a record has 1 to {RECORD_MAX} bytes, not {len}"));
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Ledger {
    records: BTreeMap<String, Vec<u8>>,
    closed: bool,
}

impl Ledger {
    pub fn enter(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.check_open()?;
        check_record(name, record)?;
        if self.records.contains_key(name) {
            return Err(error!(Argument, "a record named {name:?} was already published"));
        }
        self.records.insert(name.into(), record.into());
        Ok(())
    }

    /// Checks that `rank` has a record under `name`, and returns this rank's own.
    pub fn check_lookup(&self, name: &str, rank: Rank, size: usize) -> Result<&[u8]> {
        self.check_open()?;
        if rank >= size {
            return Err(error!(Argument, "there is no rank {rank} in a job of {size}"));
        }
        let own = self.records.get(name).map(Vec::as_slice);
        own.ok_or_else(|| error!(Argument, "no record named {name:?} was published"))
    }

    pub fn close(&mut self) -> Result<()> {
        self.check_open()?;
        self.closed = true;
        Ok(())
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closed { Err(error!(Ended, "this rank has already finished")) } else { Ok(()) }
    }
}
