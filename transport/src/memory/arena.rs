//! A rank's arena: library memory that is carved into small blocks, and reused.
//!
//! It grows in *steps*, each as large as all before it, up to a bound. A step is mapped once by each
//! rank of the node that uses it, and registered once. So in the steady state a block costs no
//! system call and no registration.
//!
//! Invariant: a block is reused only after its [`Memory`](super::Memory) is dropped, and an exposed
//! region keeps that until every peer has given its grant back. Once the job has failed or ended,
//! regions no longer wait for their grants, so the arena is closed and hands out no more blocks.

use super::shared::{Segment, SharedFile};
use crate::Raw;
use parking_lot::Mutex;
use range_alloc::RangeAllocator;
use rustix::param::page_size;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Blocks start and end on multiples of this: a pair of cache lines, which are prefetched together.
pub const BLOCK_ALIGN: usize = 128;

/// The most bytes in a block.
pub const BLOCK_MAX: usize = 1 << 20;

/// The most in one of [whole pages](Arena::carve_pages).
const PAGES_MAX: usize = 64 << 10;

/// The fewest bytes in a step. A step is a multiple of it, unless a bound cuts it short.
const STEP_MIN: usize = 32 << 10;

pub(crate) struct Arena {
    file: Arc<SharedFile>,
    /// The limit on the total size of all steps.
    bound: usize,
    is_closed: AtomicBool,
    steps: Mutex<Vec<Step>>,
}

struct Step {
    segment: Segment,
    /// The bytes in it and in all before it.
    end: usize,
    free: RangeAllocator<usize>,
}

impl Arena {
    pub fn new(file: Arc<SharedFile>, bound: usize) -> Arc<Self> {
        Arc::new(Self { file, bound, is_closed: false.into(), steps: Mutex::default() })
    }

    /// Stops handing out blocks. Call it before dropping a region that a peer may still reach.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// A block of at least `len` bytes, if there is room. It holds what its last user left there.
    pub fn carve(self: &Arc<Self>, len: usize) -> Option<Block> {
        self.carve_within(len, BLOCK_ALIGN, self.bound)
    }

    /// The same in whole pages, for a program's own small memory. That gets a quarter of the arena at
    /// most, since collectives need the rest.
    pub fn carve_pages(self: &Arc<Self>, len: usize) -> Option<Block> {
        (len <= PAGES_MAX).then(|| self.carve_within(len, page_size(), self.bound / 4))?
    }

    /// A block of whole `unit`s, from the steps that lie within the first `bound` bytes.
    fn carve_within(self: &Arc<Self>, len: usize, unit: usize, bound: usize) -> Option<Block> {
        let len = (1..=BLOCK_MAX).contains(&len).then(|| len.next_multiple_of(unit))?;
        // A relaxed load is enough: if a block was freed after the arena closed, the mutex orders
        // the closing before this load.
        let mut steps = Some(self.steps.lock()).filter(|_| !self.is_closed.load(Relaxed))?;
        let take = |(index, step): (usize, &mut Step)| {
            let start = step.free.allocate_range_aligned(len, unit).ok()?.start;
            let (whole, offset) = (step.segment.bytes(), step.segment.offset_in(&self.file)?);
            let (bytes, offset) = (whole.slice(start, len), offset + start as u64);
            Some(Block { arena: self.clone(), step: (index, whole), bytes, offset })
        };
        let within = steps.iter_mut().take_while(|step| step.end <= bound);
        within.enumerate().find_map(take).or_else(|| {
            self.grow(&mut steps, len, bound)?;
            take((steps.len() - 1, steps.last_mut()?))
        })
    }

    /// Adds a step that holds `len` bytes, if the bound and the system allow it.
    #[cold]
    fn grow(&self, steps: &mut Vec<Step>, len: usize, bound: usize) -> Option<()> {
        let total = steps.last().map_or(0, |step| step.end);
        let size = total.max(len).next_multiple_of(STEP_MIN).min(bound.saturating_sub(total));
        let segment = (size >= len).then(|| self.file.allocate(size))?.ok()?;
        steps.push(Step { segment, end: total + size, free: RangeAllocator::new(0..size) });
        Some(())
    }
}

/// A part of the arena. Dropping it gives it back.
pub(crate) struct Block {
    arena: Arc<Arena>,
    step: (usize, Raw),
    bytes: Raw,
    offset: u64,
}

impl Block {
    #[inline]
    pub fn bytes(&self) -> Raw {
        self.bytes
    }

    /// Its offset in this rank's shared file.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its offset in `file`, if that is the file that it lies in.
    pub fn offset_in(&self, file: &Arc<SharedFile>) -> Option<u64> {
        Arc::ptr_eq(file, &self.arena.file).then_some(self.offset)
    }

    /// The index and the bytes of its step, if it is from `arena`. The bytes last as long as the
    /// arena.
    pub fn step_in(&self, arena: &Arc<Arena>) -> Option<(usize, Raw)> {
        Arc::ptr_eq(arena, &self.arena).then_some(self.step)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (index, whole) = self.step;
        let start = self.bytes.ptr().addr() - whole.ptr().addr();
        self.arena.steps.lock()[index].free.free_range(start..start + self.bytes.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arena(bound: usize) -> Arc<Arena> {
        Arena::new(SharedFile::new().unwrap(), bound)
    }

    #[test]
    fn live_blocks_never_overlap_and_stay_within_the_bound() {
        const BOUND: usize = 1 << 20;
        let (arena, mut random) = (arena(BOUND), fastrand::Rng::with_seed(1));
        let (mut live, mut refused) = (Vec::<Block>::new(), 0);
        let span = |it: &Block| it.offset..it.offset + it.bytes().len() as u64;
        for _ in 0..3000 {
            let most = 1 << random.u8(1..17);
            let len = random.usize(1..most);
            let align = [BLOCK_ALIGN, page_size()][random.usize(..2)];
            let Some(block) = arena.carve_within(len, align, BOUND) else {
                refused += 1;
                live.retain(|_| random.bool());
                continue;
            };
            assert!(block.bytes().len() >= len && block.bytes().ptr().addr() % align == 0);
            let new = span(&block);
            assert!(new.end <= BOUND as u64, "the file has nothing but the arena");
            assert!(live.iter().map(span).all(|old| old.end <= new.start || new.end <= old.start));
            live.push(block);
        }
        assert!(refused > 0, "the bound was reached");
    }

    #[test]
    fn whole_pages_leave_most_of_it_to_others() {
        let arena = arena(4 << 20);
        let pages = Vec::from_iter(std::iter::from_fn(|| arena.carve_pages(1)));
        assert_eq!(pages.len() * page_size(), 1 << 20);
        let rest = Vec::from_iter(std::iter::from_fn(|| arena.carve(BLOCK_MAX)));
        assert_eq!(rest.len() * BLOCK_MAX, 3 << 20);
    }

    #[test]
    fn a_block_is_reused_until_the_arena_closes() {
        let arena = arena(1 << 20);
        let first = arena.carve(100).unwrap().offset;
        assert_eq!(arena.carve(100).unwrap().offset, first);
        arena.close();
        assert!(arena.carve(100).is_none());
    }
}
