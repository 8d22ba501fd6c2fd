//! The settings that `farside tune` tries, and the cases that it times for each.

use super::work::{COLLECTIVES, Case, Kind};
use crate::failure::{Failure, Result};
use farside_transport::settings::ALGORITHMS;
use farside_transport::settings::syntax::show_size;
use std::ops::RangeInclusive;

const K: usize = 1 << 10;
const M: usize = 1 << 20;

/// The size ranges of the `FARSIDE_COLL` rules, each with the size that is measured for it. The
/// executor switches from eager to rendezvous above 4 KiB.
const BANDS: [(RangeInclusive<usize>, usize); 5] = [
    (0..=64, 8),
    (65..=4 * K, K),
    (4 * K + 1..=64 * K, 16 * K),
    (64 * K + 1..=512 * K, 256 * K),
    (512 * K + 1..=8 * M, 2 * M),
];

/// The largest buffer, in bytes, for a collective whose buffer holds a block for each rank.
const BLOCKS_MAX: usize = 16 * M;

/// The algorithms that apply only to jobs of several nodes, and so are not tried.
const ACROSS_NODES: [&str; 2] = ["two_level", "rails"];

/// Candidates for one variable, or for the algorithm of one collective.
pub struct Experiment {
    pub name: &'static str,
    pub variable: &'static str,
    pub candidates: Vec<&'static str>,
    /// Each may have a winner of its own.
    pub groups: Vec<Group>,
}

/// Cases that are judged together.
pub struct Group {
    pub cases: Vec<Case>,
    /// The message sizes that the group's winner applies to, or `None` for all sizes.
    pub sizes: Option<RangeInclusive<usize>>,
}

const COLL: &str = "FARSIDE_COLL";

impl Experiment {
    /// The value of the variable that selects a candidate.
    pub fn value(&self, candidate: usize, sizes: Option<&RangeInclusive<usize>>) -> String {
        let (name, candidate) = (self.name, self.candidates[candidate]);
        match sizes {
            Some(it) => {
                format!("{name}:{}-{}:{candidate}", show_size(*it.start()), show_size(*it.end()))
            }
            None if self.variable == COLL => format!("{name}:{candidate}"),
            None => candidate.into(),
        }
    }
}

pub fn all(ranks: usize, quick: bool) -> Vec<Experiment> {
    let plain = |name, variable, candidates: &[_], cases: &[&[Case]]| Experiment {
        name,
        variable,
        candidates: candidates.to_vec(),
        groups: vec![Group { cases: cases.concat(), sizes: None }],
    };
    let pings = [2, 8, 16, 32].map(|kib| Case(Kind::Ping, kib * K));
    let streams = [4, 32].map(|kib| Case(Kind::Stream, kib * K));
    let waits = [0, 300, 3000].map(|microseconds| Case(Kind::Late, microseconds));
    let mut all = vec![
        plain(
            "eager_max",
            "FARSIDE_EAGER_MAX",
            &["1KiB", "4KiB", "8KiB", "16KiB"],
            &[&pings, &streams],
        ),
        plain("unexpected_max", "FARSIDE_UNEXPECTED_MAX", &["64KiB", "1MiB", "4MiB"], &[&streams]),
        plain("spin", "FARSIDE_SPIN", &["0", "200", "20000"], &[&waits]),
    ];
    for &(name, algorithms) in ALGORITHMS {
        let Some(collective) = COLLECTIVES.iter().find(|it| it.name == name) else { continue };
        let group = |sizes, bytes| Group {
            cases: vec![
                Case(Kind::Planned(collective), bytes),
                Case(Kind::Blocking(collective), bytes),
            ],
            sizes,
        };
        let fits = |bytes| {
            !(quick && bytes > 64 * K || collective.has_blocks && bytes * ranks > BLOCKS_MAX)
        };
        let bands = BANDS.into_iter().filter(|&(_, bytes)| fits(bytes));
        let groups = match name {
            "barrier" => vec![group(None, 0)],
            _ => bands.map(|(sizes, bytes)| group(Some(sizes), bytes)).collect(),
        };
        let candidates =
            algorithms.iter().copied().filter(|it| !ACROSS_NODES.contains(it)).collect();
        all.push(Experiment { name, variable: COLL, candidates, groups });
    }
    all
}

/// The experiments that `names` select, or all if there are none. A variable's name will do too.
pub fn named(mut all: Vec<Experiment>, names: &[String]) -> Result<Vec<Experiment>> {
    let is_called = |experiment: &Experiment, name: &String| {
        let name = name.trim().replace('-', "_");
        [experiment.name, experiment.variable].iter().any(|it| it.eq_ignore_ascii_case(&name))
    };
    if let Some(stray) = names.iter().find(|name| !all.iter().any(|it| is_called(it, name))) {
        let known = Vec::from_iter(all.iter().map(|it| it.name)).join(" ");
        return Err(Failure::new(format!("it cannot tune {stray:?}. It tunes: {known}")));
    }
    all.retain(|it| names.is_empty() || names.iter().any(|name| is_called(it, name)));
    Ok(all)
}
