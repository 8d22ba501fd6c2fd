//! Data that shows where it came from, and checks that say briefly what is wrong.

use farside::{ErrorKind, Result};
use std::hash::{DefaultHasher, Hash, Hasher};

/// A pattern repeats after this many bytes, which makes long ones cheap. It is 251 words, and so
/// divides no frame, slot or segment.
pub const PERIOD: usize = 4 * 251;

/// `len` bytes that follow from `name`.
pub fn pattern(name: impl Hash, len: usize) -> Vec<u8> {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let mut period = vec![0; PERIOD.min(len.next_multiple_of(8))];
    fastrand::Rng::with_seed(hasher.finish()).fill(&mut period);
    tile(&period, len)
}

/// `period`, repeated and cut to `len`.
pub fn tile<T: Copy>(period: &[T], len: usize) -> Vec<T> {
    let mut all = period.repeat(len.div_ceil(period.len().max(1)));
    all.truncate(len);
    all
}

/// As `assert_eq!`, for slices that are too long to print.
#[track_caller]
pub fn assert_same(found: &[u8], expected: &[u8], what: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "the length is wrong in {what:?}");
    if found != expected {
        let wrong: Vec<_> = (0..found.len()).filter(|&at| found[at] != expected[at]).collect();
        let (count, first, last, len) =
            (wrong.len(), wrong[0], wrong[wrong.len() - 1], found.len());
        panic!("{count} of {len} bytes are wrong, from {first} to {last}, in {what:?}");
    }
}

/// Asserts an error of `kind` whose message has `words`.
#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("it succeeded, where {kind:?} was due") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "no {words:?} in {error}");
}
