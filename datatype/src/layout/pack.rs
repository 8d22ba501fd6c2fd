//! Packing and unpacking: one walk over the map, compiled for each direction.
//!
//! Invariant: the walk searches only for the two ends of the packed range. Everything between them
//! consists of whole parts, which are copied with no division or search. Nothing is allocated.
//!
//! `pack` and `unpack` are never inlined, so that the walk is compiled once, in this crate.

use std::ptr;

use bytemuck::Pod;

use super::map::{Map, Shape};
use super::{Layout, copy};
use crate::Error;

impl Layout {
    /// Packs `count` instances, whose base is the start of `data`, into the start of `out`, and
    /// returns their packed size. Fails, writing nothing, if either slice is too short or a
    /// displacement is negative.
    pub fn pack_into<T: Pod>(
        &self,
        data: &[T],
        count: usize,
        out: &mut [u8],
    ) -> Result<usize, Error> {
        let needed = self.needed(count, out.len())?;
        self.pack_part(data, count, 0, &mut out[..needed]).map(|()| needed)
    }

    /// The reverse of [`pack_into`](Self::pack_into). Returns how much of `input` it took.
    pub fn unpack_from<T: Pod>(
        &self,
        data: &mut [T],
        count: usize,
        input: &[u8],
    ) -> Result<usize, Error> {
        let needed = self.needed(count, input.len())?;
        self.unpack_part(data, count, 0, &input[..needed]).map(|()| needed)
    }

    /// Fills `out` with the packed form of `count` instances from its byte `offset` on. Fails,
    /// writing nothing, if that goes past their end, or they do not all lie within `data`.
    pub fn pack_part<T: Pod>(
        &self,
        data: &[T],
        count: usize,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Error> {
        self.check(size_of_val(data), count, offset, out.len())?;
        // SAFETY: the range and the span were checked, and `out` is borrowed exclusively.
        unsafe { self.pack(data.as_ptr().cast(), count, offset, out.as_mut_ptr(), out.len()) };
        Ok(())
    }

    /// The reverse of [`pack_part`](Self::pack_part).
    pub fn unpack_part<T: Pod>(
        &self,
        data: &mut [T],
        count: usize,
        offset: usize,
        input: &[u8],
    ) -> Result<(), Error> {
        self.check(size_of_val(data), count, offset, input.len())?;
        // SAFETY: the range and the span were checked, `data` is borrowed exclusively, and any
        // bytes are a valid `T`.
        unsafe {
            self.unpack(data.as_mut_ptr().cast(), count, offset, input.as_ptr(), input.len())
        };
        Ok(())
    }

    /// Writes to `out` the bytes `offset..offset + len` of the packed form of `count` instances at
    /// `base`. The range may begin and end inside an element. `base` may be null, with addresses
    /// for displacements.
    ///
    /// # Safety
    ///
    /// - `offset + len` is at most the [`packed_size`](Self::packed_size) of `count` instances.
    /// - The bytes that the range stands for are valid for reading, through `base` or through a
    ///   pointer whose provenance is exposed, as that of any pointer from C is.
    /// - `out` is valid for writing `len` bytes, apart from those.
    #[inline(never)]
    #[doc(hidden)]
    pub unsafe fn pack(
        &self,
        base: *const u8,
        count: usize,
        offset: usize,
        out: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller guarantees that the range is within the packed size, that the
        // instances' bytes are readable, and that `out` is writable for `len` bytes. Packing never
        // writes through `base`, so the cast to `*mut` is harmless.
        unsafe { self.transfer::<true>(base.cast_mut(), count, offset, out, len) }
    }

    /// The reverse of [`pack`](Self::pack). It writes no byte between the elements. Where elements
    /// overlap, the last one wins.
    ///
    /// # Safety
    ///
    /// - `offset + len` is at most the [`packed_size`](Self::packed_size) of `count` instances.
    /// - The bytes that the range stands for are valid for writing, through `base` or through a
    ///   pointer whose provenance is exposed.
    /// - `input` is valid for reading `len` bytes, apart from those.
    #[inline(never)]
    #[doc(hidden)]
    pub unsafe fn unpack(
        &self,
        base: *mut u8,
        count: usize,
        offset: usize,
        input: *const u8,
        len: usize,
    ) {
        // SAFETY: the caller guarantees that the range is within the packed size, that the
        // instances' bytes are writable, and that `input` is readable for `len` bytes. Unpacking
        // never writes through `input`, so the cast to `*mut` is harmless.
        unsafe { self.transfer::<false>(base, count, offset, input.cast_mut(), len) }
    }

    /// # Safety
    ///
    /// `offset + len` must be within the packed size of `count` instances. If `PACK`, the
    /// instances' bytes in that range must be readable and the `len` bytes at `packed` writable.
    /// Otherwise it is the other way round.
    #[inline(always)]
    unsafe fn transfer<const PACK: bool>(
        &self,
        base: *mut u8,
        count: usize,
        offset: usize,
        packed: *mut u8,
        len: usize,
    ) {
        debug_assert!(self.check_range(count, offset, len).is_ok());
        if len == 0 {
            return;
        }
        let (map, mut walk) = (&self.0.map, Walk::<PACK> { packed });
        let at = base.expose_provenance().wrapping_add_signed(map.at);
        // SAFETY: the range is not empty, by the check above. The caller guarantees that it lies
        // within the instances, and that both sides of the copy are valid.
        unsafe {
            if self.as_contiguous(count).is_some() {
                walk.run(at.wrapping_add(offset), len);
            } else if count == 1 {
                walk.part(map, at, offset, len);
            } else {
                walk.part_of_copies(map, at, self.extent(), offset, len);
            }
        }
    }

    /// The packed size of `count` instances, if a buffer of `len` bytes can hold it.
    fn needed(&self, count: usize, len: usize) -> Result<usize, Error> {
        let needed = self.packed_size(count).ok_or(Error::Overflow)?;
        if needed <= len { Ok(needed) } else { Err(Error::ShortBuffer { needed, len }) }
    }

    fn check_range(&self, count: usize, offset: usize, len: usize) -> Result<(), Error> {
        let size = self.packed_size(count).ok_or(Error::Overflow)?;
        let within = offset <= size && len <= size - offset;
        if within { Ok(()) } else { Err(Error::PastEnd { offset, len, size }) }
    }

    fn check(&self, bytes: usize, count: usize, offset: usize, len: usize) -> Result<(), Error> {
        let span = self.span(count).ok_or(Error::Overflow)?;
        if span.start < 0 || span.end as usize > bytes {
            return Err(Error::OutOfBounds { start: span.start, end: span.end, len: bytes });
        }
        self.check_range(count, offset, len)
    }
}

/// A cursor in the packed bytes, which each copy advances. It copies to them if `PACK`, and
/// otherwise from them.
///
/// Every method takes `at`, the address of a map's first packed byte. All have the same safety
/// condition: the requested bytes must be at least one, must lie within the map, and must be valid
/// for the copy both in memory and at the cursor.
struct Walk<const PACK: bool> {
    packed: *mut u8,
}

impl<const PACK: bool> Walk<PACK> {
    #[inline(always)]
    unsafe fn run(&mut self, at: usize, len: usize) {
        let memory = ptr::with_exposed_provenance_mut(at);
        let (from, to) = if PACK { (memory, self.packed) } else { (self.packed, memory) };
        // SAFETY: the caller guarantees that the `len` bytes at `at` and at the cursor are valid
        // for a copy in this direction.
        unsafe { copy::run(from, to, len) };
        self.packed = self.packed.wrapping_add(len);
    }

