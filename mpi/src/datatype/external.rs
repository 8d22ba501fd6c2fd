//! A datatype in a representation other than memory's: its layout there, and its values in external32.

use super::predefined::Basic;
use super::recipe::{Call, Recipe};
use super::{Datatype, shape};
use crate::buffer::Buffer;
use crate::error::Result;
use crate::handle::Handle;
use farside_datatype::Layout;
use farside_transport::Raw;
use std::collections::HashMap;
use std::sync::Arc;

/// How many values are converted at a time, so that they stay in the cache.
const BATCH: usize = 4096;

/// A datatype apart from its handle, which the program may free.
#[derive(Clone)]
pub struct Saved(Arc<Recipe>);

impl Saved {
    /// A committed type like it, which the program must free unless it is predefined.
    pub fn restore(&self) -> Result<Handle<Datatype>> {
        Datatype::create(self.0.clone(), true)
    }
}

impl Datatype {
    pub fn save(&self) -> Saved {
        Saved(self.recipe.clone())
    }

    /// Its layout if each basic type had the size that `size_of` gives, and no alignment. Strides and
    /// displacements that were given in bytes stay as they are (MPI 5.0, section 14.5.1).
    pub fn layout_with(
        &self,
        mut size_of: impl FnMut(Handle<Self>, Basic) -> Result<usize>,
    ) -> Result<Layout> {
        let (mut scaled, mut stack) = (HashMap::<_, Arc<Recipe>>::new(), vec![&self.recipe]);
        while let Some(&recipe) = stack.last() {
            let (Recipe { call, element, basic, external_size, .. }, depth) =
                (&**recipe, stack.len());
            stack.extend(call.types.iter().filter(|it| !scaled.contains_key(&Arc::as_ptr(it))));
            if stack.len() > depth {
                continue;
            }
            stack.pop();
            let types = call.types.iter().map(|it| scaled[&Arc::as_ptr(it)].clone()).collect();
            let call = Call { numbers: call.numbers.clone(), types, ..*call };
            let layout = match *basic {
                Some(basic) => {
                    Layout::basic(size_of(Self::create(recipe.clone(), true)?, basic)?, 1)?
                }
                None => shape::layout(&call)?,
            };
            let (element, basic, external_size) = (*element, *basic, *external_size);
            let copy = Recipe { call, layout, element, basic, external_size };
            scaled.insert(Arc::as_ptr(recipe), Arc::new(copy));
        }
        Ok(scaled[&Arc::as_ptr(&self.recipe)].layout.clone())
    }
}

impl Buffer<'_> {
    /// Calls `visit` with each batch of values of one basic type, in packed order, and with their
    /// number. It stops at the first that does not fit in `room`, where each takes `size_of` bytes.
    pub fn for_each_batch(
        self,
        mut room: usize,
        size_of: impl Fn(Basic) -> usize,
        mut visit: impl FnMut(Basic, usize) -> Result<()>,
    ) -> Result<()> {
        self.datatype.recipe.for_each_stretch(self.count, |basic, count| {
            let fitting = count.min(room / size_of(basic));
            room = if fitting < count { 0 } else { room - count * size_of(basic) };
            (0..fitting).step_by(BATCH).try_for_each(|done| visit(basic, BATCH.min(fitting - done)))
        })
    }

    /// Its values in external32.
    ///
    /// # Safety
    /// It must be valid for reads.
    pub unsafe fn encode(self) -> Result<Vec<u8>> {
        let (data, mut native, mut done) = (self.data()?, Vec::new(), 0);
        let mut external = conversion_buffer(self.count * self.datatype.recipe.external_size)?;
        let convert = |basic: Basic, count| {
            native.resize(count * basic.element.packed_size(), 0);
            // SAFETY: the caller vouches for the data, and `native` is borrowed exclusively.
            unsafe { data.pack(done, Raw::of_mut(&mut native)) };
            done += native.len();
            Ok(basic.external.encode(&native, &mut external)?)
        };
        self.for_each_batch(usize::MAX, |basic| basic.external.size(), convert)?;
        Ok(external)
    }

    /// Stores the whole values that `external` has, and returns their packed size. It spoils `external`.
    ///
    /// # Safety
    /// It must be valid for writes.
    pub unsafe fn decode(self, mut external: &mut [u8]) -> Result<usize> {
        let (data, mut native, mut done, room) = (self.data()?, Vec::new(), 0, external.len());
        let convert = |basic: Basic, count| {
            let values = external.split_off_mut(..count * basic.external.size());
            native.clear();
            basic.external.decode(values.expect("a batch fits the room"), &mut native)?;
            // SAFETY: the caller vouches for the data, and `native` is borrowed.
            unsafe { data.unpack(done, Raw::of(&native)) };
            done += native.len();
            Ok(())
        };
        self.for_each_batch(room, |basic| basic.external.size(), convert)?;
        Ok(done)
    }
}

/// An empty vector with room for `size` bytes.
pub fn conversion_buffer(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match bytes.try_reserve_exact(size) {
        Ok(()) => Ok(bytes),
        Err(_) => {
            Err(error!(MPI_ERR_NO_MEM, "no memory to convert {size} bytes. Pass fewer a call"))
        }
    }
}
