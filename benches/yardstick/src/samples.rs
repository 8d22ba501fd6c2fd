//! The times that were taken, and which of them can be compared.
//!
//! The *distance* is the time for a cache line to cross between the two ranks' cores. It changes when
//! a hypervisor moves them, so either only the near samples count, or only the far ones.

/// Distances within this factor of the shortest are near. Far ones are about 4 times as long.
const SPREAD: f64 = 2.0;

struct Sample {
    case: String,
    library: String,
    time: f64,
    /// The distance between the cores, before and after the case.
    distances: Vec<f64>,
}

pub struct Samples {
    all: Vec<Sample>,
    keeps_far: bool,
    /// The longest distance that is near.
    limit: f64,
}

impl Samples {
    pub fn new(keeps_far: bool) -> Self {
        Self { all: Vec::new(), keeps_far, limit: 0.0 }
    }

    /// Takes each line that has a case, a time and any distances. Launchers print others.
    pub fn add(&mut self, library: &str, lines: &str) {
        self.all.extend(lines.lines().filter_map(|line| {
            let (case, numbers) = line.split_once(' ')?;
            let numbers: Vec<f64> =
                numbers.split(' ').map(str::parse).collect::<Result<_, _>>().ok()?;
            let (time, distances) = (numbers[0], numbers[1..].into());
            Some(Sample { case: case.into(), library: library.into(), time, distances })
        }));
        let mut distances = Vec::from_iter(self.all.iter().flat_map(|it| it.distances.clone()));
        distances.sort_by(f64::total_cmp);
        self.limit = distances.get(distances.len() / 20).map_or(0.0, |shortest| SPREAD * shortest);
    }

    /// The cases that some library has run, or just that one, in the order of their first samples.
    pub fn cases(&self, library: Option<&str>) -> Vec<String> {
        let mut cases = Vec::new();
        for sample in self.all.iter().filter(|it| library.is_none_or(|name| it.library == name)) {
            if !cases.contains(&sample.case) {
                cases.push(sample.case.clone());
            }
        }
        cases
    }

    /// The times of one case and library that were taken at the chosen distance.
    pub fn times(&self, case: &str, library: &str) -> impl Iterator<Item = f64> {
        let counts =
            |it: &&Sample| it.distances.iter().all(|&d| (d > self.limit) == self.keeps_far);
        let own = self.all.iter().filter(move |it| it.case == case && it.library == library);
        own.filter(counts).map(|it| it.time)
    }

    /// The same samples, of which those at the other distance count.
    pub fn flipped(self) -> Self {
        Self { keeps_far: !self.keeps_far, ..self }
    }

    /// The median distance of those that count, if any has one.
    pub fn distance(&self) -> Option<f64> {
        let all = self.all.iter().flat_map(|it| it.distances.iter().copied());
        let mut kept = Vec::from_iter(all.filter(|&d| (d > self.limit) == self.keeps_far));
        kept.sort_by(f64::total_cmp);
        kept.get(kept.len() / 2).copied()
    }

    pub fn lacking(&self, library: &str, rounds: usize) -> Vec<String> {
        let cases = self.cases(Some(library)).into_iter();
        cases.filter(|case| self.times(case, library).count() < rounds).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_samples_at_like_distance_count() {
        let lines =
            "a.8 100 70 72\nwarning: no device\na.8 90 70 290\na.8 400 280 290\nb.8 5 71 71";
        for (keeps_far, expected, distance) in [(false, 100.0, 71.0), (true, 400.0, 290.0)] {
            let mut samples = Samples::new(keeps_far);
            samples.add("x", lines);
            assert!(samples.times("a.8", "x").eq([expected]));
            assert_eq!(samples.lacking("x", 1), ["b.8"][..keeps_far.into()]);
            assert_eq!(samples.distance(), Some(distance));
            assert!(samples.flipped().times("a.8", "x").eq([500.0 - expected]));
        }
    }
}
