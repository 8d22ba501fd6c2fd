//! The manual's tables of what each algorithm costs, which are these tests' expected output.

use crate::algorithms::pairs;
use crate::case::Case;
use crate::causality::rounds;
use crate::choices::{case, schedule};
use crate::executor::{Adversary, Slots, Trial, execute};
use crate::team::{Kind, Team, parts_of};
use farside_collectives::algorithms::modelled_time;
use farside_collectives::schedule::Schedule;

fn assert_in_manual(table: &str) {
    let manual = include_str!("../../../docs/scaling.md");
    assert!(manual.contains(table), "docs/scaling.md should have:\n{table}");
}

/// How many messages a schedule sends or receives, whichever is more. Each segment counts as one.
fn messages(schedule: &Schedule) -> usize {
    let mut counts = [0; 2];
    for step in &schedule.steps {
        let segments = step.len.div_ceil(schedule.segment).max(1);
        match parts_of(step).0 {
            Kind::Send => counts[0] += segments,
            Kind::Recv | Kind::Fold { .. } => counts[1] += segments,
            Kind::Copy | Kind::Combine => {}
        }
    }
    counts[0].max(counts[1])
}

fn microseconds(case: Case) -> String {
    let time = case.with(0, |it| modelled_time(it, case.shape(0))).unwrap();
    let micros = time.as_secs_f64() * 1e6;
    format!("{micros:.*}", usize::from(micros < 100.0))
}

/// The most that any rank has.
fn most(case: Case, of: fn(&Schedule) -> usize) -> usize {
    (0..case.size).map(|rank| of(&schedule(case, rank))).max().unwrap()
}

#[test]
fn the_manual_has_the_costs_of_every_algorithm() {
    let mut table = String::new();
    for (collective, algorithm) in pairs(|name| !name.ends_with('v') && name != "reduce_scatter") {
        let [short, long] =
            [512, 1 << 20].map(|bytes| case(collective, 64, 8, bytes).by(algorithm));
        let team = Team::new(short.parts(), short.of).unwrap();
        assert_eq!(team.algorithm, algorithm);
        let trial =
            Trial { adversary: Adversary::Random, slots: Slots::Cautious, seed: 0, absent: None };
        let rounds = rounds(&team, &execute(&team, trial).unwrap().order);
        let (count, time) = (most(short, messages), microseconds(short));
        table += &format!("| {collective} | {algorithm} | {rounds} | {count} | {time} |");
        table += &match collective != "barrier" && schedule(long, 0).algorithm == algorithm {
            true => {
                let kib = most(long, Schedule::memory_bound).div_ceil(1024);
                format!(" {} | {kib} | {} |\n", most(long, messages), microseconds(long))
            }
            false => " | | |\n".into(),
        };
    }
    assert_in_manual(&table);
}

#[test]
fn the_manual_has_the_costs_of_large_jobs() {
    let mut table = String::new();
    for (collective, bytes, words) in [
        ("barrier", 0, ""),
        ("broadcast", 8, "8 B"),
        ("broadcast", 16 << 20, "16 MiB"),
        ("allreduce", 8, "8 B"),
        ("allreduce", 16 << 20, "16 MiB"),
    ] {
        table += &format!("| {collective} | {words} |");
        for size in [1 << 10, 1 << 15, 1 << 20] {
            let case = case(collective, size, 32, bytes);
            table += &format!(" {}, {} |", schedule(case, 0).algorithm, microseconds(case));
        }
        table += "\n";
    }
    assert_in_manual(&table);
}
