//! The plans that a team keeps for its blocking collectives.
//!
//! Invariant: what is kept follows from the sequence of collectives and the team's size alone. So
//! all ranks miss in the same call, and plan together. They also run a plan equally often before
//! they drop it, so dropping disturbs no rank that is still in its last run.

use super::block_len;
use crate::{Call, Collective, Placement, Plan, Reducer, Team};
use farside_datatype::{Element, Op};
use farside_transport::Result;
use std::cmp::Reverse;
use std::mem::{Discriminant, discriminant};

/// The most plans that a team keeps for blocking collectives.
pub const CACHED_PLANS_MAX: usize = 32;

/// The most bytes in their buffers, unless the newest alone has more.
pub const CACHED_BYTES_MAX: usize = 8 << 20;

/// What tells kept plans apart, packed so that a search is quick. Their elements are short.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key(Discriminant<Collective<'static>>, u128);

impl Key {
    /// `builtin` is absent for the users' operations, which share a plan.
    #[inline(always)]
    fn new(collective: Collective<'static>, builtin: Option<(Element, Op)>) -> Self {
        let operation = match (builtin, collective.operands()) {
            (Some((element, op)), _) => (element as u32) << 8 | op as u32,
            (None, Some(of)) => 1 << 31 | (of.size as u32) << 1 | u32::from(of.commutes),
            (None, None) => 0,
        };
        let (block, root) = (block_len(collective).unwrap_or(0), collective.root().unwrap_or(0));
        Self(
            discriminant(&collective),
            (block as u128) << 64 | (root as u128) << 32 | u128::from(operation),
        )
    }
}

struct Kept {
    key: Key,
    /// The number of the call that last used it.
    used: u64,
    /// In its buffers, on the rank that has the largest.
    bytes: usize,
    plan: Plan,
}

pub(crate) struct Cache {
    kept: Vec<Kept>,
    calls: u64,
    /// Added to the keys of its plans. No call has the top bit, so that hides them from `find`.
    disguise: u128,
}

impl Cache {
    /// One that `is_checked` finds no plan for the shortcuts, so every call takes the general way.
    pub fn new(is_checked: bool) -> Self {
        Self { kept: Vec::new(), calls: 0, disguise: u128::from(is_checked) << 127 }
    }

    /// The plan for a collective, if it has one.
    #[inline(always)]
    pub fn find(
        &mut self,
        collective: Collective<'static>,
        builtin: Option<(Element, Op)>,
    ) -> Option<&mut Plan> {
        self.look_up(Key::new(collective, builtin))
    }

    #[inline(always)]
    fn look_up(&mut self, key: Key) -> Option<&mut Plan> {
        for kept in &mut self.kept {
            if kept.key == key {
                self.calls += 1;
                kept.used = self.calls;
                return Some(&mut kept.plan);
            }
        }
        None
    }

    /// The plan for a collective, which it makes if need be.
    #[inline(always)]
    pub fn plan(
        &mut self,
        team: &Team,
        collective: Collective<'static>,
        reducer: Option<&Reducer>,
    ) -> Result<&mut Plan> {
        let builtin = reducer.and_then(Reducer::as_builtin);
        let mut key = Key::new(collective, builtin);
        key.1 |= self.disguise;
        if !self.kept.iter().any(|kept| kept.key == key) {
            self.add(team, key, Call { collective, in_place: false, reducer: reducer.cloned() })?;
        }
        let plan = self.look_up(key).expect("it has been planned");
        reducer.filter(|_| builtin.is_none()).into_iter().for_each(|custom| plan.equip(custom));
        Ok(plan)
    }

    #[cold]
    fn add(&mut self, team: &Team, key: Key, call: Call<'_>) -> Result<()> {
        // No rank has larger buffers than the root.
        let mut shape = team.shape();
        shape.rank = call.collective.root().unwrap_or(0);
        let (collective, plan) = (call.collective, team.plan(call, &Placement::default(), 1)?);
        let bytes = collective.buffer_lens(shape, false).iter().sum();
        self.kept.push(Kept { key, used: u64::MAX, bytes, plan });
        self.kept.sort_by_key(|kept| Reverse(kept.used));
        let sizes = self.kept.iter().map(|kept| kept.bytes);
        self.kept.truncate(fitting(sizes, CACHED_PLANS_MAX, CACHED_BYTES_MAX));
        Ok(())
    }
}

/// How many of the first `sizes` keep to both limits. The first always does.
pub(super) fn fitting(sizes: impl Iterator<Item = usize>, most: usize, bytes: usize) -> usize {
    let totals = sizes.take(most).scan(0usize, |total, size| {
        *total = total.saturating_add(size);
        Some(*total)
    });
    totals.take_while(|&total| total <= bytes).count().max(1)
}
