//! Distributed arrays.

use crate::{Comm, DistributedArray, Pod, Result};

impl Comm {
    /// An array of `len` zeroed elements, of which each rank holds one block. Collective.
    ///
    /// ```
    /// use farside::Op::Sum;
    /// # farside::run(|world| {
    /// let histogram = world.distributed_array::<u64>(1000)?;
    /// histogram.fetch_add(999, 1)?; // it finds the owner itself
    /// histogram.accumulate_each(&[3, 999, 3], &[1, 1, 1], Sum)?; // one batch for each owner
    /// histogram.sync()?;
    /// assert_eq!(histogram.load(3)?, 2 * world.size() as u64);
    /// histogram.sync()?; // nobody drops its part while others still read
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    ///
    /// No access can overlap with a borrow of the local elements:
    ///
    /// ```compile_fail,E0502
    /// # fn step(mut array: farside::DistributedArray<u64>) {
    /// array.with_local(|own| own[0] = array.load(0).unwrap());
    /// # }
    /// ```
    pub fn distributed_array<T: Pod>(&self, len: usize) -> Result<DistributedArray<T>> {
        DistributedArray::new(self.team(), len)
    }
}
