//! Votes at start-up, counted up a tree so that no rank reads more than a few hundred ballots a round.

use crate::Result;
use crate::job::bootstrap::{Bootstrap, RECORD_MAX};

/// What a rank has opened, or else its objection.
pub(super) type Ballot = Result<String, String>;

/// The ballots that one rank joins in a round. Each round costs a barrier of the launcher.
const FAN_IN: usize = 256;

/// Gives rank 0 the ballot that all ranks have cast, or else an objection. Collective.
pub(super) fn tally(bootstrap: &mut dyn Bootstrap, topic: &str, own: Ballot) -> Result<Ballot> {
    tally_by(FAN_IN, bootstrap, topic.into(), own)
}

/// Gives every rank the ballot of rank 0. Collective.
pub(super) fn announce(bootstrap: &mut dyn Bootstrap, topic: &str, own: Ballot) -> Result<Ballot> {
    let name = format!("{topic}verdict");
    bootstrap.publish(&name, &record(&own))?;
    Ok(read(&bootstrap.lookup(&name, 0)?))
}

fn tally_by(
    fan_in: usize,
    bootstrap: &mut dyn Bootstrap,
    mut name: String,
    mut ballot: Ballot,
) -> Result<Ballot> {
    let (rank, size, mut stride) = (bootstrap.rank(), bootstrap.size(), 1);
    while stride < size {
        bootstrap.publish(&name, &record(&ballot))?;
        let span = stride * fan_in;
        let end = if rank.is_multiple_of(span) { size.min(rank + span) } else { rank };
        for voter in (rank + stride..end).step_by(stride) {
            let Ok(expected) = &ballot else { break };
            ballot = match read(&bootstrap.lookup(&name, voter)?) {
                Ok(kind) if kind != *expected => Err(format!(
                    "on rank {voter}, the provider is {kind}, but on rank {rank} it is {expected}. \
                     Name one that all have in FARSIDE_OFI_PROVIDER"
                )),
                theirs => theirs,
            };
        }
        (name, stride) = (name + "s", span);
    }
    Ok(ballot)
}

fn record(ballot: &Ballot) -> Vec<u8> {
    let (Ok(text) | Err(text)) = ballot;
    std::iter::once(u8::from(ballot.is_ok())).chain(text.bytes()).take(RECORD_MAX).collect()
}

fn read(record: &[u8]) -> Ballot {
    let text = String::from_utf8_lossy(record.get(1..).unwrap_or_default()).into_owned();
    if record.first() == Some(&1) { Ok(text) } else { Err(text) }
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::*;
    use crate::lane::sim::Sim;

    /// What all of 11 ranks hear, in three rounds, if `odd` casts `ballot` and the others "tcp".
    fn verdict(odd: usize, ballot: Result<&str, &str>) -> Ballot {
        let mut verdicts = Sim::new(0).run(11, |mut node| {
            let own = if node.bootstrap.rank() == odd { ballot } else { Ok("tcp") };
            let own = own.map(String::from).map_err(String::from);
            let total = tally_by(3, &mut *node.bootstrap, "lane".into(), own).unwrap();
            announce(&mut *node.bootstrap, "lane", total).unwrap()
        });
        verdicts.dedup();
        assert_eq!(verdicts.len(), 1);
        verdicts.remove(0)
    }

    #[test]
    fn any_rank_that_differs_is_heard_by_all() {
        assert_eq!(verdict(0, Ok("tcp")), Ok("tcp".into()));
        for odd in 0..11 {
            assert_eq!(verdict(odd, Err("no device")), Err("no device".into()));
            let objection = verdict(odd, Ok("efa")).unwrap_err();
            let words =
                [format!("rank {odd}, the provider is efa"), format!("rank {odd} it is efa")];
            assert!(words.iter().any(|it| objection.contains(it)), "{objection}");
        }
    }
}
