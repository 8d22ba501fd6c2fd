//! Blocking exchanges with the neighbours in a communicator's topology.

use crate::Communicator;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use farside_collectives::schedule::Peer;
use farside_transport::{Data, Raw, Result, error};

impl Communicator {
    /// A neighbour alltoall. `send` has equal blocks, one for each target, and `recv` has one for
    /// each source. It waits for the neighbours only.
    pub fn exchange<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        let neighbours = self.neighbours()?;
        let sent = equal_blocks::<T>(Raw::of(cast_slice(send)), neighbours.targets.len())?;
        let received =
            equal_blocks::<T>(Raw::of_mut(cast_slice_mut(recv)), neighbours.sources.len())?;
        // SAFETY: the blocks are separate parts of the two borrowed slices.
        unsafe { self.exchange_blocks(sent, received) }
    }

    /// Any neighbourhood collective: `send(n)` goes to the n-th target, and `recv(n)` is filled from
    /// the n-th source. Neither is asked for a block that has no neighbour.
    ///
    /// # Safety
    /// As for [`Team::exchange`](farside_collectives::Team::exchange), with closures for iterators.
    pub unsafe fn exchange_blocks(
        &self,
        send: impl FnMut(usize) -> Data,
        recv: impl FnMut(usize) -> Data,
    ) -> Result<()> {
        let neighbours = self.neighbours()?;
        let (sends, recvs) = (paired(&neighbours.targets, send), paired(&neighbours.sources, recv));
        // SAFETY: the same contract.
        unsafe { self.team().exchange(sends, recvs) }
    }
}

fn equal_blocks<T>(bytes: Raw, count: usize) -> Result<impl Fn(usize) -> Data> {
    let len = bytes.len() / size_of::<T>().max(1);
    if !len.is_multiple_of(count) {
        return Err(error!(Argument, "{len} elements are not equal blocks for {count} neighbours"));
    }
    let each = bytes.len() / count.max(1);
    Ok(move |index| bytes.slice(index * each, each).into())
}

fn paired(
    peers: &[Option<Peer>],
    mut block: impl FnMut(usize) -> Data,
) -> impl Iterator<Item = (Peer, Data)> {
    peers.iter().enumerate().filter_map(move |(index, &peer)| Some((peer?, block(index))))
}
