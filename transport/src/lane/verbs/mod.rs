//! The verbs lane: reliable connections, made on first use, over one shared receive queue.
//!
//! Everything here is written against [`device::Device`], so the code that runs on a NIC is the
//! code that runs on `sim`.

mod connection;
#[cfg_attr(not(any(feature = "verbs", feature = "sim")), allow(dead_code))]
pub(crate) mod device;
mod gather;
mod handshake;
#[cfg(feature = "verbs")]
mod ibverbs;
mod lane;
mod nic;
mod pool;
mod send_queue;
mod sizes;
#[cfg(test)]
mod tests;
mod wire;
mod work;

#[allow(unused_imports)]
pub(crate) use lane::VerbsLane;

use crate::Result;
use crate::settings::Settings;
use device::Device;

/// Opens the port that `settings` name, or else the first active one.
#[cfg(feature = "verbs")]
pub(crate) fn open_device(settings: &Settings) -> Result<Box<dyn Device>> {
    Ok(Box::new(ibverbs::Ibverbs::open(settings)?))
}

/// Fails, for want of libibverbs.
#[cfg(not(feature = "verbs"))]
pub(crate) fn open_device(_: &Settings) -> Result<Box<dyn Device>> {
    Err(crate::error!(
        Device,
        "this build of farside has no verbs. Rebuild it with the cargo feature `verbs`, or run on \
         one node with FARSIDE_TRANSPORT=shm"
    ))
}
