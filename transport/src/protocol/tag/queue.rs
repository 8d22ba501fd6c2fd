//! A queue in which the oldest entry with a given key is found in constant time.
//!
//! Most programs take entries in the order in which they came, and hashing would only slow them. So a
//! new entry joins the *fresh* list, and moves to its key's *bin* only when a search passes over it.
//! That happens to each entry once at most.
//!
//! The bins are a hash table whose links lie in the entries themselves, so that it allocates only when the
//! caller's table grows. A general one took twice as long over 2,000 tags.
//!
//! Invariant: every list is in order of age, and all that is in a bin is older than all that is fresh.

use super::FEW;

/// A context, and a sender and a tag.
pub(super) type Key = (u64, u64);

const NONE: u32 = u32::MAX;
const FRESH: u32 = NONE - 1;

#[derive(Clone, Copy, Default)]
struct Node {
    key: Key,
    /// A bin is a circle, and the fresh list ends with [`NONE`].
    next: u32,
    /// Fresh entries have [`FRESH`].
    previous: u32,
    /// In the first entry of a bin: the first of the next bin in its bucket.
    next_bin: u32,
}

/// Its entries are indices into a table of the caller's, which should be dense and under 2^31.
pub(super) struct Queue {
    /// Their number is a power of two.
    nodes: Vec<Node>,
    first_fresh: u32,
    /// It means nothing while none is fresh.
    last_fresh: u32,
    /// As many as the nodes. Each is the first entry of its first bin.
    buckets: Vec<u32>,
    binned: usize,
}

impl Default for Queue {
    fn default() -> Self {
        let (nodes, buckets) = (vec![Node::default(); FEW], vec![NONE; FEW]);
        Self { nodes, first_fresh: NONE, last_fresh: NONE, buckets, binned: 0 }
    }
}

impl Queue {
    /// Adds an index that it does not hold.
    #[inline(always)]
    pub fn push(&mut self, index: usize, key: Key) {
        if index >= self.nodes.len() {
            self.grow(index);
        }
        let node = &mut self.nodes[index];
        (node.key, node.next, node.previous) = (key, NONE, FRESH);
        if self.first_fresh == NONE {
            self.first_fresh = index as u32;
        } else {
            self.nodes[self.last_fresh as usize].next = index as u32;
        }
        self.last_fresh = index as u32;
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        assert!(index < 1 << 31, "under 2^31 receives or messages wait at a time");
        let len = (index + 1).next_power_of_two();
        self.nodes.resize(len, Node::default());
        for mut first in std::mem::replace(&mut self.buckets, vec![NONE; len]) {
            while let Some(&Node { key, next_bin, .. }) = self.nodes.get(first as usize) {
                let bucket = self.bucket_of(key);
                self.nodes[first as usize].next_bin = self.buckets[bucket];
                (self.buckets[bucket], first) = (first, next_bin);
            }
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first_fresh == NONE && self.binned == 0
    }

    /// The oldest entry with that key.
    #[inline(always)]
    pub fn oldest(&mut self, key: Key) -> Option<usize> {
        let index = self.first_fresh as usize;
        match self.nodes.get(index) {
            Some(node) if node.key == key && self.binned == 0 => Some(index),
            None if self.binned == 0 => None,
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&mut self, key: Key) -> Option<usize> {
        let first = *self.bin(key);
        if first != NONE {
            return Some(first as usize);
        }
        while self.nodes.get(self.first_fresh as usize)?.key != key {
            self.bin_first();
        }
        Some(self.first_fresh as usize)
    }

    /// Multiplying by 2^64 over the golden ratio spreads consecutive tags, and senders, evenly.
    #[inline(always)]
    fn bucket_of(&self, (context, rest): Key) -> usize {
        let hash = context.wrapping_add(rest).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> (u64::BITS - self.buckets.len().trailing_zeros())) as usize
    }

    /// The link to the first entry of a key's bin. If it has none, that is the end of its bucket.
    #[inline(always)]
    fn bin(&mut self, key: Key) -> &mut u32 {
        let bucket = self.bucket_of(key);
        let (mut before, mut first) = (NONE, self.buckets[bucket]);
        while let Some(node) = self.nodes.get(first as usize).filter(|node| node.key != key) {
            (before, first) = (first, node.next_bin);
        }
        self.nodes.get_mut(before as usize).map_or(&mut self.buckets[bucket], |it| &mut it.next_bin)
    }

    #[inline(always)]
    fn bin_first(&mut self) {
        let index = self.first_fresh;
        let Node { key, next, .. } = self.nodes[index as usize];
        (self.first_fresh, self.binned) = (next, self.binned + 1);
        let (first, last) = match self.bin(key) {
            absent @ &mut NONE => {
                *absent = index;
                (index, index)
            }
            &mut first => {
                let last = std::mem::replace(&mut self.nodes[first as usize].previous, index);
                self.nodes[last as usize].next = index;
                (first, last)
            }
        };
        self.nodes[index as usize] = Node { key, next: first, previous: last, next_bin: NONE };
    }

    /// Removes an index that it holds.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        if self.first_fresh as usize == index {
            self.first_fresh = self.nodes[index].next;
        } else {
            self.remove_from_bin(index);
        }
    }

    #[inline(never)]
    fn remove_from_bin(&mut self, index: usize) {
        while self.nodes[index].previous == FRESH {
            self.bin_first();
        }
        let Node { key, next, previous, next_bin } = self.nodes[index];
        self.binned -= 1;
        if next as usize == index {
            *self.bin(key) = next_bin;
            return;
        }
        (self.nodes[previous as usize].next, self.nodes[next as usize].previous) = (next, previous);
        let first = self.bin(key);
        if *first as usize == index {
            *first = next;
            self.nodes[next as usize].next_bin = next_bin;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plain list is the model. The table grows meanwhile, and there are keys enough to share buckets.
    #[test]
    fn it_behaves_as_a_list() {
        for seed in 0..30 {
            let (mut random, keys) = (fastrand::Rng::with_seed(seed), 1 << (seed % 10));
            let (mut queue, mut table, mut list) = (Queue::default(), slab::Slab::new(), vec![]);
            for step in 0..3000 {
                let key = (random.u64(..2), random.u64(..keys) * 0x1_0000_0003 % 1009);
                let oldest = list.iter().position(|&index| table[index] == key);
                assert_eq!(queue.oldest(key), oldest.map(|at| list[at]));
                if list.is_empty() || random.u8(..10) < [7, 3][step / 1000 % 2] {
                    list.push(table.insert(key));
                    queue.push(list[list.len() - 1], key);
                } else {
                    let at = oldest.filter(|_| random.bool()).unwrap_or(random.usize(..list.len()));
                    queue.remove(list[at]);
                    table.remove(list.remove(at));
                }
                assert_eq!(queue.is_empty(), list.is_empty());
            }
        }
    }
}
