//! Which bytes of a window have been filled: one bit for each.
//!
//! Adding up lengths would not do, because ranks may write the same bytes and so hide a gap.

use std::ops::Range;

/// For each 8 bits, the word that has a byte of ones for each bit that is set.
const BYTE_MASKS: [u64; 256] = {
    let (mut masks, mut bits) = ([0; 256], 1);
    while bits < 256 {
        masks[bits] = masks[bits / 2] << 8 | (bits as u64 % 2 * 0xff);
        bits += 1;
    }
    masks
};

#[derive(Default)]
pub struct Coverage {
    words: Vec<u64>,
    len: usize,
}

impl Coverage {
    /// Makes it `len` bytes, none of them covered.
    pub fn reset(&mut self, len: usize) {
        self.words.clear();
        self.words.resize(len.div_ceil(64), 0);
        self.len = len;
    }

    /// Covers `len` bytes from `start` on, which are at least one.
    #[inline]
    pub fn cover(&mut self, start: usize, len: usize) {
        let last = start + len - 1;
        let (head, tail) = (u64::MAX << (start % 64), u64::MAX >> (63 - last % 64));
        match &mut self.words[start / 64..=last / 64] {
            [first, middle @ .., last] => {
                *first |= head;
                middle.fill(u64::MAX);
                *last |= tail;
            }
            only => only[0] |= head & tail,
        }
    }

    /// The first byte from `start` on that `is_covered`, or is not; or else the end.
    #[inline]
    fn find(&self, start: usize, is_covered: bool) -> usize {
        let (flip, mut mask) = (if is_covered { 0 } else { u64::MAX }, u64::MAX << (start % 64));
        for (index, word) in self.words.iter().enumerate().skip(start / 64) {
            match (word ^ flip) & mask {
                0 => mask = u64::MAX,
                found => return self.len.min(64 * index + found.trailing_zeros() as usize),
            }
        }
        self.len
    }

    /// The longest runs of covered bytes from `start` on.
    pub fn runs(&self, mut start: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let first = self.find(start, true);
            start = self.find(first, false);
            (first < start).then_some(first..start)
        })
    }

    /// Copies from `old` to `new` the bytes that are not covered. Both begin with byte `start`.
    /// That and the length of `old` are multiples of 8.
    pub fn fill_gaps(&self, start: usize, new: &mut [u8], old: &[u8]) {
        let pairs = new.as_chunks_mut().0.iter_mut().zip(old.as_chunks().0);
        for ((new, old), index) in pairs.zip(start / 8..) {
            let kept = BYTE_MASKS[usize::from((self.words[index / 8] >> (index % 8 * 8)) as u8)];
            *new =
                (u64::from_le_bytes(*new) & kept | u64::from_le_bytes(*old) & !kept).to_le_bytes();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_gaps_are_those_of_a_plain_list() {
        let mut coverage = Coverage::default();
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut plain = vec![false; random.usize(1..400)];
            coverage.reset(plain.len());
            for _ in 0..random.usize(..6) {
                let start = random.usize(..plain.len());
                let len = random.usize(1..=plain.len() - start);
                coverage.cover(start, len);
                plain[start..][..len].fill(true);
            }
            let start = random.usize(..plain.len());
            let runs = Vec::from_iter(coverage.runs(start));
            assert!(runs.is_sorted_by(|a, b| a.end < b.start), "seed {seed}: {runs:?}");
            let due = (start..plain.len()).filter(|&index| plain[index]);
            assert!(runs.into_iter().flatten().eq(due), "seed {seed}");

            let (start, mut bytes) = (start / 8 * 8, vec![1; plain.len().next_multiple_of(8)]);
            let zeros = vec![0; bytes.len() - start];
            coverage.fill_gaps(start, &mut bytes[start..], &zeros);
            assert!((start..plain.len()).all(|it| bytes[it] == u8::from(plain[it])), "seed {seed}");
        }
    }
}
