//! The allocation of a vector of plain data, whose element type has been forgotten.

use crate::Raw;
use bytemuck::Pod;
use std::alloc::{Layout, dealloc};
use std::mem::ManuallyDrop;

/// It owns what a `Vec` had from the global allocator. The elements need no drop.
pub(super) struct Vector {
    /// All of the capacity.
    room: Raw,
    len: usize,
    element: Layout,
}

impl Vector {
    /// Takes over `vector`, and returns its elements too.
    #[inline]
    pub fn new<T: Pod>(vector: Vec<T>) -> (Self, Raw) {
        let mut vector = ManuallyDrop::new(vector);
        let (len, capacity) = (vector.len(), vector.capacity());
        let room = Raw::new(vector.as_mut_ptr().cast(), capacity * size_of::<T>());
        (Self { room, len, element: Layout::new::<T>() }, room.take(len * size_of::<T>()))
    }

    /// The vector again, if `T` has the size and the alignment of its elements.
    #[inline]
    pub fn into_vec<T: Pod>(self) -> Option<Vec<T>> {
        (self.element == Layout::new::<T>()).then(|| {
            let Self { room, len, .. } = *ManuallyDrop::new(self);
            let capacity = room.len().checked_div(size_of::<T>()).unwrap_or(len);
            // SAFETY: these are the parts of a vector whose elements had the layout of `T`, and any
            // initialized bytes are valid in a `Pod`. Nothing else owns them now.
            unsafe { Vec::from_raw_parts(room.ptr().cast(), len, capacity) }
        })
    }
}

impl Drop for Vector {
    fn drop(&mut self) {
        if !self.room.is_empty() {
            // SAFETY: a vector with any bytes of capacity has allocated them with just this layout.
            unsafe {
                let layout =
                    Layout::from_size_align_unchecked(self.room.len(), self.element.align());
                dealloc(self.room.ptr(), layout);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_comes_back_as_it_was() {
        let mut spare = Vec::with_capacity(9);
        spare.extend([[1u16; 3], [2; 3]]);
        let (vector, bytes) = Vector::new(spare);
        let back = vector.into_vec::<[u16; 3]>().unwrap();
        assert_eq!((bytes.len(), back.capacity(), &back[..]), (12, 9, &[[1; 3], [2; 3]][..]));
        assert_eq!(Vector::new(back).0.into_vec::<[u8; 6]>(), None);
        assert_eq!(Vector::new(vec![(); 5]).0.into_vec(), Some(vec![(); 5]));
        assert_eq!(Vector::new(Vec::<u64>::new()).0.into_vec(), Some(Vec::<u64>::new()));
    }
}
