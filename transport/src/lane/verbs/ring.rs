//! A ring of slots that one peer fills with short frames by RDMA write, and this rank polls.
//!
//! Verbs promise no order of placement, neither within a write nor between two. So every word proves
//! its own arrival: an empty slot is full of [`VACANT`], and a frame that holds that word is not
//! written but sent. A device that places single bytes, in rising order, could show half a word.
//! For that one a frame ends with a copy of its first word, whose last byte `VACANT` lacks.
//!
//! Both ends count all frames of their connection, written or sent, and each count has its slot. A
//! frame that was sent leaves its slot empty, and so holds up the written ones behind it.
//!
//! Invariant: a slot is emptied when the frame after its own has been handled, and so before the
//! credit that lets the peer write there again. Emptying it at once would not do, since a device
//! that copies with the CPU may store a frame's last bytes twice.

use super::sizes::WINDOW_MAX;
use crate::Raw;
use crate::lane::{Payload, put_head};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, fence};

/// Any value would do that programs seldom send.
pub(super) const VACANT: u64 = u64::from_le_bytes(*b"\xfa\x51\xde\x9b\x37\xc1\x6e\x85");
/// The last byte of a frame's first word.
const MARK: u8 = 1;
const SLOT_LEN: usize = 256;
const SLOTS_END: usize = SLOT_LEN * (WINDOW_MAX as usize + 1);

/// The offset of the word in which the peer says whether it polls its own ring: 1, or else 0.
pub(super) const POLLING: usize = SLOTS_END;
/// The bytes of a ring. That word has a cache line of its own.
pub(super) const RING_LEN: usize = POLLING + 128;

/// The offset of the slot for a connection's next frame in one direction.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor(usize);

impl Cursor {
    #[inline(always)]
    pub fn offset(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.0 = if self.0 + SLOT_LEN == SLOTS_END { 0 } else { self.0 + SLOT_LEN };
    }
}

/// The bytes that a frame of `len` bytes takes in a slot, if it fits.
#[inline(always)]
pub(super) fn written_len(len: usize) -> Option<usize> {
    (len <= SLOT_LEN - 8).then(|| len.next_multiple_of(8) + 8)
}

/// Lays a frame out as it is written, and returns whether it can be: not if it holds [`VACANT`].
///
/// # Safety
/// `words` must be valid for writes of the frame's [`written_len`], and `body` valid for reads.
#[inline(always)]
pub(super) unsafe fn compose(
    words: *mut u64,
    credits: u16,
    head: &[u8],
    body: impl Payload,
) -> bool {
    let sizes = (head.len() as u64) << 16 | (body.len() as u64) << 24;
    let first = (u64::from(credits) | sizes | u64::from(MARK) << 56).to_le();
    let (start, end) = (1 + head.len() / 8, 1 + head.len() / 8 + body.len().div_ceil(8));
    // SAFETY: the caller has made room for the words up to `end`. Each is written before it is read: the
    // body's last is cleared first, since the body may not fill it.
    unsafe {
        words.add(end - 1).write(0);
        put_head(head, words.add(1).cast());
        body.copy_to(Raw::new(words.add(start).cast(), body.len()));
        words.write(first);
        words.add(end).write(first);
        let is_vacant = |index| words.add(index).read() == VACANT.to_le();
        !(1..start).any(is_vacant) && !(start..end).any(is_vacant)
    }
}

/// A frame that has arrived in full.
pub(super) struct Written<'a> {
    pub credits: u16,
    pub head: &'a [u8],
    pub body: &'a [u8],
}

/// The memory of a ring, at its reader.
#[derive(Clone, Copy)]
pub(super) struct Ring(Raw);

impl Ring {
    /// Empties all slots, and takes the peer not to be polling.
    ///
    /// # Safety
    /// `bytes` must be aligned to 8, and stay valid while the ring or a copy of it is in use. Only
    /// one peer may write them, by this module's rules.
    pub unsafe fn new(bytes: Raw) -> Self {
        let ring = Self(bytes.slice(0, RING_LEN));
        ring.empty(0, SLOTS_END / 8);
        ring.words()[POLLING / 8].store(0, Relaxed);
        ring
    }

    #[inline(always)]
    fn words(&self) -> &[AtomicU64; RING_LEN / 8] {
        // SAFETY: the caller of `new` keeps that many aligned bytes valid. A NIC writes them, which
        // atomics allow.
        unsafe { &*self.0.ptr().cast() }
    }

    pub fn address(self) -> u64 {
        self.0.address()
    }

    #[inline(always)]
    pub fn is_peer_polling(self) -> bool {
        self.words()[POLLING / 8].load(Relaxed) != 0
    }

