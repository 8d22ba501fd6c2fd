//! A team of ranks, with what the library keeps for it.

use crate::{Boundary, Grid};
use farside_collectives::{Collective, Plan, Team};
use farside_transport::{Result, Transport};
use std::sync::{Mutex, PoisonError};

/// Ranks that communicate in a context of their own.
pub struct Communicator {
    team: Team,
    /// Planned on first use.
    barrier: Mutex<Option<Plan>>,
}

impl Communicator {
    /// All ranks of the job. A transport has one.
    pub fn world(transport: Transport) -> Self {
        Self::new(Team::world(transport))
    }

    fn new(team: Team) -> Self {
        Self { team, barrier: Mutex::new(None) }
    }

    /// Its ranks and context.
    #[inline]
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// The same ranks in a new context, laid out as a grid. Collective, though it never waits.
    pub fn cartesian(&self, dims: &[usize], boundaries: &[Boundary]) -> Result<(Self, Grid)> {
        let grid = Grid::new(self.team.size(), dims, boundaries)?;
        Ok((Self::new(self.team.derive()), grid))
    }

    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        let mut plan = self.barrier.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = match &mut *plan {
            Some(plan) => plan,
            empty => empty.insert(self.team.plan(Collective::Barrier)?),
        };
        plan.start()?;
        plan.wait().map(drop)
    }
}
