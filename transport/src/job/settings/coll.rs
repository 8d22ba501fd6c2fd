//! `FARSIDE_COLL`: rules that name an algorithm for a collective and a range of sizes.
//!
//! The names are here so that start-up can refuse a wrong one. What they mean is up to the crate of
//! the collectives.

use super::syntax::{show_size, size};
use parking_lot::Mutex;
use std::fmt;
use std::ops::RangeInclusive;

macro_rules! algorithms {
    ($($collective:ident: $($algorithm:ident)+;)+) => {
        /// Each collective's name, with those of its algorithms.
        pub const ALGORITHMS: &[(&str, &[&str])] =
            &[$((stringify!($collective), &[$(stringify!($algorithm)),+])),+];

        pub(super) const ACCEPTS: &str = concat!(
            "auto, or a list such as allreduce:0-64k:recursive_doubling,allreduce:ring with these \
             collectives and algorithms",
            $(". ", stringify!($collective), ":", $(" ", stringify!($algorithm)),+),+
        );
    };
}

algorithms! {
    barrier: dissemination direct two_level;
    broadcast: binomial binary_tree chain direct two_level;
    gather: direct binomial two_level;
    gatherv: direct;
    scatter: direct binomial two_level;
    scatterv: direct;
    allgather: direct bruck ring two_level;
    allgatherv: direct bruck ring two_level;
    alltoall: direct pairwise two_level bruck;
    alltoallv: direct pairwise two_level;
    reduce: binomial binary_tree chain direct split two_level frugal;
    allreduce: recursive_doubling direct rabenseifner ring binomial binary_tree chain two_level rails funnel frugal;
    reduce_scatter: direct ring recursive_halving frugal;
    scan: chain recursive_doubling frugal;
    exscan: chain recursive_doubling frugal;
}

#[derive(Debug, PartialEq, Eq)]
struct Rule {
    collective: &'static str,
    bytes: RangeInclusive<usize>,
    algorithm: &'static str,
}

/// A value of `FARSIDE_COLL`. The default has no rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overrides(&'static [Rule]);

impl Overrides {
    /// Reads `COLLECTIVE[:FROM-TO]:ALGORITHM`, any number of times with commas between.
    pub fn parse(text: &str) -> Option<Self> {
        /// A process keeps each distinct value for good, so that every team can copy it freely.
        static KNOWN: Mutex<Vec<&'static [Rule]>> = Mutex::new(Vec::new());

        let rules = text.split([',', ';']).filter(|rule| !rule.trim().is_empty());
        let rules: Vec<_> = rules.map(Rule::parse).collect::<Option<_>>()?;
        let mut known = KNOWN.lock();
        let index = known.iter().position(|&it| it == rules).unwrap_or_else(|| {
            known.push(rules.leak());
            known.len() - 1
        });
        Some(Self(known[index]))
    }

    /// The algorithm of the first rule that covers a call of `collective` on `bytes`.
    #[inline]
    pub fn algorithm(self, collective: &str, bytes: usize) -> Option<&'static str> {
        let covers = |rule: &&Rule| rule.collective == collective && rule.bytes.contains(&bytes);
        self.0.iter().find(covers).map(|rule| rule.algorithm)
    }
}

impl Rule {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (collective, bytes, algorithm) = match Vec::from_iter(text.split(':').map(str::trim))[..]
        {
            [collective, algorithm] => (collective, 0..=usize::MAX, algorithm),
            [collective, sizes, algorithm] => (collective, range(sizes)?, algorithm),
            _ => return None,
        };
        let [collective, algorithm] = [collective, algorithm].map(|it| it.replace(['-', ' '], "_"));
        let collective = match collective.as_str() {
            "bcast" => "broadcast",
            "reduce_scatter_block" => "reduce_scatter",
            other => other,
        };
        let &(collective, algorithms) = ALGORITHMS.iter().find(|it| it.0 == collective)?;
        Some(Self { collective, bytes, algorithm: algorithms.iter().find(|&&it| it == algorithm)? })
    }
}

/// Both ends are included, and either may be left out.
fn range(text: &str) -> Option<RangeInclusive<usize>> {
    let end = |text: &str, open| match text.trim() {
        "" | "inf" => Some(open),
        text => size(text, ..),
    };
    let (from, to) = text.split_once('-')?;
    Some(end(from, 0)?..=end(to, usize::MAX)?).filter(|range| !range.is_empty())
}

/// As a user would write it.
impl fmt::Display for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |Rule { collective, bytes, algorithm }: &Rule| {
            let sizes = match (*bytes.start(), *bytes.end()) {
                (0, usize::MAX) => String::new(),
                (from, usize::MAX) => format!("{}-:", show_size(from)),
                (from, to) => format!("{}-{}:", show_size(from), show_size(to)),
            };
            format!("{collective}:{sizes}{algorithm}")
        };
        match self.0 {
            [] => f.write_str("auto"),
            rules => f.write_str(&Vec::from_iter(rules.iter().map(show)).join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_read_as_people_type_them() {
        let typed = "AllReduce : 0 - 64k : Recursive-Doubling, bcast:1M-inf:chain;scan:-8:chain,";
        let shown = "allreduce:0-64KiB:recursive_doubling,broadcast:1MiB-:chain,scan:0-8:chain";
        assert_eq!(Overrides::parse(typed).unwrap().to_string(), shown);
        assert_eq!(Overrides::parse(typed), Overrides::parse(shown));
    }

    #[test]
    fn the_first_rule_that_covers_a_call_counts() {
        let rules = Overrides::parse("allreduce:8-64k:direct,allreduce:ring").unwrap();
        let named = [7, 8, 65536, 65537].map(|bytes| rules.algorithm("allreduce", bytes).unwrap());
        assert_eq!(named, ["ring", "direct", "direct", "ring"]);
        assert_eq!(rules.algorithm("reduce", 8), None);
    }

    #[test]
    fn anything_else_is_refused() {
        let wrong = ["ring", "allreduce:", "barrier:ring", "reduse:chain", "scan:4k:chain"];
        for text in wrong.into_iter().chain(["scan:8-4:chain", "scan:1-2:3:chain", "scan:x-:chain"])
        {
            assert_eq!(Overrides::parse(text), None, "{text}");
        }
    }
}
