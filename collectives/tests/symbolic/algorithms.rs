//! Every algorithm, on teams of many sizes, around the lengths at which something changes.

use crate::case::{Allgather, Allreduce, Broadcast, Case};
use crate::executor::Adversary;
use farside_collectives::algorithms::{
    NETWORK_SEGMENT, NODE_SEGMENT, Shape, Side, allgather, allreduce, barrier, broadcast,
};
use farside_collectives::schedule::{Action, SLOT_MAX, Schedule};
use std::ops::RangeInclusive;

const SMALL_TEAMS: RangeInclusive<usize> = 1..=33;
const LARGE_TEAMS: [usize; 2] = [1000, 4096];

const BROADCASTS: [Broadcast; 3] = [broadcast::binomial, broadcast::binary_tree, broadcast::chain];
const ALLGATHERS: [Allgather; 3] = [allgather::direct, allgather::bruck, allgather::ring];

/// Verifies `case`, which must claim to synchronize or not as given.
///
/// Teams of up to 8 meet every adversary. Larger ones meet one, which varies with the case.
#[track_caller]
fn check(case: &Case, synchronizing: bool) {
    let (size, first) = (case.schedules.len(), &case.schedules[0]);
    let bytes = first.send_len.max(first.recv_len);
    let seed = (size + bytes) as u64;
    let one = [Adversary::ALL[fastrand::Rng::with_seed(seed).usize(..Adversary::ALL.len())]];
    let adversaries = if size <= 8 { &Adversary::ALL[..] } else { &one };
    let name = format!("{} of {bytes} bytes on {size} ranks", first.algorithm);
    assert_eq!(first.synchronizing, synchronizing, "{name}");
    case.verify(adversaries, seed).unwrap_or_else(|fault| panic!("{name}: {fault}"));
}

/// Checks a collective that moves data, and so has no empty step.
#[track_caller]
fn check_data(case: &Case, synchronizing: bool) {
    assert!(case.schedules.iter().flat_map(|it| &it.steps).all(|step| step.len > 0));
    check(case, synchronizing);
}

#[test]
fn barriers() {
    for size in SMALL_TEAMS.chain(LARGE_TEAMS) {
        check(&Case::barrier(barrier, (size, false)), true);
    }
}

#[test]
fn broadcasts() {
    for algorithm in BROADCASTS {
        for size in SMALL_TEAMS {
            let lengths = [0, 1, SLOT_MAX, SLOT_MAX + 1, NODE_SEGMENT, 3 * NODE_SEGMENT + 1];
            for (turn, bytes) in lengths.into_iter().enumerate() {
                let root = turn * (size - 1) / (lengths.len() - 1);
                check_data(&Case::broadcast(algorithm, (size, true), root, bytes), false);
            }
        }
        for size in LARGE_TEAMS {
            for bytes in [8, NETWORK_SEGMENT + 1] {
                check_data(&Case::broadcast(algorithm, (size, false), size / 3, bytes), false);
            }
        }
    }
}

fn check_allgather(algorithm: Allgather, size: usize, each: usize) {
    let case = Case::allgather(algorithm, (size, true), each);
    let mut steps = case.schedules.iter().flat_map(|it| &it.steps);
    assert!(steps.all(|it| it.after.is_empty() || !matches!(it.action, Action::Recv { .. })));
    check_data(&case, each > 0);
}

#[test]
fn allgathers() {
    for algorithm in ALLGATHERS {
        for size in SMALL_TEAMS {
            for each in [0, SLOT_MAX, NODE_SEGMENT + 1] {
                check_allgather(algorithm, size, each);
            }
        }
    }
}

/// The other two have n² edges.
#[test]
fn bruck_on_large_teams() {
    for size in LARGE_TEAMS {
        check_allgather(allgather::bruck, size, 8);
    }
}

#[test]
fn recursive_doubling() {
    let case = |size, count| Case::allreduce(allreduce::recursive_doubling, (size, true), count, 8);
    for size in SMALL_TEAMS {
        for count in [0, 1, SLOT_MAX / 8] {
            check_data(&case(size, count), count > 0);
        }
    }
    for size in LARGE_TEAMS {
        check_data(&case(size, 1), true);
    }
}

/// Shares that are empty, on both sides of the slot's limit, and several segments long.
fn check_long_allreduce(algorithm: Allreduce) {
    for size in SMALL_TEAMS {
        let vectors = [
            (0, 8),
            (size / 2 + 1, NODE_SEGMENT + 8),
            (size * SLOT_MAX / 8 + 8, 8),
            (size * NODE_SEGMENT / 12 + 16 * size.div_ceil(2), 12),
        ];
        for (count, element_size) in vectors {
            check_data(&Case::allreduce(algorithm, (size, true), count, element_size), count > 0);
        }
    }
}

#[test]
fn direct_allreduce() {
    check_long_allreduce(allreduce::direct);
}

#[test]
fn rabenseifner() {
    check_long_allreduce(allreduce::rabenseifner);
}

#[test]
fn rabenseifner_on_large_teams() {
    for size in LARGE_TEAMS {
        check_data(&Case::allreduce(allreduce::rabenseifner, (size, false), 2500, 8), true);
    }
}

