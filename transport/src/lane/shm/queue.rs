//! A queue of frames from every rank of a node to one. Its size does not depend on their number.
//!
//! It is a ring of cells, one cache line for each frame, and a ring of bytes for bodies that do not
//! fit their cell. A writer claims space in both with one compare-and-swap on `tail`, fills it, and
//! stores the cell's label with Release. The reader loads labels with Acquire, in order, and stores
//! `head` with Release when it is done with their space. Writers load `head` with Acquire and never
//! claim more than a ring past it, so no byte has two owners. A body may instead come in a
//! [slab](super::slabs), which the label hands over in the same way.

use super::slabs::{SLABS, Slab};
use crate::Raw;
use crate::lane::{HEAD_MAX, Payload, put_head};
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::cell::UnsafeCell;
use std::num::NonZeroU16;

const CELLS: u32 = if cfg!(loom) { 2 } else { 1024 };
const BULK: u32 = if cfg!(loom) { 64 } else { 512 << 10 };
/// The longest body. Several fit the ring, so a writer and the reader can copy at the same time.
pub(super) const BODY_MAX: usize = if cfg!(loom) { 64 } else { 32 << 10 };
/// A writer asks for the line of the cell that is so many after its own.
const AHEAD: u32 = 8;

/// All zeroes is an empty queue.
#[repr(C)]
pub(super) struct Queue {
    tail: Line<AtomicU64>,
    head: Line<AtomicU64>,
    cells: [Cell; CELLS as usize],
    bulk: UnsafeCell<[u8; BULK as usize]>,
    /// They may be in use for any queue of the node.
    slabs: [UnsafeCell<[u8; BODY_MAX]>; SLABS],
}

// SAFETY: each byte outside the atomics has one owner at a time. A writer claims it by a swap of
// `tail`, its label hands it to the reader, and `head` hands it back. A slab passes with its label.
unsafe impl Sync for Queue {}

/// Keeps its content from sharing a cache line, or a prefetched pair of lines, with anything else.
#[repr(C, align(128))]
pub(super) struct Line<T>(pub T);

#[repr(C, align(64))]
struct Cell {
    label: AtomicU64,
    bytes: UnsafeCell<[u8; HEAD_MAX]>,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Label {
    /// Differs from what the cell held a lap earlier.
    lap: u8,
    head_len: u8,
    from: u16,
    body_len: u16,
    slab: Option<NonZeroU16>,
}

/// A frame, where it lies.
pub(crate) struct Parcel<'a> {
    /// The sender's index in the node.
    pub from: usize,
    pub head: &'a [u8],
    pub body: &'a mut [u8],
    pub(super) slab: Option<Slab>,
}

/// Whether a body does not fit its cell.
#[inline(always)]
pub(super) fn is_long(head: &[u8], body_len: usize) -> bool {
    head.len() + body_len > HEAD_MAX
}

/// Cells and bulk bytes since the start. Both wrap.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Position {
    cell: u32,
    bulk: u32,
}

impl Position {
    #[inline]
    fn lap(self) -> u8 {
        ((self.cell / CELLS) as u8).wrapping_add(1)
    }

    /// Where a frame at this position has its body in the bulk ring, if it needs that, and the
    /// position after it. A body never wraps around the ring's end.
    #[inline]
    fn place(self, head_len: usize, body_len: usize) -> (Option<usize>, Self) {
        let cell = self.cell.wrapping_add(1);
        if head_len + body_len <= HEAD_MAX {
            return (None, Self { cell, ..self });
        }
        let (len, room) = ((body_len as u32).next_multiple_of(64), BULK - self.bulk % BULK);
        let start = self.bulk.wrapping_add(if len > room { room } else { 0 });
        (Some((start % BULK) as usize), Self { cell, bulk: start.wrapping_add(len) })
    }

    #[inline]
    fn is_within_a_ring_of(self, head: Self) -> bool {
        self.cell.wrapping_sub(head.cell) <= CELLS && self.bulk.wrapping_sub(head.bulk) <= BULK
    }
}

/// A writer's last sight of `head`, which saves it from reading the reader's line for each frame.
#[derive(Default)]
pub(super) struct Writer {
    head: Position,
    /// The tail after this writer's last frame. `head` holds only while nobody else has written,
    /// because others may have taken the positions all the way round.
    tail: u64,
}

impl Queue {
    #[inline(always)]
    fn parts(&self, at: Position, bulk: Option<usize>, head: usize, body: usize) -> (Raw, Raw) {
        let cell = Raw::new(self.cell(at).bytes.get().cast(), HEAD_MAX);
        let body = match bulk {
            Some(offset) => Raw::new(self.bulk.get().cast(), BULK as usize).slice(offset, body),
            None => cell.slice(head, body),
        };
        (cell.slice(0, head), body)
    }

    #[inline(always)]
    pub fn slab(&self, index: usize) -> Raw {
        Raw::new(self.slabs[index].get().cast(), BODY_MAX)
    }

    #[inline]
    fn cell(&self, at: Position) -> &Cell {
        &self.cells[(at.cell % CELLS) as usize]
    }

