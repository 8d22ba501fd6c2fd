//! What ranks learn of each other at start-up: the job's name, and who shares this node.

use crate::job::bootstrap::{Bootstrap, watch};
use crate::job::fabric::Fabric;
use crate::job::limits::exhausted;
use crate::job::packing::{pack, unpack};
use crate::job::settings::{LaneChoice, Settings, VARIABLES, Variable};
use crate::job::threading::Threading;
use crate::job::topology::Cpus;
use crate::{Rank, Result, error};
use bytemuck::{Pod, Zeroable};
use std::os::unix::fs::MetadataExt;

/// The version of everything that ranks send each other. Ranks of one job must agree on it.
pub(crate) const WIRE_VERSION: u8 = 9;

pub(super) const RECORD: &str = "rank";

/// The most settings that can be marked as having to match.
const AGREED_MAX: usize = 12;

/// What a neighbour needs to reach a rank: its process, and descriptors there.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Address {
    pub nonce: u64,
    pub pid: i32,
    pub shared: i32,
    pub wakeups: i32,
    pub lifeline: i32,
}

/// What each rank publishes. It is mostly zeros, which are packed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    version: u8,
    /// Rank 0's fastest [`Fabric`].
    fabric: u8,
    /// How many ranks from 0 on the launcher has put on this machine, or 0 if it does not say.
    leading: u16,
    /// A fingerprint of each setting that must match, in the table's order. A default's is zero.
    agreed: [[u8; 3]; AGREED_MAX],
    /// Rank 0's [`Threading`].
    threading: u8,
    /// Whether rank 0 has turned its registration cache off.
    shuns_cache: u8,
    padding: [u8; 2],
    /// Rank 0's `FARSIDE_CONNECTIONS`, or 0 for `auto`.
    connections: u32,
    /// The job's, which only rank 0 gives.
    nonce: [u8; 8],
    /// Equal for ranks that can open each other's descriptors.
    host: HostId,
    /// The CPUs that the rank may run on.
    cpus: Cpus,
    address: Address,
}

/// A hash of the kernel's boot id, which is random, and of the PID namespace.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
struct HostId(u64);

impl HostId {
    fn here() -> std::io::Result<Self> {
        let boot = std::fs::read("/proc/sys/kernel/random/boot_id")?;
        let pid_namespace = std::fs::metadata("/proc/self/ns/pid")?.ino();
        Ok(Self(hash(boot.into_iter().chain(pid_namespace.to_le_bytes()))))
    }
}

pub(crate) struct Census {
    pub job: u64,
    /// The fastest of rank 0's node.
    pub fabric: Fabric,
    /// The ranks to share memory with, ascending, this one included.
    pub node: Vec<(Rank, Address)>,
    /// The other ranks of the node, if a named lane keeps them from sharing memory.
    pub apart: Vec<(Rank, Address)>,
    /// How many ranks from 0 on share memory, as far as is known. All ranks have the same number.
    pub node_size: usize,
    /// Whether this rank's CPUs must serve more ranks than there are of them.
    pub crowded: bool,
    /// Whether the machine's ranks outnumber all their CPUs. Those ranks agree on it.
    pub shares_cores: bool,
    /// Whether some rank is on another machine, or in another container.
    pub spans_hosts: bool,
    /// The CPUs of this machine's ranks, up to this one.
    pub cpus: Vec<Cpus>,
    /// How many workers each rank is to have. All ranks have the same number.
    pub workers: usize,
    /// Whether rank 0 wants a registration cache.
    pub wants_cache: bool,
    /// Rank 0's `FARSIDE_CONNECTIONS`.
    pub connections: Option<usize>,
}

