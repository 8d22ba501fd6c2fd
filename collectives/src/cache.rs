//! The idle executors that a worker keeps for collectives with no plan, by their patterns.
//!
//! They hold nothing that a peer knows of. So no rank's cache need agree with another's, all teams
//! of a worker share one, and a miss only costs building a schedule.

use crate::algorithms::Shape;
use crate::executor::Unplanned;
use crate::pattern::{Gist, Pattern};
use crate::stretch::Class;
use crate::{Call, Team};
use farside_transport::Result;
use std::collections::VecDeque;

/// A pattern's executor is at one of `WAYS` places, from the one that its hash names.
const PLACES: usize = 256;
const WAYS: usize = 4;

/// How many kinds of call are remembered with the place of their last executor.
const HINTS: usize = 64;

/// A miss looks at so many of those that found no place.
const OVERFLOW_SEARCHED: usize = 64;

/// The most bytes that all of them keep.
const WEIGHT_MAX: usize = 8 << 20;

pub(crate) struct Cache {
    places: [Option<Box<Unplanned>>; PLACES + WAYS - 1],
    /// By the hash of a call's gist, the place to look at first.
    hints: [u16; HINTS],
    /// Those that have lost their place, oldest first, as when many calls of one pattern overlap.
    overflow: VecDeque<Box<Unplanned>>,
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
            hints: [0; HINTS],
            overflow: VecDeque::new(),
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

    /// An executor for `call`, which leaves the cache. The arguments are checked if it is a new one.
    #[inline(always)]
    pub fn take(
        &mut self,
        (call, gist): (&Call<'_>, &Gist),
        team: &Team,
    ) -> Result<Box<Unplanned>> {
        let hint = (gist.hash() >> (u64::BITS - HINTS.ilog2())) as usize;
        let place = &mut self.places[usize::from(self.hints[hint])];
        let Some(found) = place.take_if(|it| it.serves(gist, team)) else {
            return self
                .search((call, gist), team)
                .inspect(|it| self.hints[hint] = it.place as u16);
        };
        self.weight -= found.weight;
        Ok(found)
    }

    #[inline(never)]
    fn search(&mut self, (call, gist): (&Call<'_>, &Gist), team: &Team) -> Result<Box<Unplanned>> {
        // The rules of `FARSIDE_COLL` go by the exact size.
        let class = gist.class().filter(|_| !team.has_rules);
        let count = class.map_or(gist.count, |class| class.most);
        self.wanted.describe((call, gist), count, team.pattern_words);
        let is_exact = count == gist.count;
        let found = self.find(move |it| is_exact || it.is_scaled());
        found.map_or_else(|| self.make(call, team.shape, gist.count, class), Ok)
    }

    #[inline(always)]
    fn find(&mut self, suits: impl Fn(&Unplanned) -> bool) -> Option<Box<Unplanned>> {
        let first = Self::first_way(&self.wanted);
        for place in &mut self.places[first..first + WAYS] {
            if let Some(it) = place
                && it.pattern == self.wanted
                && suits(it)
            {
                self.weight -= it.weight;
                return place.take();
            }
        }
        self.find_in_overflow(suits)
    }

    #[cold]
    fn find_in_overflow(&mut self, suits: impl Fn(&Unplanned) -> bool) -> Option<Box<Unplanned>> {
        let mut newest = self.overflow.iter().enumerate().rev().take(OVERFLOW_SEARCHED);
        let (at, _) = newest.find(|(_, it)| it.pattern == self.wanted && suits(it))?;
        self.overflow.remove(at).inspect(|found| self.weight -= found.weight)
    }

    /// One for a call that has found none for its `class`, if it has that.
    #[cold]
    fn make(
        &mut self,
        call: &Call<'_>,
        shape: Shape,
        count: usize,
        class: Option<Class>,
    ) -> Result<Box<Unplanned>> {
        if class.is_some() {
            self.wanted.set_count(count);
            if let Some(exact) = self.find(|_| true) {
                return Ok(exact);
            }
        }
        call.collective.check(shape)?;
        let scaled = class.map_or(Ok(None), |class| class.schedule(call, shape))?;
        let scaled = class.zip(scaled).inspect(|(class, _)| self.wanted.set_count(class.most));
        Unplanned::new(call, shape, scaled, (self.wanted.clone(), Self::first_way(&self.wanted)))
    }

    /// Keeps an idle executor, perhaps in place of others.
    #[inline(always)]
    pub fn put(&mut self, idle: Box<Unplanned>) {
        match &mut self.places[idle.place] {
            place @ None if self.weight + idle.weight <= WEIGHT_MAX => {
                self.weight += idle.weight;
                // It is vacant, so there is nothing to drop.
                std::mem::forget(place.replace(idle));
            }
            _ => self.make_room_for(idle),
        }
    }

    #[inline(never)]
    fn make_room_for(&mut self, mut idle: Box<Unplanned>) {
        if idle.weight > WEIGHT_MAX {
            return;
        }
        while self.weight + idle.weight > WEIGHT_MAX {
            let place = self.turn() % self.places.len();
            let gone = self.overflow.pop_front().or_else(|| self.places[place].take());
            self.weight -= gone.map_or(0, |gone| gone.weight);
        }
        let ways = idle.home..idle.home + WAYS;
        let free = ways.clone().find(|&place| self.places[place].is_none());
        let place = free.unwrap_or_else(|| ways.start + self.turn() % WAYS);
        (self.weight, idle.place) = (self.weight + idle.weight, place);
        self.overflow.extend(self.places[place].replace(idle));
    }

    fn turn(&mut self) -> usize {
        self.hand = self.hand.wrapping_add(1);
        self.hand
    }
}
