//! How many ranks of other nodes a rank talks to, when all ranks send to all.

use crate::case::{Case, InPlace};
use crate::choices::{case, schedule};
use farside_collectives::algorithms::{BUNDLE_MAX, Relayed, Shape};
use farside_collectives::schedule::{Action, Schedule, Step};
use std::collections::BTreeSet;

/// The ranks of other nodes that `rank` has an edge with.
fn far_partners(case: Case, rank: usize) -> usize {
    let peer = |step: &Step| match step.action {
        Action::Send { to: peer, .. } | Action::Recv { from: peer, .. } => Some(peer.rank),
        _ => None,
    };
    let is_far = |peer: &usize| peer / case.node_size != rank / case.node_size;
    BTreeSet::from_iter(schedule(case, rank).steps.iter().filter_map(peer).filter(is_far)).len()
}

/// Nobody asks for the algorithm here.
#[test]
fn among_512_nodes_of_128_ranks_a_rank_talks_to_one_of_each() {
    for (collective, bytes) in [("alltoall", 1024), ("alltoallv", 16 << 10)] {
        let case = case(collective, 512 * 128, 128, bytes);
        assert_eq!(far_partners(case, 40_001), 511, "{collective}");
        assert_eq!(far_partners(case.by("pairwise"), 40_001), 511 * 128, "{collective}");
    }
}

#[test]
fn a_last_node_that_is_not_full_adds_one_node_of_partners_at_most() {
    for size in [20 * 16 + 1, 20 * 16 + 15] {
        let case = case("alltoallv", size, 16, 100).by("two_level");
        let most = (0..size).map(|rank| far_partners(case, rank)).max().unwrap();
        assert!((20..=20 + 16).contains(&most), "{most} partners among {size} ranks");
    }
}

#[test]
fn an_alltoallv_is_relayed_once_a_rank_could_not_keep_its_connections() {
    for (node_size, connections) in [(2, 2), (8, 64), (128, 256), (128, 1024)] {
        let suits = |size| Relayed::suits(Shape { connections, ..Shape::new(0, size, node_size) });
        let most = node_size + connections;
        assert_eq!([most, most + 1, 512 * node_size].map(suits), [false, true, true]);
    }
    assert!(
        !Relayed::suits(Shape::new(0, 1 << 16, 1)),
        "a node of one rank has nothing to combine"
    );
}

#[test]
fn empty_blocks_make_no_partners() {
    let case = Case { sparsity: 300, ..case("alltoallv", 1024, 8, 100) }.by("two_level");
    for rank in [0, 500, 1023] {
        assert_eq!(schedule(case, rank).algorithm, "two_level");
        assert!(far_partners(case, rank) < 40, "of 127 other nodes");
    }
}

/// A relay's rooms are used many times over, and in an alltoallv some blocks pass it by.
#[test]
fn blocks_around_the_length_of_a_bundle() {
    let lens = [BUNDLE_MAX / 3, BUNDLE_MAX / 2 + 1, BUNDLE_MAX];
    let calls = lens.map(|len| ("alltoall", len)).into_iter();
    for (collective, len) in calls.chain([1, 2, 4].map(|n| ("alltoallv", n * BUNDLE_MAX))) {
        for (size, node_size) in [(4, 2), (5, 2), (14, 7), (17, 6), (13, 2)] {
            for in_place in [InPlace::None, InPlace::All] {
                let case = Case { in_place, ..case(collective, size, node_size, len) };
                let case = case.by("two_level");
                let team = case.verify(case.parts()).unwrap_or_else(|it| panic!("{case:?}: {it}"));
                assert_eq!(team.algorithm, "two_level");
                let Schedule { scratch, .. } = schedule(case, 0);
                let rooms = scratch.iter().filter(|it| !it.is_stream).map(|it| it.len);
                assert!(rooms.sum::<usize>() <= 4 * BUNDLE_MAX, "{case:?}");
            }
        }
    }
}
