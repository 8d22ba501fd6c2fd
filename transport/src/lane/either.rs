//! The network lane that a job chose. An enum keeps calls direct, where a trait object would not.

use super::gather::Gather;
use super::network::{Channel, Event, Network, Registration, Rights, Transfer};
use super::ofi::OfiLane;
use super::rails::Rails;
use crate::lane::Payload;
use crate::{Rank, Raw, Result, Stats};
use std::os::fd::OwnedFd;
use std::time::Duration;

// There is one per rank, and boxing either would add a load to every operation.
#[allow(clippy::large_enum_variant)]
pub(crate) enum NetworkLane {
    Verbs(Rails),
    Ofi(OfiLane),
}

impl NetworkLane {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Verbs(_) => "verbs",
            Self::Ofi(_) => "ofi",
        }
    }
}

/// Writes methods that pass their arguments on to whichever lane this is.
macro_rules! forward {
    ($receiver:ty: $(
        $([$unsafe:tt])? fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;
    )+) => {$(
        #[inline(always)]
        $($unsafe)? fn $name(self: $receiver, $($argument: $type),*) $(-> $result)? {
            // SAFETY: the arguments pass unchanged, and the caller keeps the memory that they name
            // valid for as long as this method of `Network` lets any lane use it.
            $($unsafe)? {
                match self {
                    Self::Verbs(lane) => lane.$name($($argument),*),
                    Self::Ofi(lane) => lane.$name($($argument),*),
                }
            }
        }
    )+};
}

impl Network for NetworkLane {
    forward! { &Self:
        fn address() -> Vec<u8>;
        fn has_atomics() -> bool;
        fn inline_max() -> usize;
        fn event_fds() -> Result<Vec<OwnedFd>>;
        fn stats() -> Stats;
    }
    forward! { &mut Self:
        fn connect(rank: Rank, address: &[u8]) -> Result<Channel>;
        [unsafe] fn register(memory: Raw, rights: Rights) -> Result<Registration>;
        fn deregister(registration: Registration);
        [unsafe] fn send(to: Channel, head: &[u8], body: impl Payload, serial: Option<u64>) -> Result<bool>;
        [unsafe] fn write_and_send(to: Channel, write: &Transfer, serial: u64, head: &[u8]) -> Result<bool>;
        [unsafe] fn gather(to: Channel, gather: &mut Gather, serial: u64) -> Result<bool>;
        fn flush(channel: Channel, serial: u64) -> Result<bool>;
        fn probe(channel: Channel, serial: u64) -> Result<()>;
        fn depart() -> Result<bool>;
        fn poll(sink: &mut impl FnMut(Event<'_>)) -> Result<bool>;
        fn wake(channel: Channel) -> Result<()>;
        fn warn(channel: Channel, culprit: Rank);
        fn tick(now: Duration) -> Result<bool>;
        fn arm(everything: bool) -> Result<()>;
    }

    #[inline(always)]
    unsafe fn transfer(&mut self, to: Channel, transfer: &Transfer, serial: u64) -> Result<usize> {
        // SAFETY: the caller keeps the memory valid until the operation completes.
        unsafe {
            match self {
                Self::Verbs(lane) => lane.transfer(to, transfer, serial),
                // A copy, so that the way to verbs keeps it in registers.
                Self::Ofi(lane) => lane.transfer(to, &Transfer { ..*transfer }, serial),
            }
        }
    }
}
