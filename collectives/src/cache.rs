//! The idle executors that a worker keeps for collectives with no plan, by their patterns.
//!
//! They hold nothing that a peer knows of. So no rank's cache need agree with another's, all teams
//! of a worker share one, and a miss only costs building a schedule.

use crate::algorithms::Shape;
use crate::executor::Unplanned;
use crate::pattern::{Pattern, Scale};
use crate::{Call, Team};
use farside_transport::Result;

/// A pattern's executor is at one of `WAYS` places, from the one that its hash names.
const PLACES: usize = 256;
const WAYS: usize = 4;

/// The most bytes that all of them keep.
const WEIGHT_MAX: usize = 8 << 20;

pub(crate) struct Cache {
    places: [Option<Box<Unplanned>>; PLACES + WAYS - 1],
    weight: usize,
    /// Goes round the places, to choose what is evicted.
    hand: usize,
    /// That of the call that is being looked up, kept so that its lists need no allocation.
    wanted: Pattern,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            places: [const { None }; PLACES + WAYS - 1],
            weight: 0,
            hand: 0,
            wanted: Pattern::default(),
        }
    }
}

impl Cache {
    #[inline(always)]
    fn first_way(pattern: &Pattern) -> usize {
        (pattern.hash() >> (u64::BITS - PLACES.ilog2())) as usize
    }

    /// An executor for `call`, which leaves the cache, and the call's count. The arguments are checked
    /// if it is a new one.
    #[inline(always)]
    pub fn take(&mut self, call: &Call<'_>, team: &Team) -> Result<(Box<Unplanned>, usize)> {
        self.wanted.describe(call, &team.shape);
        let count = self.wanted.count();
        // The rules of `FARSIDE_COLL` go by the exact size.
        let rounded = self.wanted.rounded_count(call).filter(|_| !team.has_rules);
        self.wanted.set_count(rounded.unwrap_or(count));
        let found =
            self.find(|it| rounded.is_none_or(|rounded| it.is_scaled() || rounded == count));
        Ok((found.map_or_else(|| self.make(call, team.shape, count, rounded), Ok)?, count))
    }

    #[inline(always)]
    fn find(&mut self, suits: impl Fn(&Unplanned) -> bool) -> Option<Box<Unplanned>> {
        let first = Self::first_way(&self.wanted);
        let mut ways = self.places[first..first + WAYS].iter_mut();
        let found =
            ways.find_map(|place| place.take_if(|it| it.pattern == self.wanted && suits(it)))?;
        self.weight -= found.weight;
        Some(found)
    }

    /// One for a call that has found none under its `rounded` count, if it has that.
    #[cold]
    fn make(
        &mut self,
        call: &Call<'_>,
        shape: Shape,
        count: usize,
        rounded: Option<usize>,
    ) -> Result<Box<Unplanned>> {
        self.wanted.set_count(count);
        if let Some(exact) = rounded.and_then(|_| self.find(|_| true)) {
            return Ok(exact);
        }
        call.collective.check(shape)?;
        let scaled = rounded.map_or(Ok(None), |rounded| Scale::schedule(call, shape, rounded))?;
        self.wanted.set_count(rounded.filter(|_| scaled.is_some()).unwrap_or(count));
        Unplanned::new(call, shape, scaled, (self.wanted.clone(), Self::first_way(&self.wanted)))
    }

    /// Keeps an idle executor, perhaps in place of others.
    #[inline(always)]
    pub fn put(&mut self, idle: Box<Unplanned>) {
        let ways = &mut self.places[idle.home..idle.home + WAYS];
        match ways.iter_mut().find(|place| place.is_none()) {
            Some(place) if self.weight + idle.weight <= WEIGHT_MAX => {
                self.weight += idle.weight;
                *place = Some(idle);
            }
            _ => self.evict_for(idle),
        }
    }

    #[cold]
    fn evict_for(&mut self, idle: Box<Unplanned>) {
        if idle.weight > WEIGHT_MAX {
            return;
        }
        while self.weight + idle.weight > WEIGHT_MAX {
            let place = self.turn() % self.places.len();
            self.evict(place);
        }
        let ways = idle.home..idle.home + WAYS;
        let free = ways.clone().find(|&place| self.places[place].is_none());
        let place = free.unwrap_or_else(|| ways.start + self.turn() % WAYS);
        self.evict(place);
        self.weight += idle.weight;
        self.places[place] = Some(idle);
    }

    fn turn(&mut self) -> usize {
        self.hand = self.hand.wrapping_add(1);
        self.hand
    }

    fn evict(&mut self, place: usize) {
        self.weight -= self.places[place].take().map_or(0, |gone| gone.weight);
    }
}
