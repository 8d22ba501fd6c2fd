//! The lanes. A lane only moves bytes: every protocol is written once, above them.

pub(crate) mod choice;
mod either;
mod frame;
pub(crate) mod further;
pub(crate) mod gather;
pub(crate) mod network;
pub(crate) mod ofi;
pub(crate) mod rails;
pub(crate) mod shm;
#[cfg(feature = "sim")]
pub mod sim;
pub mod survey;
pub(crate) mod verbs;
mod vote;

pub(crate) use either::NetworkLane;
pub(crate) use frame::{Encode, HEAD_MAX, Head, Payload, put_head};

use crate::Result;
use network::{Channel, Network};
use shm::ShmLane;

/// Every lane carries a frame whose body has this many bytes.
pub(crate) const BODY_MAX: usize = 8192;

/// The way to one peer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Route {
    /// The mailbox of this member of the node.
    Shm(usize),
    Network(Channel),
}

impl Route {
    /// The longest body of one frame.
    #[inline]
    pub fn body_max(self) -> usize {
        match self {
            Self::Shm(_) => ShmLane::BODY_MAX,
            Self::Network(_) => BODY_MAX,
        }
    }
}

/// The lanes of one rank. Shared memory is always open, if only for the rank itself.
pub(crate) struct Lanes {
    pub shm: ShmLane,
    pub network: Option<NetworkLane>,
}

impl Lanes {
    /// The lane of a [`Route::Network`].
    #[inline(always)]
    pub fn network(&mut self) -> &mut NetworkLane {
        self.network.as_mut().expect("routes exist only while their lane is open")
    }

    /// As [`Network::send`]. A mailbox has the frame at once, and reports no `serial`.
    ///
    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline(never)]
    pub unsafe fn send(
        &mut self,
        route: Route,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        // SAFETY: the caller keeps the body readable.
        unsafe { self.send_inline(route, head, body, serial) }
    }

    /// The same, compiled into a caller that knows the length of its head.
    ///
    /// # Safety
    /// `body` must be valid for reads during the call.
    #[inline(always)]
    pub unsafe fn send_inline(
        &mut self,
        route: Route,
        head: &[u8],
        body: impl Payload,
        serial: Option<u64>,
    ) -> Result<bool> {
        // SAFETY: the caller keeps the body readable.
        unsafe {
            match route {
                Route::Shm(member) => Ok(self.shm.send(member, head, body)),
                Route::Network(channel) => self.network().send(channel, head, body, serial),
            }
        }
    }
}