/// Random graphs with loops, parallel and one-way edges, repeated tags, and empty blocks.
#[test]
fn exchanges() {
    let lengths = [0, 1, SLOT_MAX, SLOT_MAX + 1, 2 * NODE_SEGMENT + 1];
    let mut rng = fastrand::Rng::with_seed(1);
    for size in SMALL_TEAMS.chain(LARGE_TEAMS).chain([1, 2, 3].repeat(10)) {
        let mut sides = vec![Vec::new(); size];
        for _ in 0..2 * size {
            let (a, b, tag) = (rng.usize(..size), rng.usize(..size), rng.u32(..2));
            let [send_len, recv_len] = [(); 2].map(|()| lengths[rng.usize(..lengths.len())]);
            let idle =
                Side { to: None, from: None, send_len, recv_len, send_tag: tag, recv_tag: tag };
            // Tags 0 and 1 go from a to b, and 2 and 3 back, so that equal tags meet in order.
            let [forth, back] = [(); 2].map(|()| rng.u8(..4) != 0);
            let (to, from) = (forth.then_some(b), back.then_some(b));
            sides[a].push(Side { to, from, recv_tag: tag + 2, ..idle });
            let (to, from) = (back.then_some(a), forth.then_some(a));
            let (send_len, recv_len) = (recv_len, send_len);
            sides[b].push(Side { to, from, send_len, recv_len, send_tag: tag + 2, ..idle });
        }
        let case = Case::exchange(&sides);
        for (rank, schedule) in case.schedules.iter().enumerate() {
            let others = sides[rank].iter().flat_map(|side| [side.to, side.from]).flatten();
            let edges =
                schedule.steps.iter().filter(|it| !matches!(it.action, Action::Copy { .. }));
            assert_eq!(edges.count(), others.filter(|&it| it != rank).count());
        }
        check(&case, false);
    }
}

#[test]
fn choices_at_the_thresholds() {
    let (ring, few, many) =
        (allgather::RING_BLOCK_MIN, allgather::DIRECT_RANKS_MAX, allreduce::DIRECT_RANKS_MAX);
    let cases = [
        (Case::broadcast(broadcast, (5, true), 1, 2 * NODE_SEGMENT), "binomial"),
        (Case::broadcast(broadcast, (5, true), 1, 2 * NODE_SEGMENT + 1), "binary_tree"),
        (Case::broadcast(broadcast, (5, true), 1, 4 * NODE_SEGMENT + 1), "chain"),
        (Case::broadcast(broadcast, (5, false), 1, 2 * NODE_SEGMENT + 1), "binomial"),
        (Case::allgather(allgather, (few, true), ring), "direct"),
        (Case::allgather(allgather, (few + 1, true), ring - 1), "bruck"),
        (Case::allgather(allgather, (few, false), ring), "ring"),
        (Case::allreduce(allreduce, (3, true), SLOT_MAX, 1), "recursive_doubling"),
        (Case::allreduce(allreduce, (many, true), SLOT_MAX + 1, 1), "direct"),
        (Case::allreduce(allreduce, (many + 1, true), SLOT_MAX + 1, 1), "rabenseifner"),
        (Case::allreduce(allreduce, (3, false), 1, SLOT_MAX + 1), "rabenseifner"),
    ];
    for (case, algorithm) in cases {
        assert_eq!(case.schedules[0].algorithm, algorithm);
        case.verify(&Adversary::ALL, 0).unwrap();
    }
}

#[test]
fn two_ranks_allreduce_in_the_fewest_steps() {
    let outline = |rank, count| {
        let steps = allreduce(Shape { rank, size: 2, one_node: true }, count, 8).steps;
        let words = steps.iter().map(|step| match step.action {
            Action::Send { from, .. } => format!("send {} of {:?}", step.len, from.buffer),
            Action::Fold { with, .. } => format!("fold {} with {:?}", step.len, with.buffer),
            Action::Recv { .. } => format!("recv {} after {:?}", step.len, step.after),
            Action::Copy { .. } | Action::Combine { .. } => "copy".into(),
        });
        words.collect::<Vec<_>>().join(", ")
    };
    for rank in 0..2 {
        assert_eq!(outline(rank, 1), "send 8 of Send, fold 8 with Send");
        assert_eq!(
            outline(rank, 2048),
            "send 8192 of Send, fold 8192 with Send, send 8192 of Recv, recv 8192 after []"
        );
    }
}

#[test]
fn schedules_for_a_million_ranks_are_short() {
    for size in [1 << 20, (1 << 20) - 1] {
        for rank in [0, 1, size / 2, size - 1] {
            let shape = Shape { rank, size, one_node: false };
            let schedules = [
                barrier(shape),
                broadcast(shape, 0, 8),
                broadcast(shape, 0, 1 << 40),
                allreduce(shape, 1, 8),
            ];
            for Schedule { algorithm, steps, .. } in schedules {
                assert!(steps.len() <= 2 * 20, "{algorithm} has {} steps", steps.len());
                assert!(steps.iter().all(|step| step.after.len() <= 1), "{algorithm}");
            }
        }
    }
}
