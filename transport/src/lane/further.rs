//! The network lanes of a rank's further workers.

use super::NetworkLane;
use super::network::Network;
use super::ofi::OfiLane;
use super::rails::Rails;
use super::vote::{publish_address, vote};
use crate::job::bootstrap::{ADDRESS_RECORDS, Bootstrap, Identity, record_name};
use crate::job::census::Census;
use crate::job::settings::Settings;
use crate::{Result, error};

/// Opens a lane like the `first` for each further worker, and publishes their addresses. If any rank
/// cannot, as when locked memory is short, all go on without. Collective.
pub(crate) fn open_further(
    bootstrap: &mut dyn Bootstrap,
    census: &Census,
    settings: &Settings,
    first: &NetworkLane,
    mut open_verbs: impl FnMut(usize) -> Result<Rails>,
) -> Result<Vec<NetworkLane>> {
    if census.workers == 1 {
        return Ok(Vec::new());
    }
    let me = Identity { job: census.job, rank: bootstrap.rank(), size: bootstrap.size() };
    let open = |worker| match first {
        NetworkLane::Verbs(_) => open_verbs(worker).map(NetworkLane::Verbs),
        NetworkLane::Ofi(first) => {
            let alike =
                Settings { ofi_provider: Some(first.provider().into()), ..settings.clone() };
            OfiLane::open(me, &alike, census.spans_hosts, &census.cpus).map(NetworkLane::Ofi)
        }
    };
    let opened: Result<Vec<_>> = (1..census.workers).map(open).collect();
    let objection = |why| format!("on rank {}, {why}", me.rank);
    let ballot = opened.as_ref().map(|_| Default::default()).map_err(objection);
    if let Err(why) = vote(bootstrap, "workers", ballot, &[])? {
        if me.rank == 0 && settings.workers.is_some() {
            error::warn(format_args!(
                "each rank has one worker, whatever FARSIDE_WORKERS says, because {why}"
            ));
        }
        return Ok(Vec::new());
    }
    let lanes = opened?;
    let name = ADDRESS_RECORDS[usize::from(matches!(first, NetworkLane::Ofi(_)))];
    for (lane, worker) in lanes.iter().zip(1..) {
        publish_address(bootstrap, &record_name(name, worker), &lane.address())?;
    }
    Ok(lanes)
}
