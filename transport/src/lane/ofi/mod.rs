//! The ofi lane: one reliable, unconnected endpoint of libfabric, which is loaded on demand.
//!
//! [`Network`](super::network::Network) promises more order than a provider need give:
//!
//! | Promise | How it is kept |
//! |---|---|
//! | Frames arrive in order | They are numbered, and early ones are set aside. |
//! | Operations complete in order | They retire from a list. |
//! | A frame follows earlier writes | By the provider's order, or else it waits for their delivery. |
//! | A flush proves writes visible | It is a read, which follows them or retires behind them. |
//! | A frame with a serial follows reads | It waits for them. |
//! | It completes once the peer has it | The peer's lane sends a receipt. |

mod alarm;
mod fabric;
#[cfg(feature = "sim")]
pub(crate) mod fuzz;
mod inbound;
mod lane;
mod library;
mod nic;
mod offer;
mod outbound;
mod parting;
mod peer;
mod sharing;
mod slots;
mod sys;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use lane::OfiLane;

use crate::job::bootstrap::Identity;
use crate::job::settings::Settings;
use crate::job::topology::{Cpus, Topology};
use crate::{Result, error};
use library::{Library, keeping_signal_handlers};
use offer::{Offer, Terms};

/// A provider of libfabric that the ofi lane can use, on one of its devices or interfaces.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Provider {
    /// Its name, as `FARSIDE_OFI_PROVIDER` takes it.
    pub name: String,
    /// The device or interface, as `FARSIDE_DEVICE` takes it.
    pub domain: String,
    /// Whether it can reach other machines.
    pub crosses_nodes: bool,
}

/// The providers of this machine, in the order in which a job tries them. Loads libfabric.
///
/// # Errors
///
/// [`ErrorKind::Device`](crate::ErrorKind::Device) if libfabric is missing or too old.
pub fn providers() -> Result<Vec<Provider>> {
    let library = Library::get(1)?;
    let find = |across_hosts| keeping_signal_handlers(|| offer::find(library, None, across_hosts));
    let (all, far) = (find(false)?, find(true)?);
    let mut providers = Vec::new();
    for Offer { terms: Terms { provider, domain, .. }, .. } in all {
        let is_it = |far: &Offer| far.terms.provider == provider && far.terms.domain == domain;
        let crosses_nodes = far.iter().any(is_it);
        let provider = Provider { name: provider, domain, crosses_nodes };
        if !providers.contains(&provider) {
            providers.push(provider);
        }
    }
    Ok(providers)
}

/// The provider and the domain that a rank with `settings` would use, found by opening them.
pub fn preferred_provider(settings: &Settings, across_hosts: bool) -> Result<(String, String)> {
    let lane = OfiLane::open(Identity { job: 0, rank: 0, size: 1 }, settings, across_hosts, &[])?;
    Ok((lane.provider().into(), lane.domain().into()))
}

impl OfiLane {
    /// Opens the best provider that `settings` allow. `across_hosts` says whether the job's ranks
    /// are on more than one machine. `ranks` holds the CPUs of this machine's, up to this one.
    pub fn open(
        me: Identity,
        settings: &Settings,
        across_hosts: bool,
        ranks: &[Cpus],
    ) -> Result<Self> {
        let library = Library::get(me.size)?;
        keeping_signal_handlers(|| Self::open_in(library, me, settings, across_hosts, ranks))
    }

    fn open_in(
        library: Library,
        me: Identity,
        settings: &Settings,
        across_hosts: bool,
        ranks: &[Cpus],
    ) -> Result<Self> {
        let mut offers = offer::find(library, settings.ofi_provider.as_deref(), across_hosts)?;
        let device = settings.device.as_ref();
        offers.retain(|offer| device.is_none_or(|device| is_on(&offer.terms.domain, device)));
        for rivals in offers.chunk_by_mut(|a, b| a.terms.provider == b.terms.provider).take(1) {
            let nics = Vec::from_iter(rivals.iter().map(|offer| offer.terms.nic.as_ref()));
            let nearest = nic::choose(&nics, ranks, Topology::with_devices).unwrap_or(0);
            rivals[..=nearest].rotate_right(1);
        }
        let mut first_failure = None;
        for offer in &offers {
            match Self::on(library, offer, me, settings) {
                Ok(lane) => return Ok(lane),
                Err(failure) => first_failure.get_or_insert(failure),
            };
        }
        Err(first_failure.unwrap_or_else(|| not_found(library, settings, across_hosts)))
    }
}

/// Whether a domain is on `device`. Some providers add a suffix, as in `efa_0-rdm`.
pub(crate) fn is_on(domain: &str, device: &str) -> bool {
    domain.strip_prefix(device).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

fn not_found(library: Library, settings: &Settings, across_hosts: bool) -> crate::Error {
    let named = |how, name: &Option<String>, variable| {
        name.as_ref().map_or(String::new(), |name| format!(" {how} {name} ({variable})"))
    };
    let provider = named("called", &settings.ofi_provider, "FARSIDE_OFI_PROVIDER");
    let device = named("on", &settings.device, "FARSIDE_DEVICE");
    let reach = if across_hosts { " between machines" } else { "" };
    let offers = offer::find(library, None, across_hosts).unwrap_or_default();
    let mut others: Vec<_> =
        offers.iter().map(|it| format!("{} on {}", it.terms.provider, it.terms.domain)).collect();
    others.dedup();
    let others = if others.is_empty() { "none".into() } else { others.join(", ") };
    error!(
        Device,
        "libfabric has no provider{provider}{device} with reliable messages and RMA{reach}. \
         It has {others}; FI_PROVIDER, if it is set, hides the rest"
    )
}
