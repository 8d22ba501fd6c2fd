//! What grids and graphs have in common: a rank's neighbours.

use crate::{Adjacency, Graph, Grid};
use farside_collectives::algorithms::Side;
use farside_collectives::schedule::Peer;
use farside_transport::{Result, error};
use smallvec::SmallVec;

/// The structure that a communicator's ranks may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    /// A Cartesian grid.
    Grid(Grid),
    /// This rank's part of a distributed graph.
    Graph(Graph),
    /// A graph that every rank knows all of.
    Adjacency(Adjacency),
}

/// A rank's neighbours, in the order of the blocks of a neighbourhood collective. `None` is an open
/// end of a grid: it has a block, which is never touched.
///
/// Tags pair the two ends of an edge: if this rank has a target with some tag, then exactly one of
/// that rank's sources is this rank with the same tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbours {
    /// The neighbours that it receives from.
    pub sources: Vec<Option<Peer>>,
    /// The neighbours that it sends to.
    pub targets: Vec<Option<Peer>>,
}

impl Neighbours {
    /// Describes an exchange that sends `send_lens[i]` bytes to each target, and receives
    /// `recv_lens[i]` bytes from each source.
    pub fn sides(&self, send_lens: &[usize], recv_lens: &[usize]) -> Result<SmallVec<[Side; 8]>> {
        let lists =
            [("sends on", &self.targets, send_lens), ("receives on", &self.sources, recv_lens)];
        for (way, peers, lens) in lists {
            if peers.len() != lens.len() {
                return Err(error!(
                    Argument,
                    "an exchange needs a length for each side that it {way}: pass {}, not {}",
                    peers.len(),
                    lens.len()
                ));
            }
        }
        let side = |index: usize| {
            let [(to, send_tag, send_len), (from, recv_tag, recv_len)] =
                lists.map(|(_, peers, lens)| {
                    let peer = peers.get(index).copied().flatten();
                    let len = lens.get(index).copied().unwrap_or(0);
                    (peer.map(|peer| peer.rank), peer.map_or(0, |peer| peer.tag), len)
                });
            Side { to, from, send_len, recv_len, send_tag, recv_tag }
        };
        Ok((0..send_lens.len().max(recv_lens.len())).map(side).collect())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// For each rank and source, the sender and its block that the tags pair with it.
    pub fn senders(all: &[Neighbours]) -> Vec<Vec<Option<(usize, usize)>>> {
        let sender = |rank, from: Peer| {
            let targets = all[from.rank].targets.iter().enumerate();
            let meeting: Vec<_> =
                targets.filter(|(_, to)| **to == Some(Peer { rank, ..from })).collect();
            assert_eq!(meeting.len(), 1);
            (from.rank, meeting[0].0)
        };
        let of =
            |rank: usize| all[rank].sources.iter().map(|&from| Some(sender(rank, from?))).collect();
        (0..all.len()).map(of).collect()
    }

    #[test]
    fn sides_cover_the_longer_list() {
        let peer = |rank, tag| Some(Peer { rank, tag });
        let neighbours = Neighbours { sources: vec![None, peer(3, 1)], targets: vec![peer(2, 5)] };
        let sides = [
            Side { to: Some(2), from: None, send_len: 7, recv_len: 8, send_tag: 5, recv_tag: 0 },
            Side { to: None, from: Some(3), send_len: 0, recv_len: 9, send_tag: 0, recv_tag: 1 },
        ];
        assert_eq!(neighbours.sides(&[7], &[8, 9]).unwrap()[..], sides);
        let message = neighbours.sides(&[7], &[8]).unwrap_err().to_string();
        assert!(message.contains("receives on: pass 2, not 1"), "{message}");
    }
}
