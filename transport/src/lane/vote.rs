//! Agreeing at start-up that every rank has opened the same lane.
//!
//! A rank's ballot is the record that also holds its address, so a vote costs it no record of its
//! own. Ballots are counted up a tree, in which no rank reads more than a few hundred in a round and
//! only those that count publish again.

use crate::job::bootstrap::{Bootstrap, RECORD_MAX};
use crate::{Rank, Result, error};

/// A rank's consent, with a remark for rank 0 that is usually empty, or else its objection.
pub(super) type Ballot = Result<String, String>;

/// The ballots that one rank joins in a round. Each round costs a barrier of the launcher.
const FAN_IN: usize = 256;

/// The most of a remark that is kept, in bytes. It leaves room for the longest address.
const REMARK_MAX: usize = 40;

/// Gives every rank the ballot of rank 0. Collective.
pub(super) fn announce(bootstrap: &mut dyn Bootstrap, name: &str, own: Ballot) -> Result<Ballot> {
    match bootstrap.rank() {
        0 => bootstrap.publish(name, &record(&own, &[]))?,
        _ => bootstrap.abstain(name)?,
    }
    Ok(read(&bootstrap.lookup(name, 0)?).0)
}

/// Publishes this rank's `address` under `name`, where nobody is to count ballots. Collective.
pub(super) fn publish_address(
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    address: &[u8],
) -> Result<()> {
    bootstrap.publish(name, &record(&Ok(String::new()), address))
}

/// The address that `rank` has published under `name`, with its ballot or without.
pub(super) fn look_up_address(
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    rank: Rank,
) -> Result<Vec<u8>> {
    match read(&bootstrap.lookup(name, rank)?) {
        (Ok(_), address) => Ok(address.into()),
        (Err(_), _) => Err(error!(Launcher, "the launcher garbled rank {rank}'s address")),
    }
}

/// Publishes this rank's ballot and `address` under `name`. Gives every rank the first objection,
/// or if there is none, the first remark. Collective.
pub(super) fn vote(
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    own: Ballot,
    address: &[u8],
) -> Result<Ballot> {
    vote_by(FAN_IN, bootstrap, name, own, address)
}

fn vote_by(
    fan_in: usize,
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    mut ballot: Ballot,
    address: &[u8],
) -> Result<Ballot> {
    let (rank, size) = (bootstrap.rank(), bootstrap.size());
    let (mut name, mut stride) = (name.to_owned(), 1);
    bootstrap.publish(&name, &record(&ballot, address))?;
    while stride < size {
        let span = stride * fan_in;
        let counts = rank.is_multiple_of(span);
        let end = if counts { size.min(rank + span) } else { rank };
        for voter in (rank + stride..end).step_by(stride) {
            let Ok(remark) = &ballot else { break };
            let theirs = read(&bootstrap.lookup(&name, voter)?).0;
            if theirs.is_err() || remark.is_empty() {
                ballot = theirs;
            }
        }
        (name, stride) = (name + "s", span);
        match counts {
            true => bootstrap.publish(&name, &record(&ballot, &[]))?,
            false => bootstrap.abstain(&name)?,
        }
    }
    // The last round had rank 0 alone.
    Ok(read(&bootstrap.lookup(&name, 0)?).0)
}

/// A zero and an objection; or else one more than the remark's length, the remark and the address.
fn record(ballot: &Ballot, address: &[u8]) -> Vec<u8> {
    match ballot {
        Ok(remark) => {
            let remark = &remark.as_bytes()[..remark.len().min(REMARK_MAX)];
            [&[remark.len() as u8 + 1], remark, address].concat()
        }
        Err(objection) => std::iter::once(0).chain(objection.bytes()).take(RECORD_MAX).collect(),
    }
}

fn read(record: &[u8]) -> (Ballot, &[u8]) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (&first, rest) = record.split_first().unwrap_or((&0, &[]));
    match first.checked_sub(1).and_then(|len| rest.split_at_checked(len.into())) {
        Some((remark, address)) => (Ok(text(remark)), address),
        None => (Err(text(rest)), &[]),
    }
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::*;
    use crate::lane::sim::Sim;

    /// Counts the records that a rank leaves with the launcher.
    struct Counting<'a>(&'a mut dyn Bootstrap, usize);

    impl Bootstrap for Counting<'_> {
        fn rank(&self) -> Rank {
            self.0.rank()
        }

        fn size(&self) -> usize {
            self.0.size()
        }

        fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
            self.0.node_ranks()
        }

        fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
            self.1 += 1;
            self.0.publish(name, record)
        }

        fn abstain(&mut self, name: &str) -> Result<()> {
            self.0.publish(name, b"\0a record that was never published has been read")
        }

        fn lookup(&mut self, name: &str, rank: Rank) -> Result<Vec<u8>> {
            self.0.lookup(name, rank)
        }

        fn finish(&mut self) -> Result<()> {
            self.0.finish()
        }
    }

    /// What all of 11 ranks hear, in three rounds, if `odd` casts `ballot` and the others consent.
    fn verdict(odd: usize, ballot: Result<&str, &str>) -> Ballot {
        let outcomes = Sim::new(0).run(11, |mut node| {
            let mut job = Counting(&mut *node.bootstrap, 0);
            let (rank, next) = (job.rank(), (job.rank() + 1) % 11);
            let own = if rank == odd { ballot } else { Ok("") };
            let own = own.map(String::from).map_err(String::from);
            let verdict = vote_by(3, &mut job, "lane", own, &[rank as u8; 3]).unwrap();
            if verdict.is_ok() {
                assert_eq!(look_up_address(&mut job, "lane", next).unwrap(), [next as u8; 3]);
            }
            (verdict, job.1)
        });
        let (mut verdicts, records): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
        assert_eq!(records, [4, 1, 1, 2, 1, 1, 2, 1, 1, 3, 1]);
        verdicts.dedup();
        assert_eq!(verdicts.len(), 1);
        verdicts.remove(0)
    }

    #[test]
    fn any_rank_that_differs_is_heard_by_all() {
        assert_eq!(verdict(0, Ok("")), Ok(String::new()));
        for odd in 0..11 {
            assert_eq!(verdict(odd, Err("no device")), Err("no device".into()));
            assert_eq!(verdict(odd, Ok("idle")), Ok("idle".into()));
        }
    }
}
