//! A nonblocking collective or message that owns its buffers.

use crate::Result;
use farside_collectives::Started;
use farside_rma::OneShot;
use farside_transport::{Memory, Watch, Watched, already_concluded, future_by};

/// A collective, a send or a receive that has started, and owns its buffers until it is over. It then
/// yields `B`, which has them. It advances while this rank computes.
///
/// Dropping it never waits. A collective still does its part for the other ranks, a send goes on, and
/// a receive that nothing has matched is cancelled.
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
/// It cannot borrow, so forgetting it frees nothing that is still in use. For borrowed buffers, see
/// [`Comm::scope`](crate::Comm::scope).
///
/// ```compile_fail,E0277
/// # fn step(world: &farside::Comm) -> farside::Result<()> {
/// let mut values = [1, 2];
/// std::mem::forget(world.start_in_place(&farside::Collective::<i32>::broadcast(2, 0), &mut values)?);
/// # Ok(()) }
/// ```
#[must_use = "only waiting gives the buffers back"]
pub struct Running<B> {
    /// Present until its outcome is taken. A message is finished in place, since moving it is slow.
    operation: Option<Operation<B>>,
}

/// Each with what turns its outcome into the program's types.
pub(crate) enum Operation<B> {
    Collective(Started, fn(Result<Vec<Memory>>) -> Result<B>),
    Message(OneShot<B>, fn(&mut OneShot<B>) -> Result<B>),
}

impl<B> Running<B> {
    #[inline]
    pub(crate) fn new(operation: Operation<B>) -> Self {
        Self { operation: Some(operation) }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn test(&self) -> Result<bool> {
        match &self.operation {
            Some(Operation::Collective(started, _)) => started.test(),
            _ => Ok(self.watch().is_none_or(Watch::advance)),
        }
    }

    /// Waits for its end, and returns the buffers.
    #[inline]
    pub fn wait(mut self) -> Result<B> {
        self.conclude()
    }
}

#[doc(hidden)]
impl<B> Watched for Running<B> {
    #[inline(always)]
    fn watch(&self) -> Option<Watch<'_>> {
        match self.operation.as_ref()? {
            Operation::Collective(started, _) => Some(started.watch()),
            Operation::Message(message, _) => message.watch(),
        }
    }

    #[inline(always)]
    fn conclude(&mut self) -> Result<B> {
        let outcome = match &mut self.operation {
            Some(Operation::Message(it, _)) if it.is_idle() => it.finish().map(|(_, value)| value),
            Some(Operation::Message(message, finish)) => finish(message),
            collective => match collective.take() {
                Some(Operation::Collective(started, restore)) => restore(started.wait()),
                _ => Err(already_concluded()),
            },
        };
        std::mem::forget(self.operation.take()); // a finished message owns nothing
        outcome
    }
}

future_by! { impl [B] Running<B> => B; }
