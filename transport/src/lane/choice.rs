//! Which network lane a job uses.
//!
//! A named lane starts or the job fails. With `auto`, a job that spans nodes takes the lane of rank
//! 0's fastest fabric if every rank can, and else the other. Wherever ranks could come to different
//! results they vote, so all go on with the same lane and provider, or all get the same error.

use super::NetworkLane;
use super::network::Network;
use super::ofi::{self, OfiLane};
use super::rails::Rails;
use super::vote::{self, Consent, announce, vote};
use crate::job::bootstrap::{ADDRESS_RECORDS, Bootstrap, Identity, watch};
use crate::job::census::Census;
use crate::job::fabric::Fabric;
use crate::job::settings::{LaneChoice, Settings};
use crate::{Caching, Rank, Result, error};
use std::os::unix::fs::MetadataExt;

const VERBS: &str = ADDRESS_RECORDS[0];
const OFI: &str = ADDRESS_RECORDS[1];

/// A lane that every rank has opened, with what they had to add; or else why not.
type Agreed<L> = Result<(L, Consent), String>;

/// Opens the job's network lane, if it needs one, and publishes its address. Collective.
pub(crate) fn open_network(
    bootstrap: &mut dyn Bootstrap,
    census: &Census,
    settings: &Settings,
    open_verbs: impl FnOnce() -> Result<Rails>,
) -> Result<Option<NetworkLane>> {
    let (rank, size, on_node) = (bootstrap.rank(), bootstrap.size(), census.node.len());
    let me = Identity { job: census.job, rank, size };
    if on_node == size && matches!(settings.transport, LaneChoice::Auto | LaneChoice::Shm) {
        return Ok(None);
    }
    let caching = Caching::start(settings);
    let uncached = matches!(caching, Caching::Impossible(_)).then_some(rank);
    let who = format_args!("rank {rank}");
    let open_verbs = || watch(settings, who, "libibverbs to open a device", open_verbs);
    let open_ofi = |across_hosts| {
        let open = |settings: &Settings| OfiLane::open(me, settings, across_hosts, &census.cpus);
        watch(settings, who, "libfabric to open a provider", || {
            native_to(census.fabric, settings, open).map_or_else(|| open(settings), Ok)
        })
    };
    let try_ofi = |bootstrap: &mut dyn Bootstrap| {
        let opened = open_with_reach(bootstrap, census.spans_hosts, own_loopback, open_ofi)?;
        agree_on_ofi(bootstrap, opened, uncached)
    };
    let (lane, consent) = match settings.transport {
        LaneChoice::Shm => {
            return Err(error!(
                Setting,
                "FARSIDE_TRANSPORT is shm, but only {on_node} of {size} ranks share a node with \
                 rank {rank}. Unset it, or run on one node without FARSIDE_NODE_SIZE"
            ));
        }
        // Only the cache is left to vote on.
        LaneChoice::Verbs => {
            let (lane, own) = (open_verbs()?, Consent { uncached, ..Consent::default() });
            let verdict = match census.wants_cache {
                true => vote(bootstrap, VERBS, Ok(own), &lane.address())?.ok(),
                false => vote::publish_address(bootstrap, VERBS, &lane.address()).map(|()| None)?,
            };
            (NetworkLane::Verbs(lane), verdict.unwrap_or_default())
        }
        LaneChoice::Ofi => match try_ofi(bootstrap)? {
            Ok((lane, consent)) => (NetworkLane::Ofi(lane), consent),
            Err(why) => return Err(error!(Device, "the ofi lane cannot start: {why}")),
        },
        LaneChoice::Auto => {
            let try_verbs = |bootstrap: &mut dyn Bootstrap| {
                let consent = |_: &_| Consent { uncached, ..Consent::default() };
                agree(bootstrap, VERBS, open_verbs(), |_| VERBS, consent)
            };
            fastest(bootstrap, census.fabric, try_verbs, try_ofi)?
        }
    };
    if consent.uncached == Some(rank) {
        caching.warn_if_impossible(rank);
    }
    Ok(Some(lane))
}

