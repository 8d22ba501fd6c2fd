//! A job whose ranks find each other through an allgather that the program supplies.
//!
//! Invariant: all ranks call the allgather equally often, whatever fails. A rank that cannot start
//! sends its error in place of its next record, and all stop after that round; one last round says
//! that nobody failed. So no rank is left waiting in the program's allgather.

use super::ledger::Ledger;
use super::{ADDRESS_RECORDS, Bootstrap, RECORD_MAX, stall};
use crate::{Rank, Result, error};
use bytemuck::{Pod, Zeroable};
use std::collections::BTreeMap;

/// In each round, a rank gets a block from every rank.
const RANKS_MAX: usize = 1 << 22;

/// What a rank gives to one round.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    rank: [u8; 4],
    size: [u8; 4],
    len: [u8; 2],
    /// If not zero, `bytes` is the start of an error's message.
    failed: u8,
    bytes: [u8; RECORD_MAX],
}

impl Block {
    fn new(rank: Rank, size: usize, failed: bool, content: &[u8]) -> Self {
        let (len, mut bytes) = (content.len().min(RECORD_MAX), [0; RECORD_MAX]);
        bytes[..len].copy_from_slice(&content[..len]);
        let [rank, size] = [rank, size].map(|number| (number as u32).to_le_bytes());
        Self { rank, size, len: (len as u16).to_le_bytes(), failed: failed.into(), bytes }
    }

    fn content(&self) -> &[u8] {
        &self.bytes[..RECORD_MAX.min(u16::from_le_bytes(self.len).into())]
    }
}

/// The records of one round, with no more room for each than the longest needs.
struct Records {
    lens: Vec<u16>,
    room: usize,
    bytes: Vec<u8>,
}

impl Records {
    fn new(blocks: &[Block]) -> Self {
        let lens = Vec::from_iter(blocks.iter().map(|block| block.content().len() as u16));
        let room = lens.iter().max().map_or(0, |&len| len.into());
        let bytes = Vec::from_iter(blocks.iter().map(|block| &block.bytes[..room])).concat();
        Self { lens, room, bytes }
    }

    fn of(&self, rank: Rank) -> &[u8] {
        &self.bytes[rank * self.room..][..self.lens[rank].into()]
    }
}

pub(crate) struct Allgather<F> {
    rank: Rank,
    size: usize,
    /// Gone once a round has failed, or start-up is over.
    allgather: Option<F>,
    rounds: BTreeMap<String, Records>,
    ledger: Ledger,
}

/// What is left after start-up: the network addresses, without the program's allgather.
type Gathered = Allgather<fn(&[u8], &mut [u8]) -> Result<()>>;

impl<F: FnMut(&[u8], &mut [u8]) -> Result<()>> Allgather<F> {
    pub fn new(rank: Rank, size: usize, allgather: F) -> Result<Self> {
        if rank >= size || size > RANKS_MAX {
            return Err(error!(
                Argument,
                "cannot be rank {rank} of {size}: ranks count from 0, in a job of 1 to {RANKS_MAX}"
            ));
        }
        let (rounds, ledger) = Default::default();
        Ok(Self { rank, size, allgather: Some(allgather), rounds, ledger })
    }

    /// Ends start-up, which has succeeded only if its `outcome` is a success on every rank.
    pub fn conclude<T>(mut self, outcome: Result<T>) -> Result<(T, Gathered)> {
        let failure = outcome.as_ref().err().map(ToString::to_string);
        let last = self.round("last", failure.is_some(), failure.unwrap_or_default().as_bytes());
        let (value, _) = (outcome?, last?);
        let Self { rank, size, mut rounds, ledger, .. } = self;
        rounds.retain(|name, _| ADDRESS_RECORDS.contains(&name.as_str()));
        Ok((value, Allgather { rank, size, allgather: None, rounds, ledger }))
    }

    fn round(&mut self, name: &str, failed: bool, content: &[u8]) -> Result<Vec<Block>> {
        let over = || error!(Ended, "the program's allgather serves only during start-up");
        let mut allgather = self.allgather.take().ok_or_else(over)?;
        let mine = Block::new(self.rank, self.size, failed, content);
        let mut all = vec![Block::zeroed(); self.size];
        stall::watch_barrier(self.rank, name, || {
            allgather(bytemuck::bytes_of(&mine), bytemuck::cast_slice_mut(&mut all))
        })?;
        for (rank, block) in all.iter().enumerate() {
            if (block.rank, block.size) != ((rank as u32).to_le_bytes(), mine.size) {
                return Err(error!(
                    Mismatch,
                    "part {rank} of the allgather's result is not from rank {rank} of {}. Give each \
                     process its own rank and the same size, and gather in the order of ranks",
                    self.size
                ));
            }
            if block.failed != 0 {
                let cause = String::from_utf8_lossy(block.content());
                return Err(error!(PeerFailed(rank), "rank {rank} could not start: {cause}"));
            }
        }
        self.allgather = Some(allgather);
        Ok(all)
    }
}

impl<F: FnMut(&[u8], &mut [u8]) -> Result<()>> Bootstrap for Allgather<F> {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        Ok(None)
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.ledger.enter(name, record)?;
        let blocks = self.round(name, false, record)?;
        self.rounds.insert(name.into(), Records::new(&blocks));
        Ok(())
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        self.ledger.check_lookup(name, rank, self.size)?;
        let record = self.rounds.get(name).map(|records| records.of(rank).to_vec());
        record.ok_or_else(|| error!(Launcher, "the records named {name:?} were never gathered"))
    }

    fn finish(&mut self) -> Result<()> {
        self.ledger.close()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn only_the_addresses_are_kept_and_each_in_its_own_length() {
        let address = |rank: usize| vec![rank as u8; 26 - rank % 2];
        let mut first = Allgather::new(0, 100, |_: &[u8], all: &mut [u8]| {
            let block = |rank| Block::new(rank, 100, false, &address(rank));
            all.copy_from_slice(bytemuck::cast_slice(&Vec::from_iter((0..100).map(block))));
            Ok(())
        })
        .unwrap();
        ["rank", "verbs"].into_iter().for_each(|name| first.publish(name, b"x").unwrap());
        let ((), mut kept) = first.conclude(Ok(())).unwrap();
        assert!((0..100).all(|rank| kept.lookup("verbs", rank).unwrap() == address(rank)));
        let bytes = kept.rounds.values().map(|it| 2 * it.lens.capacity() + it.bytes.capacity());
        assert_eq!(bytes.sum::<usize>(), 28 * 100);
    }

    #[test]
    fn a_rank_that_cannot_start_ends_the_others_in_the_same_round() {
        let mut last_words = Vec::new();
        let failing = Allgather::new(1, 2, |mine: &[u8], _: &mut [u8]| {
            last_words.extend_from_slice(mine);
            Ok(())
        });
        let outcome = failing.unwrap().conclude::<()>(Err(error!(Device, "no device")));
        assert_eq!(outcome.err().unwrap().kind(), ErrorKind::Device);

        let mut rounds = 0;
        let mut other = Allgather::new(0, 2, |mine: &[u8], all: &mut [u8]| {
            rounds += 1;
            all.copy_from_slice(&[mine, &last_words].concat());
            Ok(())
        })
        .unwrap();
        let outcome = other.publish("card", b"x");
        let error = other.conclude(outcome).err().unwrap();
        assert_eq!((error.to_string().as_str(), rounds), ("rank 1 could not start: no device", 1));
    }
}
