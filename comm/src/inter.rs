//! Intercommunicators: two groups with no rank in common, each of which talks to the other.
//!
//! Invariant: the team has the low group's ranks and then the high group's, and neither is empty.
//! Two groups that meet have no parent in common, so their team is derived from a *root*: a
//! communicator of the whole job that is kept for this.

use crate::{Communicator, Group};
use farside_collectives::Team;
use farside_transport::{Aside, Rank, Result, context_beside, error};
use std::ops::Range;
use std::sync::Arc;

pub(crate) struct Sides {
    pub local: Group,
    remote: Group,
    low_size: usize,
}

/// The way for the leader of one group to reach the leader of the other.
#[derive(Clone, Copy)]
pub struct Bridge<'a> {
    /// A communicator that contains both leaders.
    pub over: &'a Communicator,
    /// The other leader's rank in that communicator.
    pub to: Rank,
    /// A tag, which both leaders must pass alike.
    pub tag: u32,
}

impl Bridge<'_> {
    /// Exchanges groups with the other leader. Returns the remote group, and a tag that is the same
    /// on both leaders.
    pub fn cross(self, local: &Group) -> Result<(Group, u32)> {
        let Self { over, to, tag } = self;
        let (mut out, mut back) = (over.envelope(to, tag)?, over.selector(Some(to), Some(tag))?);
        let context = context_beside(out.context, Aside::Leaders);
        (out.context, back.context) = (context, context);
        let transport = over.team().transport();
        transport.send_detached(out, local.to_bytes()?)?;
        let (bytes, _) = transport.recv_vec(back)?;
        Ok((Group::from_bytes(&bytes, transport.size())?, tag ^ (context >> 32) as u32))
    }
}

impl Communicator {
    fn across(team: Team, low_size: usize) -> Result<Self> {
        let (mut local, mut peers) = (0..low_size, low_size..team.size());
        if team.rank() >= low_size {
            std::mem::swap(&mut local, &mut peers);
        }
        let rank = team.rank() - local.start;
        let (local, remote) = (team.group().include(local)?, team.group().include(peers.clone())?);
        let mut inter = Self::from(team);
        (inter.sides, inter.rank) = (Some(Arc::new(Sides { local, remote, low_size })), rank);
        inter.peers = peers;
        Ok(inter)
    }

    /// How many of the team's ranks are in the low group, if this is an intercommunicator.
    #[inline]
    pub fn low_size(&self) -> Option<usize> {
        self.sides.as_ref().map(|sides| sides.low_size)
    }

    /// The ranks on the other side, if this is an intercommunicator.
    pub fn remote_group(&self) -> Option<&Group> {
        self.sides.as_ref().map(|sides| &sides.remote)
    }

    /// The ranks of the remote group, as the team numbers them.
    pub fn remote_ranks(&self) -> Range<Rank> {
        self.peers.clone()
    }

    /// Makes an intercommunicator between these ranks and another group, or gives `None` if that
    /// group is empty. Only `leader` passes `other`, which is the result of [`Bridge::cross`], and
    /// the other ranks wait for it. If the leader passes `None`, or the groups overlap, the call
    /// fails on all these ranks.
    pub fn connect(
        &self,
        root: &Self,
        leader: Rank,
        other: Option<(Group, u32)>,
    ) -> Result<Option<Self>> {
        let encode = |(group, tag): (Group, u32)| {
            Some([&tag.to_le_bytes(), &*group.to_bytes().ok()?].concat())
        };
        let news = self.spread(leader, other.and_then(encode).unwrap_or_default())?;
        let Some((tag, group)) = news.split_first_chunk() else {
            return Err(error!(Argument, "the leader, rank {leader}, failed. See its error"));
        };
        let (local, remote) = (self.group(), &Group::from_bytes(group, root.team().size())?);
        if let Some(rank) = local.intersection(remote).job_ranks().next() {
            return Err(error!(
                Argument,
                "job rank {rank} is in both groups, which must be disjoint"
            ));
        }
        if remote.is_empty() {
            return Ok(None);
        }
        let is_low = local.job_rank(0)? < remote.job_rank(0)?;
        let (low, high) = if is_low { (local, remote) } else { (remote, local) };
        let team = root.team().derive_apart(&low.union(high), u32::from_le_bytes(*tag))?;
        team.map(|team| Self::across(team, low.size())).transpose()
    }

    /// Broadcasts the bytes of `leader`, whose length the other ranks do not know.
    fn spread(&self, leader: Rank, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let mut len = (bytes.len() as u64).to_le_bytes();
        self.team().broadcast(leader, len.len(), &mut len[..])?;
        bytes.resize(u64::from_le_bytes(len) as usize, 0);
        self.team().broadcast(leader, bytes.len(), &mut bytes[..])?;
        Ok(bytes)
    }

    /// Merges both sides into one group. If only one side passes `high`, it comes second. It waits
    /// for all ranks.
    pub fn merge(&self, high: bool) -> Result<Self> {
        let all = self.team().group().include(self.ranks_of_colour(Some(0), high.into())?)?;
        Ok(Self::from(self.team().derive_part(&all)?.expect("it has this rank")))
    }

    pub(crate) fn create_across(&self, group: &Group) -> Result<Option<Self>> {
        if let Some(rank) = group.difference(self.group()).job_ranks().next() {
            return Err(error!(Argument, "the group has job rank {rank}, which this side lacks"));
        }
        let place = group.rank_of(self.team().transport().rank());
        self.split(place.map(|_| 0), place.unwrap_or(0) as i64)
    }

    /// The intercommunicator of those `ranks` of the team, if both sides have some.
    pub(crate) fn part_across(
        &self,
        mut ranks: Vec<Rank>,
        low_size: usize,
    ) -> Result<Option<Self>> {
        ranks.sort_by_key(|&rank| rank >= low_size);
        let low = ranks.partition_point(|&rank| rank < low_size);
        let has_both = low > 0 && low < ranks.len();
        let team = self.team().derive_part(&self.team().group().include(ranks)?)?;
        team.filter(|_| has_both).map(|team| Self::across(team, low)).transpose()
    }
}
