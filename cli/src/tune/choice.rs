//! When a candidate counts as better than the default.
//!
//! Noise only ever adds time, so the best rounds are compared. But a host's speed also drifts, so the
//! candidates are interleaved, and a winner must win most rounds, and then a second series too.

use super::experiments::Experiment;
use super::work::Case;
use crate::failure::Result;
use std::ops::Range;

/// The fraction of the default's time that a candidate must save.
pub const MARGIN: f64 = 0.1;

/// A candidate that won a group of cases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finding {
    pub group: usize,
    pub candidate: usize,
    /// Its time over the default's, in the series where that was higher.
    pub share: f64,
}

/// The times of each case, round by round.
type Rounds = Vec<Vec<f64>>;

/// Finds the winners. `time` runs a job with a value of the variable, or else with its default.
pub fn settle(
    experiment: &Experiment,
    rounds: usize,
    mut time: impl FnMut(Option<String>, &[Case]) -> Result<Vec<f64>>,
) -> Result<Vec<Finding>> {
    // The rounds of each candidate, and last those of the default.
    let mut series = |candidates: Range<usize>, cases: &[Case]| -> Result<Vec<Rounds>> {
        let values = Vec::from_iter(candidates.map(|it| experiment.value(it, None)));
        let mut all = vec![Vec::new(); values.len() + 1];
        for round in 0..rounds {
            for turn in 0..all.len() {
                let at = (round + turn) % all.len();
                all[at].push(time(values.get(at).cloned(), cases)?);
            }
        }
        Ok(all)
    };
    let cases = Vec::from_iter(experiment.groups.iter().flat_map(|group| group.cases.clone()));
    let first = series(0..experiment.candidates.len(), &cases)?;
    let (default, rivals) = first.split_last().expect("the default is there");

    let (mut findings, mut columns) = (Vec::new(), 0..0);
    for (group, cases) in experiment.groups.iter().map(|group| &group.cases).enumerate() {
        columns = columns.end..columns.end + cases.len();
        let shares = rivals.iter().map(|rival| winning_share(rival, default, columns.clone()));
        let winners = shares.enumerate().filter_map(|(candidate, share)| Some((candidate, share?)));
        let Some((candidate, share)) = winners.min_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
        let second = series(candidate..candidate + 1, cases)?;
        if let Some(again) = winning_share(&second[0], &second[1], 0..cases.len()) {
            findings.push(Finding { group, candidate, share: share.max(again) });
        }
    }
    Ok(findings)
}

/// The geometric mean of the rival's best times over the default's, if it wins `cases`. To win, it
/// must save [`MARGIN`] both in that mean and in most single rounds, and no case may be slower by more
/// than half the margin.
fn winning_share(rival: &Rounds, default: &Rounds, cases: Range<usize>) -> Option<f64> {
    let best =
        |rounds: &Rounds, case: usize| rounds.iter().map(|it| it[case]).fold(f64::MAX, f64::min);
    let at_best = |case| best(rival, case) / best(default, case);
    let mean = |share: &dyn Fn(usize) -> f64| {
        cases.clone().map(share).product::<f64>().powf(1.0 / cases.len() as f64)
    };
    let wins = |share: f64| share <= 1.0 - MARGIN;
    let won =
        rival.iter().zip(default).filter(|(a, b)| wins(mean(&|case| a[case] / b[case]))).count();
    let does_no_harm = cases.clone().all(|case| at_best(case) <= 1.0 + MARGIN / 2.0);
    Some(mean(&at_best)).filter(|&share| wins(share) && 2 * won > rival.len() && does_no_harm)
}

#[cfg(test)]
mod tests {
    use super::super::experiments;
    use super::*;

    fn percent(rival: [[u32; 2]; 3], default: [[u32; 2]; 3]) -> Option<u32> {
        let [rival, default] =
            [rival, default].map(|it| it.map(|round| round.map(f64::from).to_vec()).to_vec());
        winning_share(&rival, &default, 0..2).map(|share| (100.0 * share).round() as u32)
    }

    #[test]
    fn only_a_clear_and_steady_gain_wins() {
        let steady = [[100, 1000]; 3];
        assert_eq!(percent([[80, 800]; 3], steady), Some(80));
        assert_eq!(percent([[64, 1000]; 3], steady), Some(80), "one case gains");
        assert_eq!(
            percent([[80, 800], [500, 5000], [80, 800]], steady),
            Some(80),
            "one round is noisy"
        );
        assert_eq!(percent([[92, 920]; 3], steady), None, "within the margin");
        assert_eq!(percent([[20, 1060]; 3], steady), None, "one case loses");
        assert_eq!(
            percent([[100, 1000], [30, 300], [100, 1000]], steady),
            None,
            "one round is lucky"
        );
        assert_eq!(
            percent(steady, [[300, 3000], [100, 1000], [300, 3000]]),
            None,
            "the default is unlucky"
        );
    }

    #[test]
    fn each_size_has_its_own_winner_which_must_win_again() {
        let named = experiments::named(experiments::all(4, true), &["allreduce".into()]).unwrap();
        let (allreduce, mut order) = (&named[0], Vec::new());
        let findings = settle(allreduce, 3, |value, cases| {
            let is_second_series = cases.len() == 2;
            let time = |case: &Case| match (value.as_deref(), case.1) {
                (Some("allreduce:direct"), 8) => 50.0,
                (Some("allreduce:ring"), 8) => 70.0,
                (Some("allreduce:chain"), 1024) if !is_second_series => 10.0,
                (Some("allreduce:ring"), 16384) => {
                    if is_second_series {
                        75.0
                    } else {
                        25.0
                    }
                }
                _ => 100.0,
            };
            let times = cases.iter().map(time).collect();
            order.push(value);
            Ok(times)
        });
        let shown = |it: Finding| {
            (it.group, allreduce.candidates[it.candidate], (100.0 * it.share).round())
        };
        let findings = Vec::from_iter(findings.unwrap().into_iter().map(shown));
        assert_eq!(findings, [(0, "direct", 50.0), (2, "ring", 75.0)]);

        let turns = allreduce.candidates.len() + 1;
        assert_eq!(order.len(), 3 * turns + 3 * 3 * 2);
        assert_eq!(order[1..turns], order[turns..2 * turns - 1], "each round starts one later");
    }
}
