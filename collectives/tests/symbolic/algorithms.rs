//! Every algorithm, on teams of many sizes, around the lengths at which something changes.

use crate::case::{self, BYTES, Case, InPlace};
use crate::executor::{Adversary, Slots, Trial, execute};
use crate::team::Team;
use farside_collectives::Operands;
use farside_collectives::algorithms::{ALGORITHMS, ELEMENT_MAX, NODE_SEGMENT, Side};
use farside_collectives::schedule::SLOT_MAX;
use std::ops::RangeInclusive;

const SMALL_TEAMS: RangeInclusive<usize> = 1..=33;
const LARGE_TEAMS: [usize; 2] = [1000, 4096];

/// Every collective whose name `is_wanted`, with each of its algorithms.
pub fn pairs(is_wanted: impl Fn(&str) -> bool) -> Vec<(&'static str, &'static str)> {
    let mut pairs = Vec::new();
    for &(collective, algorithms) in ALGORITHMS {
        let twin = (collective == "reduce_scatter").then_some("reduce_scatter_block");
        for name in twin.into_iter().chain([collective]).filter(|name| is_wanted(name)) {
            pairs.extend(algorithms.iter().map(|&algorithm| (name, algorithm)));
        }
    }
    pairs
}

pub fn reduces(collective: &str) -> bool {
    collective.contains("reduce") || collective.ends_with("scan")
}

/// Whether an algorithm must serve a case that is well within the memory budget.
fn serves(algorithm: &str, case: &Case) -> bool {
    let has_levels = 1 < case.node_size && case.node_size < case.size;
    let is_small = case.count * case.of.size <= SLOT_MAX;
    match (case.collective, algorithm) {
        ("gather" | "scatter", "two_level") => has_levels && is_small,
        ("gather" | "scatter", "binomial") | ("alltoall", "bruck") => is_small,
        (_, "recursive_halving" | "funnel") => is_small,
        ("alltoall" | "alltoallv", "two_level") => has_levels && case.size >= 2 * case.node_size,
        (_, "two_level") => has_levels,
        (_, "rails") => has_levels && case.size.is_multiple_of(case.node_size),
        (name, "ring") => !reduces(name) || case.of.commutes,
        _ => true,
    }
}

/// Verifies `case` by `algorithm`, if that serves it.
fn check(algorithm: &str, case: Case) {
    if serves(algorithm, &case) {
        let case = case.by(algorithm);
        let team = case.verify(case.parts()).unwrap_or_else(|fault| panic!("{case:?}: {fault}"));
        assert_eq!(team.algorithm, algorithm, "{case:?}");
        let can_know = case.collective != "alltoallv";
        assert_eq!(team.synchronizing, can_know && case.must_synchronize(), "{case:?}");
    }
}

/// A case with elements of `element` bytes if it reduces, which commute only for the ring.
fn case(
    collective: &'static str,
    algorithm: &str,
    size: usize,
    bytes: usize,
    element: usize,
) -> Case {
    let of = if reduces(collective) {
        Operands { size: element, commutes: algorithm == "ring" }
    } else {
        BYTES
    };
    Case { of, ..Case::new(collective, size, bytes.div_ceil(of.size)) }
}

/// Empty, short and long edges. The last are long enough for a stream to go round its window.
fn on_small_teams(is_wanted: impl Fn(&str) -> bool) {
    let mut rng = fastrand::Rng::with_seed(0);
    for (collective, algorithm) in pairs(is_wanted) {
        for size in SMALL_TEAMS {
            let shares =
                if ["split", "direct", "ring", "rails"].contains(&algorithm) { size } else { 1 };
            let shares = if ["reduce", "allreduce"].contains(&collective) { shares } else { 1 };
            let lengths = [
                (0, 8),
                (8, 8),
                (shares * SLOT_MAX, 8),
                (shares * SLOT_MAX + 4 * shares, 12),
                (3 * (SLOT_MAX + 8), SLOT_MAX + 8),
                (shares * (100 << 10) + 1, 12),
            ];
            let modes = [InPlace::None, InPlace::All, InPlace::Some];
            for (turn, (bytes, element)) in lengths.into_iter().enumerate() {
                // The smallest teams have every mode, and the others take turns.
                for mode in (0..3).filter(|&mode| size <= 5 || mode == (turn + size) % 3) {
                    let mut case = case(collective, algorithm, size, bytes, element);
                    let node_sizes = (1..=size).map(|node_size| Case { node_size, ..case });
                    let served: Vec<_> = node_sizes.filter(|it| serves(algorithm, it)).collect();
                    case = rng.choice(served).unwrap_or(case);
                    let (root, sparsity) = (rng.usize(..size), rng.usize(1..=2));
                    check(algorithm, Case { root, sparsity, in_place: modes[mode], ..case });
                }
            }
        }
    }
}

#[test]
fn barriers_and_rooted_collectives() {
    on_small_teams(|name| !name.starts_with("all") && !reduces(name));
}

#[test]
fn allgathers() {
    on_small_teams(|name| name.starts_with("allgather"));
}

#[test]
fn alltoalls() {
    on_small_teams(|name| name.starts_with("alltoall"));
}