impl Census {
    /// Collective over the job.
    pub fn take(
        bootstrap: &mut dyn Bootstrap,
        (settings, threading): (&Settings, Threading),
        nonce: u64,
        address: Address,
    ) -> Result<Self> {
        let near = bootstrap.node_ranks()?;
        let leading = near.iter().flatten().zip(0..u16::MAX).take_while(|(a, b)| **a == *b as Rank);
        let me = bootstrap.rank();
        let (nonce, fabric, threading) = match me {
            0 => (nonce, Fabric::fastest(settings.device.as_deref()), threading.within(settings)),
            _ => (0, Fabric::default(), Threading::Single),
        };
        let mine = Record {
            version: WIRE_VERSION,
            fabric: fabric as u8,
            leading: leading.count() as u16,
            agreed: fingerprints(settings),
            nonce: nonce.to_le_bytes(),
            host: HostId::here()
                .map_err(|cause| exhausted("read /proc, which must be mounted", cause))?,
            cpus: Cpus::allowed().unwrap_or_else(|_| Cpus::all()),
            address,
            threading: threading as u8,
            shuns_cache: u8::from(me == 0 && settings.pin_cache == 0),
            padding: [0; 2],
            connections: settings.connections.filter(|_| me == 0).unwrap_or(0) as u32,
        };
        bootstrap.publish(RECORD, &pack(bytemuck::bytes_of(&mine)))?;

        let mut on_host = Vec::new();
        let awaited = "its launcher to hand over what other ranks have published";
        let first = watch(settings, format_args!("rank {me}"), awaited, || {
            let first = mine.look_up(bootstrap, 0)?;
            for rank in near.unwrap_or_else(|| (0..bootstrap.size()).collect()) {
                let record = mine.look_up(bootstrap, rank)?;
                if record.host == mine.host && rank != me {
                    on_host.push((rank, record));
                }
            }
            Result::<_>::Ok(first)
        })?;
        on_host.insert(on_host.partition_point(|&(rank, _)| rank < me), (me, mine));

        let node_size = settings.node_size.unwrap_or(usize::MAX);
        let group = match settings.transport {
            LaneChoice::Verbs | LaneChoice::Ofi => 1,
            LaneChoice::Auto | LaneChoice::Shm => node_size,
        };
        let near = on_host.iter().filter(|(rank, _)| rank / node_size == me / node_size);
        let near = near.map(|(rank, record)| (*rank, record.address));
        let (node, apart): (Vec<_>, _) = near.partition(|(rank, _)| rank / group == me / group);
        let is_named = matches!(settings.transport, LaneChoice::Verbs | LaneChoice::Ofi);
        let has_network = is_named || node.len() < bootstrap.size();
        let workers = match settings.workers {
            Some(workers) => workers,
            None => Threading::from_number(first.threading)
                .workers(has_network, || first.cores(bootstrap))?,
        };
        Ok(Self {
            job: u64::from_le_bytes(first.nonce),
            fabric: Fabric::from_number(first.fabric),
            node_size: first.leading_ranks(bootstrap, group)?,
            spans_hosts: on_host.len() < bootstrap.size(),
            node,
            apart,
            workers,
            wants_cache: first.shuns_cache == 0,
            connections: Some(first.connections as usize).filter(|&it| it > 0),
            crowded: is_crowded(mine.cpus, on_host.iter().map(|(_, record)| record.cpus)),
            shares_cores: is_crowded(Cpus::all(), on_host.iter().map(|(_, it)| it.cpus)),
            cpus: on_host.iter().filter(|(rank, _)| *rank <= me).map(|(_, it)| it.cpus).collect(),
        })
    }
}

impl Record {
    /// How many ranks from 0 on, up to `limit`, are on the machine of rank 0, whose record this is.
    fn leading_ranks(&self, bootstrap: &mut dyn Bootstrap, limit: usize) -> Result<usize> {
        let mut count = usize::from(self.leading).max(1);
        while self.leading == 0
            && count < limit.min(bootstrap.size())
            && self.look_up(bootstrap, count)?.host == self.host
        {
            count += 1;
        }
        Ok(count.min(limit))
    }

    /// The CPUs that rank 0, whose record this is, has to itself. If rank 1 may use them too, they
    /// are taken to be shared by the machine's ranks.
    fn cores(&self, bootstrap: &mut dyn Bootstrap) -> Result<usize> {
        let cpus = self.cpus.count();
        if cpus == 1 || bootstrap.size() == 1 {
            return Ok(cpus);
        }
        let next = self.look_up(bootstrap, 1)?;
        let is_shared = next.host == self.host && next.cpus.and(self.cpus).count() > 0;
        Ok(if is_shared { cpus / self.leading_ranks(bootstrap, cpus)? } else { cpus })
    }

    /// The record of `rank`, if it agrees with this one.
    fn look_up(&self, bootstrap: &mut dyn Bootstrap, rank: Rank) -> Result<Self> {
        let me = bootstrap.rank();
        let theirs =
            bytemuck::try_pod_read_unaligned::<Self>(&unpack(&bootstrap.lookup(RECORD, rank)?));
        let differ = |what| error!(Mismatch, "ranks {rank} and {me} must have the same {what}");
        match theirs {
            Ok(theirs) if theirs.version == self.version => {
                match must_match().enumerate().find(|&(i, _)| theirs.agreed[i] != self.agreed[i]) {
                    Some((_, variable)) => Err(differ(variable.name)),
                    None => Ok(theirs),
                }
            }
            _ => Err(differ("version of farside")),
        }
    }
}

fn must_match() -> impl Iterator<Item = &'static Variable> {
    VARIABLES.iter().filter(|variable| variable.must_match)
}

