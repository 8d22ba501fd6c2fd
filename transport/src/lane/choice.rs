//! Which network lane a job uses.
//!
//! A named lane starts or the job fails. With `auto`, a job that spans nodes takes verbs if every
//! rank can, and else libfabric. Wherever ranks could come to different results they vote, so all
//! go on with the same lane and provider, or all get the same error.

use super::NetworkLane;
use super::network::Network;
use super::ofi::{self, OfiLane};
use super::verbs::VerbsLane;
use crate::bootstrap::{Bootstrap, RECORD_MAX};
use crate::census::Census;
use crate::endpoint::{Identity, NETWORK_RECORD};
use crate::settings::{LaneChoice, Settings};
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
    let open_ofi = || OfiLane::open(me, settings, census.spans_hosts);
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
    bootstrap.publish("idle", &record(idle.map_or(Ok(""), |device| Err(device))))?;
    if bootstrap.rank() == 0
        && let Some((rank, device)) = first_objection(bootstrap, "idle", "")?
    {
        let provider = lane.provider();
        eprintln!(
            "farside: using libfabric's {provider} and not the RDMA device {device} of rank \
             {rank}, because {no_verbs}. Set FARSIDE_TRANSPORT to choose a lane yourself"
        );
    }
    Ok(lane)
}

/// Keeps a lane if every rank has opened one of the same `kind`, or else says why not. Collective.
///
/// Only rank 0 reads every ballot, so the launcher's work grows with the job and not its square.
fn agree<L>(
    bootstrap: &mut dyn Bootstrap,
    topic: &str,
    opened: Result<L>,
    kind: impl Fn(&L) -> &str,
) -> Result<Result<L, String>> {
    let failure = opened.as_ref().err().map(ToString::to_string).unwrap_or_default();
    let ballot = opened.as_ref().map(kind).map_err(|_| &*failure);
    bootstrap.publish(topic, &record(ballot))?;
    let objection = match bootstrap.rank() {
        0 => first_objection(bootstrap, topic, ballot.unwrap_or_default())?,
        _ => None,
    };
    let objection = objection.map(|(rank, why)| format!("on rank {rank}, {why}"));
    let verdict = format!("{topic}verdict");
    bootstrap.publish(&verdict, &record(objection.as_deref().map_or(Ok(""), Err)))?;
    Ok(match (opened, read(&bootstrap.lookup(&verdict, 0)?)) {
        // This rank's own reason has not been cut short.
        (Err(_), _) => Err(format!("on rank {}, {failure}", bootstrap.rank())),
        (Ok(lane), verdict) => verdict.map(|_| lane),
    })
}

/// The first rank whose ballot is not `Ok(expected)`, and what it has to say.
fn first_objection(
    bootstrap: &mut dyn Bootstrap,
    topic: &str,
    expected: &str,
) -> Result<Option<(usize, String)>> {
    for rank in 0..bootstrap.size() {
        let objection = match read(&bootstrap.lookup(topic, rank)?) {
            Ok(kind) if kind == expected => continue,
            Ok(kind) => format!(
                "the provider is {kind}, but on rank 0 it is {expected}. Name one that all have \
                 in FARSIDE_OFI_PROVIDER"
            ),
            Err(why) => why,
        };
        return Ok(Some((rank, objection)));
    }
    Ok(None)
}

fn record(ballot: Result<&str, &str>) -> Vec<u8> {
    let (Ok(text) | Err(text)) = ballot;
    std::iter::once(u8::from(ballot.is_ok())).chain(text.bytes()).take(RECORD_MAX).collect()
}

fn read(record: &[u8]) -> Result<String, String> {
    let text = String::from_utf8_lossy(record.get(1..).unwrap_or_default()).into_owned();
    if record.first() == Some(&1) { Ok(text) } else { Err(text) }
}
