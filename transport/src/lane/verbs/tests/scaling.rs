//! The manual's table of what a rank costs among 512 nodes of 128 ranks, with two ConnectX adapters each.
//!
//! The rank is real and simulated, and alone. What the adapter's driver would pin is computed by the
//! rules of rdma-core's `providers/mlx5/verbs.c`.

use crate::job::bootstrap::Bootstrap;
use crate::job::census::{Address, Census};
use crate::job::fabric::Fabric;
use crate::job::settings::Settings;
use crate::job::threading::Threading;
use crate::lane::choice::open_network;
use crate::lane::rails::{Rails, Wiring};
use crate::lane::sim::{Adapters, Depths, Node, Sim};
use crate::lane::verbs::budget::Permit;
use crate::lane::verbs::ibverbs::shape::Shape;
use crate::lane::verbs::{Budget, VerbsLane};
use crate::{Rank, Result};
use bytemuck::Zeroable;
use std::collections::HashMap;

const NODE_SIZE: usize = 128;
const SIZE: usize = 512 * NODE_SIZE;

/// The send queue of a reliable queue pair. One that shares its receives has no other.
fn pinned_by_connection(shape: Shape, depth: u32) -> usize {
    // The longest header: an atomic's, or else that for binding a memory window.
    let header = if shape.names_operations { 48 } else { 192 };
    let payload = (4 + shape.inline).next_multiple_of(16).max(16 * shape.pieces);
    (depth * (header + payload).next_multiple_of(64)).next_power_of_two() as usize
}

/// The completion queue, the shared receive queue and the two datagram queues.
fn pinned_by_shared_queues(Depths { completions, receives, datagrams }: Depths) -> usize {
    let queues = [(completions + 1, 64), (receives + 1, 32), (datagrams, 128), (datagrams, 16)];
    queues.iter().map(|(slots, len)| slots.next_power_of_two() as usize * len).sum()
}

/// A launcher whose other ranks have all published what rank 0 has.
#[derive(Default)]
struct Echo {
    rank: Rank,
    records: HashMap<String, Vec<u8>>,
    barriers: usize,
    /// The length of each record.
    published: Vec<usize>,
    read: usize,
}

impl Bootstrap for Echo {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn size(&self) -> usize {
        SIZE
    }

    fn node_ranks(&mut self) -> Result<Option<Vec<Rank>>> {
        Ok(Some((self.rank / NODE_SIZE * NODE_SIZE..).take(NODE_SIZE).collect()))
    }

    fn publish(&mut self, name: &str, record: &[u8]) -> Result<()> {
        self.published.push(record.len());
        self.records.entry(name.into()).or_insert(record.into());
        self.abstain(name)
    }

    fn abstain(&mut self, _: &str) -> Result<()> {
        self.barriers += 1;
        Ok(())
    }

    fn lookup(&mut self, name: &str, _: Rank) -> Result<Vec<u8>> {
        self.read += 1;
        Ok(self.records[name].clone())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Starts a rank's lanes. Returns its bound, and what its buffers and shared queues pin at most.
fn start(launcher: &mut Echo, node: Node) -> (usize, usize) {
    let settings = Settings { pin_cache: 0, ..Settings::default() };
    let census = Census::take(launcher, (&settings, Threading::Single), 1, Address::zeroed());
    let census = Census { fabric: Fabric::Verbs, ..census.unwrap() };
    let (budget, rank) = (Budget::new(&settings, census.node.len()), launcher.rank);
    let (mut bound, mut queues) = (0, 0);
    let open_lane = |device, settings: &Settings| {
        let mut lane = VerbsLane::open(device, rank, SIZE, 1, settings)?.sharing(&budget);
        bound = lane.share.most(Permit::QueuePair);
        (1..=bound).try_for_each(|count| lane.nic.provide_for(count as u32).map(drop))?;
        queues += pinned_by_shared_queues(lane.nic.sizes.shared);
        Ok(lane)
    };
    let adapters = Adapters { networks: vec![0, 0], ..Adapters::default() };
    let ports = adapters.into_ports(node.device, node.control.clone());
    let open = || Rails::open(ports, &mut Wiring::new(&*node.host, 1), &settings, open_lane);
    let _lane = open_network(launcher, &census, &settings, open).unwrap();
    (bound, queues + node.control.pinned())
}

#[test]
fn the_manual_has_the_costs_of_a_rank_in_a_large_cluster() {
    let run = |launcher: Echo| {
        let launcher = std::sync::Mutex::new(launcher);
        let costs = Sim::new(0).gentle().run(1, |node| start(&mut launcher.lock().unwrap(), node));
        (launcher.into_inner().unwrap(), costs[0])
    };
    let (first, (bound, buffers)) = run(Echo::default());
    let (usual, _) = run(Echo { rank: 777, records: first.records.clone(), ..Echo::default() });

    let Settings { send_depth, arena, .. } = Settings::default();
    let each = pinned_by_connection(Shape::all(30)[0], send_depth);
    let total = bound * each + buffers + arena;
    assert!(each <= 40 << 10 && total <= 64 << 20, "{each} bytes each, and {total} in all");
    assert!(bound > SIZE / NODE_SIZE, "a rank must keep a connection to every node");
    assert!(usual.published.iter().sum::<usize>() < 100, "{:?}", usual.published);

    let mib = |bytes: usize| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let records =
        |count: fn(&Echo) -> usize| format!("{}; rank 0, {}", count(&usual), count(&first));
    let rows = [
        ("Reliable queue pairs, at most", format!("{bound}; {} a node", bound * NODE_SIZE)),
        ("Pinned by those", format!("{}, {} KiB each", mib(bound * each), each >> 10)),
        ("Pinned by buffers and shared queues", mib(buffers)),
        ("Pinned by the arena", mib(arena)),
        ("Pinned in all, at most", mib(total)),
        ("Launcher barriers at start-up", usual.barriers.to_string()),
        ("Records published", records(|it| it.published.len())),
        ("Records read", records(|it| it.read)),
    ];
    let table = String::from_iter(rows.map(|(what, cost)| format!("| {what} | {cost} |\n")));
    let manual = include_str!("../../../../../docs/scaling.md");
    assert!(manual.contains(&table), "docs/scaling.md should have:\n{table}");
}
