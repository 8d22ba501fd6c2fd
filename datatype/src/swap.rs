//! Turning values from one byte order into the other.
//!
//! Invariant: swapping twice changes nothing. Each real number is reversed by itself, so the parts
//! of a complex number or a pair keep their places.

use crate::Element;

impl Element {
    /// Swaps the byte order of values as they lie in memory, each of [`size`](Self::size) bytes. They
    /// need no alignment, and padding is left alone.
    ///
    /// # Panics
    ///
    /// If the length of `values` is not a whole number of values.
    #[doc(hidden)]
    pub fn swap_bytes(self, values: &mut [u8]) {
        self.swap(values, self.size(), self.index_offset());
    }

    /// As [`swap_bytes`](Self::swap_bytes), for values of [`packed_size`](Self::packed_size) bytes.
    #[doc(hidden)]
    pub fn swap_packed(self, values: &mut [u8]) {
        self.swap(values, self.packed_size(), self.pair().map_or(0, |(value, _)| value.size()));
    }

    fn swap(self, values: &mut [u8], size: usize, index_offset: usize) {
        assert!(values.len().is_multiple_of(size), "{} bytes of {self} values", values.len());
        match self.pair() {
            None => reverse_each(values, self.real().size()),
            Some((value, index)) => values.chunks_exact_mut(size).for_each(|pair| {
                pair[..value.size()].reverse();
                pair[index_offset..][..index.size()].reverse();
            }),
        }
    }
}

fn reverse_each(bytes: &mut [u8], width: usize) {
    macro_rules! each {
        ($word:ty) => {
            for word in bytes.as_chunks_mut().0 {
                *word = <$word>::from_le_bytes(*word).to_be_bytes();
            }
        };
    }
    match width {
        1 => {}
        2 => each!(u16),
        4 => each!(u32),
        8 => each!(u64),
        _ => each!(u128),
    }
}
