//! Which network lane a job uses.
//!
//! A named lane starts or the job fails. With `auto`, a job that spans nodes takes verbs if every
//! rank can, and else libfabric. Wherever ranks could come to different results they vote, so all
//! go on with the same lane and provider, or all get the same error.

use super::NetworkLane;
use super::network::Network;
use super::ofi::{self, OfiLane};
use super::verbs::VerbsLane;
use super::vote::{announce, tally};
use crate::job::bootstrap::{Bootstrap, Identity, NETWORK_RECORD};
use crate::job::census::Census;
use crate::job::settings::{LaneChoice, Settings};
use crate::{Result, error};

/// Opens the job's network lane, if it needs one, and publishes its address. Collective.
pub(crate) fn open_network(
    bootstrap: &mut dyn Bootstrap,
    census: &Census,
    settings: &Settings,
    open_verbs: impl FnOnce() -> Result<VerbsLane>,
) -> Result<Option<NetworkLane>> {
    let (rank, size, on_node) = (bootstrap.rank(), bootstrap.size(), census.node.len());
    let me = Identity { job: census.job, rank, size };
    let open_ofi = |bootstrap: &mut dyn Bootstrap| {
        let open = |across_hosts| OfiLane::open(me, settings, across_hosts, &census.cpus);
        agree_on_reach(bootstrap, census.spans_hosts, own_loopback, open, OfiLane::provider)
    };
    let lane = match (settings.transport, on_node == size) {
        (LaneChoice::Auto | LaneChoice::Shm, true) => return Ok(None),
        (LaneChoice::Shm, false) => {
            return Err(error!(
                Setting,
                "FARSIDE_TRANSPORT is shm, but only {on_node} of {size} ranks share a node with \
                 rank {rank}. Unset it, or run on one node without FARSIDE_NODE_SIZE"
            ));
        }
        (LaneChoice::Verbs, _) => NetworkLane::Verbs(open_verbs()?),
        (LaneChoice::Ofi, _) => {
            let lane = open_ofi(bootstrap)?;
            NetworkLane::Ofi(
                lane.map_err(|why| error!(Device, "the ofi lane cannot start: {why}"))?,
            )
        }
        (LaneChoice::Auto, false) => match agree(bootstrap, "verbs", open_verbs(), |_| "verbs")? {
            Ok(lane) => NetworkLane::Verbs(lane),
            Err(no_verbs) => {
                let agreed = open_ofi(bootstrap)?;
                NetworkLane::Ofi(fall_back(bootstrap, agreed, &no_verbs)?)
            }
        },
    };
    bootstrap.publish(NETWORK_RECORD, &lane.address())?;
    Ok(Some(lane))
}

/// Settles on libfabric, and has rank 0 say so if that leaves an RDMA device idle.
fn fall_back(
    bootstrap: &mut dyn Bootstrap,
    agreed: Result<OfiLane, String>,
    no_verbs: &str,
) -> Result<OfiLane> {
    let lane = agreed.map_err(|no_ofi| {
        error!(Device, "the job spans nodes, but has no network. Verbs: {no_verbs}. Ofi: {no_ofi}")
    })?;
    let devices = std::fs::read_dir("/sys/class/infiniband").into_iter().flatten().flatten();
    let devices: Vec<_> = devices.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    let is_used = devices.iter().any(|device| ofi::is_on(lane.domain(), device));
    let idle = devices.iter().min().filter(|_| !is_used);
    let rank = bootstrap.rank();
    let ballot = idle.map_or(Ok(String::new()), |device| Err(format!("{device} of rank {rank}")));
    if let (Err(device), 0) = (tally(bootstrap, "idle", ballot)?, rank) {
        let provider = lane.provider();
        crate::error::warn(format_args!(
            "using libfabric's {provider} and not the RDMA device {device}, because \
             {no_verbs}. Set FARSIDE_TRANSPORT to choose a lane yourself"
        ));
    }
    Ok(lane)
}

/// What is equal for processes that reach each other over loopback, if it can be read.
fn own_loopback() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{boot}{}", std::fs::read_link("/proc/self/ns/net").ok()?.display()))
}

/// Agrees on a lane that `open` gives, which is told whether it must reach other hosts. If there is
/// none, a job whose "hosts" all have one `loopback` makes do with any. Collective.
fn agree_on_reach<L>(
    bootstrap: &mut dyn Bootstrap,
    spans_hosts: bool,
    loopback: impl FnOnce() -> Option<String>,
    open: impl Fn(bool) -> Result<L>,
    kind: impl Fn(&L) -> &str,
) -> Result<Result<L, String>> {
    let first = agree(bootstrap, "ofi", open(spans_hosts), &kind)?;
    let Err(objection) = first else { return Ok(first) };
    let own = loopback().ok_or_else(|| error!(Device, "its loopback is unknown"));
    Ok(match agree(bootstrap, "loopback", own, String::as_str)? {
        Ok(_) => agree(bootstrap, "local", open(false), &kind)?.map_err(|_| objection),
        Err(_) => Err(objection),
    })
}

/// Keeps a lane if every rank has opened one of the same `kind`, or else says why not. Collective.
fn agree<L>(
    bootstrap: &mut dyn Bootstrap,
    topic: &str,
    opened: Result<L>,
    kind: impl Fn(&L) -> &str,
) -> Result<Result<L, String>> {
    let opened = opened.map_err(|failure| format!("on rank {}, {failure}", bootstrap.rank()));
    let ballot = opened.as_ref().map(|lane| kind(lane).into()).map_err(String::clone);
    let total = tally(bootstrap, topic, ballot)?;
    let verdict = announce(bootstrap, topic, total)?;
    // This rank's own reason has not been cut short.
    Ok(opened.and_then(|lane| verdict.map(|_| lane)))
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
                let loopback = || Some(machine.to_string());
                agree_on_reach(&mut *node.bootstrap, true, loopback, open, String::as_str).unwrap()
            });
            for (rank, outcome) in outcomes.into_iter().enumerate() {
                let refusal = format!("on rank {rank}, there is only loopback");
                assert_eq!(outcome, if machines == 1 { Ok("tcp".into()) } else { Err(refusal) });
            }
        }
    }
}
