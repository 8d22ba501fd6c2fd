//! The plans that a team keeps for its blocking collectives.
//!
//! Invariant: what is kept follows from the sequence of collectives and the team's size alone. So
//! all ranks miss in the same call, and plan together. They also run a plan equally often before
//! they drop it, so dropping disturbs no rank that is still in its last run.

use crate::{Call, Collective, Placement, Plan, Reducer, Team};
use farside_datatype::{Element, Op};
use farside_transport::Result;

/// The most plans that a team keeps for blocking collectives.
pub const CACHED_PLANS_MAX: usize = 32;

/// The most bytes in their buffers, unless the newest alone has more.
pub const CACHED_BYTES_MAX: usize = 8 << 20;

struct Kept {
    collective: Collective<'static>,
    /// Absent for the users' operations, which share a plan.
    builtin: Option<(Element, Op)>,
    plan: Plan,
}

/// The most recently used first.
#[derive(Default)]
pub(crate) struct Cache(Vec<Kept>);

impl Cache {
    #[inline(always)]
    pub fn plan(
        &mut self,
        team: &Team,
        collective: Collective<'static>,
        reducer: Option<&Reducer>,
    ) -> Result<&mut Plan> {
        let builtin = match reducer {
            Some(&Reducer::Builtin(element, op)) => Some((element, op)),
            _ => None,
        };
        match self
            .0
            .iter()
            .position(|kept| kept.collective == collective && kept.builtin == builtin)
        {
            Some(0) => {}
            Some(index) => self.0[..=index].rotate_right(1),
            None => {
                let call = Call { collective, in_place: false, reducer: reducer.cloned() };
                self.add(
                    team,
                    Kept { collective, builtin, plan: team.plan(call, &Placement::default(), 1)? },
                );
            }
        }
        let plan = &mut self.0[0].plan;
        reducer.filter(|_| builtin.is_none()).into_iter().for_each(|custom| plan.equip(custom));
        Ok(plan)
    }

    #[cold]
    fn add(&mut self, team: &Team, newest: Kept) {
        self.0.insert(0, newest);
        let mut total = 0;
        let fitting =
            self.0.iter().take(CACHED_PLANS_MAX).take_while(|Kept { collective, .. }| {
                // No rank has larger buffers than the root.
                let mut shape = team.shape();
                shape.rank = collective.root().unwrap_or(0);
                total += collective.buffer_lens(shape, false).iter().sum::<usize>();
                total <= CACHED_BYTES_MAX
            });
        let kept = fitting.count().max(1);
        self.0.truncate(kept);
    }
}
