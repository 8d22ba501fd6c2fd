//! A nonblocking collective.

use crate::Result;
use farside_collectives::Started;
use farside_transport::Memory;

/// A collective that has started, and owns its buffers `B` until it is over. It advances while this
/// rank computes. If it is dropped, it still does its part for the other ranks.
///
/// ```
/// use farside::{Collective, Op};
/// # farside::run(|world| {
/// let sum = world.start_in_place(&Collective::allreduce(2, Op::Sum), vec![1, 2])?;
/// // Compute here.
/// assert_eq!(sum.wait()?, [world.size(), 2 * world.size()]);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
///
/// It cannot borrow, so forgetting it frees nothing that is still in use:
///
/// ```compile_fail,E0277
/// # fn step(world: &farside::Comm) -> farside::Result<()> {
/// let mut values = [1, 2];
/// std::mem::forget(world.start_in_place(&farside::Collective::<i32>::broadcast(2, 0), &mut values)?);
/// # Ok(()) }
/// ```
#[must_use = "only waiting gives the buffers back"]
pub struct Running<B> {
    started: Started,
    restore: fn(Vec<Memory>) -> B,
}

impl<B> Running<B> {
    pub(crate) fn new(started: Started, restore: fn(Vec<Memory>) -> B) -> Self {
        Self { started, restore }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn test(&self) -> Result<bool> {
        self.started.test()
    }

    /// Waits for its end, and returns the buffers.
    pub fn wait(self) -> Result<B> {
        self.started.wait().map(self.restore)
    }
}
