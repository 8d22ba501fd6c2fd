//! The long blocking collectives that a team on one node has lately run, and its plans for them.
//!
//! A call that repeats one of them gets a roving plan of just its size, which then serves any buffers
//! with two pipelined copies at most. Both ways run the same schedule, and so give the same bits.
//!
//! Invariant: as in the [cache](super::cache), what is kept follows from what all ranks share.

use super::block_len;
use super::cache::fitting;
use crate::algorithms::NODE_SEGMENT;
use crate::buffers::Buffers;
use crate::schedule::WINDOW;
use crate::{Call, Collective, Plan, Team, View};
use farside_transport::Result;

/// The most that are kept, and the most bytes that they may stage, unless the newest alone has more.
const KEPT_MAX: usize = 8;
const STAGED_BYTES_MAX: usize = 16 << 20;

/// A bound on what a plan stages: a window for each of two edges to every rank.
fn staged_bytes(collective: Collective<'_>, ranks: usize) -> usize {
    let window = WINDOW * NODE_SEGMENT.max(collective.operands().map_or(0, |of| of.size));
    block_len(collective).map_or(window, |block| block.min(window)).saturating_mul(2 * ranks)
}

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
            self.0.insert(0, (key, None));
            let sizes = self.0.iter().map(|(known, _)| staged_bytes(*known, team.size()));
            self.0.truncate(fitting(sizes, KEPT_MAX, STAGED_BYTES_MAX));
            // SAFETY: the same contract.
            return unsafe { team.start_lent(call, buffers.views) }?.wait().map(drop);
        };
        if index > 0 {
            self.0[..=index].rotate_right(1);
        }
        let plan = match &mut self.0[0].1 {
            Some(plan) => plan,
            // A roving plan would stage what it sends.
            None if call.schedule(team.shape())?.frugal => {
                // SAFETY: the same contract.
                return unsafe { team.start_lent(call, buffers.views) }?.wait().map(drop);
            }
            none => none.insert(team.plan_roving(call, buffers.views.clone())?),
        };
        // SAFETY: the same contract.
        unsafe { plan.run_on(call, team.shape(), &buffers.views) }
    }
}
