//! A queue in which the oldest entry with a given key is found in constant time.
//!
//! Most programs take entries in the order in which they came, and hashing would only slow them. So a
//! new entry joins the *fresh* list, and moves to its key's *bin* only when a search passes over it.
//! That happens to each entry once at most.
//!
//! Invariant: every list is in order of age, and all that is in a bin is older than all that is fresh.

use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// A context, and a sender and a tag.
pub(super) type Key = (u64, u64);

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    key: Key,
    previous: u32,
    next: u32,
    is_binned: bool,
}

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
    fn append(&mut self, nodes: &mut [Node], index: usize, key: Key, is_binned: bool) {
        nodes[index] = Node { key, previous: self.last, next: NONE, is_binned };
        let link = nodes.get_mut(self.last as usize).map_or(&mut self.first, |last| &mut last.next);
        (*link, self.last) = (index as u32, index as u32);
    }

    #[inline(always)]
    fn unlink(&mut self, nodes: &mut [Node], Node { previous, next, .. }: Node) {
        *nodes.get_mut(previous as usize).map_or(&mut self.first, |it| &mut it.next) = next;
        *nodes.get_mut(next as usize).map_or(&mut self.last, |it| &mut it.previous) = previous;
    }
}

/// Its entries are indices into a table of the caller's, which should be dense and under 2^32 - 1.
#[derive(Default)]
pub(super) struct Queue {
    nodes: Vec<Node>,
    fresh: List,
    bins: FxHashMap<Key, List>,
}

impl Queue {
    /// Adds an index that it does not hold.
    #[inline(always)]
    pub fn push(&mut self, index: usize, key: Key) {
        if index >= self.nodes.len() {
            self.grow(index);
        }
        self.fresh.append(&mut self.nodes, index, key, false);
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        assert!(index < NONE as usize, "under 2^32 - 1 receives or messages wait at a time");
        self.nodes.resize(index + 1, Node::default());
    }

    /// The oldest entry with that key.
    #[inline(always)]
    pub fn oldest(&mut self, key: Key) -> Option<usize> {
        if !self.bins.is_empty()
            && let Some(index) = self.oldest_binned(key)
        {
            return Some(index);
        }
        loop {
            let index = self.fresh.first as usize;
            if self.nodes.get(index)?.key == key {
                return Some(index);
            }
            self.bin(index);
        }
    }

    #[inline(never)]
    fn oldest_binned(&self, key: Key) -> Option<usize> {
        self.bins.get(&key).map(|bin| bin.first as usize)
    }

    #[inline(never)]
    fn bin(&mut self, index: usize) {
        let node = self.nodes[index];
        self.fresh.unlink(&mut self.nodes, node);
        self.bins.entry(node.key).or_default().append(&mut self.nodes, index, node.key, true);
    }

    /// Removes an index that it holds.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        let node = self.nodes[index];
        if node.is_binned {
            self.remove_binned(index)
        } else {
            self.fresh.unlink(&mut self.nodes, node)
        }
    }

    #[inline(never)]
    fn remove_binned(&mut self, index: usize) {
        let node = self.nodes[index];
        let Entry::Occupied(mut bin) = self.bins.entry(node.key) else {
            unreachable!("it is binned")
        };
        bin.get_mut().unlink(&mut self.nodes, node);
        if bin.get().first == NONE {
            bin.remove();
        }
    }
}
