//! A job whose launcher speaks PMIx.
//!
//! A record crosses between nodes only when a rank looks it up. That needs a server that fetches a
//! rank's data again when its copy lacks the key, which is relied on only from version 4. With an
//! older server, each fence collects all records.

mod library;

use super::ledger::{ABSENT, Ledger};
use super::{Bootstrap, RECORD_MAX, claim, lost, stall};
use crate::{Rank, Result, error};
use library::{Client, Datum, WILDCARD};
use std::ffi::CString;

pub(super) struct Pmix {
    client: Client,
    size: usize,
    on_demand: bool,
    ledger: Ledger,
}

impl Pmix {
    /// `expected` is the job's size, where the launcher also puts that in the environment.
    pub fn join(expected: Option<usize>) -> Result<Self> {
        claim()?;
        let client = Client::connect()?;
        let Datum::Number(size) = client.get(WILDCARD, c"pmix.job.size")? else {
            return Err(error!(Launcher, "the launcher's PMIx server gave no size for the job"));
        };
        let (rank, size) = (client.rank() as Rank, size as usize);
        if rank >= size || expected.is_some_and(|expected| expected != size) {
            return Err(error!(
                Launcher,
                "PMIx made this rank {rank} of a job of {size}, which is not the job that the \
                 launcher started. If the PMIX_* variables are those of an outer launcher, unset them"
            ));
        }
        let version = std::env::var("PMIX_VERSION").unwrap_or_default();
        let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        Ok(Self { client, size, on_demand: major >= Some(4), ledger: Ledger::default() })
    }

    fn fence(&self, name: &str) -> Result<()> {
        stall::watch_barrier(self.rank(), name, || self.client.fence(!self.on_demand))
    }
}

impl Bootstrap for Pmix {
    fn rank(&self) -> Rank {
        self.client.rank() as Rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        self.ledger.check_open()?;
        Ok(match self.client.get(WILDCARD, c"pmix.lpeers") {
            Ok(Datum::Text(list)) => parse_peers(&list, self.rank(), self.size),
            _ => None,
        })
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.ledger.enter(name, record)?;
        self.client.put(&key(name), record)?;
        self.fence(name)
    }

    fn abstain(&mut self, name: &str) -> Result<()> {
        self.ledger.enter(name, ABSENT)?;
        self.fence(name)
    }

    fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
        let own = self.ledger.check_lookup(name, rank, self.size)?;
        if rank == self.rank() {
            return Ok(own.to_vec());
        }
        match self.client.get(rank as u32, &key(name)) {
            Ok(Datum::Bytes(record)) if (1..=RECORD_MAX).contains(&record.len()) => Ok(record),
            Ok(_) => Err(error!(Launcher, "the launcher garbled rank {rank}'s record {name:?}")),
            Err(cause) => Err(error!(Launcher, "cannot fetch rank {rank}'s {name:?}: {cause}")),
        }
    }

    fn part_number(&mut self) -> Result<Option<i32>> {
        Ok(match self.client.get(self.client.rank(), c"pmix.appnum") {
            Ok(Datum::Number(number)) => number.try_into().ok(),
            _ => None,
        })
    }

    fn check(&mut self) -> Result<()> {
        if self.client.is_lost() { Err(lost("its PMIx server has gone")) } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        self.ledger.close()?;
        self.client.finalize()
    }

    fn aborter(&self) -> super::Aborter {
        Box::new(self.client.aborter())
    }
}

fn key(name: &str) -> CString {
    CString::new(format!("farside.{name}")).expect("the ledger allows only letters")
}

/// The ranks in a list such as `0,2,1`, ascending, if it can be that of `rank`'s node.
fn parse_peers(list: &str, rank: Rank, size: usize) -> Option<Vec<Rank>> {
    let peers = list.split(',').map(|peer| peer.parse().ok().filter(|&peer| peer < size));
    let peers: std::collections::BTreeSet<Rank> = peers.collect::<Option<_>>()?;
    peers.contains(&rank).then(|| Vec::from_iter(peers))
}

#[cfg(test)]
mod tests {
    use super::parse_peers;

    #[test]
    fn local_peers_are_sorted_and_checked() {
        assert_eq!(parse_peers("3,1,2,1", 2, 4), Some(vec![1, 2, 3]));
        for list in ["", "0-3", "0,1", "2,4", "2,,3"] {
            assert_eq!(parse_peers(list, 2, 4), None, "{list}");
        }
    }
}
