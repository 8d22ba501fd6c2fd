//! A typed region in the separate memory model.

use crate::shape::{self, Word, bytes_in};
use crate::{Flow, Model, Storage, WindowMemory};
use bytemuck::Pod;
use farside_transport::{Access, Exposure, Key, Result, Transport};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};

/// A region in the separate memory model. Its owner uses the private copy as a slice, while peers
/// access the public one.
///
/// It takes three times the memory of its elements. Dropping it revokes it without waiting.
pub struct Separate<T, S = Vec<T>> {
    exposed: WindowMemory,
    types: PhantomData<(T, S)>,
}

impl<T: Pod, S: Storage<T>> Separate<T, S> {
    /// Makes `storage` the private copy, and exposes a public one. It involves no other rank.
    #[doc(hidden)]
    pub fn expose(transport: &Transport, storage: S, access: Access) -> Result<Self> {
        let exposure = Exposure { label: shape::label::<T>(), ..Exposure::new(access) };
        let exposed =
            WindowMemory::expose(transport, storage.into_memory(), exposure, Model::Separate)
                .map_err(|refusal| refusal.restoring(crate::only::<T, S>))?;
        Ok(Self { exposed, types: PhantomData })
    }

    /// What a peer needs in order to attach.
    pub fn key(&self) -> Key {
        self.exposed.key()
    }

    /// Lets peers see what the owner has stored in `range`. Its cost is proportional to the range.
    pub fn publish(&mut self, range: impl RangeBounds<usize>) -> Result<()> {
        self.exposed.sync(Flow::Publish, bytes_in::<T>(range, self.len())?)
    }

    /// Lets the owner see the writes to `range` that peers have completed. Its cost is proportional
    /// to the range.
    pub fn refresh(&mut self, range: impl RangeBounds<usize>) -> Result<()> {
        self.exposed.sync(Flow::Refresh, bytes_in::<T>(range, self.len())?)
    }

    /// Gives the private copy back, refreshed, once no peer can reach the public one.
    pub fn revoke(self) -> Result<S> {
        self.exposed.revoke().map(S::from_memory)
    }
}

impl<T: Word, S> Separate<T, S> {
    /// As [`Region::wait_until`](crate::Region::wait_until), on the public copy. It refreshes nothing.
    pub fn wait_until(&self, index: usize, least: T) -> Result<T> {
        self.wait_for(index, |value| value >= least)
    }

    /// As [`Region::wait_for`](crate::Region::wait_for), on the public copy. It refreshes nothing.
    pub fn wait_for(&self, index: usize, ready: impl Fn(T) -> bool) -> Result<T> {
        let offset = shape::offset::<T>(index, 1, self.len())?;
        self.exposed.wait_until(offset, |word| ready(bytemuck::cast(word))).map(bytemuck::cast)
    }
}

impl<T: Pod, S> Deref for Separate<T, S> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.exposed.private().expect("it is separate"))
    }
}

impl<T: Pod, S> DerefMut for Separate<T, S> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.exposed.private_mut().expect("it is separate"))
    }
}
