//! What layouts allocate: words for a description, and nothing once it is built.

use std::alloc::{self, GlobalAlloc, System};
use std::cell::Cell;

use farside_datatype::{Layout, Order};

thread_local! {
    /// The bytes that this thread has allocated, and those that it has freed.
    static BYTES: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

struct Counting;

// SAFETY: every block comes from `System` and returns to it with its layout unchanged. Counting does
// not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        BYTES.set([BYTES.get()[0] + layout.size(), BYTES.get()[1]]);
        // SAFETY: the caller of `GlobalAlloc::alloc` guarantees that `layout` has a non-zero size.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        BYTES.set([BYTES.get()[0], BYTES.get()[1] + layout.size()]);
        // SAFETY: the caller passes a live block from `alloc`, which `System` allocated with this
        // layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that the layout keeps.
fn kept(build: impl FnOnce() -> Layout) -> usize {
    BYTES.set([0; 2]);
    let _layout = build();
    BYTES.get()[0] - BYTES.get()[1]
}

#[test]
fn regular_layouts_keep_as_little_as_the_shortest_vector() {
    let int = Layout::of::<i32>();
    let shortest = kept(|| Layout::vector(2, 1, 2, &int).unwrap());
    assert!(shortest <= 256, "{shortest} bytes");

    assert_eq!(kept(|| Layout::vector(usize::MAX >> 8, 1, 2, &int).unwrap()), shortest);
    let blocks: Vec<_> = (0..50_000).map(|index| (1, 2 * index)).collect();
    assert_eq!(kept(|| Layout::indexed(&blocks, &int).unwrap()), shortest);
    let face = || Layout::subarray(&[500; 3], &[500, 500, 1], &[0, 0, 7], Order::C, &int).unwrap();
    assert_eq!(kept(face), shortest);
}

#[test]
fn using_a_layout_allocates_nothing() {
    let inner = Layout::indexed(&[(1, 5), (2, 0), (1, 3)], &Layout::of::<u16>()).unwrap();
    let fields = [(1, 0, Layout::of::<u8>()), (1, 2, Layout::vector(4, 2, 3, &inner).unwrap())];
    let layout = Layout::structure(&fields).unwrap();
    let (mut data, mut packed) = ([1u8; 512], [0; 100]);
    BYTES.set([0; 2]);
    layout.clone().pack_part(&data, 3, 9, &mut packed).unwrap();
    layout.unpack_part(&mut data, 3, 9, &packed).unwrap();
    assert_eq!(layout.blocks(3, 9).map(|(_, len)| len).sum::<usize>(), 3 * 65 - 9);
    assert_eq!(layout.elements_in(68), Some(35));
    assert_eq!(BYTES.get(), [0; 2]);
}

#[test]
fn a_layout_is_one_word_that_threads_can_share() {
    fn words<T: Send + Sync>() -> usize {
        size_of::<T>() / size_of::<usize>()
    }
    assert_eq!(words::<Layout>(), 1);
}
