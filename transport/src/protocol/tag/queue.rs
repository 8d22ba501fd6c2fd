//! A queue in which the oldest entry with a given key is found in constant time.
//!
//! Most programs take entries in the order in which they came, and hashing would only slow them. So a
//! new entry joins the *fresh* list, and moves to its key's *bin* only when a search passes over it.
//! That happens to each entry once at most.
//!
//! Invariant: every list is in order of age, and all that is in a bin is older than all that is fresh.

use super::FEW;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::hash_map::Entry;

/// A context, and a sender and a tag.
pub(super) type Key = (u64, u64);

const NONE: u32 = u32::MAX;
const FRESH: u32 = NONE - 1;

#[derive(Clone, Copy, Default)]
struct Node {
    key: Key,
    next: u32,
    /// Kept only in a bin, where it is [`NONE`] for the first. Fresh entries have [`FRESH`].
    previous: u32,
}

/// `last` means nothing while it is empty.
#[derive(Clone, Copy)]
struct List {
    first: u32,
    last: u32,
}

impl Default for List {
    fn default() -> Self {
        Self { first: NONE, last: NONE }
    }
}

impl List {
    #[inline(always)]
    fn append(&mut self, nodes: &mut [Node], index: usize, key: Key, previous: u32) {
        nodes[index] = Node { key, next: NONE, previous };
        if self.first == NONE {
            self.first = index as u32;
        } else {
            nodes[self.last as usize].next = index as u32;
        }
        self.last = index as u32;
    }
}

/// Its entries are indices into a table of the caller's, which should be dense and under 2^32 - 2.
pub(super) struct Queue {
    nodes: Vec<Node>,
    fresh: List,
    bins: FxHashMap<Key, List>,
}

impl Default for Queue {
    fn default() -> Self {
        let bins = FxHashMap::with_capacity_and_hasher(FEW, FxBuildHasher);
        Self { nodes: Vec::with_capacity(FEW), fresh: List::default(), bins }
    }
}

impl Queue {
    /// Adds an index that it does not hold.
    #[inline(always)]
    pub fn push(&mut self, index: usize, key: Key) {
        if index >= self.nodes.len() {
            self.grow(index);
        }
        self.fresh.append(&mut self.nodes, index, key, FRESH);
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        assert!(index < FRESH as usize, "under 2^32 - 2 receives or messages wait at a time");
        self.nodes.resize(index + 1, Node::default());
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.fresh.first == NONE && self.bins.is_empty()
    }

    /// The oldest entry with that key.
    #[inline(always)]
    pub fn oldest(&mut self, key: Key) -> Option<usize> {
        let index = self.fresh.first as usize;
        match self.nodes.get(index) {
            Some(node) if node.key == key && self.bins.is_empty() => Some(index),
            None if self.bins.is_empty() => None,
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&mut self, key: Key) -> Option<usize> {
        if let Some(bin) = self.bins.get(&key) {
            return Some(bin.first as usize);
        }
        while self.nodes.get(self.fresh.first as usize)?.key != key {
            self.bin_first();
        }
        Some(self.fresh.first as usize)
    }

    fn bin_first(&mut self) {
        let index = self.fresh.first as usize;
        let Node { key, next, .. } = self.nodes[index];
        self.fresh.first = next;
        let bin = self.bins.entry(key).or_default();
        bin.append(&mut self.nodes, index, key, bin.last);
    }

    /// Removes an index that it holds.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        if self.fresh.first as usize == index {
            self.fresh.first = self.nodes[index].next;
        } else {
            self.remove_from_bin(index);
        }
    }

    #[inline(never)]
    fn remove_from_bin(&mut self, index: usize) {
        while self.nodes[index].previous == FRESH {
            self.bin_first();
        }
        let Node { key, next, previous } = self.nodes[index];
        let Entry::Occupied(mut entry) = self.bins.entry(key) else { unreachable!("it has a bin") };
        let bin = entry.get_mut();
        *self.nodes.get_mut(previous as usize).map_or(&mut bin.first, |it| &mut it.next) = next;
        *self.nodes.get_mut(next as usize).map_or(&mut bin.last, |it| &mut it.previous) = previous;
        if bin.first == NONE {
            entry.remove();
        }
    }
}
