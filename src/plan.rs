//! A persistent collective on typed buffers.

use crate::{Pod, Result};
use bytemuck::cast_slice_mut;
use farside_collectives::{Collective, Team};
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
pub struct Plan<T> {
    bytes: farside_collectives::Plan,
    element: PhantomData<T>,
}

impl<T: Pod> Plan<T> {
    pub(crate) fn new(team: &Team, collective: Collective<'_>) -> Result<Self> {
        Self::of(team.plan(collective))
    }

    pub(crate) fn of(bytes: Result<farside_collectives::Plan>) -> Result<Self> {
        const { assert!(align_of::<T>() <= 4096, "an element is aligned to a page at most") };
        Ok(Self { bytes: bytes?, element: PhantomData })
    }

    /// The send buffer, until `start`. It begins zeroed, and keeps its contents between runs.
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
        self.bytes.wait_recv().map(cast_slice_mut)
    }

    /// Waits for the end of the run, if one is under way, and returns the receive buffer.
    #[inline]
    pub fn wait(&mut self) -> Result<&mut [T]> {
        self.bytes.wait().map(cast_slice_mut)
    }
}
