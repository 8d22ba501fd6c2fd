//! Exposed memory, as its owner sees it.

use crate::Storage;
use crate::shape::{self, Word};
use bytemuck::Pod;
use farside_datatype::Scalar;
use farside_transport::{Access, ByteOrder, Exposure, Key, Memory, Raw, Result, Transport, error};
use std::marker::PhantomData;

/// Elements of type `T` that peers can reach, taken from a container of type `S`.
///
/// Dropping it revokes it without waiting, and frees the memory once no peer can reach it.
pub struct Region<T, S = Vec<T>> {
    bytes: farside_transport::Region,
    types: PhantomData<(T, S)>,
}

impl<T: Pod, S: Storage<T>> Region<T, S> {
    /// Lets every rank that has the [key](Region::key) use `storage`. It involves no other rank.
    #[doc(hidden)]
    pub fn expose(transport: &Transport, storage: S, access: Access) -> Self {
        Self::new(transport, storage.into_memory(), access, ByteOrder::NATIVE)
    }

    /// Like [`Region::expose`], for elements that are stored in `order`. The container's bytes are
    /// taken and given back as they are, and every call in between converts.
    #[doc(hidden)]
    pub fn expose_in_order(
        transport: &Transport,
        storage: S,
        access: Access,
        order: ByteOrder,
    ) -> Self
    where
        T: Scalar,
    {
        Self::new(transport, storage.into_memory(), access, order)
    }

    /// Gives the container back, once no peer can reach it. Puts that peers have started are
    /// finished first, and their later operations fail. Their programs need not take part.
    ///
    /// A `Vec` comes back even after the job has failed. A [`Buffer`](crate::Buffer) may not, since
    /// other ranks may still have it mapped: save its contents with [`Region::read`].
    pub fn revoke(self) -> Result<S> {
        self.bytes.revoke().map(S::from_memory)
    }
}

impl<T: Pod, S> Region<T, S> {
    fn new(transport: &Transport, memory: Memory, access: Access, order: ByteOrder) -> Self {
        let exposure = Exposure { label: shape::label::<T>(), order, ..Exposure::new(access) };
        Self { bytes: transport.expose(memory, exposure), types: PhantomData }
    }

    /// What a peer needs in order to attach.
    pub fn key(&self) -> Key {
        self.bytes.key()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.size() / size_of::<T>()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements of a region with [`Access::Read`], which nobody can change.
    pub fn as_slice(&self) -> Result<&[T]> {
        if shape::foreign::<T>(self.bytes.order()).is_some() {
            return Err(error!(
                Access,
                "this region has the other byte order: convert it with `read`"
            ));
        }
        self.bytes.as_slice().map(bytemuck::cast_slice).ok_or_else(|| {
            error!(
                Access,
                "peers may be writing this region: copy from it with `read`, or revoke it"
            )
        })
    }

    /// Copies out the elements from `index` on. Any that a peer is writing are unspecified.
    pub fn read(&self, index: usize, into: &mut [T]) -> Result<()> {
        let offset = shape::offset::<T>(index, into.len(), self.len())?;
        self.bytes.read(offset, bytemuck::cast_slice_mut(into))?;
        shape::make_native(into, self.bytes.order());
        Ok(())
    }

    /// Copies in the elements from `index` on. This is not atomic with peers' operations on them.
    pub fn write(&self, index: usize, from: &[T]) -> Result<()> {
        let offset = shape::offset::<T>(index, from.len(), self.len())?;
        self.bytes.write(offset, &shape::stored(from, self.bytes.order()))
    }
}

impl<T: Word, S> Region<T, S> {
    /// Waits until the counter at `index` is at least `least`, and returns it. The data of the
    /// [signalled puts](crate::Remote::put_signal) that raised it is then visible.
    pub fn wait_until(&self, index: usize, least: T) -> Result<T> {
        self.wait_for(index, |value| value >= least)
    }

    /// Waits until `ready` is true of the element at `index`, whatever changes it, and returns it.
    /// `ready` must not call the library.
    pub fn wait_for(&self, index: usize, ready: impl Fn(T) -> bool) -> Result<T> {
        let offset = shape::offset::<T>(index, 1, self.len())?;
        self.bytes.wait_until(offset, |word| ready(bytemuck::cast(word))).map(bytemuck::cast)
    }
}

/// Exposes borrowed elements while `work` runs, and revokes them however it ends.
///
/// If the elements are part of a `Buffer` that other ranks map and the job fails meanwhile, this
/// aborts the process, because those ranks could still write to the borrowed memory.
pub fn with_exposed<T: Pod, R>(
    transport: &Transport,
    elements: &mut [T],
    access: Access,
    work: impl FnOnce(&Region<T, ()>) -> R,
) -> R {
    struct Loan<T>(Option<Region<T, ()>>);

    impl<T> Drop for Loan<T> {
        fn drop(&mut self) {
            if self.0.take().is_some_and(|region| region.bytes.revoke().is_err()) {
                // Revoking can fail only for part of a `Buffer`, which other ranks may have mapped.
                farside_transport::abort(
                    "the job failed while other ranks could write borrowed memory",
                );
            }
        }
    }

    // SAFETY: the elements are initialized `Pod` values, and are borrowed exclusively until this
    // function returns. `Loan` revokes them before that, or aborts. `work` gets only a reference,
    // so it can neither move nor forget the loan.
    let memory = unsafe { Memory::borrowed(Raw::of_mut(bytemuck::cast_slice_mut(elements))) };
    let mut loan = Loan(None);
    work(loan.0.insert(Region::new(transport, memory, access, ByteOrder::NATIVE)))
}