    /// Copies all of `map`.
    #[inline(always)]
    unsafe fn whole(&mut self, map: &Map, at: usize) {
        // SAFETY: both branches copy exactly the bytes of `map`, which the caller guarantees to be
        // valid.
        unsafe { if map.is_run() { self.run(at, map.size) } else { self.copies(map, at, 0, 1) } }
    }

    /// Copies `count` whole copies of `map`, `stride` apart.
    unsafe fn copies(&mut self, map: &Map, at: usize, stride: isize, count: usize) {
        let places = (0..count).map(|index| nth(at, stride, index));
        // SAFETY: each arm copies exactly the bytes of the `count` copies, which the caller
        // guarantees to be valid. No part of a map is empty.
        unsafe {
            match &map.shape {
                Shape::Run => {
                    let memory = ptr::with_exposed_provenance_mut(at);
                    copy::strided::<PACK>(memory, stride, self.packed, map.size, count);
                    self.packed = self.packed.add(map.size * count);
                }
                Shape::Repeat(repeat) => {
                    let each = map.size / repeat.inner.size;
                    places.for_each(|at| self.copies(&repeat.inner, at, repeat.stride, each));
                }
                Shape::List(list) => {
                    for at in places {
                        for part in &list.parts {
                            self.whole(part, at.wrapping_add_signed(part.at));
                        }
                    }
                }
            }
        }
    }

    /// Copies the packed bytes `skip..skip + len` of `map`.
    unsafe fn part(&mut self, map: &Map, at: usize, skip: usize, mut len: usize) {
        // SAFETY: each arm splits the requested range, which the caller guarantees to be valid,
        // into nonempty pieces that each lie within one part of `map`.
        unsafe {
            match &map.shape {
                _ if len == map.size => self.whole(map, at),
                Shape::Run => self.run(at.wrapping_add(skip), len),
                Shape::Repeat(repeat) => {
                    self.part_of_copies(&repeat.inner, at, repeat.stride, skip, len);
                }
                Shape::List(list) => {
                    let (parts, mut skip) = list.seek(skip);
                    for part in parts {
                        let at = at.wrapping_add_signed(part.at);
                        let taken = len.min(part.size - skip);
                        if taken == part.size {
                            self.whole(part, at);
                        } else {
                            self.part(part, at, skip, taken);
                        }
                        (skip, len) = (0, len - taken);
                        if len == 0 {
                            break;
                        }
                    }
                }
            }
        }
    }

    /// Copies the packed bytes `skip..skip + len` of copies of `map` that are `stride` apart.
    unsafe fn part_of_copies(
        &mut self,
        map: &Map,
        at: usize,
        stride: isize,
        skip: usize,
        len: usize,
    ) {
        let (first, skip) = (skip / map.size, skip % map.size);
        let head = if skip > 0 { len.min(map.size - skip) } else { 0 };
        let (whole, tail) = ((len - head) / map.size, (len - head) % map.size);
        let first_whole = first + usize::from(head > 0);
        // SAFETY: the head, the whole copies and the tail together make up the requested range,
        // which the caller guarantees to be valid. Empty ones are skipped.
        unsafe {
            if head > 0 {
                self.part(map, nth(at, stride, first), skip, head);
            }
            if whole > 0 {
                self.copies(map, nth(at, stride, first_whole), stride, whole);
            }
            if tail > 0 {
                self.part(map, nth(at, stride, first_whole + whole), 0, tail);
            }
        }
    }
}

/// The address `index` strides after `at`.
#[inline(always)]
fn nth(at: usize, stride: isize, index: usize) -> usize {
    at.wrapping_add(index.wrapping_mul(stride as usize))
}