#[test]
fn reduces_and_scans() {
    on_small_teams(|name| name == "reduce" || name.ends_with("scan"));
}

#[test]
fn allreduces() {
    on_small_teams(|name| name == "allreduce");
}

#[test]
fn reduce_scatters() {
    on_small_teams(|name| name.starts_with("reduce_scatter"));
}

/// Nobody asks for the algorithm here.
#[test]
fn giant_elements() {
    let modes = [InPlace::None, InPlace::All, InPlace::Some];
    for (collective, _) in pairs(reduces).into_iter().filter(|it| it.1 == "frugal") {
        for (size, in_place) in SMALL_TEAMS.zip(modes.into_iter().cycle()) {
            let case = case(collective, "frugal", size, 3 * ELEMENT_MAX, ELEMENT_MAX + 8);
            let case = Case { root: size / 2, in_place, ..case };
            let team =
                case.verify(case.parts()).unwrap_or_else(|fault| panic!("{case:?}: {fault}"));
            assert_eq!(team.algorithm, "frugal");
        }
    }
}

/// Whether a team's schedules, or the lists that they are made from, grow with its size squared.
fn is_quadratic(collective: &str, algorithm: &str) -> bool {
    match (collective, algorithm) {
        ("alltoall" | "alltoallv" | "allgatherv" | "reduce_scatter", _) => true,
        ("barrier" | "allgather" | "allreduce" | "reduce_scatter_block", "direct") => true,
        ("reduce_scatter_block", "frugal") => true,
        (_, algorithm) => ["ring", "split"].contains(&algorithm),
    }
}

fn large(collective: &'static str, algorithm: &str, size: usize, bytes: usize) -> Case {
    let case = case(collective, algorithm, size, bytes, 8);
    Case { node_size: 8, root: size / 3, in_place: InPlace::Some, ..case }
}

#[test]
fn large_teams() {
    for (collective, algorithm) in pairs(|_| true) {
        for size in LARGE_TEAMS.into_iter().filter(|_| !is_quadratic(collective, algorithm)) {
            let has_blocks = collective.contains("gather") || collective.contains("scatter");
            let bytes = if has_blocks || size > 1000 { 24 } else { 100 << 10 };
            check(algorithm, large(collective, algorithm, size, bytes));
        }
    }
}

/// One at a time, since each takes up to a gigabyte.
#[test]
fn quadratic_algorithms_on_1000_ranks_full_only() {
    for (collective, algorithm) in pairs(|_| true).into_iter().filter(|it| is_quadratic(it.0, it.1))
    {
        let bytes = if ["reduce", "allreduce"].contains(&collective) { 8 * 1001 } else { 8 };
        check(algorithm, large(collective, algorithm, 1000, bytes));
    }
}

/// Most blocks and shares are empty, so an algorithm that has a v form is checked in that. The two
/// that have none take several gigabytes.
#[test]
fn quadratic_algorithms_on_4096_ranks_full_only() {
    for (collective, algorithm) in pairs(|_| true).into_iter().filter(|it| is_quadratic(it.0, it.1))
    {
        let bytes = if ["reduce", "allreduce"].contains(&collective) { 8 * 40 } else { 8 };
        let case = Case { sparsity: 100, ..large(collective, algorithm, 4096, bytes) };
        if case.is_listed() || bytes > 8 || collective == "barrier" || algorithm == "bruck" {
            check(algorithm, case);
        }
    }
}

/// The ranks that cannot finish while `absent` stays away.
fn held_up(team: &Team, absent: usize) -> Vec<usize> {
    let trial = Trial {
        adversary: Adversary::Random,
        slots: Slots::Cautious,
        seed: 0,
        absent: Some(absent),
    };
    execute(team, trial).unwrap().stuck
}

#[test]
fn only_a_collective_that_says_so_holds_all_for_each() {
    for (collective, algorithm) in pairs(|name| name != "alltoallv") {
        for bytes in [0, 8] {
            let case =
                Case { node_size: 3, ..case(collective, algorithm, 9, bytes, 8) }.by(algorithm);
            let team = Team::new(case.parts(), case.of).unwrap();
            let holds_all = |absent| held_up(&team, absent).len() == case.size;
            // Its second round begins at the top, though that is no promise.
            let happens_to = (collective, algorithm) == ("exscan", "frugal") && bytes > 0;
            assert_eq!((0..case.size).all(holds_all), team.synchronizing || happens_to, "{case:?}");
        }
    }
}

/// Random graphs with loops, parallel and one-way edges, repeated tags, and empty blocks.
#[test]
fn exchanges() {
    let lengths = [0, 1, SLOT_MAX, SLOT_MAX + 1, NODE_SEGMENT + 1];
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
        let team = Team::new(case::exchange(&sides), BYTES).unwrap();
        case::verify(&team, false, false, size as u64).unwrap();
        assert!(!team.synchronizing);

        let absent = rng.usize(..size);
        let names = |side: &Side| [side.to, side.from].contains(&Some(absent));
        let neighbours = (0..size).filter(|&rank| rank == absent || sides[rank].iter().any(names));
        assert_eq!(held_up(&team, absent), Vec::from_iter(neighbours));
    }
}
