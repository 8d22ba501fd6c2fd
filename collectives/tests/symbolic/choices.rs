//! Which algorithm a call gets, and how much memory that takes.

use crate::algorithms::{pairs, reduces};
use crate::case::{Case, InPlace};
use crate::executor::{Adversary, Slots, Trial, execute};
use crate::team::{Kind, Team, parts_of};
use farside_collectives::Operands;
use farside_collectives::algorithms::{ELEMENT_MAX, MEMORY_BUDGET, NODE_SEGMENT, Overrides, Shape};
use farside_collectives::schedule::{Buffer, SLOT_MAX, Schedule, Step};

const DOUBLES: Operands = Operands { size: 8, commutes: true };

pub fn schedule(case: Case, rank: usize) -> Schedule {
    case.with(rank, |it| it.schedule(case.shape(rank), case.is_in_place(rank)).unwrap())
}

/// A case of so many `bytes`, in doubles if it reduces.
pub fn case(collective: &'static str, size: usize, node_size: usize, bytes: usize) -> Case {
    let case = Case { node_size, ..Case::new(collective, size, bytes) };
    if reduces(collective) { Case { count: bytes / 8, of: DOUBLES, ..case } } else { case }
}

/// The manual's table of choices, which is this test's expected output.
#[test]
fn the_manual_has_the_choices_of_the_model() {
    let teams = [(2, 2), (8, 8), (64, 64), (64, 1), (1024, 32), (1200, 24)];
    let mut collectives: Vec<_> = pairs(|name| !name.ends_with('v') && name != "reduce_scatter");
    collectives.dedup_by_key(|it| it.0);
    let mut table = String::new();
    for (collective, _) in collectives {
        let sizes = [("8 B", 8), ("64 KiB", 64 << 10), ("16 MiB", 16 << 20)];
        for (words, bytes) in if collective == "barrier" { &[("", 0)] } else { &sizes[..] } {
            let chosen = teams
                .map(|(size, node)| schedule(case(collective, size, node, *bytes), 0).algorithm);
            table += &format!("| {collective} | {words} | {} |\n", chosen.join(" | "));
        }
    }
    let manual = include_str!("../../../docs/algorithms.md");
    assert!(manual.contains(&table), "the choices in docs/algorithms.md should be:\n{table}");
}

#[test]
fn two_ranks_reduce_in_the_fewest_steps() {
    let outline = |collective, rank, bytes| {
        let word = |step: &Step| match parts_of(step) {
            (Kind::Send, [Some(from), _], _) => format!("send {} of {:?}", step.len, from.buffer),
            (Kind::Fold { .. }, [Some(with), _], _) => {
                format!("fold {} with {:?}", step.len, with.buffer)
            }
            (Kind::Recv, ..) => format!("recv {} after {:?}", step.len, step.after),
            _ => "copy".into(),
        };
        Vec::from_iter(schedule(case(collective, 2, 2, bytes), rank).steps.iter().map(word))
            .join(", ")
    };
    let halves = |half| format!("send {half} of Send, fold {half} with Send");
    for rank in 0..2 {
        for bytes in [8, SLOT_MAX] {
            assert_eq!(outline("allreduce", rank, bytes), halves(bytes));
        }
        for half in [SLOT_MAX / 2 + 64, SLOT_MAX, 8192, 1 << 30] {
            let expected = format!("{}, send {half} of Recv, recv {half} after []", halves(half));
            assert_eq!(outline("allreduce", rank, 2 * half), expected);
        }
    }
    assert_eq!(outline("reduce", 0, 1 << 20), halves(1 << 19) + ", recv 524288 after []");
}

#[test]
fn medium_edges_have_four_segments() {
    let segment = |bytes| schedule(case("broadcast", 2, 2, bytes), 0).segment;
    let expected = [16 << 10, 16 << 10, 32 << 10, NODE_SEGMENT, NODE_SEGMENT];
    assert_eq!([8, 64 << 10, 128 << 10, 512 << 10, 1 << 30].map(segment), expected);
    assert_eq!(schedule(case("alltoallv", 2, 1, 1 << 30), 0).segment, 64 << 10);
}

#[test]
fn ranks_of_a_node_that_send_to_each_other_have_segments_that_fit_a_slab() {
    for family in ["allreduce", "allgather", "alltoall", "alltoallv"] {
        let segment = schedule(case(family, 2, 2, 1 << 30), 0).segment;
        assert_eq!(segment, farside_transport::Slab::LEN, "{family}");
    }
}

#[test]
fn an_override_holds_for_its_sizes_where_it_can_serve() {
    let overrides =
        Overrides::parse("allreduce:0-64k:chain,allreduce:ring,gather:binomial").unwrap();
    let chosen = |case| schedule(Case { overrides, ..case }, 0).algorithm;
    let long = case("allreduce", 4, 4, (64 << 10) + 8);
    assert_eq!([case("allreduce", 4, 4, 64 << 10), long].map(chosen), ["chain", "ring"]);
    let ordered = Case { of: Operands { commutes: false, ..DOUBLES }, ..long };
    for unserved in [ordered, case("allreduce", 4096, 1, 1 << 40), case("gather", 4, 4, 1 << 20)] {
        assert_eq!(chosen(unserved), schedule(unserved, 0).algorithm);
        assert!(!["ring", "binomial"].contains(&chosen(unserved)));
    }
}

