//! The verbs lane: a bounded number of reliable connections, made on use, over one shared receive queue.
//!
//! Everything here is written against [`device::Device`], so the code that runs on a NIC is the
//! code that runs on `sim`.

mod admission;
mod budget;
mod closing;
mod connection;
mod credits;
#[cfg_attr(not(any(feature = "verbs", feature = "sim")), allow(dead_code))]
pub(crate) mod device;
mod frames;
#[cfg(feature = "sim")]
pub(crate) mod fuzz;
mod gather;
mod handshake;
#[cfg(feature = "verbs")]
mod ibverbs;
mod inbound;
mod lane;
mod mail;
mod nic;
mod partners;
mod pool;
mod replies;
mod ring;
mod send_queue;
mod sizes;
#[cfg(test)]
mod tests;
mod wire;
mod work;

pub(crate) use budget::Budget;
pub use budget::usual_connections;
#[cfg(feature = "verbs")]
pub(crate) use ibverbs::{Doorbell, survey::survey};
pub(crate) use lane::VerbsLane;

use crate::Result;
use crate::job::settings::Settings;
use crate::job::topology::Cpus;
use crate::lane::rails::Ports;

/// The fastest ports that `settings` allow. `ranks` holds the CPUs of this machine's ranks, up to
/// this one.
#[cfg(feature = "verbs")]
pub(crate) fn find_ports(settings: &Settings, ranks: &[Cpus]) -> Result<Ports> {
    let (ports, wanted) = ibverbs::LocalPort::find(settings, ranks)?;
    let open = move |port: usize| Ok(Box::new(ibverbs::Ibverbs::open(ports[port].clone())?) as _);
    Ok(Ports { wanted, open: Box::new(open), memlock_left: crate::memory::cache::memlock_left })
}

/// Opens the nearest of those.
#[cfg(test)]
fn open_device(settings: &Settings, ranks: &[Cpus]) -> Result<Box<dyn device::Device>> {
    find_ports(settings, ranks).and_then(|mut ports| (ports.open)(ports.wanted[0]))
}

/// No queue pair has one, for want of libibverbs.
#[cfg(not(feature = "verbs"))]
#[derive(Clone, Copy, Debug)]
pub(crate) enum Doorbell {}

#[cfg(not(feature = "verbs"))]
impl Doorbell {
    unsafe fn post(self, _: &device::Request, _: &[device::Buffer]) -> std::io::Result<()> {
        match self {}
    }
}

/// Fails, for want of libibverbs.
#[cfg(not(feature = "verbs"))]
pub(crate) fn find_ports(_: &Settings, _: &[Cpus]) -> Result<Ports> {
    Err(not_built())
}

/// Finds nothing, for want of libibverbs.
#[cfg(not(feature = "verbs"))]
pub(crate) fn survey(_: &Settings, _: &[Cpus]) -> crate::lane::survey::Survey {
    crate::lane::survey::Survey { devices: Vec::new(), rails: Err(not_built()) }
}

#[cfg(not(feature = "verbs"))]
fn not_built() -> crate::Error {
    crate::error!(
        Device,
        "this build of farside has no verbs. Rebuild it with the cargo feature `verbs`, or run on \
         one node with FARSIDE_TRANSPORT=shm"
    )
}
