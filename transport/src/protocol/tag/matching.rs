//! Which receive a message goes to, in constant time.
//!
//! A receive is of one of four *classes*, by whether it names its sender and its tag. Within a class,
//! matching compares [keys](Key) from which the wildcards are left out. A posted receive is in the
//! queue of its class, and a message looks in all four. An unexpected message is in all four, and a
//! receive looks in one.

use super::FEW;
use super::queue::{Key, Queue};
use crate::endpoint::EndpointId;
use crate::protocol::am::{Am, Label, Offer};
use crate::{Fit, Status};
use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

const ANY_SENDER: usize = 1;
const ANY_TAG: usize = 2;
const CLASSES: usize = 4;

/// The messages that a receive selects.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    class: usize,
    key: Key,
}

impl Pattern {
    #[inline(always)]
    pub fn new(context: u64, sender: Option<EndpointId>, tag: Option<u32>) -> Self {
        let class = sender.map_or(ANY_SENDER, |_| 0) | tag.map_or(ANY_TAG, |_| 0);
        let rest = (sender.unwrap_or(0) as u64) << 32 | u64::from(tag.unwrap_or(0));
        Self { class, key: (context, rest) }
    }

    #[inline(always)]
    pub fn selects(self, message: &Header) -> bool {
        message.key(self.class) == self.key
    }

    pub fn context_and_tag(self) -> (u64, Option<u32>) {
        (self.key.0, (self.class & ANY_TAG == 0).then_some(self.key.1 as u32))
    }
}

/// What the first frame of a message says of it.
#[derive(Clone, Copy)]
pub(in crate::protocol) struct Header {
    pub sender: EndpointId,
    pub label: Label,
    pub len: usize,
    /// How many of its bytes come unasked: all, unless there is an offer.
    pub lead: usize,
    /// The way to the rest, and the send that waits to be told of the match.
    pub offer: Option<Offer>,
}

impl Header {
    /// That of the frame with this head, if it begins an eager message.
    #[inline(always)]
    pub fn of_eager(sender: EndpointId, head: &[u8]) -> Option<Self> {
        let (label, len) = Am::decode_eager(head)?;
        Some(Self { sender, label, len: len as usize, lead: len as usize, offer: None })
    }

    #[inline(always)]
    fn key(&self, class: usize) -> Key {
        let sender = (class & ANY_SENDER == 0).then_some(self.sender);
        Pattern::new(self.label.context, sender, (class & ANY_TAG == 0).then_some(self.label.tag))
            .key
    }

    /// What a probe says of it.
    pub(super) fn status(&self) -> Status {
        Fit::Cut.status(&self.label, self.len, usize::MAX)
    }
}

/// The receives that no message has matched, by their places in the table of operations.
#[derive(Default)]
pub(super) struct Posted {
    queues: [Queue; CLASSES],
    /// How many have a wildcard.
    wildcards: usize,
}

impl Posted {
    #[inline(always)]
    pub fn push(&mut self, index: usize, pattern: Pattern) {
        self.queues[pattern.class % CLASSES].push(index, pattern.key);
        if pattern.class != 0 {
            self.wildcards += 1;
        }
    }

    pub fn remove(&mut self, index: usize, pattern: Pattern) {
        self.queues[pattern.class].remove(index);
        self.wildcards -= usize::from(pattern.class != 0);
    }

    /// Removes the receive that a message goes to: of those that select it, the first by `order`.
    #[inline(always)]
    pub fn take(&mut self, message: &Header, order: impl Fn(usize) -> u64) -> Option<usize> {
        if self.wildcards != 0 {
            return self
                .take_among_wildcards(std::array::from_fn(|class| message.key(class)), order);
        }
        let index = self.queues[0].oldest(message.key(0))?;
        self.queues[0].remove(index);
        Some(index)
    }

    #[inline(never)]
    fn take_among_wildcards(
        &mut self,
        keys: [Key; CLASSES],
        order: impl Fn(usize) -> u64,
    ) -> Option<usize> {
        let found =
            (0..CLASSES).filter_map(|class| Some((self.queues[class].oldest(keys[class])?, class)));
        let (index, class) = found.min_by_key(|&(index, _)| order(index))?;
        self.remove(index, Pattern { class, key: keys[class] });
        Some(index)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.wildcards == 0 && self.queues[0].is_empty()
    }

    /// Whether any selects a message.
    #[inline(always)]
    pub fn wants(&mut self, message: &Header) -> bool {
        !self.is_empty() && self.has_any_of(std::array::from_fn(|class| message.key(class)))
    }

