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
    let open_ofi = || OfiLane::open(me, settings, census.spans_hosts, &census.cpus);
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
            let lane = agree(bootstrap, "ofi", open_ofi(), OfiLane::provider)?;
            NetworkLane::Ofi(
                lane.map_err(|why| error!(Device, "the ofi lane cannot start: {why}"))?,
            )
        }
        (LaneChoice::Auto, false) => match agree(bootstrap, "verbs", open_verbs(), |_| "verbs")? {
            Ok(lane) => NetworkLane::Verbs(lane),
            Err(no_verbs) => NetworkLane::Ofi(fall_back(bootstrap, open_ofi(), &no_verbs)?),
        },
    };
    bootstrap.publish(NETWORK_RECORD, &lane.address())?;
    Ok(Some(lane))
}

/// Settles on libfabric, and has rank 0 say so if that leaves an RDMA device idle.
fn fall_back(
    bootstrap: &mut dyn Bootstrap,
    opened: Result<OfiLane>,
    no_verbs: &str,
) -> Result<OfiLane> {
    let lane = agree(bootstrap, "ofi", opened, OfiLane::provider)?.map_err(|no_ofi| {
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
