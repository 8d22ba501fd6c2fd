//! The long blocking collectives that a team on one node has lately run, and its plans for them.
//!
//! A call that repeats one of them gets a roving plan of just its size, which then serves any buffers
//! with two pipelined copies at most. Both ways run the same schedule, and so give the same bits.
//!
//! Invariant: as in the [cache](super::cache), what is kept follows from what all ranks share.

use crate::buffers::Buffers;
use crate::{Call, Collective, Plan, Team, View};
use farside_transport::Result;

/// The most that are kept. A plan stages each edge, so a team of many ranks keeps fewer.
const KEPT_MAX: usize = 8;
const KEPT_EDGES_MAX: usize = 64;

/// The most recently run first.
#[derive(Default)]
pub(crate) struct Repeats(Vec<(Collective<'static>, Option<Plan>)>);

impl Repeats {
    /// Runs `call`, whose collective is `key`.
    ///
    /// # Safety
    /// As for [`Team::run_lent`].
    pub unsafe fn run(
        &mut self,
        team: &Team,
        key: Collective<'static>,
        call: &Call<'_>,
        views: [View; 2],
    ) -> Result<()> {
        let buffers = Buffers::lent(views, call, team.shape())?;
        call.reducer.as_ref().map_or(Ok(()), |reducer| reducer.check())?;
        let Some(index) = self.0.iter().position(|(known, _)| *known == key) else {
            self.0.truncate((KEPT_EDGES_MAX / team.size()).clamp(1, KEPT_MAX) - 1);
            self.0.insert(0, (key, None));
            // SAFETY: the same contract.
            return unsafe { team.start_lent(call, buffers.views) }?.wait().map(drop);
        };
        self.0[..=index].rotate_right(1);
        let plan = match &mut self.0[0].1 {
            Some(plan) => plan,
            none => none.insert(team.plan_roving(call, buffers.views.clone())?),
        };
        // SAFETY: the same contract.
        unsafe { plan.run_on(call, team.shape(), &buffers.views) }
    }
}
