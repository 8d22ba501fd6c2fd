//! How a blocking collective reaches its caller's data.

/// The caller's data in a blocking collective, as packed bytes in numbered *blocks*. A buffer has
/// one block, or one for each rank; or none, as a broadcast's root has none to receive.
///
/// A block's ranges come once each, in rising order, and are never empty. A range is filled before
/// it is drained, so input and result may be the same memory. Neither method may call a collective
/// of the same team.
pub trait Payload {
    /// Writes into `bytes` the input that starts at `offset` in `block`.
    fn fill(&mut self, block: usize, offset: usize, bytes: &mut [u8]);

    /// Takes from `bytes` the result that starts at `offset` in `block`.
    fn drain(&mut self, block: usize, offset: usize, bytes: &[u8]);
}

/// One block that is both input and result.
impl Payload for [u8] {
    #[inline]
    fn fill(&mut self, _: usize, offset: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self[offset..][..bytes.len()]);
    }

    #[inline]
    fn drain(&mut self, _: usize, offset: usize, bytes: &[u8]) {
        self[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// The [`Payload`] whose methods are these closures.
#[inline]
pub fn payload(
    fill: impl FnMut(usize, usize, &mut [u8]),
    drain: impl FnMut(usize, usize, &[u8]),
) -> impl Payload {
    Closures(fill, drain)
}

struct Closures<F, D>(F, D);

impl<F: FnMut(usize, usize, &mut [u8]), D: FnMut(usize, usize, &[u8])> Payload for Closures<F, D> {
    #[inline]
    fn fill(&mut self, block: usize, offset: usize, bytes: &mut [u8]) {
        self.0(block, offset, bytes);
    }

    #[inline]
    fn drain(&mut self, block: usize, offset: usize, bytes: &[u8]) {
        self.1(block, offset, bytes);
    }
}