#[test]
fn ranks_that_share_cores_funnel_and_get_the_same_bits() {
    let crowded = |case: Case| {
        let shape = Shape { shares_cores: true, ..case.shape(0) };
        case.with(0, |it| it.schedule(shape, false).unwrap().algorithm)
    };
    let short = |size| case("allreduce", size, size, 8);
    assert_eq!(crowded(short(8)), "funnel");
    for other in [short(2), short(8).by("recursive_doubling"), case("allreduce", 8, 8, 1 << 20)] {
        assert_eq!(crowded(other), schedule(other, 0).algorithm);
    }
    let trial = Trial { adversary: Adversary::Random, slots: Slots::Eager, seed: 0, absent: None };
    for size in 2..70 {
        let [doubled, funnelled] = ["recursive_doubling", "funnel"].map(|algorithm| {
            let team = Team::new(short(size).by(algorithm).parts(), DOUBLES).unwrap();
            execute(&team, trial).unwrap().result.unwrap()
        });
        assert_eq!(doubled, funnelled, "{size} ranks");
    }
}

/// Whichever algorithm is asked for.
#[test]
fn reductions_keep_to_their_memory() {
    let teams = [(2, 2), (3, 3), (7, 7), (9, 3), (33, 33), (96, 8), (1000, 1), (4096, 64)];
    for (collective, algorithm) in pairs(reduces) {
        let scatters = collective.starts_with("reduce_scatter");
        for (size, node_size) in teams {
            let long = [(1 << 20, 1 << 20), (9, ELEMENT_MAX), (9, 1 << 26)];
            for (count, element) in [(512, 8), (1 << 20, 12), (1 << 40, 8)].into_iter().chain(long)
            {
                let count = if scatters { count.min((1 << 40) / size) } else { count };
                let of = Operands { size: element, commutes: true };
                let case =
                    Case { node_size, root: size / 2, of, ..Case::new(collective, size, count) };
                let limit = if element > ELEMENT_MAX { 2 * element } else { MEMORY_BUDGET };
                let modes = |rank| [(rank, InPlace::None), (rank, InPlace::All)];
                let ranks = match size {
                    ..10 => (0..size).flat_map(modes).collect(),
                    _ => vec![(0, InPlace::None), (1, InPlace::All), (size / 2, InPlace::All)],
                };
                for (rank, in_place) in ranks {
                    let case = Case { in_place, ..case }.by(algorithm);
                    let bound = schedule(case, rank).memory_bound();
                    assert!(bound <= limit, "rank {rank} needs {bound} bytes in {case:?}");
                }
            }
        }
    }
    for bytes in [SLOT_MAX, 1 << 31] {
        let vast =
            Case { in_place: InPlace::All, ..case("reduce_scatter_block", 1 << 14, 64, bytes) };
        let schedule = schedule(vast, 7);
        assert!(schedule.frugal && schedule.memory_bound() <= 1 << 20);
    }
}

#[test]
fn long_blocks_go_from_buffer_to_buffer() {
    for (collective, algorithm) in pairs(|name| !reduces(name) && name != "barrier") {
        // Where there are two levels, an alltoall may relay its blocks.
        let node_size = if collective.starts_with("alltoall") { 1 } else { 4 };
        let case = case(collective, 12, node_size, 3 * SLOT_MAX + 3);
        let case = Case { root: 5, ..case }.by(algorithm);
        for Schedule { steps, scratch, .. } in (0..case.size).map(|rank| schedule(case, rank)) {
            let copies = steps.iter().map(parts_of).filter(|it| it.0 == Kind::Copy);
            let sources = Vec::from_iter(copies.map(|it| it.1[0].unwrap().buffer));
            assert!(scratch.is_empty() && matches!(sources[..], [] | [Buffer::Send]), "{case:?}");
            let is_open = |step: &Step| parts_of(step).0 != Kind::Recv || step.after.is_empty();
            assert!(steps.iter().all(is_open), "{case:?}");
            // Two long blocks together would have some other length.
            let is_one_block = |step: &Step| {
                step.len <= SLOT_MAX || [case.count, case.count / 3].contains(&step.len)
            };
            assert!(!case.is_listed() || steps.iter().all(is_one_block), "{case:?}");
        }
    }
}

#[test]
fn schedules_for_a_million_ranks_are_short() {
    let calls =
        [("barrier", 0), ("broadcast", 8), ("broadcast", 1 << 40), ("allreduce", 8), ("scan", 8)];
    for (size, node_size) in [(1 << 20, 1), (1 << 20, 64), ((1 << 20) - 1, 48)] {
        for (collective, bytes) in calls {
            for rank in [0, 1, size / 2, size - 1] {
                let Schedule { algorithm, steps, .. } =
                    schedule(case(collective, size, node_size, bytes), rank);
                assert!(
                    steps.len() <= 2 * 21,
                    "{collective} by {algorithm} has {} steps",
                    steps.len()
                );
                assert!(steps.iter().all(|step| step.after.len() <= 20), "{algorithm}");
            }
        }
    }
}