    #[inline(never)]
    fn has_any_of(&mut self, keys: [Key; CLASSES]) -> bool {
        self.queues.iter_mut().zip(keys).any(|(queue, key)| queue.oldest(key).is_some())
    }
}

/// The shortest messages take no memory beside their entry, since a sender has credit for so many.
pub(super) type Kept = SmallVec<[u8; 16]>;

/// A message that came before its receive.
pub(super) struct Arrival {
    pub header: Header,
    /// As much of its lead as has come.
    pub kept: Kept,
    order: u64,
}

/// The messages that no receive has matched.
pub(super) struct Unexpected {
    pub arrivals: Slab<Arrival>,
    /// That of a class with a wildcard is kept only from the first time that a receive needs it.
    queues: [Option<Queue>; CLASSES],
    /// Those that their senders may cancel, by sender and send.
    offered: FxHashMap<(EndpointId, u64), usize>,
    count: u64,
}

impl Default for Unexpected {
    fn default() -> Self {
        let queues = [Some(Queue::default()), None, None, None];
        Self { arrivals: Slab::with_capacity(FEW), queues, offered: FxHashMap::default(), count: 0 }
    }
}

impl Unexpected {
    #[inline(always)]
    pub fn push(&mut self, header: Header, kept: Kept) -> usize {
        self.count += 1;
        let index = self.arrivals.insert(Arrival { header, kept, order: self.count });
        for (class, queue) in self.queues.iter_mut().enumerate() {
            queue.iter_mut().for_each(|queue| queue.push(index, header.key(class)));
        }
        if let Some(offer) = header.offer {
            self.offered.insert((header.sender, offer.send), index);
        }
        index
    }

    /// The oldest that a receive selects.
    #[inline(always)]
    pub fn oldest(&mut self, Pattern { class, key }: Pattern) -> Option<usize> {
        match &mut self.queues[class % CLASSES] {
            _ if self.arrivals.is_empty() => None,
            Some(queue) => queue.oldest(key),
            None => self.catch_up(class).oldest(key),
        }
    }

    #[cold]
    fn catch_up(&mut self, class: usize) -> &mut Queue {
        let (mut queue, mut all) = (Queue::default(), Vec::from_iter(&self.arrivals));
        all.sort_unstable_by_key(|(_, arrival)| arrival.order);
        all.iter().for_each(|&(index, arrival)| queue.push(index, arrival.header.key(class)));
        self.queues[class].insert(queue)
    }

    pub fn offered_by(&self, sender: EndpointId, send: u64) -> Option<usize> {
        self.offered.get(&(sender, send)).copied()
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize) -> Arrival {
        self.queues.iter_mut().flatten().for_each(|queue| queue.remove(index));
        let arrival = self.arrivals.remove(index);
        if let Some(offer) = arrival.header.offer {
            self.offered.remove(&(arrival.header.sender, offer.send));
        }
        arrival
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two plain lists, searched from their oldest entries, are the model.
    #[test]
    fn matching_is_that_of_two_lists() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
            let (mut receives, mut messages) =
                (Vec::<(usize, Pattern)>::new(), Vec::<(usize, Header)>::new());
            for step in 0..2000 {
                let (context, sender, tag) = (random.u64(..2), random.usize(..3), random.u32(..3));
                // The two sides take turns to run ahead.
                if random.usize(..10) < [3, 7][step / 200 % 2] {
                    let label = Label { context, source: 0, tag };
                    let header = Header { sender, label, len: 0, lead: 0, offer: None };
                    let found = receives.iter().position(|&(_, pattern)| pattern.selects(&header));
                    assert_eq!(posted.wants(&header), found.is_some());
                    let expected = found.map(|at| receives.remove(at).0);
                    assert_eq!(posted.take(&header, |index| index as u64), expected);
                    messages.extend(
                        found.is_none().then(|| (unexpected.push(header, Kept::new()), header)),
                    );
                } else if !receives.is_empty() && random.u8(..8) == 0 {
                    let (index, pattern) = receives.remove(random.usize(..receives.len()));
                    posted.remove(index, pattern);
                } else {
                    let mut is_named = || step < seed as usize * 20 || random.u8(..4) != 0;
                    let pattern = Pattern::new(
                        context,
                        is_named().then_some(sender),
                        is_named().then_some(tag),
                    );
                    let found = messages.iter().position(|(_, header)| pattern.selects(header));
                    let expected = found.map(|at| messages.remove(at).0);
                    assert_eq!(unexpected.oldest(pattern), expected);
                    match expected {
                        Some(index) => drop(unexpected.remove(index)),
                        None => {
                            posted.push(step, pattern);
                            receives.push((step, pattern));
                        }
                    }
                }
            }
        }
    }
}