    #[inline(always)]
    fn prefetch(&self, tail: u64, ahead: u32) {
        let at: Position = bytemuck::cast(tail);
        let cell = self.cell(Position { cell: at.cell.wrapping_add(ahead), ..at });
        Raw::new(cell.label.as_ptr().cast(), 8).prefetch_to_write();
    }

    /// Adds a frame, if there is room. The body goes in `slab`, if there is one, and that to the reader.
    ///
    /// # Safety
    /// `body` must be valid for reads. The slab must be the caller's, and come with its bytes.
    #[inline(always)]
    pub unsafe fn push(
        &self,
        writer: &mut Writer,
        (from, head, body): (u16, &[u8], impl Payload),
        slab: Option<(Slab, Raw)>,
    ) -> bool {
        assert!(head.len() <= HEAD_MAX && body.len() <= BODY_MAX);
        let in_queue = if slab.is_some() { 0 } else { body.len() };
        let mut tail = self.tail.0.load(Relaxed);
        // A swap waits for earlier stores, so a burst would otherwise fetch one line at a time.
        self.prefetch(tail, 0);
        self.prefetch(tail, AHEAD);
        let (at, bulk) = loop {
            let at: Position = bytemuck::cast(tail);
            let (bulk, next) = at.place(head.len(), in_queue);
            if tail != writer.tail || !next.is_within_a_ring_of(writer.head) {
                writer.head = bytemuck::cast(self.head.0.load(Acquire));
                if !next.is_within_a_ring_of(writer.head) {
                    return false; // full, or `tail` was stale: either way the caller tries again
                }
            }
            match self.tail.0.compare_exchange_weak(tail, bytemuck::cast(next), Relaxed, Relaxed) {
                Ok(_) => {
                    writer.tail = bytemuck::cast(next);
                    break (at, bulk);
                }
                Err(newer) => tail = newer,
            }
        };
        let (head_to, body_to) = self.parts(at, bulk, head.len(), in_queue);
        // SAFETY: the swap made this space ours, and the caller keeps `body` readable and owns the
        // slab. The cell comes last, because the reader is polling its line.
        unsafe {
            body.copy_to(slab.map_or(body_to, |(_, bytes)| bytes));
            put_head(head, head_to.ptr());
        }
        let (head_len, body_len, slab) =
            (head.len() as u8, body.len() as u16, slab.map(|it| it.0.0));
        let label = Label { lap: at.lap(), head_len, from, body_len, slab };
        self.cell(at).label.store(bytemuck::cast(label), Release);
        true
    }

    /// The label of the frame at the reader's position, once it is there.
    #[inline]
    pub fn label(&self, at: Position) -> Option<Label> {
        let label: Label = bytemuck::cast(self.cell(at).label.load(Acquire));
        (label.lap == at.lap()).then_some(label)
    }

    /// Whether one of the next few frames has come, in a slab.
    pub fn brings_slab(&self, at: Position) -> bool {
        let label = |ahead| self.label(Position { cell: at.cell.wrapping_add(ahead), ..at });
        (0..AHEAD).map_while(label).any(|label| label.slab.is_some())
    }

