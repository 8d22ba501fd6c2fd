//! Blocking exchanges with the neighbours in a communicator's topology.

use crate::Communicator;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use farside_collectives::{Collective, Placement, Room};
use farside_transport::{Result, error};
use smallvec::{SmallVec, smallvec};

impl Communicator {
    /// A neighbour alltoall. `send` has equal blocks, one for each target, and `recv` has one for
    /// each source. It waits for the neighbours only.
    pub fn exchange<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        let neighbours = self.neighbours()?;
        let send_lens = equal_blocks(send, neighbours.targets.len())?;
        let sides = neighbours.sides(&send_lens, &equal_blocks(recv, neighbours.sources.len())?)?;
        let room = Room::Apart(cast_slice(send), cast_slice_mut(recv));
        self.team().run(Collective::Exchange(&sides).into(), &Placement::default(), room)
    }
}

/// Divides `values` into `count` equal blocks, and returns the size of each in bytes.
fn equal_blocks<T>(values: &[T], count: usize) -> Result<SmallVec<[usize; 8]>> {
    let len = size_of_val(values) / size_of::<T>().max(1);
    if !len.is_multiple_of(count) {
        return Err(error!(Argument, "{len} elements are not equal blocks for {count} neighbours"));
    }
    Ok(smallvec![size_of_val(values) / count.max(1); count])
}
