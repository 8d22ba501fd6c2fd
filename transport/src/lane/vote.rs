//! Agreeing at start-up that every rank has opened the same lane.
//!
//! A rank's ballot is the record that also holds its address, so a vote costs it no record of its
//! own. Ballots are counted up a tree, in which no rank reads more than a few hundred in a round and
//! only those that count publish again.

use crate::job::bootstrap::{Bootstrap, RECORD_MAX};
use crate::{Rank, Result, error};

/// A rank's consent, or else its objection.
pub(super) type Ballot = Result<Consent, String>;

/// What ranks that consent have to add, which is usually nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Consent {
    /// For rank 0 to act on.
    pub remark: String,
    /// A rank that wants a registration cache, and can have none.
    pub uncached: Option<Rank>,
}

impl Consent {
    /// The first of each that either has.
    fn or(self, later: Self) -> Self {
        let remark = if self.remark.is_empty() { later.remark } else { self.remark };
        Self { remark, uncached: self.uncached.or(later.uncached) }
    }
}

/// The ballots that one rank joins in a round. Each round costs a barrier of the launcher.
const FAN_IN: usize = 256;

/// The most of a remark that is kept, in bytes. It leaves room for the longest address.
const REMARK_MAX: usize = 40;

/// Marks a record whose remark is followed by the four bytes of [`Consent::uncached`].
const UNCACHED: u8 = 0x80;

/// Gives every rank the remark of rank 0, or its objection. Collective.
pub(super) fn announce(
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    own: Result<String, String>,
) -> Result<Result<String, String>> {
    let own = own.map(|remark| Consent { remark, uncached: None });
    match bootstrap.rank() {
        0 => bootstrap.publish(name, &record(&own, &[]))?,
        _ => bootstrap.abstain(name)?,
    }
    Ok(read(&bootstrap.lookup(name, 0)?).0.map(|consent| consent.remark))
}

/// Publishes this rank's `address` under `name`, where nobody is to count ballots. Collective.
pub(super) fn publish_address(
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    address: &[u8],
) -> Result<()> {
    bootstrap.publish(name, &record(&Ok(Consent::default()), address))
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
/// or if there is none, the first of what consenting ranks add. Collective.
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
            let Ok(earlier) = ballot else { break };
            ballot = read(&bootstrap.lookup(&name, voter)?).0.map(|later| earlier.or(later));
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
        Ok(Consent { remark, uncached }) => {
            let remark = &remark.as_bytes()[..remark.len().min(REMARK_MAX)];
            let first = (remark.len() as u8 + 1) | uncached.map_or(0, |_| UNCACHED);
            let rank = uncached.map(|rank| (rank as u32).to_le_bytes());
            [&[first], remark, rank.as_slice().as_flattened(), address].concat()
        }
        Err(objection) => std::iter::once(0).chain(objection.bytes()).take(RECORD_MAX).collect(),
    }
}

fn read(record: &[u8]) -> (Ballot, &[u8]) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (&first, rest) = record.split_first().unwrap_or((&0, &[]));
    let consent = || {
        let (remark, rest) = rest.split_at_checked((first & !UNCACHED).checked_sub(1)?.into())?;
        let (rank, address) = rest.split_at_checked(if first & UNCACHED == 0 { 0 } else { 4 })?;
        let uncached = rank.try_into().ok().map(|rank| u32::from_le_bytes(rank) as Rank);
        Some((Ok(Consent { remark: text(remark), uncached }), address))
    };
    consent().unwrap_or_else(|| (Err(text(rest)), &[]))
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

    /// What all of 11 ranks hear, in three rounds, if some cast these ballots and the others consent.
    fn verdict(odd: &[(Rank, Ballot)]) -> Ballot {
        let outcomes = Sim::new(0).run(11, |mut node| {
            let mut job = Counting(&mut *node.bootstrap, 0);
            let (rank, next) = (job.rank(), (job.rank() + 1) % 11);
            let own = odd.iter().find(|it| it.0 == rank).map(|it| it.1.clone());
            let own = own.unwrap_or(Ok(Consent::default()));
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
        assert_eq!(verdict(&[]), Ok(Consent::default()));
        for odd in 0..11 {
            for ballot in [Err("no device".into()), consent("idle", None), consent("", Some(odd))] {
                assert_eq!(verdict(&[(odd, ballot.clone())]), ballot);
            }
        }
    }

    fn consent(remark: &str, uncached: Option<Rank>) -> Ballot {
        Ok(Consent { remark: remark.into(), uncached })
    }

    #[test]
    fn a_remark_and_a_rank_with_no_cache_do_not_hide_each_other() {
        let ballots =
            [(2, consent("idle", None)), (4, consent("", Some(4))), (9, consent("late", Some(9)))];
        assert_eq!(verdict(&ballots), consent("idle", Some(4)));
    }
}