    /// Whether any part of a frame's first word has come.
    #[inline(always)]
    pub fn has_begun(self, at: Cursor) -> bool {
        self.words()[at.0 / 8].load(Relaxed) != VACANT.to_le()
    }

    /// The frame at the cursor, once all of it has come. Its slot must not be emptied while it is used.
    #[inline(always)]
    pub fn frame(&self, at: Cursor) -> Option<Written<'_>> {
        let slot = &self.words()[at.0 / 8..][..SLOT_LEN / 8];
        let first = slot[0].load(Relaxed);
        let [low, high, head_len, body_len, .., MARK] = first.to_ne_bytes() else { return None };
        let (head_len, len) =
            (usize::from(head_len), usize::from(head_len) + usize::from(body_len));
        let (last, content) = slot.get(1..2 + len.div_ceil(8))?.split_last()?;
        if last.load(Relaxed) != first
            || content.iter().any(|it| it.load(Relaxed) == VACANT.to_le())
        {
            return None;
        }
        fence(Acquire);
        // SAFETY: `content` covers these bytes, and each of its words has been written. The peer
        // writes there again only after a credit, which follows the emptying of the slot.
        let bytes = unsafe { std::slice::from_raw_parts(content.as_ptr().cast(), len) };
        let (head, body) = bytes.split_at(head_len);
        Some(Written { credits: u16::from_le_bytes([low, high]), head, body })
    }

    /// Empties the slot before the cursor, if a frame was written there.
    #[inline(always)]
    pub fn empty_before(self, at: Cursor) {
        let offset = at.0.checked_sub(SLOT_LEN).unwrap_or(SLOTS_END - SLOT_LEN);
        let first = self.words()[offset / 8].load(Relaxed);
        if let [_, _, head_len, body_len, .., MARK] = first.to_ne_bytes() {
            let len = usize::from(head_len) + usize::from(body_len);
            self.empty(offset, (2 + len.div_ceil(8)).min(SLOT_LEN / 8));
        }
    }

    #[inline(always)]
    fn empty(self, offset: usize, words: usize) {
        self.words()[offset / 8..][..words].iter().for_each(|it| it.store(VACANT.to_le(), Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Places a frame in `pieces`, and checks that it shows only after the last.
    fn check(pieces: impl Fn(usize) -> Vec<std::ops::Range<usize>>) {
        let mut memory = vec![0_u64; RING_LEN / 8];
        let bytes = Raw::of_mut(bytemuck::cast_slice_mut(&mut memory));
        // SAFETY: the vector outlasts the ring.
        let (ring, mut at) = (unsafe { Ring::new(bytes) }, Cursor::default());
        for body_len in (0..=232).chain(0..=232) {
            let mut words = vec![0; written_len(16 + body_len).unwrap() / 8];
            // SAFETY: the vector has the room, and the body is borrowed.
            assert!(unsafe {
                compose(words.as_mut_ptr(), 300, &[1; 8], Raw::of(&vec![body_len as u8; body_len]))
            });
            let frame = Raw::of(bytemuck::cast_slice(&words));
            for piece in pieces(frame.len()) {
                assert!(ring.frame(at).is_none(), "{body_len} bytes show before {piece:?}");
                let from = frame.slice(piece.start, piece.len());
                // SAFETY: both vectors are alive.
                unsafe { bytes.skip(at.offset() + piece.start).copy_from(from) };
            }
            let Written { credits, head, body } = ring.frame(at).unwrap();
            assert_eq!((credits, head.len(), body), (300, 8, &vec![body_len as u8; body_len][..]));
            ring.empty_before(at);
            at.advance();
        }
    }

    #[test]
    fn a_frame_shows_only_when_its_words_have_come_in_any_order() {
        check(|len| {
            let mut words = Vec::from_iter((0..len).step_by(8).map(|at| at..at + 8));
            fastrand::Rng::with_seed(len as u64).shuffle(&mut words);
            words
        });
    }

    #[test]
    fn a_frame_shows_only_when_its_bytes_have_come_one_by_one() {
        check(|len| (0..len).map(|at| at..at + 1).collect());
    }

    #[test]
    fn a_frame_that_looks_vacant_or_is_long_is_not_written() {
        let (mut words, vacant) = ([0; 4], VACANT.to_le_bytes());
        for (head, body) in [([1; 8], vacant), (vacant, [1; 8])] {
            // SAFETY: the array has the room, and the body is borrowed.
            assert!(!unsafe { compose(words.as_mut_ptr(), 0, &head, Raw::of(&body)) });
        }
        assert_eq!([248, 249].map(written_len), [Some(SLOT_LEN), None]);
    }
}
