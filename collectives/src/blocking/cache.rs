//! The plans that a team keeps for its blocking collectives.
//!
//! Invariant: what is kept follows from the sequence of collectives and the team's size alone. So
//! all ranks miss in the same call, and plan together. They also run a plan equally often before
//! they drop it, so dropping disturbs no rank that is still in its last run.

use crate::{Collective, Plan, Team};
use farside_datatype::{Element, Op};
use farside_transport::Result;

/// The most plans that a team keeps for blocking collectives.
pub const CACHED_PLANS_MAX: usize = 32;

/// The most bytes in their buffers, unless the newest alone has more.
pub const CACHED_BYTES_MAX: usize = 8 << 20;

pub(crate) type Key = (Collective<'static>, Option<(Element, Op)>);

/// The most recently used first.
#[derive(Default)]
pub(crate) struct Cache(Vec<(Key, Plan)>);

impl Cache {
    #[inline]
    pub fn plan(&mut self, team: &Team, collective: Key) -> Result<&mut Plan> {
        match self.0.iter().position(|(known, _)| *known == collective) {
            Some(0) => {}
            Some(index) => self.0[..=index].rotate_right(1),
            None => self.add(team, collective)?,
        }
        Ok(&mut self.0[0].1)
    }

    #[cold]
    fn add(&mut self, team: &Team, collective: Key) -> Result<()> {
        let plan = match collective {
            (Collective::Allreduce { count, .. }, Some((element, op))) => {
                team.plan_allreduce(count, element, op)
            }
            (other, _) => team.plan(other),
        };
        self.0.insert(0, (collective, plan?));
        let mut total = 0;
        let fitting = self.0.iter().take(CACHED_PLANS_MAX).take_while(|(known, _)| {
            total += buffer_bytes(&known.0, team.size());
            total <= CACHED_BYTES_MAX
        });
        let kept = fitting.count().max(1);
        self.0.truncate(kept);
        Ok(())
    }
}

fn buffer_bytes(collective: &Collective<'_>, ranks: usize) -> usize {
    match *collective {
        Collective::Barrier => 0,
        Collective::Broadcast { bytes, .. } => bytes,
        Collective::Allgather { bytes } => bytes * (ranks + 1),
        Collective::Allreduce { count, of } => 2 * count * of.size,
        _ => unreachable!("no other collective is kept"),
    }
}
