//! The two parts of a frame, as a lane is given them: a head of words, and a body of bytes.

use crate::{Data, Raw};

/// The most bytes in a frame's head. A head is a whole number of 8-byte words, at least one.
pub(crate) const HEAD_MAX: usize = 56;

/// A head that has been encoded.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    words: [u64; HEAD_MAX / 8],
    count: usize,
    continuation: Continuation,
}

/// Whatever has a head.
pub(crate) trait Encode {
    fn encode(&self) -> Head;
}

/// Gives the head for the rest of a long body, from the last head and the bytes that went with it.
pub(crate) type Continuation = fn(&[u8], usize) -> Head;

impl Head {
    /// The words travel little-endian.
    #[inline(always)]
    pub fn new<const N: usize>(first: u64, rest: [u64; N], continuation: Continuation) -> Self {
        let mut words = [0; HEAD_MAX / 8];
        words[0] = first.to_le();
        words[1..=N].copy_from_slice(&rest.map(u64::to_le));
        Self { words, count: N + 1, continuation }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[..self.count])
    }

    /// The head of the next frame, after `sent` bytes of a long body have gone with this one.
    pub fn continued(&self, sent: usize) -> Self {
        (self.continuation)(self.bytes(), sent)
    }
}

/// Copies a head to the start of `room`, by words, so that a new one need never be in memory twice.
///
/// # Safety
/// `room` must be valid for writes of that many bytes.
#[inline(always)]
pub(crate) unsafe fn put_head(head: &[u8], room: *mut u8) {
    for (index, word) in head.as_chunks::<8>().0.iter().take(HEAD_MAX / 8).enumerate() {
        // SAFETY: the caller has made room for every word.
        unsafe { room.cast::<[u8; 8]>().add(index).write(*word) };
    }
}

/// A body. The lane copies it straight to where it travels from, so one with gaps is packed there.
pub(crate) trait Payload: Copy {
    fn len(self) -> usize;

    /// The same bytes, in a form that can wait in a queue.
    fn to_data(self) -> Data;

    /// Fills the start of `room`.
    ///
    /// # Safety
    /// The body must be valid for reads, and `room` for writes.
    unsafe fn copy_to(self, room: Raw);
}

impl Payload for Raw {
    #[inline(always)]
    fn len(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn to_data(self) -> Data {
        self.into()
    }

    #[inline(always)]
    unsafe fn copy_to(self, room: Raw) {
        // SAFETY: the caller keeps the body readable and `room` writable.
        unsafe { room.copy_from(self) }
    }
}

impl Payload for &Data {
    #[inline(always)]
    fn len(self) -> usize {
        self.size()
    }

    fn to_data(self) -> Data {
        self.clone()
    }

    #[inline(always)]
    unsafe fn copy_to(self, room: Raw) {
        // SAFETY: the caller keeps the body readable and `room` writable, and `slice` checks that
        // it fits.
        unsafe { self.pack(0, room.slice(0, self.size())) }
    }
}
