//! Values that the two ABIs spell differently, and the copies through which a call gets them.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// A sort of value, such as a communicator or a rank.
pub trait Sort {
    type Mpich: Copy;
    type Standard: Copy + PartialEq;

    /// No call ever gives this. A result that still has it was not written, and is not given back.
    const UNWRITTEN: Self::Standard;

    fn to_standard(value: Self::Mpich) -> Self::Standard;

    fn to_mpich(value: Self::Standard) -> Self::Mpich;

    /// Whether a pointer stands for no value. The library then gets null.
    #[inline(always)]
    fn is_absent(place: *mut Self::Mpich) -> bool {
        place.is_null()
    }

    /// Gives the program a result, as far as the call has written it.
    ///
    /// # Safety
    /// `place` must be valid for writes.
    #[inline(always)]
    unsafe fn store(&value: &Self::Standard, place: *mut Self::Mpich) {
        if value != Self::UNWRITTEN {
            // SAFETY: the caller vouches for `place`.
            unsafe { place.write(Self::to_mpich(value)) };
        }
    }
}

pub type Mpich<S> = <S as Sort>::Mpich;
pub type Standard<S> = <S as Sort>::Standard;

/// Whether a call reads a value, writes it, or both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// # Safety
/// Unless the direction is `Out`, `place` must be valid for reads.
#[inline(always)]
unsafe fn copy<S: Sort>(place: *mut S::Mpich, direction: Direction) -> S::Standard {
    // SAFETY: it is read only in the directions for which the caller vouches for it.
    if direction == Direction::Out { S::UNWRITTEN } else { S::to_standard(unsafe { place.read() }) }
}

/// The library's copy of one value that the program points to.
pub struct One<'a, S: Sort> {
    place: *mut S::Mpich,
    direction: Direction,
    /// It lies apart, so that the other fields can stay in registers.
    copy: &'a mut S::Standard,
}

impl<'a, S: Sort> One<'a, S> {
    /// # Safety
    /// `place` must be absent, or valid in that direction for as long as the result lives.
    #[inline(always)]
    pub unsafe fn new(
        place: *mut S::Mpich,
        direction: Direction,
        room: &'a mut S::Standard,
    ) -> Self {
        if !S::is_absent(place) {
            // SAFETY: it is not absent, so the caller vouches for it.
            *room = unsafe { copy::<S>(place, direction) };
        }
        Self { place, direction, copy: room }
    }

    #[inline(always)]
    pub fn pointer(&mut self) -> *mut S::Standard {
        if S::is_absent(self.place) { null_mut() } else { self.copy }
    }

    #[inline(always)]
    pub fn give_back(self) {
        if self.direction != Direction::In && !S::is_absent(self.place) {
            // SAFETY: in this direction, the caller of `new` has vouched that it can be written.
            unsafe { S::store(self.copy, self.place) };
        }
    }
}

/// The longest array whose copy lies on the stack.
const SHORT_MAX: usize = 32;

/// Where a short [`Array`] keeps its copies. It is apart from that, so that it is never moved.
pub type ShortRoom<S> = [MaybeUninit<Standard<S>>; SHORT_MAX];

#[inline(always)]
pub fn short_room<S: Sort>() -> ShortRoom<S> {
    [const { MaybeUninit::uninit() }; SHORT_MAX]
}

#[cold]
#[inline(never)]
fn long_room<T>(long: &mut Vec<T>, len: usize) -> &mut [MaybeUninit<T>] {
    long.reserve_exact(len);
    &mut long.spare_capacity_mut()[..len]
}

/// The library's copy of an array of the program's.
///
/// Invariant: all of `copies` is initialized.
pub struct Array<'a, S: Sort> {
    start: *mut S::Mpich,
    direction: Direction,
    copies: &'a mut [MaybeUninit<S::Standard>],
}

impl<'a, S: Sort> Array<'a, S> {
    /// A negative length counts as none, and is the library's to refuse.
    ///
    /// # Safety
    /// `start` must be absent, or have `len` elements that are valid in that direction for as long
    /// as the result lives.
    #[inline(always)]
    pub unsafe fn new(
        start: *mut S::Mpich,
        len: i64,
        direction: Direction,
        (short, long): (&'a mut ShortRoom<S>, &'a mut Vec<S::Standard>),
    ) -> Self {
        let len = if S::is_absent(start) { 0 } else { len.max(0) as usize };
        let copies = short.get_mut(..len).unwrap_or_else(|| long_room(long, len));
        for (index, place) in copies.iter_mut().enumerate() {
            // SAFETY: the index is below `len`, so the caller vouches for its element.
            place.write(unsafe { copy::<S>(start.add(index), direction) });
        }
        Self { start, direction, copies }
    }

    #[inline(always)]
    pub fn pointer(&mut self) -> *mut S::Standard {
        if S::is_absent(self.start) { null_mut() } else { self.copies.as_mut_ptr().cast() }
    }

    #[inline(always)]
    pub fn give_back(self) {
        if self.direction != Direction::In {
            for (index, copy) in self.copies.iter().enumerate() {
                // SAFETY: `new` initialized a copy for each of the program's elements, and in this
                // direction its caller keeps those writable.
                unsafe { S::store(copy.assume_init_ref(), self.start.add(index)) };
            }
        }
    }
}
