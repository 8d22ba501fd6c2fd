//! A persistent collective on typed buffers.

use crate::{Buffer, Pod, Result, Storage};
use bytemuck::cast_slice_mut;
use farside_rma::only;
use farside_transport::{Memory, Watch, Watched, future_by};
use std::marker::PhantomData;

/// A collective that was planned once and runs any number of times. It owns its two buffers.
///
/// | Call | Send buffer afterwards | Receive buffer afterwards |
/// |---|---|---|
/// | [`start_recv`](Self::start_recv) | yours | the library's |
/// | [`start`](Self::start) (implies `start_recv`) | the library's | the library's |
/// | [`wait_recv`](Self::wait_recv), or a true [`test_recv`](Self::test_recv) | the library's | yours |
/// | [`wait`](Self::wait) (implies `wait_recv`) | yours | yours |
///
/// Plain `start` and `wait` are enough, and ranks may mix the two styles. Plans may start in any
/// order. A started plan advances while this rank computes. Dropping a plan never waits.
///
/// Asking for a buffer that is the library's gives [`ErrorKind::Phase`](crate::ErrorKind::Phase)
/// and changes nothing. Keeping one across the call that hands it over does not compile:
///
/// ```compile_fail,E0499
/// # fn step(plan: &mut farside::Plan<f64>) -> farside::Result<()> {
/// let input = plan.send_buf()?;
/// plan.start()?;
/// input[0] = 1.0;
/// # Ok(()) }
/// ```
///
/// ```compile_fail,E0499
/// # fn step(plan: &mut farside::Plan<f64>) -> farside::Result<f64> {
/// let result = plan.wait()?;
/// plan.start_recv()?;
/// Ok(result[0])
/// # }
/// ```
pub struct Plan<T, S = Buffer<T>> {
    bytes: farside_collectives::Plan,
    storage: PhantomData<(T, S)>,
}

/// The two buffers that a collective was given.
pub(crate) fn both<T, S: Storage<T>>(mut memories: Vec<Memory>) -> (S, S) {
    let recv = only(memories.split_off(1));
    (only(memories), recv)
}

impl<T: Pod, S: Storage<T>> Plan<T, S> {
    pub(crate) fn new(bytes: farside_collectives::Plan) -> Self {
        Self { bytes, storage: PhantomData }
    }

    /// The send buffer, until `start`. It keeps its contents between runs.
    #[inline]
    pub fn send_buf(&mut self) -> Result<&mut [T]> {
        self.bytes.send_buf().map(cast_slice_mut)
    }

    /// The receive buffer, from `wait_recv` until the next run begins.
    #[inline]
    pub fn recv_buf(&mut self) -> Result<&mut [T]> {
        self.bytes.recv_buf().map(cast_slice_mut)
    }

    /// The send and the receive buffer at once, between runs.
    #[inline]
    pub fn buffers(&mut self) -> Result<(&mut [T], &mut [T])> {
        self.bytes.buffers().map(|(send, recv)| (cast_slice_mut(send), cast_slice_mut(recv)))
    }

    /// Hands over the receive buffer early, so that peers can write straight into it while this
    /// rank prepares its input. It never waits.
    #[inline]
    pub fn start_recv(&mut self) -> Result<()> {
        self.bytes.start_recv()
    }

    /// Hands over both buffers, and does what can be done at once. It never waits.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        self.bytes.start()
    }

    /// Whether the receive buffer is filled and yours again. Before `start` it is not.
    #[inline]
    pub fn test_recv(&mut self) -> Result<bool> {
        self.bytes.test_recv()
    }

    /// Waits for the receive buffer, and returns it. Sends may still be in flight.
    #[inline]
    pub fn wait_recv(&mut self) -> Result<&mut [T]> {
        self.bytes.wait_recv()?;
        self.recv_buf()
    }

    /// Ends the run if it is over, and says whether the plan is between runs.
    #[inline]
    pub fn test(&mut self) -> Result<bool> {
        self.bytes.test()
    }

    /// Waits for the end of the run, if one is under way, and returns the receive buffer.
    #[inline]
    pub fn wait(&mut self) -> Result<&mut [T]> {
        self.bytes.wait()?;
        self.recv_buf()
    }

    /// Ends the plan, and returns the send and the receive buffer once no peer can reach them. Its
    /// partners' programs need not take part. Those that still need it get an error.
    pub fn into_buffers(self) -> Result<(S, S)> {
        self.bytes.close().map(both)
    }
}

#[doc(hidden)]
impl<T: Pod, S: Storage<T>> Watched for Plan<T, S> {
    #[inline]
    fn watch(&self) -> Option<Watch<'_>> {
        self.bytes.watch()
    }

    #[inline]
    fn conclude(&mut self) -> Result<()> {
        self.bytes.wait()
    }
}

future_by! { impl [T: Pod, S: Storage<T>] Plan<T, S> => (); }
