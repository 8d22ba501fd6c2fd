//! What ranks learn of each other at start-up: the job's name, and who shares this node.

use crate::bootstrap::Bootstrap;
use crate::key::WIRE_VERSION;
use crate::lane::shm::node::Address;
use crate::settings::{LaneChoice, Settings};
use crate::{Rank, Result, error};
use bytemuck::{Pod, Zeroable};
use rustix::thread::sched_getaffinity;
use std::os::unix::fs::MetadataExt;

const RECORD: &str = "rank";

/// What each rank publishes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    version: u8,
    transport: u8,
    unused: [u8; 6],
    node_size: [u8; 8],
    /// Rank 0's is the job's.
    nonce: [u8; 8],
    /// Equal for ranks that can open each other's descriptors.
    host: HostId,
    /// The CPUs that the rank may run on.
    cpus: [u64; 16],
    address: Address,
}

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
struct HostId {
    boot: [u8; 40],
    pid_namespace: u64,
}

impl HostId {
    fn here() -> std::io::Result<Self> {
        let mut boot = std::fs::read("/proc/sys/kernel/random/boot_id")?;
        boot.resize(40, 0);
        let pid_namespace = std::fs::metadata("/proc/self/ns/pid")?.ino();
        Ok(Self { boot: bytemuck::pod_read_unaligned(&boot), pid_namespace })
    }
}

pub(crate) struct Census {
    pub job: u64,
    /// The ranks to share memory with, ascending, this one included.
    pub node: Vec<(Rank, Address)>,
    /// Whether this rank's CPUs must serve more ranks than there are of them.
    pub crowded: bool,
}

impl Census {
    /// Collective over the job.
    pub fn take(
        bootstrap: &mut dyn Bootstrap,
        settings: &Settings,
        nonce: u64,
        address: Address,
    ) -> Result<Self> {
        let allowed = sched_getaffinity(None).ok();
        let may_use = |cpu: usize| allowed.is_none_or(|set| set.is_set(cpu));
        let mine = Record {
            version: WIRE_VERSION,
            transport: settings.transport as u8,
            unused: [0; 6],
            node_size: (settings.node_size.unwrap_or(0) as u64).to_le_bytes(),
            nonce: nonce.to_le_bytes(),
            host: HostId::here()
                .map_err(|e| error!(Resource, "farside needs /proc mounted: {e}"))?,
            cpus: std::array::from_fn(|word| {
                (0..64).map(|bit| u64::from(may_use(64 * word + bit)) << bit).sum()
            }),
            address,
        };
        bootstrap.publish(RECORD, bytemuck::bytes_of(&mine))?;

        let me = bootstrap.rank();
        let job = u64::from_le_bytes(mine.look_up(bootstrap, 0)?.nonce);
        let mut on_host = Vec::new();
        for rank in bootstrap.node_ranks()?.unwrap_or_else(|| (0..bootstrap.size()).collect()) {
            let record = mine.look_up(bootstrap, rank)?;
            if record.host == mine.host && rank != me {
                on_host.push((rank, record));
            }
        }
        on_host.insert(on_host.partition_point(|&(rank, _)| rank < me), (me, mine));

        let group = match settings.transport {
            LaneChoice::Verbs => 1,
            LaneChoice::Auto | LaneChoice::Shm => settings.node_size.unwrap_or(usize::MAX),
        };
        let together = on_host.iter().filter(|(rank, _)| rank / group == me / group);
        Ok(Self {
            job,
            node: together.map(|(rank, record)| (*rank, record.address)).collect(),
            crowded: is_crowded(&mine.cpus, on_host.iter().map(|(_, record)| &record.cpus)),
        })
    }
}

impl Record {
    /// The record of `rank`, if it agrees with this one.
    fn look_up(&self, bootstrap: &mut dyn Bootstrap, rank: Rank) -> Result<Self> {
        let me = bootstrap.rank();
        let theirs = bytemuck::try_pod_read_unaligned::<Self>(&bootstrap.lookup(RECORD, rank)?);
        let differ = |what| error!(Mismatch, "ranks {rank} and {me} must have the same {what}");
        match theirs {
            Ok(theirs) if theirs.version == self.version => match theirs {
                _ if theirs.transport != self.transport => Err(differ("FARSIDE_TRANSPORT")),
                _ if theirs.node_size != self.node_size => Err(differ("FARSIDE_NODE_SIZE")),
                _ => Ok(theirs),
            },
            _ => Err(differ("version of farside")),
        }
    }
}

/// Whether the ranks that may run on any of `mine` outnumber all the CPUs that they may run on.
fn is_crowded<'a>(mine: &[u64; 16], all: impl Iterator<Item = &'a [u64; 16]>) -> bool {
    let (mut rivals, mut cpus) = (0, [0; 16]);
    for theirs in all.filter(|theirs| theirs.iter().zip(mine).any(|(a, b)| a & b != 0)) {
        rivals += 1;
        cpus.iter_mut().zip(theirs).for_each(|(all, more)| *all |= more);
    }
    rivals > cpus.iter().map(|word| word.count_ones()).sum::<u32>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn crowding_counts_only_ranks_that_compete() {
        let crowded = |masks: &[u64]| {
            let masks: Vec<_> =
                masks.iter().map(|&m| std::array::from_fn(|i| m * u64::from(i == 3))).collect();
            super::is_crowded(&masks[0], masks.iter())
        };
        assert!(!crowded(&[0b01, 0b10]));
        assert!(!crowded(&[0b11, 0b11]));
        assert!(!crowded(&[0b01, 0b10, 0b10]));
        assert!(crowded(&[0b01, 0b01, 0b10]));
        assert!(crowded(&[0b11, 0b11, 0b11]));
    }
}
