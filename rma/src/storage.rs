//! The containers that can be exposed.

use bytemuck::Pod;
use farside_transport::{Memory, Raw, Result, Transport, error};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A container that can be exposed and later returned: a `Vec` or a [`Buffer`].
pub trait Storage<T>: sealed::Convert<T> {}

pub(crate) mod sealed {
    use super::{Memory, Raw};

    pub trait Convert<T>: 'static {
        /// Its elements, which stay in place when it moves or becomes a `Memory`.
        fn bytes(&mut self) -> Raw;
        fn into_memory(self) -> Memory;
        /// Undoes `into_memory`.
        fn from_memory(memory: Memory) -> Self;
    }
}

/// The one container that a call was given.
pub fn only<T, S: Storage<T>>(mut memories: Vec<Memory>) -> S {
    S::from_memory(memories.swap_remove(0))
}

impl<T: Pod + Send + Sync> Storage<T> for Vec<T> {}

impl<T: Pod + Send + Sync> sealed::Convert<T> for Vec<T> {
    #[inline]
    fn bytes(&mut self) -> Raw {
        Raw::new(self.as_mut_ptr().cast(), self.len() * size_of::<T>())
    }

    #[inline]
    fn into_memory(self) -> Memory {
        Memory::from_vec(self)
    }

    #[inline]
    fn from_memory(memory: Memory) -> Self {
        memory.into_vec().expect("it was made from such a vector")
    }
}

/// Elements in library memory, used like a boxed slice.
///
/// Once it is exposed, the ranks of this node reach it by plain loads and stores. They reach a
/// `Vec` through its owner's library, which takes a round trip.
pub struct Buffer<T> {
    memory: Memory,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` zeroed elements, starting on a page. It involves no other rank.
    #[doc(hidden)]
    pub fn new(transport: &Transport, len: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= 4096, "an element is aligned to a page at most") };
        let size = size_of::<T>();
        let bytes = len.checked_mul(size).ok_or_else(|| {
            error!(Argument, "{len} elements of {size} bytes are more than any memory holds")
        })?;
        Ok(sealed::Convert::from_memory(transport.allocate(bytes)?))
    }
}

impl<T: Pod> Storage<T> for Buffer<T> {}

impl<T: Pod> sealed::Convert<T> for Buffer<T> {
    #[inline]
    fn bytes(&mut self) -> Raw {
        self.memory.bytes()
    }

    #[inline]
    fn into_memory(self) -> Memory {
        self.memory
    }

    #[inline]
    fn from_memory(memory: Memory) -> Self {
        Self { memory, element: PhantomData }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.memory.as_slice())
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        <[T]>::fmt(self, f)
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.memory.as_mut_slice())
    }
}