    /// Shows the next frame to `accept`, if one of `polls` looks finds one, and removes it if that gives a value. Its
    /// slab is then the caller's.
    ///
    /// # Safety
    /// The caller must be the only reader, `at` where its last call left it, and `find` must give
    /// any slab's bytes.
    #[inline(always)]
    pub unsafe fn take<R>(
        &self,
        (at, polls): (&mut Position, usize),
        find: impl FnOnce(Slab) -> Raw,
        accept: impl FnOnce(Parcel<'_>) -> Option<R>,
    ) -> Option<R> {
        let label = (0..polls).find_map(|_| self.label(*at))?;
        let (head_len, body_len, slab) =
            (label.head_len.into(), label.body_len.into(), label.slab.map(Slab));
        let ((head, body), next) = match slab {
            None if head_len + body_len <= HEAD_MAX => {
                (self.parts(*at, None, head_len, body_len), at.place(0, 0).1)
            }
            None => {
                let (bulk, next) = at.place(head_len, body_len);
                (self.parts(*at, bulk, head_len, body_len), next)
            }
            Some(slab) => (
                (self.parts(*at, None, head_len, 0).0, find(slab).slice(0, body_len)),
                at.place(0, 0).1,
            ),
        };
        // SAFETY: the bounds were checked, and the two are apart. The label says that the writer is
        // done, and no writer returns to these bytes until `head` has passed them or the slab is sent.
        let view = |raw: Raw| unsafe { std::slice::from_raw_parts_mut(raw.ptr(), raw.len()) };
        let value =
            accept(Parcel { from: label.from.into(), head: view(head), body: view(body), slab })?;
        *at = next;
        self.head.0.store(bytemuck::cast(next), Release);
        Some(value)
    }

    /// Whether the reader is done with all frames of `writer`, who then sees what they did.
    #[inline]
    pub fn has_taken(&self, writer: &Writer) -> bool {
        let [head, end]: [Position; 2] = bytemuck::cast([self.head.0.load(Acquire), writer.tail]);
        !(1..=CELLS).contains(&end.cell.wrapping_sub(head.cell))
    }

    /// Whether frames wait for the reader. Any rank may ask.
    pub fn is_unread(&self) -> bool {
        self.head.0.load(Relaxed) != self.tail.0.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::VecDeque;

    /// A queue whose positions are about to wrap.
    fn queue() -> (Box<Queue>, Position) {
        // SAFETY: all zeroes is a valid queue.
        let queue = unsafe {
            Box::from_raw(
                std::alloc::alloc_zeroed(std::alloc::Layout::new::<Queue>()).cast::<Queue>(),
            )
        };
        let at = Position { cell: 0u32.wrapping_sub(3 * CELLS), bulk: 0u32.wrapping_sub(BULK) };
        queue.head.0.store(bytemuck::cast(at), Relaxed);
        queue.tail.0.store(bytemuck::cast(at), Relaxed);
        (queue, at)
    }

    fn body(random: &mut fastrand::Rng) -> Vec<u8> {
        let longest = *random.choice(&[0, 48, 49, 300, BODY_MAX]).unwrap();
        vec![random.u8(..); random.usize(..=longest)]
    }

    /// Takes up to 64 frames, until `check` refuses one. Returns whether it took any.
    ///
    /// # Safety
    /// The caller must be the only reader, and every slab must be the queue's own.
    unsafe fn drain(
        queue: &Queue,
        at: &mut Position,
        mut check: impl FnMut(Parcel<'_>) -> Option<()>,
    ) -> bool {
        // SAFETY: the caller is the only reader, and the only slabs are the queue's own.
        let take = |_| unsafe { queue.take((at, 1), |slab| queue.slab(slab.home().1), &mut check) };
        (0..64).map_while(take).count() > 0
    }

    #[test]
    fn it_behaves_as_a_list() {
        let ((queue, mut at), mut random) = (queue(), fastrand::Rng::with_seed(1));
        let mut writers: [Writer; 3] = Default::default();
        let (mut model, mut refusals) = (VecDeque::new(), 0);
        let mut slabs = Vec::from_iter((1..=SLABS as u16).filter_map(NonZeroU16::new).map(Slab));
        for serial in 0..30_000u64 {
            let (from, body) = (random.u16(..3), body(&mut random));
            let writer = &mut writers[usize::from(from)];
            let slab = slabs.pop_if(|_| random.u8(..16) == 0);
            let lent = slab.map(|it| (it, queue.slab(it.home().1)));
            // SAFETY: the body is a live vector, and the slab is in no frame.
            if unsafe { queue.push(writer, (from, &serial.to_le_bytes(), Raw::of(&body)), lent) } {
                model.push_back((from.into(), serial.to_le_bytes().to_vec(), body, slab));
            } else {
                slabs.extend(slab);
                assert!(!model.is_empty(), "an empty queue takes any frame");
                refusals += 1;
            }
            if random.u8(..80) == 0 {
                let check = |Parcel { from, head, body, slab }: Parcel<'_>| {
                    assert_eq!(model.front(), Some(&(from, head.to_vec(), body.to_vec(), slab)));
                    (random.u8(..100) != 0).then(|| slabs.extend(model.pop_front().unwrap().3))
                };
                // SAFETY: this is the only reader.
                unsafe { drain(&queue, &mut at, check) };
                assert_eq!(queue.is_unread(), !model.is_empty());
                for (writer, id) in writers.iter().zip(0..).filter(|(it, _)| it.tail != 0) {
                    assert_eq!(queue.has_taken(writer), model.iter().all(|frame| frame.0 != id));
                }
            }
        }
        assert!(refusals > 100);
    }

    #[test]
    fn concurrent_writers_keep_their_order() {
        const EACH: u64 = 5000;
        let (queue, mut at) = queue();
        std::thread::scope(|scope| {
            for from in 0..3 {
                let queue = &queue;
                scope.spawn(move || {
                    let (mut writer, mut random) =
                        (Writer::default(), fastrand::Rng::with_seed(from));
                    for serial in 0..EACH {
                        let (head, body) = (serial.to_le_bytes(), body(&mut random));
                        // SAFETY: the body is a live vector.
                        while !unsafe {
                            queue.push(&mut writer, (from as u16, &head, Raw::of(&body)), None)
                        } {
                            std::thread::yield_now();
                        }
                    }
                });
            }
            let mut expected = [0, 1, 2].map(|seed| (0u64, fastrand::Rng::with_seed(seed)));
            while expected.iter().any(|(serial, _)| *serial < EACH) {
                let check = |Parcel { from, head, body: got, .. }: Parcel<'_>| {
                    let (serial, random) = &mut expected[from];
                    assert_eq!((head, &*got), (&serial.to_le_bytes()[..], &body(random)[..]));
                    *serial += 1;
                    Some(())
                };
                // SAFETY: this is the only reader.
                if !unsafe { drain(&queue, &mut at, check) } {
                    std::thread::yield_now();
                }
            }
        });
    }
}
