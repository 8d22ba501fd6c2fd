//! Buffers that hold, in place of bytes, where the bytes came from.
//!
//! A value names a byte of one rank's input, and stands for the reduction of that byte of this and
//! the following ranks. So only a reduction in rank order can be written down at all, or, for an
//! operation that commutes, one that goes round from the last rank to the first.

use crate::{Verdict, ensure};
use std::ops::Range;

/// What one byte holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The run whose inputs it comes from.
    pub run: u8,
    /// The rank of its leftmost operand.
    pub rank: u32,
    /// Which byte of the inputs it comes from.
    pub address: usize,
    /// How many consecutive ranks it covers.
    pub operands: u32,
    /// A hash of how its operands are bracketed.
    pub tree: u32,
}

impl Value {
    /// The reduction of the byte at `address` over `ranks`.
    pub fn of(ranks: Range<usize>, address: usize) -> Self {
        Self { run: 0, rank: ranks.start as u32, address, operands: ranks.len() as u32, tree: 0 }
    }

    /// What the byte `distance` further on holds, in the same piece.
    fn plus(self, distance: usize) -> Self {
        Self { address: self.address + distance, ..self }
    }
}

/// Consecutive bytes whose values differ only by having consecutive addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub start: usize,
    pub end: usize,
    pub first: Value,
}

impl Piece {
    fn clip(self, start: usize, end: usize) -> Self {
        let start = start.max(self.start);
        Self { start, end: end.min(self.end), first: self.first.plus(start - self.start) }
    }
}

/// Pieces in rising order, as few as possible. Bytes in no piece are undefined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory(Vec<Piece>);

impl Memory {
    /// `len` bytes from offset 0, the first of which holds `first`.
    pub fn filled(len: usize, first: Value) -> Self {
        Self(if len == 0 { Vec::new() } else { vec![Piece { start: 0, end: len, first }] })
    }

    /// Blocks that lie back to back, each with its length and first value.
    pub fn of_blocks(blocks: impl IntoIterator<Item = (usize, Value)>) -> Self {
        let (mut memory, mut start) = (Self::default(), 0);
        for (len, first) in blocks.into_iter().filter(|&(len, _)| len > 0) {
            memory.put(Piece { start, end: start + len, first });
            start += len;
        }
        memory
    }

    /// Whether any byte in `range` is defined.
    pub fn has_any(&self, range: Range<usize>) -> bool {
        let next = self.0.get(self.0.partition_point(|piece| piece.end <= range.start));
        next.is_some_and(|piece| piece.start < range.end)
    }

    /// The bytes in `range`, moved to offset 0.
    pub fn read(&self, range: Range<usize>) -> Verdict<Self> {
        let mut pieces = Vec::new();
        let mut at = range.start;
        let mut index = self.0.partition_point(|piece| piece.end <= at);
        while at < range.end {
            let found = self.0.get(index).filter(|piece| piece.start <= at);
            let piece = found.ok_or_else(|| format!("byte {at} is read too early"))?;
            let Piece { start, end, first } = piece.clip(at, range.end);
            pieces.push(Piece { start: start - range.start, end: end - range.start, first });
            (at, index) = (end, index + 1);
        }
        Ok(Self(pieces))
    }

    /// Stores the pieces of `data`, moved up by `offset`.
    pub fn write(&mut self, offset: usize, data: &Self) {
        for piece in &data.0 {
            self.put(Piece { start: piece.start + offset, end: piece.end + offset, ..*piece });
        }
    }

    /// The bytewise reduction of two equally long operands. It may go round a `ring` of so many ranks.
    pub fn fold(left: &Self, right: &Self, ring: Option<u32>) -> Verdict<Self> {
        let mut result = Self::default();
        for outer in &left.0 {
            for inner in right.0.iter().filter(|it| it.start < outer.end && outer.start < it.end) {
                let piece = outer.clip(inner.start, inner.end);
                let (a, b) = (piece.first, inner.clip(piece.start, piece.end).first);
                ensure!(
                    (a.run, a.address) == (b.run, b.address)
                        && b.rank == (a.rank + a.operands) % ring.unwrap_or(u32::MAX),
                    "operands are out of rank order: {a:?} then {b:?}"
                );
                let seed = u64::from(a.tree) << 32 | u64::from(b.tree);
                let tree = fastrand::Rng::with_seed(seed).u32(..);
                let first = Value { operands: a.operands + b.operands, tree, ..a };
                result.put(Piece { first, ..piece });
            }
        }
        Ok(result)
    }

    /// The same bytes, with each value changed by `change`.
    pub fn map(&self, change: impl Fn(Value) -> Value) -> Self {
        let mut result = Self::default();
        for piece in &self.0 {
            result.put(Piece { first: change(piece.first), ..*piece });
        }
        result
    }

    /// Stores `new`, and joins it to the neighbours that it continues.
    fn put(&mut self, mut new: Piece) {
        let from = self.0.partition_point(|piece| piece.end < new.start);
        let to = self.0.partition_point(|piece| piece.start <= new.end);
        let touched = &self.0[from..to];
        let mut before = touched.first().filter(|piece| piece.start < new.start).copied();
        let mut after = touched.last().filter(|piece| piece.end > new.end).copied();
        before = before.map(|piece| piece.clip(0, new.start));
        after = after.map(|piece| piece.clip(new.end, usize::MAX));

        let continues = |a: &Piece, b: &Piece| a.first.plus(a.end - a.start) == b.first;
        if let Some(piece) = before.take_if(|piece| continues(piece, &new)) {
            new = Piece { end: new.end, ..piece };
        }
        if let Some(piece) = after.take_if(|piece| continues(&new, piece)) {
            new.end = piece.end;
        }
        self.0.splice(from..to, before.into_iter().chain([new]).chain(after));
    }
}
