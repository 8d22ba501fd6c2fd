//! Buffers that hold, in place of bytes, where the bytes came from.
//!
//! Think of all ranks' send buffers as lying in rank order, a fixed stride apart. A value names an
//! address there, and stands for the reduction of the bytes at that address and at the following
//! strides. So only a reduction in rank order can be written down at all.

use crate::{Verdict, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// What one byte holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The run whose inputs it comes from.
    pub run: usize,
    /// The address of its leftmost operand.
    pub address: usize,
    /// How many consecutive ranks it covers.
    pub operands: usize,
    /// A hash of how its operands are bracketed.
    pub tree: u64,
}

impl Value {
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

    /// The bytewise reduction of two equally long operands.
    pub fn fold(left: &Self, right: &Self, stride: usize) -> Verdict<Self> {
        let mut result = Self::default();
        for outer in &left.0 {
            for inner in right.0.iter().filter(|it| it.start < outer.end && outer.start < it.end) {
                let piece = outer.clip(inner.start, inner.end);
                let (a, b) = (piece.first, inner.clip(piece.start, piece.end).first);
                ensure!(
                    a.run == b.run && b.address == a.address + a.operands * stride,
                    "operands are out of rank order: {a:?} then {b:?}"
                );
                let mut hasher = DefaultHasher::new();
                (a.tree, b.tree).hash(&mut hasher);
                let first = Value { operands: a.operands + b.operands, tree: hasher.finish(), ..a };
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

    /// Whether any byte is the result of a fold.
    pub fn is_reduced(&self) -> bool {
        self.0.iter().any(|piece| piece.first.operands > 1)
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
