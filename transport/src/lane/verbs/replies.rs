//! The self-test of a connection's atomics.
//!
//! Some NICs return what an atomic fetched as a big-endian number, and nothing that can be queried
//! says which do. So the first atomic on a connection is preceded by one that adds 0 to a known word
//! of the peer. Completions come in order, so the byte order is known before any other result arrives.

/// What every rank's probe word holds. No two of its bytes are alike.
pub(super) const PROBE_WORD: u64 = 0x0102_0304_0506_0708;

/// What is known of the results of a connection's atomics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Replies {
    Untested,
    /// The next result is the test's.
    Testing,
    Native,
    Swapped,
    /// The test fetched this.
    Garbled(u64),
}

impl Replies {
    /// Converts a fetched value from the NIC's byte order to the host's. The self-test's result sets
    /// that order instead.
    #[inline]
    pub fn interpret(&mut self, fetched: u64) -> u64 {
        match *self {
            Self::Testing if fetched == PROBE_WORD => *self = Self::Native,
            Self::Testing if fetched.swap_bytes() == PROBE_WORD => *self = Self::Swapped,
            Self::Testing => *self = Self::Garbled(fetched),
            Self::Swapped => return fetched.swap_bytes(),
            Self::Untested | Self::Native | Self::Garbled(_) => {}
        }
        fetched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_in_neither_order_is_garbled() {
        let (mut replies, halves_swapped) = (Replies::Testing, PROBE_WORD.rotate_left(32));
        replies.interpret(halves_swapped);
        assert_eq!(replies, Replies::Garbled(halves_swapped));
    }
}
