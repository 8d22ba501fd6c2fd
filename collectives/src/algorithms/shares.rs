//! Divides a vector among ranks.
//!
//! Invariant: shares are consecutive, cover the vector, and hold whole elements. Some may be empty.

use super::model::Terms;
use std::ops::Range;

/// Shares that start on multiples of this many bytes have no cache line in common.
const LINE: usize = 64;

/// Shares are aligned only if each gets this many aligned units, so that they stay nearly equal.
const UNITS_MIN: usize = 4;

/// A vector in nearly equal parts.
pub(super) struct Shares {
    bytes: usize,
    parts: usize,
    /// Every share starts on a multiple of this.
    unit: usize,
}

impl Shares {
    /// The vector of a reduction.
    pub(super) fn new(terms: &Terms, parts: usize) -> Self {
        Self::of_elements(terms.bytes / terms.element(), terms.element(), parts)
    }

    fn of_elements(count: usize, element_size: usize, parts: usize) -> Self {
        // The fewest elements that fill whole lines.
        let aligned = LINE >> element_size.trailing_zeros().min(LINE.ilog2());
        let elements = if count / parts >= UNITS_MIN * aligned { aligned } else { 1 };
        Self { bytes: count * element_size, parts, unit: elements * element_size }
    }

    /// The bytes of one share.
    pub(super) fn of(&self, part: usize) -> Range<usize> {
        self.of_all(part..part + 1)
    }

    /// The length of the longest share.
    pub(super) fn longest(&self) -> usize {
        self.of(0).len().max(self.of(self.parts - 1).len())
    }

    /// The bytes of the shares in `parts`.
    pub(super) fn of_all(&self, parts: Range<usize>) -> Range<usize> {
        self.start(parts.start)..self.start(parts.end)
    }

    /// Spare units go to the first shares, and what is less than a unit to the last.
    fn start(&self, part: usize) -> usize {
        if part == self.parts {
            return self.bytes;
        }
        let units = self.bytes / self.unit;
        (units / self.parts * part + part.min(units % self.parts)) * self.unit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(count: usize, element_size: usize, parts: usize) -> Vec<usize> {
        let shares = Shares::of_elements(count, element_size, parts);
        (0..=parts).map(|part| shares.start(part)).collect()
    }

    #[test]
    fn long_shares_start_on_lines() {
        assert_eq!(starts(1001, 8, 3), [0, 2688, 5376, 8008]);
        assert_eq!(starts(1001, 12, 2), [0, 5952, 12012]);
    }

    #[test]
    fn short_shares_start_on_elements() {
        assert_eq!(starts(7, 8, 3), [0, 24, 40, 56]);
        assert_eq!(starts(2, 5000, 4), [0, 5000, 10000, 10000, 10000]);
    }
}