/// The address that `rank` has published for the job's `lane`.
pub(crate) fn address_of(
    bootstrap: &mut dyn Bootstrap,
    lane: &NetworkLane,
    rank: Rank,
) -> Result<Vec<u8>> {
    let name = if matches!(lane, NetworkLane::Verbs(_)) { VERBS } else { OFI };
    vote::look_up_address(bootstrap, name, rank)
}

/// The result of `open` with the first provider that is made for `fabric`, that `settings` allow, and
/// that opens.
pub(super) fn native_to<L>(
    fabric: Fabric,
    settings: &Settings,
    open: impl Fn(&Settings) -> Result<L>,
) -> Option<L> {
    let named = settings.ofi_provider.as_deref();
    let mut allowed =
        fabric.providers().iter().filter(|&&it| named.is_none_or(|named| named == it));
    allowed
        .find_map(|&it| open(&Settings { ofi_provider: Some(it.into()), ..settings.clone() }).ok())
}

/// Takes the provider that is made for `fabric`, or else verbs, or else any provider.
fn fastest(
    bootstrap: &mut dyn Bootstrap,
    fabric: Fabric,
    try_verbs: impl FnOnce(&mut dyn Bootstrap) -> Result<Agreed<Rails>>,
    try_ofi: impl Fn(&mut dyn Bootstrap) -> Result<Agreed<OfiLane>>,
) -> Result<(NetworkLane, Consent)> {
    let first = (fabric != Fabric::Verbs).then(|| try_ofi(bootstrap));
    let tried = match first.transpose()? {
        Some(Ok((lane, consent))) if fabric.providers().contains(&lane.provider()) => {
            return Ok((NetworkLane::Ofi(lane), consent));
        }
        tried => tried,
    };
    let is_first = bootstrap.rank() == 0;
    let verbs = try_verbs(bootstrap)?;
    if let (Some(tried), true) = (&tried, is_first) {
        let why = tried.as_ref().map_or_else(String::clone, |_| {
            format!("libfabric cannot open its provider {}", fabric.providers().join(" or "))
        });
        error::warn(format_args!(
            "not using the fastest fabric, {fabric:?}, at its full speed, because {why}. Set \
             FARSIDE_TRANSPORT to choose a lane yourself"
        ));
    }
    let no_verbs = match verbs {
        Ok((lane, consent)) => return Ok((NetworkLane::Verbs(lane), consent)),
        Err(why) => why,
    };
    let ofi = tried.map_or_else(|| try_ofi(bootstrap), Ok)?;
    let (lane, consent) = ofi.map_err(|no_ofi| {
        error!(Device, "the job spans nodes, but has no network. Verbs: {no_verbs}. Ofi: {no_ofi}")
    })?;
    if is_first && !consent.remark.is_empty() {
        let (provider, idle) = (lane.provider(), &consent.remark);
        error::warn(format_args!(
            "using libfabric's {provider} and not the RDMA device {idle}, because {no_verbs}. Set \
             FARSIDE_TRANSPORT to choose a lane yourself"
        ));
    }
    Ok((NetworkLane::Ofi(lane), consent))
}

/// What is equal for processes that reach each other over loopback, if it can be read.
fn own_loopback() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::metadata("/proc/self/ns/net").ok()?.ino();
    // It must fit a remark. The first digits of the boot id are random enough.
    Some(format!("{boot:.18}{namespace}"))
}