fn fingerprints(settings: &Settings) -> [[u8; 3]; AGREED_MAX] {
    let (mut prints, defaults) = ([[0; 3]; AGREED_MAX], Settings::default());
    for (i, variable) in must_match().enumerate() {
        let [own, default] = [settings, &defaults].map(|it| hash(variable.value(it).bytes()));
        let [a, b, c, ..] = (own ^ default).to_le_bytes();
        prints[i] = [a, b, c];
    }
    prints
}

/// FNV-1a, since ranks that were built by different compilers must get the same result.
fn hash(bytes: impl Iterator<Item = u8>) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.fold(0xcbf2_9ce4_8422_2325, mix)
}

/// Whether the ranks that may run on any of `mine` outnumber all the CPUs that they may run on.
fn is_crowded(mine: Cpus, all: impl Iterator<Item = Cpus>) -> bool {
    let rivals = Vec::from_iter(all.filter(|theirs| theirs.and(mine).count() > 0));
    rivals.len() > rivals.into_iter().fold(Cpus::default(), Cpus::or).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rank 501 of 1000, four to a node. Other ranks echo its record, after `edit`.
    struct Echo {
        record: Vec<u8>,
        edit: fn(&mut Record),
        asked: Vec<Rank>,
    }

    impl Bootstrap for Echo {
        fn rank(&self) -> Rank {
            501
        }

        fn size(&self) -> usize {
            1000
        }

        fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
            Ok(Some((500..504).collect()))
        }

        fn publish(&mut self, _: &str, record: &[u8]) -> Result<()> {
            self.record = record.into();
            Ok(())
        }

        fn lookup(&mut self, _: &str, rank: Rank) -> Result<Vec<u8>> {
            self.asked.push(rank);
            let mut record = bytemuck::pod_read_unaligned(&unpack(&self.record));
            (self.edit)(&mut record);
            Ok(pack(bytemuck::bytes_of(&record)))
        }

        fn finish(&mut self) -> Result<()> {
            Ok(())
        }
    }

    fn take(edit: fn(&mut Record)) -> Result<Vec<Rank>> {
        let mut echo = Echo { record: Vec::new(), edit, asked: Vec::new() };
        Census::take(&mut echo, (&Settings::default(), Threading::Single), 0, Address::zeroed())
            .map(|_| echo.asked)
    }

    #[test]
    fn only_rank_zero_and_the_node_are_looked_up() {
        assert_eq!(take(|record| record.leading = 4).unwrap(), [0, 500, 501, 502, 503]);
    }

    #[test]
    fn a_record_is_small() {
        let mut echo = Echo { record: Vec::new(), edit: |_| (), asked: Vec::new() };
        let address = bytemuck::pod_read_unaligned(&[0xff; size_of::<Address>()]);
        Census::take(&mut echo, (&Settings::default(), Threading::Single), u64::MAX, address)
            .unwrap();
        let cpus = pack(bytemuck::bytes_of(&Cpus::allowed().unwrap()));
        assert!(echo.record.len() <= 13 + size_of::<Address>() + cpus.len(), "{:?}", echo.record);
    }

    #[test]
    fn the_size_of_a_node_is_that_of_rank_zero() {
        let node_size = |edit, node_size| {
            let mut echo = Echo { record: Vec::new(), edit, asked: Vec::new() };
            let settings = Settings { node_size, ..Settings::default() };
            Census::take(&mut echo, (&settings, Threading::Single), 0, Address::zeroed())
                .unwrap()
                .node_size
        };
        assert_eq!(node_size(|record| record.leading = 6, None), 6);
        assert_eq!(node_size(|record| record.leading = 6, Some(2)), 2);
        assert_eq!(node_size(|_| (), None), 1000);
    }

    #[test]
    fn a_setting_that_must_match_is_named_and_others_may_differ() {
        let error = take(|record| {
            record.agreed = fingerprints(&Settings { node_size: Some(2), ..Settings::default() })
        });
        let expected = "ranks 0 and 501 must have the same FARSIDE_NODE_SIZE";
        assert_eq!(error.unwrap_err().to_string(), expected);
        take(|record| record.agreed = fingerprints(&Settings { spin: 1, ..Settings::default() }))
            .unwrap();
    }

    #[test]
    fn crowding_counts_only_ranks_that_compete() {
        let crowded = |masks: &[u64]| {
            let cpus = |mask: &u64| (200..202).filter(|cpu| mask >> (cpu - 200) & 1 == 1).collect();
            is_crowded(cpus(&masks[0]), masks.iter().map(cpus))
        };
        assert!(!crowded(&[0b01, 0b10]));
        assert!(!crowded(&[0b11, 0b11]));
        assert!(!crowded(&[0b01, 0b10, 0b10]));
        assert!(crowded(&[0b01, 0b01, 0b10]));
        assert!(crowded(&[0b11, 0b11, 0b11]));
    }
}