/// The lane that `open` gives, which is told whether it must reach other hosts. If rank 0 has none
/// that does, the ranks that share its `loopback` make do with any, and the others fail. Collective.
fn open_with_reach<L>(
    bootstrap: &mut dyn Bootstrap,
    spans_hosts: bool,
    loopback: impl FnOnce() -> Option<String>,
    open: impl Fn(bool) -> Result<L>,
) -> Result<Result<L>> {
    let first = open(spans_hosts);
    if !spans_hosts {
        return Ok(first);
    }
    let own = loopback();
    let resort = own.clone().filter(|_| first.is_err()).ok_or_else(String::new);
    Ok(match announce(bootstrap, "loopback", resort)? {
        Err(_) => first,
        Ok(theirs) if own.as_ref() == Some(&theirs) => open(false).or(first),
        Ok(_) => first.and(Err(error!(Device, "rank 0 has no provider that reaches other hosts"))),
    })
}

/// The remark names an RDMA device, if the lane leaves all of some rank's idle.
fn agree_on_ofi(
    bootstrap: &mut dyn Bootstrap,
    opened: Result<OfiLane>,
    uncached: Option<Rank>,
) -> Result<Agreed<OfiLane>> {
    let rank = bootstrap.rank();
    agree(bootstrap, OFI, opened, OfiLane::provider, |lane| {
        let devices = std::fs::read_dir("/sys/class/infiniband").into_iter().flatten().flatten();
        let devices = Vec::from_iter(devices.map(|it| it.file_name().display().to_string()));
        let is_used = devices.iter().any(|device| ofi::is_on(lane.domain(), device));
        let idle = devices.iter().min().filter(|_| !is_used);
        let remark = idle.map(|device| format!("{device} of rank {rank}")).unwrap_or_default();
        Consent { remark, uncached }
    })
}

/// Keeps a lane if every rank has opened one of the same `kind`, and then has published its address
/// under `name`. Collective.
fn agree<L: Network>(
    bootstrap: &mut dyn Bootstrap,
    name: &str,
    opened: Result<L>,
    kind: impl Fn(&L) -> &str,
    consent: impl FnOnce(&L) -> Consent,
) -> Result<Agreed<L>> {
    let rank = bootstrap.rank();
    let opened = opened.map_err(|failure| format!("on rank {rank}, {failure}"));
    // Rank 0 goes first. If it has no such lane, as on a cluster without one, nobody else votes.
    let own = opened.as_ref().map(|lane| kind(lane).into()).map_err(String::clone);
    let verdict = match announce(bootstrap, &format!("{name}kind"), own)? {
        Ok(wanted) => {
            let ballot = match &opened {
                Ok(lane) if kind(lane) == wanted => Ok(consent(lane)),
                Ok(lane) => Err(format!(
                    "on rank {rank}, the provider is {}, but on rank 0 it is {wanted}. Name one \
                     that all have in FARSIDE_OFI_PROVIDER",
                    kind(lane)
                )),
                Err(why) => Err(why.clone()),
            };
            vote(bootstrap, name, ballot, &opened.as_ref().map(L::address).unwrap_or_default())?
        }
        Err(objection) => Err(objection),
    };
    // This rank's own reason has not been cut short.
    Ok(opened.and_then(|lane| Ok((lane, verdict?))))
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::*;
    use crate::lane::sim::Sim;

    #[test]
    fn only_hosts_with_one_loopback_may_use_it() {
        for machines in [1, 2] {
            let outcomes = Sim::new(0).run(4, |mut node| {
                let machine = node.bootstrap.rank() % machines;
                let open = |across_hosts| match across_hosts {
                    true => Err(error!(Device, "there is only loopback")),
                    false => Ok(String::from("tcp")),
                };
                let (job, loopback) = (&mut *node.bootstrap, || Some(machine.to_string()));
                let opened = open_with_reach(job, true, loopback, open).unwrap();
                let ballot = opened.map(|remark| Consent { remark, uncached: None });
                vote(job, OFI, ballot.map_err(|why| why.to_string()), &[1])
                    .unwrap()
                    .map(|it| it.remark)
            });
            let refusal = Err("there is only loopback".into());
            assert_eq!(outcomes, vec![if machines == 1 { Ok("tcp".into()) } else { refusal }; 4]);
        }
    }
}
